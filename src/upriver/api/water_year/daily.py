"""A series' daily values, and the months and the year that they make up."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

import polars as pl

from upriver.api.aggregates.statistics import statistic as named_statistic
from upriver.api.query.options import Query, QueryOptions
from upriver.api.query.values import with_datetimes
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.approvals import APPROVED
from upriver.model.meaning import Kind, Meaning
from upriver.model.notes import SEPARATOR
from upriver.model.readings import Flag
from upriver.model.spans import Span


@dataclass
class DailyValue:
    """One day, as `query` gives it."""

    date: str
    value: float | None
    coverage: float
    flag: int
    reason: str | None
    qualifiers: list[str]
    grade: str | None
    is_approved: bool


@dataclass
class DaysSummary:
    """The daily values of a month or a year. It has a `value` only if every day has."""

    period: str  # such as "2025-04"
    days: int
    days_with_value: int
    approved_days: int  # of those with a value
    value: float | None  # their sum for totals, and otherwise their mean
    lowest: float | None
    highest: float | None
    is_doubted: bool  # whether any is suspect or incomplete


def daily_statistic(meaning: Meaning) -> str:
    """Names what a day's value is. Samples are averaged as USGS does it."""
    if meaning.is_direction:
        return "circular"
    return "trapezoid" if meaning.kind is Kind.SAMPLE else named_statistic("auto", meaning).name


def daily_values(
    snapshot: Snapshot, channel: Channel, span: Span, zone: str, statistic: str
) -> list[DailyValue]:
    """Lists every day of a range, for a channel with one source."""
    options: QueryOptions = {"every": "1d", "agg": [statistic, "coverage"], "keep_empty": True}
    query = Query(snapshot, channel.device, [channel], [], "corrected", span, zone, options)
    return [
        DailyValue(
            f"{row['time']:%Y-%m-%d}",
            row[statistic],
            row["coverage"] or 0.0,
            row["flag"],
            row["reason"],
            [*filter(None, (row.get("qualifiers") or "").split(SEPARATOR))],
            row.get("grade"),
            row.get("approval") == APPROVED,
        )
        for row in pl.concat(with_datetimes(query)).to_dicts()
    ]


def by_month(days: Sequence[DailyValue], statistic: str) -> list[DaysSummary]:
    months = groupby(days, key=lambda day: day.date[:7])
    return [summed_up(month, [*own], statistic) for month, own in months]


def summed_up(period: str, days: Sequence[DailyValue], statistic: str) -> DaysSummary:
    values = [day.value for day in days if day.value is not None]
    is_doubted = any(day.flag == Flag.SUSPECT for day in days)
    approved = sum(day.is_approved for day in days if day.value is not None)
    summary = DaysSummary(period, len(days), len(values), approved, None, None, None, is_doubted)
    if values and statistic != "circular":
        summary.lowest, summary.highest = min(values), max(values)
        if len(values) == len(days) and statistic != "last":
            summary.value = sum(values) if statistic == "sum" else fmean(values)
    return summary
