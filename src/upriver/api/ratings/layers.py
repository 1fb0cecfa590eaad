"""Draws the gaugings on the chart of their discharge."""

from collections.abc import Iterator

from upriver.api.charts.layers import ChartLayer, ChartMark
from upriver.api.ratings.report import are_alike, gaugings_of, in_unit, rating_report
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.spans import Span


def gauging_layers(
    snapshot: Snapshot, channel: Channel, source: str, span: Span
) -> Iterator[ChartLayer]:
    if not gaugings_of(snapshot, channel.device, channel.name):
        return
    marks = []
    for gauging in rating_report(snapshot, channel.device, channel.name, span).gaugings:
        if not are_alike(gauging.unit, channel.unit):
            continue
        text = f"Gauging {gauging.number or ''}".strip()
        if (residual := gauging.shifted_residual_percent) is not None:
            text += f", {residual:+.1f}% from the shifted rating"
        flow = in_unit(gauging.discharge, gauging.unit, channel.unit)
        marks.append(ChartMark(gauging.time, text, flow))
    yield ChartLayer("Gaugings", marks)
