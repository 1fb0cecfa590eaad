"""The record of an edit made in Git, and the rules in force that came from one."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from upriver.correct.edit import Edit
from upriver.model.times import format_time, parse_time
from upriver.publish.git.difference import Change, Place
from upriver.publish.git.history import Edited
from upriver.publish.git.sheet import Cells, Sheet
from upriver.publish.git.values import Values
from upriver.store.history import StoredRule


def describe(
    edit: Edited, cells: dict[Place, Change], added: set[int], deleted: set[int], restored: set[int]
) -> bytes:
    """With what its author saw before, by which a revert is known."""
    columns: dict[str, dict[str, Change]] = defaultdict(dict)
    for (time, column), change in sorted(cells.items()):
        columns[column][format_time(time)] = change
    gone = edit.start.only(deleted)
    record = {
        "commit": edit.commit._asdict(),
        "file": edit.name,
        "cells": columns,
        "added": [*map(format_time, sorted(added))],
        "restored": [*map(format_time, sorted(restored))],
        "deleted": [*map(format_time, gone.times.tolist())],
        "deleted_cells": {name: column.to_list() for name, column in gone.columns.items()},
    }
    return json.dumps(record, ensure_ascii=False).encode() + b"\n"


@dataclass(eq=False)
class Entry:
    """An `edit` rule in force, as this commit leaves it."""

    stored: StoredRule
    rule: Edit
    values: Values
    withdrawn: set[int] = field(default_factory=set)

    @property
    def git_commit(self) -> str | None:
        return (self.stored.origin or {}).get("git")

    @cached_property
    def cells(self) -> dict[int, Cells]:
        found: dict[int, Cells] = dict.fromkeys(self.rule.at, ())
        for time, cell in zip(self.rule.at, self.rule.cells, strict=False):
            found[time] += (cell,)
        return found

    def replaced(self, time: int) -> Cells | None:
        """What its author saw there."""
        column = self._record["cells"].get((self.stored.origin or {}).get("column"), {})
        before, _ = column.get(format_time(time), (None, None))
        return before and tuple(before)

    @cached_property
    def added_rows(self) -> set[str]:
        return set(self._record["added"] if self.git_commit else ())

    def deleted_rows(self) -> Sheet:
        """As its author saw them, or for a rule of the workspace's as they were before it."""
        values = self.values
        if not self.git_commit:
            commit = values.store.history.revisions(self.stored.id)[0].commit
            return values.reference(values.tracks, self.rule.span, "corrected", commit - 1)
        columns = {
            values.column_for(name) or name: pl.Series(cells, dtype=pl.String)
            for name, cells in self._record["deleted_cells"].items()
        }
        return Sheet(np.array([*map(parse_time, self._record["deleted"])], np.int64), columns)

    @cached_property
    def _record(self) -> Any:
        journal = self.values.store.journal
        record = journal.record((self.stored.origin or {})["record"])
        return json.loads(b"".join(journal.read(record.number)))
