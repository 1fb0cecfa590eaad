"""Formats that can only be read whole."""

import csv
import io
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import ClassVar

from upriver.decode.decoder import HEAD_BYTES, Block, Content, Decoder, Output, Rejects
from upriver.decode.table.find_clock import NO_TIME_COLUMN
from upriver.decode.table.locate import check_width
from upriver.decode.table.text import TextTable
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.text import MOST_EXPANSION

LARGEST_DOCUMENT = 512 * 2**20
LARGEST_UNPACKED = 2**30

FREE_EXPANSION = _PIECE = 8 * 2**20

Sheet = Iterable[Sequence[str]]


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

    version = 2
    table: ClassVar[type[TextTable]] = TextTable

    @abstractmethod
    def sheets(self, data: bytes) -> Iterator[Sheet]: ...

    def finish(self) -> Output:
        passed, tables, refusals = 0, 0, []
        for data in self._tables():
            rows = data.count(b"\n") - 1
            content = Content(data[:HEAD_BYTES], len(data) <= HEAD_BYTES, partial(_pieces, data))
            try:
                layout = self.table.survey(content, self.settings).layout or {}
            except InputError as error:
                refusals.append(error)
                if rows:
                    cause = f"a sheet that was not read: {error.message}"
                    details = replace(error.details, cause=cause, line=None)
                    yield Rejects(details.message(), [passed + 1])
            else:
                tables += 1
                reader = self.table(layout, self.settings, None)
                for output in chain.from_iterable(map(reader.feed, content.read())):
                    if isinstance(output, Rejects):
                        yield output._replace(positions=[n + passed - 1 for n in output.positions])
                    elif isinstance(output, Block):
                        output.position += passed - 1
                        yield output
            passed += rows
        if not tables:
            # An ambiguous date says more than a sheet of notes without a table.
            refusals.sort(key=lambda error: error.details.code == NO_TIME_COLUMN)
            raise refusals[0] if refusals else InputError("the file holds no table")

    def excerpt(self, content: Content, position: int) -> str:
        rows = (row for sheet in self.sheets(b"".join(content.read())) for row in sheet)
        return next((", ".join(row) for n, row in enumerate(rows, 1) if n == position), "")

    def _tables(self) -> Iterator[bytes]:
        """Yields each sheet as a text table, within a limit: it can be far larger as text."""
        size = 0
        for sheet in self.sheets(bytes(self.data)):
            text = io.TextIOWrapper(table := io.BytesIO(), "utf_8_sig", newline="")
            text.write("sep=\t\n")
            writer = csv.writer(text, delimiter="\t", lineterminator="\n")
            for row in sheet:
                check_width(len(row))
                check_unpacked(size := size + len(row) + sum(map(len, row)), len(self.data))
                writer.writerow([cell and " ".join(cell.splitlines()) for cell in row])
            text.flush()
            yield table.getvalue()


def _pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))
