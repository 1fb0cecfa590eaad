"""Reads the fields of NMEA 0183 sentences. An empty one is None; a bad one raises ValueError."""

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from upriver.features.marine.decode import paths
from upriver.features.marine.decode.log_clock import Moment
from upriver.features.marine.decode.paths import DEGREE, Values
from upriver.model.times import DAY, FIRST_YEAR, LAST_YEAR, SECOND

Fields = list[bytes]

_EPOCH_DAY = date(1970, 1, 1).toordinal()


class Sentence(NamedTuple):
    """How to read one type of sentence."""

    width: int  # Without a checksum, a sentence with fewer fields counts as cut short.
    read: Callable[[Fields], Values]
    status: tuple[int, ...] = ()  # the fields in which V means invalid
    clock: Callable[[Fields], Moment | None] | None = None


def number(field: bytes, scale: float = 1.0) -> float | None:
    if not field:
        return None
    value = float(field)
    if -1e15 < value < 1e15:
        return value * scale
    raise ValueError(field)


def either(first: bytes, scale: float, second: bytes, other_scale: float) -> float | None:
    """Reads a quantity that is given in two units, preferring the first."""
    return number(first, scale) if first else number(second, other_scale)


def sided(field: bytes, side: bytes, scale: float, plus: bytes, minus: bytes) -> float | None:
    """Reads a number whose sign is a letter. Without the letter, only zero is accepted."""
    size = number(field, scale)
    if not size or side == plus:
        return size
    return -size if side == minus else None


def east(field: bytes, side: bytes) -> float | None:
    """Reads an angle in radians, with east positive."""
    return sided(field, side, DEGREE, b"E", b"W")


def kelvin(field: bytes, unit: bytes = b"C") -> float | None:
    if (degrees := number(field)) is None or unit == b"K":
        return degrees
    return ((degrees - 32) / 1.8 if unit == b"F" else degrees) + paths.ZERO_CELSIUS


def text(field: bytes) -> str | None:
    return field.decode("latin_1").replace("\x1e", "").strip() or None


def position(fields: Fields, at: int) -> str | None:
    latitude, north_south, longitude, east_west = fields[at : at + 4]
    if not (latitude and longitude):
        return None
    north, north_minutes = divmod(float(latitude), 100)
    eastward, east_minutes = divmod(float(longitude), 100)
    # Some receivers round 59.9999 minutes up to 60.
    if not (north >= 0 and eastward >= 0 and north_minutes <= 60 and east_minutes <= 60):
        raise ValueError(latitude, longitude)
    if north_south not in (b"N", b"S") or east_west not in (b"E", b"W"):
        raise ValueError(north_south, east_west)
    north += north_minutes / 60
    eastward += east_minutes / 60
    place = paths.position(
        north if north_south == b"N" else -north, eastward if east_west == b"E" else -eastward
    )
    if place is None:
        raise ValueError(latitude, longitude)
    return place


@lru_cache(16)  # A fix repeats its time in several sentences.
def time_of_day(field: bytes) -> int | None:
    if not field:
        return None
    whole, _, fraction = field.partition(b".")
    if len(whole) != 6 or not (whole + fraction).isdigit():
        raise ValueError(field)
    digits = int(whole)
    hours, minutes, seconds = digits // 10000, digits // 100 % 100, digits % 100
    if hours > 23 or minutes > 59 or seconds > 60:
        raise ValueError(field)
    time = (hours * 3600 + minutes * 60 + seconds) * SECOND
    return time + int(fraction[:9].ljust(9, b"0")) if fraction else time


@lru_cache(16)
def midnight(day: bytes, month: bytes, year: bytes) -> int | None:
    """Returns the start of a date, or None for the zeros that a receiver sends without one."""
    if not (day and month and year and int(day) and int(month)):
        return None
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year < 80 else 1900
    if not FIRST_YEAR <= full_year < LAST_YEAR or len(day) > 2 or len(month) > 2:
        raise ValueError(day, month, year)
    return (date(full_year, int(month), int(day)).toordinal() - _EPOCH_DAY) * DAY
