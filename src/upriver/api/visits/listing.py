"""Lists visits, with the errors that each found and the grade that it gave."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from upriver.api.ranges import typed_span
from upriver.api.visits.sensors import visits_behind
from upriver.correct.visit_steps import PlacedVisit, unit_fault
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import CommitLike, Snapshot
from upriver.engine.summaries.qualifiers import qualified_notes
from upriver.model.notes import worst_grade
from upriver.model.spans import ALWAYS, Span
from upriver.model.times import TimeLike, format_time

_DIGITS = 12  # More would show that 20.3 - 20.1 is not 0.2 in binary.


@dataclass
class StandardCheck:
    """What the cleaned monitor read in one standard."""

    standard: float
    reading: float
    correction: float
    percent: float | None  # of the reading


@dataclass
class FieldVisit:
    """One visit to one channel. Its numbers are in `unit`, and corrections are to be added."""

    rule: int
    device: str
    channel: str
    unit: str | None
    start: str
    end: str
    corrects_from: str | None  # when the sensor was last clean, if this corrects anything
    form: str
    dirty: float | None
    clean: float | None
    reference_before: float | None
    reference_after: float | None
    fouling: float | None
    fouling_percent: float | None  # of the dirty reading
    standards: list[StandardCheck]
    grade: str | None  # the worst of the values that it corrects
    notes: str | None
    author: str
    file: str | None  # the sheet that it came from
    line: int | None
    record: str | None


def selection(
    snapshot: Snapshot,
    device: str,
    names: Sequence[str],
    start: TimeLike | None,
    until: TimeLike | None,
    as_of: CommitLike | None,
) -> tuple[Snapshot, str, Sequence[str], Span]:
    """Turns what a user typed into the arguments of `list_visits` or `list_residuals`."""
    device = snapshot.device_name(device)
    zone = snapshot.rules.zone_of(device)
    return snapshot.at(as_of, zone), device, names, typed_span(start, until, None, zone)


def list_visits(
    snapshot: Snapshot, device: str, names: Sequence[str] = (), span: Span = ALWAYS
) -> list[FieldVisit]:
    """Lists the visits in a range, in time order. A site also has those to its instruments."""
    found = [
        (placed.visit.rule.span, describe_visit(snapshot, sensor, placed))
        for channel in snapshot.find_channels(device, names)
        for sensor, placed in visits_behind(snapshot, channel)
        if placed.visit.rule.span.overlaps(span)
    ]
    return [visit for _, visit in sorted(found, key=lambda pair: pair[0])]


def describe_visit(snapshot: Snapshot, channel: Channel, placed: PlacedVisit) -> FieldVisit:
    stored, visit = snapshot.rules.stored[placed.visit.id], placed.visit.rule
    if not unit_fault(visit.unit, channel.unit):
        visit = visit.in_unit(channel.unit)
    origin, fouling = stored.origin or {}, next(iter(visit.fouling.corrections), None)
    return FieldVisit(
        rule=stored.id,
        device=channel.device,
        channel=channel.name,
        unit=visit.unit or channel.unit,
        start=format_time(visit.span.start),
        end=format_time(visit.span.stop - 1),
        corrects_from=format_time(placed.period.start) if placed.period else None,
        form=visit.form,
        dirty=visit.dirty,
        clean=visit.clean,
        reference_before=visit.reference_before,
        reference_after=visit.reference_after,
        fouling=None if fouling is None else rounded(fouling),
        fouling_percent=percent_of(fouling, visit.dirty),
        standards=[
            StandardCheck(known, read, rounded(known - read), percent_of(known - read, read))
            for known, read in zip(visit.standards, visit.readings, strict=True)
        ],
        grade=_grade(snapshot, channel, placed.period) if placed.period else None,
        notes=visit.reason,
        author=stored.author,
        file=origin.get("file"),
        line=origin.get("line"),
        record=origin.get("record"),
    )


def percent_of(part: float | None, whole: float | None) -> float | None:
    percent = 100 * part / whole if part is not None and whole else math.nan
    return rounded(percent) if math.isfinite(percent) else None


def rounded(number: float) -> float:
    return float(f"{number:.{_DIGITS}g}")


def _grade(snapshot: Snapshot, channel: Channel, period: Span) -> str | None:
    tracks = channel.tracks.values()
    notes = (note for n in tracks for note, _ in qualified_notes(snapshot, n, "corrected", period))
    grade = worst_grade(note.grade for note in notes)
    return grade.value if grade else None
