"""Logs and tables of corrections, as their keepers edit them."""

import json

import pytest
from helpers import at, column

import upriver

HEADER = "Site;TIMESTAMP_start;TIMESTAMP_end;start_parameter;end_parameter;flag;update_value;adjustment_code;notes\n"


def entry(first, flag, code="NA", last="NA", minutes=(0, 2), value="NA"):
    start, end = (m if m == "NA" else f"2023-12-31 19:0{m}:00 EST" for m in minutes)
    return f"50; {start}; {end}; {first}; {last};{flag};{value}; {code}; a note; with a semicolon\n"


@pytest.fixture(autouse=True)
def readings(workspace, write):
    workspace.ingest(
        write("time,a,b,c\n" + "".join(f"{at(m)},{m + 1},10,100\n" for m in range(3))), "d"
    )


@pytest.fixture
def load(workspace, write):
    return lambda *lines: workspace.import_rules(write(HEADER + "".join(lines), "log.csv"), "d")


@pytest.mark.parametrize(
    ("line", "channel", "expected"),
    [
        (entry("a", 1, last="c", minutes=(1, "NA")), "b", [10, None, None]),
        (entry("NA", 4, last="b", minutes=("NA", 1)), "b", [None, None, 10]),
        (entry("a", 2, "\"d[c(which(Time & d[,'a']>2)),\"", last="b"), "b", [10, 10, None]),
        (entry("a", 6, '"d[Time, maintenance_cols]-1.5"'), "a", [0, 0.5, 1.5]),
        (entry("b", 6, "d[Time, 'c']/(1+((d[Time, 'a']-1)*0.5))"), "b", [100, 100 / 1.5, 50]),
        (entry("a", 6, value="7", minutes=(1, 1)), "a", [1, 7, 3]),
        (entry("a", 8, '"moved"', minutes=(1, 2)) + entry("a", 1, last="c", minutes=(2, 2)), "moved", [2, None]),
    ],
)  # fmt: skip
def test_entries(line, channel, expected, load, workspace):
    assert load(line).untranslated == []
    assert column(workspace, "d", channel) == pytest.approx(expected)


def test_what_cannot_be_translated_is_listed_by_line_and_never_run(load, workspace):
    result = load(
        entry("a", 6, "system('touch x')"),
        entry("b", 5),
        entry("z", 1),
        entry("a", 11),
        "50;oops\n",
    )
    assert [found.line for found in result.untranslated] == [2, 4, 5, 6]
    assert workspace.query("d", "b").select("flag", "reason").row(0) == (
        3,
        "flag: a note; with a semicolon",
    )


def test_importing_an_edited_log_updates_its_rules_and_their_order(load, workspace):
    add, double = (entry("a", 6, f"d[Time, maintenance_cols]{step}") for step in ("+1", "*2"))
    load(add, entry("b", 1))
    result = load(add.replace("+1", "+2"))
    assert (result.revised, result.revoked) == ([1], [2])
    assert (column(workspace, "d", "a"), column(workspace, "d", "b")) == ([3, 4, 5], [10] * 3)
    load(double, add.replace("+1", "+2"))
    assert column(workspace, "d", "a") == [4, 6, 8]
    assert workspace.verify(rebuild=True).problems == []
    assert workspace.raw(workspace.log()[0]["records"][0]["record"]).startswith(b"Site;")


def test_a_calibration_table_as_csv(workspace, write):
    knots = json.dumps(
        {f"{axis}{n}": n * size for n in range(5) for axis, size in (("x", 1), ("y", 3))}
    )
    path = write(
        "id,serial_number,calibration_type,parameters,start_date,end_date\n"
        f'1,d,parabolic,{{"a": 1, "b": 0, "c": 1}},{at(0)},{at(2)}\n'
        f'2,d,piecewise_linear_4,"{knots.replace(chr(34), chr(34) * 2)}",{at(2)},\n',
        "calibrations.csv",
    )
    with pytest.raises(upriver.InputError, match="`channel`"):
        workspace.import_rules(path)
    workspace.import_rules(path, channel="a")
    assert column(workspace, "d", "a") == [2, 5, 9]


def test_an_ioos_qc_configuration_in_yaml(workspace, write):
    path = write(
        f"""contexts:
  - window:
      starting: {at(1)}
    streams:
      a:
        qartod:
          gross_range_test:
            fail_span: [0, 2]
          density_inversion_test:
            suspect_threshold: 1
          aggregate:
""",
        "qc.yaml",
    )
    assert [found.line for found in workspace.import_rules(path, "d").untranslated] == [9]
    assert column(workspace, "d", "a", "flag") == [2, 1, 4]


def test_another_kind_of_file_is_refused(workspace, tmp_path):
    with pytest.raises(upriver.InputError, match="none of the files that can be imported"):
        workspace.import_rules(tmp_path / "data.csv", "d")


def test_another_years_log_and_a_slip_in_an_entry_revoke_nothing(workspace, write):
    def drift(name, *lines):
        return workspace.import_rules(
            write("start,end,gap\n" + "".join(lines), name), "d", channel="a"
        )

    first, second, third = (f"{at(m)},{at(m + 1)},1\n" for m in range(3))
    drift("2020/drift.csv", first, second)
    assert drift("2021/drift.csv", second, third).revoked == []
    slipped = drift("2020/drift.csv", first.replace(",1\n", ",l\n"), second)
    assert (slipped.revoked, slipped.warnings) == ([], ["rule 1, from line 2, stays as it was"])
