"""Sets reference readings and grab samples against the record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from upriver.api.visits.listing import percent_of, rounded
from upriver.api.visits.sensors import placed_visits, sensors_of
from upriver.correct.visit import GrabSample
from upriver.correct.visit_steps import unit_fault
from upriver.engine.meaning.channels import Channel
from upriver.engine.planning.visits import track_of
from upriver.engine.snapshot import Snapshot
from upriver.model.notes import BOUNDS
from upriver.model.rows import Rows
from upriver.model.spans import ALWAYS, Span, instant
from upriver.model.times import HOUR, format_time
from upriver.model.units import convert_numbers

ReferenceKind = Literal["reference_before", "reference_after", "sample"]

REACH = 2 * HOUR  # A value that is further from a reference says little about it.
# How far back and ahead each looks. A meter's reading goes with its own side of the cleaning.
_REACHES = {"reference_before": (REACH, 0), "reference_after": (0, REACH), "sample": (REACH, REACH)}


class FieldReference(NamedTuple):
    """A measurement that was made apart from the sensor, in its channel's unit."""

    time: int
    kind: ReferenceKind
    rule: int
    value: float
    bound: str | None
    notes: str | None


@dataclass
class Residual:
    """A reference reading or a grab sample, beside the nearest corrected value."""

    kind: ReferenceKind
    rule: int
    device: str
    channel: str
    unit: str | None
    time: str
    reference: float
    bound: str | None  # `<` or `>`, if the reference is only a limit
    value: float | None  # None if no usable one is near
    value_time: str | None
    residual: float | None  # the value less the reference
    percent: float | None  # of the reference
    notes: str | None


def list_residuals(
    snapshot: Snapshot, device: str, names: Sequence[str] = (), span: Span = ALWAYS
) -> list[Residual]:
    """Compares each reference in a range with the record, in time order."""
    found = [
        (reference.time, compared(snapshot, channel, reference))
        for channel in snapshot.find_channels(device, names)
        for reference in references_of(snapshot, channel, span)
    ]
    return [residual for _, residual in sorted(found, key=lambda pair: pair[0])]


def references_of(snapshot: Snapshot, channel: Channel, span: Span) -> list[FieldReference]:
    """Lists a channel's references in a range. A site also has those of its instruments."""
    return sorted(
        reference._replace(value=_in_unit(reference.value, own, channel.unit))
        for sensor, period in sensors_of(snapshot, channel)
        for reference, own in _references(snapshot, sensor)
        if span.clip(period).holds(reference.time) and not unit_fault(own, channel.unit)
    )


def compared(snapshot: Snapshot, channel: Channel, reference: FieldReference) -> Residual:
    near = instant(reference.time).widen(*_REACHES[reference.kind])
    rows = Rows.concat([snapshot.rows(n, "corrected", near) for n in channel.tracks.values()])
    rows = rows[~np.isnan(rows.value) & ~rows.would_mislead()]
    value = time = residual = None
    if len(rows):
        nearest = np.abs(rows.time - reference.time).argmin()
        value, time = float(rows.value[nearest]), format_time(int(rows.time[nearest]))
        residual = None if reference.bound else rounded(value - reference.value)
    return Residual(
        kind=reference.kind,
        rule=reference.rule,
        device=channel.device,
        channel=channel.name,
        unit=channel.unit,
        time=format_time(reference.time),
        reference=reference.value,
        bound=reference.bound,
        value=value,
        value_time=time,
        residual=residual,
        percent=percent_of(residual, reference.value),
        notes=reference.notes,
    )


def _references(snapshot: Snapshot, sensor: Channel) -> Iterator[tuple[FieldReference, str | None]]:
    """Yields each reference of one channel, with the unit that it is in."""
    for entry in (placed.visit for placed in placed_visits(snapshot, sensor)):
        visit = entry.rule
        ends: list[tuple[int, ReferenceKind, float | None]] = [
            (visit.span.start, "reference_before", visit.reference_before),
            (visit.span.stop - 1, "reference_after", visit.reference_after),
        ]
        for time, kind, value in ends:
            if value is not None:
                reference = FieldReference(time, kind, entry.id, value, None, visit.reason)
                yield reference, visit.unit or sensor.unit
    for stored in snapshot.rules.of_kind(GrabSample, sensor.device):
        sample = stored.rule
        if track_of(snapshot.rules, sample).channel == sensor.name:
            bound = sample.code if sample.code in BOUNDS else None
            found = FieldReference(
                sample.at, "sample", stored.id, sample.value, bound, sample.reason
            )
            yield found, sample.unit or sensor.unit


def _in_unit(value: float, own: str | None, unit: str | None) -> float:
    if not (own and unit) or own == unit:
        return value
    return float(convert_numbers(np.array([value]), own, unit)[0])
