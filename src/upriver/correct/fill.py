"""The fill rule, which estimates values where a channel has none that can be used."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from upriver.correct.aligning import align
from upriver.correct.checks.check import Period
from upriver.correct.estimating import Fit, Scale, Schedule, interpolate, wrapped
from upriver.correct.inheriting import inherit
from upriver.correct.samples import Booleans, Floats, Indices, Samples, Times
from upriver.correct.step import Input, Reach, Scope, Step
from upriver.model.cadence import CONTEXT
from upriver.model.errors import InputError
from upriver.model.expressions import OWN_VALUE, Expression, Formula, Reference, parse_expression
from upriver.model.labels import KeyLabel, labelled, rare
from upriver.model.meaning import Kind, Meaning
from upriver.model.notes import BOUNDS, ESTIMATED, ReasonKind, note_of
from upriver.model.readings import Flag, Level
from upriver.model.rows import NO_ROWS, Column, Rows
from upriver.model.rules import Duration, Time
from upriver.model.spans import Span

BEFORE, AFTER = Reference("the value before"), Reference("the value after")
"""The inputs of an interpolation."""

Inputs = dict[Reference, Input]


@labelled(
    "Fill gaps",
    "Estimates values that are missing, masked or failed, and marks them as estimated.",
    max_gap=KeyLabel("Longest gap to fill", "Between the good values on either side, such as 2h."),
    interval=rare("Time between rows", "By default, the pace of the rows around each gap."),
    expression=KeyLabel(
        "Fill from", "Another channel, or a formula. Leave it empty to interpolate.", control="text"
    ),
    tolerance=rare("How far in time the other channel's value may be"),
    fit_from=rare("Fit a regression from", "Both channels must have good values in this period."),
    fit_until=rare("Fit a regression until"),
)
class Fill(Step):
    """Estimates values by interpolation, by a stated relation, or by a regression."""

    kind: Literal["fill"]
    max_gap: Period | None = None
    interval: Period | None = None
    expression: Formula | None = None
    tolerance: Duration = 0
    fit_from: Time | None = None
    fit_until: Time | None = None

    @model_validator(mode="after")
    def _has_one_method(self) -> Self:
        is_fitted = self.fit_from is not None or self.fit_until is not None
        if self.expression is None:
            if self.max_gap is None:
                raise InputError(
                    'give `max_gap`, the longest gap to interpolate across, such as "2h"; '
                    "or an `expression` of other channels"
                )
            if is_fitted or self.tolerance:
                raise InputError("give the `expression` that names the channel to fill from")
        elif OWN_VALUE in self.references or parse_expression(self.expression).is_condition:
            raise InputError("the `expression` of a fill makes a number from other channels")
        if is_fitted and (self.fitted_on is None or self.fitted_on.is_empty):
            raise InputError("a regression needs `fit_from` and a later `fit_until`")
        return self

    @property
    def stage(self) -> str:
        return self.kind

    @property
    def adds_rows(self) -> bool:
        return True

    @property
    def fitted_on(self) -> Span | None:
        if self.fit_from is None or self.fit_until is None:
            return None
        return Span(self.fit_from, self.fit_until)

    @property
    def references(self) -> Mapping[Reference, Level]:
        read = parse_expression(self.expression).references if self.expression else []
        return dict.fromkeys(read, "corrected")

    @property
    def choices(self) -> Sequence[Reference]:
        """The inputs that it takes as they are, and which must therefore be in its own unit."""
        return parse_expression(self.expression).inputs.choices if self.expression else ()

    @property
    def input_tolerance(self) -> int:
        return self.tolerance

    @property
    def look_back(self) -> Reach:
        # The rows beside a gap, and those that tell at what pace rows were due.
        return Reach(self.max_gap or 0, 1 if self.interval else CONTEXT + 2)

    @property
    def look_ahead(self) -> Reach:
        return self.look_back

    def scale_of(self, meaning: Meaning) -> Scale | None:
        """Returns how it estimates values of some meaning, or None if it does not."""
        is_code = meaning.kind in (Kind.STATE, Kind.COUNTER)
        is_total = meaning.kind == Kind.TOTAL
        if (is_total and not self.expression) or (is_code and not self._is_stated):
            return None
        if meaning.is_direction:
            return Scale(meaning.full_circle, meaning.is_signed)
        return Scale(is_total=is_total)

    @property
    def _is_stated(self) -> bool:
        return bool(self.expression) and self.fitted_on is None

    def pairs(self, own: Rows, others: Mapping[Reference, Rows]) -> tuple[Floats, Floats]:
        """Returns the expression's results and the channel's values, where both were measured."""
        own = _measured(own)
        operands = {
            name: align(_measured(others[name]), own.time, self.tolerance).value
            for name in self.references
        }
        x = parse_expression(self.expression).evaluate(operands, len(own))
        return x[~np.isnan(x)], own.value[~np.isnan(x)]


class PlannedFill(Fill):
    """A fill as it runs on one track, in the ranges where its numbers are of one kind."""

    scale: Scale
    fit: Callable[[], Fit | None] | None = None  # It is worked out only if there is a gap.

    @property
    def variant(self) -> str:
        return str([*self.scale])

    def workings(self, time: int, inputs: Mapping[str, float | None]) -> dict[str, float | None]:
        fit = self.fit and self.fit()
        return {**fit._asdict()} if fit else {}

    def fill(
        self, samples: Samples, spans: list[Span], others: Mapping[Reference, Rows], rule_id: int
    ) -> Inputs:
        """Fills the gaps in some ranges. Returns the inputs, lined up with all the samples."""
        if not (spans and len(samples.time)):
            return {}
        others = {name: rows[rows.flag != Flag.FAIL.value] for name, rows in others.items()}
        is_good = ~np.isnan(samples.value) & (samples.flag != Flag.FAIL.value)
        good = np.flatnonzero(is_good)
        good = good[np.diff(samples.time[good], prepend=samples.time[:1] - 1) > 0]

        is_taken = is_good | (np.isnan(samples.value) & ~samples.is_null())  # by text
        empty = np.setdiff1d(samples.time[~is_taken], samples.time[is_taken])
        absent = self._absent(samples.time, spans[0].hull(spans[-1]), others)
        times = Rows.of(np.union1d(empty, absent)).only(spans).time
        after = samples.time[good].searchsorted(times)
        if self.max_gap is not None:
            is_short = np.diff(samples.time[good]) <= self.max_gap
            in_short_gap = np.concatenate([[False], is_short, [False]])[after]
            times, after = times[in_short_gap], after[in_short_gap]
        if not self.expression:  # A flow beyond its rating does not lie between its neighbours.
            beyond = samples.time[samples.have_reason(ReasonKind.BEYOND_RATING)]
            is_between = ~np.isin(after, samples.time[good].searchsorted(beyond))
            times, after = times[is_between], after[is_between]
        if not len(times):
            return {}

        if self.expression:
            values, inputs, relation = self._related(times, others)
        else:
            sides = {BEFORE: good[after - 1], AFTER: good[after]}
            values, inputs, relation = self._interpolated(times, samples, sides)
        is_known = np.isfinite(values)
        rows = samples.reset(times[is_known], rule=0)
        samples.value[rows] = values[is_known]
        operands = {name: given.value[is_known] for name, given in inputs.items()}
        size = len(samples.time)
        inputs = {name: _spread(given, is_known, rows, size) for name, given in inputs.items()}
        scope = Scope(samples, slice(0, size), rule_id, inputs)
        method = f"filled from {self.expression}" if self.expression else "interpolated"
        samples.add_reason(rows, self.explain(method), ReasonKind.FILL)
        inherit(scope, rows, operands, relation)
        if len(rows) and self.fit and (fit := self.fit()) and fit.is_weak:
            samples.doubt(rows, f"the regression is weak: r² is {fit.r_squared:.2f}")
        samples.annotate(rows, lambda note: note.coded(ESTIMATED, rule_id))
        self.set_code(scope, rows)
        return inputs

    def _absent(self, time: Times, span: Span, others: Mapping[Reference, Rows]) -> Times:
        """Returns the times of rows that never arrived, and perhaps some outside a range.

        Beyond the ends of the series, those are only inside the rule's own ends.
        """
        if others:
            if not (offered := [rows.span for rows in others.values() if len(rows)]):
                return NO_ROWS.time
            span = span.clip(reduce(Span.hull, offered).widen(self.tolerance, self.tolerance))
        schedule = Schedule.of(time, self.interval)
        parts = [schedule.absent(span, self.max_gap)]
        if self.max_gap is None and self.start is not None:
            parts.append(schedule.before_first(span.start))
        if self.max_gap is None and self.end is not None:
            parts.append(schedule.after_last(span.stop))
        return np.concatenate(parts)

    def _interpolated(
        self, times: Times, samples: Samples, sides: Mapping[Reference, Indices]
    ) -> tuple[Floats, Inputs, Expression]:
        inputs = {
            name: Input(
                samples.value[rows], samples.flag[rows], samples.notes_of(rows), samples.time[rows]
            )
            for name, rows in sides.items()
        }
        before, after = inputs[BEFORE], inputs[AFTER]
        share = (times - before.time) / (after.time - before.time)
        values = interpolate(share, before.value, after.value, self.scale)
        return values, inputs, parse_expression(f"`{BEFORE.channel}` + `{AFTER.channel}`")

    def _related(
        self, times: Times, others: Mapping[Reference, Rows]
    ) -> tuple[Floats, Inputs, Expression]:
        inputs = {name: align(rows, times, self.tolerance) for name, rows in others.items()}
        operands = {name: given.value for name, given in inputs.items()}
        relation = parse_expression(self.expression)
        values = relation.evaluate(operands, len(times))
        numbers = np.array([*operands.values()]).reshape(len(operands), len(times))
        if operands:
            values = np.where(np.isnan(numbers).all(axis=0), np.nan, values)
        if self.fit and not np.isnan(values).all():
            fit = self.fit()
            values = fit.intercept + fit.slope * values if fit else np.full(len(times), np.nan)
            if fit and fit.slope < 0:  # A limit then lies on the other side.
                relation = parse_expression(f"-({self.expression})")
        are_signed = np.asarray((numbers < 0).any(axis=0))
        return wrapped(values, self.scale, are_signed), inputs, relation


def _measured(rows: Rows) -> Rows:
    """Returns the numbers that nothing doubts, and that are neither estimates nor limits."""
    unsure = [n for n in rows.notes_used() if note_of(n).qualifiers & {ESTIMATED, *BOUNDS}]
    is_doubted = (rows.flag >= Flag.SUSPECT.value) | np.isin(rows.note, unsure)
    return rows[~is_doubted & ~np.isnan(rows.value)]


def _spread(given: Input, chosen: Booleans, rows: Indices, size: int) -> Input:
    """Returns an input for all the samples, in which some rows have the chosen values."""

    def spread(column: Column, elsewhere: float = 0) -> Column:
        whole = np.full(size, elsewhere, column.dtype)
        whole[rows] = column[chosen]
        return whole

    return Input(
        spread(given.value, np.nan), spread(given.flag), spread(given.note), spread(given.time)
    )
