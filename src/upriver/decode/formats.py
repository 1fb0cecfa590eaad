"""Finds a format's decoder by its name, or by a file's first bytes."""

from typing import TYPE_CHECKING

from upriver import registries
from upriver.model.errors import InputError, nearest_or_all
from upriver.model.registry import Registry

if TYPE_CHECKING:
    from upriver.decode.decoder import Decoder

FORMATS = Registry["type[Decoder]"](registries.FORMATS, "upriver.formats")


def detect(head: bytes, file: str = "", *, is_older: bool = False) -> str:
    """Returns a file's format. Its name counts only if its first bytes show none but plain text.

    `is_older` is for a file that release 0.1.0 read.
    """
    asked = ((name, d) for name, d in FORMATS.items() if d.takes_older_files or not is_older)
    found = next(name for name, decoder in asked if decoder.recognises(head))
    if found != "csv":  # which takes whatever the others leave
        return found
    return next((name for name, decoder in FORMATS.items() if decoder.claims_name(file)), found)


def decoder_for(name: str) -> "type[Decoder]":
    if name not in FORMATS:
        hint = nearest_or_all(name, FORMATS)
        alike = sorted(repr(known) for known in FORMATS if known.startswith(name.casefold()))
        if name and len(alike) > 1:
            hint = f"; the nearest are {' and '.join(alike)}"
        raise InputError(f"there is no format {name!r}{hint}")
    return FORMATS[name]


def may_use_arrival(name: str | None) -> bool:
    """Tells whether a file can be dated by its arrival. One whose format is not known yet can."""
    return name is None or name not in FORMATS or FORMATS[name].may_use_arrival
