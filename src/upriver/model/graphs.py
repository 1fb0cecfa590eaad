"""Walks dependencies without recursion, so that a chain may have any length."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def inputs_first(
    start: Node, inputs_of: Callable[[Node], Iterable[Node]], seen: set[Node]
) -> Iterator[Node]:
    """Yields a node and all that it depends on, each after its own inputs.

    Skips the nodes in `seen`, and adds the others to it. Unlike `graphlib`, it allows cycles.
    """
    if start in seen:
        return
    seen.add(start)
    stack = [(start, iter(inputs_of(start)))]
    while stack:
        node, inputs = stack[-1]
        for each in inputs:
            if each not in seen:
                seen.add(each)
                stack.append((each, iter(inputs_of(each))))
                break
        else:
            stack.pop()
            yield node
