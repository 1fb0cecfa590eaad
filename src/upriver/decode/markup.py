"""Tables inside a JSON document or a web page."""

import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any

from upriver.decode.document import Document, Sheet
from upriver.decode.lines import without_padding
from upriver.decode.message_parts import BadMessage
from upriver.decode.named_columns import flattened
from upriver.decode.table.find_clock import TIME_NAME
from upriver.decode.table.text import TextTable
from upriver.model.errors import InputError
from upriver.model.text import encoding_of

LARGEST_MARKUP = 64 * 2**20
MOST_PARTS = 10_000_000

# An array of objects, or an object over several lines; neither is a line of JSON Lines.
_DOCUMENT = re.compile(rb'\s*(\[[ \t]*\{|(\[\s*)?\{[ \t]*[\r\n]|\{\s*"\w+": ?\[[ \t]*[\r\n])')
_INNER_OBJECT = re.compile(rb": ?\[ ?\{([^{}]*)")
_SPACE = re.compile(r"\s*")


class _Objects(TextTable):
    blank_is_missing = False


class JsonDocument(Document):
    """Reads a JSON document. The rows are the objects of its longest array."""

    table = _Objects

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        start = without_padding(head).strip()
        if _DOCUMENT.match(start):
            return True
        inner = start.startswith(b"{") and b"\n" not in start and _INNER_OBJECT.search(start)
        keys = re.findall(r'"(\w{1,40})" ?:', inner[1].decode("latin_1")) if inner else []
        return any(map(TIME_NAME.search, keys))

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        text, rows = _text(data).strip(), list[dict[str, str]]()
        # Numbers stay as written, so that a time in nanoseconds keeps every digit.
        parser, at = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str), 0
        try:
            while at < len(text):  # Replies may have been appended to one file.
                value, at = parser.raw_decode(text, at)
                at = next(_SPACE.finditer(text, at)).end()
                objects = max(_arrays(value), key=len, default=[value])
                rows += [dict(flattened(each)) for each in objects if isinstance(each, dict)]
        except (ValueError, RecursionError, BadMessage) as error:
            raise InputError(f"the JSON is damaged or cut short ({error})") from error
        names = [*{name: None for row in rows for name in row}]
        yield ([row.get(name, "") for name in names] for row in [{n: n for n in names}, *rows])


def _arrays(value: Any) -> Iterator[list[Any]]:
    """Yields the arrays of objects that have a time. A reading's list of sensors is no table."""
    if isinstance(value, dict):
        for inner in value.values():
            yield from (rows for rows in _arrays(inner) if any(map(TIME_NAME.search, rows[0])))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield value


class WebPage(Document):
    """Reads each `<table>` of a page as a sheet. In-Situ's VuSitu saves its logs so."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        start = without_padding(head).lstrip().lower()
        return start.startswith((b"<!doctype html", b"<html", b"<table")) and b"<table" in start

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        page = _Tables()
        try:
            page.feed(_text(data))
        except AssertionError as error:  # how the parser refuses a malformed declaration
            raise InputError(f"the page is damaged ({error})") from error
        for table in page.tables:
            yield (["".join(cell).strip() for cell in row] for row in table)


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


def _text(data: bytes) -> str:
    if len(data) > LARGEST_MARKUP:
        raise InputError("the file is larger than this format's limit of 64 MiB")
    if sum(map(data.count, b",[{<")) > MOST_PARTS:  # Each takes a hundred bytes once parsed.
        raise InputError(f"the file has more than the limit of {MOST_PARTS:,} values or tags")
    return data.decode(encoding_of(data), "replace").lstrip("\ufeff")
