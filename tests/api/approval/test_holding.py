"""Each way in which a change could reach approved values, beyond those of the random histories."""

import random

import pytest
from engine.repair.harming import blobs_of, harm
from helpers import TOA5_HEADER, at, column, store_of, table, toa5_rows
from publishing import delta, tick

import upriver
from upriver.api.rules.database_tables import sync_table
from upriver.decode.table.text import TextTable
from upriver.engine.repair import originals
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.intake import Intake
from upriver.model.records import Origin
from upriver.workspace import engine_of

TEMP = {"device": "d", "channel": "temp"}
DOUBLE = {"kind": "calibration", **TEMP, "equation": "linear", "m": 2, "b": 0}
KEPT = [12, 13, 14, 15]


def inside(workspace, channel="temp", device="d"):
    return column(workspace, device, channel, start=at(2), until=at(6))


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "mask", "from": at(3), "until": at(4)},
        {"kind": "mask", "from": at(0), "through": at(2)},
        {"kind": "mask", "from": at(5), "channel": "*"},
        {"kind": "edit", "at": [at(0), at(4)], "value": 1},
        {"kind": "channel", "from": at(2), "until": at(6), "unit": "K"},
        {"kind": "formula", "channel": "new", "expression": "temp", "from": at(3)},
    ],
)
def test_a_rule_that_names_an_approved_time_is_refused(approved, keys):
    with pytest.raises(upriver.InputError, match=r"is approved from .* by tester: reviewed"):
        approved.add_rules(TEMP | keys)
    assert approved.commit_number() == 2


def test_a_rule_that_touches_the_range_or_spans_it_is_taken(approved):
    beside = [{"until": at(2)}, {"from": at(6), "until": at(7)}]
    assert not approved.add_rules([{"kind": "mask", **TEMP, **span} for span in beside]).held
    change = approved.add_rules({"kind": "offset", **TEMP, "offset": 1, "from": at(1)})
    assert column(approved, "d", "temp") == [None, None, *KEPT, None, 18, 19, 20]
    [held] = change.held
    assert (held.start, held.through, held.effect.largest_change) == (at(2), at(5), 1)
    assert change.effects[0].rows_changed == 3 and "is held" in change.warnings[0]
    assert [each.commits for each in approved.held()] == [[change.commit]]
    assert not approved.revoke(*change.added).held and approved.held() == []


def test_only_reopening_ends_an_approval(approved, period):
    [approval] = approved.approvals()
    for attempt in (
        lambda: approved.undo(2),
        lambda: approved.revoke(approval.id),
        lambda: approved.add_rules({"id": approval.id, "kind": "mask", "device": "e"}),
        lambda: approved.add_rules({"kind": "approval", "device": "d"}),
    ):
        with pytest.raises(upriver.InputError, match="reopen"):
            attempt()
    assert approved.approve("d", "temp", **period, reason="again").commit is None
    assert approved.approvals() == [approval]
    assert all(line[:1] in "#" for line in approved.export_rules().splitlines())


def test_a_late_column_and_a_new_formula_are_held_on_a_whole_device(approved, write, period):
    before = approved.query("d", **period, wide=True)
    assert approved.ingest(write(table({3: 7}, "wind")), "d").held[0].effect.rows_added == 1
    assert approved.query("d", **period, wide=True).equals(before)
    approved.add_rules({"kind": "formula", "channel": "twice", "expression": "2 * temp"})
    assert len(column(approved, "d", "twice")) == 6
    assert approved.query("d", approved=True, wide=True).equals(before)
    approved.reopen("d", "wind", "twice", **period, reason="new channels")
    assert (inside(approved, "wind"), inside(approved, "twice")) == ([7], [24, 26, 28, 30])
    assert approved.approvals()[0].reopened == ["twice", "wind"]


def test_another_zone_moves_only_what_is_provisional(workspace, write, period):
    path = write(TOA5_HEADER + toa5_rows(0, 10))
    workspace.ingest(path, "d", timezone="UTC")
    workspace.approve("d", **period, reason="reviewed")
    before, [trace] = workspace.query("d", approved=True), workspace.trace("d", "temp", at(3))
    assert workspace.ingest(path, "d", timezone="UTC-01:00").held
    assert workspace.query("d", until=at(60)).equals(before)
    assert workspace.trace("d", "temp", at(3)) == [trace] and trace.deliveries[0].zones == ["UTC"]
    assert trace in workspace.trace(trace.deliveries[0].record)
    assert workspace.series("d")["count"].to_list() == [14] * 3


def test_a_new_decoder_is_held(approved, monkeypatch):
    [trace], add = approved.trace("d", "temp", at(3)), Intake._add_rows
    monkeypatch.setattr(TextTable, "version", TextTable.version + 1)
    monkeypatch.setattr(
        Intake,
        "_add_rows",
        lambda self, bundle: add(self, bundle.replace(value=bundle.rows.value + 100)),
    )
    assert len(approved.run().held) == 2
    assert column(approved, "d", "temp")[1:7] == [111, *KEPT, 116]
    assert approved.trace("d", "temp", at(3)) == [trace]


def test_a_barometer_is_held_and_what_derives_sees_the_approved(logged, write, period):
    logged.ingest(write(table([1] * 10, "air")), "baro")
    depth = {"kind": "formula", "device": "d", "channel": "depth"}
    logged.add_rules(depth | {"expression": "temp - baro.air"})
    logged.add_rules(depth | {"channel": "twice", "expression": "2 * depth"})
    logged.approve("d", "depth", **period, reason="reviewed")
    change = logged.add_rules({"kind": "offset", "device": "baro", "offset": 1})
    assert [(each.channel, each.rows) for each in change.held] == [("depth", 4)]
    assert column(logged, "d", "twice")[1:7] == [18, 22, 24, 26, 28, 28]
    logged.undo(1)
    assert column(logged, "d", "twice") == [22, 24, 26, 28]
    assert logged.verify(rebuild=True).problems == []


def test_an_approval_follows_a_rename(approved, period):
    approved.add_rules(DOUBLE)
    approved.add_rules({"kind": "channel", **TEMP, "rename": "water"})
    assert approved.series("d")["channel"].to_list() == ["water", "level"]
    assert inside(approved, "water") == inside(approved, "temp") == KEPT
    assert column(approved, "d", "water", every="2m", approved=True) == [12.5, 14.5]
    assert approved.trace("d", "water", at(3))[0].reproduced
    assert [(each.channel, each.rows) for each in approved.held()] == [("water", 4)]
    approved.reopen("d", "water", **period, reason="calibrated")
    assert inside(approved, "water") == [24, 26, 28, 30] and len(approved.series("d")) == 2


def test_a_rename_never_mixes_approved_channels(approved):
    before = approved.query("d", approved=True)
    for old, new in (("temp", "spare"), ("level", "temp"), ("spare", "level")):
        approved.add_rules({"kind": "channel", "device": "d", "channel": old, "rename": new})
        assert sorted(approved.query("d", approved=True)["value"]) == sorted(before["value"])
    assert inside(approved) == KEPT


def test_a_channel_keeps_its_approved_unit_until_it_is_reopened(approved, period):
    change = approved.add_rules({"kind": "channel", **TEMP, "convert_to": "degF"})
    assert [(each.meaning, each.rows) for each in change.held] == [({"unit": ["degC", "degF"]}, 0)]
    assert column(approved, "d", "temp") == [*range(10, 20)]
    assert approved.series("d")["unit"][0] == "degC"
    approved.reopen("d", "temp", **period, reason="Fahrenheit")
    assert approved.series("d")["unit"][0] == "degF" and column(approved, "d", "temp")[0] == 50
    assert approved.verify(rebuild=True).problems == []


@pytest.mark.parametrize("kinds", [("sample", "total"), ("total", "sample")])
def test_periods_keep_their_kind_and_the_neighbours_that_they_had(logged, period, kinds):
    def periods():
        return logged.query("d", "temp", every="2m", agg=["auto", "trapezoid"], approved=True)

    logged.add_rules({"kind": "channel", **TEMP, "value_kind": kinds[0]})
    logged.approve("d", **period, reason="reviewed")
    before = periods()
    change = logged.add_rules({"kind": "channel", **TEMP, "value_kind": kinds[1]})
    assert change.held[0].meaning["kind"] == [*kinds]
    logged.add_rules({"kind": "edit", **TEMP, "at": [at(1), at(6)], "value": 99})
    assert periods().equals(before) and before.height == 2
    assert logged.describe("d", "temp", **period)["series"][0]["kind"] == kinds[0]


def test_late_messages_are_held_in_few_rows(workspace, period):
    tick(workspace, *(delta(at(n), x=n) for n in range(0, 10, 2)))
    workspace.approve("d", **period, reason="reviewed")
    tick(workspace, delta(at(3), x=30), delta(at(5), x=50), delta(at(7), x=70))
    assert column(workspace, "d", "x") == [0, 2, 4, 6, 70, 8]
    assert workspace.held()[0].effect.rows_added == 2
    assert store_of(workspace).database.one("SELECT count(*) FROM held") == 1


def test_an_earlier_commit_can_be_approved(logged, period):
    logged.add_rules(DOUBLE)
    change = logged.approve("d", "temp", **period, reason="as published", as_of=1)
    assert inside(logged) == KEPT and change.effects[0].values_changed == 4
    assert logged.held()[0].effect.largest_change == 15


def test_erasing_needs_the_values_reopened(approved, write, period):
    approved.ingest(write(table({3: 99, 20: 1}, "temp"), "late.csv"), "d")
    assert approved.erase("late.csv", reason="not ours").approved == []
    assert inside(approved) == KEPT and approved.held() == []
    preview = approved.erase("logger.csv", reason="not ours", dry_run=True)
    assert str(preview.approved[0]).startswith(f"d temp from {at(2)} through")
    with pytest.raises(upriver.InputError, match="must be reopened first: d temp"):
        approved.erase("logger.csv", reason="not ours")
    assert inside(approved) == KEPT
    approved.reopen("d", **period, reason="not ours")
    approved.erase("logger.csv", reason="not ours")
    assert approved.series().is_empty()


def damage(workspace):
    workspace.compact()
    for blob in blobs_of(workspace):
        harm(workspace, blob, random.Random(1))


def test_a_repair_brings_back_approved_values_that_were_superseded(approved):
    approved.add_rules(DOUBLE)
    approved.undo(1)
    damage(approved)
    assert approved.verify(repair=True).problems == []
    assert column(approved, "d", "temp") == KEPT


def test_a_repair_that_loses_history_keeps_what_it_can_and_says_the_rest(
    approved, period, monkeypatch
):
    monkeypatch.setattr(originals, "from_replay", lambda *_: b"")
    damage(approved)
    assert approved.verify(repair=True, rebuild=True).problems == []
    assert inside(approved) == KEPT and approved.trace("d", "temp", at(3))[0].approval

    approved.add_rules([DOUBLE, {"kind": "formula", "channel": "copy", "expression": "temp"}])
    damage(approved)
    assert "or reopen that range" in approved.verify(repair=True).repairs[-1]
    with pytest.raises(upriver.StoreError):
        inside(approved)
    assert approved.held()[0].is_lost
    approved.reopen("d", **period, reason="lost")
    assert inside(approved) == inside(approved, "copy") == [24, 26, 28, 30]


def test_flagging_a_period_good_is_refused_over_failures_and_approving_leaves_them_out(logged):
    logged.add_rules({"kind": "check", **TEMP, "test": "gross_range", "fail_span": [0, 17.5]})
    good = {"kind": "flag", **TEMP, "flag": "good"}
    with pytest.raises(upriver.InputError, match=r"pass 2 failed values .* approve it instead"):
        logged.add_rules(good)
    for rule, stack in ((good, True), (good | {"from": at(7)}, False)):
        [effect] = logged.add_rules(rule, stack=stack, dry_run=True).effects
        assert effect.flag_transitions["4 to 1"] == 2
    result = logged.approve("d", "temp", start=at(0), until=at(10), reason="reviewed")
    assert result.series[0].failed == 2
    assert column(logged, "d", "temp", every="10m", approved=True) == [13.5]


def test_a_site_is_kept_from_its_instruments_rules(logged, period):
    logged.add_rules({"kind": "deployment", "site": "creek", "device": "d"})
    logged.approve("creek", **period, reason="reviewed")
    assert [each.device for each in logged.add_rules(DOUBLE).held] == ["creek"]
    assert column(logged, "creek", "temp") == [20, 22, *KEPT, 32, 34, 36, 38]
    assert logged.trace("creek", "temp", at(3))[0].reproduced
    logged.undo(2)
    assert column(logged, "creek", "temp") == KEPT
    assert logged.verify(rebuild=True).problems == []


def test_a_site_sees_its_instruments_approved_values(approved, period):
    approved.add_rules([DOUBLE, {"kind": "deployment", "site": "creek", "device": "d"}])
    assert inside(approved, device="creek") == KEPT
    approved.undo(1)
    assert column(approved, "creek", "temp") == KEPT
    assert approved.trace("creek", "temp", at(3))[0].reproduced
    approved.undo(approved.commit_number())
    approved.reopen("d", **period, reason="recalibrated")
    assert inside(approved, device="creek") == [24, 26, 28, 30]
    assert approved.verify(rebuild=True).problems == []


def test_a_discharge_is_kept_from_a_shift_and_a_new_rating(logged, period):
    rating = {"kind": "rating", "device": "d", "stage": "level", "stage_unit": "m"}
    rating |= {"unit": "m^3/s", "c": 2, "e": 0, "beta": 1, "stages": [0, 10]}
    [first] = logged.add_rules(rating).added
    logged.approve("d", "discharge", **period, reason="reviewed")
    assert logged.add_rules({"kind": "shift", "device": "d", "from": at(0), "shift": 1}).held
    assert logged.add_rules(rating | {"id": first, "c": 4}).held
    assert inside(logged, "discharge") == [2, 3, 4, 5]
    logged.reopen("d", **period, reason="new rating")
    assert inside(logged, "discharge") == [8, 10, 12, 14]


def test_a_visits_correction_and_grade_are_held(approved):
    before = approved.query("d", "temp", approved=True)
    approved.add_visit("d", at(0), at(0), {"temp": {}})
    assert approved.add_visit("d", at(8), at(8), {"temp": {"dirty": 18, "clean": 19}}).held
    after = approved.query("d", "temp", approved=True)
    assert after.select(before.columns).equals(before)
    assert approved.query("d", "temp", approved=True, min_grade="poor").is_empty()


def test_a_synced_calibration_that_starts_inside_is_held_and_listed_as_a_problem(approved):
    names = '["serial_number", "channel", "calibration_type", "parameters", "start_date"]'
    row = rf'["d", "temp", "linear", "{{\"m\": 2, \"b\": 0}}", "{at(3)}"]'
    source = Origin("d", "office", False, "calibration", "sqlite:///office.db")
    assert sync_table(engine_of(approved), f"{names}\n{row}\n".encode(), source) == []
    assert column(approved, "d", "temp") == [10, 11, *KEPT, 32, 34, 36, 38]
    [problem] = (each for each in approved.problems() if each.kind == "held")
    assert problem.details == {"rows": 3} and not problem.needs_attention


def test_a_chart_shows_what_is_approved(approved):
    [layer] = approved.chart("d", "temp").series[0].layers
    assert (layer.marks[0].time, layer.marks[0].text) == (at(2), "Approved by tester: reviewed")


def test_a_failed_value_keeps_its_place_in_a_table_of_site_codes(logged, period):
    check = {"kind": "check", **TEMP, "test": "gross_range", "fail_span": [0, 13.5], "code": "7"}
    [rule] = logged.add_rules(check).added
    logged.approve("d", **period, reason="reviewed")
    options = {"wide": True, "flags": "site", "approved": True}
    before = logged.query("d", "temp", **options)
    logged.revoke(rule)
    assert logged.query("d", "temp", **options).equals(before)
    assert before["temp"].to_list() == KEPT


def test_a_weighted_direction_is_approved_only_with_its_speed(workspace, write, period):
    def periods():
        return workspace.query("d", "dir", every="4m", anchor="00:02", speed="speed", **period)

    rows = "".join(f"{at(n)},{20 * n},{1 + n}\n" for n in range(10))
    workspace.ingest(write(f"time,dir,speed\n,deg,m/s\n{rows}"), "d")
    workspace.add_rules({"kind": "channel", "device": "d", "channel": "dir", "angle": True})
    workspace.approve("d", "dir", **period, reason="reviewed")
    assert periods()["approval"].to_list() == ["provisional"]
    workspace.add_rules({"kind": "offset", "device": "d", "channel": "speed", "offset": 5})
    before = periods()
    workspace.approve("d", "speed", **period, reason="reviewed")
    workspace.add_rules({"kind": "mask", "device": "d", "channel": "speed"})
    assert periods().row(0, named=True) == before.row(0, named=True) | {"approval": "approved"}


def test_a_period_across_an_approval_of_an_earlier_commit_keeps_its_neighbours(logged):
    def periods():
        return logged.query("d", "temp", every="4m", agg="trapezoid", approved=True)

    logged.add_rules(DOUBLE)
    logged.approve("d", start=at(4), until=at(6), reason="reviewed")
    logged.approve("d", start=at(6), until=at(8), reason="as published", as_of=1)
    before = periods()
    logged.add_rules({"kind": "edit", **TEMP, "at": [at(3), at(8)], "value": 99})
    assert periods().equals(before) and before.height == 1


def test_saved_periods_follow_a_reopening_and_are_not_worked_out_again(logged, monkeypatch):
    def means():
        return column(logged, "d", "temp", every="2m")

    for start in (0, 2, 4, 6):
        logged.approve("d", start=at(start), until=at(start + 2), reason="reviewed")
    assert means() == [10.5, 12.5, 14.5, 16.5, 18.5]
    logged.add_rules(DOUBLE)
    logged.reopen("d", start=at(2), until=at(4), reason="calibrated")
    logged.approve("d", start=at(2), until=at(4), reason="reviewed")
    assert means() == [10.5, 25, 14.5, 16.5, 37]
    monkeypatch.delattr(Snapshot, "as_approved")
    assert means() == [10.5, 25, 14.5, 16.5, 37]


def test_a_held_unit_says_that_it_holds_at_all_times(approved):
    [warning] = approved.add_rules({"kind": "channel", **TEMP, "convert_to": "degF"}).warnings
    assert "keeps the approved unit outside that range too" in warning


def test_erasing_takes_a_files_names_out_of_approvals(logged, write, period):
    header = TOA5_HEADER.replace("temp", "hush").replace("level", "depth").split(",")
    header[3] = '"serial77"'
    logged.ingest(write(",".join(header) + toa5_rows(0, 2), "wrong.dat"), "d", timezone="UTC")
    logged.approve("d", start=at(0), until=at(6), reason="reviewed")
    logged.reopen("d", start=at(0), until=at(2), reason="not ours")
    sql = "SELECT group_concat(origin) FROM rules WHERE kind = 'approval'"
    assert all(word in store_of(logged).database.one(sql) for word in ("hush", "serial77"))
    logged.erase("wrong.dat", reason="not ours")
    assert not any(word in store_of(logged).database.one(sql) for word in ("hush", "serial77"))
    assert logged.add_rules(DOUBLE).held and inside(logged) == KEPT


def test_a_look_that_found_nothing_held_does_not_hide_a_later_change(approved):
    def held():
        with upriver.open(approved.path) as afresh:
            return [each.details for each in afresh.problems() if each.kind == "held"]

    assert held() == held() == []
    approved.add_rules(DOUBLE)
    assert held() == held() == [{"rows": 4}]
    approved.undo(approved.commit_number())
    assert held() == []
