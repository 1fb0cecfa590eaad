"""The account of one run: what it read, what it applied, and with which program."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import polars as pl

from upriver.correct.order import DEFAULT_ORDER
from upriver.correct.plan import Plan
from upriver.model.readings import Track
from upriver.model.spans import BEGINNING, END, Span, within
from upriver.model.times import format_time
from upriver.model.version import __version__
from upriver.pipeline.rulebook import Rulebook
from upriver.store import Store
from upriver.store.history import Commit
from upriver.store.journal import Record

Json = dict[str, Any]


def describe_span(span: Span) -> Json:
    return {
        "from": None if span.start == BEGINNING else format_time(span.start),
        "through": None if span.stop == END else format_time(span.stop - 1),
    }


@dataclass
class _Device:
    span: Span
    prelude: int
    values: int = 0
    orders: dict[tuple[str, ...], None] = field(default_factory=dict)
    channels: dict[int, dict[str, None]] = field(default_factory=dict)  # by the rule applied


class Lineage:
    def __init__(self) -> None:
        self.id = str(uuid4())
        self.values_changed = False
        self._devices: dict[str, _Device] = {}
        self._records: set[int] = set()

    @property
    def values(self) -> int:
        return sum(device.values for device in self._devices.values())

    def note_readings(self, track: Track, spans: list[Span]) -> None:
        if spans:
            self._device(track, spans[0].hull(spans[-1]))

    def note_values(self, track: Track, plan: Plan, values: pl.DataFrame, context: Span) -> None:
        if values.is_empty():
            return
        span = Span(values["time"][0], values["time"][-1] + 1)
        device = self._device(track, span)
        device.values += values.height
        device.prelude = min(
            device.prelude, span.start if context.start == BEGINNING else context.start
        )
        records = values["record"].drop_nulls()
        self._records.update(records.filter(records.ne_missing(records.shift())).unique())
        for stages, periods in plan.orders.items():
            if within(periods, span):
                device.orders[stages] = None
        for use in plan.uses:
            if use.rule_id and within(use.spans, span):
                device.channels.setdefault(use.rule_id, {})[track.channel] = None

    def describe(
        self, store: Store, rulebook: Rulebook, commit: Commit, decoded: list[Record]
    ) -> Json:
        devices = self._devices.values()
        records = sorted(self._records | {record.number for record in decoded})
        applied = {rule for device in devices for rule in device.channels}
        stages = {getattr(e.rule, "stage", None) for e in rulebook.rules if e.id in applied}
        whole = Span(
            min((d.span.start for d in devices), default=0),
            max((d.span.stop for d in devices), default=0),
        )
        return {
            "id": self.id,
            "created_at": format_time(commit.time),
            "program": f"upriver {__version__}",
            "range": _range(whole, min(d.prelude for d in devices)) if devices else None,
            "steps": [stage for stage in DEFAULT_ORDER if stage in stages],
            "inputs": [_input(store, rulebook, store.journal.record(number)) for number in records],
            "devices": [
                {
                    "device": name,
                    "range": _range(device.span, device.prelude),
                    "values": device.values,
                    "orders": [[s for s in order if s in stages] for order in device.orders],
                    "rules": [
                        {**describe_rule(rulebook, rule), "channels": list(channels)}
                        for rule, channels in sorted(device.channels.items())
                    ],
                }
                for name, device in sorted(self._devices.items())
            ],
        }

    def _device(self, track: Track, span: Span) -> _Device:
        device = self._devices.setdefault(track.device, _Device(span, span.start))
        device.span, device.prelude = device.span.hull(span), min(device.prelude, span.start)
        return device


def describe_rule(rulebook: Rulebook, rule: int) -> Json:
    stored = rulebook.stored[rule]
    return {"id": rule, "revision": stored.revision, "author": stored.author, "rule": stored.body}


def _range(span: Span, prelude: int) -> Json:
    return {"prelude": format_time(prelude), **describe_span(span)}


def _input(store: Store, rulebook: Rulebook, record: Record) -> Json:
    stream = store.journal.stream(record.stream)
    decoding = store.catalog.decoding(stream.id)
    return {
        "record": record.id,
        "name": stream.name,
        "sha256": record.sha256.hex(),
        "decoder": decoding.decoder if decoding else None,
        "zones": decoding.zones if decoding else [],
        "rules": [{"id": e.id, "revision": e.revision} for e in rulebook.about_stream(stream)],
    }
