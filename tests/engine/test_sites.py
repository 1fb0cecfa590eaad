"""A site's series, through swaps of instruments, columns and units."""

import gc
import weakref
from random import Random

import pytest
from engine.repair.harming import blobs_of, harm
from helpers import TOA5_HEADER, at, column, table, toa5_rows

import upriver
from upriver.api.export.provenance import rules_behind
from upriver.engine.engine import Engine
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.readings import Track
from upriver.model.spans import Span
from upriver.model.times import MINUTE, parse_time
from upriver.store import Store
from upriver.workspace import engine_of


def deployment(device, start=None, until=None, site="creek", **keys):
    ends = {key: at(m) for key, m in (("from", start), ("until", until)) if m is not None}
    return {"kind": "deployment", "site": site, "device": device, **ends, **keys}


def rule(kind, channel="temp", device="creek", **keys):
    return {"kind": kind, "device": device, "channel": channel, **keys}


def toa5(name, unit, values, processing="Smp", serial="1"):
    head = f'"TOA5","S","CR6","{serial}"\n"TIMESTAMP","{name}"\n"TS","{unit}"\n"","{processing}"\n'
    return head + "".join(f'"2024-01-01 00:{m:02}:00",{v}\n' for m, v in values.items())


@pytest.fixture
def give(workspace, write):
    names = (f"{n}.dat" for n in range(100))
    return lambda device, text: workspace.ingest(write(text, next(names)), device, timezone="UTC")


@pytest.fixture
def creek(workspace, give):
    """°C until minute 3 and °F from then on. Both were also logging elsewhere."""
    give("old", toa5("Temp, °C", "degC", {0: 21, 1: 10, 2: 11, 3: 22}, serial="111"))
    give("new", toa5("WT", "degF", {2: 70, 3: 53.6, 4: 55.4, 5: "NAN"}, serial="222"))
    change = workspace.add_rules(
        [
            deployment("old", 1, 3, channels={"Temp, °C": "temp"}, depth=0.5),
            deployment("new", 3, channels={"WT": "temp"}),
        ]
    )
    assert change.warnings == []
    return change


def temps(workspace, name="value", **options):
    return column(workspace, "creek", "temp", name, **options)


def test_plans_do_not_keep_a_closed_store_in_memory(workspace, creek):
    """A cluster's worker closes hundreds between two full garbage collections."""
    gc.disable()
    try:
        store = Store(workspace.path / "store")
        with store.reading():
            assert Planner(store, Rulebook(store)).plan(Track("creek", "temp")).cover
        store.close()
        rows = weakref.ref(store.slices.cache)
        del store
        assert rows() is None
    finally:
        gc.enable()


def test_a_swap_gives_one_series_in_one_unit(workspace, creek):
    assert temps(workspace) == [10, 11, 12, 13, None]
    assert temps(workspace, "reason") == [None] * 4 + ["missing"]
    assert column(workspace, "old", "Temp") == [21, 10, 11, 22]
    [row] = workspace.series("creek").to_dicts()
    assert (row["unit"], row["count"], row["serial"]) == ("degC", 5, "222")
    assert temps(workspace, every="1h", agg="mean", min_coverage=0) == [11.5]
    assert temps(workspace, units="degF")[0] == 50
    assert [(e.device, e.rows_added) for e in creek.effects] == [("creek", 5)]
    assert workspace.verify(rebuild=True).problems == []


def test_calibrations_stay_with_the_instrument_and_rules_with_the_place(workspace, creek):
    workspace.add_rules(
        [
            rule("calibration", "WT", "new", equation="linear", m=1, b=1.8),
            rule("mask", **{"from": at(2), "through": at(2)}),
            rule("formula", expression="value * 2"),
            rule("check", test="gross_range", fail_span=[0, 27]),
            rule("formula", "kelvin", expression="temp + 273"),
        ]
    )
    assert temps(workspace) == [20, None, 26, 28, None]
    assert temps(workspace, "flag") == [1, 9, 1, 4, 9]
    assert column(workspace, "creek", "kelvin") == [293, None, 299, 301, None]
    assert column(workspace, "old", "Temp") == [21, 10, 11, 22]

    [trace] = workspace.trace("creek", "temp", at(3))
    kinds = ["calibration", "deployment", "conversion", "formula", "check"]
    assert [step.kind for step in trace.steps] == kinds
    assert trace.steps[1].inputs == {"new WT": 55.4}
    assert trace.reproduced and trace.deliveries[0].raw == '"2024-01-01 00:03:00",53.6'
    found = {t[:2] for t in map(as_key, workspace.trace(trace.deliveries[0].record))}
    assert found == {("new", "WT"), ("creek", "temp"), ("creek", "kelvin")}


def as_key(trace):
    return trace.device, trace.channel, trace.time


def test_a_late_file_and_a_moved_revoked_or_undone_deployment_reach_the_site(
    workspace, creek, give
):
    give("new", toa5("WT", "degF", {6: 59}, serial="222"))
    assert temps(workspace)[-1] == 15
    moved = deployment("old", 0, 2, channels={"Temp, °C": "temp"}) | {"id": creek.added[0]}
    preview = workspace.add_rules(moved, dry_run=True)
    change = workspace.add_rules(moved)
    assert preview.effects == change.effects
    assert temps(workspace) == [21, 10, 12, 13, None, 15]
    revoked = workspace.revoke(creek.added[1])
    assert temps(workspace) == [21, 10]
    workspace.undo(revoked.commit)
    assert temps(workspace) == [21, 10, 12, 13, None, 15]
    assert temps(workspace, as_of=creek.commit) == [10, 11, 12, 13, None]
    assert workspace.trace("creek", "temp", at(2), as_of=creek.commit)[0].reproduced
    assert workspace.verify(rebuild=True).problems == []


def test_a_rule_for_every_device_acts_on_a_value_once(workspace, give):
    give("a", table([1, 2, 3]))
    give("b", table([4, 5, 6, 7], "y"))
    workspace.add_rules(
        [
            {"kind": "calibration", "channel": "x", "equation": "linear", "m": 2, "b": 0}
            | {"unit": "m", "from": at(1)},
            {"kind": "offset", "offset": 0.5},
            {"kind": "mask", "channel": "x", "where": "value > 4"},
            rule("calibration", "x", "a", equation="linear", m=10, b=0, unit="m"),
            deployment("a", 0, 2),
            deployment("b", 2, channels={"y": "x"}),
            {"kind": "check", "channel": "x", "test": "gross_range", "fail_span": [0, 15]},
        ]
    )
    # The mask never saw b's channel, so it acts at the site. It saw a's readings of 1 and 2.
    assert column(workspace, "creek", "x") == [10.5, 20.5, None, None]
    assert column(workspace, "creek", "x", "flag")[:2] == [1, 4]
    assert workspace.series("creek")["unit"].to_list() == ["m"]


def test_doubt_carries_over_and_a_conflict_is_reported_once(workspace, give):
    give("a", table([1, "<2", 50, 4, -999.5]))
    give("a", table({3: 5}))
    workspace.add_rules(
        [
            rule("check", "x", "a", test="gross_range", fail_span=[-1000, 10]),
            rule("qualifier", "x", "a", code="ICE", until=at(1)),
            deployment("a"),
        ]
    )
    own, theirs = (workspace.query(name, "x", tests=True).drop("device") for name in ("creek", "a"))
    assert own.equals(theirs) and set(own["flag"]) == {1, 3, 4}
    assert [d.device for d in workspace.status().devices if d.conflicts] == ["a"]


def test_kinds_carry_over_under_other_names(workspace, give):
    give("gauge", toa5("Tips", "mm", {1: 1, 2: 2, 3: 3}, "Tot"))
    give("vane", toa5("WindDir", "degrees", {1: 350, 2: 10}))
    workspace.add_rules(
        [deployment("gauge", channels={"Tips": "p"}), deployment("vane", channels={"WindDir": "w"})]
    )
    found = workspace.series("creek").select("channel", "kind", "stamp", "angle").rows()
    assert found == [("p", "total", "end", False), ("w", "sample", "instant", True)]
    [mean] = column(workspace, "creek", "w", every="1h", agg="mean", min_coverage=0)
    assert min(mean, 360 - mean) == pytest.approx(0, abs=1e-9)


def test_a_deviation_is_converted_as_a_difference(workspace, give):
    give("a", toa5("T", "degC", {1: 1}, "Std"))
    give("b", toa5("T", "degF", {2: 1.8}, "Std"))
    give("a", toa5("T", "degF", {0: 3.6}, "Std"))
    workspace.add_rules([deployment("a", 0, 2), deployment("b", 2)])
    assert column(workspace, "creek", "T") == [2, 1, 1]


def test_real_loggers_of_two_makes_give_one_series(workspace, data):
    names = {"hobo": "hobo/u23_hoboware.csv", "minidot": "minidot/daily.txt"}
    for device, name in names.items():
        workspace.ingest(data / "loggers" / name, device)
    swap, site = "2020-01-01T00:00Z", {"kind": "deployment", "site": "creek"}
    workspace.add_rules(
        [
            site | {"device": "minidot", "from": swap, "channels": {"T (deg C)": "temp"}},
            site | {"device": "hobo", "until": swap, "channels": {"Temp, °F": "temp"}},
        ]
    )
    celsius = column(workspace, "minidot", "T")
    expected = column(workspace, "hobo", "Temp") + [1.8 * value + 32 for value in celsius]
    assert temps(workspace) == pytest.approx(expected) and len(celsius) > 100


def test_a_sites_unit_converts_and_never_relabels(workspace, creek, give):
    workspace.add_rules(rule("channel", unit="degF"))
    assert temps(workspace) == [50, 51.8, 53.6, 55.4, None]


@pytest.mark.parametrize(("unit", "reason"), [("mV", "mV does not convert"), ("", "unit unknown")])
def test_numbers_that_cannot_be_converted_are_null_and_say_why(
    workspace, creek, give, unit, reason
):
    give("odd", toa5("temp", unit, {0: 7}))
    change = workspace.add_rules([rule("channel", convert_to="degC"), deployment("odd", 0, 1)])
    assert "are null" in change.warnings[0]
    assert temps(workspace)[:2] == [None, 10] and reason in temps(workspace, "reason")[0]


def test_a_site_keeps_the_unit_that_its_rules_were_made_for(workspace, creek):
    workspace.add_rules(rule("offset", offset=1))
    change = workspace.revoke(creek.added[0])
    assert "creek temp stays in degC" in change.warnings[0]
    assert temps(workspace) == [13, 14, None]
    assert workspace.verify(rebuild=True).problems == []
    workspace.undo(change.commit)
    assert temps(workspace) == [11, 12, 13, 14, None]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (deployment("old", 3, channels={"Temp, °C": "temp"}), "would both give creek its temp"),
        (deployment("unseen", 4), "new and unseen may give creek the same channels"),
        (deployment("old", 2, site="pond"), "old would be at both creek and pond"),
        (deployment("creek", site="pond"), "creek is a site"),
        (deployment("new", 0, 1, site="old"), "old is deployed as an instrument"),
        (deployment("creek"), "a name of its own"),
        (deployment("o*"), "names in full"),
        (deployment("old", channels={"a": "t", "b": "t"}), "go to one of the site's"),
        (deployment("old", channel="a", channels=["b"]), "not both"),
        ({"kind": "deployment", "device": "old"}, "needs `site`"),
        (rule("formula", "WT", "new", expression="value + creek.temp"), "cycle"),
        (rule("formula", "WT", "new", expression="decoded(creek.temp)"), "cycle"),
    ],
)
def test_what_would_mix_or_double_values_is_refused(workspace, creek, keys, cause):
    with pytest.raises(upriver.InputError, match=cause):
        workspace.add_rules(keys)
    assert temps(workspace) == [10, 11, 12, 13, None]


def test_a_comparison_has_a_channel_of_its_own(workspace, creek):
    workspace.add_rules(
        [
            deployment("old", 3, channels={"Temp, °C": "temp"}, compare=True),
            rule("formula", "difference", expression="temp - `temp@old`"),
        ]
    )
    assert temps(workspace) == [10, 11, 12, 13, None]
    assert column(workspace, "creek", "difference") == [None, None, -10, None, None]


def test_a_logger_may_have_sensors_at_two_sites(workspace, give):
    give("logger", TOA5_HEADER + toa5_rows(0, 2))
    workspace.add_rules(
        [
            deployment("logger", channel="temp"),
            deployment("logger", site="pond", channels=["level"]),
        ]
    )
    assert workspace.series("pond")["channel"].to_list() == ["level"]


def test_a_column_that_appears_later_never_mixes_into_another_instruments(workspace, give):
    give("a", table([1, 2]))
    give("b", table([5, 6], "y"))
    workspace.add_rules([deployment("a"), deployment("b")])
    give("b", table({2: 9}))
    assert (column(workspace, "creek", "x"), column(workspace, "creek", "x@b")) == ([1, 2], [9])


def test_a_device_with_a_past_of_its_own_can_become_a_site(workspace, give):
    give("creek", toa5("temp", "degC", {0: 1, 1: -9999}))
    give("new", toa5("temp", "degF", {1: 0, 2: 50}))
    with pytest.raises(upriver.InputError, match="readings of its own"):
        workspace.add_rules(deployment("new", 1))
    workspace.add_rules([deployment("new", 2), rule("offset", offset=1)])
    assert temps(workspace) == [2, None, 11]


def test_a_condition_reads_a_sites_channels_before_its_rules(workspace, give):
    give("a", "time,x,y\n" + "".join(f"{at(m)},{m},{m}\n" for m in range(4)))
    workspace.add_rules([deployment("a"), rule("mask", ["x", "y"], where="x > 2")])
    assert column(workspace, "creek", "y") == [0, 1, 2, None]
    workspace.add_rules(rule("offset", "x", "a", offset=1))
    assert column(workspace, "creek", "y") == [0, 1, None, None]
    assert column(workspace, "creek", "x", level="decoded") == [1, 2, 3, 4]
    [series] = workspace.chart("creek", "y").series
    assert series.decoded.value == [0, 1, 2, 3]


def test_live_values_reach_the_site_in_the_same_tick(workspace):
    workspace.add_rules(
        [
            deployment("a", 0, 3, channels={"x": "temp"}),
            deployment("b", 3, channels={"x": "temp"}),
            rule("fill", max_gap="2m", interval="1m"),
        ]
    )
    expected, start = [], parse_time(at(0))
    with Engine(workspace.path, "tester") as engine:
        run = LiveRun(engine, decodes=True)
        for minute in (0, 1, 2, 4, 5, 6):
            lines = [
                f"{d} x={minute + n} {start + minute * MINUTE}" for d, n in (("a", 0), ("b", 10))
            ]
            run.commit(
                [
                    Arrived(
                        Source(s[0], "tcp://test", "lineprotocol", s[0], None),
                        [s.encode()],
                        [start],
                    )
                    for s in lines
                ]
            )
            if minute == 5:
                workspace.add_rules(rule("offset", "x", "b", offset=1, **{"from": at(6)}))
            expected += {4: [8, 14], 5: [15], 6: [17]}.get(minute, [minute])
            assert run.fault is None and temps(workspace) == expected
    assert workspace.verify(rebuild=True).problems == []


def test_a_site_has_its_own_zone_or_else_its_instruments(workspace, write):
    workspace.ingest(write(toa5("temp", "degC", {0: 1, 1: 2})), "a", timezone="Etc/GMT+5")
    local = {"from": "2024-01-01 00:01"}
    workspace.add_rules([deployment("a") | local, rule("offset", offset=1, **local)])
    assert temps(workspace, start="2024-01-01 00:00") == [3]
    workspace.add_rules({"kind": "device", "device": "creek", "timezone": "Asia/Tokyo"})
    assert workspace.zone("creek") == "Asia/Tokyo"


def test_where_an_instrument_has_been_and_what_stood_at_a_site(workspace, creek, cli):
    workspace.add_rules(deployment("old", 3, site="pond"))
    assert [(d.site, d.until) for d in workspace.deployments("old")] == [
        ("creek", at(3)),
        ("pond", None),
    ]
    [first] = cli("deployments", "creek", "--at", at(2), "--json").json
    assert (first["device"], first["serial"], first["depth"]) == ("old", "111", 0.5)
    assert first["channels"] == {"Temp, °C": "temp"}
    assert "WT -> temp" in cli("deployments").out
    assert len(workspace.deployments(as_of=creek.commit)) == 2
    assert "the nearest is" in cli("deployments", "crek", code=1).err
    assert workspace.rules("creek")["kind"].to_list() == ["deployment"] * 2


def test_exported_rules_are_the_rules_in_force(workspace, creek, write):
    change = workspace.add_rules(write(workspace.export_rules("creek"), "rules.toml"))
    assert change.unchanged == creek.added


def test_names_that_match_nothing_and_rules_that_would_lapse_get_warnings(workspace, creek, give):
    def warning(keys):
        return " ".join(workspace.add_rules(keys).warnings)

    assert "the nearest is 'old'" in warning(deployment("olds", site="pond"))
    assert "new has no channel 'W'" in warning(deployment("new", 0, 1, "lake", channels=["W"]))
    assert "name the instrument" in warning(rule("mask", record=1))
    give("a", table([1]))
    workspace.add_rules([deployment("a", site="weir"), rule("offset", "x", "weir", offset=1)])
    assert "rename it for weir as well" in warning(rule("channel", "x", "a", rename="y"))
    workspace.add_rules(rule("channel", "x", "weir", rename="y"))
    assert column(workspace, "weir", "y") == [2]


def test_an_export_has_the_sites_position_and_every_rule_behind_it(workspace, creek):
    change = workspace.add_rules(
        [
            {"kind": "device", "device": "creek", "latitude": 44.7, "longitude": -69.9},
            rule("offset", "WT", "new", offset=1, reason="bench check"),
        ]
    )
    offset = change.added[1]
    described = workspace.describe("creek", until=at(3))
    assert described["places"] == [{"until": at(3), "latitude": 44.7, "longitude": -69.9}]
    assert [(d["device"], d["depth"]) for d in described["deployments"]] == [("old", 0.5)]
    with engine_of(workspace).snapshot() as snapshot:
        behind = [
            [found.id for found in rules_behind(snapshot, [(Track("creek", "temp"), span)])]
            for span in (Span(stop=parse_time(at(3))), Span(parse_time(at(3))))
        ]
    assert [(offset in ids, creek.added[0] in ids) for ids in behind] == [(0, 1), (1, 0)]


def test_erasing_a_file_takes_its_values_out_of_a_sites_past(workspace, give):
    give("a", table([1, 2, 4]))
    record = give("a", table({3: 777.25})).files[0].record
    give("b", table([2, 4, 7, 9, *[5] * 2000, None], "y"))
    fitted = {"expression": "creek.x", "fit_from": at(0), "fit_until": at(4)}
    give("a", table({2004: 3}))
    change = workspace.add_rules([deployment("a"), rule("fill", "y", "b", **fitted)])
    workspace.erase([record], reason="wrong file")
    assert column(workspace, "creek", "x") == [1, 2, 4, 3]
    assert column(workspace, "creek", "x", as_of=change.commit) == [1, 2, 4, 3]
    with pytest.raises(upriver.UpriverError, match="eras"):
        workspace.query("b", "y", start=at(2004), as_of=change.commit)
    assert workspace.verify(rebuild=True).problems == []


def test_a_sites_damaged_values_are_made_again(workspace, creek):
    workspace.add_rules(
        [rule("mask", **{"from": at(2), "until": at(3)}), rule("fill", max_gap="5m")]
    )
    workspace.compact()
    for blob in blobs_of(workspace, ["corrected"]):
        harm(workspace, blob, Random(0))
    with upriver.open(workspace.path) as fresh:
        assert fresh.verify(repair=True).problems == []
        assert temps(fresh) == temps(fresh, as_of=creek.commit) == [10, 11, 12, 13, None]


def test_a_deployment_takes_in_what_arrives_while_it_is_computed(workspace, give, meanwhile, write):
    give("a", table(range(4)))
    with upriver.open(workspace.path) as other:
        meanwhile.append(lambda: other.ingest(write(table({6: 6, 7: 7}), "late.csv"), "a"))
        workspace.add_rules([deployment("a"), rule("fill", "x", max_gap="5m")])
    assert not meanwhile and column(workspace, "creek", "x") == pytest.approx([*range(8)])


def test_a_problem_is_reported_once_and_a_retired_instrument_silences_nothing(workspace, give):
    give("old", table(range(30)))
    give("new", table({m: 1 if m < 70 else m for m in range(30, 140) if not 50 < m < 60}))
    check = rule("check", "x", "new", test="gross_range", fail_span=[0, 50])
    workspace.add_rules([deployment("old", 0, 30), deployment("new", 30), check])

    def problems():
        found = (p for p in workspace.status().problems if p.device)
        return sorted((p.kind, p.device, p.caused_by) for p in found)

    assert problems() == [
        ("check", "new", None),
        ("gap", "new", None),
        ("stale", "creek", "stale:new"),
        ("stale", "new", None),
    ]
    workspace.add_rules({"kind": "device", "device": "new", "retired": at(140)})
    assert problems() == []


def test_a_sites_counter_starts_afresh_with_each_gauge(workspace, give):
    give("a", table([100, 101, 103, 104]))
    give("b", table([0, 7, 8, 10, 11]))
    workspace.add_rules(rule("counter", "x", max_per_hour=300))
    first, second = workspace.add_rules([deployment("a", 0, 2), deployment("b", 2)]).added
    assert column(workspace, "creek", "x") == [None, 1, None, 2, 1]
    workspace.add_rules([deployment("a", 0, 3, id=first), deployment("b", 3, id=second)])
    assert column(workspace, "creek", "x") == [None, 1, 2, None, 1]
    assert workspace.verify(rebuild=True).problems == []


def test_an_instrument_without_a_unit_is_suspect_beside_one_that_has_one(workspace, give):
    give("old", toa5("temp", "degC", {0: 10}))
    give("new", toa5("temp", "", {1: 50}))
    change = workspace.add_rules([deployment("old", 0, 1), deployment("new", 1)])
    assert "suspect here until" in change.warnings[0]
    assert temps(workspace, "flag") == [2, 3]
    assert temps(workspace, "reason")[1] == "new temp has no unit, and is taken to be in degC"
    assert workspace.trace("creek", "temp", at(1))[0].reproduced
    said = workspace.add_rules(rule("channel", device="new", unit="degC"))
    assert temps(workspace, "flag") == [2, 2]
    workspace.undo(said.commit)
    assert temps(workspace, "flag") == [2, 3] and workspace.verify(rebuild=True).problems == []
