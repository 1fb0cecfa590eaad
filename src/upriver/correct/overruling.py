"""Lets a mask overrule an earlier edit, although masks run before edits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np

from upriver.correct.edit import Edit
from upriver.correct.mask import Decision
from upriver.correct.samples import Selection
from upriver.correct.step import Scope, Step
from upriver.model.expressions import Reference
from upriver.model.readings import Level

if TYPE_CHECKING:
    from upriver.correct.plan import Use


class OverEdits(Step):
    """A decision that is made once more, on just the values that earlier edits have set."""

    decision: Decision
    edits: tuple[Edit, ...]

    @property
    def references(self) -> Mapping[Reference, Level]:
        return self.decision.references

    @property
    def input_tolerance(self) -> int:
        return self.decision.input_tolerance

    def narrowed(self, time: int) -> Self | None:
        return self if any(time in edit.at for edit in self.edits) else None

    def apply(self, scope: Scope) -> Selection:
        edited_by = scope.samples.edited_by
        if edited_by is None:
            return slice(0)
        rows = self.decision.standing(scope, self.decision.chosen(scope))
        rows = rows[edited_by[rows] > 0]
        self.decision.decide(scope.samples, rows)
        return rows


def with_overruling(chain: list["Use"]) -> list["Use"]:
    """Returns steps in their order, with each decision again after the edits that it overrules."""
    edits = [
        (place, use.rule_id, use.step)
        for place, use in enumerate(chain)
        if isinstance(use.step, Edit) and not use.step.delete
    ]
    if not edits:
        return chain
    after = edits[-1][0] + 1
    ids, starts, stops = np.array([(rule, *edit.span) for _, rule, edit in edits]).T
    again = []
    for use in chain[:after]:
        if not isinstance(step := use.step, Decision):
            continue
        is_under = (ids < use.rule_id) & (starts < step.span.stop) & (stops > step.span.start)
        if under := tuple(edits[n][2] for n in np.flatnonzero(is_under)):
            over = OverEdits.model_construct(
                kind=step.kind, code=step.code, decision=step, edits=under
            )
            again.append(replace(use, step=over))
    return [*chain[:after], *again, *chain[after:]]
