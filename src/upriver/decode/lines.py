"""Splits a stream of bytes into numbered lines, whatever its line endings or where it was cut."""

import codecs
import io
import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from upriver.decode.decoder import Content, Decoder, Output
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.text import encoding_of

LONGEST_LINE = 2**20
TOO_LONG = "a line longer than the limit of 1 MiB"
UNFINISHED = "an unfinished last line, which waits for the file to grow"

_NUL_RUN = re.compile("\0+")
_PADDING = re.compile('(?<=[A-Za-z])\0(?="?[,;\t\n])')  # of a text of fixed width; nothing is lost


def encoding_for(head: bytes) -> str:
    """Returns the text encoding that a file's first bytes show."""
    # Without NUL runs and the last line, which may stop in the middle of a character.
    sample = re.sub(b"(?:\0\0){2,}", b"", head) if b"\0\0\0\0" in head else head
    line_ends = [match.end() for match in re.finditer(b"[\r\n]\0?", sample[-4096:])]
    end = max(len(sample) - 4096, 0) + line_ends[-1] if line_ends else len(sample)
    return encoding_of(sample[: end - end % 2 * (b"\0" in sample[:4])])


def without_padding(head: bytes) -> bytes:
    """Removes a byte order mark and UTF-16's zeros, so that ASCII marks can be recognised."""
    return head.translate(None, b"\0\xef\xbb\xbf\xff\xfe")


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
        ended = not self.pending or self.pending.endswith("\n")
        return self.next_line, self.pending + ("" if ended else "\n")

    def state(self) -> Json:
        return asdict(self)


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
        return self.read(*self._lines.feed(data))

    def state(self) -> Json:
        return self._lines.state()

    def finish(self) -> Output:
        return self.read(*self._lines.rest())

    def excerpt(self, content: Content, position: int) -> str:
        return line_at(content, self._lines.encoding, position)
