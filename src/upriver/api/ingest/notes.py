"""Tells a README and its like from the data files that it came with."""

import re
from collections.abc import Mapping
from pathlib import Path

from upriver.api.ingest.delivery import FileSource
from upriver.decode import formats
from upriver.model.errors import ErrorDetails, InputError
from upriver.model.text import decode_text

UNREAD_NOTES = "unread_notes"

_DOCUMENTS = re.compile(
    r"(^|/)(read[ _-]?me[^/]*|(licen[cs]e|copying|citation|changelog)(\.\w+)?)$"
    r"|\.(md|pdf|docx?|odt|rtf|jpe?g|png|heic)$",
    re.I,
)
_NAMED_AS_NOTES = re.compile(r"notes?[^/]*\.txt$", re.I)
_LONGEST_NOTES = 2**16  # bytes


def with_notes_marked(files: Mapping[Path, FileSource]) -> dict[Path, FileSource]:
    """Marks the files that only describe the others, unless there are no others."""
    marked = {
        path: source._replace(is_notes=_is_notes(path, source.member or source.given.name))
        for path, source in files.items()
        if len(files) > 1
    }
    return {**files} if all(source.is_notes for source in marked.values()) else marked


def unread_notes(name: str) -> str:
    """Returns the warning about such a file."""
    advice = "if it holds readings, ingest it by itself"
    return ErrorDetails(f"{name} is stored, and not read", UNREAD_NOTES, advice=advice).message()


def _is_notes(path: Path, name: str) -> bool:
    if _DOCUMENTS.search(name):
        return True
    if not name.lower().endswith(".txt") or path.stat().st_size > _LONGEST_NOTES:
        return False
    data = path.read_bytes()
    try:
        lines = [line for line in decode_text(data).splitlines() if line.strip()]
    except InputError:
        return False
    return bool(lines) and _reads_as_prose(lines, name) and formats.detect(data, name) == "csv"


def _reads_as_prose(lines: list[str], name: str) -> bool:
    if _NAMED_AS_NOTES.search(name):
        return 2 * sum(map(_is_mostly_digits, lines)) < len(lines)
    # Under another name, a line that could hold a time makes it a file to read or to ask about.
    return not any(_is_mostly_digits(line) or len(re.findall(r"\d+", line)) > 2 for line in lines)


def _is_mostly_digits(line: str) -> bool:
    return sum(map(str.isdigit, line)) > sum(map(str.isalpha, line))
