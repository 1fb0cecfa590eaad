"""Excel workbooks from before 2007."""

import io
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np

from upriver.decode.document import Document, Sheet
from upriver.decode.xlsx import as_text, reading_workbook
from upriver.model.errors import InputError

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
# Excel 2 to 5 wrote their records without a container, and some loggers' programs still do.
_BARE_RECORDS = (
    b"\x09\x08\x10\x00",
    b"\x09\x00\x04\x00",
    b"\x09\x02\x06\x00",
    b"\x09\x04\x06\x00",
    b"\x09\x08\x08\x00",
)


class OldWorkbook(Document):
    """Reads the sheets of an `.xls` file."""

    version = 1

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith((_COMPOUND_FILE, *_BARE_RECORDS))

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        import xlrd

        with reading_workbook():
            if data.startswith(_COMPOUND_FILE):
                _refuse_endless_chain(xlrd.compdoc.CompDoc(data, io.StringIO()).SSAT)
            book = xlrd.open_workbook(
                file_contents=data, logfile=io.StringIO(), on_demand=True, ragged_rows=True
            )
        for index in range(book.nsheets):
            with reading_workbook():
                sheet = book.sheet_by_index(index)
            rows = ([_text(cell, book.datemode) for cell in row] for row in sheet.get_rows())
            yield Sheet(rows, name=sheet.name)
            book.unload_sheet(index)


def _refuse_endless_chain(following: list[int]) -> None:
    """Raises if the container's short sectors form a ring, which xlrd would follow for ever."""
    end = len(following)
    reached = np.array([*following, end])
    reached[(reached < 0) | (reached > end)] = end
    for _ in range(end.bit_length()):
        reached = reached[reached]
    if (reached != end).any():
        raise InputError("this is not a whole Excel workbook (its sectors form a ring)")


def _text(cell: Any, date_mode: int) -> str:
    import xlrd

    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return str(bool(cell.value))
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 10**6:
        moment = xlrd.xldate_as_datetime(cell.value, date_mode)
        if cell.value == 1:
            return as_text(timedelta(days=1))
        return as_text(moment.time() if cell.value < 1 else moment)
    return cell.value if isinstance(cell.value, str) else repr(cell.value).removesuffix(".0")
