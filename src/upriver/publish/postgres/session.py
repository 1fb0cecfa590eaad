"""A connection whose transactions work in one schema, and loads frames by COPY."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
from sqlalchemy import Connection, text

from upriver.model.spans import Span
from upriver.model.times import to_datetime
from upriver.publish.postgres import binary

_JSON_ESCAPE = re.compile(r"\\(u0000|.)")
# By default TimescaleDB refuses to change over 100,000 compressed rows. 0 is no limit.
_DECOMPRESSION_LIMIT = "timescaledb.max_tuples_decompressed_per_dml_transaction"
_COPIED_AT_ONCE = 2**14  # rows; the server loads some while the next are written out


def storable(name: str) -> str:
    """Replaces the NUL character, which PostgreSQL's text cannot hold."""
    return name.replace(binary.NUL, binary.REPLACEMENT)


def storable_json(value: object) -> str:
    """Returns a value as JSON without NUL characters."""
    dumped = json.dumps(value, ensure_ascii=False)
    return _JSON_ESCAPE.sub(lambda found: r"\ufffd" if found[1] == "u0000" else found[0], dumped)


class SchemaSession:
    """A connection to one schema."""

    def __init__(self, connection: Connection, schema: str) -> None:
        self.connection, self.schema = connection, schema

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.connection.begin():
            # A plan that was made while a table was empty would scan all that is loaded since.
            self.run(
                f"""SET LOCAL search_path = "{self.schema}";
                    SET LOCAL enable_seqscan = off; SET LOCAL jit = off"""
            )
            if unlimited := self.no_decompression_limit():
                self.run(unlimited)
            yield

    def no_decompression_limit(self) -> str:
        """Returns SQL that lifts TimescaleDB's limit for a transaction, or "" if it has none."""
        if self.one("SELECT current_setting(:name, true)", name=_DECOMPRESSION_LIMIT) is None:
            return ""
        return f"SET LOCAL {_DECOMPRESSION_LIMIT} = 0"

    def run(self, sql: str, **values: Any) -> Any:
        return self.connection.execute(text(sql), values)

    def one(self, sql: str, **values: Any) -> Any:
        """Runs a query, and returns the first value of its first row."""
        return self.run(sql, **values).scalar()

    def run_each(self, sql: str, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self.connection.execute(text(sql), rows)

    def delete(self, table: str, ranges: Sequence[tuple[int, Span]]) -> None:
        """Deletes the rows of some series, in ranges that are exact to the nanosecond."""
        self.run_each(
            f"""DELETE FROM {table} WHERE series = :series AND time BETWEEN :start AND :stop
                AND (time > :start OR nanosecond >= :start_rest)
                AND (time < :stop OR nanosecond < :stop_rest)""",
            [
                {
                    "series": series,
                    "start": to_datetime(span.start),
                    "start_rest": span.start % 1000,
                    "stop": to_datetime(span.stop),
                    "stop_rest": span.stop % 1000,
                }
                for series, span in ranges
            ],
        )

    def copy(self, table: str, frame: pl.DataFrame) -> None:
        """Loads a frame into a table with COPY."""
        if frame.is_empty():
            return
        names = [column.name for column in frame if column.null_count() < frame.height]
        sql = f"COPY {table} ({', '.join(names)}) FROM STDIN (FORMAT binary)"
        driver: Any = self.connection.connection.driver_connection
        with driver.cursor() as cursor, cursor.copy(sql) as copy:
            copy.write(binary.HEADER)
            for part in frame.select(names).iter_slices(_COPIED_AT_ONCE):
                copy.write(binary.rows_of(part))
            copy.write(binary.TRAILER)
