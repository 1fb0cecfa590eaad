"""Both ends of the relay on real stores, with the test in the broker's place."""

import random
from contextlib import asynccontextmanager, closing

import pyarrow as pa
import pytest
from collecting import in_event_loop
from feeds import rows
from helpers import at, table
from publishing import delta, tick
from stations import FILLED, SITE, assert_station, give_station
from visiting import GRADED, give_grades

from upriver.api.status.components import Component
from upriver.collect.collector import Branch
from upriver.collect.stream_writers import StreamWriters
from upriver.engine.feed import Feed
from upriver.engine.ticks.live import Source
from upriver.features.relay import parcels
from upriver.features.relay import protocol as relay
from upriver.features.relay.collector import Shore, ShoreSettings
from upriver.features.relay.protocol import BadParcel, Parcel
from upriver.model import computer_clock
from upriver.model.errors import UpriverError
from upriver.model.records import StreamContext
from upriver.model.times import MINUTE
from upriver.publish.context import Ticks
from upriver.publish.publisher import PublisherSettings
from upriver.service.recorder import Recorder
from upriver.service.sink import RecorderSink
from upriver.store import Store
from upriver.workspace import engine_of


class Link:
    def __init__(self, shore, recorder):
        self.shore, self.recorder, self.sent = shore, recorder, []

    async def deliver(self, message, name="ada"):
        receipt = await self.shore.receive(name, message)
        await self.recorder.tick()
        assert self.recorder.component.error is None
        return receipt

    async def send(self, vessel, name="ada", *, most=1000, every=0, raw=False, room=2**16, **keys):
        maker = parcels.Parcels(PublisherSettings(type="relay", **keys), every * MINUTE, raw=raw)
        maker.target_size = room
        position = (await self.deliver(relay.pack(Parcel(id="?")), name)).position
        with closing(Store(vessel.path / "store")) as store:
            for _ in range(most):
                with store.reading():
                    packed = maker.after(position, Feed(store))
                if packed.message:
                    self.sent.append(packed.message)
                    assert (await self.deliver(packed.message, name)).position == packed.position
                position = packed.position
                if packed.is_last:
                    break

    def flags_sent(self, first=0):
        series = (part for m in self.sent[first:] for part in relay.unpack(m)[0].series)
        return [flag for part in series for flag in part.flags]


@asynccontextmanager
async def linked(workspace, **keys):
    settings = ShoreSettings(url="relay+mqtt://127.0.0.1", **keys)
    recorder = Recorder(workspace.path, "tester", Ticks(0.01), decodes=True)
    source = Source("fleet", settings.url, settings.format, settings.device, None)
    sink = RecorderSink(recorder, source, Component("fleet", "collector"))
    with sink.open() as own, closing(StreamWriters(sink)) as writers:
        yield Link(Shore(settings, sink, own, writers), recorder)
    await recorder.close()


def first_of_each(found, minutes):
    firsts = {}
    for row in found:
        firsts.setdefault((row[1], int(row[0].timestamp()) // 60 // minutes), row)
    return list(firsts.values())


@pytest.mark.parametrize("seed", range(6))
@in_event_loop
async def test_any_history_ends_with_the_vessels_rows(seed, workspace, another, write):
    chance, vessel = random.Random(seed), another("vessel")
    every, undoable = chance.choice([0, 5]), []
    vessel.ingest(write(table({100: 1})), "boat")
    async with linked(workspace) as link:
        for step in range(14):
            start = chance.randrange(60)
            period = {"device": "boat", "from": at(start), "until": at(start + 9)}
            action = chance.choice(["ingest", "ingest", "rule", "undo", "thin"])
            if action == "ingest":
                readings = {
                    m: chance.choice([1, 2, 0.1, None]) for m in chance.sample(range(60), 12)
                }
                vessel.ingest(write(table(dict(sorted(readings.items()))), f"{step}.csv"), "boat")
            elif action == "rule":
                rule = chance.choice([{"kind": "mask", "reason": "fouled"}, {"kind": "flag", "flag": 3}, {"kind": "formula", "channel": f"y{step}", "expression": "x / 3"}])  # fmt: skip
                vessel.add_rules(rule | period, stack=True)
            elif action == "undo" and undoable:
                vessel.undo(undoable.pop(chance.randrange(len(undoable))))
            elif action == "thin":
                every = chance.choice([0, 3, 5])
            if action in ("ingest", "rule"):
                undoable.append(vessel.status().commit)
            await link.send(vessel, every=every, room=400, most=chance.choice([1, 2, 1000]))
            await link.deliver(chance.choice(link.sent))
        await link.send(vessel, every=every)
    if every:
        # Of two readings that conflict at one time, a thinned copy has either.
        kept = first_of_each(rows(vessel), every)
        assert [row[:2] for row in rows(workspace)] == [row[:2] for row in kept]
        assert set(rows(workspace)) <= set(rows(vessel))
    else:
        assert rows(workspace) == rows(vessel)
    assert workspace.verify(rebuild=True).problems == []


@in_event_loop
async def test_only_what_differs_is_sent_and_a_late_parcel_undoes_nothing(
    workspace, another, write
):
    vessel = another("vessel")
    vessel.ingest(write(table(range(50))), "boat")
    async with linked(workspace) as link:
        await link.send(vessel)
        vessel.add_rules({"kind": "mask", "device": "boat", "from": at(3), "until": at(5)})
        await link.send(vessel)
        assert link.flags_sent(1) == [9, 9]
    async with linked(workspace) as restarted:
        await restarted.deliver(link.sent[0])
        await restarted.send(vessel)
        assert restarted.sent == []
    assert rows(workspace) == rows(vessel)
    [trace] = workspace.trace("boat", "x", at(3))
    assert [d.raw.partition(" in ")[0] for d in trace.deliveries] == ["a parcel of 50 rows", "a parcel of 2 rows"]  # fmt: skip


@in_event_loop
async def test_a_wider_selection_is_completed_without_sending_what_was_thinned_out(workspace, another, write):  # fmt: skip
    vessel = another("vessel")
    for name in "xy":
        vessel.ingest(write(table(range(50), name), f"{name}.csv"), "boat")
    async with linked(workspace) as link:
        await link.send(vessel, every=10, channel="x")
        assert [row[1:3] for row in rows(workspace)] == [("x", n) for n in range(0, 50, 10)]
        await link.send(vessel, every=10)
        assert link.flags_sent(1) == [2] * 10
    assert rows(workspace) == first_of_each(rows(vessel), 10)


@in_event_loop
async def test_a_restored_vessel_sends_all_again_and_the_shore_keeps_what_was_lost(workspace, another, write, tmp_path):  # fmt: skip
    vessel = another("vessel")
    vessel.ingest(write(table([1, 2])), "boat")
    vessel.backup(tmp_path / "backup")
    vessel.add_rules({"kind": "mask", "device": "boat", "from": at(0), "until": at(1)})
    vessel.ingest(write(table({5: 5}), "lost.csv"), "boat")
    restored = another("backup")
    for minute in (7, 8, 9):  # Its commits overtake those that the shore knows.
        restored.ingest(write(table({minute: minute}), f"{minute}.csv"), "boat")
    async with linked(workspace) as link:
        await link.send(vessel)
        await link.send(restored)
    assert [row[2] for row in rows(workspace)] == [1, 2, 5, 7, 8, 9]


@in_event_loop
async def test_a_restored_shore_is_sent_what_it_lacks(workspace, another, write, tmp_path):
    vessel = another("vessel")
    vessel.ingest(write(table([1, 2])), "boat")
    async with linked(workspace) as link:
        await link.send(vessel)
        workspace.backup(tmp_path / "backup")
        vessel.ingest(write(table([1, 2, 3])), "boat")
        await link.send(vessel)
    async with linked(restored := another("backup")) as link:
        await link.send(vessel)
        assert link.flags_sent() == [2]
    assert rows(restored) == rows(vessel)


@in_event_loop
async def test_vessels_cannot_overwrite_each_other(workspace, another, write):
    ada, bea = another("ada"), another("bea")
    ada.ingest(write(table([1])), "boat")
    bea.ingest(write(table([2])), "boat")
    async with linked(workspace, vessels=["ada", "bea"]) as link:
        await link.send(ada)
        await link.send(bea, "bea")
        with pytest.raises(UpriverError, match="choose another `vessel`"):
            await link.send(bea, "ada")
        ours, theirs = (relay.unpack(message)[0] for message in link.sent)
        forced = relay.pack(theirs.model_copy(update={"follows": ours.id}))
        assert (await link.deliver(forced, "ada")).refusal == relay.NAME_TAKEN
        assert "`vessels`" in (await link.deliver(link.sent[0], "cat")).refusal
    found = workspace.trace("boat", "x", at(0))
    assert [(t.source, t.values[0].value) for t in found] == [("ada", 1), ("bea", 2)]


@in_event_loop
async def test_text_units_checks_and_a_number_like_a_missing_code_arrive(workspace, another, write):
    vessel = another("vessel")
    vessel.ingest(write(f"time,x,state\n{at(0)},-999,moored\n{at(1)},0.1,sailing\n"), "boat")
    vessel.add_rules({"kind": "channel", "channel": "x", "missing": [], "unit": "m"})
    vessel.add_rules({"kind": "check", "test": "gross_range", "channel": "x", "fail_span": [0, 1]})
    async with linked(workspace) as link:
        await link.send(vessel)
    assert rows(workspace) == rows(vessel)
    assert workspace.query("boat", "x")["value"].to_list() == [-999, 0.1]
    assert workspace.trace("boat", "state", at(1))[0].values[0].value == "sailing"
    assert workspace.trace("boat", "x", at(0))[0].tests == {"gross_range": 4}
    assert "m" in workspace.series("boat")["unit"].to_list()


@in_event_loop
async def test_the_shore_follows_a_calibration_into_another_unit(workspace, another, write):
    vessel = another("vessel")
    vessel.ingest(write(f"time,x (mV)\n{at(0)},500\n"), "boat")
    async with linked(workspace) as link:
        await link.send(vessel)
        vessel.add_rules({"kind": "calibration", "equation": "linear", "m": 2, "b": 0, "unit": "m"})
        await link.send(vessel)
    assert workspace.query("boat")["value"].to_list() == [1000]
    assert workspace.series("boat")["unit"].to_list() == ["m"]


@pytest.mark.parametrize(("every", "prunes"), [(0, False), (5, True)])
@in_event_loop
async def test_a_unit_or_kind_arrives_though_no_value_changes(
    workspace, another, write, every, prunes
):
    vessel = another("vessel")
    vessel.ingest(write(table(range(1, 21))), "boat")

    async def sent_after(change):
        count = len(link.sent)
        if prunes:
            vessel.prune(change.commit)
        await link.send(vessel, every=every, room=100)
        assert workspace.series("boat")["unit", "kind"].equals(
            vessel.series("boat")["unit", "kind"]
        )
        return len(link.flags_sent(count))

    async with linked(workspace) as link:
        await link.send(vessel, every=every)
        values, rule = rows(workspace), {"kind": "channel", "device": "boat", "channel": "x"}
        assert await sent_after(added := vessel.add_rules(rule | {"unit": "ft"})) == 1
        assert await sent_after(vessel.add_rules(rule | {"id": added.added[0], "unit": "m"})) == 1
        assert await sent_after(vessel.revoke(added.added[0])) == 1
        assert await sent_after(vessel.add_rules(rule | {"description": "depth"})) == 0
        assert await sent_after(vessel.add_rules(rule | {"value_kind": "total"})) == len(values)
    assert rows(workspace) == values
    if not every:
        hourly = [each.query("boat", every="1h")["value"].to_list() for each in (workspace, vessel)]
        assert hourly[0] == hourly[1]


@in_event_loop
async def test_grades_arrive(workspace, another, write):
    vessel = another("vessel")
    give_grades(vessel, write, "boat")
    async with linked(workspace) as link:
        await link.send(vessel)
    assert workspace.query("boat", "pH")["grade"].to_list() == GRADED


@in_event_loop
async def test_a_site_arrives_with_its_filled_values_marked(workspace, another, write):
    give_station(vessel := another("vessel"), write)
    async with linked(workspace) as link:
        await link.send(vessel)
    assert_station(workspace)
    with engine_of(workspace).snapshot() as shore:
        [track] = shore.find_channels(SITE, ["discharge"])[0].tracks.values()
        flows = shore.rows(track, "corrected")
    assert [*flows.would_mislead().nonzero()[0]] == FILLED


@in_event_loop
async def test_qualifiers_arrive(workspace, another, write):
    vessel = another("vessel")
    vessel.ingest(write(f"time,x,x_flag\n{at(0)},<1,\n{at(1)},9,bad\n"), "boat")
    vessel.add_rules([{"kind": "qualifier", "channel": "x", "code": code} for code in ("ICE", "5")])
    async with linked(workspace) as link:
        await link.send(vessel)
    assert workspace.query("boat", "x", flags="site").select(
        "flag", "code", "qualifiers"
    ).rows() == [
        (2, "5", "5; <; ICE"),
        (4, "5", "5; ICE; bad"),
    ]


@in_event_loop
async def test_the_shore_sums_up_a_period_as_the_vessel_does(workspace, another, write):
    vessel = another("vessel")
    vessel.ingest(write(f"time,a,b,c\n{at(30)},1,350,5\n{at(60)},2,20,7\n{at(61)},2,9,9\n"), "boat")
    kinds = {"a": {"value_kind": "total"}, "b": {"angle": True}, "c": {"value_kind": "counter"}}
    vessel.add_rules([{"kind": "channel", "channel": name} | keys for name, keys in kinds.items()])
    async with linked(workspace) as link:
        await link.send(vessel)
    assert workspace.query("boat", every="1d")["value"][[0, 2]].to_list() == [5, 9]
    for every in ("1h", "1d"):
        ashore = workspace.query("boat", every=every).drop("source")
        assert ashore.equals(vessel.query("boat", every=every))


@in_event_loop
async def test_a_bad_parcel_is_kept_and_costs_only_itself(workspace, another, write):
    vessel = another("vessel")
    vessel.ingest(write(table([1])), "boat")
    async with linked(workspace) as link:
        assert "not a parcel" in (await link.deliver(b"hello")).refusal
        await link.send(vessel)
    assert (workspace.raw(1), rows(workspace)) == (b"hello", rows(vessel))
    assert len(workspace.status().partly_decoded) == 1


def test_parcels_grow_on_a_quick_link_and_shrink_on_a_slow_one():
    maker, rooms = parcels.Parcels(PublisherSettings(type="relay"), 0, raw=False), []
    for seconds in [20, 1, 1, 5, 20, *[1] * 20]:
        maker.fit_to_link(seconds, 30)
        rooms.append(maker.target_size // 1024)
    assert (rooms[:5], rooms[-1]) == ([8, 16, 32, 32, 16], 1024)


@in_event_loop
async def test_the_shore_tells_a_conflict_from_a_check_of_that_name(workspace, another, write):
    vessel = another("vessel")
    for value in (4, 6):
        vessel.ingest(write(table([value]), f"{value}.csv"), "disputed")
    tick(vessel, delta(at(0), x=4), delta(at(0), x=6))
    spans = {"fail_span": [0, 9], "suspect_span": [0, 2]}
    vessel.add_rules({"kind": "check", "test": "gross_range", "name": "conflict", **spans})
    async with linked(workspace) as link:
        await link.send(vessel)
    sums = {
        device: workspace.query(device, every="1h", agg="sum")["value"].item()
        for device in workspace.series()["device"]
    }
    assert (sums.pop("disputed"), *sums.values()) == (5, 10)


def framed(body, size=None):
    return b"UPR1" + (size or len(body)).to_bytes(4) + pa.compress(body, "zstd", asbytes=True)


SERIES = b'{"id":"a","series":[{"device":"d","channel":"c","source":"","unit":null,"steps":[1],"values":[1],"flags":[2],"notes":[0],"words":[[null,null,null]]}]}'


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (framed(bytes(relay.LARGEST_PARCEL + 1)), "over the limit"),
        (framed(bytes(relay.LARGEST_PARCEL + 1), 100), "cannot be decompressed"),
        (framed(b" " * relay.LARGEST_JSON + SERIES), "over the limit"),
        (framed(SERIES, 1000), "cannot be decompressed"),
        (framed(SERIES)[:-5], "cannot be decompressed"),
        (framed(SERIES + b"\nunannounced"), "malformed"),
        (framed(SERIES.replace(b'"flags":[2]', b'"flags":[7]')), "malformed"),
        (framed(SERIES.replace(b'"notes":[0]', b'"notes":[1]')), "malformed"),
        (framed(SERIES.replace(b'"values":[1]', b'"values":[1,2]')), "malformed"),
        (framed(SERIES.replace(b'"values":[1]', b'"values":[1e999]')), "malformed"),
        (framed(SERIES.replace(b'"values":[1]', b'"values":["\\u001e{"]')), "malformed"),
        (framed(SERIES.replace(b'"steps":[1]', b'"steps":[10000000000000000000]')), "malformed"),
        (framed(SERIES.replace(b"null]]", b'null]],"kinds":[[],[]]')), "malformed"),
        (framed(SERIES.replace(b"null]]", b'"[]"]]')), "malformed"),
    ],
    ids=range(14),
)
def test_a_damaged_or_oversized_parcel_is_refused(message, cause):
    assert relay.unpack(framed(SERIES))[0].series[0].values == [1]
    with pytest.raises(BadParcel, match=cause):
        relay.unpack(message)


@pytest.mark.parametrize("decode_raw", [False, True])
@in_event_loop
async def test_raw_records_keep_their_id_and_time(decode_raw, workspace, another):
    vessel, sentence = another("vessel"), b"$SDDBT,,f,12.5,M,,F"
    recorder = Recorder(vessel.path, "tester", Ticks(0.01), decodes=True)
    source = Source("sounder", "tcp://127.0.0.1:1", "nmea0183", "boat", "sounder")
    with RecorderSink(recorder, source, Component("sounder", "collector")).open() as writer:
        await writer.put([sentence, b"\xff\n"])
    await recorder.close()
    [delivery] = vessel.trace(1)[0].deliveries
    async with linked(workspace, decode_raw=decode_raw) as link:
        await link.send(vessel)
        await link.send(vessel, raw=True)
    assert workspace.raw(delivery.record) == sentence
    assert len(rows(workspace)) == 1 + decode_raw
    if not decode_raw:
        assert workspace.trace(delivery.record) == []
        workspace.add_rules({"kind": "decode", "collector": "sounder", "format": "nmea0183"})
    [ashore] = workspace.trace(delivery.record)
    assert (ashore.source, ashore.deliveries[0].arrival) == ("ada:raw.sounder.SD", delivery.arrival)


@in_event_loop
async def test_a_records_topic_and_corrected_time_cross_the_relay(workspace, another):
    vessel = another("vessel")
    recorder = Recorder(vessel.path, "tester", Ticks(0.01), decodes=True)
    source = Source("cabin", "mqtt://127.0.0.1:1", "text", "boat", None)
    branch = Branch(context=StreamContext(topic="boat/fridge", channel="fridge"))
    with RecorderSink(recorder, source, Component("cabin", "collector")).open(branch) as writer:
        await writer.forward([b"4.1"], [0], None)
    await recorder.close()
    vessel.add_rules({"kind": "clock", "boot": computer_clock.boot(), "offset": "20000d"})
    async with linked(workspace, decode_raw=True) as link:
        await link.send(vessel)
        await link.send(vessel, raw=True)
    [ashore] = workspace.trace(vessel.trace(1)[0].deliveries[0].record)
    assert (ashore.channel, ashore.deliveries[0].topic) == ("fridge", "boat/fridge")
    assert ashore.time == "2024-10-04T00:00:00Z"


@in_event_loop
async def test_relayed_values_and_raw_records_lead_to_each_other(workspace, another):
    vessel = another("vessel")
    recorder = Recorder(vessel.path, "tester", Ticks(0.01), decodes=True)
    source = Source("sounder", "tcp://127.0.0.1:1", "nmea0183", "boat", "sounder")
    with RecorderSink(recorder, source, Component("sounder", "collector")).open() as writer:
        await writer.forward([b"$SDDBT,,f,12.5,M,,F", b"$SDDBT,,f,13.5,M,,F"], [10**18, 10**18 + 9], None)  # fmt: skip
    await recorder.close()
    async with linked(workspace) as link:
        await link.send(vessel, raw=True)
    for number, depth in ((1, 12.5), (2, 13.5)):
        uuid = vessel.trace(number)[0].deliveries[0].record
        [ashore] = workspace.trace(uuid)
        assert (ashore.values[0].value, ashore.deliveries[0].made_from) == (depth, uuid)


@in_event_loop
async def test_a_vessels_ais_targets_are_targets_on_shore_too(workspace, another, data):
    vessel, own = another("vessel"), "vessels.urn:mrn:imo:mmsi:234567890"
    vessel.ingest(data / "marine/nmea0183/nais400-merrimac.log", own)
    async with linked(workspace) as link:
        await link.send(vessel)
    assert len(vessel.ais_targets()) > 20
    assert workspace.ais_targets() == vessel.ais_targets()
    assert [device.device for device in workspace.status().devices] == [own]


@in_event_loop
async def test_the_shore_holds_what_a_vessel_changes_in_an_approved_range(
    workspace, another, write
):
    vessel, period = another("vessel"), {"start": at(0), "until": at(2), "reason": "reviewed"}
    vessel.ingest(write(table([1, 2, 3])), "boat")
    async with linked(workspace) as link:
        await link.send(vessel)
        [device] = workspace.series()["device"]
        workspace.approve(device, **period)
        vessel.add_rules({"kind": "offset", "device": "boat", "offset": 10})
        await link.send(vessel)
    assert workspace.query(device)["value"].to_list() == [1, 2, 13]
    assert workspace.held()[0].rows == 2
    workspace.reopen(device, **period)
    assert workspace.query(device)["value"].to_list() == [11, 12, 13]
