"""Visits and grades at sites, and in what is made from graded values or sent elsewhere."""

import pytest
from visiting import HALFWAY, give_sonde, row_at, value_at

from upriver.model.errors import InputError

COND = "cond (uS/cm)"
WHEN = ("2025-06-11 10:00", "2025-06-11 11:00")


def deploy(workspace, device, **keys):
    rule = {"kind": "deployment", "site": "creek", "device": device, "channels": {COND: "sc"}}
    return workspace.add_rules(rule | keys)


def test_a_site_has_its_instruments_grades_visits_and_references(visited):
    deploy(visited, "sonde", **{"from": "2025-06-02T00:00Z"})
    row = row_at(visited, "sc", "2025-06-06T15:00Z", device="creek")
    assert (row["value"], row["grade"]) == (pytest.approx(620.0647, abs=5e-5), "good")
    assert [(it.device, it.fouling) for it in visited.visits("creek")] == [("sonde", 18)]
    assert [(it.channel, it.reference) for it in visited.residuals("creek")] == [
        ("sc", 502),
        ("sc", 504),
    ]
    with pytest.raises(InputError, match="already has readings"):
        visited.add_visit("creek", *WHEN, {"sc": {"dirty": 601, "clean": 602}}, timezone="-05:00")


def test_a_sites_correction_starts_with_the_instrument_that_was_measured(sonde, tmp_path):
    give_sonde(sonde, tmp_path, "spare")
    deploy(sonde, "sonde", until="2025-06-07T15:00Z")
    deploy(sonde, "spare", **{"from": "2025-06-07T15:00Z"})
    zone = {"timezone": "-05:00"}
    sonde.add_visit("creek", "2025-06-01 09:00", "2025-06-01 10:00", {"sc": {}}, **zone)
    sonde.add_visit("creek", *WHEN, {"sc": {"dirty": 580, "clean": 600}}, **zone)
    assert value_at(sonde, "sc", "2025-06-06T15:00Z", device="creek") == 600
    assert value_at(sonde, "sc", "2025-06-09T15:00Z", device="creek") == 610
    sonde.add_visit("spare", "2025-06-09 09:00", "2025-06-09 10:00", {"cond": {}})
    assert value_at(sonde, "sc", "2025-06-08T15:00Z", device="creek") == 600
    assert value_at(sonde, "sc", "2025-06-10T15:00Z", device="creek") == 610


def test_a_fill_takes_the_worst_of_its_ends(visited):
    series = {"device": "sonde", "channel": COND}
    visited.add_rules([
        {"kind": "mask", "from": "2025-06-05 12:00", "through": HALFWAY} | series,
        {"kind": "fill", "max_gap": "2d"} | series,
    ])  # fmt: skip
    assert row_at(visited, "cond", "2025-06-05 11:00")["grade"] == "excellent"
    row = row_at(visited, "cond", "2025-06-05 12:00")
    assert (row["qualifiers"], row["grade"]) == ("estimated", "good")


def test_discharge_takes_the_grade_of_its_stage(sonde):
    stage = {"device": "sonde", "channel": "stage (m)"}
    curve = {"channel": "discharge", "stage": "stage (m)", "points": [[1, 10], [2, 20]]}
    sonde.add_rules([
        {"kind": "grading", "limits": [0.003, 0.01, 0.03]} | stage,
        {"kind": "rating", "device": "sonde", "expansion": "linear"} | curve,
    ])  # fmt: skip
    sonde.add_visit("sonde", "2025-06-01 09:00", "2025-06-01 10:00", {"stage": {}})
    sonde.add_visit("sonde", *WHEN, {"stage": {"standards": 1.54, "readings": 1.5}})
    row = row_at(sonde, "discharge", HALFWAY)
    assert (row["value"], row["grade"]) == (pytest.approx(15.2), "fair")


def test_a_later_visit_does_not_reach_approved_values(sonde):
    sonde.add_visit("sonde", "2025-06-01 09:00", "2025-06-01 10:00", {"cond": {}})
    sonde.approve("sonde", start="2025-06-01", until="2025-06-04", reason="reviewed")
    change = sonde.add_visit("sonde", *WHEN, {"cond": {"dirty": 480, "clean": 500}})
    assert change.held
    assert value_at(sonde, "cond", "2025-06-03 10:00") == 600
    assert value_at(sonde, "cond", HALFWAY) == 610
    days = sonde.query("sonde", "cond", every="1d", timezone="device", min_grade="good")
    assert days["grade"].to_list()[2:4] == [None, "excellent"]


def test_a_sites_correction_starts_when_the_same_instrument_is_put_back(sonde):
    deploy(sonde, "sonde", until="2025-06-03T15:00Z")
    deploy(sonde, "sonde", **{"from": "2025-06-07T15:00Z"}, through="2025-06-08T15:00Z")
    deploy(sonde, "sonde", **{"from": "2025-06-08T16:00Z"}, depth=2)  # It was only lowered.
    sonde.add_visit("creek", "2025-06-01 09:00", "2025-06-01 10:00", {"sc": {}})
    sonde.add_visit("creek", *WHEN, {"sc": {"dirty": 580, "clean": 600}})
    assert value_at(sonde, "sc", "2025-06-02T15:00Z", device="creek") == 600
    assert value_at(sonde, "sc", "2025-06-09T15:00Z", device="creek") == 610


def test_visits_to_a_site_and_to_its_instrument_correct_each_period_once(sonde):
    deploy(sonde, "sonde")
    for day, name, channel in ((1, "sonde", "cond"), (5, "creek", "sc"), (9, "sonde", "cond")):
        time = f"2025-06-0{day} 10:00"
        sonde.add_visit(name, time, time, {channel: {"dirty": 580, "clean": 600}})
    for day in (3, 7):
        assert value_at(sonde, "sc", f"2025-06-0{day} 10:00", device="creek") == 610


def test_a_reference_is_not_compared_with_a_filled_value(visited):
    visited.add_rules({"kind": "fill", "device": "sonde", "max_gap": "6h"})
    assert [it.value_time[11:16] for it in visited.residuals("sonde")] == ["14:00", "17:00"]
