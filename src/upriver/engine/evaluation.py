"""Gathers what a plan needs to correct one range, and no more."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, cast

import numpy as np

from upriver.correct.checks.variation import judges_whole_series
from upriver.correct.conversion import UnitConversion
from upriver.correct.estimating import Fit, Scale, regress
from upriver.correct.fill import Fill, PlannedFill
from upriver.correct.plan import Link, Plan, Use
from upriver.correct.repeats import merge_repeats
from upriver.correct.runner import Observer, converted, correct, uncorrected
from upriver.correct.step import Reach, Step
from upriver.engine import levels
from upriver.engine.planning.placements import deliveries
from upriver.engine.planning.planner import Planner
from upriver.model.readings import Track
from upriver.model.rows import NO_ROWS, Column, Rows
from upriver.model.rules import Revision, SeriesRule
from upriver.model.spans import ALWAYS, BEGINNING, END, Span, within
from upriver.model.times import SECOND
from upriver.store import Store


class Computed(NamedTuple):
    """The corrected rows of a range, and what they were made from."""

    rows: Rows
    context: Span  # the wider range that they depend on
    readings: Rows  # of that range, with an empty row for each that a formula makes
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
        *,
        fills: bool = True,
    ) -> None:
        """`settled` stands in for all the steps that would look at the whole series."""
        self._store, self._as_of = store, as_of
        self._track, self._settled = store.catalog.track_id(track), settled
        self._planned = partial(planner.plan, track)
        self._unfilled = partial(Evaluation, store, track, planner, as_of, settled, fills=False)
        self._fills, self._fits = fills, dict[tuple[int, Scale], Fit | None]()
        outline = [use for use in planner.outline(track) if fills or not isinstance(use.step, Fill)]
        self._fitted: list[Revision[SeriesRule]] = []
        if any(_is_fitted(use.step) for use in outline):
            self._fitted = planner.rulebook.for_track(track, only=_is_fitted)
        self._leads = [link for use in outline for link in use.leads]
        self._is_led_by_formula = any(use.leads and use.operands for use in outline)
        self._placements = planner.placements(track)
        self._nth_times: dict[tuple[int, int, int], int] = {}
        self._searched = Span(0, 0), NO_ROWS.time  # a range, and a site's times in it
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
        if self._fitted:
            plan = replace(plan, uses=[*map(self._with_fit, plan.uses)])
        tolerances: dict[Link, int] = {}
        for use in plan.uses:
            if use.links and within(use.spans, context):
                for link in filter(None, use.operands.values()):
                    tolerances[link] = max(use.step.input_tolerance, tolerances.get(link, 0))
        inputs = {link: self._read(link, context.widen(t, t)) for link, t in tolerances.items()}
        readings = self._rows(context)
        rows = correct(readings, plan, span, inputs, observe, context)
        return Computed(rows, context, readings, plan)

    def affected_by(self, changed: Span) -> Span:
        """Returns the range of values that may change when what goes into a range does."""
        return self._spread(changed, backwards=False)

    def refitted_by(self, changed: list[Span]) -> list[Span]:
        """Returns the ranges of the fills whose regression may change when some ranges do."""
        if not self._fitted:
            return []
        affected = [*map(self._unfilled().affected_by, changed)]
        steps = (cast(Step, entry.rule) for entry in self._fitted)
        return [step.span for step in steps if step.fitted_on and within(affected, step.fitted_on)]

    def fit(self, use: Use) -> Fit | None:
        """Returns a fill's regression, or None if its period does not settle one."""
        step = cast(PlannedFill, use.step)
        if (key := (use.rule_id, step.scale)) not in self._fits and step.fitted_on:
            unfilled, pairs = self._unfilled(), [(NO_ROWS.value, NO_ROWS.value)]
            for window in levels.windows(self._store, self.sized_by(), step.fitted_on, self._as_of):
                near = window.widen(step.tolerance, step.tolerance)
                others = {
                    n: self._read(link, near) if link else NO_ROWS for n, link in use.links.items()
                }
                pairs.append(step.pairs(unfilled.values(window).rows, others))
            x, y = np.concatenate(pairs, axis=1)
            self._fits[key] = regress(x, y, step.scale)
        return self._fits.get(key)

    def _with_fit(self, use: Use) -> Use:
        if not use.step.fitted_on:
            return use
        return replace(use, step=use.step.model_copy(update={"fit": partial(self.fit, use)}))

    def sized_by(self) -> list[int]:
        """Returns the stored tracks that tell how many rows a range of this one holds."""
        leads = (track for link in self._leads for track in link.tracks)
        return [*dict.fromkeys([self._track, *map(self._store.catalog.track_id, leads)])]

    def _plan(self, span: Span) -> Plan:
        plan = self._planned(span)
        if not self._fills:
            plan = replace(plan, uses=[use for use in plan.uses if not isinstance(use.step, Fill)])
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
        if (key := (origin, count, limit)) not in self._nth_times:
            self._nth_times[key] = self._search(origin, count, limit)
        return self._nth_times[key]

    def _search(self, origin: int, count: int, limit: int) -> int:
        # At the end of a series, as with every live reading, there is nothing to search for.
        if limit > origin and self._ends_by(origin):
            return limit
        width, searched = 2 * SECOND, Span(origin, origin)
        while limit not in searched:
            searched = Span(origin, origin).widen(
                width * (limit < origin), width * (limit > origin)
            )
            if self._is_led_by_formula:
                times = self._times_of_rows(searched)
            elif self._leads:
                times = self._deployed_times(searched)
            else:
                times = self._store.chunks.times(self._track, searched, self._as_of)
            if len(times) >= count:
                return int(times[-count if limit < origin else count - 1])
            # Once some rows show their density, it reads little more than it needs.
            width *= min(64, 2 * count // len(times)) if len(times) > 2 else 64
        return limit

    def _times_of_rows(self, span: Span) -> Column:
        times = merge_repeats(self._rows(span)).time
        return times[np.diff(times, prepend=times[:1] - 1) > 0]

    def _deployed_times(self, span: Span) -> Column:
        """Returns a site's times in a range. Searches overlap, and each instrument costs a read."""
        known, times = self._searched
        if not known.widen(1, 1).overlaps(span):
            known, times = Span(span.start, span.start), NO_ROWS.time
        if span.start < known.start:
            times = np.append(self._times_of_rows(Span(span.start, known.start)), times)
        if span.stop > known.stop:
            times = np.append(times, self._times_of_rows(Span(known.stop, span.stop)))
        self._searched = known.hull(span), times
        return times[slice(*times.searchsorted(span))]

    def _ends_by(self, time: int) -> bool:
        """Tells whether it is plain from the catalog that no row lies at or after a time."""
        if not self._leads:
            return self._store.chunks.ends_by(self._track, time)
        if self._is_led_by_formula:
            return False
        store, later = self._store, Span(time)
        return not any(levels.extents_of(store, n, later, self._as_of) for n in self.sized_by())

    def _rows(self, span: Span) -> Rows:
        """Returns the readings, and empty rows at the other times that a formula fills.

        A site's readings are the values of its instruments.
        """
        readings = deliveries(self._store, self._track, self._placements, span, self._as_of)
        if not self._is_led_by_formula:
            return readings
        leading = (use for use in self._plan(span).uses if use.leads and use.operands)
        times = [self._lead_times(use, span, readings) for use in leading]
        empty = Rows.of(np.setdiff1d(np.concatenate([readings.time, *times]), readings.time))
        return Rows.concat([readings, empty]).in_time_order()

    def _lead_times(self, use: Use, span: Span, readings: Rows) -> Column:
        """Returns the times at which a formula makes rows.

        A fallback makes none within the tolerance of a row that the formula prefers.
        """
        is_adjusting = None in use.links.values()
        preferred, times = readings.time if is_adjusting else NO_ROWS.time, []
        tolerance = use.step.input_tolerance
        for link in use.leads:
            offered = Rows.concat([self._read(link, part) for part in within(use.spans, span)]).time
            first = preferred.searchsorted(offered - tolerance)
            times.append(offered[first == preferred.searchsorted(offered + tolerance, "right")])
            if link is not use.leads[-1]:
                preferred = np.union1d(preferred, offered)
        return np.concatenate(times)

    def _read(self, link: Link, span: Span) -> Rows:
        store, as_of, parts = self._store, self._as_of, []
        for track, conversion in zip_longest(link.tracks, link.conversions):
            number = store.catalog.track_id(track)
            if link.level == "corrected":
                rows = levels.read_input(store, number, span, as_of)
            else:  # Not the decoded level itself: a missing-value code is never an operand.
                placements = (each for each in link.placements if each.site == track)
                rows = deliveries(store, number, placements, span, as_of)
                rows = rows if conversion else uncorrected(rows)
            parts.append(converted(rows, conversion) if conversion else rows)
        rows = Rows.concat(parts).in_time_order()
        return converted(rows, UnitConversion.between(*link.in_unit)) if link.in_unit else rows


def _is_fitted(rule: SeriesRule) -> bool:
    return isinstance(rule, Step) and rule.fitted_on is not None
