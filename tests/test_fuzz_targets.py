"""The fuzzer's targets still reach their parsers, and hold for a few mutations."""

from contextlib import nullcontext
from random import Random

import pytest

from fuzz import seeds, station
from fuzz.seeds import with_awkward_token
from fuzz.targets import TARGETS
from upriver import InputError
from upriver.decode.formats import FORMATS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target(name):
    target, chance = TARGETS[name], Random(name)
    assert target.parse(target.seeds[0]) != 0
    for _ in range(3):
        target.run(with_awkward_token(chance.choice(target.seeds), chance))


def test_every_format_that_reads_has_a_target():
    assert FORMATS.keys() - TARGETS.keys() == {"shakemap-corrected", "ash", "undecoded"}


@pytest.mark.parametrize(
    ("name", "data", "refusal"),
    [
        ("rriv", seeds.RRIV.replace(b"type", b"kind"), "lacks `type`"),
        ("rriv", seeds.RRIV.replace(b"uuid", b"^a$"), None),
        ("csv", b"a,a,time.s\n1,time.s,1714564800\n", None),
        ("rule_file", seeds.RULE + b'"a[1]" = 1', "unknown key 'a.1.'"),
        ("rule_file", b"a = " + b"9" * 5000, "not valid TOML"),
        ("winddb", b'{"awsxd": {"user": "\\ud800"}}', "not Unicode"),
        ("winddb", b'{"osod": {"db": "~nobody at all/a.db"}}', None),
        ("duration", b"9" * 5000, "not a duration"),
        ("manifest", station.MANIFEST.replace(b"store/upriver.db", b"store/a"), None),
        ("pattern", rb"(?P<a>\S+)*level" + b"\n" + b"1" * 99, "could take for ever"),
        ("pattern", rb"(?P<a>\w|\d\d)+?level" + b"\n" + b"1" * 99, "could take for ever"),
        ("pattern", rb"(?:\S+ ?)*+(?:ab)*(?P<a>on|off)" + b"\n" + b"1" * 99, None),
        ("text", seeds.TEXT_MESSAGES + b"\x0c\n", None),
        ("r_fragment", b"&" * 10**5, "longer than 2000"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)  # fmt: skip
def test_what_once_failed(name, data, refusal):
    with pytest.raises(InputError, match=refusal) if refusal else nullcontext():
        TARGETS[name].parse(data)
