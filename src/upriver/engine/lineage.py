"""The account of one run: what it read, what it applied, and with which program."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np

from upriver.correct.order import ALL_STAGES
from upriver.correct.plan import Plan
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.commits import Commit, Json
from upriver.model.readings import Track
from upriver.model.records import Stream
from upriver.model.rows import Rows, is_constant
from upriver.model.spans import BEGINNING, END, Span, within
from upriver.model.times import format_time
from upriver.model.version import __version__
from upriver.store import Store

_RULES_AS_OF = "rules_as_of"


def describe_run(run: str, commit: Commit, steps: Iterable[str], range: Json | None = None) -> Json:
    """Returns the keys that every lineage starts with."""
    return {
        "id": run,
        "created_at": format_time(commit.time),
        "program": f"upriver {__version__}",
        "range": range,
        "steps": list(steps),
    }


def describe_span(span: Span) -> Json:
    return {
        "from": None if span.start == BEGINNING else format_time(span.start),
        "through": None if span.stop == END else format_time(span.stop - 1),
    }


@dataclass
class _DeviceTally:
    span: Span
    prelude: int
    values: int = 0
    orders: dict[tuple[str, ...], None] = field(default_factory=dict)
    channels: dict[int, dict[str, None]] = field(default_factory=dict)  # by the rule applied


class Lineage:
    """Gathers the records, ranges and rules that a run uses, while it works."""

    def __init__(self) -> None:
        self.id = str(uuid4())
        self._devices: dict[str, _DeviceTally] = {}
        self.records: dict[int, Span] = {}  # the range of record numbers read from each stream
        # Each rule's stage and description. A run that catches up is described under the lock.
        self._rules: dict[int, tuple[str | None, Json]] = {}

    @property
    def values(self) -> int:
        return sum(device.values for device in self._devices.values())

    def note_records(self, stream: int, first: int, last: int) -> None:
        if stream:
            numbers = Span(first, last + 1)
            self.records[stream] = numbers.hull(self.records.get(stream, numbers))

    def note_readings(self, track: Track, spans: list[Span]) -> None:
        if spans:
            self._device(track, spans[0].hull(spans[-1]))

    def note_values(self, track: Track, plan: Plan, values: Rows, context: Span) -> None:
        if not len(values):
            return
        span = values.span
        device = self._device(track, span)
        device.values += len(values)
        device.prelude = min(
            device.prelude, span.start if context.start == BEGINNING else context.start
        )
        if is_constant(values.stream) and is_constant(values.record):
            values = values[:1]
        ends = np.flatnonzero(values.stream[1:] != values.stream[:-1])
        for stream in np.unique(values.stream[np.append(ends, -1)]).tolist():
            records = values.record[values.stream == stream]
            self.note_records(stream, int(records.min()), int(records.max()))
        for stages, periods in plan.orders.items():
            if within(periods, span):
                device.orders[stages] = None
        for use in plan.uses:
            if use.rule_id and within(use.spans, span):
                device.channels.setdefault(use.rule_id, {})[track.channel] = None

    def add(self, other: "Lineage") -> None:
        """Takes in the account of a part of the same run."""
        self._rules |= other._rules
        for stream, numbers in other.records.items():
            self.note_records(stream, numbers.start, numbers.stop - 1)
        for name, theirs in other._devices.items():
            device = self._device(Track(name, ""), theirs.span)
            device.prelude = min(device.prelude, theirs.prelude)
            device.values += theirs.values
            device.orders |= theirs.orders
            for rule, channels in theirs.channels.items():
                device.channels.setdefault(rule, {}).update(channels)

    def note_rules(self, rulebook: Rulebook) -> None:
        """Describes the rules that have been applied so far."""
        applied = {rule for device in self._devices.values() for rule in device.channels}
        for entry in rulebook.numbered(applied - self._rules.keys()):
            stage = getattr(entry.rule, "stage", None)
            self._rules[entry.id] = stage, describe_rule(rulebook, entry.id)

    def describe(self, store: Store, rulebook: Rulebook, commit: Commit) -> Json:
        self.note_rules(rulebook)
        devices = self._devices.values()
        stages = {stage for stage, _ in self._rules.values()}
        whole = Span(
            min((d.span.start for d in devices), default=0),
            max((d.span.stop for d in devices), default=0),
        )
        steps = (stage for stage in ALL_STAGES if stage in stages)
        covered = _range(whole, min(d.prelude for d in devices)) if devices else None
        return describe_run(self.id, commit, steps, covered) | {
            "inputs": [
                found
                for stream, numbers in sorted(self.records.items())
                for found in _inputs(store, rulebook, store.journal.stream(stream), numbers)
            ],
            "devices": [
                {
                    "device": name,
                    "range": _range(device.span, device.prelude),
                    "values": device.values,
                    "orders": [[s for s in order if s in stages] for order in device.orders],
                    "rules": [
                        {**self._rules[rule][1], "channels": list(channels)}
                        for rule, channels in sorted(device.channels.items())
                    ],
                }
                for name, device in sorted(self._devices.items())
            ],
        }

    def _device(self, track: Track, span: Span) -> _DeviceTally:
        device = self._devices.setdefault(track.device, _DeviceTally(span, span.start))
        device.span, device.prelude = device.span.hull(span), min(device.prelude, span.start)
        return device


def describe_live(run: str, commit: Commit) -> Json:
    """Returns a live run's lineage as it is stored, with a commit in place of all its rules.

    It spans many commits, until the rules or the program change.
    """
    return describe_run(run, commit, ()) | {_RULES_AS_OF: commit.id}


def read_lineage(store: Store, run: str) -> Json:
    lineage = store.history.lineage(run)
    if _RULES_AS_OF in lineage:
        rulebook = Rulebook(store, lineage.pop(_RULES_AS_OF))
        stages = {getattr(rule, "stage", None) for rule in rulebook.examples()}
        lineage["steps"] = [stage for stage in ALL_STAGES if stage in stages]
        lineage["rules"] = [describe_rule(rulebook, rule) for rule in rulebook.stored]
    return lineage


def describe_rule(rulebook: Rulebook, rule: int) -> Json:
    stored = rulebook.stored[rule]
    return {"id": rule, "revision": stored.revision, **stored.people, "rule": stored.body}


def _range(span: Span, prelude: int) -> Json:
    return {"prelude": format_time(prelude), **describe_span(span)}


def _inputs(store: Store, rulebook: Rulebook, stream: Stream, numbers: Span) -> list[Json]:
    """Describes each part of a file, or the first and last of a stream's messages."""
    decoding = store.catalog.decoding(stream.id)
    if stream.format:
        records = [*map(store.journal.record, sorted({numbers.start, numbers.stop - 1}))]
    else:
        records = [
            r
            for r in store.journal.records_of(stream.id, numbers.start - 1)
            if numbers.holds(r.number)
        ]
    about = {
        "name": stream.name,
        "decoder": decoding.decoder if decoding else None,
        "zones": decoding.zones if decoding else [],
        "rules": [{"id": e.id, "revision": e.revision} for e in rulebook.about_stream(stream)],
    }
    return [{"record": record.id, "sha256": record.sha256.hex(), **about} for record in records]
