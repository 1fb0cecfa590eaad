"""The rows that a private copy has changed, and the same changes made to another database.

It learns the tables from the schema, by these conventions:

- A column that holds a commit's number is called `commit_id`, or ends in `_commit`.
- An `id INTEGER PRIMARY KEY` may be given another number, and so is each column that REFERENCES it.
- The exceptions are the tables in `staging.RESERVED`. Only their numbers may be stored in other
  ways, as in JSON or a chunk.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import apsw

from upriver.model.errors import ConcurrentChangeError
from upriver.store.drafting.staging import RESERVED

Row = tuple[Any, ...]
Numbers = dict[str, dict[int, int]]  # by table: the new number of each old one

_COMMITS = "commits"
_OTHER_COMMIT_COLUMNS = {("blobs", "lost"), ("products", "withdrawn")}


@dataclass(frozen=True)
class TableSchema:
    """What the schema says about one table."""

    name: str
    columns: list[str]
    key: list[int] | None  # the places of the primary key's columns; None where rows have a rowid
    numbers: dict[int, str]  # the places of the columns that hold some table's numbers
    own_number: int | None  # the place of an `id` that may change

    @cached_property
    def by_key(self) -> str:
        """The condition that picks one row."""
        names = ["rowid"] if self.key is None else [self.columns[place] for place in self.key]
        return " AND ".join(f'"{name}" = ?' for name in names)

    def references(self, row: Row, table: str) -> Iterator[int]:
        """Yields the numbers of another table's rows, or of its own, that a row holds."""
        return (row[place] for place, name in self.numbers.items() if name == table)


class RowLog:
    """Notes each row that a connection changes, with what it held at first."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self._tables = tables = _tables_of(connection)
        # Both are by table and key, in the order of the changes, and hold what the row held first.
        written = self._written = defaultdict[str, dict[Row, Row | None]](dict)  # None if it is new
        deleted = self._deleted = defaultdict[str, dict[Row, Row]](dict)
        vacated = self._vacated = defaultdict[str, set[Row]](set)  # every deleted row's key

        def note(update: apsw.PreUpdate) -> None:
            if update.database_name != "main":
                return
            name, old = update.table_name, update.old
            rows, places = written[name], tables[name].key
            old_key = old and _key_of(places, old, update.rowid)
            new_key = None
            if update.op != "DELETE":
                new_key = _key_of(places, (places and update.new) or (), update.rowid_new)
            # A key that is used again, as SQLite does with the highest, is then another row's.
            if old_key and old_key != new_key:
                vacated[name].add(old_key)
                if first := rows.pop(old_key, old):
                    deleted[name][old_key] = first
            if new_key:
                rows.setdefault(new_key, old if old_key == new_key else None)

        connection.preupdate_hook(note)

    def end(self) -> None:
        """Stops noting. A row whose deletion a savepoint took back counts as it now stands."""
        self._connection.preupdate_hook(None)
        for name, keys in sorted(self._vacated.items()):
            gone = keys - self._written[name].keys()
            for key in sorted(_rows(self._connection, self._tables[name], gone)):
                self._written[name][key] = self._deleted[name].pop(key, None)
        for name, rows in self._deleted.items():
            table = self._tables[name]
            present = _rows(self._connection, table, rows)
            for key, old in [*rows.items()]:
                if present.get(key) != old:
                    continue
                if table.own_number is None:
                    self._written[name][key] = None
                else:
                    del rows[key]
                    self._written[name].pop(key, None)

    def has_changed(self, table: str) -> bool:
        return bool(self._written.get(table) or self._deleted.get(table))

    def has_deleted(self, table: str) -> bool:
        return bool(self._deleted.get(table))

    def outdated(self, name: str, target: apsw.Connection) -> set[int]:
        """Returns the ids of the rows that it changed, and that have changed in `target` too."""
        table, rows = self._tables[name], {**self._written[name], **self._deleted[name]}
        return {key[0] for key, old in rows.items() if old and _row(target, table, key) != old}

    def replay(
        self,
        target: apsw.Connection,
        commits: Mapping[int, int] = {},
        leaves_out: Callable[[TableSchema, Row], bool] = lambda *_: False,
    ) -> Numbers:
        """Makes the same changes in an open transaction, and returns the numbers of the new rows.

        `commits` renumbers commits. It raises ConcurrentChangeError if a row is not as it was.
        """
        target.execute("PRAGMA defer_foreign_keys = on")
        try:
            self._delete(target, leaves_out)
            numbers = {_COMMITS: dict(commits)} | self._new_numbers(target)
            moved = {name: new for name, new in numbers.items() if [*new] != [*new.values()]}
            for name, rows in self._written.items():
                table = self._tables[name]
                for key, old in rows.items():
                    new = _row(self._connection, table, key)
                    if new and new != old and not leaves_out(table, new):
                        _write(target, table, key, old, _renumbered(table, new, moved))
        except apsw.ConstraintError as error:
            raise ConcurrentChangeError from error
        if target.status(apsw.SQLITE_DBSTATUS_DEFERRED_FKS)[0]:
            raise ConcurrentChangeError
        return numbers

    def _delete(
        self, target: apsw.Connection, leaves_out: Callable[[TableSchema, Row], bool]
    ) -> None:
        # All are checked first, since one deletion can cascade to the next.
        deleted = []
        for name, rows in self._deleted.items():
            table = self._tables[name]
            wanted = {key: old for key, old in rows.items() if not leaves_out(table, old)}
            if _rows(target, table, wanted) != wanted:
                raise ConcurrentChangeError
            deleted.append((table, [*wanted]))
        for table, keys in deleted:
            target.executemany(f"DELETE FROM {table.name} WHERE {table.by_key}", keys)

    def _new_numbers(self, target: apsw.Connection) -> Numbers:
        """Numbers the new rows after those that the target has, in the same order."""
        numbers = {}
        for name, rows in self._written.items():
            new = [key[0] for key, old in rows.items() if not old]
            if new and self._tables[name].own_number is not None:
                sql = f"""SELECT max(coalesce((SELECT max(id) FROM {name}), 0),
                          coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0))"""
                shift = max(0, target.execute(sql, (name,)).get + 1 - min(new))
                numbers[name] = {number: number + shift for number in new}
        return numbers


def _key_of(places: list[int] | None, row: Row, rowid: int) -> Row:
    return (rowid,) if places is None else tuple(row[place] for place in places)


def _row(connection: apsw.Connection, table: TableSchema, key: Row) -> Row | None:
    rows = connection.execute(f"SELECT * FROM {table.name} WHERE {table.by_key}", key).fetchall()
    return rows[0] if rows else None


def _rows(connection: apsw.Connection, table: TableSchema, keys: Iterable[Row]) -> dict[Row, Row]:
    """Returns those of some rows that exist, by key. A merge of chunks asks for thousands."""
    if table.key is not None:
        return {key: row for key in keys if (row := _row(connection, table, key))}
    sql = f"SELECT rowid, * FROM {table.name} WHERE rowid IN (SELECT value FROM json_each(?))"
    found = connection.execute(sql, (json.dumps([rowid for (rowid,) in keys]),))
    return {row[:1]: row[1:] for row in found}


def _renumbered(table: TableSchema, row: Row, numbers: Numbers) -> Row:
    cells = [*row]
    for place, name in table.numbers.items():
        if name in numbers:
            cells[place] = numbers[name].get(cells[place], cells[place])
    return tuple(cells)


def _write(
    target: apsw.Connection, table: TableSchema, key: Row, old: Row | None, new: Row
) -> None:
    """Inserts a row, or updates the columns that changed."""
    if not old:
        target.execute(f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(new))})", new)
        return
    places = [place for place in range(len(new)) if old[place] != new[place]]
    names = [f'"{table.columns[place]}"' for place in places]
    target.execute(
        f"""UPDATE {table.name} SET {", ".join(f"{name} = ?" for name in names)}
            WHERE {table.by_key} AND {" AND ".join(f"{name} IS ?" for name in names)}""",
        (*(new[place] for place in places), *key, *(old[place] for place in places)),
    )
    if not target.changes():
        raise ConcurrentChangeError


_known: dict[str, dict[str, TableSchema]] = {}  # by the text of the schema


def _tables_of(connection: apsw.Connection) -> dict[str, TableSchema]:
    schema = connection.execute("SELECT group_concat(sql) FROM sqlite_schema").get
    if schema not in _known:
        sql = "SELECT name, wr FROM pragma_table_list WHERE schema = 'main' AND type = 'table'"
        found: list[Row] = connection.execute(sql).fetchall()
        _known[schema] = {name: _table(connection, name, bool(bare)) for name, bare in found}
    return _known[schema]


def _table(connection: apsw.Connection, name: str, is_without_rowid: bool) -> TableSchema:
    sql = "SELECT name, type, pk FROM pragma_table_info(?)"
    about: list[Row] = connection.execute(sql, (name,)).fetchall()
    columns = [column for column, *_ in about]
    key = [place for place, (*_, in_key) in enumerate(about) if in_key]
    sql = 'SELECT "from", "table" FROM pragma_foreign_key_list(?)'
    numbers = {columns.index(column): other for column, other in connection.execute(sql, (name,))}
    for place, column in enumerate(columns):
        is_commit = column == "commit_id" or column.endswith("_commit")
        if is_commit or (name, column) in _OTHER_COMMIT_COLUMNS:
            numbers[place] = _COMMITS
    own_number = None
    is_numbered = [about[place][:2] for place in key] == [("id", "INTEGER")]
    if is_numbered and not is_without_rowid and name not in (*RESERVED, _COMMITS):
        [own_number] = key
        numbers[own_number] = name
    return TableSchema(name, columns, key if is_without_rowid else None, numbers, own_number)
