"""Formats that can only be read whole."""

import csv
import io
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from typing import ClassVar, NamedTuple

from upriver.decode.decoder import HEAD_BYTES, Block, Content, Decoder, LayoutPart, Output, Rejects
from upriver.decode.identities import SHEET
from upriver.decode.table.find_clock import NO_TIME_COLUMN
from upriver.decode.table.found import is_value
from upriver.decode.table.locate import check_width
from upriver.decode.table.profile import UNKNOWN, Profile
from upriver.decode.table.text import TextTable
from upriver.decode.table.time_names import TIME_NAME
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.text import MOST_EXPANSION

LARGEST_DOCUMENT = 512 * 2**20
LARGEST_UNPACKED = 2**30

FREE_EXPANSION = _PIECE = 8 * 2**20

_FEWEST_SETTINGS = 5
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?")
_OF_COLUMNS = ("device_column", "channel_column")
_NO_TABLE, _NO_SHEET = "the file holds no table", "the file has no sheet of that name"
_AS_WRITTEN = {"encoding": "utf_8", "separator": "\t"}  # of the text that a sheet becomes


class Sheet(NamedTuple):
    """Rows of cells, and what the document around them says of their layout."""

    rows: Iterable[Sequence[str]]
    declared: Profile = UNKNOWN
    name: str | None = None


def check_unpacked(unpacked: int, size: int) -> None:
    """Raises if a file of `size` bytes unpacks to too much."""
    if unpacked > LARGEST_UNPACKED:
        raise InputError("the file unpacks to more than the limit of 1 GiB; save it as CSV")
    if unpacked > size * MOST_EXPANSION + FREE_EXPANSION:
        raise InputError(
            f"the file unpacks to more than the limit of {MOST_EXPANSION} times its size; "
            "save it as CSV"
        )


class WholeFile(Decoder):
    """The base of formats that collect all their bytes, for `finish` to read."""

    position_name = "row"
    is_verbatim = False
    version = 2
    is_checked = True

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        self.data = bytearray()

    def feed(self, data: bytes) -> Output:
        self.data += data
        if len(self.data) > LARGEST_DOCUMENT:
            raise InputError("the file is larger than this format's limit of 512 MiB")
        yield from ()


class Document(WholeFile):
    """The base of formats whose sheets are read as text tables. Rows count on across sheets."""

    table: ClassVar[type[TextTable]] = TextTable
    _first: TextTable | None = None  # the reader of the first sheet that holds a table

    @abstractmethod
    def sheets(self, data: bytes) -> Iterator[Sheet]: ...

    def finish(self) -> Output:
        passed, refusals, spellings = 0, [], dict[str, str]()
        settings, kept = self._within_sheets(), (self.settings.keep_rows or {}).get(SHEET)
        for data, (_, declared, name) in self.tables():
            rows, read = data.count(b"\n"), partial(_pieces, data)
            if kept and name not in kept:
                yield Rejects(f"the sheet {name!r}, which is left out", [passed + 1])
                passed += rows
                continue
            content = Content(
                data[:HEAD_BYTES], len(data) <= HEAD_BYTES, read, not self.may_outgrow
            )
            try:
                if name:
                    _refuse_remarks(content, settings)
                layout = self.table.survey(content, settings, declared).layout or {}
            except InputError as error:
                refusals.append(error)
                if rows:
                    cause = f"a sheet that was not read: {error.message}"
                    details = replace(error.details, cause=cause, line=None)
                    # Notes have no time. Any other sheet holds rows that are lost.
                    is_table = error.details.code != NO_TIME_COLUMN
                    lines = range(passed + 1, passed + 1 + (rows if is_table else 1))
                    yield Rejects(details.message(), [*lines], is_table)
            else:
                reader = self.table(layout, settings, None)
                reader.may_outgrow, self._first = self.may_outgrow, self._first or reader
                reader.is_sheet = bool(name) and not settings.is_unchecked
                for output in chain.from_iterable(map(reader.feed, content.read())):
                    if isinstance(output, Rejects):
                        yield output._replace(positions=[n + passed for n in output.positions])
                    elif isinstance(output, Block):
                        output.position += passed
                        if name and not settings.is_unchecked:
                            _spell_alike(output, spellings)
                        yield self._of_sheet(output, name)
            passed += rows
        if not self._first:
            # An ambiguous date says more than a sheet of notes without a table.
            refusals.sort(key=lambda error: error.details.code == NO_TIME_COLUMN)
            raise refusals[0] if refusals else InputError(_NO_SHEET if kept else _NO_TABLE)

    def _within_sheets(self) -> FormatSettings:
        """Returns the settings for each sheet's own table."""
        settings = self.settings
        own: Json = {key: None for key in _OF_COLUMNS if getattr(settings, key) == SHEET}
        kept = {key: cells for key, cells in (settings.keep_rows or {}).items() if key != SHEET}
        return settings.model_copy(update=own | _AS_WRITTEN | {"keep_rows": kept or None})

    def _of_sheet(self, block: Block, name: str | None) -> Block:
        """Keeps a sheet's readings apart from the others', if the settings ask for that."""
        block.sheet = name
        if SHEET in (self.settings.device_column, self.settings.channel_column):
            if not name:
                raise InputError(f"there is no column {SHEET!r}")
            block.sequence += f" of {name}"
        if self.settings.device_column == SHEET:
            block.device = name
        for column in block.columns if self.settings.channel_column == SHEET else ():
            column.channel += f"_{name}"
        return block

    def layout_parts(self) -> list[LayoutPart]:
        parts = self._first.layout_parts() if self._first else []
        return [part for part in parts if part.setting not in _AS_WRITTEN]

    def excerpt(self, content: Content, position: int) -> str:
        rows = (row for sheet in self.sheets(b"".join(content.read())) for row in sheet.rows)
        return next((", ".join(row) for n, row in enumerate(rows, 1) if n == position), "")

    def tables(self) -> Iterator[tuple[bytes, Sheet]]:
        """Yields each sheet as a text table, within a limit: it can be far larger as text."""
        size = 0
        for sheet in self.sheets(bytes(self.data)):
            text = io.TextIOWrapper(table := io.BytesIO(), "utf_8", newline="")
            writer = csv.writer(text, delimiter="\t", lineterminator="\n")
            for row in sheet.rows:
                check_width(len(row))
                check_unpacked(size := size + len(row) + sum(map(len, row)), len(self.data))
                writer.writerow([cell and " ".join(cell.splitlines()) for cell in row])
            text.flush()
            declared = sheet.declared
            if self.settings.is_unchecked:  # Its owner may have written rules that do the same.
                declared = Profile(header_rows=declared.header_rows)
            yield table.getvalue(), Sheet((), declared, sheet.name)


def _refuse_remarks(sheet: Content, settings: FormatSettings) -> None:
    """Raises if a sheet lists settings and then, with no heading, remarks at times of day."""
    is_given = settings.time_column or settings.columns or settings.header_rows
    if is_given or settings.is_unchecked or not sheet.fits_in_head:
        return
    lines = (line.rstrip("\t") for line in sheet.head.decode().split("\n"))
    rows = [line.partition("\t")[::2] for line in lines if line]
    labels = [*takewhile(lambda cell: cell[:1].isalpha(), (label for label, _ in rows))]
    remarks = rows[len(labels) :]
    if len(labels) < _FEWEST_SETTINGS or not remarks or any(map(TIME_NAME.search, labels[-3:])):
        return
    if all(
        _TIME_OF_DAY.fullmatch(time) and not any(map(is_value, words.split("\t")))
        for time, words in remarks
    ):
        raise InputError(
            "the sheet holds only settings and remarks",
            code=NO_TIME_COLUMN,
            advice="if it is a table, name its columns with {columns}",
            setting="columns",
        )


def _spell_alike(block: Block, spellings: dict[str, str]) -> None:
    """Gives a column an earlier sheet's name for it, if only spaces and capitals differ."""
    names = {column.channel for column in block.columns}
    for column in block.columns:
        name, bracket, unit = column.channel.replace(" ", "").partition("(")
        letters = (name.lower() if len(name) > 3 else name) + bracket + unit  # `t` is not `T`.
        first = spellings.setdefault(letters, column.channel)
        column.channel = column.channel if first in names else first
        names.add(column.channel)


def _pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))
