"""Gathers what a plan needs to correct one range, and no more."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from upriver.correct.checks.variation import judges_whole_series
from upriver.correct.plan import Link, Plan, Use
from upriver.correct.repeats import merge_repeats
from upriver.correct.runner import Observer, correct, uncorrected
from upriver.correct.step import Reach
from upriver.engine import levels
from upriver.engine.planner import Planner
from upriver.model.readings import Track
from upriver.model.rows import Rows
from upriver.model.spans import ALWAYS, BEGINNING, END, Span, within
from upriver.model.times import SECOND
from upriver.store import Store


class Computed(NamedTuple):
    """The corrected rows of a range, the wider range that they depend on, and the plan for it."""

    rows: Rows
    context: Span
    plan: Plan


class Evaluation:
    """Computes one track's values from its plans, a range at a time."""

    def __init__(
        self,
        store: Store,
        track: Track,
        planner: Planner,
        as_of: int | None = None,
        settled: Sequence[Use] = (),
    ) -> None:
        """`settled` stands in for all the steps that would look at the whole series."""
        self._store, self._as_of = store, as_of
        self._track, self._settled = store.catalog.track_id(track), settled
        self._planned = partial(planner.plan, track)
        outline = planner.outline(track)
        self._leads = [link for use in outline for link in use.leads]
        self._reaching = [use.step for use in outline if use.step.reaches]
        if settled:
            self._reaching = [step for step in self._reaching if not judges_whole_series(step)]

    @property
    def needs_everything(self) -> bool:
        """Whether any range's values take the whole series to compute."""
        return any(step.look_back.time >= END for step in self._reaching)

    def values(self, span: Span, observe: Observer | None = None) -> Computed:
        context = self._spread(span, backwards=True)
        plan = self._plan(context)
        tolerances: dict[Link, int] = {}
        for use in plan.uses:
            if use.links and within(use.spans, context):
                for link in filter(None, use.links.values()):
                    tolerances[link] = max(use.step.input_tolerance, tolerances.get(link, 0))
        inputs = {link: self._read(link, context.widen(t, t)) for link, t in tolerances.items()}
        rows = correct(self._rows(context), plan, span, inputs, observe, context)
        return Computed(rows, context, plan)

    def affected_by(self, changed: Span) -> Span:
        """Returns the range of values that may change when what goes into a range does."""
        return self._spread(changed, backwards=False)

    def sized_by(self) -> list[int]:
        """Returns the stored tracks that tell how many rows a range of this one holds."""
        leads = (track for link in self._leads for track in link.tracks)
        return [*dict.fromkeys([self._track, *map(self._store.catalog.track_id, leads)])]

    def _plan(self, span: Span) -> Plan:
        plan = self._planned(span)
        return plan.with_steps(self._settled) if self._settled else plan

    def _spread(self, span: Span, *, backwards: bool) -> Span:
        """Widens a range by its steps' reaches, with ever more of the plan until that is enough."""
        if not self._reaching:
            return span
        needed = span
        while True:
            plan = self._plan(needed)
            reached = self._follow(plan, span, backwards=backwards)
            if plan.span == ALWAYS:
                return reached
            needed = needed.hull(reached if backwards else self._within_reach(reached))
            if plan.span.contains(needed):
                return reached

    def _within_reach(self, span: Span) -> Span:
        """Returns where a step would have to be in force for a change in a range to affect it."""
        back = Reach(*map(max, zip(*(step.look_back for step in self._reaching), strict=True)))
        ahead = Reach(*map(max, zip(*(step.look_ahead for step in self._reaching), strict=True)))
        return self._by_rows(span, ahead.rows, back.rows).widen(ahead.time, back.time)

    def _follow(self, plan: Plan, span: Span, *, backwards: bool) -> Span:
        """Follows each chain from results back to inputs, or from inputs on to results."""
        whole = span
        for chain in plan.reaching:
            reached = span
            for use in reversed(chain) if backwards else chain:
                back, ahead = use.step.look_back, use.step.look_ahead
                if backwards and within(use.spans, reached):
                    reached = self._by_rows(
                        reached.widen(back.time, ahead.time), back.rows, ahead.rows
                    )
                elif not backwards:
                    wider = self._by_rows(reached, ahead.rows, back.rows).widen(
                        ahead.time, back.time
                    )
                    for part in within(use.spans, wider):
                        reached = reached.hull(part)
            whole = whole.hull(reached)
        return whole

    def _by_rows(self, span: Span, before: int, after: int) -> Span:
        start = self._nth_time(span.start, before, BEGINNING) if before else span.start
        stop = min(self._nth_time(span.stop, after, END) + 1, END) if after else span.stop
        return Span(start, stop)

    def _nth_time(self, origin: int, count: int, limit: int) -> int:
        """Returns the count-th row's time from the origin towards a limit, or else the limit."""
        # At the end of a series, as with every live reading, there is nothing to search for.
        if limit > origin and not self._leads and self._store.chunks.ends_by(self._track, origin):
            return limit
        width, searched = 2 * SECOND, Span(origin, origin)
        while limit not in searched:
            searched = Span(origin, origin).widen(
                width * (limit < origin), width * (limit > origin)
            )
            if self._leads:
                times = np.unique(merge_repeats(self._rows(searched)).time)
            else:
                times = self._store.chunks.times(self._track, searched, self._as_of)
            if len(times) >= count:
                return int(times[-count if limit < origin else count - 1])
            width *= 64
        return limit

    def _rows(self, span: Span) -> Rows:
        """Returns the readings, and empty rows at the other times that a formula fills."""
        readings = self._store.chunks.read("decoded", self._track, span, self._as_of)
        if not self._leads:
            return readings
        parts = [
            self._read(link, part)
            for use in self._plan(span).uses
            for link in use.leads
            for part in within(use.spans, span)
        ]
        empty = Rows.of(np.setdiff1d(Rows.concat(parts).time, readings.time))
        return Rows.concat([readings, empty]).in_time_order()

    def _read(self, link: Link, span: Span) -> Rows:
        store, as_of = self._store, self._as_of
        parts = [
            levels.read(store, track, "corrected", span, as_of)
            if link.level == "corrected"
            # Not the decoded level itself: a missing-value code is never an operand.
            else uncorrected(store.chunks.read("decoded", track, span, as_of))
            for track in map(store.catalog.track_id, link.tracks)
        ]
        return Rows.concat(parts).in_time_order()
