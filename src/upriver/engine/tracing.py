"""Traces a value: the bytes that it came from, and each step since."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from upriver.correct.deployment import Deployment
from upriver.correct.fill import Fill
from upriver.correct.plan import Use
from upriver.correct.qualifier import Qualifier
from upriver.correct.ratings.rating import Rating
from upriver.correct.samples import DraftNote, Samples
from upriver.correct.step import Input
from upriver.decode import formats
from upriver.decode.messages import MessageDecoder, Provenance
from upriver.engine import levels
from upriver.engine.evaluation import Evaluation
from upriver.engine.lineage import describe_rule
from upriver.engine.origins import (
    Delivery,
    SourceValue,
    deliveries_at,
    instruments_at,
    source_values,
)
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.commits import Json
from upriver.model.errors import NotFoundError
from upriver.model.expressions import OWN_VALUE, Reference
from upriver.model.notes import Note, note_of, qualifier_text, reason_text
from upriver.model.readings import JSON_MARK, LEVELS, Flag, Track
from upriver.model.records import Record
from upriver.model.rows import Rows
from upriver.model.spans import ALWAYS, Span, instant, union
from upriver.model.times import format_time
from upriver.store import Store

_UUID_LENGTH = 36


@dataclass
class State:
    """A value with its flag, reason, qualifiers and grade, at one point of a trace."""

    value: float | str | None
    flag: int
    reason: str | None = None
    qualifiers: str | None = None
    grade: str | None = None


@dataclass
class TracedStep:
    """What one step did to a traced value."""

    kind: str
    rule: Json | None
    before: list[State]  # more than one while deliveries disagree
    after: list[State]
    inputs: dict[str, float | None]
    sources: list[SourceValue] = field(default_factory=list)  # of a fill or a rating


@dataclass
class Trace:
    """One value's deliveries, the steps applied to them, and the result."""

    device: str
    channel: str
    source: str
    time: str
    deliveries: list[Delivery]
    steps: list[TracedStep]
    values: list[State]
    tests: dict[str, int]
    commit: int
    run: str | None
    reproduced: bool  # whether the steps, run now, give the stored values
    in_conflict: bool  # whether deliveries disagree, and nobody has settled it
    approval: int | None = field(default=None, kw_only=True)  # None if it is provisional


def trace(store: Store, track: Track, time: int, as_of: int | None) -> Trace | None:
    return _Tracer(store, as_of).trace(track, time)


def _trace(
    store: Store, rulebook: Rulebook, planner: Planner, track: Track, time: int, as_of: int | None
) -> Trace | None:
    number, moment = store.catalog.track_id(track), instant(time)
    stored = levels.read(store, number, "corrected", moment, as_of)
    if not len(stored):
        return None
    steps: list[TracedStep] = []
    current: list[State] = []

    def observe(
        use: Use | None, samples: Samples, aligned: Mapping[Reference, Input | None]
    ) -> None:
        nonlocal current
        before, current = current, _states(samples, time)
        if (
            use
            and any(span.holds(time) for span in use.spans)
            and (before != current or _is_always_shown(use, steps))
            and (part := use.step.narrowed(time))
        ):
            rule = describe_rule(rulebook, use.rule_id) if use.rule_id else None
            if rule and part is not use.step:
                rule["rule"] = part.body()
            if rule and "file" in (origin := rulebook.stored[use.rule_id].origin or {}):
                rule["origin"] = {key: origin.get(key) for key in ("file", "line", "record")}
            rows = samples.rows_in(moment)
            inputs = {
                name.channel: next((float(v) for v in given.value[rows] if not math.isnan(v)), None)
                for name, given in aligned.items()
                if given
            }
            own = next((s.value for s in before if isinstance(s.value, float)), None)
            inputs |= use.step.workings(time, {OWN_VALUE.channel: own} | inputs)
            steps.append(TracedStep(use.step.kind, rule, before, current, inputs))
            if isinstance(use.step, Deployment):
                numbers = (state.value for state in current if not isinstance(state.value, str))
                inputs[str(use.leads[0].tracks[0])] = next(numbers, None)
            elif isinstance(use.step, Fill | Rating):
                steps[-1].sources = [
                    source
                    for taken in _taken(track, use, aligned, rows.start)
                    for source in source_values(store, planner, *taken, as_of)
                ]

    again = Evaluation(store, track, planner, as_of).values(moment, observe).rows
    commit = store.history.commit(_last_change(store, number, time, as_of))
    is_of_format_1 = store.history.format_of(commit.id) == 1
    return Trace(
        *track,
        format_time(time),
        deliveries_at(store, rulebook, track, time, as_of, as_format_1=is_of_format_1),
        steps,
        _final(stored),
        json.loads(note_of(stored.note[0]).tests or "{}"),
        commit.id,
        commit.run,
        reproduced=_final(again) == _final(stored),
        in_conflict=bool(levels.in_conflict(stored).any()),
    )


def _taken(
    track: Track, fill: Use, aligned: Mapping[Reference, Input | None], row: int
) -> Iterator[tuple[Sequence[Track], float, int]]:
    """Yields each value that a fill used for a row, with the tracks that it read and its time."""
    for name, given in aligned.items():
        if given and not math.isnan(value := float(given.value[row])):
            link = fill.links.get(name)
            yield link.tracks if link else [track], value, int(given.time[row])


def _is_always_shown(use: Use, shown: list[TracedStep]) -> bool:
    """Tells whether a trace lists a step that left the value as it was."""
    if isinstance(use.step, Qualifier):  # It is repeated after a fill.
        return all(step.rule is None or step.rule["id"] != use.rule_id for step in shown)
    return bool(use.rule_id) and not isinstance(use.step, Fill | Rating)


def trace_record(store: Store, name: int | str, as_of: int | None) -> Iterator[Trace]:
    """Traces every value that a record gave, each followed by those that formulas made of it.

    A record of another program may also, or only, be known by the values that came with its UUID.
    """
    tracer = _Tracer(store, as_of)
    for record, named in _records_for(store, name):
        for number, span in _ranges_of(store, record, as_of):
            track = store.catalog.track(number)
            if named and all(it.track.channel != track.channel for it in named):
                continue
            for window in levels.windows(store, [number], span, as_of):
                parts = levels.derived_ranges(store, number, window, as_of)
                readings = Rows.concat([store.chunks.read("decoded", *part) for part in parts])
                for time in np.unique(readings.time[readings.record == record.number]).tolist():
                    is_wanted = not named or any(it.is_of(track, time) for it in named)
                    if is_wanted and (found := tracer.trace(track, time)):
                        yield found
                        yield from tracer.derived_from(track, time)


def _records_for(store: Store, name: int | str) -> Iterator[tuple[Record, list[Provenance]]]:
    try:
        record = store.journal.record(name)
    except NotFoundError:
        if not (found := list(_records_naming(store, str(name).strip().lower()))):
            raise
        yield from found
    else:
        store.erasures.refuse(record.number)
        yield record, []
        if record.id != record.own_id:
            yield from _records_naming(store, record.id)


def _records_naming(store: Store, uuid: str) -> Iterator[tuple[Record, list[Provenance]]]:
    """Finds the records that name a UUID, by reading them all.

    An index would cost every mapped value a row, for a rare question.
    """
    if len(uuid) != _UUID_LENGTH:
        return
    for stream in store.journal.streams():
        decoder = formats.FORMATS.get(stream.format or "")
        if decoder and issubclass(decoder, MessageDecoder) and decoder.has_provenances:
            for batch in store.journal.messages.of(stream.id):
                for number, message in zip(batch.numbers.tolist(), batch.messages(), strict=True):
                    if named := list(decoder.provenances(message, uuid)):
                        yield store.journal.record(number), named


def _ranges_of(store: Store, record: Record, as_of: int | None) -> list[tuple[int, Span]]:
    spans = defaultdict[int, list[Span]](list)
    for row in store.catalog.extents_from(record.stream):
        spans[row.track].append(row.span)
    device = store.journal.stream(record.stream).device
    if as_of is not None or store.approvals.of(device):  # It may have given other tracks then.
        own = store.catalog.tracks(device).values()
        return [(track, ALWAYS) for track in sorted({*spans, *own})]
    return [(track, span) for track, found in spans.items() for span in union(found)]


class _Tracer:
    """Traces many values as of one commit, with one reading of the rules."""

    def __init__(self, store: Store, as_of: int | None) -> None:
        if as_of is None and store.history.format_of(head := store.history.head()) == 1:
            as_of = head  # It is write-protected, so its values are still the older release's.
        self._store, self._as_of = store, as_of
        self._rulebook = Rulebook(store, as_of)
        self._planner = Planner(store, self._rulebook, as_of)
        self._readers: dict[str, dict[str, list[Track]]] = {}
        self._earlier: dict[int, _Tracer] = {}  # by the commits that approvals keep
        self._seen: set[tuple[Track, int]] = set()

    def trace(self, track: Track, time: int) -> Trace | None:
        """Traces a value. One that is approved is traced as of the commit that it is from."""
        if not (pins := self._store.approvals.pins(track, instant(time), self._as_of)):
            return self._as_derived(track, time)
        [(_, approval, name)] = pins
        if name is None or not pins[0].meanings(track.source):
            return None
        if approval.commit not in self._earlier:
            self._earlier[approval.commit] = _Tracer(self._store, approval.commit)
        found = self._earlier[approval.commit]._as_derived(track._replace(channel=name), time)
        return found and replace(found, channel=track.channel, approval=approval.id)

    def _as_derived(self, track: Track, time: int) -> Trace | None:
        """A site's trace begins with its instrument's."""
        found = _trace(self._store, self._rulebook, self._planner, track, time, self._as_of)
        for instrument in instruments_at(self._planner, track, time) if found else ():
            if found and (origin := self.trace(instrument, time)):
                found.deliveries[:0], found.steps[:0] = origin.deliveries, origin.steps
                found.reproduced &= origin.reproduced
        return found

    def derived_from(self, origin: Track, time: int) -> Iterator[Trace]:
        """Traces the values of the device and of its sites that read this one, at the same time.

        Their rows have no record.
        """
        store = self._store
        stack = [(origin, track) for track in reversed(self._reading(origin))]
        while stack:
            source, track = stack.pop()
            number = store.catalog.track_id(track)
            rows = levels.read(store, number, "corrected", instant(time), self._as_of)
            if (track, time) in self._seen or not (rows.record == 0).any():
                continue
            found = self.trace(track, time)
            name = source.channel if source.device == track.device else str(source)
            if found and any(name in step.inputs for step in found.steps):
                self._seen.add((track, time))
                yield found
                stack += [(track, reader) for reader in reversed(self._reading(track))]

    def _reading(self, origin: Track) -> list[Track]:
        """Returns the device's tracks that have a rule which names this one's channel.

        Those of the sites that it gives readings follow.
        """
        if origin.device not in self._readers:
            readers = self._readers[origin.device] = {}
            for track in self._store.catalog.tracks(origin.device):
                uses = self._planner.outline(track)
                for channel in {name.channel for use in uses for name in use.operands}:
                    readers.setdefault(channel, []).append(track)
            for site in sorted({e.rule.site for e in self._rulebook.deployments_of(origin.device)}):
                for track in self._planner.tracks(site):
                    given = {each.instrument[:2] for each in self._planner.placements(track)}
                    for channel in (name for device, name in given if device == origin.device):
                        readers.setdefault(channel, []).append(track)
        return self._readers[origin.device].get(origin.channel, [])


def _last_change(store: Store, track: int, time: int, as_of: int | None) -> int:
    """Returns the last commit that added or withdrew a row at this time."""
    moment, last = instant(time), store.history.head() if as_of is None else as_of
    unseen = store.losses.changes_at(track, time)
    skipped = {blob.id for blob in store.blobs.select("lost <= ?", last)}
    rows = Rows.concat([store.chunks.history(level, track, moment, skipped) for level in LEVELS])
    commits = np.concatenate([rows.from_commit, rows.to_commit, np.array(unseen, np.int64)])
    return int(commits[commits <= last].max())


def _final(values: Rows) -> list[State]:
    rows = zip(values.cells(), values.flag.tolist(), values.note.tolist(), strict=True)
    return [_state(cell, flag, note_of(note)) for cell, flag, note in rows]


def _state(value: float | str | None, flag: int, note: Note | DraftNote) -> State:
    grade = note.grade.value if note.grade else None
    return State(value, flag, reason_text(note.reasons), qualifier_text(note.qualifiers), grade)


def _states(samples: Samples, time: int) -> list[State]:
    states, rows = [], samples.rows_in(instant(time))
    for row in range(rows.start, rows.stop):
        number = float(samples.value[row])
        text = None if samples.text is None else samples.text[row]
        value = (text and text.removeprefix(JSON_MARK)) if math.isnan(number) else number
        flag = Flag.MISSING if value is None else samples.flag[row]
        states.append(_state(value, int(flag), samples.notes[samples.note[row]]))
    return states
