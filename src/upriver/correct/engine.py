"""Runs a plan over readings. A pure function: the same inputs give the same bits."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from upriver.correct.baseline import flag_conflicts
from upriver.correct.edit import Edit
from upriver.correct.plan import Link, Plan, Use, make_plan
from upriver.correct.samples import Samples, Times
from upriver.correct.step import Input, Scope
from upriver.model.expressions import Reference
from upriver.model.readings import VALUES, Flag
from upriver.model.spans import ALWAYS, Span, within

Observer = Callable[[Use | None, Samples, Mapping[Reference, Input | None]], None]
"""Sees the samples before any step, then after each, with the inputs that the step was given."""


def correct(
    readings: pl.DataFrame,
    plan: Plan,
    span: Span = ALWAYS,
    inputs: Mapping[Link, pl.DataFrame] | None = None,
    observe: Observer | None = None,
) -> pl.DataFrame:
    """The values in `span`. `readings` and `inputs` also hold what the steps look at around it."""
    parts = []
    for stages, periods in plan.orders.items():
        if not (wanted := within(periods, span)):
            continue
        samples = Samples.of(readings)
        if observe:
            observe(None, samples, {})
        for use in plan.chain(stages):
            with np.errstate(all="ignore"):
                aligned = _apply(use, samples, inputs or {})
            if observe:
                observe(use, samples, aligned)
        flag_conflicts(samples)
        values = samples.to_frame()
        parts += [(period, values[samples.rows_in(period)]) for period in wanted]
    ordered = [frame for _, frame in sorted(parts, key=lambda part: part[0])]
    return pl.concat(ordered) if ordered else VALUES.to_frame()


def uncorrected(readings: pl.DataFrame) -> pl.DataFrame:
    """The values of readings that no rule touches."""
    return correct(readings, NO_RULES)


NO_RULES = make_plan([])


def _apply(
    use: Use, samples: Samples, inputs: Mapping[Link, pl.DataFrame]
) -> Mapping[Reference, Input | None]:
    step, aligned = use.step, {}
    for span in use.spans:
        rows = samples.rows_in(span)
        if rows.start == rows.stop and not isinstance(step, Edit):
            continue
        aligned = {
            reference: link and _align(inputs[link], samples.time, step.input_tolerance)
            for reference, link in use.links.items()
        }
        scope = Scope(samples, rows, use.rule_id, aligned)
        step.leave_code(scope, step.apply(scope))
    return aligned


def _align(values: pl.DataFrame, time: Times, tolerance: int) -> Input:
    """Each row's nearest value within the tolerance; of two as near, the earlier."""
    known = values.drop_nulls("value").unique("time", keep="first", maintain_order=True)
    if known.is_empty():
        return Input(np.full(len(time), np.nan), np.full(len(time), Flag.MISSING, np.int8))
    theirs = known["time"].to_numpy()
    after = np.minimum(theirs.searchsorted(time), len(theirs) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(np.abs(time - theirs[before]) <= np.abs(theirs[after] - time), before, after)
    found = np.abs(theirs[nearest] - time) <= tolerance
    return Input(
        np.where(found, known["value"].to_numpy()[nearest], np.nan),
        np.where(found, known["flag"].to_numpy()[nearest], np.int8(Flag.MISSING)),
    )
