"""Tables with a column for each hour of a row's day, day of its month, or month of its year.

Rows for the days 1 to 31 of each year may also have a column for each month.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from upriver.decode.decoder import Block, Column, Output, Rejects
from upriver.decode.table import dates
from upriver.decode.table.time_names import HOUR_WORDS, PART_NAMES
from upriver.model import times
from upriver.model.errors import InputError

Step = Literal["hour", "day", "month"]

_NUMBERED = re.compile(r"(\D*)(\d\d?)(?:[:.]00(?::00)?)?(\D*)")
_OF_STEPS = {"hour": f"h|hr|he|hrs|uhr|{HOUR_WORDS}", "day": f"d|{PART_NAMES['day']}"}
_FEWEST_MONTHS = 3
_NAMELESS = "value"
_MAY_BE_STEPS = {"hour": (24, 48, 96), "day": range(28, 32), "month": range(6, 13)}
_PLAIN_NAMES = {"hour": "H1 to H24", "day": "D1 to D31", "month": "Jan to Dec"}


class Crosstab(BaseModel):
    """The columns that continue a row's time. For each, its channel and the steps that it adds."""

    step: Step
    columns: dict[str, tuple[str, int]]


def find_crosstab(
    keys: Sequence[str], written: pl.Series, start: int | None, *, lacks_month: bool = False
) -> Crosstab | None:
    """Returns the columns that divide the day, month or year that each of some times begins.

    Raises if columns seem to do so, but not plainly. `start` is the first cell's date, if given.
    A clock that `lacks_month` puts each row's day in January.
    """
    if len(keys) < _FEWEST_MONTHS or written.is_empty() or (written % times.DAY != 0).any():
        return None
    days = pl.from_epoch(written, "ns")
    are_months = (days.dt.day() == 1).all()
    are_years = (are_months or lacks_month) and (days.dt.month() == 1).all()
    steps: dict[Step, bool] = {"hour": not lacks_month, "day": are_months, "month": are_years}
    unexplained: list[tuple[Step, list[str]]] = []
    for step in filter(steps.get, steps):
        families = defaultdict[str, dict[str, int]](dict)
        for key in keys:
            if found := _month_in(key) if step == "month" else _number_in(key):
                families[found[0]][key] = found[1]
        if step == "month":
            for stem, family in families.items():
                families[stem] = _in_two_years(_with_gaps_filled(family, keys), written[0], start)
        whole = {stem: family for stem, family in families.items() if _are_steps(step, family)}
        plain = [s for s in whole if re.fullmatch(f"|{_OF_STEPS.get(step, '')}", s, re.I)]
        # A daily table may well have 24 thermistors, so hours must be named as such.
        if plain or (whole and step != "hour"):
            columns = {
                key: (_NAMELESS if stem in plain[:1] else stem, number - (step != "hour"))
                for stem, family in whole.items()
                for key, number in family.items()
            }
            return Crosstab(step=step, columns=columns)
        unexplained += [(step, [*f]) for f in families.values() if _may_be_steps(step, f)]
    for step, names in unexplained:
        raise InputError(
            f"the columns {names[0]!r} to {names[-1]!r} may be the {step}s of each row",
            code="columns_of_times",
            advice=f"if so, name them {_PLAIN_NAMES[step]} with {{columns}}; if each is a "
            "channel, give {wide}",
            setting="wide",
        )
    return None


def _may_be_steps(step: Step, family: Mapping[str, int]) -> bool:
    """Tells whether columns call for an explanation. Sensors count from 1, without zeros."""
    are_sensors = step == "hour" and not re.search(r"(?<!\d)0", next(iter(family)))
    return len(family) in _MAY_BE_STEPS[step] and not are_sensors


def _with_gaps_filled(family: dict[str, int], keys: Sequence[str]) -> dict[str, int]:
    """Adds the columns that stand just where months are lacking, however they are spelt."""
    filled = dict(family)
    for one, other in pairwise(family if len(family) >= _FEWEST_MONTHS else ()):
        between = keys[keys.index(one) + 1 : keys.index(other)]
        if len(between) == (family[other] - family[one] - 1) % 12:
            unknown = ((n, key) for n, key in enumerate(between) if not _month_in(key))
            filled |= {key: (family[one] + n) % 12 + 1 for n, key in unknown}
    return {key: filled[key] for key in keys if key in filled}


def _in_two_years(family: dict[str, int], year: int, start: int | None) -> dict[str, int]:
    """Counts months that pass a new year, as a water year's do, from the January of their row."""
    months = [*family.values()]
    counted = [month + 12 * (month < months[0]) for month in months]
    if len(months) < _FEWEST_MONTHS or counted == months or counted != sorted(set(counted)):
        return family
    named = times.to_datetime(year).year
    choices = [f"{first}-{months[0]:02}-01" for first in (named - 1, named)]
    given = None if start is None else times.format_written(start)[:10]
    if given not in choices:
        raise InputError(
            f"the months pass a new year, so the row for {named} may end or begin in that year",
            code="no_date",
            advice="give the date of its first month with {choices}",
            setting="start",
            choices=choices,
        )
    shift = -12 if given == choices[0] else 0
    return {key: month + shift for key, month in zip(family, counted, strict=True)}


def _are_steps(step: Step, family: Mapping[str, int]) -> bool:
    """Tells whether columns are all hours or days, or a season's months in their order."""
    counts = [*family.values()]
    if step == "month":
        return len(counts) >= _FEWEST_MONTHS and counts == sorted(set(counts))
    complete = [range(24), range(1, 25)] if step == "hour" else [range(1, 32)]
    return sorted(counts) in map(list, complete)


def _number_in(name: str) -> tuple[str, int] | None:
    """Splits a name such as `Rain07`, `07:00` or `7 PM` into its words and its number."""
    if not (match := _NUMBERED.fullmatch(name)):
        return None
    before, number, after = match[1].strip(" _"), int(match[2]), match[3].strip(" _")
    if after.upper() in ("AM", "PM"):
        return before, number % 12 + 12 * (after.upper() == "PM")
    return f"{before} {after}".strip(), number


def _month_in(name: str) -> tuple[str, int] | None:
    stem, _, last = name.replace("_", " ").rpartition(" ")
    return (stem, month) if (month := dates.month_number(last)) else None


def unfolded(outputs: Output, step: Step, counts: Mapping[int, int]) -> Output:
    """Gives a crosstab's cells their own times. `counts` has the steps by columns' positions."""
    for output in outputs:
        if not isinstance(output, Block) or output.written.is_empty():
            yield output
            continue
        channels = defaultdict[str, list[Column]](list)
        for column in (each for each in output.columns if each.position in counts):
            channels[column.channel].append(column)
        if others := [each for each in output.columns if each.position not in counts]:
            yield replace(output, columns=others)
        for columns in channels.values():
            columns.sort(key=lambda column: counts[column.position], reverse=output.newest_first)
            yield from _one_channel(output, columns, step, [counts[c.position] for c in columns])


def _one_channel(
    block: Block, columns: list[Column], step: Step, counts: list[int]
) -> Iterator[Block | Rejects]:
    starts = block.written.to_numpy().astype("datetime64[ns]")[:, None]
    months = starts.astype("datetime64[M]")
    if step == "month":
        day = starts - months
        months = months + np.array(counts)
        moments = months + day
    else:
        moments = starts + np.array(counts) * np.timedelta64(1, "h" if step == "hour" else "D")
    exists = (moments.astype("datetime64[M]") == months) | (step == "hour")

    def joined(parts: Iterable[pl.Series | None], blank: pl.Series) -> pl.Series:
        return pl.concat(blank if part is None else part for part in parts)

    count, (rows, places) = len(starts), np.nonzero(exists)
    if step == "month" and day.any():  # A year's rows go through all its months together.
        order = moments[exists].argsort(kind="stable")
        rows, places = rows[order], places[order]
    cells, no_text = places * count + rows, pl.Series(dtype=pl.String).clear(count)
    values = pl.concat(column.value for column in columns)
    # The days that a month lacks are blank, or hold a filler.
    has_value = (values.fill_null(0) > 0).to_numpy().reshape(-1, count).T
    if (is_lost := (has_value & ~exists).any(axis=1)).any():
        yield Rejects("a day that its month lacks", block.position.filter(is_lost).to_list())
    column = replace(
        columns[0],
        value=values[cells],
        text=joined((each.text for each in columns), no_text)[cells],
        words=joined((each.words for each in columns), no_text)[cells],
        present=joined((each.present for each in columns), no_text.is_null())[cells],
    )
    yield replace(
        block,
        written=pl.Series(moments[rows, places].astype(np.int64)),
        position=block.position[rows],
        offset=None if block.offset is None else block.offset[rows],
        columns=[column],
        sequence=f"{block.sequence} {column.channel}",
    )
