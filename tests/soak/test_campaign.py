"""Everything at once, under faults. `make soak` is the long form; SOAK_SEED chooses another."""

import os
import shutil
import time
from random import Random

from engine.repair.harming import blobs_of, harm
from soak.faults import full, moved_away, refusing, stopped
from soak.installation import Pace, assert_holds

import upriver

KILLS, SEED = int(os.environ.get("SOAK_KILLS", 5)), int(os.environ.get("SOAK_SEED", 0))
PACE = Pace(publish="1s", alert="1s", backup="30s", run="2s", patience=180 + KILLS)


def test_nothing_acknowledged_is_lost_or_doubled(installation):
    random, gateway, cluster = Random(SEED), installation.gateway, installation.cluster
    installation.make_senders(SEED)
    station, logger, advances = installation.station, installation.logger, installation.advances
    outages = [
        lambda: full(installation.disk),
        installation.tables["database"].down,
        installation.s3.down,
        lambda: moved_away(installation.folder / "git"),
        lambda: stopped(installation.broker),
        lambda: refusing(installation.ird),
        lambda: full(installation.disk),
        lambda: refusing(installation.hook),
        lambda: full(installation.disk),
    ]
    backups, repairs = [], []
    installation.start(PACE, on_cluster=False)
    for kill in range(KILLS):
        if kill % 10 == 0:
            installation.quake(kill // 10)
            print(f"{kill} kills by {time.strftime('%X')}", flush=True)
        # Most kills come in the thick of work; some while it starts and recovers.
        if kill % 8 != 6:
            advances(installation.senders[kill % 5])
        if kill % 14 == 4:
            cluster.kill_a_busy_worker(installation.eventually)
            advances(installation.reviewer)
        before = station.acknowledged, logger.acknowledged
        backup = installation.folder / f"backup{kill}"
        job = gateway.launch(*(["compact"] if kill % 2 else ["backup", backup]))
        # The outage ends while the service is dead, or under the old one, or under the new.
        ends_under = random.choice([None, None, "old", "new"])
        installation.configure(on_cluster=is_on_cluster(kill + 1))
        with outages[kill % len(outages)]():
            if kill % 3 == 1:
                gateway.step_clock(-random.choice([5, 3600, 86400]))
            time.sleep(random.uniform(0.2, 2))
            if ends_under != "old":
                gateway.crash()
            if ends_under == "new":
                gateway.start()
                time.sleep(random.uniform(0.2, 2))
        if ends_under == "old":
            advances(station)
            gateway.crash()
        if random.random() < 0.4:
            job.kill()
        if job.wait() == 0 and backup.exists():
            backups.append((backup, *before))
        if ends_under == "new":
            gateway.revive()
        elif has_damage(kill):
            repairs += damage_and_repair(gateway, random, is_interrupted=kill % 12 == 9)
        else:
            gateway.start()

    for sender in installation.senders:
        advances(sender)
    installation.finish()
    for backup, *acknowledged in backups[:: max(len(backups) // 5, 1)]:
        with upriver.open(backup) as copy:
            assert copy.verify().problems == []
            copy.run()  # It may be from between two of the cluster's runs.
            assert_holds(copy, *acknowledged, exactly=False)
    exact = sum("byte for byte" in repair for repair in repairs)
    print(f"{KILLS} kills of the service, and {cluster.workers_killed} of a worker")
    print(f"{len(backups)} copies, {len(repairs)} repairs ({exact} exact)")


def is_on_cluster(life):
    """Three of each seven lives of the service compute on the cluster."""
    return life % 7 >= 4


def has_damage(life):
    """A repair replays the whole history, so damage is rarer once that is long."""
    return life % 6 == 3 if life < 48 else life % 42 == 9


def damage_and_repair(gateway, random, *, is_interrupted):
    """Starts the service on a damaged chunk, and returns the repairs.

    Approved values are history. Where a replay cannot give that back, a backup must.
    """
    with upriver.open(gateway.path) as workspace:
        workspace.backup(backup := gateway.folder / "undamaged")
        if chunks := [blob for blob in blobs_of(workspace) if not blob.object]:
            harm(workspace, random.choice(chunks), random)
    gateway.start()
    if is_interrupted:
        job = gateway.launch("verify", "--repair")
        time.sleep(random.uniform(1, 5))
        job.kill()
        job.wait()
    with upriver.open(gateway.path) as mender:
        repairs = (result := mender.verify(repair=True)).repairs
        assert result.problems == []
        if result.lost:
            result = mender.verify(repair=True, backup=backup)
            assert (result.problems, result.lost) == ([], [])
    shutil.rmtree(backup)
    return repairs
