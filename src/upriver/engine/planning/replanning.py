"""Brings stored plans up to date, and tells where that can change values.

A plan is compared with the stored one only near the rules that a commit wrote. All else that it
depends on is its basis, and if that differs the whole plan is compared.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, cached_property, partial, reduce
from typing import NamedTuple

from upriver.correct.calibration import Calibration
from upriver.correct.checks.variation import judges_whole_series
from upriver.correct.kinds import parse_rule
from upriver.correct.order import Order
from upriver.correct.plan import changed_spans
from upriver.correct.ratings.dating import RatingPart
from upriver.correct.step import Step
from upriver.engine.planning.planner import Planner
from upriver.model.readings import Track
from upriver.model.rules import Rule, SeriesRule, is_glob
from upriver.model.spans import ALWAYS, Span, union, within, without
from upriver.store import Store
from upriver.store.plans import COVER, TALLY, Interval, Steps

_BASIS = "basis "  # starts the name under which a basis is stored among the steps


class Replanned(NamedTuple):
    """Where a track's steps now differ, and where it no longer has any."""

    changed: list[Span]
    uncovered: list[Span]


def changed_rules(store: Store, after: int, through: int) -> list[Rule]:
    """Returns every rule that some commits put in force or ended, in each of its forms."""
    written = store.rules.between(after, through)
    revisions = {rule[:2]: rule for rule in (*written, *store.rules.replaced_by(written))}
    return [parse_rule(rule.body) for rule in revisions.values() if rule.body]


class Replanning:
    """One commit's update of the stored plans."""

    def __init__(self, store: Store, planner: Planner, commit: int) -> None:
        self._store, self._planner, self._commit = store, planner, commit

    def update(self, device: str, tracks: Collection[Track], wholly: bool) -> dict[int, Replanned]:
        """Stores the plans of some of a device's tracks. Returns those that changed, by id."""
        plans, found = self._store.plans, {}
        bases, near = plans.named(device, _BASIS), cache(partial(plans.near, device))
        removed, added = list[Interval](), list[Interval]()
        for track in tracks:
            number, basis = self._store.catalog.track_id(track), self._basis(track)
            if wholly or basis != bases.get(number, {}):
                window = ALWAYS
            elif basis and (reached := [*self._reached(track)]):
                window = reduce(Span.hull, reached)
            else:
                continue
            old = near(window).get(number, {})
            new = self._planned(track, old, window) if basis else {}
            for step in (step for step in old | new if old.get(step) != new.get(step)):
                was, now = set(old.get(step, ())), set(new.get(step, ()))
                removed += [Interval(number, step, span) for span in was - now]
                added += [Interval(number, step, span) for span in now - was]
            changed = changed_spans(_only_steps(old), _only_steps(new))
            found[number] = Replanned(changed, without(old.get(COVER, ()), new.get(COVER, ())))
        plans.change(removed, added, self._commit)
        return found

    def _basis(self, track: Track) -> Steps:
        digest = self._planner.basis(track)
        return {_BASIS + digest: [ALWAYS]} if digest else {}

    def _planned(self, track: Track, old: Steps, window: Span) -> Steps:
        """Returns what to store in place of the old steps near a window."""
        plan = self._planner.plan(track, window)
        old_steps = {step: spans for step, spans in old.items() if not step.startswith(TALLY)}
        new = _spliced(old_steps, plan.signature | {COVER: plan.cover} | self._basis(track), window)
        if any(judges_whole_series(use.step) for use in self._planner.outline(track)):
            new |= {step: old[step] for step in old.keys() - old_steps.keys()}
        return new

    def _reached(self, track: Track) -> Iterator[Span]:
        """Yields the ranges in which the commit's rules can have changed a track's plan."""
        for device in (track.device, None):
            for example, span in self._changes.get(device, {}).values():
                if self._planner.rulebook.selects(example, track):
                    yield span

    @cached_property
    def _changes(self) -> dict[str | None, dict[object, tuple[SeriesRule, Span]]]:
        """The range that the changed rules reach, by the device that they name and by selection."""
        found: dict[str | None, dict[object, tuple[SeriesRule, Span]]] = defaultdict(dict)
        for rule in changed_rules(self._store, self._commit - 1, self._commit):
            if not isinstance(rule, SeriesRule):
                continue
            span = rule.span if isinstance(rule, Step | Order) else ALWAYS
            if isinstance(rule, Calibration):
                span = self._planner.rulebook.decided_by(rule)
            elif isinstance(rule, RatingPart):  # It also changes how the shift before it runs out.
                span = ALWAYS
            alike = found[None if rule.device is None or is_glob(rule.device) else rule.device]
            selection = (rule.device, rule.channel, rule.source)
            alike[selection] = rule, span.hull(alike.get(selection, (rule, span))[1])
        return found


def _spliced(old: Steps, new: Steps, window: Span) -> Steps:
    """Returns the new steps inside a window, joined to the old ones outside it."""
    if window == ALWAYS:
        return new
    return {
        step: union([*without(old.get(step, ()), [window]), *within(new.get(step, ()), window)])
        for step in old | new
    }


def _only_steps(steps: Steps) -> Steps:
    return {
        k: spans for k, spans in steps.items() if k != COVER and not k.startswith((_BASIS, TALLY))
    }
