"""The note beside a value: its reasons, its site code and the result of each check.

Few notes differ, so rows hold them by a number. The numbers are local to the process.
"""

import threading
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class ReasonKind(StrEnum):
    """What gave a value a reason. The values are stored, and sent by the relay."""

    MISSING = "missing"
    MISSING_CODE = "missing_code"
    CONFLICT = "conflict"
    UNCALIBRATED = "uncalibrated"
    OUT_OF_DOMAIN = "out_of_domain"
    INPUT = "input"  # A formula's input is missing or flagged.
    CHECK = "check"
    FLAG = "flag"  # a person's own
    RULE = "rule"  # any other rule, such as a mask or an edit
    # The words of these two are a whole text. Reasons without words follow, one for each kind.
    RELAYED = "relayed"  # what another workspace said of its value
    TEXT = "text"  # what release 0.1.0 wrote, which had no kinds


class Reason(NamedTuple):
    """One reason for a value's state. Code acts on the kind; the words are only for people."""

    kind: ReasonKind
    words: str = ""


class Note(NamedTuple):
    """What the rules have said about a value."""

    reasons: tuple[Reason, ...] = ()
    code: str | None = None
    tests: str | None = None  # a JSON object of each check's own flag

    @property
    def reason(self) -> str | None:
        """The reasons as the one text that users see."""
        return reason_text(self.reasons)

    @property
    def is_conflict(self) -> bool:
        """Whether deliveries disagree about the value, and no person's flag has settled it."""
        return self.has(ReasonKind.CONFLICT) and not self.has(ReasonKind.FLAG)

    def has(self, kind: ReasonKind) -> bool:
        return any(reason.kind is kind for reason in self.reasons)

    def as_text(self) -> tuple[str | None, str | None, str | None]:
        """Returns the columns `reason`, `code` and `tests` of a frame."""
        return self.reason, self.code, self.tests


def reason_text(reasons: Iterable[Reason]) -> str | None:
    """Joins the words of some reasons, saying nothing twice."""
    return "; ".join(dict.fromkeys(reason.words for reason in reasons if reason.words)) or None


NO_NOTE = 0

_notes = [Note()]
_numbers = {Note(): NO_NOTE}
_lock = threading.Lock()


def number_of(note: Note) -> int:
    with _lock:
        if note not in _numbers:
            _numbers[note] = len(_notes)
            _notes.append(note)
        return _numbers[note]


def note_of(number: int) -> Note:
    return _notes[number]
