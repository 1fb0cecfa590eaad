"""Files that overlap, are cut, change their units, or are undone."""

import pytest
from helpers import at, column, moments, table

import upriver


@pytest.mark.parametrize("step", [1, -1])
def test_a_copy_cut_in_mid_line_never_disputes_the_whole_file(step, workspace, write):
    whole = table([1.5, 12.34])
    for content in [whole[:-3], whole][::step]:
        workspace.ingest(write(content), "d")
    assert workspace.query("d").select("value", "flag").rows() == [(1.5, 2), (12.34, 2)]


def test_masking_a_record_leaves_what_another_also_delivered(workspace, write):
    workspace.ingest(write(table([1, 2])), "d")
    wrong = workspace.ingest(write(table([9, 2])), "d")
    assert "2 readings of d disagree" in wrong.warnings[0]
    assert column(workspace, "d", "x", every="1h", agg="sum") == [7]
    workspace.add_rules({"kind": "mask", "record": wrong.files[0].record})
    assert workspace.query("d").select("value", "flag").rows() == [(1, 2), (None, 9), (2, 2)]


def test_undoing_growth_gives_back_the_file_as_it_was(workspace, write):
    text = table([1, 2, 3, 4])
    workspace.ingest(write(table([1, 2, 3]).rstrip()), "d")
    workspace.undo(workspace.ingest(write(text), "d").commit)
    assert column(workspace, "d", "x") == [1, 2, 3]
    workspace.ingest(write(text), "d")
    assert column(workspace, "d", "x") == [1, 2, 3, 4]


def test_two_days_of_an_undated_log_may_have_the_same_bytes(workspace, write):
    for day in "1212":
        workspace.ingest(
            write("time,rain\n10:00,0\n", f"{day}.csv"),
            "d",
            timezone="UTC",
            start=f"2024-01-0{day}",
        )
    assert moments(workspace.query("d")) == ["2024-01-01 10:00:00", "2024-01-02 10:00:00"]
    assert len(workspace.log()) == 2


def test_a_series_in_two_units_is_converted_once(workspace, write):
    workspace.ingest(write(f"time,t\n,degF\n{at(0)},68\n"), "d")
    assert "several units" in workspace.ingest(write(f"time,t\n,°C\n{at(1)},20\n"), "d").warnings[0]
    assert column(workspace, "d", "t", every="1d") == [68]
    assert column(workspace, "d", "t", units="degC", as_of=1) == [20]
    convert = {
        "kind": "formula",
        "channel": "t",
        "until": at(1),
        "expression": "(value - 32) / 1.8",
    }
    workspace.add_rules([convert, {"kind": "channel", "channel": "t", "unit": "degC"}])
    assert column(workspace, "d", "t", every="1d") == [20]


def test_derived_values_stay_when_the_logger_starts_to_measure_that_channel(workspace, write):
    workspace.ingest(write(table([1, 2], "a")), "d")
    workspace.add_rules({"kind": "formula", "channel": "c", "expression": "a * 2", "until": at(5)})
    workspace.ingest(write(table({9: 7}, "c")), "d")
    assert column(workspace, "d", "c") == [2, 4, 7]
    assert workspace.series().filter(channel="c")["count"].item() == 3


def test_joining_channels_does_not_spread_a_calibration(workspace, write):
    workspace.ingest(
        [write(table([1], "old"), "a.csv"), write(table({5: 10}, "new"), "b.csv")], "d"
    )
    calibration = {"kind": "calibration", "channel": "old", "equation": "linear", "m": 10, "b": 0}
    workspace.add_rules(calibration)
    with pytest.raises(upriver.InputError, match="readings of new under rule 1"):
        workspace.add_rules({"kind": "channel", "channel": "old", "rename": "new"})


def test_two_sensors_can_change_places(workspace, write):
    workspace.ingest(write(f"time,a,b\n{at(0)},1,2\n{at(1)},2,1\n"), "d")
    move = {"kind": "channel", "from": at(1)}
    workspace.add_rules([move | {"channel": a, "rename": b} for a, b in ("ab", "ba")])
    assert (column(workspace, "d", "a"), column(workspace, "d", "b")) == ([1, 1], [2, 2])


def test_an_edit_can_be_made_again_after_another(workspace, write):
    workspace.ingest(write(table([0])), "d")
    for value in (1, 2, 1):
        workspace.add_rules(
            {"kind": "edit", "device": "d", "channel": "x", "at": at(0), "value": value}
        )
        assert column(workspace, "d", "x") == [value]


def test_a_rename_is_compared_with_the_channel_under_its_old_name(workspace, write):
    workspace.ingest(write(table([1, 2])), "d")
    rules = [{"kind": "channel", "channel": "x", "rename": "y"}, {"kind": "mask", "until": at(1)}]
    [effect] = workspace.add_rules(rules).effects
    assert (effect.channel, effect.rows_changed, effect.rows_added) == ("y", 1, 0)


def test_a_deviation_is_converted_as_a_difference(workspace, write):
    text = "time,air (degC),air_std (degC)\n2024-06-01T00:00Z,10,0.5\n2024-06-01T01:00Z,20,1.5\n"
    workspace.ingest(write(text), "d")
    assert column(workspace, "d", "air", units="degF") == [50, 68]
    assert column(workspace, "d", "air_std", units="degF") == [0.9, 2.7]
    assert column(workspace, "d", "air_std", units="degF", every="1d") == [1.8]
