"""Reads a log that is kept as a workbook as if it were text."""

from pathlib import Path

from upriver.decode.ods import OpenDocument
from upriver.decode.spreadsheetml import XmlWorkbook
from upriver.decode.xls import OldWorkbook
from upriver.decode.xlsx import Workbook
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.text import decode_text, read_small


def read_log(path: Path) -> str:
    data = read_small(path)
    try:
        return log_text(data)
    except InputError as error:
        raise error.at(str(path)) from None


def log_text(data: bytes) -> str:
    """Returns a file's text. A workbook has a line for each row, with its sheets end to end."""
    for kind in (OldWorkbook, OpenDocument, Workbook, XmlWorkbook):
        if kind.recognises(data):
            book = kind({}, FormatSettings(), None)
            book.data += data
            return "".join(table.decode() for table, _ in book.tables())
    return decode_text(data)
