"""What a format must provide, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import polars as pl

from upriver.decode.columns import Columns, Reading
from upriver.model.commits import Json
from upriver.model.descriptions import Doubt, FormatSettings
from upriver.model.errors import ErrorDetails
from upriver.model.meaning import FileStation, Traits
from upriver.model.notes import Note
from upriver.model.readings import Repeats, Track

HEAD_BYTES = 256 * 2**10


class Content(NamedTuple):
    """A stream's bytes so far: its first HEAD_BYTES, and a way to go through all of it."""

    head: bytes
    fits_in_head: bool
    read: Callable[[], Iterator[bytes]]
    is_doubted: bool = False  # Its head has misled before, so a survey must go through all of it.


class OutgrownLayout(Exception):
    """Raised by a decoder that meets bytes which its survey should have seen."""


Origin = Literal["given", "declared", "profile", "inferred"]


@dataclass
class LayoutPart:
    """One thing that was settled in order to read a file, under the name of its setting."""

    setting: str
    value: Any
    origin: Origin


class Survey(NamedTuple):
    """How a stream is laid out. Until it is `settled`, more bytes may change the answer."""

    layout: Json | None  # None while there is nothing to read yet
    settled: bool


@dataclass
class Column:
    """One channel's readings for a block's rows."""

    channel: str
    value: pl.Series
    text: pl.Series | None = None
    present: pl.Series | None = None  # the rows that hold a reading, if not all do
    position: int = 0
    unit: str | None = None
    serial: str | None = None
    source: str = ""
    traits: Traits | None = None  # what the file says that its values are
    words: pl.Series | None = None  # what the source says of each reading, such as `<` or `bad`


@dataclass
class Block:
    """Rows in file order, with their times as the clock wrote them."""

    written: pl.Series
    position: pl.Series
    columns: list[Column]
    offset: pl.Series | None = None  # from UTC, where a row states its own
    zone: str | None = None  # stated by the file
    likely_zone: str | None = None  # suggested by the file; a rule's zone comes first
    device: str | None = None  # if not the stream's
    sequence: str = ""  # rows of one sequence follow each other in time
    newest_first: bool = False
    undated: bool = False  # `written` is a time of day
    # `written` counts from 1 January; for months and days, as in a leap year.
    yearless: Literal["day_of_year", "month"] | None = None
    start: int | None = None  # the date that the file gives for such rows
    unordered: bool = False  # The rows' order does not tell the passes of a repeated hour apart.
    withdraws: bool = False  # These times no longer have the readings that earlier records gave.
    repeats: Repeats | None = None  # if not the decoder's
    arrivals: pl.Series | None = None  # of live rows. One without a time has this as `written`.
    is_sent_at_once: bool = False  # so that a row whose zone is unknown can take its arrival
    suspected_codes: Sequence[float] = ()  # to ask about, if any reading has one
    sheet: str | None = None  # the name of the workbook's sheet that the rows are from
    has_short_years: bool = False  # Their century is inferred.
    table: str | None = None  # the logger's own name for the table that the rows are from


class Rejects(NamedTuple):
    """Lines, rows or cells that gave no reading. Their bytes stay in the journal."""

    cause: str
    positions: list[int]
    are_lost_rows: bool = False  # whole rows that held values, as against cells or remarks


class Readings(NamedTuple):
    """Readings of any tracks, in stream order, as (position, time in UTC, track, value).

    A track with an empty device is the stream's own. A value is a finite number, None for
    missing, or text; JSON is text that starts with JSON_MARK.
    """

    rows: list[Reading] | Columns
    # Only for values that another workspace has already judged: each row's flag and note.
    flags: list[int] | None = None
    notes: list[Note] | None = None
    units: dict[Track, str | None] | None = None  # in place of the decoder's `unit`
    traits: dict[Track, Traits | None] | None = None

    def columns(self) -> Columns:
        """Returns the rows as arrays. There must be at least one."""
        return self.rows if isinstance(self.rows, Columns) else Columns.of(self.rows)


Output = Iterator[Block | Readings | Rejects]


class Decoder(ABC):
    """Reads one stream. Where the stream is cut into pieces must not change what comes out."""

    version: ClassVar[int] = 1  # Raise it when readings change; streams are then decoded again.
    position_name: ClassVar[str] = "line"
    is_verbatim: ClassVar[bool] = True  # whether an excerpt is the file's own text or bytes
    repeats: ClassVar[Repeats] = Repeats.CONFLICT
    # Where several collectors feed one series, as on a vessel, their names tell the sources apart.
    one_of_several: ClassVar[bool] = False
    # Whether columns may be of Campbell's type FP2, which holds 7999 for any larger number.
    has_fp2: ClassVar[bool] = False
    # Whether a time ends the interval that its readings sum up, so midnight's belong to yesterday.
    ends_interval: ClassVar[bool] = False
    # Whether its layout is inferred, so that a file's result has to pass `checking.check`.
    is_checked: ClassVar[bool] = False
    ruled_out: ClassVar[tuple[Doubt, ...]] = ()  # the misreadings that its header excludes
    # Whether it takes over files that release 0.1.0 read as plain tables. Their owners' rules may
    # already do what it does, such as applying a multiplier.
    takes_older_files: ClassVar[bool] = True
    may_use_arrival: ClassVar[bool] = False  # whether what a file holds can be dated by its arrival

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        self.layout = layout
        self.settings = settings
        self.arrival = 0  # of the record that is being fed
        self.may_continue = False  # whether the file may have been taken while it was written
        self.may_outgrow = False  # whether the layout is from the head alone, and can be revised

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        """Tells whether a file's first bytes show this format. Otherwise it has to be named."""
        return False

    @classmethod
    def claims_name(cls, file: str) -> bool:
        """Tells whether a file of this name is in this format even if its content is unknown."""
        return False

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        """Works out a stream's layout. Raises InputError if these settings cannot read it."""
        return Survey({}, settled=True)

    @classmethod
    def with_defaults(cls, layout: Json) -> Json:
        """Gives a stored layout the defaults of the fields that have been added since."""
        return layout

    @classmethod
    def station(cls, head: bytes) -> FileStation | None:
        """Returns the logger that wrote a file, if it is in this format and its header says."""
        return None

    @classmethod
    def traits(cls, channel: str) -> Traits | None:
        """Returns what the format's own schema says that a channel's values are."""
        return None

    @classmethod
    def assumption(cls, state: Json | None, settings: FormatSettings) -> ErrorDetails | None:
        """Says what it assumed of a stream's readings, if it made them suspect for that."""
        return None

    @abstractmethod
    def feed(self, data: bytes) -> Output:
        """Reads what these bytes complete. InputError here fails the whole stream."""

    def state(self) -> Json | None:
        """Returns what a later decoder needs to carry on from here, or None to start again."""
        return None

    def finish(self) -> Output:
        """Reads what is left as if the stream ended here. More bytes withdraw these readings."""
        yield from ()

    def unit(self, channel: str) -> str | None:
        """Returns the unit of a channel that came in Readings."""
        return None

    def layout_parts(self) -> list[LayoutPart]:
        """Lists what was settled in order to read the stream, once it has given a block."""
        return []

    @abstractmethod
    def excerpt(self, content: Content, position: int) -> str:
        """Returns the line or row at a position, for a person to read."""

    def place(self, content: Content, position: int) -> str:
        """Says where in the file a person finds that excerpt."""
        return f"{self.position_name} {position}"
