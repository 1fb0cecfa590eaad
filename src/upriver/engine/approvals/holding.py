"""Finds what approvals hold back: how the values that the rules now give differ from theirs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial, reduce

import numpy as np

from upriver.engine import levels
from upriver.engine.approvals.repinning import as_they_stood
from upriver.engine.comparing import Differences, Effect, differences
from upriver.engine.meaning.meanings import MeaningBook
from upriver.engine.planning.rulebook import Rulebook
from upriver.model import periods
from upriver.model.approvals import Pin
from upriver.model.commits import Commit
from upriver.model.errors import ErrorDetails, LostHistoryError
from upriver.model.readings import Track
from upriver.model.spans import ALWAYS, Span, common, union, within, without
from upriver.model.times import format_time
from upriver.model.wording import first_few, plural
from upriver.store import Store
from upriver.store.approvals import HeldRange

_MEANING = ("kind", "stamp", "is_direction")

Meanings = dict[str, list[str | bool | None]]


@dataclass
class HeldChange:
    """What would happen to a channel's approved values, if they were reopened."""

    device: str
    channel: str
    approval: int
    start: str  # the first time that would change, and the last
    through: str
    effect: Effect  # on the rows
    # Each of `unit`, `kind`, `stamp` and `is_direction` that would change: as approved, and then.
    meaning: Meanings = field(default_factory=dict)
    commits: list[int] = field(default_factory=list)  # that are held, in a listing
    is_lost: bool = False  # The approved values are damaged, and so could not be compared.

    @property
    def rows(self) -> int:
        """How many rows would change, come or go."""
        return self.effect.rows_changed + self.effect.rows_added + self.effect.rows_removed


class _HeldChanges:
    """Gathers one device's held changes, by approval and channel."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._found: dict[tuple[int, str], tuple[HeldChange, Span]] = {}

    def add_rows(self, pin: Pin, channel: str, rows: Differences) -> HeldChange:
        change = self.at(pin, channel, _span_of(rows))
        change.effect.add(rows)
        return change

    def all(self) -> list[HeldChange]:
        return [change for change, _ in self._found.values()]

    def at(self, pin: Pin, channel: str, span: Span) -> HeldChange:
        """Returns a channel's held change, which from now on includes a range."""
        device, key = self._device, (pin.approval.id, channel)
        new = HeldChange(device, channel, pin.approval.id, "", "", Effect(device, channel))
        change, known = self._found.get(key, (new, span))
        span = span.hull(known)
        change.start, change.through = format_time(span.start), format_time(span.stop - 1)
        self._found[key] = change, span
        return change


def held_changes(store: Store, device: str) -> list[HeldChange]:
    """Lists all that is held on a device. It reads only the ranges that commits have touched."""
    found, rulebook = _HeldChanges(device), Rulebook(store)
    touched_in = cache(partial(store.approvals.held, device))
    # A rename that is taken back leaves no trace of which track was touched.
    was_renamed = store.approvals.has_had_renames(device)
    ever_touched = {each.track for each in touched_in(ALWAYS, 0)}
    for track, number in store.catalog.tracks(device).items():
        if not (number in ever_touched or (was_renamed and ever_touched)):
            continue
        names = rulebook.names_of(track)
        for pin in store.approvals.pins(track):
            touched = touched_in(pin.span, pin.approval.commit)
            own = [each for each in touched if store.catalog.track(each.track).channel in names]
            touched = touched if was_renamed else own
            try:
                for rows in _held_rows(store, number, union(each.span for each in touched)):
                    change = found.add_rows(pin, track.channel, rows)
                    causes = {each.commit for each in own if each.span.overlaps(_span_of(rows))}
                    change.commits = sorted({*change.commits, *causes})
            except LostHistoryError:
                found.at(pin, track.channel, pin.span).is_lost = True
    for pin, channel, part, meaning in _held_meanings(store, rulebook, device, None):
        found.at(pin, channel, part).meaning |= meaning
    return found.all()


def record_touched(store: Store, commit: Commit) -> None:
    """Records the approved ranges that a commit touched, without comparing any rows."""
    for number, _, spans in approved_parts(store, commit.changes):
        for span in spans:
            store.approvals.hold(HeldRange(number, span, commit.id), is_live=commit.is_live)


def record_held(store: Store, commit: Commit, reached: Iterable[str]) -> list[HeldChange]:
    """Records what is newly held by the commit that is being made, and returns that.

    `reached` has the devices that its rules are about.
    """
    store.approvals.drop_held(commit.id)  # It is done again after catching up.
    devices = {*reached, *(store.catalog.track(number).device for number in commit.changes)}
    found = {name: _HeldChanges(name) for name in sorted(devices & store.approvals.devices())}
    for number, pin, spans in approved_parts(store, commit.changes):
        track = store.catalog.track(number)
        try:
            for rows in _newly_held(store, commit.id, number, pin, spans):
                found[track.device].add_rows(pin, track.channel, rows)
                store.approvals.hold(HeldRange(number, _span_of(rows), commit.id), is_live=False)
        except LostHistoryError:  # New data must not be refused because old values are damaged.
            for span in spans:
                store.approvals.hold(HeldRange(number, span, commit.id), is_live=False)
    for device, changes in found.items():
        if not (now := [*_held_meanings(store, Rulebook(store), device, None)]):
            continue
        before = _held_meanings(store, Rulebook(store, commit.id - 1), device, commit.id - 1)
        known = [(channel, part, meaning) for _, channel, part, meaning in before]
        for pin, channel, part, meaning in now:
            if without(
                [part], (was for name, was, it in known if (name, it) == (channel, meaning))
            ):
                changes.at(pin, channel, part).meaning |= meaning
    return [change for changes in found.values() for change in changes.all()]


def approved_parts(
    store: Store, changes: Mapping[int, list[Span]]
) -> Iterator[tuple[int, Pin, list[Span]]]:
    """Yields the approved parts of some tracks' ranges, by track and pin."""
    devices = store.approvals.devices()
    for number, spans in changes.items() if devices else ():
        if spans and (track := store.catalog.track(number)).device in devices:
            spans = union(spans)
            for pin in store.approvals.pins(track, reduce(Span.hull, spans or [Span(0, 0)])):
                if parts := within(spans, pin.span):
                    yield number, pin, parts


def held_warnings(held: list[HeldChange]) -> Iterator[str]:
    """Yields a sentence for each device on which a change was held."""
    for device in dict.fromkeys(each.device for each in held):
        own = [each for each in held if each.device == device]
        channels = first_few([*dict.fromkeys(each.channel for each in own)])
        parts = [*dict.fromkeys(f"its {key}" for each in own for key in each.meaning)]
        if rows := sum(each.rows for each in own):
            parts.insert(0, plural(rows, "row"))
        first, last = min(each.start for each in own), max(each.through for each in own)
        cause = (
            f"{device} is approved, so the change to {channels} ({', '.join(parts)}) is held from "
            f"{first} through {last}, until that is reopened"
        )
        if any("unit" in each.meaning for each in own):
            cause += "; till then it keeps the approved unit outside that range too"
        yield ErrorDetails(cause, "held").message()


def _newly_held(
    store: Store, commit: int, track: int, pin: Pin, spans: list[Span]
) -> Iterator[Differences]:
    """Yields the held rows that the commit changed, or that it put under another approval."""
    before = store.approvals.pins(store.catalog.track(track), pin.span, commit - 1)
    spans = without(spans, as_they_stood(before, [pin], commit))
    alike = [old.span for old in before if old.approval.commit == pin.approval.commit]
    yield from _held_rows(store, track, without(spans, alike))
    for rows in _held_rows(store, track, common(spans, union(alike))):
        span = _span_of(rows)
        was, now = (levels.as_derived(store, track, span, as_of) for as_of in (commit - 1, None))
        if (is_new := np.isin(rows.time, differences(was, now).time)).any():
            yield rows.only(is_new)


def _held_rows(store: Store, track: int, spans: list[Span]) -> Iterator[Differences]:
    for window in levels.windows(store, [track], reduce(Span.hull, spans)) if spans else ():
        if parts := within(spans, window):
            span = parts[0].hull(parts[-1])
            approved = levels.read(store, track, "corrected", span).only(parts)
            rows = differences(approved, levels.as_derived(store, track, span).only(parts))
            if len(rows.time):
                yield rows


def _held_meanings(
    store: Store, rulebook: Rulebook, device: str, as_of: int | None
) -> Iterator[tuple[Pin, str, Span, Meanings]]:
    """Yields the approved ranges whose unit or kind the rules would now settle otherwise."""
    book = MeaningBook(store, rulebook, as_of, store.history.format_of(store.history.head() + 1))
    approvals = store.approvals.of(device, as_of)
    for track, number in store.catalog.tracks(device).items():
        kept, channel = approvals.meanings(track.channel, track.source), track.channel
        if not (kept and levels.is_derived_anywhere(store, number, as_of)):
            continue
        units, settled = book.units(Track(device, channel)), book.unapproved(track)
        for span, approved in kept:
            for part, now in periods.during(settled, span):
                pairs = {key: [getattr(approved, key), getattr(now, key)] for key in _MEANING}
                changed = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
                for pin in approvals.pins(channel, part) if changed else ():
                    yield pin, channel, pin.span, changed
            if units.held:
                for pin in approvals.pins(channel, span):
                    yield pin, channel, pin.span, {"unit": [units.unit, units.held.unit]}


def _span_of(rows: Differences) -> Span:
    return Span(int(rows.time[0]), int(rows.time[-1]) + 1)
