"""What streams say about their columns, and how each stream was read. Both have a history."""

from typing import NamedTuple

from upriver.model.meaning import Traits
from upriver.model.spans import Span


class ColumnHeading(NamedTuple):
    """What a stream says about one track's readings, from a line on until its next heading."""

    stream: int
    track: int
    record: int  # These three are the first reading's under the heading.
    line: int
    time: int
    position: int  # of the column in the file; negative if format 1 did not keep it
    unit: str  # empty if the stream gives none
    serial: str | None
    traits: Traits | None
    # Another workspace sends its values again when their unit changes, so its last unit holds.
    is_relayed: bool


class StreamReading(NamedTuple):
    """How a stream had been read by some commit."""

    format: str
    zones: list[str]
    span: Span  # of a file's readings; that of a live stream is not followed
    is_live: bool
