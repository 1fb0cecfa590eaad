"""Divides a run's decoding by stream, and its derivation by series, into units of like size."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from upriver.correct.derivation import DerivingStep
from upriver.correct.fill import Fill
from upriver.correct.step import Step
from upriver.engine.cluster.units import Decode, Derive
from upriver.engine.processing import Processing
from upriver.engine.streams.decoding import is_current
from upriver.engine.streams.stream_state import StreamState
from upriver.model.descriptions import ChannelRule, ClockRule
from upriver.model.rules import SeriesRule
from upriver.model.spans import BEGINNING, END, Span
from upriver.store.remote.excerpts import ExcerptBuilder

# A unit is closed when it reaches either limit. Each takes a worker about a second.
UNIT_BYTES, UNIT_STREAMS = 8 * 2**20, 500
UNIT_READINGS, UNIT_TRACKS = 2**20, 1000


def decode_units(
    run: Processing, streams: Iterable[int], restart: Collection[int], *, whole: bool
) -> Iterator[tuple[list[int], Decode]]:
    """Divides streams into units.

    Unless they are to be `whole`, excerpts leave out what is unlikely to be needed.
    """
    store, rulebook, waiting = run.store, run.rulebook, [*streams][::-1]
    renames = [entry.id for entry in rulebook.of_kind(ChannelRule) if entry.rule.rename]
    boots = [entry.id for entry in rulebook.of_kind(ClockRule) if entry.rule.boot]
    while waiting:
        excerpt, size, taken = ExcerptBuilder(store, run.commit.id), 0, list[int]()
        while waiting and size < UNIT_BYTES and len(taken) < UNIT_STREAMS:
            taken.append(stream := waiting.pop())
            size += excerpt.add_stream(stream, *_needs(run, stream, whole or stream in restart))
        rules = {stream: rulebook.for_stream(store.journal.stream(stream)) for stream in taken}
        yield (
            taken,
            Decode(excerpt.finish(renames + boots), rules, {s for s in taken if s in restart}),
        )


def _needs(run: Processing, stream: int, whole: bool) -> tuple[int, list[tuple[int, Span]]]:
    """Returns the record that decoding resumes after, and the ranges that it may withdraw."""
    before = run.store.catalog.decoding(stream)
    if before and not (whole or before.error) and is_current(before.decoder):
        state = StreamState(**before.progress)
        if state.settled and state.decoder:
            return before.through_record, [(n, Span(*span)) for n, *span in state.end_spans]
    return 0, [(row.track, row.span) for row in run.store.catalog.extents_from(stream)]


class SeriesGroup(NamedTuple):
    """Series that one unit must derive together."""

    devices: list[str]  # with any that are only read
    tracks: list[int]


def series_groups(run: Processing, devices: list[str]) -> Iterator[SeriesGroup]:
    """Groups the series.

    One stands alone, unless its device's rules read other series or another device's rules read its
    own.
    """
    neighbours, seen = _neighbours(run, devices), set[str]()
    for device in devices:
        if device not in neighbours:
            by_channel = defaultdict(list)
            for track, number in run.store.catalog.tracks(device).items():
                by_channel[track.channel].append(number)
            yield from (SeriesGroup([device], tracks) for tracks in by_channel.values())
        elif device not in seen:
            group = [device]
            seen.add(device)
            for member in group:
                found = sorted(neighbours[member] - seen)
                group += found
                seen.update(found)
            yield SeriesGroup(
                group, [n for d in group for n in run.store.catalog.tracks(d).values()]
            )


def _neighbours(run: Processing, devices: list[str]) -> dict[str, set[str]]:
    """Maps each device to those whose series its own depend on, or that depend on its own."""
    neighbours: dict[str, set[str]] = defaultdict(set)
    queue, queued = [*devices], set(devices)
    for device in queue:
        if run.rulebook.renames(device):  # A channel is compared with what it was called before.
            neighbours[device].add(device)
        for step in _steps(run, device):
            read = {reference.device or device for reference in step.references}
            for other in read | ({device} if isinstance(step, DerivingStep) else set()):
                neighbours[device].add(other)
                neighbours[other].add(device)
            queue += read - queued
            queued |= read
    return neighbours


def derive_units(
    run: Processing,
    todo: Iterable[SeriesGroup],
    devices: Collection[str],
    again: Mapping[str, Span],
    *,
    whole: bool,
) -> Iterator[tuple[list[SeriesGroup], Derive]]:
    """Divides groups of series into units, and yields each with the groups in it."""
    waiting, dirty = [*todo][::-1], run.decoded.dirty
    written = {rule.id for rule in run.store.rules.between(run.commit.id - 1, run.commit.id)}
    look_backs: dict[tuple[str, ...], tuple[int, int]] = {}
    while waiting:
        excerpt, taken = ExcerptBuilder(run.store, run.commit.id), list[SeriesGroup]()
        readings, tracks = 0, list[int]()
        while waiting and readings < UNIT_READINGS and len(tracks) < UNIT_TRACKS:
            taken.append(group := waiting.pop())
            tracks += group.tracks
            if (key := tuple(group.devices)) not in look_backs:
                look_backs[key] = _look_back(run, group.devices)
            time, rows = look_backs[key]
            spans = [span for track in group.tracks for span in dirty.get(track, ())]
            spans += [again[device] for device in group.devices if device in again]
            since = BEGINNING if whole else min((s.start - time for s in spans), default=END)
            # Each slice holds a row at least, and one is needed to show that the track has any.
            readings += sum(excerpt.add_track(track, since, rows + 1) for track in group.tracks)
            if any(isinstance(step, Fill) for d in group.devices for step in _steps(run, d)):
                excerpt.add_meanings(group.tracks)
        named = sorted({device for group in taken for device in group.devices})
        # An instrument's corrections depend on the visits to every site where it has been.
        ruled = {*named, *(e.rule.site for d in named for e in run.rulebook.deployments_of(d))}
        rules = {r.id for device in ruled for r in run.rulebook.stored_of_kind(SeriesRule, device)}
        yield (
            taken,
            Derive(
                excerpt.finish(rules | written),
                [device for device in named if device in devices],
                {track: dirty[track] for track in tracks if track in dirty},
                {device: again[device] for device in named if device in again},
            ),
        )


def _look_back(run: Processing, devices: list[str]) -> tuple[int, int]:
    """Estimates how far back from a change the work reads: a time, then rows."""
    farthest: dict[str, tuple[int, int]] = {}
    for step in (step for device in devices for step in _steps(run, device)):
        back, ahead = step.look_back, step.look_ahead
        time, rows = farthest.get(step.stage, (0, 0))
        farthest[step.stage] = (
            max(time, back.time + ahead.time + 2 * step.input_tolerance),
            max(rows, back.rows + ahead.rows),
        )
    return sum(time for time, _ in farthest.values()), sum(rows for _, rows in farthest.values())


def _steps(run: Processing, device: str) -> Iterator[Step]:
    return (rule for rule in run.rulebook.examples_for(device) if isinstance(rule, Step))
