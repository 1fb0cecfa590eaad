"""Passwords that senders put inside their data. They are removed before anything is stored."""

import codecs
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import ClassVar

from upriver import registries
from upriver.model.registry import Hooks

# Text has none of these, apart from a long run of zeros where a logger lost power.
_CONTROL_BYTES = bytes(sorted(set(range(32)) - set(b"\t\n\f\r\x1a\x1b")))
_LOST_TEXT, _PADDING = re.compile(rb"\0{16,}"), re.compile(rb"\0{2,}")
_UTF_16 = {
    "utf_16_le": re.compile(rb"\xff\xfe|(?:[\t-~]\0){8}"),
    "utf_16_be": re.compile(rb"\xfe\xff|(?:\0[\t-~]){8}"),
}
OVERLAP = 2**14  # bytes on either side of a join, which are searched together


class EmbeddedSecrets(ABC):
    """Removes one kind of password from the text of one file or stream, of any format."""

    formats: ClassVar[tuple[str, ...]]  # those whose messages normally hold such a password

    def __init__(self, format: str, *, is_live: bool) -> None:
        self.format, self.is_live = format, is_live
        self.is_unclear = False  # whether a password could not be told from the data around it
        self.names: set[str] = set()  # of the columns and keys that were overwritten

    @abstractmethod
    def may_hold(self, data: bytes) -> bool:
        """Tells quickly whether `clean` could change these bytes. It sees all that is stored."""

    @abstractmethod
    def clean(self, lines: bytes) -> bytes:
        """Returns the next whole lines without passwords. Where unclear, it keeps the data."""


@cache
def _kinds() -> tuple[type[EmbeddedSecrets], ...]:
    return tuple(Hooks[type[EmbeddedSecrets]](registries.EMBEDDED_SECRETS))


class Cleaner:
    """Removes every registered kind of password from one file or stream."""

    def __init__(self, format: str = "", *, is_live: bool = False) -> None:
        self._kinds = [kind(format, is_live=is_live) for kind in _kinds()]
        self.expects_secrets = any(format in kind.formats for kind in self._kinds)
        self.has_changed = False
        self.may_have_left_secrets = False

    def may_hold(self, blocks: Iterable[bytes]) -> bool:
        """Tells quickly whether some bytes are worth a closer look."""
        return _any_may_hold(self._kinds, blocks)

    def clean(self, lines: bytes) -> bytes:
        """Returns the next whole lines of text without passwords."""
        kept = lines
        for kind in self._kinds:
            kept = kind.clean(kept)
            self.may_have_left_secrets |= kind.is_unclear
        self.has_changed |= kept != lines
        return kept

    def has_overwritten(self, name: str) -> bool:
        """Tells whether the column or key of this name held passwords."""
        return any(name.casefold() in kind.names for kind in self._kinds)

    def clean_messages(self, messages: Sequence[bytes]) -> list[bytes]:
        """Returns what is stored of live messages. A binary one stays as it is."""
        if not self.may_hold([b"\n".join(messages)]):
            return list(messages)
        return [self._clean_message(message) for message in messages]

    def _clean_message(self, message: bytes) -> bytes:
        encoding = utf_16_of(message) if len(message) % 2 == 0 else None
        text = b"".join(as_utf_8([message], encoding))
        # Senders in C often end their text with a zero. A form stays one despite a stray byte.
        judged = text.partition(b"=")[0] if self.expects_secrets else text.rstrip(b"\0")
        if control_bytes(judged) or judged.decode(errors="ignore").encode() != judged:
            self.may_have_left_secrets |= holds_secrets([message])
            return message
        kept = self.clean(text)
        return message if kept == text else from_utf_8(kept, encoding)


def may_hold_secrets(blocks: Iterable[bytes]) -> bool:
    """Tells quickly whether some bytes are worth a closer look, whatever their format."""
    # Each kind is at its most suspicious in a format of its own.
    return _any_may_hold([kind(kind.formats[0], is_live=False) for kind in _kinds()], blocks)


def _any_may_hold(kinds: list[EmbeddedSecrets], blocks: Iterable[bytes]) -> bool:
    # Without its zeros, UTF-16 reads as ASCII.
    texts = (b.replace(b"\0", b"") if b"\0" in b else b for b in _with_seams(blocks))
    return any(kind.may_hold(text) for text in texts for kind in kinds)


def holds_secrets(blocks: Iterable[bytes]) -> bool:
    """Tells whether bytes of any kind, as they are, hold a password."""
    for block in _overlapping(blocks):
        cleaner = Cleaner()
        if cleaner.may_hold([block]):
            cleaner.clean(_PADDING.sub(b"\n", block).replace(b"\0", b""))
            if cleaner.has_changed or cleaner.may_have_left_secrets:
                return True
    return False


def control_bytes(data: bytes) -> int:
    """Counts the bytes that text would not have."""
    data = _LOST_TEXT.sub(b"", data) if b"\0" in data else data
    return len(data) - len(data.translate(None, _CONTROL_BYTES))


def utf_16_of(head: bytes) -> str | None:
    """Returns the kind of UTF-16 that some bytes start as, if any."""
    return next((name for name, start in _UTF_16.items() if start.match(head)), None)


def as_utf_8(blocks: Iterable[bytes], utf_16: str | None) -> Iterator[bytes]:
    """Yields UTF-16 as UTF-8, and any other bytes as they are."""
    if not utf_16:
        yield from blocks
        return
    decoder = codecs.getincrementaldecoder(utf_16)("surrogatepass")
    for block in blocks:
        yield decoder.decode(block).encode(errors="surrogatepass")


def from_utf_8(text: bytes, utf_16: str | None) -> bytes:
    """Undoes `as_utf_8`."""
    return text.decode(errors="surrogatepass").encode(utf_16, "surrogatepass") if utf_16 else text


def _overlapping(blocks: Iterable[bytes]) -> Iterator[bytes]:
    seam = b""
    for block in blocks:
        yield seam + block
        seam = block[-OVERLAP:]


def _with_seams(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yields each block, and the bytes around each join. That saves copying whole blocks."""
    seam = b""
    for block in blocks:
        if seam:
            yield seam + block[:OVERLAP]
        yield block
        seam = block[-OVERLAP:]
