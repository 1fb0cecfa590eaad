"""Excel 2003 XML workbooks, which web services often send under the name `.xls`."""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from upriver.decode.document import Document, Sheet, check_unpacked
from upriver.decode.lines import without_padding
from upriver.decode.markup import markup_text
from upriver.decode.table.locate import check_width
from upriver.decode.xlsx import MOST_ROWS
from upriver.model.errors import InputError

_NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
_SS = f"{{{_NAMESPACE}}}"
_NO_DAY = "1899-12-31T"  # the date of a cell that has only a time of day


class XmlWorkbook(Document):
    """Reads the sheets of a SpreadsheetML file."""

    version = 1
    takes_older_files = False

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        start = without_padding(head[:4096]).lstrip()
        return start.startswith(b"<") and b"Workbook" in start and _NAMESPACE.encode() in start

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        text = io.StringIO(markup_text(data, self.settings).lstrip())
        rows: list[list[str]] = []
        cells = 0
        try:
            for _, element in ElementTree.iterparse(text):
                if element.tag == f"{_SS}Row":
                    number = _number(element, "Index", len(rows) + 1)
                    if number > MOST_ROWS:
                        raise InputError(f"a sheet has more than the limit of {MOST_ROWS:,} rows")
                    added = [*[[]] * (number - len(rows) - 1), _row(element)]
                    check_unpacked(cells := cells + len(added) + len(added[-1]), len(data))
                    rows += added
                    element.clear()
                elif element.tag == f"{_SS}Worksheet":
                    yield Sheet(rows, name=element.get(f"{_SS}Name"))
                    rows = []
        except InputError:
            raise
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"this is not a whole Excel workbook ({error!s:.200})") from error


def _row(row: Element) -> list[str]:
    """Returns a row's cells in their columns. The file leaves out blank and merged ones."""
    cells: list[str] = []
    for cell in row.iterfind(f"{_SS}Cell"):
        column, merged = _number(cell, "Index", len(cells) + 1), _number(cell, "MergeAcross", 0)
        check_width(max(column, len(cells) + 1) + merged)
        cells += [*[""] * (column - len(cells) - 1), _text(cell), *[""] * merged]
    return cells


def _number(element: Element, attribute: str, default: int) -> int:
    return max(int(element.get(f"{_SS}{attribute}", default)), 0)


def _text(cell: Element) -> str:
    data = cell.find(f"{_SS}Data")
    if data is None:
        return ""
    text, kind = "".join(data.itertext()), data.get(f"{_SS}Type")
    if kind == "DateTime":
        return text.removeprefix(_NO_DAY).removesuffix(".000").replace("T", " ")
    return str(text == "1") if kind == "Boolean" else text
