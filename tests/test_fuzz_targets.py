"""The fuzzer's targets still reach their parsers, and hold for a few mutations."""

from random import Random

import pytest

from fuzz.seeds import with_awkward_token
from fuzz.targets import TARGETS
from upriver.decode.formats import FORMATS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target(name):
    target, chance = TARGETS[name], Random(name)
    target.parse(target.seeds[0])
    for _ in range(3):
        target.run(with_awkward_token(chance.choice(target.seeds), chance))


def test_every_format_that_reads_has_a_target():
    assert FORMATS.keys() - TARGETS.keys() == {"shakemap-corrected", "ash", "undecoded"}
