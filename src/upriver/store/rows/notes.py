"""A note as chunks and the tail hold it: the JSON array `[reasons, code, tests, extras]`.

The reasons are null, a list of `[kind, words]`, or the one text that release 0.1.0 wrote. The
extras are an object, which is left out if it is empty.
"""

from collections.abc import Sequence
from typing import Any

from upriver.model.notes import Note, Reason, ReasonKind, note_of, number_of
from upriver.model.text_notes import note_from_text


def encode_note(number: int) -> Sequence[Any]:
    """Returns a note ready for JSON. One that was read as text is written as the same text."""
    note = note_of(number)
    in_words = (note.reason, note.code, note.tests)
    if note.has(ReasonKind.TEXT) and note == note_from_text(*in_words):
        return in_words
    extras = note.extras()
    return [note.reasons or None, note.code, note.tests, *([extras] if extras else [])]


def decode_note(stored: Sequence[Any]) -> int:
    """Returns the number of a stored note."""
    reasons, code, tests, *extras = stored
    if isinstance(reasons, list):
        note = Note(tuple(Reason(ReasonKind(kind), words) for kind, words in reasons), code, tests)
    else:
        note = note_from_text(reasons, code, tests)
    return number_of(note.with_extras(extras[0] if extras else {}))
