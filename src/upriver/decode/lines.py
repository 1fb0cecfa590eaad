"""Splits a stream of bytes into numbered lines, whatever its line endings or where it was cut."""

import codecs
import io
import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, filterfalse
from typing import NamedTuple

from upriver.decode.decoder import HEAD_BYTES, Content, Decoder, OutgrownLayout, Output, Rejects
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import ErrorDetails, InputError
from upriver.model.text import encoding_of

LONGEST_LINE = 2**20
TOO_LONG = "a line longer than the limit of 1 MiB"
UNFINISHED = "an unfinished last line, which waits for the file to grow"
UNFINISHED_ROW = ErrorDetails(
    UNFINISHED,
    "unfinished_line",
    advice="if it is whole, give {choices}",
    setting="accept",
    choices=["unfinished_line"],
).message()
_UNDECODABLE = ErrorDetails(
    "bytes that are no text in the file's encoding, and were read as \ufffd",
    "undecodable_bytes",
    advice="if it has another, name that with {encoding}",
    setting="encoding",
).message()

_NUL_RUN = re.compile("\0+")
# It ends a text of fixed width, before a separator or a remark in brackets. Nothing is lost.
_PADDING = re.compile('(?<=[A-Za-z])\0(?="?[,;\t\n]| \\()')


class Encoding(NamedTuple):
    """A stream's encoding. It is open if the head is plain ASCII, which fits them all."""

    name: str
    is_open: bool = False

    @property
    def is_settled(self) -> bool:
        """Whether a decoder would notice bytes that change it. Only UTF-8 refuses any."""
        return not self.is_open or self.name == "utf_8"


def survey_encoding(content: Content, settings: FormatSettings) -> Encoding:
    """Returns the encoding of a stream's head or, if that has misled, of the lines after it."""
    if settings.encoding:
        return Encoding(settings.encoding)
    head = content.head[: max(*map(content.head.rfind, b"\r\n"), 0)]
    is_open = head.isascii()
    later = _beyond_ascii(content) if is_open and content.is_doubted else b""
    try:
        return Encoding(_encoding_of(later if is_open else head), is_open)
    except InputError as error:
        raise InputError(
            error.message,
            code="unknown_encoding",
            advice="if it is text, name its encoding, as with {choices}",
            setting="encoding",
            choices=["cp932", "gb18030", "cp949", "cp1251", "cp1250"],
        ) from None


@lru_cache(1)  # Several formats ask in turn.
def _encoding_of(lines: bytes) -> str:
    return encoding_of(lines + b" " * (len(lines) % 2))  # UTF-16 needs an even number of bytes.


def _beyond_ascii(content: Content) -> bytes:
    """Returns a head's worth of the lines that are not ASCII. Latin-1 leaves their bytes alone."""
    lines = (line for _, text in all_lines(content, "latin_1") for line in text.split("\n"))
    found = bytearray()
    for line in filterfalse(str.isascii, lines):
        found += f"{line}\n".encode("latin_1")
        if len(found) > HEAD_BYTES:
            break
    return bytes(found)


def undecodable_lines(decoder: Decoder, first: int, text: str) -> Output:
    """Reports the lines in which bytes were replaced, unless they call for another encoding."""
    if "\ufffd" not in text:
        return
    if decoder.may_outgrow and decoder.layout.get("encoding_is_open"):
        raise OutgrownLayout
    lines = enumerate(text.split("\n"), first)
    yield Rejects(_UNDECODABLE, [number for number, line in lines if "\ufffd" in line])


def without_padding(head: bytes) -> bytes:
    """Removes a byte order mark and UTF-16's zeros, so that ASCII marks can be recognised.

    A non-breaking space becomes a plain one.
    """
    bare = head.translate(None, b"\0\xef\xbb\xbf\xff\xfe")
    return bare.replace(b"\xc2\xa0", b" ").replace(b"\xa0", b" ")


def opening_lines(head: bytes) -> list[str]:
    """Returns the whole lines among a file's first bytes, or none if they are not text."""
    try:
        encoding = survey_encoding(Content(head, True, lambda: iter([head])), FormatSettings()).name
    except InputError:
        return []
    return LineSplitter(encoding).feed(head)[1].split("\n")[:-1]


def head_text(content: Content, encoding: str) -> str:
    """Returns the head's lines, without one that the head's limit cut."""
    splitter = LineSplitter(encoding)
    _, text = splitter.feed(content.head)
    return text + splitter.pending if content.fits_in_head else text


@dataclass
class LineSplitter:
    """Decodes bytes as they come, and holds back a line until it is complete."""

    encoding: str
    next_line: int = 1
    pending: str = ""
    after_return: bool = False
    codec_state: tuple[str, int] | None = None

    def feed(self, data: bytes) -> tuple[int, str]:
        """Returns the number of the first line that these bytes complete, and all such lines."""
        codec = codecs.getincrementaldecoder(self.encoding)(errors="replace")
        if self.codec_state:
            codec.setstate((bytes.fromhex(self.codec_state[0]), self.codec_state[1]))
        text = codec.decode(data)
        self.codec_state = (codec.getstate()[0].hex(), codec.getstate()[1])
        if text:
            skip, self.after_return = self.after_return and text[0] == "\n", text[-1] == "\r"
            text = text[1:] if skip else text
        if "\r" in text:
            text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
        text = self.pending + text.replace("\ufeff", "")
        if "\0" in text:
            text = _PADDING.sub("", _NUL_RUN.sub("\0", text))
        end = text.rfind("\n") + 1
        first, self.pending = self.next_line, text[end : end + LONGEST_LINE + 1]
        self.next_line += text.count("\n")
        return first, text[:end]

    def put_back(self, lines: str) -> None:
        """Takes back the last lines, so that they come again with the next bytes."""
        self.pending = lines + self.pending
        self.next_line -= lines.count("\n")

    def rest(self) -> tuple[int, str]:
        """Returns the pending line's number and text, as if it had ended."""
        # In UTF-8, a last byte from another encoding looks like half a character.
        is_half = self.encoding == "utf_8" and self.codec_state and self.codec_state[0]
        text = self.pending + ("\ufffd" if is_half else "")
        return self.next_line, text + ("" if not text or text.endswith("\n") else "\n")

    def state(self) -> Json:
        return dict(vars(self))


def all_lines(content: Content, encoding: str) -> Iterator[tuple[int, str]]:
    """Yields a stream's text in parts, each with the number of its first line."""
    splitter = LineSplitter(encoding)
    yield from map(splitter.feed, content.read())
    yield splitter.rest()


def line_at(content: Content, encoding: str, number: int) -> str:
    for first, text in all_lines(content, encoding):
        if number < first + text.count("\n"):
            return text.split("\n", number - first + 1)[number - first]
    return ""


class LineDecoder(Decoder):
    """The base of text formats in which each line can be read without those around it."""

    def __init__(
        self, layout: Json, settings: FormatSettings, state: Json | None, encoding: str
    ) -> None:
        super().__init__(layout, settings, state)
        self._lines = LineSplitter(**state) if state else LineSplitter(encoding)

    @abstractmethod
    def read(self, first: int, text: str) -> Output:
        """Reads whole lines, of which the first has the number `first`."""

    def feed(self, data: bytes) -> Output:
        first, text = self._lines.feed(data)
        return chain(undecodable_lines(self, first, text), self.read(first, text))

    def state(self) -> Json:
        return self._lines.state()

    def finish(self) -> Output:
        first, text = self._lines.rest()
        return chain(undecodable_lines(self, first, text), self.read(first, text))

    def excerpt(self, content: Content, position: int) -> str:
        return line_at(content, self._lines.encoding, position)
