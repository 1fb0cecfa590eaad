"""Compares a table's Unix time with its written time, where both claim to be the same moment."""

import re

import polars as pl

from upriver.decode.table.clock import Clock
from upriver.decode.table.time_names import Sample
from upriver.model import times
from upriver.model.errors import InputError

# A name that says only how the time is written, or a field of an object with the name `time`.
_THE_TIME = re.compile(
    r"((unix|epoch|iso|8601|utc|date|time|stamp)[ _]?)+|(.*\.)?time\.(v|value|iso|unix|epoch)", re.I
)
_ZONE_STEP, _LARGEST_OFFSET = 15 * times.MINUTE, 14 * times.HOUR


def refuse_two_zones(chosen: Clock, clocks: list[Clock], sample: Sample) -> None:
    """Raises if the two differ by a zone's offset: one is local time that is marked as UTC."""
    if len(clocks) < 2 or not _THE_TIME.fullmatch(chosen.columns[0]):
        return
    for other in clocks:
        are_twins = sorted([*chosen.parts, *other.parts]) == ["epoch", "stamp"]
        if not (are_twins and _THE_TIME.fullmatch(other.columns[0])):
            continue
        gaps = (_moments(chosen, sample) - _moments(other, sample)).abs().drop_nulls().to_list()
        if gaps and all(0 < gap <= _LARGEST_OFFSET and gap % _ZONE_STEP == 0 for gap in gaps):
            names = [chosen.columns[0], other.columns[0]]
            raise InputError(
                f"the times in {names[0]!r} and {names[1]!r} are {gaps[0] / times.HOUR:g} h apart, "
                "though both state their zone",
                code="two_time_columns",
                advice="say which is right with {choices}",
                setting="time_column",
                choices=names,
            )


def _moments(clock: Clock, sample: Sample) -> pl.Series:
    """Returns the first rows' times in UTC, or null where a row states no zone."""
    cells = {name: pl.Series(sample[name][:50], dtype=pl.String) for name in clock.columns}
    written, offset = clock.read(cells)
    return written - offset
