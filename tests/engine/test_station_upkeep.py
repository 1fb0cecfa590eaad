"""A whole station through live ticks, undo, prune, erase, backup and repair."""

from random import Random

import pytest
from engine.repair.harming import blobs_of, harm
from helpers import at, column, table
from stations import READINGS, RULES, SITE, assert_station, give_station

import upriver
from upriver.api.export.provenance import rules_behind
from upriver.engine.engine import Engine
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.readings import Track
from upriver.model.spans import ALWAYS
from upriver.model.times import parse_time
from upriver.workspace import engine_of

AT_THE_SITE = RULES[3]


@pytest.mark.parametrize("logged_at", [0, 6, 15])
def test_live_readings_give_the_same_whenever_the_sites_visit_is_logged(workspace, logged_at):
    workspace.add_rules([rule for rule in RULES if rule is not AT_THE_SITE])
    with Engine(workspace.path, "tester") as engine:
        run = LiveRun(engine, decodes=True)
        for device, readings in READINGS.items():
            source = Source(device, "tcp://test", "lineprotocol", device, None)
            for minute, stage in readings.items():
                if minute == logged_at:
                    workspace.add_rules(AT_THE_SITE)
                time = parse_time(at(minute))
                line = f"{device} stage={stage} {time}".encode()
                run.commit([Arrived(source, [line], [time])])
        assert run.fault is None
    assert_station(workspace)
    assert workspace.verify(rebuild=True).problems == []


def test_a_sites_visit_and_deployment_move_its_instruments_corrections(workspace, write):
    change = give_station(workspace, write)
    deployment, visit = change.added[0], change.added[3]
    with engine_of(workspace).snapshot() as snapshot:
        behind = rules_behind(snapshot, [(Track("old", "stage"), ALWAYS)])
    assert {deployment, visit} <= {rule.id for rule in behind}

    assert column(workspace, "old", "stage")[2:7:2] == pytest.approx([1, 1, 1.2])
    workspace.revoke(visit)  # They now grow from when it was put in.
    assert column(workspace, "old", "stage")[2:7:2] == pytest.approx([1.1, 1.2, 1.3])
    workspace.revoke(deployment)
    assert column(workspace, "old", "stage")[2:7:2] == [1, 1, 1]
    assert_station(workspace, as_of=change.commit)
    assert workspace.verify(rebuild=True).problems == []


def test_its_values_and_their_past_are_made_again_after_damage(workspace, write):
    first = give_station(workspace, write)
    workspace.undo(workspace.revoke(first.added[3]).commit)
    workspace.compact()
    for blob in blobs_of(workspace, ["corrected"]):
        harm(workspace, blob, Random(0))
    with upriver.open(workspace.path) as fresh:
        assert fresh.verify(repair=True).problems == []
        assert_station(fresh)
        assert_station(fresh, as_of=first.commit)


def test_it_outlasts_undo_erase_prune_and_backup(workspace, write, tmp_path):
    kept = give_station(workspace, write).commit
    wrong = workspace.ingest(write(table({12: 2.75}, "stage"), "wrong.csv"), "new")
    assert column(workspace, SITE, "discharge")[12] is None
    workspace.undo(workspace.add_rules(RULES[-1] | {"from": at(2), "shift": 1}).commit)
    workspace.erase([wrong.files[0].record], reason="another river")
    workspace.prune(workspace.commit_number(), keep=[kept])
    workspace.backup(tmp_path / "copy")
    with upriver.open(tmp_path / "copy") as copy:
        assert copy.verify(rebuild=True).problems == []
        assert_station(copy)
        assert_station(copy, as_of=kept)
        assert all(copy.trace(SITE, "discharge", at(m))[0].reproduced for m in (4, 6, 12))


def test_a_flow_beyond_the_rating_is_not_interpolated(workspace, write):
    give_station(workspace, write)
    workspace.ingest(write(table({16: None, 17: 2}, "stage"), "later.csv"), "new")
    workspace.add_rules({"kind": "fill", "device": SITE, "channel": "discharge", "max_gap": "1h"})
    assert column(workspace, SITE, "discharge")[13:] == [25, None, 25, 25, 25]
    [hour] = workspace.query(SITE, "discharge", every="1h", min_coverage=0).to_dicts()
    assert hour["flag"] == 3 and "above the rating" in hour["reason"]
