"""Finds the commits whose values the Git publisher may need again."""

from collections.abc import Iterator

from upriver.correct.edit import Edit
from upriver.engine.folder import read_settings
from upriver.engine.snapshot import Snapshot
from upriver.model.commits import Citation


def before_deletions(snapshot: Snapshot) -> Iterator[Citation]:
    """Yields the commit before each rule that deletes rows of a published device.

    When someone puts such a row back in Git, its former values tell a revert from an edit. A
    deletion that was made in Git has them in its own record.
    """
    for keys in read_settings(snapshot.path).get("publish", {}).values():
        if not (isinstance(keys, dict) and keys.get("type") == "git"):
            continue
        named = keys.get("device", [])
        for device in [named] if isinstance(named, str) else named:
            for entry in snapshot.rules.of_kind(Edit, device):
                first = snapshot.revisions(entry.id)[0]
                if entry.rule.delete and "git" not in (first.origin or {}):
                    yield Citation("Git", f"publishing of rule {entry.id}", first.commit - 1)
