"""Estimates for values that are masked, failed or never arrived."""

import numpy as np
import pytest
from helpers import at, column, table

import upriver


def rule(kind, device="d", channel="x", **keys):
    ends = {key: at(keys.pop(key)) for key in [*keys] if key.endswith(("start", "until", "_from"))}
    ends = {key.replace("start", "from"): time for key, time in ends.items()}
    return {"kind": kind, "device": device, "channel": channel, **ends, **keys}


@pytest.fixture
def give(workspace, write):
    names = (f"{n}.csv" for n in range(100))

    def ingest(values, device="d", name="x"):
        return workspace.ingest(write(table(values, name), next(names)), device)

    return ingest


def filled(workspace, channel="x", **options):
    """The estimated values, by minute."""
    frame = workspace.query("d", channel, **options)
    rows = frame.select("time", "value", "qualifiers").rows() if "qualifiers" in frame else []
    return {t.hour * 60 + t.minute: v for t, v, words in rows if "estimated" in (words or "")}


def without(values, *minutes):
    return {m: v for m, v in enumerate(values) if m not in minutes}


def test_masked_failed_missing_and_absent_values_are_interpolated(workspace, give):
    give(without([0, 1, None, 3, 99, 5, 6, 7, 8, 9, 10, 11, None], 8, 9))
    workspace.add_rules(
        [
            rule("fill", max_gap="3m"),
            rule("mask", start=6, until=7),
            rule("check", test="gross_range", fail_span=[0, 50]),
        ]
    )
    assert filled(workspace) == pytest.approx({2: 2, 4: 4, 6: 6, 8: 8, 9: 9})
    assert column(workspace, "d", "x", "flag") == [1] * 12 + [9]
    assert workspace.series("d")["count"].to_list() == [13]
    [hour] = workspace.query("d", "x", every="1h", min_coverage=0).to_dicts()
    assert "estimated" in hour["qualifiers"]


def test_the_gap_is_measured_between_the_good_values(workspace, give):
    give([0, None, 2, None, None, 5])
    workspace.add_rules(rule("fill", max_gap="2m"))
    assert filled(workspace) == {1: 1}


def test_estimates_follow_later_corrections_and_give_way_to_readings(workspace, give):
    give(without(range(12), 5, 6))
    change = workspace.add_rules(
        [rule("fill", max_gap="1h"), rule("formula", channel="y", expression="2 * x")]
    )
    workspace.add_rules(rule("offset", offset=3, start=7))
    assert filled(workspace, "y") == pytest.approx({5: 12, 6: 16})
    give({5: 0})
    assert filled(workspace) == {6: 5}
    assert filled(workspace, as_of=change.commit) == pytest.approx({5: 5, 6: 6})
    assert workspace.verify(rebuild=True).problems == []
    workspace.undo(change.commit)
    assert len(column(workspace, "d", "x")) == 11


def test_a_trace_leads_to_the_raw_lines_on_either_side(workspace, give, cli):
    give(without(range(8), 3, 4))
    workspace.add_rules(
        [rule("fill", max_gap="1h"), rule("qualifier", code="ICE", start=4, until=5)]
    )
    [trace] = workspace.trace("d", "x", at(3))
    [step] = trace.steps
    assert trace.reproduced and (step.kind, step.before) == ("fill", [])
    assert [(s.time, s.value, s.deliveries[0].raw) for s in step.sources] == [
        (at(m), m, f"{at(m)},{m}") for m in (2, 5)
    ]
    assert f"line 5: {at(5)},5" in cli("trace", "d", "x", at(3)).out
    assert workspace.trace("d", "x", at(4))[0].values[0].qualifiers == "ICE; estimated"
    assert workspace.trace("d", "x", at(1))[0].steps == []


def test_doubt_about_the_neighbours_passes_to_the_estimate(workspace, give):
    give(["<1", None, 3, None, 5])
    workspace.add_rules([rule("fill", max_gap="1h"), rule("flag", flag="suspect", start=4)])
    frame = workspace.query("d", "x")
    assert frame["qualifiers"][1] == "<; estimated" and frame["flag"].to_list() == [2, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([350, None, 20], 5),
        ([10, None, 340], 355),
        ([-170, None, 160], 175),
        ([0, None, 180], None),
    ],
)
def test_directions_turn_the_shorter_way(workspace, give, values, expected):
    give(values, name="wind_dir")
    workspace.add_rules(rule("fill", channel="wind_dir", max_gap="1h"))
    assert column(workspace, "d", "wind_dir")[1] == expected


def test_a_channel_that_turns_out_to_be_a_direction_or_a_total_is_filled_anew(workspace, give):
    give([350, None, 20])
    workspace.add_rules(rule("fill", max_gap="1h"))
    assert filled(workspace) == {1: 185}
    workspace.add_rules(rule("channel", angle=True))
    assert filled(workspace) == {1: 5}
    workspace.add_rules(rule("channel", angle=False, value_kind="total"))
    assert filled(workspace) == {}


@pytest.mark.parametrize("name", ["rain", "pump_state", "flow_counter"])
def test_totals_states_and_counters_are_never_interpolated(workspace, give, name):
    give(without([1, None, 3, 4, 5, 6, 7], 4), name=name)
    change = workspace.add_rules(rule("fill", channel=name, max_gap="1h"))
    assert "fills nothing" in change.warnings[0] and filled(workspace, name) == {}


def test_what_a_counter_holds_is_not_added_again(workspace, give):
    give([0, 1, None, 3, 4])
    give([1] * 5, "e")
    workspace.add_rules([rule("counter", max_per_hour=300), rule("fill", expression="e.x")])
    assert column(workspace, "d", "x") == [None, 1, None, 2, 1]


@pytest.mark.parametrize(
    "minutes",
    [
        [*range(0, 60, 5), *range(60, 300, 15)],  # a slower rate
        [hour * 60 + n for hour in range(10) for n in range(3)],  # bursts
        [0, 1, 7, 9, 30, 32, 33, 70, 75, 140, 141, 150, 260],  # events
    ],
)
def test_no_rows_are_made_where_none_were_due(workspace, give, minutes):
    give(dict.fromkeys(minutes, 1))
    workspace.add_rules(rule("fill", max_gap="1d"))
    assert filled(workspace) == {}


def test_added_rows_do_not_hide_a_silence_from_other_rules(workspace, give):
    give(without(range(16), 6, 7, 8))
    workspace.add_rules([rule("fill", max_gap="1h"), rule("warmup", gap="3m", duration="1m")])
    assert [*filled(workspace)] == [6, 7, 8, 9]


def test_a_relation_fills_at_the_channels_own_pace(workspace, give):
    give({m: 1 for m in range(10, 100, 5) if not 40 < m < 60})
    give([99 if m == 50 else m for m in range(120)], "e")
    workspace.add_rules(
        [rule("fill", expression="2 * e.x + 1"), rule("flag", "e", flag="fail", start=50, until=51)]
    )
    assert filled(workspace) == {45: 91, 55: 111}
    workspace.add_rules([rule("fill", expression="e.x", start=1, until=106, tolerance="1m")])
    assert filled(workspace) == {5: 5, 45: 91, 50: 49, 55: 111, 100: 100, 105: 105}
    [source] = workspace.trace("d", "x", at(50))[0].steps[0].sources
    assert (source.device, source.time) == ("e", at(49))
    workspace.add_rules(rule("offset", "e", offset=1))
    assert filled(workspace)[45] == 93
    assert workspace.verify(rebuild=True).problems == []


def test_a_channel_taken_as_it_is_comes_in_the_right_unit(workspace, give):
    give([10, None, 12])
    give([0, 50, 0], "e")
    units = [rule("channel", unit="degC"), rule("channel", "e", unit="degF")]
    workspace.add_rules([*units, rule("fill", expression="e.x")])
    assert filled(workspace) == {1: 10}
    workspace.add_rules(rule("channel", "e", unit="mV"))
    assert filled(workspace) == {}


def test_a_regression_follows_corrections_to_its_period_on_either_side(workspace, give):
    x = np.random.default_rng(1).normal(10, 3, 3000).round(2)
    y = (2 * x + 1 + np.sin(np.arange(3000))).round(2)
    give([*y[:2990], None, *y[2991:]])
    give(x, "e")

    def expected(rows, shift=0):
        return pytest.approx(np.polyval(np.polyfit(x[rows] + shift, y[rows], 1), x[2990]))

    def estimate():
        return column(workspace, "d", "x")[2990]

    change = workspace.add_rules(
        rule("fill", expression="e.x", fit_from=0, fit_until=20, start=2980)
    )
    assert change.warnings == [] and estimate() == expected(slice(20))
    workspace.add_rules(rule("mask", until=5))
    assert estimate() == expected(slice(5, 20))
    workspace.add_rules(
        [
            rule("offset", "e", offset=1, until=30),
            rule("qualifier", "e", code="estimated", start=15, until=20),
        ]
    )
    assert estimate() == expected(slice(5, 15), 1)
    [trace] = workspace.trace("d", "x", at(2990))
    assert trace.reproduced and trace.steps[0].inputs["pairs"] == 10
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.parametrize(
    ("name", "own", "other", "expected"),
    [
        ("rain", [2, 0, 6, 4, None, None], [1, 1, 2, 2, 0, 3], {4: 0, 5: 6}),
        ("wind_dir", [10, 20, 5, 200, None], [350, 0, 345, 180, 355], {4: 15}),
    ],
)
def test_a_regression_suits_totals_and_directions(workspace, give, name, own, other, expected):
    give(own, name=name)
    give(other, "e", name)
    workspace.add_rules(rule("fill", channel=name, expression=f"e.{name}", fit_from=0, fit_until=4))
    assert filled(workspace, name) == pytest.approx(expected)


def test_a_period_that_settles_no_line_fills_nothing_and_says_so(workspace, give):
    give([1, 2, 3, None])
    give([5, 5, 5, 6], "e")
    change = workspace.add_rules(rule("fill", expression="e.x", fit_from=0, fit_until=3))
    assert "fills nothing" in change.warnings[0] and filled(workspace) == {}


def test_two_channels_fill_each_other_through_copies(workspace, give):
    give([1, None, 3, None])
    give([None, 5, 6, 7], "e")
    workspace.add_rules(rule("mask", "e", start=3))
    with pytest.raises(upriver.InputError, match=r"needs .*; copy x to a new channel"):
        workspace.add_rules([rule("fill", expression="e.x"), rule("fill", "e", expression="d.x")])
    for own, other in ("de", "ed"):
        workspace.add_rules(rule("formula", own, "whole", expression="x"))
        workspace.add_rules(rule("fill", own, "whole", expression=f"{other}.x"))
    assert [column(workspace, name, "whole") for name in "de"] == [[1, 5, 3, None], [1, 5, 6, None]]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "give `max_gap`"),
        ({"max_gap": "1h", "fit_from": 0, "fit_until": 5}, "give the `expression`"),
        ({"expression": "y", "fit_from": 0}, "a later `fit_until`"),
        ({"expression": "value + 1"}, "from other channels"),
    ],
)
def test_an_incomplete_fill_is_refused(workspace, keys, cause):
    with pytest.raises(upriver.InputError, match=cause):
        workspace.add_rules(rule("fill", **keys))


def test_estimates_from_a_weak_regression_are_suspect(workspace, give):
    give([1, 9, 2, 8, None])
    give([1, 2, 3, 4, 5], "e")
    workspace.add_rules(rule("fill", expression="e.x", fit_from=0, fit_until=4))
    assert column(workspace, "d", "x", "flag")[-1] == 3
    assert "the regression is weak: r² is 0.20" in column(workspace, "d", "x", "reason")[-1]
