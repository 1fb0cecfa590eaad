"""What is kept with a stream's readings."""

from dataclasses import dataclass, field
from typing import Any

from upriver.model.decodings import Decoding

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

    def all_rejects(self) -> Tally:
        tally = dict(self.rejects)
        for cause, (count, positions) in self.end_rejects.items():
            count_rejects(tally, cause, count, positions)
        return tally


def read_through(decoding: Decoding) -> int:
    """The last record of a stream that was read, or 0."""
    if decoding.error:
        return int(decoding.progress.get("read_through") or 0)
    return decoding.through_record


def count_rejects(tally: Tally, cause: str, count: int, positions: list[int]) -> None:
    if cause not in tally and len(tally) >= _MOST_CAUSES:
        cause = "other causes"
    before, examples = tally.get(cause, (0, []))
    tally[cause] = (before + count, sorted([*examples, *positions[:_EXAMPLES]])[:_EXAMPLES])
