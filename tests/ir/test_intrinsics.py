import pytest

import fixir
from support import diagnose, graph, link

LISTING = """
    fxir 1
    case default
    schema 0
    a:
      wrap fixir.retry config=%s -> a.commit
      update {}
      return
    a.commit:
      commit -> .halt
    .halt:
      halt
"""


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('{max_attempts: "x"}', "`max_attempts`: expected int, found str"),
        ("{max_atempts: 2}", "did you mean `max_attempts`?"),
        ("{backoff: {second: 1}}", "`backoff`: unknown key `second`"),
        ("{classifier: {exceptions: [1]}}", "`classifier.exceptions`: expected str"),
        ('{on_retry: {handler: "tell"}}', "calls `tell`, so its `uses` must name that"),
        ("[]", "expected dict, found list"),
    ],
)
def test_a_bad_configuration_in_ir_text_is_a_located_error(config, words):
    (found,) = diagnose(LISTING % config, "f.fxir")
    assert (found.code, found.line) == ("ir_malformed", 5) and words in found.message


def test_a_key_that_is_a_python_keyword_is_named_as_it_is_written():
    beside = LISTING.replace("fixir.retry", "fixir.beside")
    (missing,) = diagnose(beside % '{handler: "h", after: true}', "f.fxir")
    (misspelt,) = diagnose(beside % '{handler: "h", after: true, with: 1, wiht: 1}', "f.fxir")
    assert "`with`: it is missing" in missing.message
    assert "did you mean `with`?" in misspelt.message


def test_a_configuration_under_handler_stays_open():
    def source(config):
        return graph({"a": {"handler": "fixir.log", "with": config}})

    assert link(source({"message": "hi", "colour": "red"})).run().state == {"n": 0}
    own = {"fixir.log": lambda state, ctx: {"n": ctx.config[0]}}
    assert link(source([7]), own).run().state == {"n": 7}
    with pytest.raises(fixir.LinkError, match="expected dict, found list") as raised:
        link(source([7]))
    assert raised.value.diagnostics[0].line
