"""Checks a layout against the rows that it was made for, and asks where the two disagree.

What only the whole result can show is checked by `decode/checking.py`.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import polars as pl

from upriver.decode.identities import IDENTITY, LATITUDE, several_devices
from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import EPOCH
from upriver.decode.table.found import (
    JUDGED_CELLS,
    FoundTable,
    Row,
    is_digits,
    is_value,
    usual_width,
)
from upriver.decode.table.layout import Shape
from upriver.decode.table.locate import SURVEYED_LINES, separators
from upriver.decode.table.rows import split_line
from upriver.decode.table.time_names import PLAIN_TIME_NAME, TIME_NAME, Sample
from upriver.decode.table.unexplained import REMARK, is_cycle, taking_turns
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.wording import plural

_PAUSE = 5  # times the step within a round
_FEWEST_BANDS = 6
_FRACTION = re.compile(r"[.,]0*[1-9]")


def refuse_misfit(names: Sequence[str], rows: Sequence[Row]) -> None:
    """Raises if no row has as many cells as the header has names."""
    width, which = usual_width(rows), "the first names are in their places"
    if all(usual_width([row]) > len(names) for row in rows):
        fitted = [*names, *(f"column {n + 1}" for n in range(len(names), width))]
        is_unnamed = width == len(names) + 1 and not any(map(TIME_NAME.search, names))
        if is_unnamed and dates.is_date(rows[0].cell(0)) and not dates.is_clock(rows[0].cell(1)):
            fitted, which = ["time", *names], "only the time lacks its name"  # as R writes it
    else:
        width = max(len(row.cells) for row in rows)
        is_shifted = len(names) > width and _holds_only_words(names[width - 1], rows)
        # Remarks may be blank in every row, so that a program leaves them off the rows' ends.
        if all(map(REMARK.search, names[width:])) and not is_shifted:
            return
        fitted = [*names[:width]]
    raise InputError(
        f"the header has {plural(len(names), 'name')}, but the rows have {plural(width, 'cell')}",
        line=rows[0].line,
        code="names_do_not_fit",
        advice=f"name each with {{columns}}; if {which}, give {{choices}}"
        + "; if commas have split numbers, give {decimal}" * _has_no_decimals(rows[0], len(names)),
        setting="columns",
        choices=[fitted],
    )


def _has_no_decimals(row: Row, width: int) -> bool:
    return len(row.cells) > width and all(map(str.isdigit, row.cells[width - 1 :]))


def _holds_only_words(name: str, rows: Sequence[Row]) -> bool:
    """Tells whether the rows all end in a word, under a name such as `Flow [m³/s]`."""
    if REMARK.search(name) or not re.search(r"[(\[]\w{1,4}/\w{1,3}[)\]]$", name):
        return False
    ends = {row.cells[-1] for row in rows}
    return all(len(end) > 5 and end.isalpha() and not numbers.is_number(end) for end in ends)


def refuse_doubtful_names(shape: Shape, sample: Sample, settings: FormatSettings) -> None:
    """Raises if the names are mostly numbers, or stand over the wrong cells."""
    if settings.columns or settings.is_unchecked:
        return
    channels = [key for key in sample if shape.is_channel(key)]
    numeric = [key for key in channels if is_digits(re.sub(r" \(\d+\)$", "", key))]
    numeric = [] if shape.crosstab or _are_bands(numeric, shape) else numeric
    if 2 * len(numeric) > len(channels) and not settings.accepts("numeric_names"):
        raise InputError(
            f"the columns' names are numbers ({', '.join(numeric[:3])}), as in a row of data",
            code="numeric_names",
            advice="give the header's lines with {header_rows} or the names with {columns}, "
            "or keep these names with {choices}",
            setting="accept",
            choices=["numeric_names"],
        )
    time = shape.clock.columns
    if "time_column" in shape.origins or any(map(TIME_NAME.search, time)):
        return
    for key in filter(PLAIN_TIME_NAME.fullmatch, channels):
        first = next(filter(None, sample[key]), "")
        is_time = EPOCH.fullmatch(first) or (is_value(first) and not numbers.is_number(first))
        if not is_time and len(key) > 2:
            raise InputError(
                f"the times are under {time[0]!r} and not under {key!r}, "
                "so the names may not line up with the cells",
                code="names_do_not_fit",
                advice="name each column with {columns}, or confirm the time's with {choices}",
                setting="time_column",
                choices=[time],
            )


def _are_bands(names: Sequence[str], shape: Shape) -> bool:
    """Tells whether numbers beside a time's name grow by one factor, as sizes or octaves do."""
    centres = [numbers.read_number(name, ".") or 0 for name in names]
    if len(centres) < _FEWEST_BANDS or min(centres) <= 0 or centres[-1] < 3 * centres[0]:
        return False
    factors = [b / a for a, b in pairwise(centres)]
    return max(factors) < 1.05 * min(factors) and bool(TIME_NAME.search(shape.clock.columns[0]))


def refuse_scaling_twice(
    multipliers: Mapping[str, float], found: FoundTable, sample: Sample, settings: FormatSettings
) -> None:
    """Raises if a preamble's factors may be a calibration that the numbers have had already.

    Numbers that were packed for a file are whole.
    """
    is_due = any("units_multiplier" in row.cell(0) for row in found.preamble)  # as SMET defines it
    for key in () if is_due or settings.accepts("unscaled") else multipliers:
        if cell := next(filter(_FRACTION.search, sample[key]), None):
            raise InputError(
                f"a line above the table has the factor {multipliers[key]:g} for {key!r}, "
                f"whose numbers, such as {cell}, may have been scaled already",
                code="unclear_scale",
                advice="to read them as written, give {multipliers} with *=1; to multiply them, "
                "give {choices}",
                setting="accept",
                choices=["unscaled"],
            )


def places_of_dates(cells: Sequence[str]) -> list[int]:
    """Returns where a line has dates, or else three or more years that follow each other."""
    if dated := [place for place, cell in enumerate(cells) if dates.is_date(cell)]:
        return dated
    years = {n: int(cell) for n, cell in enumerate(cells) if re.fullmatch(r"(18|19|20)\d\d", cell)}
    is_run = len(years) >= 3 and {b - a for a, b in pairwise(years.values())} in ({1}, {-1})
    return [*years] if is_run else []


def refuse_times_across(lines: list[str]) -> None:
    """Raises if the dates run along a line, in a file that has no column of them."""
    lines = lines[:SURVEYED_LINES]
    separator = separators(lines)[0]
    starts = [split_line(line[:2000], separator)[:JUDGED_CELLS] for line in lines]
    counts = [len(places_of_dates(cells)) for cells in starts]
    most = max(counts)
    if most >= 3 and 2 * most > len(starts[counts.index(most)]) and sum(map(bool, counts)) <= 2:
        raise InputError(
            "the dates run along this line, and not down a column",
            line=counts.index(most) + 1,
            code="times_across",
            advice="if each line is a channel, give {choices}",
            setting="format",
            choices=["transposed"],
        )


def refuse_rounds(shape: Shape, sample: Sample, written: pl.Series) -> None:
    """Raises if some names are read in quick succession, with a pause before the next round."""
    if shape.device or shape.long or shape.depth or written.has_nulls():
        return
    for key in (key for key, role in shape.roles.items() if role.holds == "text"):
        names = sample[key]
        if shape.is_channel(key) and not REMARK.search(key) and all(names) and is_cycle(names):
            rows = pl.DataFrame({"name": names, "step": written.diff().abs()})
            steps = rows.group_by("name").median()["step"].sort()
            if 0 < _PAUSE * steps[0] < steps[-1]:
                raise several_devices(key, names)


def refuse_mixed_devices(shape: Shape, sample: Sample, settings: FormatSettings) -> None:
    """Raises if a column such as `station` has names that overlap, or any has series in turns."""
    if shape.device or "shared_times" in (settings.accept or ()):
        return
    identity = [key for key in shape.structure() if key != shape.long.get("value")]
    moments = list(zip(*(sample[key] for key in identity), strict=True))
    for key in filter(IDENTITY.fullmatch, filter(shape.is_channel, shape.roles)):
        names = [name for name in sample[key] if name]
        changes = sum(a != b for a, b in pairwise(names))
        overlap = len(set(zip(moments, sample[key], strict=True))) > len(set(moments))
        if changes and (overlap or changes > len(set(names))):
            raise several_devices(key, names)
    if shape.long or shape.depth or settings.wide or settings.is_unchecked:
        return
    keys = [key for key in shape.roles if not TIME_NAME.search(key)]
    # A moving station has a position for each row, but not a name.
    if any(len(set(sample[key])) > 2 for key in filter(LATITUDE.fullmatch, keys)):
        for key in (key for key in keys if shape.roles[key].holds == "text"):
            are_names = all(re.match(r"[^\W\d]{2}", cell) for cell in sample[key])
            if are_names and len(set(sample[key])) == len(sample[key]) and not REMARK.search(key):
                raise several_devices(key, sample[key])
    if keys and (index := taking_turns([sample[key] for key in keys])) is not None:
        raise several_devices(keys[index], sample[keys[index]])
