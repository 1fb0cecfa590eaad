"""Notices rows of several devices in one table, by the columns that name them."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

import polars as pl

from upriver.decode.decoder import Column
from upriver.decode.placing import Times
from upriver.model.errors import InputError

_PLACES = (
    "device|serial|stations?|stn|site|logger|node|sensor|esta[cç](i[oó]n|[aã]o)|stazione|stacj[ai]|"
    "messstelle|standort|locatie|meetpunt|borehole"
)
# Alone, these may also name a measurement or a position.
_PERHAPS_PLACES = "(monitoring[ _]?)?location|well|piezometer|ga?uge|gage|buoy|platform"
_NAME = "id|identifier|name|number|no|code|c[oó]digo"
IDENTITY = re.compile(
    rf"(({_NAME})[ _]?)?({_PLACES})[ _]?({_NAME})?|({_PERHAPS_PLACES})[ _]?({_NAME})", re.I
)
_STATION = "station|site|esta[cç](i[oó]n|[aã]o)|stazione|stacji|stasiun|poste|posto|messstellen?"
# Unlike a logger, a place is not replaced by another.
PLACE = re.compile(
    r"((?-i:[A-Z]{3,})[ _])?"  # a network's name
    r"(station|site|(monitoring[ _]?)?location|place|city|standort|ort|locatie|estaci[oó]n)"
    rf"[ _]?({_NAME})?|"
    rf"(.*[ _.])?({_STATION})s?[ _.]?({_NAME}|nr)|"
    rf"({_NAME}|cod|kod|num|nom|nome|nombre|nama|nazwa)[ _.]?(d[aeu][ _])?({_STATION})|"
    r"stazione|esta[cç][aã]o|stasiun|messstelle|meetpunt|станция|지점명?|[站地観][点測]所?",
    re.I,
)
LATITUDE = re.compile(r"(.*[._ ])?lat(itud[eo]?)?", re.I)
IDENTIFIER = re.compile(rf"({IDENTITY.pattern})$|(^|[\W_])id$", re.I)
SHEET = "sheet_name"  # the column by which options speak of a workbook's sheets
_MOST_NAMES = 50  # of a column. Those that come later are not followed.

NamedPeriods = Mapping[str, tuple[int, int]]
"""The first and last time of each name in a column."""


def names_in(column: Column) -> pl.Series:
    """Returns a column's cells as text."""
    cells = column.value.cast(pl.String).str.strip_suffix(".0")
    return cells if column.text is None else column.text.fill_null(cells)


def with_names(periods: NamedPeriods, column: Column, times: Times) -> NamedPeriods:
    """Returns the periods, widened by some more rows."""
    widened, names = dict(periods), names_in(column)
    for name in names.drop_nulls().unique(maintain_order=True).head(2 * _MOST_NAMES):
        if name in widened or len(widened) < _MOST_NAMES:
            own = times[(names == name).fill_null(False).to_numpy()]
            ends = [int(own.min()), int(own.max()), *widened.get(name, ())]
            widened[name] = (min(ends), max(ends))
    return widened


def overlap(periods: NamedPeriods) -> bool:
    """Tells whether a name begins before another has ended, which a replaced logger's does not."""
    spans = sorted(map(tuple, periods.values()))
    return any(later[0] < earlier[1] for earlier, later in pairwise(spans))


def are_places(column: str, periods: NamedPeriods) -> bool:
    """Tells whether a column names a few places, as against the positions of one that moves."""
    has_words = all(re.search(r"[^\W\d]{2}", name) for name in periods)
    is_name = (
        has_words or IDENTITY.fullmatch(column) or re.search(f"{_STATION}|[^ -ÿ]", column, re.I)
    )
    return 1 < len(periods) < _MOST_NAMES and bool(is_name and PLACE.fullmatch(column))


def several_devices(column: str, names: Iterable[str]) -> InputError:
    if column == SHEET:
        return InputError(
            f"sheets have the same columns and times ({', '.join(sorted(set(names))[:3])})",
            code="several_devices",
            advice="make each a device with {choices}, add its name to its channels' with "
            f"{{channel_column}}, or choose one with {{keep_rows}}, all by the column {SHEET}; if "
            "they are one, give {accept:shared_times}",
            setting="device_column",
            choices=[SHEET],
        )
    return InputError(
        f"the rows come from several devices ({', '.join(sorted(set(names))[:3])})",
        code="several_devices",
        advice="keep them apart with {choices}, or with {channel_column} if those are channels; "
        "if they are one, give {accept:shared_times}",
        setting="device_column",
        choices=[column],
    )
