"""Shows a series' approved ranges on its chart."""

from collections.abc import Iterator

from upriver.api.charts.layers import ChartLayer, ChartMark
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.spans import Span
from upriver.model.times import format_time


def approved_layers(
    snapshot: Snapshot, channel: Channel, source: str, span: Span
) -> Iterator[ChartLayer]:
    marks = [
        ChartMark(
            format_time(pin.span.start),
            f"Approved by {pin.approval.author}: {pin.approval.body['reason']}",
            through=format_time(pin.span.stop - 1),
        )
        for pin in snapshot.approvals(channel.device).pins(channel.name)
        if pin.span.overlaps(span)
    ]
    yield ChartLayer("Approved", marks, "good")
