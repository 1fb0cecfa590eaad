"""Compaction, the migration, prune, erase, storage and repair."""

import hashlib
import json
from unittest import mock

from helpers import table
from power.disk import read_tree
from power.scenarios.changes import DOUBLE, MASK, MASKED, X, ingest, noise, with_a_file
from power.site import SMALL_BLOBS, Scenario, Step, contents, has, values
from releases.answers import last_old_commit, unpack, wrong_answers

from upriver.model.files import write_durably

# A real one comes from an inode, which a power cut keeps and writing its state to a folder does not.
LASTING_IDS = {
    f"upriver.store.{module}.holder_id": lambda store: hashlib.sha1(bytes(store)).hexdigest()[:16]
    for module in ("remote.storage", "remote.holders")
}


def with_history(site):
    with_a_file(site)
    site.workspace.add_rules(DOUBLE)
    site.workspace.compact()
    site.workspace.add_rules(MASK)


def observe_history(site):
    return {"workspace": contents(site.workspace, history=True)}


def compact(site):
    site.workspace.compact()


def migration(fixture):
    """Observing opens the workspace, so it also finishes a migration that was cut."""

    def answers_as_it_did(site):
        calls = json.loads((site.disk / "expected.json").read_text())["workspace"]
        assert wrong_answers(site.workspace, calls, last_old_commit(site.workspace)) == []

    def observe(site):
        past = values(site.workspace, as_of=last_old_commit(site.workspace))
        return {"workspace": contents(site.workspace), "past": past}

    step = Step("open", lambda site: site.workspace, answers_as_it_did, is_seen=False)
    return Scenario(f"migrate-{fixture}", lambda site: unpack(fixture, site.disk), [step], observe)


def with_a_secret(site, **settings):
    """Keeps outside a sample of each file that holds the secret's bytes or rows."""
    with_a_file(site, **settings)
    before = read_tree(site.disk)
    site.ingest("secret", table(noise(60, seed=1)))
    site.close()
    new = (c for path, c in read_tree(site.disk).items() if c and path not in before)
    samples = [content[len(content) // 2 :][:24].hex() for content in new if len(content) > 500]
    assert samples
    site.file("samples", " ".join(samples))


def observe_erasure(site):
    samples = [*map(bytes.fromhex, (site.outside / "samples").read_text().split())]
    files = read_tree(site.disk).items()
    holders = [path for path, content in files if content and any(s in content for s in samples)]
    found = contents(site.workspace)
    is_begun = any(action == "erase" for _, action in found["log"])
    is_finished = is_begun and not site.workspace.verify().unfinished
    assert not (is_finished and holders), f"the erased bytes are back in {holders}"
    rows = {device: text for device, text in found["values"].items() if text.count("\n") > 1}
    return {"workspace": found | {"values": rows}, "is finished": is_finished}


def erase(site):
    site.workspace.erase(["secret.csv"], reason="private")


ERASE = Step("erase", erase, has("d", "x", X))


def damage(pattern):
    def overwrite(site):
        site.close()
        write_durably(min((site.path / "store").glob(pattern)), b"damaged")

    return Step(f"damage {pattern}", overwrite)


def repair(site):
    site.workspace.verify(repair=True)


def repair_from_backup(site):
    site.workspace.verify(repair=True, backup=site.outside / "backup")


def repair_without_history(site):
    with mock.patch("upriver.engine.repair.originals.from_replay", lambda *_: b"other bytes"):
        repair(site)


def with_a_backup(site):
    with_history(site)
    site.workspace.backup(site.outside / "backup")


def observe_damage(site):
    is_damaged = bool(site.workspace.verify().problems)
    return {"workspace": "damaged" if is_damaged else contents(site.workspace)}


SCENARIOS = [
    migration("collectors"),
    migration("copies"),
    Scenario(
        "compact",
        with_history,
        [
            Step("compact", compact, has("d", "x", MASKED), is_seen=False),
            ingest("another file", "e", X),
            Step("compact again", compact, is_seen=False),
        ],
        observe_history,
        SMALL_BLOBS,
    ),
    Scenario(
        "prune",
        with_history,
        [Step("prune", lambda site: site.workspace.prune(3), has("d", "x", MASKED))],
        observe_history,
        SMALL_BLOBS,
    ),
    Scenario("erase", with_a_secret, [ERASE], observe_erasure, SMALL_BLOBS),
    Scenario(
        "storage",
        lambda site: with_a_secret(site, storage={"url": "../bucket"}),
        [ingest("a file that moves", "e", noise(60, seed=2)), ERASE],
        observe_erasure,
        SMALL_BLOBS | LASTING_IDS,
    ),
    Scenario(
        "repair",
        with_a_backup,
        [
            damage("chunks/*.parquet"),
            Step("rebuild it", repair, has("d", "x", MASKED)),
            damage("raw/?????????"),
            Step("restore it", repair_from_backup, has("d", "x", MASKED)),
            damage("chunks/*.parquet"),
            Step("rebuild only its present", repair_without_history, has("d", "x", MASKED)),
        ],
        observe_damage,
        SMALL_BLOBS,
    ),
]
