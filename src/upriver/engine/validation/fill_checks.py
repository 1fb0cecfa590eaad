"""Warns of a fill that cannot do what it seems to."""

from collections.abc import Iterable, Iterator

from upriver.correct.estimating import FEWEST_PAIRS
from upriver.correct.fill import Fill
from upriver.engine.evaluation import Evaluation
from upriver.engine.planning.filling import unlike_units
from upriver.engine.planning.planner import Planner
from upriver.model.rules import is_glob
from upriver.model.units import converts
from upriver.store import Store


def fill_warnings(
    store: Store, planner: Planner, number: int, fill: Fill, devices: Iterable[str]
) -> Iterator[str]:
    """Yields a warning for each of some devices' tracks that a fill serves badly or not at all."""
    is_named = fill.channel and not any(map(is_glob, fill.channel))
    for track in (track for device in devices for track in planner.tracks(device)):
        if not planner.rulebook.selects(fill, track):
            continue
        uses = [use for use in planner.plan(track, fill.span).uses if use.rule_id == number]
        if is_named and not uses:
            yield (
                f"it fills nothing of {track}: totals, counters and states are never "
                "interpolated, and what a `counter` rule gives is never filled"
            )
        for name, unit, target in unlike_units(planner.units, track, fill) if uses else ():
            if not converts(unit, target):
                yield f"it takes nothing from {name.channel}: {unit} does not convert to {target}"
        for fit in (Evaluation(store, track, planner).fit(use) for use in uses if fill.fitted_on):
            if fit is None:
                yield (
                    f"it fills nothing of {track} until its fitting period has {FEWEST_PAIRS} "
                    "different pairs of good values; a `tolerance` pairs values at other times"
                )
            elif fit.is_weak:
                yield f"its estimates of {track} are suspect, since r² is {fit.r_squared:.2f}"
