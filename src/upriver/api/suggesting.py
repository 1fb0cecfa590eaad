"""Suggests rules for what seems wrong in a device's values. It changes nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from upriver.api.ranges import typed_span
from upriver.api.review.settled import (
    PastDecisions,
    is_same_step,
    provisional_part,
    step_in,
    steps_of,
)
from upriver.api.visits.sensors import visits_behind
from upriver.correct.calibration import Calibration
from upriver.correct.checks.ranges import GrossRange
from upriver.correct.drift import Drift
from upriver.correct.formula import FormulaRule
from upriver.correct.mask import Mask
from upriver.correct.offset import ConstantOffset
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.errors import InputError
from upriver.model.meaning import Kind
from upriver.model.notes import ReasonKind, note_of
from upriver.model.readings import Flag, Track
from upriver.model.rules import SeriesRule
from upriver.model.spans import Span, union
from upriver.suggest.findings import Finding
from upriver.suggest.search import search
from upriver.suggest.series import Series, rounded
from upriver.suggest.visits import LONGEST_VISIT, Visit

MOST_A_YEAR = 50
MOST_VALUES = 20_000_000  # They are all in memory at once.


class _Lead(NamedTuple):
    """A finding in the channels of one source, as far as it needs a rule."""

    source: str
    finding: Finding
    span: Span  # for its rule, which leaves approved values alone
    is_proposed: bool


def suggest(
    snapshot: Snapshot,
    device: str,
    names: Sequence[str] = (),
    start: times.TimeLike | None = None,
    until: times.TimeLike | None = None,
) -> list[Json]:
    """Lists rules that would put a device's values right, best first."""
    device = snapshot.device_name(device)
    span = typed_span(start, until, None, snapshot.rules.zone_of(device))
    wanted = {channel.name for channel in snapshot.find_channels(device, names)}
    # The other channels tell when there was a visit. A derived one only repeats its inputs' faults.
    channels = [
        channel
        for channel in snapshot.channels(device)
        if _is_measurement(snapshot, channel)
        and (_has_readings(snapshot, channel) or (names and channel.name in wanted))
    ]
    _refuse_too_many(snapshot, channels, span)
    by_source: dict[str, list[Channel]] = defaultdict(list)
    for channel in channels:
        for source in channel.tracks:
            by_source[source].append(channel)
    decisions = PastDecisions(snapshot, device)
    found = [
        lead
        for source, own in by_source.items()
        for lead in _Instrument(snapshot, source, own, span, decisions).leads(wanted)
    ]
    found.sort(key=lambda lead: -lead.finding.worth)
    times_found = [time for lead in found for time in lead.finding.span] or [0]
    years = ceil((max(times_found) - min(times_found)) / (366 * times.DAY))
    # What is proposed keeps its place, or proposing twice would bring ever fainter findings.
    best = found[: MOST_A_YEAR * max(years, 1)]
    return [_suggestion(device, lead) for lead in best if not lead.is_proposed]


def _is_measurement(snapshot: Snapshot, channel: Channel) -> bool:
    """Tells whether a channel follows a quantity that changes gradually, as the searches assume."""
    meaning = snapshot.meaning(channel)
    is_level = meaning.kind not in (Kind.COUNTER, Kind.STATE, Kind.TOTAL)
    has_numbers = any(map(snapshot.has_numbers, channel.tracks.values()))
    return is_level and has_numbers and not meaning.is_direction


def _has_readings(snapshot: Snapshot, channel: Channel) -> bool:
    tracks = channel.tracks.values()
    return any(snapshot.extents(track, "decoded") or snapshot.placements(track) for track in tracks)


def _refuse_too_many(snapshot: Snapshot, channels: list[Channel], span: Span) -> None:
    tracks = (track for channel in channels for track in channel.tracks.values())
    rows = sum(extent.rows for track in tracks for extent in snapshot.extents(track, None, span))
    if rows > MOST_VALUES:
        raise InputError(
            f"about {rows:,} values are too many to look through at once; the most is "
            f"{MOST_VALUES:,}",
            advice="choose a shorter range with {start} and {until}",
        )


class _Instrument:
    """The channels that one source gave a device, and the rules that they already have."""

    def __init__(
        self,
        snapshot: Snapshot,
        source: str,
        of: list[Channel],
        span: Span,
        decisions: PastDecisions,
    ) -> None:
        self._decisions = decisions
        self._snapshot, self._source, self._span = snapshot, source, span
        self._channels = {channel.name: channel for channel in of}
        self._visits = {
            channel.name: [placed for _, placed in visits_behind(snapshot, channel)]
            for channel in of
        }

    def leads(self, wanted: set[str]) -> Iterator[_Lead]:
        """Yields what is found in the wanted channels, and no rule or person has dealt with."""
        series = [*map(self._series, self._channels.values())]
        for finding in search(series, self._logged_visits()):
            alike: dict[tuple[Span, bool], list[str]] = defaultdict(list)
            for name in (name for name in finding.channels if name in wanted):
                track = self._track(name)
                span = provisional_part(self._snapshot, track, finding.kind, finding.span)
                if span and not self._is_done(name, finding):
                    state = self._decisions.state_of(track, finding.kind, span)
                    if state in (None, "open"):
                        alike[span, state == "open"].append(name)
            for about, names in alike.items():
                own = self._before_calibration(replace(finding, channels=tuple(names)))
                yield _Lead(self._source, own, *about)

    def _track(self, name: str) -> Track:
        return Track(self._channels[name].device, name, self._source)

    def _series(self, channel: Channel) -> Series:
        """Reads a channel's values, without those that have failed or that a person has judged."""
        rows = self._snapshot.rows(channel.tracks[self._source], "corrected", self._span)
        rows = rows[np.diff(rows.time, prepend=rows.time[:1] - 1) > 0]
        judged = [number for number in rows.notes_used() if note_of(number).has(ReasonKind.FLAG)]
        is_done = (rows.flag == Flag.FAIL) | np.isin(rows.note, judged)
        return Series(channel.name, rows.time, np.where(is_done, np.nan, rows.value), channel.unit)

    def _rules(self, name: str, span: Span, *kinds: type) -> dict[int, SeriesRule]:
        track = self._track(name)
        found = self._snapshot.rules.for_track(track, span, lambda rule: isinstance(rule, kinds))
        return {entry.id: entry.rule for entry in found}

    def _logged_visits(self) -> list[Visit]:
        """Lists the visits, and the short masks that have a code or cover several channels."""
        spans = {placed.visit.rule.span for own in self._visits.values() for placed in own}
        # Whoever came may have handled more sensors than they wrote down.
        logged = [
            Visit(span, "a visit is logged there", tuple(self._channels))
            for span in union(spans)
            if span.overlaps(self._span)
        ]
        masks = self._masked_visits()
        return logged + [m for m in masks if not any(m.span.overlaps(v.span) for v in logged)]

    def _masked_visits(self) -> list[Visit]:
        masked: dict[Span, list[str]] = defaultdict(list)
        coded = set()
        for name in self._channels:
            for rule in self._rules(name, self._span, Mask).values():
                if not getattr(rule, "where", None) and rule.span.length <= LONGEST_VISIT:
                    masked[rule.span].append(name)
                    coded |= {rule.span} if rule.code else set()
        return [
            Visit(span, "a mask marks a visit there", tuple(names))
            for span, names in masked.items()
            if len(names) > 1 or span in coded
        ]

    def _is_done(self, name: str, finding: Finding) -> bool:
        """Tells whether a rule is there already. Masked values were never searched."""
        if finding.kind == "check":
            return bool(self._rules(name, finding.span, GrossRange))
        if finding.kind == "mask":
            return False
        near = finding.span.widen(times.DAY, times.DAY)
        edges = [
            t for r in self._rules(name, near, Drift, ConstantOffset).values() for t in steps_of(r)
        ]
        edges += [t for v in self._visits[name] if v.period for t in v.visit.rule.span]
        return any(is_same_step(edge, step_in(finding.kind, finding.span)) for edge in edges)

    def _before_calibration(self, finding: Finding) -> Finding:
        """Gives a drift's size in the sensor's own unit, since a drift runs before calibration."""
        channel = self._channels[finding.channels[0]]
        last_day = finding.span.clip(Span(finding.span.stop - times.DAY))
        if finding.kind != "drift" or not self._rules(
            channel.name, last_day, Calibration, FormulaRule
        ):
            return finding
        raw = self._snapshot.rows_in(channel, self._source, "decoded", last_day)
        values = self._snapshot.rows(channel.tracks[self._source], "corrected", last_day)
        _, in_raw, in_values = np.intersect1d(raw.time, values.time, return_indices=True)
        pairs = np.array([raw.value[in_raw], values.value[in_values]])
        read, published = pairs[:, ~np.isnan(pairs).any(axis=0)]
        if len(read) < 2 or not np.ptp(published):
            return finding
        offset = finding.keys["offset"] * np.polyfit(published, read, 1)[0]
        return replace(finding, keys={"offset": rounded(offset, 3)})


def _suggestion(device: str, lead: _Lead) -> Json:
    source, finding, span = lead.source, lead.finding, lead.span.clip(lead.finding.span)
    channel = finding.channels[0] if len(finding.channels) == 1 else list(finding.channels)
    when = {
        "from": times.format_time(span.start),
        "through": times.format_time(span.stop - 1),
    }
    rule: Json = {"kind": finding.kind, "device": device, "channel": channel}
    rule |= {"source": source} if source else {}
    if finding.kind != "check":
        has_no_end = finding.is_lasting and span.stop == finding.span.stop
        rule |= {"from": when["from"]} if has_no_end else when
    elif lead.span != finding.span:  # It is for the values to come too, but not for approved ones.
        rule["from"] = times.format_time(lead.span.start)
    rule |= {**finding.keys, "reason": finding.cause.value}
    size = {"offset": finding.keys["offset"]} if "offset" in finding.keys else {}
    left_out = "" if span == finding.span else "; the part that is approved is left out"
    told = {"evidence": finding.evidence + left_out, "rule": rule}
    return {"kind": finding.kind, "channel": channel, **when, **size, **told}
