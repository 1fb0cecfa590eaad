"""OpenDocument spreadsheets, as LibreOffice saves them.

They are read here, because the libraries for them expand repeated rows and cells before any limit
can be checked, and an ordinary sheet ends with a million repeats.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import repeat
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from upriver.decode.document import Document, Sheet, check_unpacked
from upriver.decode.table.locate import check_width
from upriver.decode.xlsx import MOST_ROWS, ZIP_METHODS
from upriver.model.errors import InputError

_MEDIA_TYPE = b"application/vnd.oasis.opendocument.spreadsheet"
_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text")
)
_CELLS = (f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell")
_DURATION = re.compile(r"PT(\d+)H(\d+)M(\d+)(\.\d+)?S")

Repeated = tuple[list[str], int]  # a row's cells, and how many times it stands there


class OpenDocument(Document):
    """Reads the sheets of an `.ods` file."""

    version = 1

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(b"PK\x03\x04") and _MEDIA_TYPE in head[:256]

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        try:
            for name, rows in _tables(data):
                repeated = (cells for row, count in rows for cells in repeat(row, count))
                yield Sheet(repeated, name=name)
        except (
            zipfile.BadZipFile, zlib.error, ElementTree.ParseError, EOFError, LookupError,
            RuntimeError, ValueError,
        ) as error:  # fmt: skip
            if isinstance(error, InputError):
                raise
            cause = f"this OpenDocument file is damaged or has a password ({error!s:.200})"
            raise InputError(cause) from error


def _tables(data: bytes) -> Iterator[tuple[str | None, list[Repeated]]]:
    """Yields each sheet's name and rows, without the blank ones at its end."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entry = archive.getinfo("content.xml")
        if entry.compress_type not in ZIP_METHODS:
            raise ValueError("an unusual compression")
        check_unpacked(entry.file_size, len(data))
        rows: list[Repeated] = []
        cells = held = 0  # `held` counts the tags outside finished rows, which stay in memory.
        for _, element in ElementTree.iterparse(archive.open(entry)):
            held += 1
            if len(rows) > MOST_ROWS or held > MOST_ROWS:
                raise InputError(f"a sheet has more than the limit of {MOST_ROWS:,} rows or tags")
            if element.tag == f"{_TABLE}table-row":
                rows.append((_row(element), _repeats(element, "rows")))
                check_unpacked(cells := cells + len(rows[-1][0]), len(data))
                held -= sum(1 for _ in element.iter())
                element.clear()
            elif element.tag == f"{_TABLE}table":
                while rows and not rows[-1][0]:
                    rows.pop()
                height = sum(count for _, count in rows)
                if height > MOST_ROWS:
                    raise InputError(f"a sheet has more than the limit of {MOST_ROWS:,} rows")
                check_unpacked(cells := cells + height, len(data))
                yield element.get(f"{_TABLE}name"), rows
                rows = []
                element.clear()


def _row(row: Element) -> list[str]:
    cells: list[str] = []
    blanks = 0
    for cell in (child for child in row if child.tag in _CELLS):
        text, count = _text(cell), _repeats(cell, "columns")
        if text:
            check_width(len(cells) + blanks + count)
            cells += [""] * blanks + [text] * count
        blanks = 0 if text else blanks + count
    return cells


def _repeats(element: Element, of: str) -> int:
    return max(int(element.get(f"{_TABLE}number-{of}-repeated", 1)), 1)


def _text(cell: Element) -> str:
    """Returns a cell's value, and not what its style shows of it."""
    shown = " ".join(map(_paragraph, cell.iterfind(f"{_TEXT}p")))
    if shown.startswith("#") and not shown.startswith("##"):  # An error has the value 0.
        return shown
    if date := cell.get(f"{_OFFICE}date-value"):
        return date.replace("T", " ")
    if time := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
        return f"{time[1]:0>2}:{time[2]:0>2}:{time[3]:0>2}{time[4] or ''}"
    if truth := cell.get(f"{_OFFICE}boolean-value"):
        return truth.capitalize()
    return cell.get(f"{_OFFICE}value", shown)


def _paragraph(paragraph: Element) -> str:
    for space in paragraph.iter():
        if space.tag in (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
            space.text = " "
    return "".join(paragraph.itertext())
