"""Bounds the values that some readings or rules may have gone into, under the rules of any commit.

Past values cannot be derived again to see, so it errs on the wide side.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce

from upriver.correct.kinds import parse_rule
from upriver.correct.step import Step
from upriver.model.commits import StoredRule
from upriver.model.descriptions import FileRule
from upriver.model.errors import LostHistoryError
from upriver.model.expressions import OWN_VALUE
from upriver.model.readings import Track
from upriver.model.rules import matches
from upriver.model.spans import ALWAYS, Span
from upriver.store import Store

_MOST_VISITS = 3  # to one device. Devices that read each other then count for all time.


class StepReaches:
    """The steps that were in force at any of some commits, and how far they carry a change."""

    def __init__(self, store: Store, first: int, last: int) -> None:
        self._store = store
        revisions = store.rules.between(0, last)
        replaced = {(r.id, r.revision - 1) for r in revisions if r.commit <= first}
        self._steps = [*_steps([r for r in revisions if (r.id, r.revision) not in replaced])]
        # Readings come at any commit, but only go or move with a rule about their files.
        moving = {r.id for r in revisions if r.body and isinstance(parse_rule(r.body), FileRule)}
        before_moves = {r.commit - 1 for r in revisions if r.id in moving}
        horizon = store.prunings.horizon()
        states = {first, last, horizon.first, *horizon.kept, *before_moves}
        self._states = sorted(n for n in states if first <= n <= last and horizon.has(n))
        # A rule may know a channel by another name.
        self._has_renames = any("rename" in (revision.body or {}) for revision in revisions)

    def of_rules(self, revisions: list[StoredRule]) -> dict[int, Span]:
        """Returns the ranges, by track, that some rules act on."""
        found: dict[int, Span] = {}
        for step in _steps(revisions):
            for number, _ in self._selected(step):
                span = ALWAYS if step.acts_beyond_range else step.span
                found[number] = span.hull(found.get(number, span))
        return found

    def spread(self, changed: Mapping[int, Span]) -> dict[int, Span]:
        """Returns the ranges, by track, whose values a change in some ranges can affect."""
        catalog, direct = self._store.catalog, dict(changed)
        waiting = {catalog.track(number).device for number in direct}
        reached, visits = dict[int, Span](), Counter[str]()
        while waiting:
            visits[device := waiting.pop()] += 1
            own = {n for n in catalog.tracks(device).values() if n in direct}
            span = reduce(Span.hull, (direct[number] for number in own))
            span = ALWAYS if visits[device] > _MOST_VISITS else span
            own |= {n for _, n, track in self._readers(device) if track.device == device}
            span = self._widened(device, own, span)
            reached |= dict.fromkeys(own, span)
            for step, number, track in self._readers(device):
                near = span.widen(step.input_tolerance, step.input_tolerance)
                near = near.hull(direct.get(number, near))
                if track.device != device and near != direct.get(number):
                    direct[number] = near
                    waiting.add(track.device)
        return reached

    def _selected(self, step: Step) -> Iterator[tuple[int, Track]]:
        catalog = self._store.catalog
        for device in filter(step.selects_device, catalog.devices()):
            for track, number in catalog.tracks(device).items():
                if self._has_renames or not step.channel or matches(step.channel, track.channel):
                    yield number, track

    def _readers(self, device: str) -> Iterator[tuple[Step, int, Track]]:
        """Yields each track with a step that reads another channel of a device."""
        for step in self._steps:
            named = {
                name.device
                for name in step.references
                if name.channel != OWN_VALUE.channel or name.device
            }
            if device in named or (None in named and step.selects_device(device)):
                for number, track in self._selected(step):
                    if device in named or track.device == device:
                        yield step, number, track

    def _widened(self, device: str, tracks: set[int], span: Span) -> Span:
        """Widens a range by what each of a device's steps looks at, one after another."""
        for step in self._steps:
            if step.selects_device(device) and (step.reaches or step.input_tolerance):
                back, ahead, tolerance = step.look_back, step.look_ahead, step.input_tolerance
                wider = span.widen(ahead.time + tolerance, back.time + tolerance)
                by_rows = [
                    self._ever_with_neighbours(n, wider, ahead.rows, back.rows) for n in tracks
                ]
                if (wider := reduce(Span.hull, by_rows, wider)).overlaps(step.span):
                    span = span.hull(wider.clip(step.span))
        for step in self._steps:
            if step.selects_device(device) and step.fitted_on and step.fitted_on.overlaps(span):
                span = span.hull(step.span)
        return span

    def _ever_with_neighbours(self, track: int, span: Span, before: int, after: int) -> Span:
        """Widens a range to hold the readings that were beside it at any of the commits."""
        wider = span
        for commit in self._states:
            with suppress(LostHistoryError):  # A repair gave that past up.
                wider = wider.hull(self._with_neighbours(track, span, before, after, commit))
        return wider

    def _with_neighbours(self, track: int, span: Span, before: int, after: int, as_of: int) -> Span:
        """Widens a range to hold some more of a track's readings on either side."""
        chunks, wider = self._store.chunks, span
        earlier = chunks.extents("decoded", track, Span(stop=span.start), as_of) if before else []
        for start in sorted({extent.start for extent in earlier}, reverse=True):
            if len(times := chunks.times(track, Span(start, span.start), as_of)[-before:]):
                wider = wider._replace(start=int(times[0]))
            if len(times) == before:
                break
        later = chunks.extents("decoded", track, Span(span.stop), as_of) if after else []
        for stop in sorted({extent.stop for extent in later}):
            if len(times := chunks.times(track, Span(span.stop, stop), as_of)[:after]):
                wider = wider._replace(stop=int(times[-1]) + 1)
            if len(times) == after:
                break
        return wider


def _steps(revisions: list[StoredRule]) -> Iterator[Step]:
    rules = (parse_rule(revision.body) for revision in revisions if revision.body)
    return (rule for rule in rules if isinstance(rule, Step))
