"""Bytes to text."""

from pathlib import Path

from upriver.model.errors import InputError

GZIP = b"\x1f\x8b\x08"  # how a gzip file starts
MOST_EXPANSION = 200  # of a compressed file; real ones shrink 3 to 50 times
LARGEST_SETTINGS_FILE = 16 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(data: bytes) -> str:
    import charset_normalizer

    # Not `best()`: on columns of numbers it can rank Windows-1252 above valid UTF-8.
    readable = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1)
    if not readable:
        raise InputError("this is not text in UTF-8, UTF-16 or Windows-1252")
    return min((match.encoding for match in readable), key=_ENCODINGS.index)


def read_small(path: Path) -> bytes:
    """Reads a rules file, log or other small file that a person keeps."""
    with path.open("rb") as file:
        data = file.read(LARGEST_SETTINGS_FILE + 1)
    if len(data) > LARGEST_SETTINGS_FILE:
        raise InputError("the file is larger than the limit of 16 MiB", file=str(path))
    return data


def read_text(path: Path) -> str:
    """Reads such a file as text."""
    data = read_small(path)
    try:
        return decode_text(data)
    except InputError as error:
        raise error.at(str(path)) from None


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Decodes a whole file's bytes, and makes its line ends plain."""
    try:
        text = data.decode(encoding or encoding_of(data))
    except UnicodeError:
        raise InputError(f"this is not text in {encoding or 'one encoding'}") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def has_words(text: str, search: str) -> bool:
    """Tells whether a text holds every word that was typed to search for."""
    return all(word in text.casefold() for word in search.casefold().split())
