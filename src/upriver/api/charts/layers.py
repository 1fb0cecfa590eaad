"""What else a chart shows beside a series. `registries.CHART_LAYERS` lists who adds to it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from upriver import registries
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.registry import Hooks
from upriver.model.spans import Span


@dataclass
class ChartMark:
    """A point if it has a `value`, and otherwise a band. A band's open end is None."""

    time: str | None
    text: str  # shown when the pointer is on it
    value: float | None = None  # in the channel's unit
    through: str | None = None


@dataclass
class ChartLayer:
    """Marks of one kind, under one name in the legend."""

    name: str
    marks: list[ChartMark]
    tone: Literal["good", "warn", "ink"] = "ink"


_MAKERS = Hooks[Callable[[Snapshot, Channel, str, Span], Iterable[ChartLayer]]](
    registries.CHART_LAYERS
)


def layers_of(snapshot: Snapshot, channel: Channel, source: str, span: Span) -> list[ChartLayer]:
    """Lists the layers that have anything to show for one source of a channel in a range."""
    made = (layer for make in _MAKERS for layer in make(snapshot, channel, source, span))
    return [layer for layer in made if layer.marks]
