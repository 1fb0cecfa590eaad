"""Time formats that a user or a profile gives, such as `%d.%m.%Y %H:%M`."""

import re
from functools import lru_cache

import polars as pl

from upriver.decode.table.dates import month_number
from upriver.model.errors import InputError

_NAME = r"[^\W\d_]+\.?"
# For each directive: the part of a time that it gives, its cells, and its width without a gap.
_DIRECTIVES = {
    "Y": ("year", r"[0-9]{4}", 4),
    "y": ("year", r"[0-9]{1,2}", 2),
    "m": ("month", r"[0-9]{1,2}", 2),
    "b": ("month", _NAME, 0),
    "B": ("month", _NAME, 0),
    "d": ("day", r"[0-9]{1,2}", 2),
    "j": ("day_of_year", r"[0-9]{1,3}", 3),
    "H": ("hour", r"[0-9]{1,2}", 2),
    "I": ("hour", r"[0-9]{1,2}", 2),
    "M": ("minute", r"[0-9]{1,2}", 2),
    "S": ("second", r"[0-9]{1,2}", 2),
    "f": ("fraction", r"[0-9]+", 0),
    "p": ("half", r"[AaPp]\.? ?[Mm]?\.?", 0),
    "z": ("zone", r"\S+", 0),
    "Z": ("zone", r"\S+", 0),
    "a": (None, _NAME, 0),
    "A": (None, _NAME, 0),
}
_MAY_HAVE_DECIMALS = "YjHMS"  # as the format's last directive
_DATE_ORDERS = ("Ymd", "Yj", "dmY", "mdY", "ymd", "dmy", "mdy")
_ZONE = re.compile(r"[-+][0-9]{2}:?[0-9]{2}|Z|UTC|GMT")
_TOKEN = re.compile(r"(?:\+|(?<=:[0-9]{2})-|(?<= )-)[0-9:]{4,5}$|[0-9]+|[^\W\d_]+|.")
_RANGE_OR_DECIMALS = re.compile(r"([ T]%H[-.,/]%M|%[dj][.,]%H(%M)?(%S)?|:%M[.,]%S| %y:%H.*)$")
_WEEKDAY = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.I)
_FILLER = re.compile(r"[thms]|min|hrs?|uhr|at|um|kl", re.I)


@lru_cache(64)
def pattern_of(time_format: str) -> re.Pattern[str]:
    """Returns the pattern for a format, with a named group for each part of the time."""
    tokens = re.findall(r"%.?|\s+|.", time_format, re.S)
    has_digits = [bool(t[0] == "%" and _DIRECTIVES.get(t[1:], (0, 0, 0))[2]) for t in tokens]
    pieces, parts = [], list[str]()
    for index, token in enumerate(tokens):
        if token[0] != "%" or token == "%%":
            pieces.append(r"\s+" if token.isspace() else rf"\U{ord(token[0]):08X}")
            continue
        if token[1:] not in _DIRECTIVES:
            known = " ".join(f"%{letter}" for letter in _DIRECTIVES)
            raise InputError(f"{token} is not a part of a time format; there are {known}")
        part, cells, width = _DIRECTIVES[token[1:]]
        if width and sum(has_digits[max(index - 1, 0) : index + 2]) > 1:
            cells = f"[0-9]{{{width}}}"
        if index == len(tokens) - 1 and token[1:] in _MAY_HAVE_DECIMALS:
            cells += "(?:[.,][0-9]+)?"
        pieces.append(f"(?P<{part}>{cells})" if part else cells)
        parts += [part] if part else []
    _check(time_format, parts)
    return re.compile(f"^{''.join(pieces)}$")


def _check(time_format: str, parts: list[str]) -> None:
    needs = {"day": "month", "minute": "hour", "second": "minute", "fraction": "second"}
    needs |= {"half": "hour"}
    lacks = any(part in parts and other not in parts for part, other in needs.items())
    if lacks or len(set(parts)) < len(parts) or not set(parts) - {"zone"}:
        raise InputError(
            f"{time_format!r} is not a time format such as %d.%m.%Y %H:%M, unix, spreadsheet, "
            "seconds, or hours since 2000-01-01"
        )


def split_times(cells: pl.Series, time_format: str) -> dict[str, pl.Series]:
    """Returns the cells for each part of the time. They are null where the format does not fit."""
    found = cells.str.extract_groups(pattern_of(time_format).pattern).struct.unnest()
    parts = {name: column.alias("") for name, column in found.to_dict().items()}
    if "fraction" in parts:
        parts["second"] += "." + parts.pop("fraction")
    return parts


def formats_like(example: str) -> list[str]:
    """Returns the formats that a time could be in, by its digits and the marks between them."""
    tokens = _TOKEN.findall(example) if len(example) < 60 else []
    return [*filter(None, (_format_of(tokens, order) for order in _DATE_ORDERS))]


def _format_of(tokens: list[str], date: str) -> str | None:
    pieces, left = [], date + "HMSf"
    for token in tokens:
        has_begun, has_date = len(left) < len(date) + 4, len(left) <= 4
        if token.isascii() and token.isdigit():
            if not (letters := _directives_for(token, left, is_inside=has_begun and not has_date)):
                return None
            pieces.append("".join(f"%{letter}" for letter in letters))
            left = left[len(letters) :]
        elif left[:1] == "m" and month_number(token):
            pieces.append("%b")
            left = left[1:]
        elif has_date and "H" not in left and token.lower() in ("am", "pm"):
            pieces.append("%p")
        elif has_date and "H" not in left and _ZONE.fullmatch(token):
            pieces.append("%z")
        elif token.isalpha() and (not has_begun or _WEEKDAY.fullmatch(token)):
            pieces.append("%a")
        elif token.isalpha() != bool(_FILLER.fullmatch(token)) or token[-1].isdigit():
            return None  # It may say that the time is in the afternoon, or in another zone.
        else:
            pieces.append(token.replace("%", "%%"))
    time_format = "".join(pieces)
    return time_format if len(left) <= 4 and not _RANGE_OR_DECIMALS.search(time_format) else None


def _directives_for(digits: str, left: str, *, is_inside: bool) -> str:
    """Returns the first of some directives that use up a run of digits, or none."""
    widths = [_DIRECTIVES[letter][2] for letter in left]
    if left == "f" or (len(digits) == 1 and left[:1] in ("m", "d", "H", "M", "S")):
        return left[0]
    counts = [n for n in range(1, len(left)) if sum(widths[:n]) == len(digits)]
    # A date is either written in one run, or has a mark between all its parts.
    is_torn = counts and counts[0] > 1 and (is_inside or counts[0] < len(left) - 4)
    return left[: counts[0]] if counts and not is_torn else ""
