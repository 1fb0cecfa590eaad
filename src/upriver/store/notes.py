"""A note as chunks and the tail hold it: the JSON array `[reasons, code, tests]`.

The reasons are null, a list of `[kind, words]`, or the one text that release 0.1.0 wrote.
"""

from collections.abc import Sequence
from typing import Any

from upriver.model.notes import Note, Reason, ReasonKind, note_of, number_of
from upriver.model.text_notes import note_from_text


def encode_note(number: int) -> Sequence[Any]:
    """Returns a note ready for JSON. One that was read as text is written as the same text."""
    note = note_of(number)
    if not note.reasons or (note.has(ReasonKind.TEXT) and note == note_from_text(*note.as_text())):
        return note.as_text()
    return note


def decode_note(stored: Sequence[Any]) -> int:
    """Returns the number of a stored note."""
    reasons, code, tests = stored
    if not isinstance(reasons, list):
        return number_of(note_from_text(reasons, code, tests))
    return number_of(Note(tuple(Reason(ReasonKind(k), words) for k, words in reasons), code, tests))
