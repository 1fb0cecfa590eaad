"""What a reading means: its unit, its kind and its instrument, and the evidence for them."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal, NamedTuple

from upriver.model.units import full_circle


class Kind(StrEnum):
    """What a value says about the time around it. The values are stored."""

    SAMPLE = "sample"
    MEAN = "mean"
    TOTAL = "total"
    MINIMUM = "minimum"
    MAXIMUM = "maximum"
    COUNTER = "counter"  # a running total, which may be reset
    STATE = "state"  # a code, which holds until the next one

    @property
    def sums_up_interval(self) -> bool:
        return self in (Kind.MEAN, Kind.TOTAL, Kind.MINIMUM, Kind.MAXIMUM)


class Evidence(StrEnum):
    """What settled something, from the strongest to the weakest."""

    RULE = "rule"
    FORMULA = "formula"  # A derived channel follows its input.
    FORMAT = "format"
    UNIT = "unit"
    NAME = "name"
    DEFAULT = "default"


Stamp = Literal["instant", "end", "start"]
"""Whether a value's time ends or starts an interval. If that is not known, it is an instant."""


class Traits(NamedTuple):
    """What one piece of evidence says about a channel. None leaves a question to weaker ones."""

    kind: Kind | None = None
    stamp: Stamp | None = None
    is_direction: bool | None = None
    is_signed: bool | None = None  # whether a direction runs from -180° to 180°
    is_spread: bool | None = None  # a deviation or the like, which is summed up as a mean is


class FileStation(NamedTuple):
    """The logger that wrote a file, as its header names it."""

    name: str
    serial: str
    model: str = ""


@dataclass(frozen=True)
class Meaning:
    """What a channel's values mean during some range of time."""

    unit: str | None = None
    kind: Kind = Kind.SAMPLE
    stamp: Stamp = "instant"
    is_direction: bool = False
    # Whether a direction runs from -180° to 180°. If that is unknown, negative values show it.
    is_signed: bool | None = None
    instrument: str | None = None  # its serial number
    unit_from: Evidence | None = None
    kind_from: Evidence = Evidence.DEFAULT
    direction_from: Evidence = Evidence.DEFAULT
    input_circle: float | None = None  # for a direction that a formula derives without a unit
    is_spread: bool = False

    def told(self, traits: Traits, evidence: Evidence) -> "Meaning":
        """Returns the meaning after stronger evidence has had its say."""
        meaning = self
        if traits.kind:
            meaning = replace(meaning, kind=traits.kind, kind_from=evidence)
            meaning = replace(meaning, is_spread=bool(traits.is_spread))
        if traits.stamp:
            meaning = replace(meaning, stamp=traits.stamp)
        if traits.is_direction is not None:
            meaning = replace(meaning, is_direction=traits.is_direction, direction_from=evidence)
        if traits.is_signed is not None:
            meaning = replace(meaning, is_signed=traits.is_signed)
        return meaning

    @property
    def full_circle(self) -> float:
        """One turn in a direction's unit: 360, or 2π for radians."""
        return full_circle(self.unit) if self.unit else self.input_circle or full_circle(None)
