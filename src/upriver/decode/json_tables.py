"""Finds the tables in parsed JSON, in the shapes that services send.

A table is an array of objects, an array of arrays under a list of names, an object of parallel
arrays, an object whose keys are times, or an array with a start and a step. Its path has `*` for
each index of an array.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from upriver.decode.json_fields import Fields, by_label
from upriver.decode.named_columns import flattened
from upriver.decode.table import dates
from upriver.decode.table.clock import EPOCH
from upriver.decode.table.time_names import (
    PERHAPS_TIME_NAME,
    PLAIN_TIME_NAME,
    TIME_NAME,
    TOLD_EVENT,
)

Path = tuple[str, ...]

_JUDGED_ROWS, _CONTEXT_FIELDS = 10, 200
_NAMES = re.compile(r"fields|columns|column_?names|names|headers?|keys|labels", re.I)
_CELLS = re.compile(r"vals|values|data|row|cells", re.I)
_START = re.compile(r"(beg(in)?|start|first|from)_?(time|timestamp|ts|at)?|t0", re.I)
_STEP = re.compile(r"(time_?)?(step|interval|period)_?(time|s|sec|seconds)?|dt", re.I)
_RECORD_KEY = re.compile(r"-[\w-]{19}")  # Firebase's
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}")


@dataclass
class EnclosingObject:
    """An object that a table lies in, under `key`."""

    members: dict[str, Any]
    key: str
    outer: "EnclosingObject | None"

    @cached_property
    def fields(self) -> Fields:
        """What it and the objects around it say beside the table, the nearest first."""
        beside = {name: value for name, value in self.members.items() if name != self.key}
        own = dict(islice(flattened(beside), _CONTEXT_FIELDS))
        outer = self.outer.fields if self.outer else {}
        return own | {name: text for name, text in outer.items() if name not in own}


@dataclass
class JsonTable:
    """Rows of named cells, and where in the document they lie."""

    path: Path
    rows: list[Fields]
    scope: EnclosingObject | None = None
    units: Fields = field(default_factory=dict)
    has_names: bool = True

    @property
    def context(self) -> Fields:
        return self.scope.fields if self.scope else {}


def as_array(members: dict[str, Any]) -> dict[str, Any] | list[Any]:
    """Returns an object as an array if its keys only tell its entries apart: 0, 1, 2 or ids."""
    first = next(iter(members), "")
    if first == "0":
        is_array = len(members) > 1 and all(key == str(n) for n, key in enumerate(members))
    else:
        is_array = first[:1] == "-" and all(map(_RECORD_KEY.fullmatch, members))
    return [*members.values()] if is_array else members


def time_fields(table: JsonTable) -> set[str]:
    """Returns the fields of a table's first row that hold its time."""
    return {name for name, cell in table.rows[0].items() if _may_date(name, cell) and is_time(cell)}


def tables_in(root: Any) -> list[JsonTable]:
    """Returns a document's tables. An object that holds none is a table of one row."""
    found = [*_search(root, (), None)]
    if isinstance(root, dict) and all(_is_aside(table, root) for table in found):
        return [JsonTable((), [_row(root)])]
    return found or [*tables_at(root, ())]


def holds_tables(root: Any) -> bool:
    """Tells whether an object has rows inside it, as against being one."""
    members = root if isinstance(root, dict) else {}
    is_stepped = all(any(map(name.fullmatch, members)) for name in (_START, _STEP))
    if is_stepped and any(isinstance(value, list) for value in members.values()):
        return True
    return not all(_is_aside(table, root) for table in _search(root, (), None))


def has_own_time(row: Any) -> bool:
    """Tells whether an object plainly says when it was measured."""
    return any(
        PLAIN_TIME_NAME.fullmatch(name.rpartition(".")[2]) and is_time(cell)
        for name, cell in _scalars(row)
    )


def tables_at(
    value: Any, wanted: Path, path: Path = (), scope: EnclosingObject | None = None
) -> Iterator[JsonTable]:
    """Yields whatever lies at a path as tables, whether or not a time can be seen in it."""
    if not wanted:
        if _are_objects(value) and _of_steps(value[0]):
            yield from _search_in(value, path, scope)
        elif table := _table(value, path, scope):
            yield table
        elif isinstance(value, list) and value:
            yield _of_arrays(value, path, scope) or _of_objects(value, path, scope)
        elif isinstance(value, dict):
            yield _of_columns(value, path, scope) or JsonTable(path, [_row(value)], scope)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            if wanted[0] in ("*", str(index)):
                yield from tables_at(inner, wanted[1:], (*path, "*"), scope)
    elif isinstance(value, dict):
        for key, inner in value.items():
            parts = tuple(key.split("."))
            parts = ("*",) if wanted[0] == "*" else parts
            if wanted[: len(parts)] == parts:
                yield from tables_at(
                    inner, wanted[len(parts) :], (*path, key), EnclosingObject(value, key, scope)
                )


def _search(value: Any, path: Path, scope: EnclosingObject | None) -> Iterator[JsonTable]:
    if _are_objects(value) and _of_steps(value[0]):
        yield from _search_in(value, path, scope)
        return
    table = _table(value, path, scope)
    if table and not _are_objects(value):
        yield table
        return
    # Rows with times of their own may each have a few timed parts, such as gateways.
    is_dated = table and all(map(has_own_time, value[:_JUDGED_ROWS]))
    members = value[:_JUDGED_ROWS] if is_dated else value
    inner = [*_search_in(members, path, scope)]
    inner_rows = sum(len(each.rows) for each in inner)
    if table and inner_rows <= len(members) * (8 if is_dated else 1):
        yield table
    else:
        yield from _search_in(value, path, scope) if is_dated else inner


def _search_in(value: Any, path: Path, scope: EnclosingObject | None) -> Iterator[JsonTable]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if isinstance(inner, dict | list):
                yield from _search(inner, (*path, key), EnclosingObject(value, key, scope))
    elif isinstance(value, list):
        for inner in value:
            if isinstance(inner, dict | list):
                yield from _search(inner, (*path, "*"), scope)


def _is_aside(table: JsonTable, root: Any) -> bool:
    """Tells whether a table's one time is of less account than the time of the object around it."""
    return len(table.rows) == 1 and not has_own_time(table.rows[0]) and has_own_time(root)


def _table(value: Any, path: Path, scope: EnclosingObject | None) -> JsonTable | None:
    """Returns a value as a table, if it has the shape of one and times in it."""
    if _are_objects(value):
        first = value[:_JUDGED_ROWS]
        is_timed = 2 * sum(any(_may_date(*pair) for pair in _scalars(row)) for row in first) > len(
            first
        )
        return _of_objects(value, path, scope) if is_timed else None
    if isinstance(value, list):
        table = _of_arrays(value, path, scope)
    elif isinstance(value, dict):
        table = _by_time(value, path, scope) or _of_columns(value, path, scope)
        if not table and (rows := _of_steps(value)):
            table = JsonTable(path, rows, scope)
    else:
        return None
    row = table.rows[-1] if table and table.rows else {}
    is_timed = any(is_time(cell) and not TOLD_EVENT.search(name) for name, cell in row.items())
    return table if is_timed else None


def _of_objects(rows: list[Any], path: Path, scope: EnclosingObject | None) -> JsonTable:
    names, units = _head(scope)

    def named(row: dict[str, Any]) -> dict[str, Any]:
        """Gives an array of cells the names that the head lists, as in Campbell's replies."""
        for key in filter(_CELLS.fullmatch, row if names else ()):
            if isinstance(row[key], list) and len(row[key]) == len(names):
                others = {name: value for name, value in row.items() if name != key}
                return others | dict(zip(names, row[key], strict=True))
        return row

    objects = (row for row in rows if isinstance(row, dict))
    return JsonTable(path, [_row(named(row)) for row in objects], scope, units)


def _of_arrays(rows: list[Any], path: Path, scope: EnclosingObject | None) -> JsonTable | None:
    if _are_times_and_values(rows):
        rows = [[*pair] for pair in zip(rows[::2], rows[1::2], strict=True)]
    if not rows or not all(isinstance(row, list) and _are_scalars(row) for row in rows):
        return None
    names, units = _head(scope)
    width, has_names = len(rows[-1]), True
    index = scope.members.get("index") if scope else None  # as pandas writes its rows' times
    if len(names) == width and isinstance(index, list) and len(index) == len(rows):
        names, rows = ["time", *names], [[at, *row] for at, row in zip(index, rows, strict=True)]
    elif len(names) != width:
        are_words = [isinstance(cell, str) and not cell[:1].isdigit() for cell in rows[0]]
        if all(are_words) and len(rows[0]) == width:
            names, rows = rows[0], rows[1:]
        elif width == 2 and any(map(is_time, rows[0])):
            names = ["time", "value"] if is_time(rows[0][0]) else ["value", "time"]
        else:
            names, has_names = [f"column {n + 1}" for n in range(width)], False
    cells = [_row(dict(zip(names, row, strict=False))) for row in rows]
    return JsonTable(path, cells, scope, units, has_names)


def _of_columns(
    members: dict[str, Any], path: Path, scope: EnclosingObject | None
) -> JsonTable | None:
    """Reads parallel arrays: those that are as long as the one with the times."""
    arrays = {k: v for k, v in members.items() if isinstance(v, list) and v and _are_scalars(v)}
    timed = (cells for name, cells in arrays.items() if is_time(cells[0]) or TIME_NAME.search(name))
    length = max(map(len, timed), default=max(map(len, arrays.values()), default=0))
    columns = {name: cells for name, cells in arrays.items() if len(cells) == length}
    if len(columns) < 2:
        return None
    rows = [
        _row(dict(zip(columns, cells, strict=True)))
        for cells in zip(*columns.values(), strict=True)
    ]
    units = scope.members.get(f"{scope.key}_units") if scope else None
    beside = {name: value for name, value in members.items() if name not in columns}
    stated = _row(units) if isinstance(units, dict) else {}
    return JsonTable(
        path,
        rows,
        EnclosingObject(beside, "", scope),
        {k: stated[k] for k in columns if k in stated},
    )


def _by_time(
    members: dict[str, Any], path: Path, scope: EnclosingObject | None
) -> JsonTable | None:
    """Reads `{time: row}`, or `{name: {time: cell}}`."""

    def is_keyed(value: Any) -> bool:
        return isinstance(value, dict) and bool(value) and all(map(is_time, islice(value, 3)))

    lists = (row for row in members.values() if isinstance(row, list))
    if is_keyed(members) and all(map(_are_scalars, lists)):
        return JsonTable(path, [_timed(at, row) for at, row in members.items()], scope)
    if members and all(is_keyed(v) and _are_scalars([*v.values()]) for v in members.values()):
        by_time: dict[str, dict[str, Any]] = {}
        for name, cells in members.items():
            for at, cell in cells.items():
                by_time.setdefault(at, {"time": at})[name] = cell
        return JsonTable(path, [*map(_row, by_time.values())], scope)
    return None


def _of_steps(members: dict[str, Any]) -> list[Fields]:
    """Reads an array whose entries follow a Unix time at steps in the same unit."""
    start, step = (
        next((str(cell) for name, cell in members.items() if pattern.fullmatch(name)), "")
        for pattern in (_START, _STEP)
    )
    arrays = [cells for cells in members.values() if isinstance(cells, list) and cells]
    if len(arrays) != 1 or not (start.isdigit() and EPOCH.fullmatch(start)):
        return []
    if not re.fullmatch("[0-9]{1,12}", step) or _are_objects(arrays[0]):
        return []
    return [_timed(str(int(start) + n * int(step)), row) for n, row in enumerate(arrays[0])]


def _timed(time: str, cells: Any) -> Fields:
    """Returns the row for a time and what stands under it: an object, an array or one cell."""
    if isinstance(cells, list) and len(cells) == 1:
        cells = cells[0]
    return {"time": time} | _row(cells if isinstance(cells, dict) else {"value": cells})


def _head(scope: EnclosingObject | None) -> tuple[list[str], Fields]:
    """Returns the names and units that are listed beside some rows, or in a head beside them."""
    members = scope.members if scope else {}
    for holder in (members, *(value for value in members.values() if isinstance(value, dict))):
        for listed in (value for key, value in holder.items() if _NAMES.fullmatch(key)):
            if _are_objects(listed):
                described = [*map(_row, listed)]
                names = [each.get("name") or each.get("id") or "" for each in described]
                units = [each.get("units") or each.get("unit") for each in described]
            elif isinstance(listed, list) and all(isinstance(name, str) for name in listed):
                stated = holder.get("columnUnits") or holder.get("units")
                names, units = listed, stated if isinstance(stated, list) else []
            else:
                continue
            pairs = zip(names, units, strict=False)
            if names and all(names) and len(set(names)) == len(names):
                return names, _row({name: unit for name, unit in pairs if isinstance(unit, str)})
    return [], {}


def _row(members: dict[str, Any]) -> Fields:
    """Returns an object's cells. A list of qualifiers is one cell."""
    qualifiers = members.get("qualifiers")
    if isinstance(qualifiers, list) and all(isinstance(each, str) for each in qualifiers):
        members = members | {"qualifiers": ",".join(qualifiers)}
    row = dict(flattened(members))
    return by_label(row) if any(".0." in name for name in row) else row


def _scalars(row: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields an object's cells that lie in no array."""
    for name, value in row.items() if isinstance(row, dict) else ():
        if isinstance(value, dict):
            yield from _scalars(value, f"{prefix}{name}."[-200:])
        elif not isinstance(value, list):
            yield prefix + name, value


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _are_scalars(cells: list[Any]) -> bool:
    return not any(isinstance(cell, dict | list) for cell in cells)


def _are_times_and_values(cells: list[Any]) -> bool:
    """Tells whether a flat array has a time, its value, the next time and so on."""
    is_paired = len(cells) >= 4 and len(cells) % 2 == 0 and all(map(is_time, cells[::2]))
    return is_paired and _are_scalars(cells) and not any(map(is_time, cells[1::2]))


def _may_date(name: str, cell: Any) -> bool:
    is_named = TIME_NAME.search(name.rpartition(".")[2]) and re.search(r"\d", str(cell))
    is_unix = PERHAPS_TIME_NAME.fullmatch(name) and EPOCH.fullmatch(str(cell))
    return not TOLD_EVENT.search(name) and bool(
        is_named or is_unix or (isinstance(cell, str) and dates.is_date(cell))
    )


def is_time(cell: Any) -> bool:
    """Tells whether a cell or a key is a date or a Unix time."""
    if not isinstance(cell, str):
        return False
    return bool(EPOCH.fullmatch(cell) or _COMPACT_DATE.fullmatch(cell) or dates.is_date(cell))
