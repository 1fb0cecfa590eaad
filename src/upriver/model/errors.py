"""Errors that a user can act on. Each is one sentence that names the cause and the remedy."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class UpriverError(Exception):
    """A refusal or failure whose message is meant for the user."""

    def __init__(self, message: str, *, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = [self.file] if self.file else []
        if self.line:
            place.append(f"line {self.line}")
        return f"{', '.join(place)}: {self.message}" if place else self.message

    def at(self, file: str | None, line: int | None = None) -> "UpriverError":
        """Adds whichever part of the place is not known yet."""
        self.file = self.file or file
        self.line = self.line or line
        return self


class InputError(UpriverError, ValueError):
    """A file, rule, time or name that cannot be accepted as it is."""


class FormError(InputError):
    """Says what is wrong with each field, so that a form can show it there."""

    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {cause}" for field, cause in fields.items()))
        self.fields = fields


class NotFoundError(UpriverError, LookupError):
    """A workspace, series, record, rule or commit that does not exist."""


class StoreError(UpriverError):
    """The store cannot be read or written."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint to append to a message, or nothing when no known name is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f"; the nearest is {by_folded[close[0]]!r}" if close else ""


def nearest_or_all(name: str, known: Collection[str]) -> str:
    """The same, for names that are few enough to list when none is close."""
    return nearest(name, known) or f"; there are {', '.join(known) or 'none'}"


class LostHistoryError(StoreError):
    """A read of the past needs a chunk of which a repair could rebuild only the present rows."""


class UnavailableError(StoreError):
    """Bytes that have left the disk cannot be had now. Nothing is wrong with what needed them."""
