"""Channels whose readings come in several units."""

import pytest
from helpers import column

from upriver import InputError

SECOND_FILE = "2024-06-01T04:00:00Z"
DISCHARGE = {"kind": "formula", "channel": "Q", "expression": "2.391*Stage^2.5"}


def ingest(workspace, *paths):
    return workspace.ingest(paths, "g", timezone="UTC")


def add(workspace, kind, channel="Stage", **keys):
    keys = {key.rstrip("_"): value for key, value in keys.items()}
    return workspace.add_rules({"kind": kind, "device": "g", "channel": channel, **keys})


def stage(workspace, name="value", **options):
    return column(workspace, "g", "Stage", name, **options)


def listed(workspace, channel="Stage"):
    return workspace.series("g").filter(channel=channel).row(0, named=True)


@pytest.fixture
def both(workspace, faults):
    ingest(workspace, faults / "old.dat")
    ingest(workspace, faults / "new.dat")
    return workspace


def test_dated_rules_give_each_reading_its_own_unit(workspace, write):
    ingest(
        workspace,
        write("time,T\n2024-01-01T12:00Z,20\n2024-01-02T12:00Z,68\n2024-01-03T12:00Z,32\n"),
    )
    add(workspace, "channel", "T", unit="degC", until="2024-01-02")
    add(workspace, "channel", "T", unit="degF", from_="2024-01-02")
    for level in ("corrected", "decoded"):
        assert column(workspace, "g", "T", units="degC", level=level) == [20, 20, 0]
        assert column(workspace, "g", "T", units="degF", level=level) == [68, 68, 32]
    assert column(workspace, "g", "T", every="1d") == [20, 20, 0]
    written = workspace.query("g", "T", level="decoded").select("value", "unit")
    assert written.rows() == [(20, "degC"), (68, "degF"), (32, "degF")]


def test_a_dated_unit_says_nothing_of_other_times(workspace, write):
    ingest(workspace, write("time,T\n2024-01-01T12:00Z,20\n2024-01-02T12:00Z,68\n"))
    add(workspace, "channel", "T", unit="degF", from_="2024-01-02")
    with pytest.raises(InputError, match="has no unit at 2024-01-01T12"):
        workspace.query("g", "T", units="degC", every="1d")
    assert column(workspace, "g", "T", units="degC", start="2024-01-02") == [20]


@pytest.mark.parametrize("files_first", [0, 1, 2])
def test_discharge_follows_a_stage_that_changes_to_centimetres(workspace, faults, files_first):
    files = [faults / "old.dat", faults / "new.dat"]
    for path in files[:files_first]:
        ingest(workspace, path)
    workspace.add_rules(DISCHARGE)
    for path in files[files_first:]:
        ingest(workspace, path)
    assert column(workspace, "g", "Q") == pytest.approx([2.391 * 0.5**2.5] * 8)
    assert stage(workspace) == [0.5] * 8
    assert (listed(workspace)["unit"], listed(workspace)["reading_units"]) == ("m", ["m", "cm"])


def test_a_backfill_in_another_unit_names_the_rules_that_may_expect_it(workspace, faults):
    workspace.add_rules(DISCHARGE)
    ingest(workspace, faults / "new.dat")
    warning = ingest(workspace, faults / "old.dat").warnings[-1]
    assert warning.startswith("rules [1] get g Stage in cm") and 'convert_to = "m"' in warning
    add(workspace, "channel", convert_to="m")
    assert column(workspace, "g", "Q") == pytest.approx([2.391 * 0.5**2.5] * 8)


def test_files_that_come_together_give_the_unit_of_the_earliest(workspace, faults):
    workspace.add_rules(DISCHARGE)
    result = ingest(workspace, faults / "new.dat", faults / "old.dat")
    assert column(workspace, "g", "Q") == pytest.approx([2.391 * 0.5**2.5] * 8)
    assert result.warnings == ["g Stage is now in several units: cm, m; they are converted to m"]
    assert len(workspace.log()[0]["run"]["inputs"]) == 2
    assert workspace.verify(rebuild=True).problems == []
    workspace.undo(result.commit)
    ingest(workspace, faults / "new.dat")
    assert stage(workspace) == [50] * 4


def test_a_long_table_gives_each_row_its_unit(workspace, write):
    rows = zip("0123", ("0.5,m", "50,cm", "0.5,m", "500,mm"), strict=True)
    lines = "".join(f"2024-06-01T0{hour}:00Z,Stage,{cells}\n" for hour, cells in rows)
    ingest(workspace, write(f"time,channel,value,unit\n{lines}2024-06-01T00:00Z,T,8,degC\n"))
    assert stage(workspace) == [0.5] * 4


def test_a_formula_is_refused_while_the_unit_that_it_expects_is_in_doubt(workspace, faults):
    ingest(workspace, faults / "new.dat")
    ingest(workspace, faults / "old.dat")
    with pytest.raises(InputError, match='`channel` rule for Stage with convert_to = "m" or "cm"'):
        workspace.add_rules(DISCHARGE)
    add(workspace, "channel", convert_to="m")
    workspace.add_rules(DISCHARGE)
    assert column(workspace, "g", "Q") == pytest.approx([2.391 * 0.5**2.5] * 8)
    assert not workspace.status().devices[0].mixed_units


@pytest.mark.parametrize(
    ("kind", "keys", "value", "flag"),
    [
        ("check", {"test": "gross_range", "fail_span": [0, 2]}, 0.5, 1),
        ("low_cutoff", {"cutoff": 0.6}, 0, 2),
        ("calibration", {"equation": "linear", "m": 2, "b": 1, "from_": "2024-01-01"}, 2, 2),
        ("calibration", {"equation": "linear", "m": 4, "b": 0, "unit": "m3/s"}, 2, 2),
        ("formula", {"expression": "value + 0.25"}, 0.75, 2),
        ("formula", {"expression": "decoded(Stage) * 3"}, 1.5, 2),
        ("mask", {"where": "decoded(Stage) > 2"}, 0.5, 2),
    ],
)
def test_a_rule_made_in_metres_keeps_its_meaning(workspace, faults, kind, keys, value, flag):
    ingest(workspace, faults / "old.dat")
    add(workspace, kind, **keys)
    ingest(workspace, faults / "new.dat")
    assert (stage(workspace), stage(workspace, "flag")) == ([value] * 8, [flag] * 8)


def test_a_drift_and_another_channel_s_condition_see_one_unit(both):
    add(both, "drift", offset=0.7, from_="2024-06-01T00:00Z", through="2024-06-01T07:00Z")
    add(both, "mask", "WaterTemp", where="Stage > 2")
    assert stage(both) == pytest.approx([0.5 + hour / 10 for hour in range(8)])
    assert column(both, "g", "WaterTemp") == [14, 15, 16, 17]


def test_an_older_file_in_another_unit_changes_no_earlier_value(workspace, faults):
    ingest(workspace, faults / "new.dat")
    add(workspace, "check", test="gross_range", fail_span=[10, 200])
    result = ingest(workspace, faults / "old.dat")
    assert (stage(workspace), stage(workspace, "flag")) == ([50] * 8, [1] * 8)
    assert "converted to cm" in result.warnings[0]


def test_overlapping_files_are_compared_in_one_unit(workspace, toa5):
    ingest(workspace, toa5("m.dat", 0, {"Stage|m": [0.57, 5, -9999, 1]}))
    ingest(workspace, toa5("cm.dat", 0, {"Stage|cm": [57, 5, -9999, 100, -9999]}))
    assert stage(workspace) == [0.57, 0.05, 5, None, 1, None]
    assert stage(workspace, "flag") == [2, 3, 3, 9, 2, 9]
    assert stage(workspace, level="decoded")[:3] == [0.57, 5, 5]
    wide = workspace.query("g", level="decoded", wide=True)
    assert wide["Stage_unit"].to_list()[:3] == ["m", "cm", "m"]


def test_a_file_that_changes_its_unit_back_and_forth(workspace, toa5, write):
    text = ""
    for hour, (unit, value) in enumerate([("m", 0.5), ("cm", 50), ("m", 0.5), ("cm", 50)]):
        text += toa5("part.dat", 2 * hour, {f"Stage|{unit}": [value] * 2}).read_text()
        ingest(workspace, write(text, "growing.dat"))
        assert stage(workspace) == [0.5] * (2 * hour + 2)
    workspace.ingest(write(text, "whole.dat"), "whole", timezone="UTC")
    assert column(workspace, "whole", "Stage") == [0.5] * 8


@pytest.mark.parametrize(
    "units",
    [
        *(("Deg C", "degC"), ("hPa", "mbar"), ("NTU", "ntu"), ("W/m^2", "W/m²"), ("m", "")),
        *(("DegC", "oC"), ("pH", "pH units"), ("unitless", "none")),
    ],
)
def test_two_spellings_are_one_unit(workspace, toa5, units):
    for hour, unit in enumerate(units):
        assert not ingest(
            workspace, toa5(f"{hour}.dat", hour, {f"Stage|{unit}": [0.1 + 0.2]})
        ).warnings
    assert stage(workspace) == [0.1 + 0.2] * 2
    assert "unit" not in workspace.query("g", level="decoded").columns


def test_readings_that_do_not_convert_are_null_until_a_rule_settles_them(workspace, toa5):
    ingest(workspace, toa5("a.dat", 0, {"Stage|mV": [500]}))
    add(workspace, "calibration", equation="linear", m=0.001, b=0, unit="m", from_="2024-01-01")
    result = ingest(workspace, toa5("b.dat", 4, {"Stage|m": [0.6]}))
    assert "does not convert" in result.warnings[0]
    assert stage(workspace) == [0.5, None]
    assert "m does not convert to mV: give `unit` or `convert_to`" in stage(workspace, "reason")[1]
    assert stage(workspace, level="decoded") == [500, 0.6]
    add(workspace, "channel", convert_to="m", from_=SECOND_FILE)
    add(workspace, "calibration", equation="linear", m=1, b=0, unit="m", from_=SECOND_FILE)
    assert stage(workspace) == [0.5, 0.6]


def test_a_file_without_a_unit_is_not_guessed_among_several(both, write):
    ingest(both, write("time,Stage\n2024-06-02T00:00Z,50\n"))
    assert stage(both)[-1] is None
    add(both, "channel", unit="cm", from_="2024-06-02")
    assert stage(both) == [0.5] * 9


@pytest.mark.parametrize("rule_first", [True, False])
@pytest.mark.parametrize(
    ("kind", "keys", "value", "unit"),
    [
        ("formula", {"expression": "value / 100", "from_": SECOND_FILE}, 0.5, "m"),
        ("formula", {"expression": "Stage * 0.01", "unit": "m", "from_": SECOND_FILE}, 0.5, "m"),
        ("formula", {"expression": "value * 100", "until": SECOND_FILE}, 50, "cm"),
        ("calibration", {"equation": "linear", "m": 0.01, "b": 0, "from_": SECOND_FILE}, 0.5, "m"),
    ],
)
def test_a_period_that_a_rule_converts_is_converted_once(
    workspace, faults, rule_first, kind, keys, value, unit
):
    if not rule_first:
        ingest(workspace, faults / "old.dat", faults / "new.dat")
    add(workspace, kind, **keys)
    ingest(workspace, faults / "old.dat", faults / "new.dat")
    assert (stage(workspace), listed(workspace)["unit"]) == ([value] * 8, unit)
    add(workspace, "channel", unit=unit)
    assert stage(workspace) == [value] * 8


@pytest.mark.parametrize("first", ["m", "", "cm", "mV"])
@pytest.mark.parametrize("rule_first", [False, True])
def test_an_undated_unit_yields_to_a_unit_that_is_new(workspace, toa5, first, rule_first):
    if rule_first:
        add(workspace, "channel", unit="m")
    ingest(workspace, toa5("a.dat", 0, {f"Stage|{first}": [0.5]}))
    said = add(workspace, "channel", unit="m")
    [rule] = said.added or said.unchanged
    before = ingest(workspace, toa5("b.dat", 1, {f"Stage|{first}": [0.6]})).commit
    ingest(workspace, toa5("c.dat", 2, {"Stage|mm": [700]}))
    ingest(workspace, toa5("d.dat", 3, {f"Stage|{first}": [0.8]}))
    assert (stage(workspace), listed(workspace)["unit"]) == ([0.5, 0.6, 0.7, 0.8], "m")
    assert stage(workspace, as_of=before, units="cm") == [50, 60]
    assert stage(workspace, level="decoded", units="cm") == [50, 60, 70, 80]
    add(workspace, "channel", id=rule, unit="m", name="Water level")
    assert stage(workspace) == [0.5, 0.6, 0.7, 0.8]
    assert workspace.verify(rebuild=True).problems == []
    add(workspace, "channel", unit="m", from_="2024-06-01")
    assert stage(workspace) == [0.5, 0.6, 700, 0.8]


def test_an_undated_unit_overrules_the_files_that_its_author_saw(both):
    add(both, "channel", unit="m")
    assert stage(both) == [0.5] * 4 + [50] * 4


def test_a_rule_that_overrules_a_new_file_s_unit_is_pointed_out(workspace, faults, toa5):
    ingest(workspace, faults / "old.dat")
    add(workspace, "channel", unit="m")
    result = ingest(workspace, toa5("b.dat", 9, {"Stage|mV": [500]}))
    assert "gives g Stage in mV, but" in result.warnings[0]


def test_convert_to_cannot_change_the_unit_of_other_rules_numbers(both):
    [offset] = add(both, "offset", offset=1).added
    assert add(both, "channel", convert_to="m").warnings == []
    with pytest.raises(InputError, match=f"rule {offset} was made for g Stage in m, and"):
        add(both, "channel", convert_to="cm")
    both.revoke(offset)
    both.add_rules({"kind": "check", "test": "gross_range", "fail_span": [0, 500]})  # a default
    in_cm = add(both, "channel", convert_to="cm")
    add(both, "offset", offset=100)
    with pytest.raises(InputError, match="in cm, and would get it in m"):
        both.undo(in_cm.commit)
    with pytest.raises(InputError, match="in cm, and would get it in m"):
        both.revoke(*in_cm.added)


def test_calibrations_and_formulas_for_part_of_the_time_leave_one_unit(workspace, toa5):
    ingest(workspace, toa5("a.dat", 3, {"a|mV": [500, 500], "b|m": [2, 2], "c|m": [2, 2]}))
    add(
        workspace, "calibration", "a", equation="linear", m=0.001, b=0, unit="m", from_="2024-01-01"
    )
    add(workspace, "calibration", "a", equation="linear", m=0.1, b=0, unit="cm", from_=SECOND_FILE)
    add(workspace, "formula", "b", expression="value * 100 + 50", unit="cm", from_=SECOND_FILE)
    add(workspace, "formula", "c", expression="value^2", unit="m3/s", from_=SECOND_FILE)
    assert workspace.query("g", wide=True, flags="none").drop("time").rows() == [
        (0.5, 2, None),
        (0.5, 2.5, 4),
    ]
    assert workspace.series("g")["unit"].to_list() == ["m", "m", "m3/s"]


def test_a_channel_that_stays_unconverted_says_so(both):
    add(both, "channel", convert=False)
    assert stage(both) == [0.5] * 4 + [50] * 4
    assert set(stage(both, "unit")) == {listed(both)["unit"]} == {"cm or m"}
    for options in ({"every": "1d"}, {"units": "m"}):
        with pytest.raises(InputError, match="several units"):
            stage(both, **options)


def test_erasing_the_first_file_changes_neither_what_rules_mean_nor_the_past(workspace, toa5):
    ingest(workspace, toa5("a.dat", 0, {"Stage|m": [0.5] * 2}, serial="77"))
    ingest(workspace, toa5("b.dat", 2, {"Stage|cm": [50] * 2}))
    before = workspace.add_rules(DISCHARGE).commit
    with pytest.raises(InputError, match='convert_to = "m"'):
        workspace.erase("a.dat", reason="private")
    add(workspace, "channel", convert_to="m")
    workspace.erase("a.dat", reason="private")
    for as_of in (before, None):
        assert column(workspace, "g", "Stage", units="m", as_of=as_of) == [0.5] * 2
        assert column(workspace, "g", "Q", as_of=as_of) == pytest.approx([2.391 * 0.5**2.5] * 2)
    assert "77" not in str(workspace.describe("g", as_of=before)["series"])
    assert workspace.verify(rebuild=True).problems == []


def test_undoing_the_first_file_does_not_change_what_rules_mean(both):
    both.add_rules(DISCHARGE)
    with pytest.raises(InputError, match='convert_to = "m"'):
        both.undo(1)
    add(both, "channel", convert_to="m")
    both.undo(1)
    assert column(both, "g", "Q") == pytest.approx([2.391 * 0.5**2.5] * 4)
    assert stage(both, level="decoded", units="m") == [0.5] * 4


def test_the_trace_shows_the_conversion(both):
    trace = both.trace("g", "Stage", SECOND_FILE)[0]
    [step] = trace.steps
    assert (step.kind, step.before[0].value, step.after[0].value) == ("conversion", 50, 0.5)
    assert trace.reproduced


class TestFormulaRows:
    @pytest.mark.parametrize(
        ("expression", "rows"),
        [
            ("coalesce(Temp, WaterTemp)", 8),
            ("coalesce(WaterTemp, Temp) + 0 * Stage", 8),
            ("WaterTemp if is_missing(Temp) else Temp", 8),
            ("coalesce(NoSuch, coalesce(Temp, WaterTemp))", 8),
            ("Temp + coalesce(WaterTemp, 0)", 4),
        ],
    )
    def test_a_formula_has_rows_wherever_it_can_have_a_result(self, both, expression, rows):
        add(both, "formula", "T", expression=expression)
        assert column(both, "g", "T") == [*range(10, 10 + rows)]

    def test_a_fallback_fills_its_own_channel_as_files_arrive(self, workspace, faults):
        add(workspace, "formula", "Temp", expression="coalesce(value, WaterTemp)")
        ingest(workspace, faults / "old.dat")
        ingest(workspace, faults / "new.dat")
        assert column(workspace, "g", "Temp") == [*range(10, 18)]

    def test_a_fallback_adds_no_row_beside_a_preferred_one(self, workspace, write):
        ingest(workspace, write("time,b\n2024-01-01T00:01Z,5\n2024-01-01T01:01Z,6\n", "b.csv"))
        add(workspace, "formula", "c", expression="coalesce(a, b)", tolerance="5m")
        ingest(workspace, write("time,a\n2024-01-01T00:00Z,1\n", "a.csv"))
        assert column(workspace, "g", "c") == [1, 6]

    def test_choices_in_two_units_are_brought_into_one(self, workspace, toa5):
        ingest(workspace, toa5("a.dat", 0, {"a|degC": [20], "n|NTU": [1]}))
        ingest(workspace, toa5("b.dat", 1, {"b|degF": [68], "f|FNU": [2]}))
        add(workspace, "formula", "c", expression="coalesce(a, b)")
        assert (column(workspace, "g", "c"), listed(workspace, "c")["unit"]) == ([20, 20], "degC")
        with pytest.raises(InputError, match="give its `unit`"):
            add(workspace, "formula", "t", expression="coalesce(n, f)")
        add(workspace, "formula", "t", expression="coalesce(n, f)", unit="FNU")
        assert column(workspace, "g", "t") == [1, 2]


@pytest.mark.parametrize(
    ("first", "second", "converted"),
    [("cms", "cfs", 0.0283168), ("meters", "feet", 0.3048), ("deg", "rad", 57.29578)],
)
def test_a_row_of_units_may_spell_them_as_words(workspace, write, first, second, converted):
    for day, unit in enumerate((first, second), 1):
        rows = f"2024-06-0{day}T00:00Z,1\n2024-06-0{day}T01:00Z,1\n"
        ingest(workspace, write(f"time,Stage\n,{unit}\n{rows}", f"{day}.csv"))
    assert stage(workspace) == pytest.approx([1, 1, converted, converted], rel=1e-5)
