"""Holds a table's clock against all else in the file that tells a time.

What agrees with one reading of the dates settles their order and their century. What contradicts
the clock is a question.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, product

import polars as pl

from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import Clock, Part
from upriver.decode.table.dates import DateOrder
from upriver.decode.table.decimals import WholeColumns
from upriver.decode.table.declared import StatedTimes
from upriver.decode.table.time_names import (
    DURATION,
    EXTREME,
    OTHER_EVENT,
    PART_NAMES,
    PLAIN_TIME_NAME,
    TOLD_EVENT,
    Sample,
)
from upriver.model import times
from upriver.model.errors import InputError

# A name that says only how the time is written, or a field of an object with the name `time`.
_THE_TIME = re.compile(
    r"((unix|epoch|iso|8601|utc|date|time|stamp)[ _]?)+|(.*\.)?time\.(v|value|iso|unix|epoch)", re.I
)
_OF_THE_SAME_ROW = re.compile(r"(?<![a-z])(end|stop|until|to)|analy|lab|issue|valid|gps|rtc", re.I)
_OF_TWO_TABLES = (
    "if each dates the columns to its right, give {accept:side_by_side}; or read all at one's "
    "times with {choices}"
)
_ZONE_STEP, _LARGEST_OFFSET = 15 * times.MINUTE, 14 * times.HOUR
_COMPARED_ROWS, _FEWEST_ROWS = 50, 5


def attested_order(
    clock: Clock, orders: Iterable[DateOrder], sample: Sample, stated: StatedTimes
) -> DateOrder | None:
    """Returns the one order in which the dates agree with other columns, or with the preamble."""
    numbered = {re.sub(r"^\D*0?", "", name) for name in sample}
    has_days = numbered >= {*map(str, range(1, 32))} and "32" not in numbered
    start, its_stamps = stated.start, _written_alike(clock, sample, stated.stamps)
    months, days = (_part_columns(part, clock, sample) for part in ("month", "day_of_year"))
    others = [
        _read(Clock(parts={"stamp": name}), sample)[0]
        for name, cells in sample.items()
        if name not in clock.columns and re.match(r"\d{4}\D", cells[0]) and dates.is_date(cells[0])
    ]

    def is_attested(order: DateOrder) -> bool:
        written = _read(clock.model_copy(update={"order": order}), sample)[0]
        moments = written.cast(pl.Datetime("ns")).dt
        agreements = [
            *(cells == moments.month() for cells in months),
            *(cells.floor() == moments.ordinal_day() for cells in days),
            *((other - written).abs() < times.DAY for other in others),
            *([moments.day() == 1] if has_days and written.n_unique() > 2 else []),
            *([] if start is None else [written[:1] // times.DAY == start // times.DAY]),
        ]
        if len(its_stamps) and dates.fitting_orders([its_stamps]) == [order]:
            gaps = dates.read_stamps(its_stamps, order, None)["written"] - written[0]
            agreements.append(gaps.abs() < 366 * times.DAY)
        return any(2 * rows.sum() > len(rows) for rows in agreements)

    attested = [*filter(is_attested, orders)]
    return attested[0] if len(attested) == 1 else None


def _written_alike(clock: Clock, sample: Sample, stamps: Iterable[str]) -> pl.Series:
    """Returns the stamps whose date has the same marks and widths as the rows' own."""

    def form(cell: str) -> str:
        return re.sub("[0-9]", "0", re.split("[ T]", cell)[0])

    own = form(sample[clock.columns[0]][0])
    return pl.Series([stamp for stamp in stamps if form(stamp) == own], dtype=pl.String)


def first_short_year(clock: Clock, sample: Sample, start: int | None) -> int | None:
    """Returns the first of the hundred years that short years are in. None if they are long.

    A column of years, or their `start`, may show that they are older than usual.
    """
    if clock.needs_start or not clock.parts.keys() & {"stamp", "year", "formatted"}:
        return None
    written = _read(clock, sample)[0]
    if not written.count():
        return None
    years, row = (
        written.cast(pl.Datetime("ns")).dt.year(),
        int(written.is_not_null().arg_max() or 0),
    )
    cells = " ".join(sample[name][row] for name in clock.columns)
    if any(str(years[row] + step) in cells for step in (0, -1)):  # 24:00 may end a year.
        return None
    stated = [] if start is None else [times.to_datetime(start).year]
    for column in _part_columns("year", clock, sample):
        if ((column - years) % 100 == 0).all():
            stated += column.filter(column >= times.FIRST_YEAR).cast(pl.Int64).to_list()
    return min([dates.FIRST_SHORT_YEAR, *stated])


def earlier_century(clock: Clock, sample: Sample, whole_columns: WholeColumns) -> int | None:
    """Returns the first year of rows that are in order only if they run on from 69 to 70."""
    sampled = _read(clock, sample)[0].cast(pl.Datetime("ns")).dt.year()
    if not (sampled >= dates.NEAR_FUTURE_YEAR).any():
        return None
    parts = (part for part in whole_columns(clock.columns) if part.keys() >= {*clock.columns})
    written = pl.concat(clock.read(part)[0] for part in parts)
    years = written.drop_nulls().cast(pl.Datetime("ns")).dt.year()
    if years.is_empty():
        return None
    moved = years - 100 * (years >= years[0]).cast(pl.Int32)
    runs_on = moved.is_sorted() and not years.is_sorted()
    return int(moved[0]) if runs_on and (moved.diff() <= 1).all() else None


def _part_columns(part: Part, clock: Clock, sample: Sample) -> list[pl.Series]:
    """Returns the first numbers of the other columns that are named as a part of a date."""
    names = (name for name in sample if re.fullmatch(PART_NAMES[part], name, re.I))
    return [
        pl.Series(sample[name][:_COMPARED_ROWS], dtype=pl.String).cast(pl.Float64, strict=False)
        for name in names
        if name not in clock.columns and name.lower() not in ("day", "days")
    ]


def refuse_other_clocks(
    chosen: Clock, clocks: list[Clock], sample: Sample, *, of_objects: bool
) -> None:
    """Raises if another of a table's clocks has as good a claim to some readings, and disagrees."""
    others = [clock for clock in clocks if clock.columns[0] != chosen.columns[0]]
    for other in others:
        names = [chosen.columns[0], other.columns[0]]
        if hours := _zones_apart(chosen, other, sample):
            cause = f"are {hours:g} h apart, though both state their zone"
            raise _which_time(f"the times in {names[0]!r} and {names[1]!r} {cause}", names)
        if not of_objects and _heads_another_table(chosen, other, sample):
            raise _two_tables(f"{names[0]!r} and {names[1]!r}", names)
    if of_objects:
        _refuse_parts_times(chosen, others, sample)


def refuse_namesakes(clock: Clock, sample: Sample, *, may_ask: bool) -> None:
    """Raises if a further column of the time's name has other dates, however few they are."""
    stamp = clock.parts.get("stamp", "")
    ending = r"([\W_]+[A-Za-z]|[\W_]*\d+\)?)$" if may_ask else r" \(2\)$"
    stem = re.sub(ending, "", stamp)
    alike = [(n, key) for n, key in enumerate(sample) if re.sub(ending, "", key) == stem]
    for (place, first), (later, second) in pairwise(alike if stamp else ()):
        pairs = [pair for pair in zip(sample[first], sample[second], strict=True) if all(pair)]
        if later > place + 1 and any(a != b and dates.is_date(b) for a, b in pairs):
            raise _two_tables(f"two columns named {stem!r}", [first, second])


def _two_tables(subject: str, names: list[str]) -> InputError:
    cause = f"{subject} hold different times"
    return _which_time(cause, names, _OF_TWO_TABLES)


def _which_time(
    cause: str, names: list[str], advice: str = "say which is right with {choices}"
) -> InputError:
    return InputError(
        cause, code="two_time_columns", advice=advice, setting="time_column", choices=names
    )


def _zones_apart(one: Clock, other: Clock, sample: Sample) -> float | None:
    """Returns the hours between a Unix time and a written one, of which one is local time."""
    are_twins = sorted([*one.parts, *other.parts]) == ["epoch", "stamp"]
    if not (are_twins and all(_THE_TIME.fullmatch(each.columns[0]) for each in (one, other))):
        return None
    (written, offset), (its_written, its_offset) = _read(one, sample), _read(other, sample)
    gaps = (written - offset - its_written + its_offset).abs().drop_nulls().to_list()
    are_zones = gaps and all(0 < gap <= _LARGEST_OFFSET and gap % _ZONE_STEP == 0 for gap in gaps)
    return gaps[0] / times.HOUR if are_zones else None


def _heads_another_table(one: Clock, other: Clock, sample: Sample) -> bool:
    """Tells whether two clocks each have readings to their right, and each keeps its own time."""
    keys, names = [*sample], (one.columns[0], other.columns[0])
    events = (TOLD_EVENT, EXTREME, OTHER_EVENT, DURATION, _OF_THE_SAME_ROW)
    if other.needs_start or any(pattern.search(name) for pattern in events for name in names):
        return False
    left, right = sorted(map(keys.index, names))
    timed = {*one.columns, *other.columns}
    for side in (keys[left:right], keys[right:]):
        if not any(key not in timed and numbers.is_number(sample[key][0]) for key in side):
            return False
    readings = product(_in_each_order(one, sample), _in_each_order(other, sample))
    verdicts = [_run_apart(*pair) for pair in readings]
    return bool(verdicts) and all(verdicts)


def _in_each_order(clock: Clock, sample: Sample) -> Iterator[pl.Series]:
    cells = clock.stamps(pl.Series(sample[clock.columns[0]], dtype=pl.String))
    orders: list[DateOrder | None] = [*dates.fitting_orders([cells])]
    for order in orders or [None]:
        yield _read(clock.model_copy(update={"order": order}), sample)[0]


def _run_apart(one: pl.Series, other: pl.Series) -> bool:
    """Tells whether two columns of times both advance, more than a step and any zone apart."""
    rows = pl.DataFrame({"one": one, "other": other}).drop_nulls()
    if len(rows) < _FEWEST_ROWS:
        return False
    steps = [column.diff().drop_nulls() for column in rows]
    if any(max((each > 0).sum(), (each < 0).sum()) < 0.9 * len(each) for each in steps):
        return False
    gaps = rows["one"] - rows["other"]
    zone = round(gaps[0] / _ZONE_STEP) * _ZONE_STEP if abs(gaps[0]) <= _LARGEST_OFFSET else 0
    step = max(times.MINUTE, *(each.abs().sort()[len(each) // 2] for each in steps))
    return 2 * ((gaps.abs() > step) & ((gaps - zone).abs() > step)).sum() > len(gaps)


def _refuse_parts_times(clock: Clock, others: list[Clock], sample: Sample) -> None:
    """Raises if most of an object's numbers lie in parts that state other times of their own."""

    def moments(each: Clock) -> pl.Series:
        written, offset = _read(each, sample)
        return written - offset.fill_null(0)

    parts = {}
    for other in others:
        part, dot, field = other.columns[0].rpartition(".")
        is_part = dot and not clock.columns[0].startswith(part + dot)
        is_own = is_part and PLAIN_TIME_NAME.fullmatch(field) and not OTHER_EVENT.search(part)
        if is_own and ((moments(other) - moments(clock)).abs() > times.MINUTE).any():
            parts[part + dot] = other.columns[0]
    if not parts:
        return
    timed = {name for each in (clock, *others) for name in each.columns}
    firsts = {key: next(filter(None, sample[key]), "") for key in sample if key not in timed}
    measured = [key for key, cell in firsts.items() if numbers.is_number(cell)]
    if 2 * sum(key.startswith(tuple(parts)) for key in measured) > len(measured):
        raise _which_time(
            f"most readings have times of their own, other than that in {clock.columns[0]!r}",
            [*[*parts.values()][:4], clock.columns[0]],
            "say which dates them with {choices}, or in a document read one part with {rows_path}",
        )


def _read(clock: Clock, sample: Sample) -> tuple[pl.Series, pl.Series]:
    """Returns the first rows' times as written, and their offsets."""
    cells = {key: pl.Series(sample[key][:_COMPARED_ROWS], dtype=pl.String) for key in clock.columns}
    return clock.read(cells)
