"""Tables inside a web page."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from upriver.decode.document import Document, Sheet
from upriver.decode.lines import without_padding
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.text import decode_text

LARGEST_MARKUP = 64 * 2**20
MOST_PARTS = 10_000_000


class WebPage(Document):
    """Reads each `<table>` of a page as a sheet. In-Situ's VuSitu saves its logs so."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        start = without_padding(head).lstrip().lower()
        return start.startswith((b"<!doctype html", b"<html", b"<table")) and b"<table" in start

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        page = _Tables()
        try:
            page.feed(markup_text(data, self.settings))
        except AssertionError as error:  # how the parser refuses a malformed declaration
            raise InputError(f"the page is damaged ({error})") from error
        for table in page.tables:
            yield Sheet(["".join(cell).strip() for cell in row] for row in table)


class _Tables(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[list[list[list[str]]]] = []
        self._row: list[list[str]] = []
        self._cell: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("table", "tr"):
            self.handle_endtag("tr")
        if tag == "table":
            self.tables.append([])
        elif tag in ("td", "th"):
            span = dict(attrs).get("colspan") or ""
            self._cell = []
            self._row += [
                self._cell,
                *[[]] * (int(span) - 1 if re.fullmatch(r"\d\d?", span) else 0),
            ]
        elif tag == "br":
            self._cell.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._cell = []
        # A row counts once it has ended, so a page that was cut gives no cut number.
        if tag in ("tr", "table") and self._row and self.tables:
            self.tables[-1].append(self._row)
            self._row = []

    def handle_data(self, data: str) -> None:
        self._cell.append(data)


def markup_text(data: bytes, settings: FormatSettings) -> str:
    """Returns the text of a page or a JSON document that is within the limits."""
    if len(data) > LARGEST_MARKUP:
        raise InputError("the file is larger than this format's limit of 64 MiB")
    if sum(map(data.count, b",[{<")) > MOST_PARTS:  # Each takes a hundred bytes once parsed.
        raise InputError(f"the file has more than the limit of {MOST_PARTS:,} values or tags")
    return decode_text(data, settings.encoding)
