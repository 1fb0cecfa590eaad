"""The state that is stored with a stream's readings."""

from dataclasses import asdict, dataclass, field
from typing import Any

from upriver.model.decodings import Decoding
from upriver.model.errors import DetailedMessage, ErrorDetails

TEXT_ONLY = "text_only"  # the code of an error that release 0.1.0 stored, without its details

_EXAMPLES = 10
_MOST_CAUSES = 100

Tally = dict[str, tuple[int, list[int]]]
"""For each cause of rejection, how often it happened and the first positions."""


@dataclass
class StreamState:
    """What is kept with a stream's readings, to carry on from them."""

    format: str | None = None
    layout: dict[str, Any] | None = None
    settled: bool = False
    decoder: dict[str, Any] | None = None
    folds: dict[str, tuple[int, bool]] = field(default_factory=dict)
    days: dict[str, tuple[int, int]] = field(default_factory=dict)
    positions: int = 0  # how many a stream of messages has used
    written: tuple[int, int] | None = None
    needs_zone: bool = False  # whether any time came without one; with an error, whether that is it
    may_continue: bool = False  # whether its last record may have been taken in mid-write
    rejects: Tally = field(default_factory=dict)
    # What the unterminated end gave, which more bytes withdraw.
    end_position: int | None = None
    end_spans: list[tuple[int, int, int]] = field(default_factory=list)
    end_rejects: Tally = field(default_factory=dict)
    error_line: int | None = None
    read_through: int | None = None  # with an error, the last record whose readings are stored
    columns_wanted: int | None = None  # for a table without a header
    typical_cells: list[float | str | None] = field(default_factory=list)  # of such a table
    is_doubted: bool = False  # whether it has outgrown a layout that was made from its head
    has_stated_zone: bool = False  # whether its header states an offset from UTC
    findings: dict[str, Any] = field(default_factory=dict)  # the fields of `checking.Findings`
    error_details: dict[str, Any] | None = None
    reject_details: dict[str, dict[str, Any]] = field(default_factory=dict)  # by cause, if any
    # Of files only, without an unterminated end: the last position of each sort of row.
    last_read_row: int = 0
    last_lost_row: int = 0
    # Of live messages only.
    last_arrival: int | None = None  # the highest that the decoder was given, as it was stamped
    last_reading: int | None = None  # the last record that gave one
    last_refused: int = 0  # the last record that gave a reject,
    last_reject: str | None = None  # and its cause

    def add_rejects(self, tally: Tally, cause: str, positions: list[int]) -> None:
        """Counts rejects in one of this state's tallies, and keeps their cause's details."""
        count_rejects(tally, cause, len(positions), positions)
        if (
            isinstance(cause, DetailedMessage)
            and cause in tally
            and cause not in self.reject_details
        ):
            self.reject_details[cause] = asdict(cause.details)

    def reject(self, cause: str) -> ErrorDetails:
        """Returns the details of a cause in the tallies."""
        return ErrorDetails(**self.reject_details.get(cause, {"cause": cause}))

    def all_rejects(self) -> Tally:
        """Returns the rejects of the whole stream, with those of its unterminated end."""
        tally = dict(self.rejects)
        for cause, (count, positions) in self.end_rejects.items():
            count_rejects(tally, cause, count, positions)
        return tally


def error_of(decoding: Decoding) -> ErrorDetails:
    """Returns why a stream's decoding failed."""
    if details := decoding.progress.get("error_details"):
        return ErrorDetails(**details)
    return ErrorDetails(decoding.error or "", TEXT_ONLY, line=decoding.progress.get("error_line"))


def read_through(decoding: Decoding) -> int:
    """Returns the last record of a stream that was read, or 0."""
    if decoding.error:
        return int(decoding.progress.get("read_through") or 0)
    return decoding.through_record


def count_rejects(tally: Tally, cause: str, count: int, positions: list[int]) -> None:
    """Adds to a tally. Causes past the hundredth are counted together."""
    if cause not in tally and len(tally) >= _MOST_CAUSES:
        cause = "other causes"
    before, examples = tally.get(cause, (0, []))
    tally[cause] = (before + count, sorted([*examples, *positions[:_EXAMPLES]])[:_EXAMPLES])
