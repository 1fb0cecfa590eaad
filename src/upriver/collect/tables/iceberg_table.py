"""Reading one snapshot of an Iceberg table in order of time, which its files need not have."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import pyarrow as pa

from upriver.clients.iceberg import IcebergError, IcebergKeys
from upriver.collect.tables.settings import TableSettings
from upriver.collect.tables.table import Bound, Chunk, lay_out
from upriver.model.errors import InputError
from upriver.model.spans import ALWAYS, Span, union
from upriver.model.table_rows import as_cell, column

if TYPE_CHECKING:
    from pyiceberg.expressions import BooleanExpression
    from pyiceberg.table import DataScan

_SAMPLES_A_CHUNK = 256
_DATES = ("timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns", "date")

Files = dict[tuple[str, ...], Span]
"""The times in each data file, by its path and those of the files that delete rows of it."""


class IcebergTable:
    """A `FollowedTable` in Iceberg, read at one snapshot."""

    def __init__(self, settings: TableSettings, keys: IcebergKeys, folder: Path) -> None:
        self._settings, self._keys, self._folder = settings, keys, folder
        self._snapshot: int | None = None
        self._files: Files = {}
        self.untimed = 0
        self.refresh()
        self._lay_out()

    def refresh(self) -> None:
        with self._keys.connect(self._folder) as catalog:
            self._table = catalog.load_table(self._keys.table)

    def snapshots_after(self, known: int | None) -> list[int]:
        """Lists the snapshots after a known one, oldest first.

        Lists only the current one if the history between them has expired or been rolled back.
        """
        from pyiceberg.table.snapshots import Operation, ancestors_of

        chain: list[int] = []
        for snapshot in ancestors_of(self._table.current_snapshot(), self._table.metadata):
            if snapshot.snapshot_id == known:
                return chain[::-1]
            # An overwrite may come as a delete and an append, with nothing meant in between.
            is_intermediate = snapshot.summary and snapshot.summary.operation == Operation.DELETE
            chain += [] if chain and is_intermediate else [snapshot.snapshot_id]
        return chain[:1]

    def move(self, known: int | None, snapshot: int) -> list[Span]:
        """Makes a snapshot the one that is read. Returns where it may differ from the known one."""
        with self._explained():
            before = self._files if known == self._snapshot else None
            is_kept = known is not None and self._table.snapshot_by_id(known)
            self._snapshot = snapshot
            self._lay_out()
            if is_kept and before is None:
                before = self._plan(known)
            self._files = self._plan(snapshot)
        if known is None or before is None:
            self._arrived = [ALWAYS]
            return [ALWAYS]
        self._arrived = union(self._files[files] for files in self._files.keys() - before.keys())
        either = before | self._files
        return [either[files] for files in before.keys() ^ self._files.keys()]

    def chunks(self, start: Bound, stop: Bound, rows: int) -> Iterator[Chunk]:
        time, step = self.layout.time, rows // _SAMPLES_A_CHUNK + 1
        with self._explained():
            samples, passed = [np.empty(0, np.int64)], 0
            for batch in self._scan(self._between(start, stop), [time]).to_arrow_batch_reader():
                samples.append(_ticks(batch[0]).to_numpy()[-passed % step :: step].copy())
                passed += len(batch)
            ordered = np.sort(np.concatenate(samples))
            cuts = np.unique(ordered[:: _SAMPLES_A_CHUNK if step > 1 else rows])[1:].tolist()
            for first, last in pairwise([start, *cuts, stop]):
                found = self._scan(self._between(first, last), self.layout.columns).to_arrow()
                times = _ticks(found[time])
                yield Chunk(as_text(found)[times.arg_sort()], times.sort().to_list(), last)

    def find(self, identities: Sequence[str]) -> pl.DataFrame:
        """Finds rows by identity in the new files, which hold any row that has moved.

        It filters after reading, since PyArrow cannot filter by UUID as it reads.
        """
        names, identity = self.layout.columns, self.layout.identity or ""
        found = [pl.DataFrame(schema=dict.fromkeys(names, pl.String))]
        with self._explained():
            for span in self._arrived:
                chosen = self._between(*((None, None) if span == ALWAYS else span))
                for batch in self._scan(chosen, names).to_arrow_batch_reader():
                    cells = as_text(pa.Table.from_batches([batch])).select(map(column, names))
                    found.append(cells.filter(column(identity).is_in(identities)))
        return pl.concat(found)

    def _lay_out(self) -> None:
        schema = self._table.scan(snapshot_id=self._snapshot).projection()
        kinds = {field.name: str(field.field_type) for field in schema.fields}
        passive = [
            name for name, kind in kinds.items() if kind in (*_DATES, "time", "uuid", "binary")
        ]
        primary = sorted(schema.identifier_field_names())
        self.layout = lay_out(self._settings, [*kinds], primary, passive)
        self._time_field = schema.find_field(self.layout.time)
        if (kind := kinds[self.layout.time]) not in (*_DATES, "int", "long"):
            raise InputError(f"{self.layout.time} is a {kind}, not a timestamp, date or integer")

    def _plan(self, snapshot: int | None) -> Files:
        from pyiceberg.conversions import from_bytes

        field: Any = self._time_field
        files, self.untimed = {}, 0
        for task in self._table.scan(snapshot_id=snapshot).plan_files():
            file = task.file
            ends = [(b or {}).get(field.field_id) for b in (file.lower_bounds, file.upper_bounds)]
            times: list[Any] = [from_bytes(field.field_type, end) for end in ends if end]
            paths = file.file_path, *sorted(other.file_path for other in task.delete_files)
            files[paths] = Span(times[0], times[1] + 1) if len(times) == 2 else ALWAYS
            self.untimed += (file.null_value_counts or {}).get(field.field_id, 0)
        return files

    def _between(self, start: Bound, stop: Bound) -> "BooleanExpression":
        from pyiceberg import expressions

        tests: Any = expressions  # Their constructors take more than they declare.
        time = self.layout.time
        chosen: BooleanExpression = tests.NotNull(time)
        for test, bound in ((tests.GreaterThanOrEqual, start), (tests.LessThan, stop)):
            chosen = chosen if bound is None else tests.And(chosen, test(time, bound))
        return chosen

    def _scan(self, chosen: "BooleanExpression", names: Sequence[str]) -> "DataScan":
        return self._table.scan(chosen, tuple(names), snapshot_id=self._snapshot)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, NotImplementedError, pa.ArrowException) as error:
            message = str(error).strip().partition("\n")[0]
            raise IcebergError(f"the Iceberg table {self._keys.table}: {message}") from None


def as_text(rows: pa.Table) -> pl.DataFrame:
    """Converts every cell to text."""
    uuids = [f.name for f in rows.schema if f.type in (pa.uuid(), pa.binary(16))]
    plain = [pa.field(f.name, pa.binary(16)) if f.name in uuids else f for f in rows.schema]
    frame = pl.DataFrame(rows.cast(pa.schema(plain)))
    frame = frame.select(
        as_cell(name, kind).cast(pl.String).alias(name) for name, kind in frame.schema.items()
    )
    dashes = r"^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-"
    return frame.with_columns(column(name).str.replace(*dashes) for name in uuids)


def _ticks(times: Any) -> pl.Series:
    """Returns times as Iceberg counts them: days, microseconds, nanoseconds or plain integers."""
    return pl.Series(times).to_physical().cast(pl.Int64)
