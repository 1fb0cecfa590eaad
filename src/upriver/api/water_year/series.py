"""One series' year: its coverage, extremes, doubt, corrections and daily values."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from upriver.api.export.provenance import rules_behind
from upriver.api.water_year.daily import (
    DailyValue,
    DaysSummary,
    by_month,
    daily_statistic,
    daily_values,
    summed_up,
)
from upriver.correct.calibration import Calibration
from upriver.correct.result_units import calibrations_in_force
from upriver.correct.step import Step
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.commits import Json
from upriver.model.notes import GRADES, ReasonKind, note_of
from upriver.model.readings import Flag, Track
from upriver.model.rows import Rows
from upriver.model.rules import Rule
from upriver.model.spans import Span
from upriver.model.times import format_time

_LISTED_APART = ("deployment", "visit", "rating", "shift")


@dataclass
class ExtremeValue:
    """The lowest or the highest usable value, and when it was first reached."""

    value: float
    time: str


@dataclass
class RowCounts:
    """How many of a year's rows are of each sort."""

    usable: int = 0  # neither null nor failed
    suspect: int = 0  # of the usable, as are grades and qualifiers
    failed: int = 0
    null: int = 0
    beyond_rating: int = 0  # of the null. With any, the true extremes are not known.
    grades: dict[str, int] = field(default_factory=dict)  # from the best to the worst
    qualifiers: dict[str, int] = field(default_factory=dict)
    null_reasons: dict[str, int] = field(default_factory=dict)  # the commonest first


@dataclass
class AppliedRule:
    """A rule that changed or checked a series' values, or those that it was made from."""

    id: int
    author: str
    rule: Json


@dataclass
class SeriesYear:
    """What one source gave a channel in a year."""

    channel: str
    source: str
    unit: str | None
    statistic: str  # of each day, as `query` names it
    coverage: float
    year: DaysSummary
    lowest: ExtremeValue | None
    highest: ExtremeValue | None
    counts: RowCounts
    corrections: list[AppliedRule]
    months: list[DaysSummary]
    days: list[DailyValue]


def series_year(
    snapshot: Snapshot, channel: Channel, source: str, year: int, span: Span, zone: str
) -> SeriesYear:
    track = channel.tracks[source]
    meaning = snapshot.meanings(channel, "corrected", span, source)[-1][1]
    statistic = daily_statistic(meaning)
    days = daily_values(snapshot, replace(channel, tracks={source: track}), span, zone, statistic)
    # A reading at midnight that ends an interval belongs to the day before.
    own = Span(span.start + 1, span.stop + 1) if meaning.stamp == "end" else span
    tally, extremes = Counter[tuple[int, int]](), list[ExtremeValue]()
    for rows in snapshot.scan(track, "corrected", own):
        pairs, counts = np.unique(np.c_[rows.flag, rows.note], axis=0, return_counts=True)
        tally.update(dict(zip(map(tuple, pairs.tolist()), counts.tolist(), strict=True)))
        extremes += [] if meaning.is_direction else _extremes(rows)
    return SeriesYear(
        channel.name,
        source,
        channel.unit,
        statistic,
        fmean(day.coverage for day in days),
        summed_up(str(year), days, statistic),
        min(extremes, key=lambda extreme: extreme.value, default=None),
        max(extremes, key=lambda extreme: extreme.value, default=None),
        _counts(tally),
        _corrections(snapshot, channel, span),
        by_month(days, statistic),
        days,
    )


def _extremes(rows: Rows) -> list[ExtremeValue]:
    usable = rows[(rows.flag < Flag.FAIL) & ~np.isnan(rows.value)]
    places = (usable.value.argmin(), usable.value.argmax()) if len(usable) else ()
    return [ExtremeValue(float(usable.value[n]), format_time(int(usable.time[n]))) for n in places]


def _counts(tally: Counter[tuple[int, int]]) -> RowCounts:
    """Sorts the numbers of rows that have each flag and note."""
    flags, grades, qualifiers, reasons = Counter[int](), *(Counter[str]() for _ in range(3))
    for (flag, number), count in tally.items():
        note = note_of(number)
        flags[flag] += count
        if flag == Flag.MISSING:
            reasons[note.reason or "missing"] += count
        elif flag != Flag.FAIL:
            grades[note.grade or ""] += count
            qualifiers.update(dict.fromkeys(note.qualifiers, count))
    null = ((note_of(n), count) for (flag, n), count in tally.items() if flag == Flag.MISSING)
    beyond_rating = sum(count for note, count in null if note.has(ReasonKind.BEYOND_RATING))
    return RowCounts(
        grades.total(),
        flags[Flag.SUSPECT],
        flags[Flag.FAIL],
        flags[Flag.MISSING],
        beyond_rating,
        {grade.value: grades[grade] for grade in GRADES if grades[grade]},
        dict(sorted(qualifiers.items())),
        dict(sorted(reasons.items(), key=lambda pair: (-pair[1], pair[0]))),
    )


def _corrections(snapshot: Snapshot, channel: Channel, span: Span) -> list[AppliedRule]:
    behind = rules_behind(snapshot, [(Track(channel.device, channel.name), span)])
    steps = [
        entry
        for entry in snapshot.rules.numbered(stored.id for stored in behind)
        if isinstance(entry.rule, Step) and entry.rule.kind not in _LISTED_APART
        if entry.rule.span.overlaps(span)
    ]
    # A calibration without an end has stopped where the next one starts.
    calibrations = defaultdict[object, list[Rule]](list)
    for rule in (entry.rule for entry in steps if isinstance(entry.rule, Calibration)):
        calibrations[rule.device, rule.channel, rule.source].append(rule)
    periods = (period for alike in calibrations.values() for period in calibrations_in_force(alike))
    in_force = [rule for part, rule in periods if part.overlaps(span)]
    steps = [e for e in steps if not isinstance(e.rule, Calibration) or e.rule in in_force]
    return [
        AppliedRule(entry.id, snapshot.rules.stored[entry.id].author, entry.rule.body())
        for entry in sorted(steps, key=lambda entry: (entry.rule.span.start, entry.id))
    ]
