"""Excel workbooks. Every sheet that holds a table is read."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta

from upriver.decode.document import Document, Sheet
from upriver.model.errors import InputError

LARGEST_UNPACKED = 2**30


class Workbook(Document):
    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(b"PK\x03\x04")

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        import openpyxl

        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                unpacked = sum(entry.file_size for entry in archive.infolist())
            if unpacked > LARGEST_UNPACKED:
                raise InputError("the workbook unpacks to more than the limit of 1 GiB")
            # It warns of styles and extensions that it leaves out, none of which holds a value.
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # Some exporters get them wrong.
                sheets = [
                    [[_as_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
                    for sheet in book.worksheets
                ]
        except InputError:
            raise
        except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
            raise InputError(f"this is not a whole Excel workbook ({error})") from error
        return iter(sheets)


def _as_text(cell: object) -> str:
    if isinstance(cell, datetime):
        return cell.isoformat(" ")
    if isinstance(cell, time):
        return cell.isoformat()
    if cell == timedelta(days=1):
        return "24:00"
    return "" if cell is None else str(cell)
