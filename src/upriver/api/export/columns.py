"""An answer as separate series, for formats that do not hold one table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import polars as pl

from upriver.api.export.intervals import Times
from upriver.api.export.legend import UNITLESS
from upriver.api.query.layout import WideColumn
from upriver.api.query.options import Query
from upriver.api.query.plain import plain_frames, plain_layout
from upriver.api.query.values import answer
from upriver.engine.meaning.channels import Channel
from upriver.model.readings import Track
from upriver.model.spans import Span


@dataclass
class AnswerColumn:
    """One track's values in an answer, or the statistics of its periods."""

    track: Track
    channel: Channel
    name: str  # as in a wide table
    unit: str | None
    span: Span  # of the readings that go into it
    is_mixed: bool = False  # Its rows are in several units.
    statistics: dict[str, str] = field(default_factory=dict)  # by their columns in its frames
    checks: list[str] = field(default_factory=list)  # whose own flags were asked for
    wide_names: dict[str, str] = field(default_factory=dict)  # by role, if the answer is wide

    @property
    def measures(self) -> list[str]:
        """The columns of its frames that are in its unit."""
        if not self.statistics:
            return ["value"]
        return [title for title, name in self.statistics.items() if name not in UNITLESS]


@dataclass
class AnswerColumns:
    """An answer's series, and how to read them."""

    columns: list[AnswerColumn]
    frames: Callable[[], Iterator[list[pl.DataFrame]]]  # in batches, with a frame for each column
    period_ends: Callable[[Times], Times] | None = None  # from their starts


def answer_columns(query: Query) -> AnswerColumns:
    """Lists an answer's series without reading them."""
    if query.options.get("every"):
        return _period_columns(query)
    answer(query)  # It refuses options that need a period.
    layout, columns = plain_layout(query), []
    for (track, (_, channel)), wide in zip(query.tracks.items(), layout.wide_columns, strict=False):
        target = query.targets.get(channel.name)
        column = AnswerColumn(
            track,
            channel,
            wide[0].name,
            target or channel.unit_of_numbers(query.level),
            query.span,
            is_mixed=not target and channel.is_mixed(query.level),
            checks=layout.tests.get(track, []),
        )
        if query.options.get("wide"):
            column.wide_names = _by_role(wide)
        columns.append(column)
    return AnswerColumns(columns, lambda: plain_frames(query))


def _period_columns(query: Query) -> AnswerColumns:
    from upriver.api.aggregates.answer import Aggregation
    from upriver.api.aggregates.statistics import TALLIES

    aggregation, columns = Aggregation(query), []
    has_values = not aggregation.titles.keys() <= {*TALLIES}
    layouts = zip(aggregation.layout.wide_columns, aggregation.wide_titles, strict=True)
    for (track, periods), (wide, titled) in zip(aggregation.tracks.items(), layouts, strict=False):
        channel = query.tracks[track][1]
        unit = query.targets.get(channel.name) or channel.unit_of_numbers(query.level)
        unit = unit if has_values else None
        column = AnswerColumn(track, channel, wide[0].name, unit, periods.span_used)
        for name, title in aggregation.titles.items():
            # What a name stands for may depend on the kind of value, which may change.
            meant = {periods.statistics(meaning)[name].name for _, meaning in periods.meanings}
            column.statistics[title] = meant.pop() if len(meant) == 1 else name
        if query.options.get("wide"):
            column.wide_names = titled | _by_role(wide[1:])
        columns.append(column)

    # An aggregation keeps what it has read of a period, so each reading needs a new one.
    return AnswerColumns(columns, lambda: Aggregation(query).frames(), aggregation.periods.ends)


def _by_role(columns: list[WideColumn]) -> dict[str, str]:
    return {f"test_{it.test}" if it.test else it.role: it.name for it in columns}
