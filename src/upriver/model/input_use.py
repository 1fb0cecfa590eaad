"""How an expression uses its inputs: which it can do without, and which it only passes on."""

import ast
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Generic, TypeVar

Input = TypeVar("Input", bound=Hashable)

_CHOOSING = ("coalesce", "min", "max", "corrected")


class InputUse(Generic[Input]):
    """What follows from the form of a parsed expression, whatever its inputs' values are."""

    def __init__(
        self, tree: ast.expr, read_by: Mapping[ast.expr, Input], name_of: Callable[[str], str]
    ) -> None:
        """`read_by` has the input that each node reads, in the order in which they are named."""
        self._tree, self._read_by, self._name_of = tree, read_by, name_of
        self._inputs = [*dict.fromkeys(read_by.values())]

    def leads(self, own: frozenset[Input] = frozenset()) -> list[Input]:
        """Lists the channels at whose times there can be a result, beside the times of `own`.

        That is the first one named, and more only if the result can do without it.
        """
        leads: list[Input] = []
        for reference in self._inputs:
            if reference not in own and self._can_do_without(self._tree, {*own, *leads}):
                leads.append(reference)
        for lead in leads[not own :]:
            if not self._can_do_without(self._tree, {*own, *leads} - {lead}):
                leads.remove(lead)
        return leads

    @cached_property
    def has_fallbacks(self) -> bool:
        """Whether there can be a result without one of the channels that it reads."""
        return any(self._can_do_without(self._tree, {name}) for name in self._inputs)

    @cached_property
    def choices(self) -> list[Input]:
        """The channels that it passes on as they are, if it only chooses, as `coalesce` does."""
        return [*dict.fromkeys(self._choices(self._tree) or ())]

    def _choices(self, node: ast.expr) -> list[Input] | None:
        if node in self._read_by:
            return [self._read_by[node]]
        tested: set[Input] = set()
        match node:
            case ast.Constant():
                return []
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                parts, tested = [body, otherwise], self._compared(test)
            case ast.Call(args=parts) if self._function(node) in _CHOOSING:
                pass
            case _:
                return None
        found = [self._choices(part) for part in parts]
        chosen = [reference for each in found for reference in each or ()]
        return None if None in found or tested.intersection(chosen) else chosen

    def _compared(self, test: ast.expr) -> set[Input]:
        """Returns the channels whose numbers a condition looks at."""
        if test in self._read_by:
            return {self._read_by[test]}
        if self._function(test) == "is_missing":
            return set()
        return {reference for part in _parts(test) for reference in self._compared(part)}

    def _can_do_without(self, node: ast.expr, missing: set[Input]) -> bool:
        if node in self._read_by:
            return self._read_by[node] not in missing
        function = self._function(node)
        parts = [self._can_do_without(part, missing) for part in _parts(node)]
        if isinstance(node, ast.IfExp):
            return parts[0] and any(parts[1:])
        if function == "coalesce" or isinstance(node, ast.BoolOp):
            return any(parts)
        return function == "is_missing" or all(parts)

    def _function(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return self._name_of(node.func.id)
        return None


def _parts(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    return [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
