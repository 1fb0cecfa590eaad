"""Checks bytes and names from outside, before any parser or path sees them."""

import gzip
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from upriver.features.hazards.limits import LARGEST_INPUT
from upriver.model.documents import TOO_DEEP, check_marks, check_tree
from upriver.model.errors import InputError

MOST_XML_ELEMENTS = 10_000
MOST_JSON_VALUES = 20_000_000
LONGEST_NAME = 150  # bytes, which leaves room for a time in a folder's name

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_FILE_NAMES = re.compile(r'[/<>:"|?*]')


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Adds the file's name to any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise error.at(str(file)) from None


def read_input(path: Path) -> bytes:
    """Reads and unpacks a file, within the limit on size."""
    with naming(path), path.open("rb") as file:
        return unpack(_read_bounded(file))


def modified(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def unpack(data: bytes) -> bytes:
    """Returns the content of a gzip file or a zip of one file. Other bytes are unchanged."""
    try:
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(data)) as content:
                data = _read_bounded(content)
        elif data.startswith(b"PK\x03\x04"):
            data = _only_member(data)
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"the compressed file is damaged or cut short ({error})") from None
    if not data:
        raise InputError("the file is empty")
    return _within_limit(data)


def _only_member(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1:
            raise InputError(f"the zip holds {len(members)} files; unpack it and name one")
        with archive.open(members[0]) as content:
            return _read_bounded(content)


def _read_bounded(file: IO[bytes] | gzip.GzipFile) -> bytes:
    return _within_limit(file.read(LARGEST_INPUT + 1))


def _within_limit(data: bytes) -> bytes:
    if len(data) > LARGEST_INPUT:
        raise InputError(f"the content is larger than the limit of {LARGEST_INPUT // 2**20} MiB")
    return data


class _BoundedTree(TreeBuilder):
    """Builds an XML tree of limited size, without namespaces, which differ between producers."""

    elements = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self.elements += 1
        if self.elements > MOST_XML_ELEMENTS:
            raise InputError(f"the XML has more than the limit of {MOST_XML_ELEMENTS:,} elements")
        return super().start(tag.rpartition("}")[2], attrs)


def parse_xml(data: bytes) -> Element:
    parser = XMLParser(target=_BoundedTree())
    try:
        parser.feed(data.lstrip(b" \t\r\n"))
        root: Element = parser.close()
    except InputError:
        raise
    except DefusedXmlException:
        raise InputError("the XML declares entities, which are not accepted") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"the XML is malformed or cut short ({error})") from None
    return root


def parse_json(data: bytes | str) -> Any:
    """Parses JSON within the limits. Numbers that JSON cannot hold, such as NaN, become null."""

    def finite(text: str) -> float | None:
        return number if math.isfinite(number := float(text)) else None

    check_marks(data, MOST_JSON_VALUES)
    try:
        document = json.loads(data, parse_constant=finite, parse_float=finite)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except ValueError as error:
        raise InputError(f"the JSON is malformed or cut short ({error})") from None
    check_tree(document, most=MOST_JSON_VALUES)
    return document


def parse_number(text: object, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    try:
        number = float(str(text))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(
            f"{what} is missing" if text is None else f"{what} is {text!r:.60}, not a number"
        )
    if not low <= number <= high:
        raise InputError(f"{what} is {number:g}, outside {low:g} to {high:g}")
    return number


def check_choice(value: object, what: str, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{what} is {value!r:.60}, not one of {', '.join(map(str, choices))}")


def check_name(name: str, what: str) -> None:
    if not name.strip():
        raise InputError(f"{what} is empty")
    if _UNPRINTABLE.search(name):
        raise InputError(f"{what} {name!r:.60} contains a control character")
    if len(name.encode()) > LONGEST_NAME:
        raise InputError(f"{what} is longer than the limit of {LONGEST_NAME} bytes")


def path_part(name: str, what: str) -> str:
    """Makes a name safe as one part of a path.

    An inner slash, as in Rinjani/Barujari, becomes a hyphen.
    """
    check_name(name, what)
    if ".." in name or "\\" in name or name.strip().startswith((".", "/")):
        raise InputError(f"{what} {name!r} looks like a path; it must be a plain name")
    return _NOT_IN_FILE_NAMES.sub("-", name.strip())
