import random

import pytest

from support.fuzz_targets import TARGETS


def mutated(data, rng):
    for _ in range(rng.randint(1, 3)):
        at, elsewhere = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        patch = rng.choice(
            [b"", rng.randbytes(1), data[elsewhere : elsewhere + rng.randint(1, 12)]]
        )
        data = data[:at] + patch + data[at + rng.randint(0, len(patch) + 2) :]
    return data


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.slow
def test_a_mutated_input_gives_a_result_or_a_clean_refusal(name):
    target, seeds = TARGETS[name]
    rng, originals = random.Random(name), seeds()
    assert originals
    for _ in range(400):
        target(mutated(rng.choice(originals), rng))
