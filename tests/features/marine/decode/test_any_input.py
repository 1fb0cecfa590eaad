"""Batching changes nothing, and no damage to a message costs more than that message."""

import random

import pytest
from decode.messages.support import from_file, live, sample, sentence
from hypothesis import given, settings
from hypothesis import strategies as st

from upriver.features.marine.decode.pgns import PGNS
from upriver.features.marine.decode.sentences import SENTENCES
from upriver.features.marine.decode.target_pgns import TARGET_PGNS

CUTS = st.lists(st.integers(0, 10**6), max_size=30)
FIELDS = ["", "", "0", "1", "2", "-1", "12.5", "6005.07", "120000", "010524", "A", "V", "N", "E", "T", "R", "M", "84", "50", "51", "54", "56", "nan", "1e999", "9" * 30, "é", " "]  # fmt: skip


@pytest.mark.parametrize(
    "log",
    ["nmea0183/plaka.log.gz", "nmea0183/gofree-merrimac.log", "nmea0183/nais400-merrimac.log", "nmea2000/candumpSample3.txt", "nmea2000/merrimac-ydwg-2020.raw", "nmea2000/aava-n2k.data.gz"],
)  # fmt: skip
def test_batching_and_saved_state_change_nothing(data, log):
    name, content = log.split("/")[0], sample(data, log)[:16_000]
    whole = from_file(name, content, start_date="2014-08-15")
    at_once = live(name, content.splitlines())
    assert whole.rows and at_once.rows
    assert live(name, content.splitlines(), range(1000)) == at_once

    @settings(max_examples=10)
    @given(CUTS)
    def check(cuts):
        assert from_file(name, content, cuts, start_date="2014-08-15") == whole

    check()


def test_sentences_with_any_fields():
    chance = random.Random(2)
    kinds = [f"GP{kind.decode()}" for kind in SENTENCES] + [
        "GPGSV",
        "CDDSC",
        "STALK",
        "PSMDST",
        "PNKEP",
        "AIVDM",
    ]
    lines = [
        sentence(",".join([chance.choice(kinds), *chance.choices(FIELDS, k=chance.randrange(22))]))
        for _ in range(20_000)
    ]
    lines += [
        sentence(f"STALK,{command:02X}," + chance.randbytes(chance.randrange(1, 9)).hex(","))
        for command in range(256)
        for _ in range(20)
    ]
    armour = [chr(code) for code in (*range(48, 88), *range(96, 120))]
    lines += [
        sentence(
            f"AIVDM,1,1,,A,{''.join(chance.choices(armour, k=chance.randrange(90)))},{chance.randrange(7)}",
            "!",
        )
        for _ in range(8000)
    ]
    decoded = from_file(
        "nmea0183",
        "\n".join([*lines, sentence("SDDPT,7,")]).encode("latin_1"),
        start_date="2024-05-01",
    )
    assert decoded.rows[-1][::5] == (len(lines) + 1, 7)


def test_pgns_with_any_bytes():
    chance = random.Random(3)
    lines = []
    for pgn in [*PGNS, *TARGET_PGNS] * 100:
        size = chance.choice([1, 5, 8, 8, 30, 80])
        payload = bytes(
            chance.choice([0, 255, 254, 127, chance.randrange(256)]) for _ in range(size)
        )
        lines.append(f"2024-05-01T00:00:00Z,2,{pgn},1,255,{size},{payload.hex(',')}")
    decoded = live("nmea2000", [*lines, ",3,128267,1,255,8,00,bc,02,00,00,00,00,ff"])
    assert decoded.rows[-1][::5] == (len(lines) + 1, 7)
