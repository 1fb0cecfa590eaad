"""What can only be judged of ratings and shifts together, or against their stage."""

from collections.abc import Collection, Iterator

from upriver.correct.calibration import RatingCurve
from upriver.correct.ratings.dating import RatingPart, RatingPeriod, rating_periods
from upriver.correct.ratings.rating import Rating
from upriver.correct.ratings.shift import Shift
from upriver.engine.meaning.units import Series
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.rules import Revision, SeriesRule
from upriver.model.spans import BEGINNING
from upriver.model.times import format_time
from upriver.model.units import converts, is_same_unit
from upriver.store import Store


def unit_conflicts(planner: Planner, changed: Collection[int]) -> Iterator[tuple[str, list[int]]]:
    """Yields each way in which changed ratings and shifts do not fit their stage's unit."""
    for series, _, periods in _changed_series(planner.rulebook, changed):
        for _, entry, shifts in periods:
            rating, stage = entry.rule, planner.units.input_of(series, entry.rule.input)
            unit = stage and planner.units.stage_unit(stage)
            wanted = rating.stage_unit
            if entry.id in changed and unit and wanted and not converts(unit, wanted):
                cause = (
                    f"the rating takes stage in {wanted}, but {stage} is in {unit}; give that "
                    "channel a `unit` of length, or a calibration or formula that makes one"
                )
                yield cause, [entry.id]
            for shift, _ in () if wanted else shifts:
                own = shift.rule.stage_unit
                is_new = shift.id in changed or entry.id in changed
                if is_new and own and unit and not is_same_unit(own, unit):
                    cause = (
                        f"shift {shift.id} is in {own} and {stage} in {unit}; "
                        f"give rating {entry.id} its `stage_unit`"
                    )
                    yield cause, [entry.id, shift.id]


def rating_warnings(
    store: Store, rulebook: Rulebook, changed: Collection[int]
) -> Iterator[tuple[int, str]]:
    """Says what changed ratings and shifts do not do, though it may look as if they did."""
    planner = Planner(store, rulebook)
    for entry in planner.rulebook.numbered(changed):
        if isinstance(entry.rule, RatingCurve) and not entry.rule.stages:
            yield entry.id, "its flows are suspect until it has the `stages` for which it holds"
    for series, entries, periods in _changed_series(planner.rulebook, changed):
        yield from _unused(entries, periods, changed)
        for place, period in enumerate(periods):
            if (number := period.rating.id) in changed:
                earlier = periods[place - 1] if place else None
                for words in _surprises(store, planner, series, period, earlier):
                    yield number, words


def _changed_series(
    rulebook: Rulebook, changed: Collection[int]
) -> Iterator[tuple[Series, list[Revision[SeriesRule]], list[RatingPeriod]]]:
    rules = (entry.rule for entry in rulebook.numbered(changed))
    named = {(r.device or "", r.channel[0]) for r in rules if isinstance(r, RatingPart)}
    for device, channel in sorted(named):
        series = Series(device, rulebook.current_name(device, channel))
        entries = rulebook.for_series(series, only=lambda rule: isinstance(rule, RatingPart))
        yield series, entries, rating_periods(entries)


def _unused(
    entries: list[Revision[SeriesRule]], periods: list[RatingPeriod], changed: Collection[int]
) -> Iterator[tuple[int, str]]:
    """Warns of the ratings and shifts that have no effect."""
    used = {p.rating.id for p in periods} | {shift.id for p in periods for shift, _ in p.shifts}
    newest = {(entry.rule.kind, entry.rule.span.start): entry.id for entry in entries}
    for entry in (entry for entry in entries if entry.id not in used):
        rule = entry.rule
        newer = newest[rule.kind, rule.span.start]
        if newer != entry.id and newer in changed:
            yield newer, f"it replaces {rule.kind} {entry.id}, which starts at the same time"
        elif newer != entry.id and entry.id in changed:
            yield entry.id, f"it has no effect, since {rule.kind} {newer} starts at the same time"
        elif entry.id in changed and isinstance(rule, Shift):
            yield entry.id, f"it has no effect, since {rule.channel[0]} has no rating at its start"


def _surprises(
    store: Store, planner: Planner, series: Series, period: RatingPeriod, last: RatingPeriod | None
) -> Iterator[str]:
    rating: Rating = period.rating.rule
    stage, start = planner.units.input_of(series, rating.input), period.span.start
    if stage is None or not (tracks := planner.sources(stage)):
        return
    if rating.stage_unit and not planner.units.stage_unit(stage):
        yield f"{stage} has no unit, so {series} is suspect until a `channel` rule gives one"
    if not planner.is_derived(series):
        yield f"{series} has readings of its own, and the rating replaces their values"
    if last and planner.units.input_of(series, last.rating.rule.input) != stage:
        yield f"it takes over {series} from rating {last.rating.id}, which reads another stage"
    if last and last.shifts and last.shifts[-1][1][-1].stop == start and not period.shifts:
        yield f"shift {last.shifts[-1][0].id} belongs to the rating before it, and ends with that"
    unrated = last.span.stop if last else BEGINNING
    fed = store.catalog.extents_of_device(series.device)
    ids = {number for t, number in store.catalog.tracks(series.device).items() if t in tracks}
    if unrated < start and any(
        row.track in ids and row.span.start < start and row.span.stop > unrated for row in fed
    ):
        yield f"it starts at {format_time(start)}, and stage before then has no rating"
