"""Changes a table atomically, by whole files, so that every query engine can read it."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from uuid import uuid4

import polars as pl
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import parquet_file_to_data_file, schema_to_pyarrow
from pyiceberg.manifest import DataFile, ManifestContent
from pyiceberg.table import Table

from upriver.model.approvals import PROVISIONAL
from upriver.publish.iceberg.expiring import expire_snapshots

FILE_ROWS = 2**19
SMALL_FILES = 24  # are merged, once there are so many
_FILE_BYTES = 2**26  # before compression
_GROUP_ROWS = 2**17
MOST_MANIFESTS = 50  # A table with this many has them merged.

Kept = Callable[[pl.DataFrame], pl.Series]


class Rewrite:
    """One change to a table. Readers see nothing of it until `commit`."""

    def __init__(self, table: Table) -> None:
        self._table, self._schema = table, schema_to_pyarrow(table.schema())
        self._held: list[pl.DataFrame] = []
        self._added: list[DataFile] = []
        self._removed: set[DataFile] = set()
        snapshot = table.current_snapshot()
        self._manifests = snapshot.manifests(table.io) if snapshot else []
        self.files = [
            entry.data_file
            for manifest in self._manifests
            if manifest.content == ManifestContent.DATA
            for entry in manifest.fetch_manifest_entry(table.io)
        ]

    @property
    def is_empty(self) -> bool:
        return not (self._held or self._added or self._removed)

    def add(self, frame: pl.DataFrame) -> None:
        if "qualifiers" in self._schema.names and "qualifiers" not in frame:  # an older file's rows
            grade, approval = pl.lit(None, pl.String), pl.lit(PROVISIONAL)
            frame = frame.with_columns(qualifiers=pl.col("code"), grade=grade, approval=approval)
        if frame.height:
            self._held.append(frame.select(self._schema.names))
        rows = sum(held.height for held in self._held)
        if rows >= FILE_ROWS or sum(held.estimated_size() for held in self._held) >= _FILE_BYTES:
            self._flush()

    def clear(self) -> None:
        """Removes all the rows that the table had."""
        self._removed.update(self.files)

    def filter(self, files: Sequence[DataFile], columns: list[str], kept: Kept) -> None:
        """Rewrites those of the files in which `kept`, judging by some columns, drops a row."""
        # With new rows joined to old ones, a live series' file would be rewritten ever larger.
        self._flush()
        for file in files:
            if not all(kept(frame).all() for frame in self._read(file, columns)):
                self._removed.add(file)
                for frame in self._read(file):
                    self.add(frame.filter(kept(frame)))

    def finish(self) -> int:
        """Writes the last files, and returns how many rows the table will have."""
        self._flush()
        staying = [file for file in self.files if file not in self._removed]
        small = [file for file in staying if file.record_count < FILE_ROWS // 4]
        if len(small) >= SMALL_FILES:
            for file in small:
                self._removed.add(file)
                for frame in self._read(file):
                    self.add(frame)
            self._flush()
        return sum(f.record_count for f in (*staying, *self._added) if f not in self._removed)

    def commit(self, summary: dict[str, str], properties: dict[str, str]) -> None:
        """Makes the change visible, as one snapshot. Call `finish` first."""
        with self._table.transaction() as transaction:
            update = transaction.update_snapshot(summary)
            with update.overwrite() if self._removed else update.merge_append() as snapshot:
                for file in self._removed:
                    snapshot.delete_data_file(file)
                for file in self._added:
                    snapshot.append_data_file(file)
            if self._removed and len(self._manifests) >= MOST_MANIFESTS:
                update.merge_append().commit()  # Only an append merges manifests.
            transaction.set_properties(properties)
        expire_snapshots(self._table)

    def abandon(self) -> None:
        """Deletes the new files. Never call it after `commit`, which may succeed and yet raise."""
        for file in self._added:
            with suppress(OSError):
                self._table.io.delete(file.file_path)

    def _read(self, file: DataFile, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        with self._table.io.new_input(file.file_path).open() as stream:
            for batch in pq.ParquetFile(stream).iter_batches(_GROUP_ROWS, columns=columns):
                yield pl.DataFrame(batch)

    def _flush(self) -> None:
        if not self._held:
            return
        table, data = self._table, io.BytesIO()
        # Times rise steadily, and a dictionary would hold every one of them.
        steady = [name for name in self._schema.names if name == "time"]
        with pq.ParquetWriter(
            data,
            self._schema,
            compression="zstd",
            use_dictionary=[name for name in self._schema.names if name not in steady],
        ) as writer:
            for frame in pl.concat(self._held).iter_slices(_GROUP_ROWS):
                writer.write_table(frame.to_arrow().cast(self._schema))
        path = table.location_provider().new_data_location(f"{uuid4()}.parquet")
        with table.io.new_output(path).create(overwrite=True) as stream:
            stream.write(data.getvalue())
        self._added.append(parquet_file_to_data_file(table.io, table.metadata, path))
        self._held = []
