"""Which records were erased, by whom and why, and how far the work after each erasure has come."""

from enum import IntEnum
from typing import NamedTuple

from upriver.model.errors import ErasedError
from upriver.model.records import Record
from upriver.model.times import format_time
from upriver.store.database import StoreDatabase


class Stage(IntEnum):
    """How far an erasure has come."""

    COMMITTED = 0  # The journal and the present values lack the records.
    SCRUBBED = 1  # So does the history.
    FINISHED = 2  # So do the files, caches and objects.


class ErasedFile(NamedTuple):
    """An erased file, as it is known if it arrives again."""

    record: int
    size: int
    sha256: bytes
    may_have_grown: bool


class Erasures:
    """The tables of erasures and of erased records."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database

    def begin(self, commit: int) -> None:
        self._database.insert("erasures", "commit_id, stage", (commit, Stage.COMMITTED))

    def add_message(self, commit: int, record: Record) -> None:
        self._add(commit, record, record.size, None, False)

    def add_file(self, commit: int, record: Record, size: int, *, may_have_grown: bool) -> None:
        """Notes a part of a file, which was `size` bytes long when that had arrived."""
        self._add(commit, record, size, record.stream_sha256, may_have_grown)

    def advance(self, commit: int, stage: Stage) -> None:
        sql = "UPDATE erasures SET stage = max(stage, ?) WHERE commit_id = ?"
        self._database.run(sql, stage, commit)

    def unfinished(self) -> dict[int, Stage]:
        sql = "SELECT commit_id, stage FROM erasures WHERE stage < ? ORDER BY commit_id"
        return {commit: Stage(stage) for commit, stage in self._database.rows(sql, Stage.FINISHED)}

    def latest(self) -> int:
        """Returns the last commit that erased anything, or 0."""
        return self._database.one("SELECT max(commit_id) FROM erasures") or 0

    def version(self) -> int:
        """Returns a number that goes up with each erasure, and with each stage of its work."""
        return self._database.one("SELECT sum(stage + 1) FROM erasures") or 0

    def records_of(self, commit: int) -> list[int]:
        sql = "SELECT record FROM erased_records WHERE commit_id = ? ORDER BY record"
        return [record for (record,) in self._database.rows(sql, commit)]

    def streams_of(self, commit: int) -> set[int]:
        sql = "SELECT stream FROM erased_records WHERE commit_id = ?"
        return {stream for (stream,) in self._database.rows(sql, commit)}

    def commit_of(self, record: int) -> int | None:
        """Returns the commit that erased a record, if one did."""
        sql = "SELECT commit_id FROM erased_records WHERE record = ?"
        commit: int | None = self._database.one(sql, record)
        return commit

    def message_bytes(self, stream: int) -> int:
        """Counts the bytes that were erased from a stream of messages."""
        sql = "SELECT sum(size) FROM erased_records WHERE stream = ?"
        return self._database.one(sql, stream) or 0

    def files_of(self, device: str) -> list[ErasedFile]:
        sql = """SELECT record, erased.size, sha256, may_have_grown FROM erased_records erased
                 CROSS JOIN streams ON streams.id = stream WHERE sha256 NOT NULL AND device = ?"""
        return [*map(ErasedFile._make, self._database.rows(sql, device))]

    def let_in(self, record: int) -> None:
        """Lets an erased file be stored again."""
        self._database.run("UPDATE erased_records SET sha256 = NULL WHERE record = ?", record)

    def describe(self, record: int) -> str:
        """Says who erased a record, when and why."""
        sql = """SELECT id, time, author, summary FROM commits
                 WHERE id = (SELECT commit_id FROM erased_records WHERE record = ?)"""
        [(commit, time, author, summary)] = self._database.rows(sql, record)
        return f"commit {commit}, by {author} on {format_time(time)[:10]}, {summary}"

    def refuse(self, record: int) -> None:
        """Raises if a record was erased."""
        if self.commit_of(record):
            raise ErasedError(f"record {record} is gone: {self.describe(record)}", code="erased")

    def _add(self, commit: int, record: Record, *about: object) -> None:
        columns = "record, stream, commit_id, size, sha256, may_have_grown"
        row = record.number, record.stream, commit, *about
        self._database.insert("erased_records", columns, row)
