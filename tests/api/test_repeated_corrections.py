"""A correction applies once, and each log keeps its own rules."""

import shutil

import pytest
from helpers import at, column

import upriver

DRIFT = {"kind": "drift", "device": "d", "channel": "a", "from": at(0), "through": at(20), "offset": 2}  # fmt: skip
DOUBLE = {"kind": "formula", "device": "d", "channel": "a", "expression": "value * 2"}
CLOCK = {"kind": "clock", "device": "d", "offset": "1h"}
TIMES = [(at(0), at(9)), (at(10), at(20)), (at(21), at(30)), (at(31), at(40))]


@pytest.fixture(autouse=True)
def readings(workspace, write):
    workspace.ingest(write("time,a,b\n" + "".join(f"{at(m)},10,10\n" for m in (9, 20, 30))), "d")


@pytest.fixture
def load(workspace, write):
    def import_log(name, *gaps, note="", **options):
        rows = (f"a,{a},{b},{gap},{note}\n" for (a, b), gap in zip(TIMES, gaps, strict=False))
        path = write("channel,start,end,gap,notes\n" + "".join(rows), name)
        return workspace.import_rules(path, "d", **options)

    return import_log


def without(keys, name):
    return {key: value for key, value in keys.items() if key != name}


def test_a_fouling_log_and_a_calibration_log_both_apply(workspace, data):
    folder = data / "faults" / "values"
    workspace.ingest(folder / "sonde.csv", "sonde", timezone="UTC")
    for name in ("fouling.csv", "caldrift.csv") * 2:
        workspace.import_rules(folder / name, "sonde")
    assert column(workspace, "sonde", "cond")[10] == 414


@pytest.mark.parametrize(
    ("first", "second", "notes"),
    [
        ("fouling.csv", "standards.csv", ("", "")),
        ("drift1.csv", "drift2.csv", ("", "")),
        ("fouling/2024.csv", "standards/2024.csv", ("fouling", "calibration")),
    ],
)
def test_another_file_with_the_same_dates_is_another_log(first, second, notes, load, workspace):
    load(first, 1, 2, 0, 0, note=notes[0])
    assert "stay in force" in load(second, 3, 4, 0, 0, note=notes[1]).warnings[0]
    assert column(workspace, "d", "a") == [14, 16, 10]
    load(second, 3, 5, note=notes[1])
    load(first, 2, 2, note=notes[0])
    assert column(workspace, "d", "a") == [15, 17, 10]


@pytest.mark.parametrize("gaps", [(1, 2, 3, 4), (1, 2, 5, 4)])
def test_a_copy_that_is_mostly_unchanged_replaces_its_own_rules(gaps, load, workspace):
    load("drift.csv", 1, 2, 3, *([4] if 5 in gaps else []))
    load("june.csv", *gaps)
    assert column(workspace, "d", "a") == [10 + gap for gap in gaps[:3]]


@pytest.mark.parametrize(
    ("name", "gaps"),
    [
        ("june.csv", (1, 5)),
        ("drift (1).csv", (4, 5)),
        ("Copy of drift.csv", (4, 5, 6)),
        ("drift_v2.csv", (4, 5)),
        ("drift_corrected.csv", (4, 5)),
    ],
)
def test_a_name_or_one_equal_entry_is_only_a_reason_to_ask(name, gaps, load, workspace):
    load("drift.csv", 1, 2)
    with pytest.raises(upriver.InputError, match="replaces"):
        load(name, *gaps)
    assert column(workspace, "d", "a") == [11, 12, 10]
    load(name, *gaps, replaces="drift.csv")
    assert column(workspace, "d", "a") == [10 + gap for gap in (*gaps, 0)[:3]]


def test_a_file_that_was_taken_as_another_log_can_still_replace_the_first(load, workspace):
    load("field.csv", 1, 2)
    load("office.csv", 3, 4)
    assert load("office.csv", 3, 4, replaces="field.csv").revoked == [1, 2]
    assert column(workspace, "d", "a") == [13, 14, 10]


def test_a_copy_with_a_start_put_right(load, workspace, write, tmp_path):
    load("drift.csv", 1, 2)
    text = (tmp_path / "drift.csv").read_text().replace(at(10), at(15))
    workspace.import_rules(write(text, "checked.csv"), "d", replaces="drift.csv")
    assert column(workspace, "d", "a") == [11, 12, 10]


def test_a_log_is_followed_through_copies_with_any_names(load, workspace):
    load("may.csv", 1, 2)
    load("june.csv", 1, 2, 3)
    load("july.csv", 1, 2, 4, replaces="june.csv")
    assert column(workspace, "d", "a") == [11, 12, 14]
    load("july.csv", 5, 6, 4)
    assert column(workspace, "d", "a") == [15, 16, 14]
    load("august.csv", 5, 7, replaces="july.csv")
    assert column(workspace, "d", "a") == [15, 17, 10]


def test_a_log_that_has_moved_is_known_by_its_name(load, workspace, tmp_path):
    load("upload1/drift.csv", 1)
    shutil.rmtree(tmp_path / "upload1")
    assert load("upload2/drift.csv", 2).revised == [1]


@pytest.mark.parametrize("name", ["checked.csv", "elsewhere/drift.csv"])
@pytest.mark.parametrize(("answer", "value"), [({"stack": True}, 14), ({"replaces": "drift.csv"}, 13)])  # fmt: skip
def test_a_file_that_could_be_either_asks(name, answer, value, load, workspace):
    load("drift.csv", 1, 2, note="visit")
    with pytest.raises(upriver.InputError, match=r"replaces='drift.csv'.*`stack`"):
        load(name, 3, 4, note="visit")
    with pytest.raises(upriver.NotFoundError, match=r"nearest is 'drift\.csv'"):
        load(name, 3, 4, note="visit", replaces="drfit.csv")
    load(name, 3, 4, note="visit", **answer)
    for options in ({}, answer):
        assert load(name, 3, 4, note="visit", **options).commit is None
    assert column(workspace, "d", "a")[0] == value


MAINTENANCE = "TIMESTAMP_start,TIMESTAMP_end,start_parameter,flag,notes\n" + at(0) + ",%s,a,1,%s\n"
QC = '{"streams": {"a": {"qartod": {"gross_range_test": {"fail_span": [0, %d]}}}}}'
CALIBRATION = 'serial_number,channel,calibration_type,parameters,start_date\nd,a,linear,"{""m"":%d,""b"":0}",2020-01-01T00:00Z\n'
CONTROL = "serial_number,low_cutoff\nd,%d\n"


@pytest.mark.parametrize(
    "texts",
    [(MAINTENANCE % (at(20), "fouled"), MAINTENANCE % (at(9), "cleaned")), (QC % 5, QC % 50)],
)
def test_other_importers_keep_the_first_files_rules(texts, workspace, write):
    workspace.import_rules(write(texts[0], "field.txt"), "d")
    flags = column(workspace, "d", "a", "flag")
    second = workspace.import_rules(write(texts[1], "lab.txt"), "d")
    assert (second.added, second.revised, second.revoked) == ([2], [], [])
    assert column(workspace, "d", "a", "flag") == flags


@pytest.mark.parametrize("table", [CALIBRATION, CONTROL])
def test_a_second_table_for_the_same_meters_asks(table, workspace, write):
    workspace.import_rules(write(table % 2, "field.csv"))
    with pytest.raises(upriver.InputError, match="replaces="):
        workspace.import_rules(write(table % 3, "lab.csv"))
    assert workspace.import_rules(write(table % 3, "lab.csv"), replaces="field.csv").revised == [1]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DRIFT, DRIFT),
        (DRIFT, DRIFT | {"channel": ["b", "a"]}),
        (DRIFT, without(DRIFT, "channel") | {"device": "*"}),
        (DRIFT, without(DRIFT, "through") | {"until": at(21)}),
        (DOUBLE, DOUBLE | {"expression": "2.0*a", "from": at(15)}),
        (CLOCK, CLOCK),
        (CLOCK, without(CLOCK, "device") | {"record": 1}),
    ],
)
def test_the_same_correction_is_refused_unless_stacked(first, second, workspace):
    workspace.add_rules(first | {"reason": "fouling"})
    once, again = workspace.query("d", "a").select("time", "value"), second | {"reason": "biofilm"}
    with upriver.open(workspace.path, author="ben") as colleague:
        with pytest.raises(upriver.InputError, match=r"rule 1 \(by tester: fouling\).*stack=True"):
            colleague.add_rules(again)
        with pytest.raises(upriver.InputError, match="rule 1"):
            colleague.preview(again, "d", "a")
        assert colleague.add_rules(first | {"reason": "fouling"}).commit is None
        assert colleague.preview(again, "d", "a", stack=True).change.added == [2]
        assert workspace.query("d", "a").select("time", "value").equals(once)
        colleague.add_rules(again, stack=True)
        assert colleague.add_rules(again, stack=True).commit is None
        assert colleague.add_rules(again | {"id": 2, "reason": "reworded"}).revised == [2]
    assert not workspace.query("d", "a").select("time", "value").equals(once)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DRIFT, DRIFT | {"offset": 3}),
        (DRIFT, DRIFT | {"channel": "b"}),
        (DRIFT, DRIFT | {"device": "e"}),
        (DRIFT, DRIFT | {"from": at(10), "through": at(30)}),
        (DRIFT | {"source": "x"}, DRIFT | {"source": "y"}),
        (DOUBLE | {"through": at(9)}, DOUBLE | {"from": at(9)}),
        (DOUBLE | {"expression": "max(value, 0)"},) * 2,
        (DOUBLE | {"expression": "b * 2"},) * 2,
        (CLOCK | {"record": 1, "through_line": 2}, CLOCK | {"record": 1, "from_line": 3}),
        (CLOCK | {"record": 1}, CLOCK | {"device": "e"}),
    ],
)
def test_other_corrections_are_not_refused(first, second, workspace):
    workspace.add_rules(first)
    assert workspace.add_rules(second | {"reason": "another"}).added == [2]


def test_a_correction_cannot_come_twice_by_another_way(workspace):
    with pytest.raises(upriver.InputError, match="more than once"):
        workspace.add_rules([DRIFT, DRIFT])
    workspace.add_rules([DRIFT, DRIFT | {"offset": 3}])
    with pytest.raises(upriver.InputError, match="rule 1"):
        workspace.add_rules(DRIFT | {"id": 2, "reason": "revised"})
    workspace.add_rules({"kind": "channel", "device": "d", "channel": "a", "rename": "c"})
    with pytest.raises(upriver.InputError, match="rule 1"):
        workspace.add_rules(DRIFT | {"channel": "c"})
    revoking = workspace.revoke(1).commit
    workspace.add_rules(DRIFT | {"reason": "again"})
    with pytest.raises(upriver.InputError, match="rule 4"):
        workspace.undo(revoking)
    assert column(workspace, "d", "c")[1] == 15


def test_a_colleagues_log_of_the_same_drifts(load, workspace, cli, tmp_path):
    load("ann.csv", 1, 2, note="fouling")
    with pytest.raises(upriver.InputError, match=r"ben\.csv, line 3: rule 2 "):
        load("ben.csv", 1, 2, note="biofilm")
    assert column(workspace, "d", "a") == [11, 12, 10]
    cli("rules", "import", tmp_path / "ben.csv", "--device", "d", "--stack")
    cli("rules", "add", "drift", "--device", "d", "--from", at(0), "--through", at(9), "--offset", "1", "--stack")  # fmt: skip
    assert column(workspace, "d", "a") == [13, 14, 10]


def test_a_preview_takes_rules_as_add_rules_does(workspace, write):
    path = write('[[rule]]\nkind = "mask"\nchannel = "a"\n', "rules.toml")
    for rules in (DRIFT, [DRIFT], path):
        assert workspace.preview(rules, "d", "a").change.added == [1]
    with pytest.raises(upriver.InputError, match="a rule is a dictionary"):
        workspace.preview(["mask"], "d", "a")


@pytest.mark.parametrize("beside", [[], [CLOCK | {"offset": "1s"}]])
def test_an_edited_copy_without_its_id_is_refused(workspace, beside):
    drift = DRIFT | ({} if beside else {"reason": "fouling"})
    workspace.add_rules([drift, *beside])
    edited = drift | {"offset": 3}
    with pytest.raises(upriver.InputError, match="looks like rule 1 with other numbers"):
        workspace.add_rules([edited, *beside])
    assert workspace.add_rules([drift, edited, *beside], dry_run=True).added
    assert workspace.add_rules(edited | {"reason": "calibration"}, dry_run=True).added
    assert workspace.add_rules([edited | {"id": 1}, *beside]).revised == [1]


def test_a_log_keeps_its_settling_time_until_another_is_given(workspace, write):
    head = "TIMESTAMP_start,TIMESTAMP_end,start_parameter,end_parameter,flag\n"
    log = f"{head}{at(8)},{at(8)},a,a,1\n"
    workspace.import_rules(write(log, "log.csv"), "d", settle="2m")
    grown = write(f"{log}{at(19)},{at(19)},a,a,1\n", "log.csv")
    workspace.import_rules(grown, "d")
    assert column(workspace, "d", "a") == [None, None, 10]
    workspace.import_rules(grown, "d", settle="0")
    workspace.import_rules(grown, "d")
    assert column(workspace, "d", "a") == [10, 10, 10]
