"""Times are UTC nanoseconds since 1970. A *written* time is what a clock showed, counted alike."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from upriver.model.errors import InputError, nearest
from upriver.model.wording import plural

SECOND = 10**9
MILLISECOND = SECOND // 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# With these bounds, a time plus or minus any duration still fits in 64 bits.
FIRST_YEAR, LAST_YEAR = 1800, 2150
LONGEST_DURATION = 100 * 366 * DAY

# Abbreviations that mean one offset wherever they are used. CST, IST and BST do not.
ABBREVIATIONS = {
    "EST": "UTC-05:00", "EDT": "UTC-04:00", "MST": "UTC-07:00", "MDT": "UTC-06:00",
    "PST": "UTC-08:00", "PDT": "UTC-07:00", "AKST": "UTC-09:00", "AKDT": "UTC-08:00",
    "HST": "UTC-10:00", "CEST": "UTC+02:00", "AEST": "UTC+10:00", "AEDT": "UTC+11:00",
    "NZST": "UTC+12:00", "NZDT": "UTC+13:00", "JST": "UTC+09:00", "CDT": "UTC-05:00",
}  # fmt: skip

TimeLike = str | datetime | date

_EPOCH = datetime(1970, 1, 1)
# A decoded time is from the first of these, and before the second.
EARLIEST, LATEST = ((datetime(year, 1, 1) - _EPOCH).days * DAY for year in (FIRST_YEAR, LAST_YEAR))
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+\-−])(\d{1,2})(?::?([0-5]\d))?", re.I | re.A)
_TIME = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)(?:[T ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)? *(\S.*)?",
    re.I | re.A,
)
_DURATION_PART = re.compile(r"(\d{1,30}(?:\.\d{1,30})?) ?(ns|us|ms|s|min|m|h|d|w) ?", re.A)
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}


def zone_name(text: str) -> str:
    """Returns the one spelling of a zone: `UTC`, `UTC-05:00` or an IANA name."""
    if (name := _zone_name(text := text.strip())) is None:
        raise InputError(
            f"{text!r} is not a time zone such as America/New_York or UTC-05:00"
            + nearest(text, _iana_zones().values())
        )
    return name


@lru_cache(256)
def _zone_name(text: str) -> str | None:
    if text.upper() in ("Z", "UTC", "GMT"):
        return "UTC"
    if text.upper() in ABBREVIATIONS:
        return ABBREVIATIONS[text.upper()]
    if (match := _OFFSET.fullmatch(text)) and int(match[2]) <= 14:
        size = int(match[2]) * HOUR + int(match[3] or 0) * MINUTE
        return offset_name(size if match[1] == "+" else -size)
    return _iana_zones().get(text.casefold())


@cache
def _iana_zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


def offset_name(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    return f"UTC{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


def fixed_offset(zone: str) -> int | None:
    """Returns the offset of a zone that never changes; None for an IANA name."""
    if zone == "UTC":
        return 0
    if not zone.startswith(("UTC+", "UTC-")):
        return None
    size = int(zone[4:6]) * HOUR + int(zone[7:9]) * MINUTE
    return size if zone[3] == "+" else -size


def zone_info(zone: str) -> tzinfo:
    offset = fixed_offset(zone)
    return ZoneInfo(zone) if offset is None else timezone(timedelta(seconds=offset // SECOND))


def offsets_at(written: int, zone: str) -> tuple[int, int]:
    """Returns the zone's offset before and after any change at this written time.

    The first is larger in an hour that occurs twice, and smaller in one that was skipped.
    """
    if (offset := fixed_offset(zone)) is not None:
        return offset, offset
    face = to_datetime(written).replace(tzinfo=zone_info(zone))
    before, after = (face.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return nanoseconds(before), nanoseconds(after)


def nanoseconds(length: timedelta) -> int:
    return length // timedelta(microseconds=1) * 1000


def to_datetime(time: int) -> datetime:
    """Converts a time to a datetime without a zone, rounded down to microseconds."""
    return _EPOCH + timedelta(microseconds=time // 1000)


def is_date(value: TimeLike) -> bool:
    if isinstance(value, str):
        return bool((match := _TIME.fullmatch(value.strip())) and match[4] is None)
    return not isinstance(value, datetime)


def parse_written(value: TimeLike) -> tuple[int, str | None]:
    """Parses a typed time, and returns it as written and the zone typed with it."""
    text = value.strip() if isinstance(value, str) else value.isoformat()
    if not (match := _TIME.fullmatch(text)):
        raise _not_a_time(text)
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    midnight_after = (hour, minute, second) == (24, 0, 0)
    try:
        face = datetime(year, month, day, 0 if midnight_after else hour, minute, second)
    except ValueError:
        raise _not_a_time(text) from None
    zone = _zone_name(match[8]) if match[8] else None
    if match[8] and not zone:
        raise _not_a_time(text)
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise InputError(f"{text} is outside the years {FIRST_YEAR} to {LAST_YEAR}")
    fraction = int((match[7] or "").ljust(9, "0"))
    return nanoseconds(face - _EPOCH) + fraction + DAY * midnight_after, zone


def _not_a_time(text: str) -> InputError:
    return InputError(f"{text!r} is not a time such as 2021-04-05 13:20 or 2021-04-05T18:20:00Z")


def needs_zone(value: TimeLike | int | None) -> bool:
    """Tells whether a zone could bear on a typed time, or on what may be a commit's number."""
    if isinstance(value, str):
        return not ((match := _TIME.fullmatch(value.strip())) and match[8])
    return not (value is None or isinstance(value, int))


def parse_time(value: TimeLike, zone: str | None = None, *, end_of_day: bool = False) -> int:
    """Parses a typed time into UTC. With `end_of_day`, a bare date means its last instant."""
    written, typed_zone = parse_written(value)
    zone = typed_zone or zone
    if zone is None:
        raise InputError(
            f"{value} has no zone, and no single zone is known for it; "
            "add Z or an offset such as -05:00"
        )
    if end_of_day and is_date(value):
        written += DAY - 1
    before, after = offsets_at(written, zone)
    if before != after and not is_date(value):
        problem = "occurs twice" if before > after else "does not exist"
        raise InputError(f"{value} {problem} in {zone}; add its offset, such as -05:00")
    return written - before


def format_written(written: int) -> str:
    fraction = f".{written % SECOND:09}".replace(".000000000", "")
    while fraction.endswith("000"):
        fraction = fraction[:-3]
    return to_datetime(written).isoformat(timespec="seconds") + fraction


def format_time(time: int, zone: str = "UTC") -> str:
    """Writes a time as RFC 3339."""
    if zone == "UTC":
        return format_written(time) + "Z"
    local = to_datetime(time).replace(tzinfo=UTC).astimezone(zone_info(zone))
    offset = nanoseconds(local.utcoffset() or timedelta())
    return format_written(time + offset) + (offset_name(offset)[3:] or "+00:00")


def parse_duration(value: str | float | timedelta) -> int:
    """Parses `600s`, `1h30m`, `-2d`, or a number of seconds, into nanoseconds."""
    if isinstance(value, timedelta):
        length: float = nanoseconds(value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        length = value * SECOND
    else:
        text = str(value).strip()
        body = text.lstrip("+-")
        if re.fullmatch(r"\d+(\.\d+)?", body, re.A):
            body += "s"
        if not body or _DURATION_PART.sub("", body):
            raise InputError(f"{value!r} is not a duration such as 600s, 30m, 2h or 7d")
        units = _UNITS | {"min": MINUTE, "w": 7 * DAY}
        parts = _DURATION_PART.findall(body)
        length = sum((float(size) if "." in size else int(size)) * units[u] for size, u in parts)
        length = -length if text.startswith("-") else length
    if not abs(length) <= LONGEST_DURATION:
        raise InputError(f"{value!r} is longer than the limit of 100 years")
    return round(length)


def format_duration(length: int) -> str:
    if length == 0:
        return "0s"
    return next(f"{length // size}{unit}" for unit, size in _UNITS.items() if length % size == 0)


def rough_duration(length: int) -> str:
    """Words a length of time in its largest unit of which it has two: `57 years`, `90 seconds`."""
    if 0 < length < SECOND:
        return f"{length / SECOND:.3g} seconds"
    units = {"year": 365.25 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE}
    name = next((name for name, size in units.items() if length >= 2 * size), "second")
    return plural(round(length / units.get(name, SECOND)), name)
