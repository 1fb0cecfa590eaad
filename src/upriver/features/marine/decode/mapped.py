"""Turns registers and signals into readings through expressions, a whole batch at a time."""

import math
from collections.abc import Iterable, Sequence
from operator import itemgetter

import numpy as np

from upriver.decode.decoder import Output
from upriver.decode.message_parts import FALSE, TRUE, ReadingBatch, Value
from upriver.features.marine.decode.paths import unit_of
from upriver.model.expressions import parse_expression
from upriver.model.mappings import PathMapping
from upriver.model.readings import Track


class MappedBatch(ReadingBatch):
    """A batch that gathers each mapping's inputs, and evaluates them together at the end."""

    def __init__(self, mappings: Sequence[PathMapping]) -> None:
        super().__init__()
        self._mappings = mappings
        self._inputs: list[list[tuple[int, int, str, list[float]]]] = [[] for _ in mappings]

    def add(self, mapping: int, position: int, time: int, source: str, inputs: list[float]) -> None:
        """Adds one reading's inputs, in the order of the expression's references."""
        self._inputs[mapping].append((position, time, source, inputs))

    def output(self) -> Output:
        for mapping, waiting in zip(self._mappings, self._inputs, strict=True):
            if waiting:
                values = _evaluate(mapping.expression, [row[3] for row in waiting])
                self.rows += [
                    (position, time, Track("", mapping.path, source), value)
                    for (position, time, source, _), value in zip(waiting, values, strict=True)
                ]
        self.rows.sort(key=itemgetter(0))
        return super().output()


def _evaluate(text: str, rows: list[list[float]]) -> list[Value]:
    expression = parse_expression(text)
    columns = dict(zip(expression.references, np.array(rows, np.float64).T, strict=True))
    results: list[float] = expression.evaluate(columns, len(rows)).tolist()
    if expression.is_condition:
        return [{0.0: FALSE, 1.0: TRUE}.get(result) for result in results]
    return [result if math.isfinite(result) else None for result in results]


def mapped_unit(mappings: Iterable[PathMapping], path: str) -> str | None:
    return next((m.unit for m in mappings if m.path == path and m.unit), None) or unit_of(path)
