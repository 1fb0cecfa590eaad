"""The record of an edit made in Git, and the rules in force that came from one."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from upriver.correct.edit import Edit
from upriver.features.git.publish.difference import CellChange, CellKey
from upriver.features.git.publish.history import FileEdit
from upriver.features.git.publish.sheet import Cells, DataSheet
from upriver.features.git.publish.values import DeviceValues
from upriver.model.commits import StoredRule
from upriver.model.errors import LostHistoryError
from upriver.model.times import format_time, parse_time


def describe(
    edit: FileEdit,
    cells: dict[CellKey, CellChange],
    added: set[int],
    deleted: set[int],
    restored: set[int],
) -> bytes:
    """Returns the JSON record of an edit. It has the former cells, by which a revert is known."""
    views = [edit.start]
    if edit.displaced and edit.displaced is not edit.start:
        views.append(edit.displaced)
    times, names = {time for time, _ in cells}, {column for _, column in cells}
    rows = views[-1].only(times)
    displaced = {name: rows.by_time(name) for name in names}
    columns: dict[str, dict[str, Any]] = defaultdict(dict)
    for (time, column), (before, after) in sorted(cells.items()):
        befores = dict.fromkeys([before, displaced[column].get(time, before)])
        columns[column][format_time(time)] = {"before": [*befores], "after": after}
    record = {
        "commit": edit.commit._asdict(),
        "file": edit.name,
        "cells": columns,
        "added": [*map(format_time, sorted(added))],
        "restored": [*map(format_time, sorted(restored))],
        "deleted": [
            {
                "times": [*map(format_time, gone.times.tolist())],
                "cells": {name: column.to_list() for name, column in gone.columns.items()},
            }
            for gone in (view.only(deleted) for view in views)
        ],
    }
    return json.dumps(record, ensure_ascii=False).encode() + b"\n"


@dataclass(eq=False)
class EditRule:
    """An `edit` rule in force, as this commit leaves it."""

    stored: StoredRule
    rule: Edit
    values: DeviceValues
    withdrawn: set[int] = field(default_factory=set)

    @property
    def git_commit(self) -> str | None:
        return (self.stored.origin or {}).get("git")

    @cached_property
    def cells(self) -> dict[int, Cells]:
        """The cells that it sets, by time."""
        found: dict[int, Cells] = dict.fromkeys(self.rule.at, ())
        for time, cell in zip(self.rule.at, self.rule.cells, strict=False):
            found[time] += (cell,)
        return found

    def replaced(self, time: int) -> list[Cells]:
        """Returns the cells that it replaced: those its author saw, and those the branch had."""
        column = self._record["cells"].get((self.stored.origin or {}).get("column"), {})
        return [*map(tuple, column.get(format_time(time), {}).get("before", ()))]

    @cached_property
    def added_rows(self) -> set[str]:
        return set(self._record["added"] if self.git_commit else ())

    def deleted_rows(self) -> Iterator[DataSheet]:
        """Yields the rows that it deleted, as its author saw them and as the branch had them.

        For a rule that did not come from Git, it yields them as the workspace had them.
        """
        values = self.values
        if not self.git_commit:
            commit = values.snapshot.revisions(self.stored.id)[0].commit
            try:
                yield values.reference(values.tracks, self.rule.span, "corrected", commit - 1)
            except LostHistoryError:
                yield values.reference(values.tracks, self.rule.span, "decoded")
            return
        for view in self._record["deleted"]:
            columns = {
                values.column_for(name) or name: pl.Series(cells, dtype=pl.String)
                for name, cells in view["cells"].items()
            }
            yield DataSheet(np.array([*map(parse_time, view["times"])], np.int64), columns)

    @cached_property
    def _record(self) -> Any:
        snapshot = self.values.snapshot
        record = snapshot.record((self.stored.origin or {})["record"])
        return json.loads(b"".join(snapshot.raw(record.number)))
