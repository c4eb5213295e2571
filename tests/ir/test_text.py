from fixir.ir.text import did_you_mean


def test_a_guess_passes_over_keys_that_are_not_text():
    assert did_you_mean("nmae", {1: 0, b"nmae": 0, None: 0, "name": 0}) == "did you mean `name`?"
