"""Reference readings and grab samples as marks on a chart."""

from upriver.api.charts.layers import ChartLayer, ChartMark
from upriver.api.visits.comparisons import FieldReference, compared, references_of
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.spans import Span
from upriver.model.times import format_time

_MOST_COMPARED = 200  # Each takes a read, and among more no single one can be pointed at.
_NAMES = {
    "reference_before": "Reference before cleaning",
    "reference_after": "Reference after cleaning",
    "sample": "Grab sample",
}


def reference_layers(
    snapshot: Snapshot, channel: Channel, source: str, span: Span
) -> list[ChartLayer]:
    references = references_of(snapshot, channel, span)
    meters, samples = ChartLayer("Reference reading", []), ChartLayer("Grab sample", [], "good")
    for each in references:
        words = f"{_NAMES[each.kind]}: {each.bound or ''}{each.value:.6g}"
        is_few = len(references) <= _MOST_COMPARED
        words += _residual(snapshot, channel, each) if is_few else "; zoom in for its residual"
        layer = samples if each.kind == "sample" else meters
        layer.marks.append(ChartMark(format_time(each.time), words, each.value))
    return [meters, samples]


def _residual(snapshot: Snapshot, channel: Channel, reference: FieldReference) -> str:
    found = compared(snapshot, channel, reference)
    if found.value is None:
        return "; no value is near it"
    words = f"; the record has {found.value:.6g}"
    words += "" if found.residual is None else f", residual {found.residual:+.4g}"
    return words + ("" if found.percent is None else f" ({found.percent:+.1f}%)")
