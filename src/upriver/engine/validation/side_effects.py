"""Refuses a rule that would double or spoil what others do, which is seldom what was meant."""

from collections.abc import Collection
from functools import cache

from upriver.correct.fill import Fill
from upriver.correct.ratings.rating import Rating
from upriver.correct.step import Step
from upriver.correct.verdict import Verdict
from upriver.correct.visit import VisitRule
from upriver.engine.change import Change
from upriver.engine.meaning.units import Series, UnitBook
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.replanning import changed_rules
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.planning.visits import drifts_under_visits, tracks_with_visits
from upriver.engine.processing import selected_devices
from upriver.engine.validation.overruled_failures import ROWS_A_FAILURE
from upriver.engine.validation.rule_checks import selected_series
from upriver.engine.validation.stacking import NeedsStack, adds_up
from upriver.engine.validation.unit_checks import earliest_other_unit, rules_with_numbers
from upriver.model.descriptions import ChannelRule
from upriver.model.errors import InputError
from upriver.model.readings import Flag, Track
from upriver.model.rules import Rule, is_glob
from upriver.model.units import is_same_unit
from upriver.model.wording import numbered, plural
from upriver.store import Store

# What an edit of a correction may change, while it stays the same correction.
_EDITABLE = {
    "offset", "percent", "points", "start_offset", "start_percent", "start_points", "end_offset",
    "expression", "reason", "code",
}  # fmt: skip


def refuse_edited_copies(before: Rulebook, now: Rulebook, change: Change) -> None:
    """Raises if a new correction is one in force with other numbers, whose `id` was left out.

    It shows by having the same reason, or by coming with rules that are in force already.
    """
    named = {*change.unchanged, *change.revised, *change.revoked}
    for entry in now.numbered(change.added):
        rule = entry.rule
        if not (rule.reason or change.unchanged) or not adds_up(rule):
            continue
        if now.stored[entry.id].origin:  # Versions of an imported log are told apart as a whole.
            continue
        for old in before.numbered(before.placed_like(rule)):
            if old.id in named or before.stored[old.id].origin or not adds_up(old.rule):
                continue
            is_hinted = bool(change.unchanged) or old.rule.reason == rule.reason
            if is_hinted and _placement(old.rule) == _placement(rule):
                raise NeedsStack(
                    f"this looks like rule {old.id} with other numbers, and both would apply; "
                    f"revise or revoke rule {old.id}",
                    entry.id,
                    old.id,
                )


def _placement(rule: Rule) -> dict[str, object]:
    return {key: value for key, value in rule.body().items() if key not in _EDITABLE}


def refuse_drifts_under_visits(
    store: Store, before: Rulebook, now: Rulebook, written: Collection[int]
) -> None:
    """Raises if a drift and a visit have come to correct the same values."""
    earlier, units = UnitBook(store, before), UnitBook(store, now)
    for track in tracks_with_visits(Planner(store, now), written):
        if not (found := drifts_under_visits(units, track)):
            continue
        for drift, visit in sorted(found - drifts_under_visits(earlier, track)):
            if drift in written or visit in written:
                own, other = (visit, drift) if visit in written else (drift, visit)
                raise NeedsStack(
                    f"a drift and a visit would both correct {track} for the same time; "
                    f"revise or revoke rule {other}",
                    own,
                    other if other in before.stored else None,
                )


def refuse_passing_failures(now: Rulebook, change: Change) -> None:
    """Raises if a `flag` rule passes failed values among many others, as if to approve them."""
    for entry in now.numbered([*change.added, *change.revised]):
        rule = entry.rule
        if not (isinstance(rule, Verdict) and rule.flag < Flag.SUSPECT and rule.overrule is None):
            continue
        for effect in change.effects:
            series = Track(effect.device, effect.channel, rule.source or "")
            failed = effect.flag_transitions.get(f"{Flag.FAIL.value} to {rule.flag}", 0)
            if 0 < failed * ROWS_A_FAILURE < effect.rows_changed and now.selects(rule, series):
                values = f"{plural(failed, 'failed value')} of {series}"
                raise NeedsStack(
                    f"the flag would also pass {values} into every mean and export; "
                    "to sign a period off without them, approve it instead",
                    entry.id,
                    code="overrules_failed",
                    advice="to overrule the failures too, add it with {choices}",
                )


def refuse_other_units(
    store: Store, commit: int, now: Rulebook, change: Change, *, is_undo: bool
) -> None:
    """Raises if a change of `convert_to` gives a channel's rules a unit they were not made for."""
    rules = changed_rules(store, commit - 1, commit)
    if not (targets := [r for r in rules if isinstance(r, ChannelRule) and r.convert_to]):
        return
    planner, written = Planner(store, now), {*change.added, *change.revised}
    book_at = cache(lambda then: UnitBook(store, Rulebook(store, then), then))

    def unit_at(then: int, series: Series) -> str:
        return book_at(then).units(series).working_unit or ""

    for rule in targets:
        devices = sorted(selected_devices(store, [rule]))
        for series in (each for d in devices for each in selected_series(planner, d, rule)):
            old, new = unit_at(commit - 1, series), planner.units.units(series).working_unit
            if not (old and new) or is_same_unit(old, new):
                continue
            if is_same_unit(earliest_other_unit(book_at(commit - 1), series) or "", new):
                continue  # It answers the question which of the two they expect.
            made_for_old = [
                step.id
                for step in rules_with_numbers(now, planner.units, series)
                if step.id not in written and _depends_on_unit(step.rule)
                if is_same_unit(unit_at(now.stored[step.id].commit, series), old)
            ]
            if not made_for_old:
                continue
            verb, them = ("were", "them") if len(made_for_old) > 1 else ("was", "it")
            cause = (
                f"{numbered('rule', made_for_old, most=20)} {verb} made for {series} in {old}, and "
                f"would get it in {new}; revise or revoke {them}, or convert only in queries"
            )
            for entry in now.numbered(written):
                if entry.rule == rule and not is_undo:
                    advice = "if the numbers are meant for the new unit, add this with {choices}"
                    raise NeedsStack(cause, entry.id, code="unit_changes", advice=advice)
            raise InputError(cause, code="unit_changes")


def _depends_on_unit(step: Step) -> bool:
    """Tells whether a device's own rule would go on with the same numbers in another unit.

    A rule for many devices is what a channel is converted for.
    """
    if isinstance(step, Rating):
        converts = bool(step.stage_unit)
    elif isinstance(step, VisitRule):
        converts = bool(step.unit) or not step.corrects
    else:
        converts = isinstance(step, Fill) and bool(step.fitted_on or step.choices)
    return not converts and not is_glob(step.device or "*")
