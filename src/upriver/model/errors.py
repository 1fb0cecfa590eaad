"""Errors that a user can act on, as data that each front end words in its own terms.

An error's `cause` is true wherever it is shown. Its `advice` mentions settings by their Python
names, in braces, and a front end spells them as its users would type them:

    InputError(
        "the times have no zone",
        code="no_zone",
        advice="give {timezone}, such as {choices}",
        setting="timezone",
        choices=["UTC"],
    )

`{choices}` is `setting` with each of its choices, and `{agg:mean}` is a setting with a fixed value.
Advice is always a constant: text from a user or a file belongs in the cause or the choices.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from string import Formatter
from typing import Any, Self

Spelling = Callable[[str, Any], str]
"""Spells a setting for one front end, given its name and a value or None."""


def as_keyword(setting: str, value: Any) -> str:
    """Spells a setting as a keyword argument."""
    return f"`{setting}`" if value is None else f"`{setting}={value!r}`"


@dataclass(frozen=True)
class ErrorDetails:
    """What went wrong, where, and what would settle it. The fields' names are stored."""

    cause: str
    code: str | None = None  # for programs; the words of a cause may change
    file: str | None = None
    line: int | None = None
    setting: str | None = None  # the one that would settle it
    choices: list[Any] = field(default_factory=list)  # likely values; others may do too
    advice: str | None = None
    note: str | None = None  # what became of the request

    def statement(self) -> str:
        """Returns the place and the cause, without advice."""
        line = f"line {self.line}" if self.line else None
        place = ", ".join(filter(None, (self.file, line)))
        return f"{place}: {self.cause}" if place else self.cause

    def worded(self, spell: Spelling) -> str:
        """Returns the whole message, with its settings spelt for one front end."""
        text = self.statement() + ("; " if self.advice else "")
        for words, name, value, _ in Formatter().parse(self.advice or ""):
            text += words
            if name == "choices" and self.setting:
                text += " or ".join(spell(self.setting, choice) for choice in self.choices)
            elif name:
                text += spell(name, value or None)
        return f"{text} ({self.note})" if self.note else text

    def message(self) -> "DetailedMessage":
        """Returns the message as Python words it, still carrying these details."""
        message = DetailedMessage(self.worded(as_keyword))
        message.details = self
        return message


class DetailedMessage(str):
    """The text of a warning or a report, with the details from which a front end can word it."""

    details: ErrorDetails


def details_of(text: str) -> ErrorDetails:
    """Returns a message's details. Plain text has only a cause."""
    return text.details if isinstance(text, DetailedMessage) else ErrorDetails(text)


class UpriverError(Exception):
    """A refusal or failure that is meant for the user. `message` is its cause alone."""

    def __init__(
        self,
        message: str,
        *,
        file: str | None = None,
        line: int | None = None,
        code: str | None = None,
        setting: str | None = None,
        choices: Sequence[Any] = (),
        advice: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message, self.file, self.line = message, file, line
        self._details = ErrorDetails(message, code, None, None, setting, [*choices], advice)

    @property
    def details(self) -> ErrorDetails:
        """The error as data."""
        return replace(self._details, cause=self.message, file=self.file, line=self.line)

    def __str__(self) -> str:
        return self.details.worded(as_keyword)

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets it pass between processes, whatever arguments its class takes."""
        return type(self).__new__, (type(self), *self.args), vars(self)

    def at(self, file: str | None, line: int | None = None) -> Self:
        """Adds whichever part of the place is not known yet."""
        self.file = self.file or file
        self.line = self.line or line
        return self

    def caused_by(self, details: ErrorDetails, note: str | None = None) -> Self:
        """Takes over the code and the advice of the error that led to this one."""
        self._details = replace(details, note=note or details.note)
        return self


class InputError(UpriverError, ValueError):
    """A file, rule, time or name that cannot be accepted as it is."""


class FormError(InputError):
    """A refused form. `fields` says what is wrong with each field, to be shown there."""

    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {cause}" for field, cause in fields.items()))
        self.fields = fields


class NotFoundError(UpriverError, LookupError):
    """A workspace, series, record, rule or commit that does not exist."""


class ErasedError(InputError):
    """A record that was erased is asked for, or its file has arrived again."""


class StoreError(UpriverError):
    """The store cannot be read or written."""


def nearest(name: str, known: Iterable[str]) -> str:
    """Returns a hint to append to a message, or nothing when no known name is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f"; the nearest is {by_folded[close[0]]!r}" if close else ""


def nearest_or_all(name: str, known: Collection[str]) -> str:
    """Returns a hint that names the nearest known name, or lists them all if none is close."""
    return nearest(name, known) or f"; there are {', '.join(known) or 'none'}"


class ConcurrentChangeError(StoreError):
    """Another change, made while this one was being computed, calls for computing it again."""

    def __init__(self) -> None:
        super().__init__("another change came in between, so nothing was changed; try again")


class LostHistoryError(StoreError):
    """A read of the past needs a chunk of which a repair could rebuild only the present rows."""


class UnavailableError(StoreError):
    """Bytes that have left the disk cannot be had now. Nothing is wrong with what needed them."""
