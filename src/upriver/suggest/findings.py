"""What a search finds."""

from dataclasses import dataclass, field
from enum import StrEnum
from math import inf, log2
from typing import Any

from upriver.model.spans import Span
from upriver.model.times import HOUR


class Cause(StrEnum):
    """What seems to have happened, from the most certain to the least."""

    IMPOSSIBLE = "impossible"
    OUT_OF_WATER = "out of water"
    STUCK = "stuck"
    NOISE = "noise"
    STEP = "step"
    VISIT = "visit"
    EXCURSION = "excursion"
    NO_CHECK = "no check"

    @property
    def doubt(self) -> int:
        """Its place in that order."""
        return list(Cause).index(self)


@dataclass(frozen=True)
class Finding:
    """Something that needs a rule, with the evidence for it."""

    cause: Cause
    kind: str  # of the rule
    channels: tuple[str, ...]
    span: Span
    evidence: str
    strength: float  # how many times over it met its search's threshold
    keys: dict[str, Any] = field(default_factory=dict)  # the rule's own, such as `offset`
    is_lasting: bool = False  # whether its rule is for the values to come too

    @property
    def worth(self) -> float:
        """Its rank: higher the surer it is, and the more that it would put right."""
        if self.cause is Cause.NO_CHECK:
            return -inf
        hours = self.span.length / HOUR * len(self.channels)
        return min(log2(self.strength), 3) - self.cause.doubt / 2 + log2(1 + hours) / 4


def listing(names: list[str], most: int = 5) -> str:
    """Words some names as a list."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
