"""Visits: short times in which several channels go missing, hold still or go wrong together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import comb, log

import numpy as np

from upriver.model.spans import Span
from upriver.model.times import HOUR, rough_duration
from upriver.suggest.faults import rests
from upriver.suggest.findings import Cause, Finding, listing
from upriver.suggest.quantities import STATUS, UNKNOWN
from upriver.suggest.series import Booleans, Series, rolling_mean, runs

LONGEST_VISIT = 8 * HOUR
_SHORTEST_HOLD = HOUR  # Values that were held for less are too near the truth to be worth a rule.
_FEWEST_HELD = 3
_NEAR = 2 * HOUR
_HOLDS_ANYWAY = 0.85  # A channel that repeats this share of its values shows nothing by repeating.
_RAREST = 0.02  # No one row of one channel counts as less likely than this.
_ROW_SURPRISE, _SURPRISE = 4.0, 9.0  # natural logarithms of the odds against chance


@dataclass(frozen=True)
class Visit:
    """A time when someone seems to have worked on the station."""

    span: Span
    evidence: str
    channels: tuple[str, ...]  # those that it disturbed
    is_sure: bool = True  # A mere pause may be the logger's own doing.


def find_visits(channels: Sequence[Series], faults: Mapping[str, list[Span]]) -> list[Visit]:
    """Finds visits on the clock of the longest channel. `faults` has each one's known faults."""
    clock = max(channels, key=lambda series: len(series.time))
    names = [series.name for series in channels]
    off = np.array([_disturbed(series, faults[series.name], clock) for series in channels])
    # What a channel often does in these days, as on a quiet night or under ice, is no surprise.
    rates = np.array([rolling_mean(each, clock.nearby_rows) for each in off], np.float32)
    surprise = np.where(off, -np.log(np.maximum(rates, _RAREST)), 0)
    together = (off.sum(axis=0) >= min(len(channels), 3)) & (surprise.sum(axis=0) >= _ROW_SURPRISE)
    visits = []
    for rows in runs(together) if len(channels) > 1 else ():
        span = clock.span_of(rows)
        throughout = np.flatnonzero(off[:, rows].mean(axis=1) > 0.6).tolist()
        # Among many channels, some few will coincide.
        needed = _SURPRISE + log(comb(len(channels), len(throughout)))
        if surprise[throughout, rows].sum() < needed or span.length > LONGEST_VISIT:
            continue
        touched = [each for each, own in zip(channels, off, strict=True) if own[rows].any()]
        wrong = {each.name for each in touched if _is_wrong(each, faults[each.name], span)}
        witnesses = _witnesses([channels[number] for number in throughout], wrong)
        if witnesses >= min(_witnesses(channels, set()), 3) and any(
            _is_broken(series, faults[series.name], span) for series in touched
        ):
            involved = listing([names[number] for number in throughout])
            evidence = f"{involved} stop or go wrong together, as at a visit"
            visits.append(Visit(span, evidence, tuple(each.name for each in touched)))
    return sorted([*visits, *_pauses(clock, names)], key=lambda visit: visit.span)


def _disturbed(series: Series, faults: list[Span], clock: Series) -> Booleans:
    """Tells at which of a clock's times a channel is missing, wrong or held."""
    value = series.value
    held = np.diff(value, prepend=np.nan) == 0
    held &= held.mean() < _HOLDS_ANYWAY
    held &= np.append(held[1:], False) | np.append(False, held[:-1])
    is_wrong = np.isnan(series.without(faults).value)
    off = held | (is_wrong if series.is_seldom_missing else is_wrong & ~np.isnan(value))
    rows = np.minimum(series.time.searchsorted(clock.time), len(value) - 1)
    return np.asarray(off[rows] & (series.time[rows] == clock.time))


def _witnesses(channels: Sequence[Series], wrong: set[str]) -> int:
    """Counts the channels that are `wrong`, and the quantities of the others.

    Conductance, specific conductance and dissolved solids hold still together, since they are one
    sensor. A steady battery says nothing.
    """
    return len(
        {
            series.name if series.name in wrong or series.quantity is UNKNOWN else series.quantity
            for series in channels
            if series.quantity is not STATUS
        }
    )


def _is_wrong(series: Series, faults: list[Span], span: Span) -> bool:
    is_missing = np.isnan(series.value[series.rows_in(span)]).any()
    return bool(is_missing) or any(span.overlaps(fault) for fault in faults)


def _is_broken(series: Series, faults: list[Span], span: Span) -> bool:
    """Tells whether a channel does more than hold still. A quiet night begins and ends gently."""
    if series.quantity.is_restless:
        return False
    rows, known = series.rows_in(span), series.known
    # The middle of a long outage or fault is no event.
    near = span.widen(_NEAR, _NEAR)
    if series.is_seldom_missing and np.isnan(series.value[rows]).any():
        return not np.isnan(series.value[series.rows_in(near)]).all()
    if own := [fault for fault in faults if span.overlaps(fault)]:
        return not any(fault.contains(near) for fault in own)
    after = known.rows_in(span).stop
    if not 0 < after < len(known.time):
        return False
    return bool(known.changes[after - 1] > 2 * known.large_change(after))


def _pauses(clock: Series, names: list[str]) -> Iterator[Visit]:
    """Finds short times without any rows, as when a sonde that logs by itself is taken out."""
    gaps = np.diff(clock.time)
    rows = np.flatnonzero((gaps > 1.5 * clock.interval) & (gaps <= LONGEST_VISIT))
    if len(rows) < len(gaps) / 200:  # More are a poor link's doing.
        for row in rows.tolist():
            span = Span(int(clock.time[row]) + 1, int(clock.time[row + 1]))
            yield Visit(
                span, f"the record pauses for {rough_duration(int(gaps[row]))}", tuple(names), False
            )


def held_values(series: Series, visit: Visit) -> Iterator[Finding]:
    """Finds the last reading repeated through a visit, as loggers do while a sonde is unplugged."""
    rows = series.rows_in(visit.span)
    value = series.value[max(rows.start - 1, 0) : rows.stop]
    for repeats in runs(np.diff(value) == 0):
        held = slice(rows.start + repeats.start, rows.start + repeats.stop)
        length = (held.stop - held.start) * series.interval
        if (
            length >= max(_SHORTEST_HOLD, _FEWEST_HELD * series.interval)
            and rows.start
            and not rests(series, held)
        ):
            evidence = (
                f"{visit.evidence}; the last reading is repeated for {rough_duration(length)}"
            )
            strength = length / _SHORTEST_HOLD
            yield Finding(
                Cause.VISIT, "mask", (series.name,), series.span_of(held), evidence, strength
            )
