from collections.abc import Mapping
from typing import Literal

import numpy as np

from upriver.correct.samples import Selection
from upriver.correct.step import Scope, Step
from upriver.model.expressions import Condition, Reference, parse_expression
from upriver.model.ids import record_number
from upriver.model.readings import Level
from upriver.model.rules import Duration, Names


class Conditional(Step):
    """A step for all rows in its range, or those that meet a condition or came in a record."""

    where: Condition | None = None
    record: Names | None = None
    tolerance: Duration = 0

    @property
    def references(self) -> Mapping[Reference, Level]:
        # Decoded, so that a condition on one channel can mask that channel and others together.
        read = parse_expression(self.where).references if self.where else []
        return dict.fromkeys(read, "decoded")

    @property
    def input_tolerance(self) -> int:
        return self.tolerance

    def chosen(self, scope: Scope) -> Selection:
        rows = np.ones(scope.rows.stop - scope.rows.start, np.bool_)
        if self.record:
            rows &= scope.samples.delivered_by([*map(record_number, self.record)])[scope.rows]
        if self.where:
            operands = {reference: scope.operand(reference) for reference in self.references}
            rows &= parse_expression(self.where).evaluate(operands, len(rows)) == 1
        return scope.where(rows)


class Mask(Conditional):
    kind: Literal["mask"]

    def apply(self, scope: Scope) -> Selection:
        rows = self.chosen(scope)
        scope.samples.blank(rows, self.explain("mask"))
        return rows
