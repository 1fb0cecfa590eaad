"""A query as of a commit keeps the units, zones, names and columns that it had then."""

import random
from contextlib import suppress

import pytest
from helpers import column

from upriver import UpriverError

METRES = {"m": 1, "cm": 0.01, "ft": 0.3048, "meters": 1}
ZONES = ["UTC-05:00", "UTC+10:00", "Europe/Berlin"]
QUERIES = [
    {"wide": True},
    {"level": "decoded"},
    {"units": "mm", "start": "2024-06-01 09:00"},
    {"every": "1d", "timezone": "device", "agg": "sum"},
]


def logger_file(first_hour, columns, rows, serial=1):
    lines = [["TOA5", "S", "CR6", serial], *zip(("TIMESTAMP", "TS", ""), *columns, strict=True)]
    text = "".join(",".join(f'"{cell}"' for cell in line) + "\n" for line in lines)
    for hour, row in enumerate(rows, first_hour):
        text += f'"2024-06-{1 + hour // 24:02} {hour % 24:02}:00:00",{",".join(map(str, row))}\n'
    return text


def answer(workspace, **options):
    try:
        frame = workspace.query("g", **options)
    except UpriverError as error:
        return str(error)
    return frame.columns, frame.rows()


def test_an_undone_file_keeps_its_unit_in_the_past(workspace, write):
    for hour, (unit, value) in enumerate([("degC", 20), ("degF", 68)]):
        path = write(logger_file(hour, [("T", unit, "Smp")], [[value]]), f"{hour}.dat")
        workspace.ingest(path, "g", timezone="UTC")
    workspace.undo(2)
    for level in ("corrected", "decoded"):
        assert column(workspace, "g", "T", as_of=2, units="K", level=level) == [293.15] * 2


def test_a_corrected_zone_leaves_the_past_s_days(workspace, write):
    path = write(logger_file(0, [("T", "degC", "Smp")], [[n] for n in range(48)]))
    workspace.ingest(path, "g", timezone="UTC-05:00")
    daily = {"every": "1d", "timezone": "device"}
    before = answer(workspace, **daily)
    workspace.ingest(path, "g", timezone="UTC+10:00")
    assert answer(workspace, as_of=1, **daily) == before != answer(workspace, **daily)


@pytest.mark.parametrize("seed", range(4))
def test_every_answer_stays_through_any_history(workspace, write, seed):
    chance, files, answers = random.Random(seed), {}, {}
    zone = chance.choice(ZONES)

    def deliver(name, **options):
        first, columns, serial, count = files[name]
        # Stage is the hour in metres, whatever its unit.
        rows = [
            [(first + n) / METRES.get(unit, 1) if unit else '"ok"' for _, unit, _ in columns]
            for n in range(count)
        ]
        workspace.ingest(write(logger_file(first, columns, rows, serial), name), "g", **options)

    def new_file():
        columns = [("Stage", chance.choice([*METRES]), chance.choice(["Smp", "Avg"]))]
        columns += chance.sample(
            [("Rain", "mm", "Tot"), ("Note", "", "Smp"), ("Rain2", "mm", "")], 1
        )
        chance.shuffle(columns)
        files[name := f"{len(files)}.dat"] = [chance.randrange(60), columns, len(files), 6]
        deliver(name, timezone=zone)

    def grow():
        files[name := chance.choice([*files])][-1] += 20
        deliver(name)

    def correct_zone():
        workspace.add_rules({"kind": "decode", "device": "g", "timezone": chance.choice(ZONES)})

    def describe():
        keys = [{"rename": "Level"}, {"convert_to": "cm"}, {"value_kind": "total"}]
        workspace.add_rules({"kind": "channel", "channel": "Stage"} | chance.choice(keys))

    def undo():
        workspace.undo(chance.choice([*answers]))

    for act in [
        new_file,
        *chance.choices([new_file] * 3 + [grow] * 2 + [correct_zone, describe, undo], k=9),
    ]:
        with suppress(UpriverError):
            act()
        answers[workspace.log()[0]["commit"]] = [answer(workspace, **query) for query in QUERIES]
        with suppress(UpriverError):
            stages = column(workspace, "g", "Stage", units="m")
            assert stages == pytest.approx([*map(round, stages)])
    workspace.compact()
    assert workspace.verify(rebuild=True).problems == []
    assert len(answers) > 5
    for commit, expected in answers.items():
        assert [answer(workspace, as_of=commit, **query) for query in QUERIES] == expected, commit
