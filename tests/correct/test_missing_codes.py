"""A measurement that equals a missing-value code is kept, however it arrives and is read."""

import pytest
from helpers import TOA5_HEADER, at, column, table
from publishing import delta, tick

N, C = None, -999
SERIES = [
    ([-998, C, -1000], [-998, C, -1000]),
    ([-998, C, C, C, -1000], [-998, C, C, C, -1000]),
    ([-990, -995, C, -996], [-990, -995, C, -996]),
    ([-1200, -800, -1400, C, -1300], [-1200, -800, -1400, C, -1300]),
    ([-999.8, -999.9, N, -1000], [-999.8, -999.9, N, -1000]),
    ([10, C, 11], [10, N, 11]),
    ([10, C, C, C, 11], [10, N, N, N, 11]),
    ([C, -998, -1000, C], [N, -998, -1000, N]),
    ([-998, C, 5], [-998, N, 5]),
    ([-800, -801, C, -800], [-800, -801, N, -800]),
    ([-1400, -1401, C, -1400], [-1400, -1401, N, -1400]),
    ([-998, -9999, -1000], [-998, N, -1000]),
    ([10, -8888, C, 11], [10, -8888, N, 11]),
    ([-998, *[C] * 6, -1000], [-998, *[N] * 6, -1000]),
    ([-7990, -7999, -7995], [-7990, N, -7995]),
    ([-7998, -7999, -8000], [-7998, -7999, -8000]),
]


def test_each_series_whole_and_a_row_at_a_time(workspace, write):
    names = [f"c{n}" for n in range(len(SERIES))]
    rows = [
        [at(n), *(str(given[n]) if n < len(given) else "NAN" for given, _ in SERIES)]
        for n in range(8)
    ]
    header, *lines = (",".join(row) + "\n" for row in [["time", *names], *rows])
    workspace.ingest(write(header + "".join(lines)), "whole")
    for count in range(1, len(lines) + 1):
        workspace.ingest(write(header + "".join(lines[:count]), "growing.csv"), "growing")
    for n in (5, 0, 2, 7, 1, 3, 6, 4):
        workspace.ingest(write(header + lines[n], f"{n}.csv"), "shuffled")
    for device in ("whole", "growing", "shuffled"):
        found = workspace.query(device, wide=True)
        for name, (_, expected) in zip(names, SERIES, strict=True):
            assert found[name].to_list()[: len(expected)] == expected, (device, name)
    assert workspace.verify(rebuild=True).problems == []


def test_a_live_value_is_settled_by_the_next_and_the_past_stays(workspace):
    tick(workspace, *(delta(at(n), power=value) for n, value in enumerate([-998, C])))
    [device], before = workspace.series()["device"], workspace.commit_number()
    workspace.add_rules({"kind": "formula", "device": device, "channel": "kw", "expression": "power / 1000"})  # fmt: skip
    tick(workspace, delta(at(2), power=-1000))
    assert column(workspace, device, "power", start=at(1), until=at(2)) == [C]
    assert column(workspace, device, "kw") == [-0.998, -0.999, -1]
    assert column(workspace, device, "power", as_of=before) == [-998, N]
    assert C in workspace.diff_rows(before)["value"].to_list()
    assert workspace.verify(rebuild=True).problems == []


def test_it_is_a_code_again_once_its_neighbour_is_undone(workspace, write):
    workspace.ingest(write(table([-998, C])), "d")
    commit = workspace.ingest(write(table({2: -1000}), "next.csv"), "d").commit
    workspace.compact()
    workspace.undo(commit)
    assert column(workspace, "d", "x") == [-998, N]
    assert column(workspace, "d", "x", as_of=commit) == [-998, C, -1000]


@pytest.mark.parametrize(("missing", "expected"), [(["99"], C), (["-999"], N)])
def test_a_code_that_is_named_is_always_one(missing, expected, workspace, write):
    workspace.ingest(write(table([-998, C, -1000])), "d", missing=missing)
    assert column(workspace, "d", "x")[1] == expected


def test_an_overflow_fails_but_a_wider_column_passes_7999(workspace, write):
    cells = [(7997, 7500, 7998), (7998, 7999, 7999), (7999, 7999, 8000)]
    rows = "".join(f'"2024-01-01 00:0{n}:00",{a},{b},{c}\r\n' for n, (a, b, c) in enumerate(cells))
    workspace.ingest(write(TOA5_HEADER + rows), "d", timezone="UTC")
    found = workspace.query("d", "temp").select("value", "flag", "reason", "qualifiers").rows()
    assert found == [(7500, 2, None, None), *[(7999, 4, "overflow", ">")] * 2]
    assert {
        *column(workspace, "d", "RECORD", "flag"),
        *column(workspace, "d", "level", "flag"),
    } == {2}
    workspace.ingest(write(table([7500, 7999]), "other.csv"), "other")
    assert column(workspace, "other", "x", "flag") == [2, 2]


def test_no_overflow_of_a_real_logger_passes_for_a_value(workspace, data):
    workspace.ingest(data / "loggers/campbell/daily_7999.dat", "d", timezone="UTC")
    found = workspace.query("d", "*_Tot")
    assert found.filter(value=7999)["flag"].value_counts().rows() == [
        (4, found.filter(value=7999).height)
    ]
    assert found.filter(value=7999).height > 3000 and found.filter(value=-7999).is_empty()


def test_a_fleet_with_like_rules_settles_its_codes_tick_by_tick(workspace):
    workspace.add_rules({"kind": "calibration", "equation": "linear", "m": 2, "b": 0})
    names, given = [f"c{n}" for n in range(12)], [-997, -998, C, -1000, C, C, -998, 3, C, 4]
    tick(workspace, *(delta(at(n), **dict.fromkeys(names, cell)) for n, cell in enumerate(given)))
    [device] = workspace.series()["device"].unique()
    expected = [2 * cell for cell in given[:8]] + [N, 8]
    assert [column(workspace, device, name) for name in names] == [expected] * len(names)
    assert workspace.verify(rebuild=True).problems == []


def test_a_measurement_is_converted_and_a_code_is_not(workspace, write):
    workspace.ingest(write(f"time,x\n,m\n{at(0)},1\n", "m.csv"), "d")
    rows = "".join(f"{at(n)},{cell}\n" for n, cell in enumerate([-998, C, -1000, 5, C], 1))
    workspace.ingest(write(f"time,x\n,cm\n{rows}", "cm.csv"), "d")
    for level, code in (("corrected", N), ("decoded", C)):
        assert column(workspace, "d", "x", level=level, units="m")[2::3] == [-9.99, code]
