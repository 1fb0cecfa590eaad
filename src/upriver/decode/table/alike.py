"""Surveys only the first of many small files that are alike.

A remembered layout must be just what a fresh survey would find. So this takes only the plainest
tables: rising dates with their times in the first column, and short numbers under names that say
nothing about times, devices or flags. Of such rows a survey notices only what `_TableLikeness` has.
"""

import json
import re
from functools import lru_cache
from typing import NamedTuple

from upriver.decode.decoder import Content, Decoder, Survey
from upriver.decode.formats import decoder_for
from upriver.decode.identities import IDENTITY
from upriver.decode.qualifiers import looks_like_qartod
from upriver.decode.table.clock import Clock
from upriver.decode.table.decimals import settle_decimals
from upriver.decode.table.few_rows import iso_times, year_last_times
from upriver.decode.table.layout import Layout, Role, Shape
from upriver.decode.table.locate import SURVEYED_LINES
from upriver.decode.table.time_names import PART_NAMES, TIME_NAME
from upriver.decode.table.unexplained import taking_turns
from upriver.model import times
from upriver.model.descriptions import FormatSettings

_FORMATS = ("csv", "toa5")
_ALLOWED_SETTINGS = {"format", "tables", "date_order"}
_MOST_REMEMBERED, _LONGEST_HEADER = 1024, 2**12
_FIRST_ROW = re.compile(
    rb'\n"?(?:(?P<iso>[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][-+:.0-9Z]+)'
    rb'|[0-9][0-9]?[-./][0-9][0-9]?[-./][0-9]{4} [0-9:]+(?: [AP]M)?)"?(?P<separator>[,;\t])'
)
_NUMBER = r'(?:-?[0-9]{1,7}+(?:\.[0-9]++(?:[eE][-+][0-9]{2})?+)?+|"NAN"|NAN|NaN|nan)'
_ONES = str.maketrans("23456789", "1" * 8)  # Of a number's digits, only zeros bear on its mark.
_YEAR_OR_ZONE = re.compile(rf"^#?({PART_NAMES['year']})( ?[(\[].*)?$|^tz|zone|offset", re.I)


class _TableLikeness(NamedTuple):
    """All that decides the layout of a plain table."""

    decoder: type[Decoder]
    header: bytes
    separator: str
    stamp_form: str  # with 0 for each digit, or for each part that may have one or two
    orders: tuple[str, ...]  # those that its dates fit
    given_order: str | None
    rows: int
    decimal_mark: str
    lack_decimals: tuple[bool, ...]  # whether each column has yet to show its decimal mark


# The layout as JSON, or None where the header lets the numbers have a say.
_remembered: dict[_TableLikeness, str | None] = {}


def survey(format: str, content: Content, settings: FormatSettings) -> Survey:
    """Returns what a format's own survey does."""
    decoder = decoder_for(format)
    likeness = _likeness(decoder, content, settings) if format in _FORMATS else None
    if likeness and (layout := _remembered.get(likeness)):
        return Survey(json.loads(layout), settled=False)
    found = decoder.survey(content, settings)
    if likeness and likeness not in _remembered:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        is_plain = found.layout and _is_plain(Layout.model_validate(found.layout), likeness)
        _remembered[likeness] = json.dumps(found.layout) if is_plain else None
    return found


def _likeness(
    decoder: type[Decoder], content: Content, settings: FormatSettings
) -> _TableLikeness | None:
    """Describes a small table of plain rows. Returns None for anything else."""
    is_given = (
        settings.is_unchecked or settings.model_dump(exclude_none=True).keys() - _ALLOWED_SETTINGS
    )
    if is_given or content.is_doubted or not content.fits_in_head:
        return None
    if not (first := _FIRST_ROW.search(content.head, 0, _LONGEST_HEADER)):
        return None
    header, body = content.head[: first.start() + 1], content.head[first.start() + 1 :]
    if not body.isascii() or b"\0" in content.head or header.count(b"\r") > header.count(b"\r\n"):
        return None
    lines = body.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")
    surveyed, separator = max(SURVEYED_LINES - header.count(b"\n"), 1), first["separator"].decode()
    if len(lines) > surveyed and not first["iso"]:  # Any row may settle the order of its dates.
        return None
    lines = lines[:surveyed]
    stamp, *others = lines[0].split(separator)
    mark = "," if separator != "," and b"," in body else "."
    form = re.sub("[0-9]" if first["iso"] else r"\b[0-9][0-9]?\b", "0", stamp)
    form = re.sub("[0-9]{4}", "0000", form).replace("PM", "AM")
    row = _row_pattern(form, separator, len(others), mark, is_iso=bool(first["iso"]))
    if not all(map(row.fullmatch, lines)) or form.count('"') == 1:
        return None
    stamps, *columns = zip(*(line.split(separator) for line in lines), strict=True)
    if not (orders := _orders([cell.strip('"') for cell in stamps])):
        return None
    lack_decimals = _lack_decimals(columns, mark)
    has_marks = any(mark in cell for cells in columns for cell in cells)
    may_be_thousands = separator != "," and all(lack_decimals) and has_marks
    if may_be_thousands or taking_turns(columns) is not None:
        return None
    about = header, separator, form, orders, settings.date_order, len(lines), mark, lack_decimals
    return _TableLikeness(decoder, *about)


@lru_cache(_MOST_REMEMBERED)
def _row_pattern(
    stamp_form: str, separator: str, numbers: int, mark: str, *, is_iso: bool
) -> re.Pattern[str]:
    stamp = re.escape(stamp_form).replace("AM", "[AP]M")
    stamp = stamp if is_iso else re.sub(r"\b0\b", "00?", stamp)
    number = _NUMBER.replace(r"\.", re.escape(mark))
    return re.compile(f"{stamp.replace('0', '[0-9]')}(?:{separator}{number}){{{numbers}}}")


def _orders(stamps: list[str]) -> tuple[str, ...]:
    """Lists the orders of day and month that give different times, if those all rise."""
    if iso := iso_times(stamps):
        read = {"ymd": iso[0]}
    else:
        tried = {order: year_last_times(stamps, order) for order in ("dmy", "mdy")}
        read = {order: written for order, written in tried.items() if written is not None}
    for written in read.values():
        # Beside midnights alone, other columns may hold the time of day.
        if (written[1:] <= written[:-1]).any() or (written % times.DAY < times.SECOND).all():
            return ()
    return ("either",) if len(read) == 2 and (read["dmy"] == read["mdy"]).all() else (*read,)


def _lack_decimals(columns: list[tuple[str, ...]], mark: str) -> tuple[bool, ...]:
    """Tells which columns do not show their decimal mark. Most do in their first cell."""
    firsts = (next((cell for cell in cells if mark in cell), None) for cells in columns)
    return tuple(
        not first or (_is_open(first.translate(_ONES)) and _leaves_open([*cells]))
        for first, cells in zip(firsts, columns, strict=True)
    )


@lru_cache(_MOST_REMEMBERED)
def _is_open(cell: str) -> bool:
    return _leaves_open([cell])


def _leaves_open(cells: list[str]) -> bool:
    shape = Shape(clock=Clock(parts={}), roles={"": Role()})
    sample = {"": cells}
    settle_decimals(shape, sample, lambda _: (), separator=",", is_thorough=False, may_ask=False)
    return shape.roles[""].is_open


def _is_plain(layout: Layout, likeness: _TableLikeness) -> bool:
    """Tells whether a survey took the rows as they seem, under names that leave it no choice."""
    shape, names = layout.shape, layout.header.names
    return (
        (layout.first_line, layout.separator)
        == (likeness.header.count(b"\n") + 1, likeness.separator)
        and shape.clock.parts == {"stamp": names[0]}
        and bool(TIME_NAME.search(names[0]))
        and (len(likeness.orders) == 1 or likeness.given_order is not None)
        and len(names) - 1 == len(shape.roles) == len(likeness.lack_decimals)
        and not (shape.long or any(map(_may_be_more_than_a_channel, shape.roles)))
    )


def _may_be_more_than_a_channel(name: str) -> bool:
    is_of_time = TIME_NAME.search(name) or _YEAR_OR_ZONE.search(name)
    is_wind_vector = name.endswith("_WVc(2)")  # Its values say which of two kinds it is.
    is_named = is_of_time or is_wind_vector or IDENTITY.fullmatch(name)
    return bool(is_named) or looks_like_qartod(name, ["1"])
