"""Reading a table's rows as text, in short statements that hold no lock for long."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from upriver.clients.databases import Database
from upriver.collect.tables.settings import TableSettings
from upriver.collect.tables.table import Bound, Chunk, lay_out
from upriver.model.errors import InputError, nearest
from upriver.model.table_rows import column, written_out

_UTC = "+00"


class Relation:
    """A table or view, as `name` or `schema.name`."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self.kind = database, database.kind
        self.quote = database.engine.dialect.identifier_preparer.quote_identifier
        self.mark = "?" if self.kind == "sqlite" else "%s"
        schema, _, self._name = ("", "", name) if database.file else name.rpartition(".")
        self._schema = schema or None
        self.source = ".".join(self.quote(part) for part in (schema, self._name) if part)
        self.names: list[str] = []

    def refresh(self, *, fully: bool = False) -> None:
        """Takes note of columns that have come or gone."""
        from sqlalchemy import inspect
        from sqlalchemy.exc import NoSuchTableError

        place = self._name, self._schema
        with self._database.connect() as connection:
            if self.names and not fully:
                found = connection.exec_driver_sql(f"SELECT * FROM {self.source} LIMIT 0", ())
                if [*found.keys()] == self.names:
                    return
            inspector = inspect(connection)
            try:
                with warnings.catch_warnings(action="ignore"):  # of types that it does not know
                    self.types = {c["name"]: c["type"] for c in inspector.get_columns(*place)}
                    self.primary = inspector.get_pk_constraint(*place)["constrained_columns"]
                    others = inspector.get_indexes(*place) + inspector.get_unique_constraints(
                        *place
                    )
            except NoSuchTableError:
                known = inspector.get_table_names(place[1]) + inspector.get_view_names(place[1])
                raise InputError(
                    f"{self._database} has no table {self._name!r}{nearest(self._name, known)}"
                ) from None
            self.names = [*self.types]
            self.indexed = {*self.primary[:1], *(n for i in others for n in i["column_names"][:1])}
            self.is_view = self._name in inspector.get_view_names(self._schema)

    def select(
        self, names: Sequence[str], clauses: str, *parameters: Any
    ) -> tuple[pl.DataFrame, Sequence[Any]]:
        """Returns the cells as text, and the first column as the database gave it."""
        cells = ", ".join(f"{self._as_text(name)} AS c{n}" for n, name in enumerate(names))
        rows = self.rows(f"SELECT {cells} FROM {self.source} AS t {clauses}", *parameters)
        columns = [*zip(*rows, strict=True)] or [()] * len(names)
        texts = (
            written_out(cells) if self.kind == "sqlite" else pl.Series(cells, dtype=pl.String)
            for cells in columns
        )
        frame = pl.DataFrame(dict(zip(names, texts, strict=True)))
        singles = (column(name) for name in names if self._type_is(name, "mysql", "FLOAT"))
        return frame.with_columns(c.cast(pl.Float32).cast(pl.String) for c in singles), columns[0]

    def rows(self, statement: str, *parameters: Any) -> Sequence[Any]:
        with self._database.connect() as connection:
            driver: Any = connection.connection.driver_connection
            if self.kind == "sqlite":
                driver.text_factory = bytes  # It holds whatever it was given.
            # The driver's own tuples take half the time of SQLAlchemy's rows.
            result: Any = connection.exec_driver_sql(statement, parameters)
            rows: Sequence[Any] = result.cursor.fetchall()
            result.close()
            return rows

    def name(self, column: str) -> str:
        return f"t.{self.quote(column)}"

    def _as_text(self, column: str) -> str:
        name = self.name(column)
        if self.kind != "mysql":
            return name if self.kind == "sqlite" else f"CAST({name} AS text)"
        if self._type_is(column, "mysql", "TIMESTAMP"):
            return f"CONCAT({name}, '{_UTC}')"
        if self.is_binary(column):
            return f"HEX({name})"
        # MySQL would write only six of a FLOAT's digits.
        widened = {"FLOAT": " + 0e0", "BIT": " + 0"}.get(type(self.types[column]).__name__, "")
        return f"CAST({name}{widened} AS CHAR)"

    def is_binary(self, column: str) -> bool:
        try:
            return self.types[column].python_type is bytes
        except NotImplementedError:  # for a type that SQLAlchemy does not know
            return False

    def _type_is(self, column: str, kind: str, name: str) -> bool:
        return (self.kind, type(self.types[column]).__name__) == (kind, name)

    def comparable(self, column: str, cell: Any) -> Any:
        """Converts a selected cell to a value that the database can compare with its column."""
        if isinstance(cell, bytes):
            return cell.decode(errors="replace")
        return cell.removesuffix(_UTC) if self._type_is(column, "mysql", "TIMESTAMP") else cell


class SqlTable:
    """A `FollowedTable` in an SQL database."""

    def __init__(self, database: Database, settings: TableSettings) -> None:
        self._settings, self._relation = settings, Relation(database, settings.table)
        self.refresh()

    def refresh(self, *, fully: bool = False) -> None:
        from sqlalchemy import types

        relation = self._relation
        relation.refresh(fully=fully)
        no_readings = (types.DateTime, types.Date, types.Time, types.Uuid)
        passive = [
            name
            for name, kind in relation.types.items()
            if isinstance(kind, no_readings) or relation.is_binary(name)
        ]
        self.layout = lay_out(self._settings, relation.names, relation.primary, passive)
        self.is_indexed = relation.is_view or self.layout.time in relation.indexed

    def chunks(self, start: Bound, stop: Bound, rows: int) -> Iterator[Chunk]:
        relation, layout, limit = self._relation, self.layout, rows
        time = relation.name(layout.time)
        while True:
            bounds = {f"{time} >= {relation.mark}": start, f"{time} < {relation.mark}": stop}
            bounds = {test: bound for test, bound in bounds.items() if bound is not None}
            tests = [f"{time} IS NOT NULL", *bounds]
            if relation.kind == "sqlite":  # A blob sorts after any text, so it would be met twice.
                tests.append(f"typeof({time}) != 'blob'")
            clauses = f"WHERE {' AND '.join(tests)} ORDER BY {time} LIMIT {limit}"
            cells, raw = relation.select(layout.columns, clauses, *bounds.values())
            times = [*raw] if relation.kind == "postgresql" else self._comparable(raw)
            if len(times) < limit:
                yield Chunk(cells, times, stop)
                return
            # The limit may have cut off other rows of the last time.
            if whole := times.index(times[-1]):
                yield Chunk(cells[:whole], times[:whole], times[-1])
                start = times[-1]
            limit = rows if whole else 2 * limit

    def find(self, identities: Sequence[str]) -> pl.DataFrame:
        relation, marks = self._relation, ", ".join([self._relation.mark] * len(identities))
        clauses = f"WHERE {relation.name(self.layout.identity or '')} IN ({marks})"
        limit = f"LIMIT {2 * len(identities)}"  # in case they are not unique after all
        return relation.select(self.layout.columns, f"{clauses} {limit}", *identities)[0]

    def count_untimed(self) -> int:
        relation = self._relation
        time = relation.name(self.layout.time)
        statement = f"SELECT count(*) FROM {relation.source} AS t WHERE {time} IS NULL"
        return int(relation.rows(statement)[0][0])

    def _comparable(self, times: Sequence[Any]) -> list[Bound]:
        known = {t: self._relation.comparable(self.layout.time, t) for t in set(times)}
        return [*map(known.__getitem__, times)]
