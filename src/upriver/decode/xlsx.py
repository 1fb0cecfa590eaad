"""Excel workbooks. Every sheet that holds a table is read."""

import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any

from upriver.decode.document import Document, Sheet, check_unpacked
from upriver.model.errors import InputError
from upriver.model.table_rows import MOST_COLUMNS

MOST_ROWS = 1_048_576  # as in Excel
# Python unpacks the other methods without any bound on their memory.
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

_ROWS_AT_ONCE = 256


class Workbook(Document):
    """Reads the sheets of an `.xlsx` file."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(b"PK\x03\x04")

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        import openpyxl

        if not zipfile.is_zipfile(io.BytesIO(data)):
            raise InputError("this is not a whole Excel workbook or zip file")
        with reading_workbook(), zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                raise InputError(
                    "this zip file is no workbook, and no file could be taken out of it; unpack "
                    "it, and send its files"
                )
            check_unpacked(sum(entry.file_size for entry in archive.infolist()), len(data))
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        padded = iter if self.settings.is_unchecked else _padded
        return (Sheet(padded(_rows(sheet)), name=sheet.title) for sheet in book.worksheets)


def _padded(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """Restores the blank cells at the rows' ends, which a workbook need not store."""
    width = 0
    for row in rows:
        if len(row) > width:
            width = max([width, *(place for place, cell in enumerate(row, 1) if cell)])
        yield row + [""] * (width - len(row)) if row and len(row) < width else row


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some exporters get them wrong.
    rows = sheet.iter_rows(values_only=True)
    for _ in range(0, MOST_ROWS + 1, _ROWS_AT_ONCE):
        with reading_workbook():
            some = [*islice(rows, _ROWS_AT_ONCE)]
        yield from map(_cells, some)
        if not some:
            return
    raise InputError(f"a sheet has more than the limit of {MOST_ROWS:,} rows")


def _cells(row: Sequence[object]) -> list[str]:
    # A row that is coloured all the way across has cells out to the sheet's edge.
    if len(row) > MOST_COLUMNS:
        row = row[: max((n for n, cell in enumerate(row, 1) if cell is not None), default=0)]
    return ["" if cell is None else as_text(cell) for cell in row]


@contextmanager
def reading_workbook() -> Iterator[None]:
    """Turns whatever a library raises on a damaged workbook into a refusal."""
    try:
        # It warns of styles and extensions that it leaves out, none of which holds a value.
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # They check little, so damage raises all kinds.
        raise InputError("this is not a whole Excel workbook") from error


def as_text(cell: object) -> str:
    """Returns a cell as a text table would have it."""
    if isinstance(cell, datetime):
        return cell.isoformat(" ")
    if isinstance(cell, time):
        return cell.isoformat()
    if cell == timedelta(days=1):
        return "24:00"
    return str(cell)
