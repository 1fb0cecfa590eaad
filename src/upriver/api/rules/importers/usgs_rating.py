"""USGS rating files: `base`, with the defining points, and `exsa`, expanded and shifted."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from upriver.api.rules.importers.entries import Context, Entry, RuleKeys, attempt, typed
from upriver.api.rules.importers.rating_points import TablePoint, rising
from upriver.api.rules.importers.usgs_header import HeaderShift, RatingHeader
from upriver.correct.kinds import parse_rule
from upriver.correct.ratings.dating import rating_periods
from upriver.correct.ratings.rating import Rating
from upriver.correct.ratings.shift import Shift
from upriver.correct.samples import Floats
from upriver.model.errors import InputError
from upriver.model.rules import Revision, Rule
from upriver.model.spans import BEGINNING, END, Span, instant
from upriver.model.times import format_time
from upriver.model.units import converts

_CELLS = re.compile(r'[^\s,;"]+')
_SHIFT_ROUNDING = 0.0101  # The column has hundredths.
_STRAY = 10  # An expanded table has no row that is this many steps from the next.


class RatingRow(NamedTuple):
    """A row of either kind of file."""

    point: TablePoint
    shift: float
    is_starred: bool
    last_digit: float  # the place to which its discharge may have been rounded


def translate(text: str, context: Context) -> list[Entry] | None:
    lines = text.split("\n")
    cells = [_CELLS.findall(line.upper()) for line in lines]
    top = next((n for n, row in enumerate(cells) if row[:1] == ["INDEP"]), None)
    if top is None:
        return None
    header = RatingHeader(lines[:top])
    if "DEP" not in cells[top]:
        raise InputError("this file has no discharges; import the `base` or the `exsa` file")
    keys = context.rating_keys() | _curve_keys(header)
    rows, faults = _rows(cells, top)
    if "SHIFT" in cells[top]:
        entries = _expanded(context, header, keys, top + 1, _without_strays(rows, faults))
    else:
        entries = [_rating(keys, [row.point for row in rows], header.periods(), top + 1)]
    return [*entries, *sorted(faults, key=lambda entry: entry.line or 0)]


def _curve_keys(header: RatingHeader) -> RuleKeys:
    rating, station = header["RATING"], header["STATION"]
    if "EXPANSION" not in rating:
        raise InputError("the `# //RATING` lines are missing, and with them the rating's offsets")
    stage_unit, unit = header.unit("RATING_INDEP") or "ft", header.unit("RATING_DEP") or "ft^3/s"
    if rating.get("TYPE", "STGQ") != "STGQ" or not converts(unit, "ft^3/s"):
        raise InputError(f"this is not a stage-discharge rating, but {rating.get('NAME', unit)}")
    source = [station.get(key) for key in ("AGENCY", "NUMBER", "NAME")]
    keys: RuleKeys = {"name": rating.get("ID"), "reason": " ".join(filter(None, source)) or None}
    keys |= {"stage_unit": stage_unit.lower(), "unit": unit.lower()}
    keys["expansion"] = rating["EXPANSION"].lower()
    if keys["expansion"] != "linear" and (offsets := header.numbers("RATING", "OFFSET")):
        offsets = offsets[:1] if len({*offsets}) == 1 else offsets
        keys["offset"] = offsets
        keys["breakpoints"] = header.numbers("RATING", "BREAKPOINT")[: len(offsets) - 1]
    return keys


def _rows(cells: list[list[str]], top: int) -> tuple[list[RatingRow], list[Entry]]:
    names = [name for name in cells[top] if name != "STOR"]
    rows, faults = {}, []
    for line, row in enumerate(cells[top + 1 :], top + 2):
        if not row or row[0].startswith("#") or re.fullmatch(r"\d+N", row[0]):
            continue
        texts = [cell for cell in row if cell != "*"]
        try:
            numbers = dict(zip(names, map(float, texts), strict=True))
        except ValueError:
            numbers = {"DEP": math.nan}
        if not all(map(math.isfinite, numbers.values())) or numbers["DEP"] < 0:
            problem = f"{' '.join(row)!r:.80} is not a row of {', '.join(names)}"
            faults.append(Entry(line, problem=problem))
            continue
        point = TablePoint(numbers["INDEP"], numbers["DEP"], line)
        digit = _last_digit(texts[names.index("DEP")])
        rows[line] = RatingRow(point, numbers.get("SHIFT", 0), "*" in row, digit)
    kept, out_of_order = rising(row.point for row in rows.values())
    if len(kept) < 2:
        raise InputError("the table has fewer than two rows that can be read", line=top + 1)
    return [rows[point.line] for point in kept], [*faults, *out_of_order]


def _last_digit(text: str) -> float:
    whole, point, decimals = text.partition(".")
    return 10.0 ** (-len(decimals) if point else len(whole) - len(whole.rstrip("0") or "0"))


def _without_strays(rows: list[RatingRow], faults: list[Entry]) -> list[RatingRow]:
    """Sets aside an unstarred first row that is far from the rest, such as `0 0 0`."""
    steps = [b.point.stage - a.point.stage for a, b in pairwise(rows)]
    if rows[0].is_starred or steps[0] <= _STRAY * median(steps):
        return rows
    problem = f"the stage {rows[0].point.stage:g} is far below the rest of the expanded table"
    faults.append(Entry(rows[0].point.line, problem=problem))
    return rows[1:]


def _expanded(
    context: Context, header: RatingHeader, keys: RuleKeys, line: int, rows: list[RatingRow]
) -> list[Entry]:
    """Takes an expanded table apart into its base rating and the shifts that its header lists."""
    stage, listed = np.array([(row.point.stage, row.shift) for row in rows]).T
    periods, shifts, time = header.periods(), [*header.shifts()], header.shifted_at()
    known = [Span(shifts[0].span.start, shifts[-1].span.start + 1)] if shifts else []
    known += [instant(time)] if time else []
    entries = [_shift(keys, shift, known[0].hull(known[-1])) for shift in shifts]
    amounts = _shift_then(keys, entries, stage, time)
    if (abs(amounts - listed) > _SHIFT_ROUNDING).any():
        return [_as_it_stands(keys, rows, periods, time if shifts else None, line)]

    base = [
        row._replace(point=row.point._replace(stage=round(row.point.stage + amount, 10)))
        for row, amount in zip(rows, amounts.tolist(), strict=True)
    ]
    rating = _rating(keys, _defining_points(keys, base), periods, line)
    if shifts and shifts[0].span.start > periods[0].start:
        since = format_time(shifts[0].span.start)
        rating.warnings.append(f"the file does not tell which shifts applied before {since}")
    elif not shifts and time and (number := context.shift_at(time, periods[-1].start)):
        raise InputError(
            f"the file has no shift at {format_time(time)}, but shift {number} is in force then; "
            "end that rule where it ceased",
            code="outlasting_shift",
            advice="or give {stack} to keep it",
        )
    return [rating, *entries]


def _shift_then(keys: RuleKeys, shifts: list[Entry], stage: Floats, time: int | None) -> Floats:
    """Returns the shift that the header gives each stage at the time of the table."""
    rules = [rule for entry in shifts for rule in entry.rules]
    if not rules or time is None:
        return np.zeros(len(stage))
    rules.append(_parsed(keys | {"offset": None, "breakpoints": None}, [(1, 1), (2, 2)]))
    [period] = rating_periods(Revision(n, 1, rule) for n, rule in enumerate(rules))
    return period.rating.rule.shift(stage, np.full(len(stage), time))


def _defining_points(keys: RuleKeys, rows: list[RatingRow]) -> list[TablePoint]:
    """Returns the starred rows if they give all the others, since those have been rounded."""
    starred = [row.point for row in rows if row.is_starred or row in (rows[0], rows[-1])]
    stage, discharge, digit = np.array([(*row.point[:2], row.last_digit) for row in rows]).T
    found = _parsed(keys, [point[:2] for point in starred]).curve.discharge(stage)
    agrees = (abs(found - discharge) <= np.maximum(1.5 * digit, 0.01 * discharge)).all()
    return starred if agrees else [row.point for row in rows]


def _as_it_stands(
    keys: RuleKeys, rows: list[RatingRow], periods: list[Span], since: int | None, line: int
) -> Entry:
    """Makes a rating of a table whose shift cannot be taken out again."""
    name = f"{keys['name'] or ''} shifted {format_time(since) if since else ''}".strip()
    keys = keys | {"name": name, "expansion": "linear", "offset": None, "breakpoints": None}
    keys["code"] = "fixed shift"
    if since:
        periods = [span for span in (p.clip(Span(since)) for p in periods) if not span.is_empty]
    entry = _rating(keys, [row.point for row in rows], periods, line)
    entry.warnings.append(
        "the header does not explain the SHIFT column, so the table is used as it stands, "
        "and its discharges have the qualifier `fixed shift`"
    )
    return entry


def _rating(keys: RuleKeys, points: list[TablePoint], periods: list[Span], line: int) -> Entry:
    table = keys | {"points": [point[:2] for point in points]}
    entry = attempt(line, lambda: (table | _dates(period) for period in periods))
    if entry.problem:
        raise InputError(entry.problem, line=line)
    return replace(entry, supersedes=partial(_is_replaced, keys, None))


def _shift(keys: RuleKeys, shift: HeaderShift, known: Span) -> Entry:
    def rules() -> Iterator[RuleKeys]:
        shared = {key: keys[key] for key in ("device", "channel", "stage_unit")}
        own = {"kind": "shift", "points": shift.points, "reason": shift.comment}
        yield shared | own | _dates(shift.span)

    return replace(attempt(shift.line, rules), supersedes=partial(_is_replaced, keys, known))


def _is_replaced(keys: RuleKeys, known: Span | None, rule: Rule) -> bool:
    """Tells whether a file is the later word on an imported rule.

    It is so on its own rating, and on the shifts that start in the range that it knows about.
    """
    if not isinstance(rule, Rating | Shift) or rule.channel != (keys["channel"],):
        return False
    if isinstance(rule, Rating):
        return bool(rule.name) and rule.name == keys["name"]
    return known is not None and known.holds(rule.span.start)


def _dates(span: Span) -> RuleKeys:
    return {
        "from": None if span.start == BEGINNING else typed(span.start),
        "until": None if span.stop == END else typed(span.stop),
    }


def _parsed(keys: RuleKeys, points: list[tuple[float, float]]) -> Rating:
    rating = parse_rule({k: v for k, v in keys.items() if v is not None} | {"points": points})
    assert isinstance(rating, Rating)
    return rating
