"""Finds the changes after which a rule's numbers could be in another unit than was meant."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from upriver.correct.calibration import Calibration
from upriver.correct.deployment import Deployment
from upriver.correct.derivation import DerivingStep
from upriver.correct.kinds import parse_rule
from upriver.correct.step import Step
from upriver.engine.meaning.units import Series, UnitBook
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.commits import Commit, Json
from upriver.model.descriptions import ChannelRule
from upriver.model.meaning import Evidence
from upriver.model.rules import Revision
from upriver.model.units import converts, distinct_units, is_same_unit
from upriver.store import Store

EARLIEST = "the unit of the earliest readings"
KEPT = "the unit that the site's rules were made for"
_WITHOUT_NUMBERS = ("mask", "flag", "warmup", "qualifier", "fill")  # unless they read a channel


class UnitChange(NamedTuple):
    """A channel whose rules are now given its readings in another unit."""

    series: Series
    old: str
    new: str
    rules: list[int]

    def __str__(self) -> str:
        return (
            f"the unit of {self.series} changes from {self.old} to {self.new}, but rules "
            f"{self.rules} were made for {self.old}; {_settling_rule(self.series, self.old)}"
        )


def rules_with_numbers(rulebook: Rulebook, book: UnitBook, series: Series) -> list[Revision[Step]]:
    """Lists the rules whose effect depends on a series' unit: its own, and those that read it."""
    own = {entry.id for entry in rulebook.for_series(series)}

    def depends(entry: Revision[Step]) -> bool:
        rule = entry.rule
        if isinstance(rule, Deployment):
            return False
        if entry.id in own and (rule.references or rule.kind not in _WITHOUT_NUMBERS):
            return True
        named = (n for n in rule.references if n.device or rule.selects_device(series.device))
        return any(book.input_of(Series(series.device, ""), name) == series for name in named)

    return [*filter(depends, rulebook.of_kind(Step))]


def unit_changes(
    store: Store, rulebook: Rulebook, commit: int, tracks: Iterable[int]
) -> Iterator[UnitChange]:
    """Yields the channels under rules whose unit a commit changes, by which files it reads."""
    several = {
        Series(*store.catalog.track(track)[:2])
        for track in tracks
        if store.headings.differ(track, commit - 1) or store.headings.differ(track, None)
    }
    # The present rules serve for both, so that a rule about units is free to change them.
    before, now = UnitBook(store, rulebook, commit - 1), UnitBook(store, rulebook)
    for series in sorted(several):
        old, new = before.units(series).working_unit, now.units(series).working_unit
        if old and new and not is_same_unit(old, new):
            rules = [entry.id for entry in rules_with_numbers(rulebook, now, series)]
            if rules:
                yield UnitChange(series, old, new, rules)


def units_in_doubt(store: Store, rulebook: Rulebook, tracks: Iterable[int]) -> Iterator[str]:
    """Says which rules get readings in the unit that came first, and not in the earliest's."""
    book = UnitBook(store, rulebook)
    for series in sorted({Series(*store.catalog.track(track)[:2]) for track in tracks}):
        earliest = earliest_other_unit(book, series)
        if earliest and (rules := rules_with_numbers(rulebook, book, series)):
            usual = book.units(series).working_unit
            yield (
                f"rules {[entry.id for entry in rules]} get {series} in {usual}, which came first, "
                f"but its earliest readings are in {earliest}; to say which they expect, "
                f"{_settling_rule(series, earliest, usual)}"
            )


def settle_first_units(
    store: Store, rulebook: Rulebook, commit: Commit, tracks: Iterable[int]
) -> bool:
    """Writes rules that give new channels the unit of their earliest readings. Tells if it did.

    Files that come together are stored in the order of their names, which says nothing.
    """
    delivered = {record.number for record in store.journal.records_in(commit.id)}
    if len(delivered) < 2 or store.history.format_of(commit.id) == 1:
        return False
    several = (store.catalog.track(n) for n in tracks if store.headings.differ(n, None))
    book, rules = UnitBook(store, rulebook), []
    for series in sorted({Series(track.device, track.channel) for track in several}):
        first = min(heading.record for each in book.headings(series).values() for heading in each)
        if first in delivered and (unit := earliest_other_unit(book, series)):
            rules.append(channel_rule(series, convert_to=unit, reason=EARLIEST))
    for body in rules:
        store.rules.write(commit, body)
    return bool(rules)


def keep_site_units(
    store: Store, before: Rulebook, rulebook: Rulebook, commit: Commit, devices: Iterable[str]
) -> list[str]:
    """Writes rules that keep some sites' channels in the units that their rules were made for.

    An earlier deployment, or one that is revoked, may bring another. Returns a notice for each.
    """
    old, new, notices = UnitBook(store, before, commit.id - 1), UnitBook(store, rulebook), []
    for site in filter(before.deployments_at, devices):
        for series in sorted({Series(*track[:2]) for track in store.catalog.tracks(site)}):
            was, now = old.units(series), new.units(series)
            if not (was.working_unit and now.working_unit and now.is_deployed):
                continue
            if any(u.is_chosen or u.evidence["decoded"] == Evidence.RULE for u in (was, now)):
                continue
            unit, other = was.working_unit, now.working_unit
            if is_same_unit(unit, other) or not converts(other, unit):
                continue
            if rules := [
                e.id for e in rules_with_numbers(rulebook, new, series) if e.id in before.stored
            ]:
                store.rules.write(commit, channel_rule(series, convert_to=unit, reason=KEPT))
                notices.append(f"{series} stays in {unit}, for which rules {rules} were made")
    return notices


def channel_rule(series: Series, **keys: object) -> Json:
    """Returns the body of a `channel` rule for one series."""
    selection = {"kind": "channel", "device": series.device, "channel": series.channel}
    return parse_rule(selection | keys).body()


def doubts_about(book: UnitBook, series: Series, rule: DerivingStep | Calibration) -> Iterator[str]:
    """Says why the unit of what a new rule computes from is not settled."""
    inputs = [book.input_of(series, name) or series for name in rule.references] or [series]
    for each in dict.fromkeys(inputs):
        if earliest := earliest_other_unit(book, each):
            usual = book.units(each).working_unit
            yield (
                f"{each} came first in {usual}, but its earliest readings are in {earliest}; "
                f"to say which the rule expects, {_settling_rule(each, earliest, usual)}"
            )
    if isinstance(rule, DerivingStep) and not rule.unit:
        first, *others = distinct_units(book.choices(series, rule).values()) or [""]
        if unlike := [unit for unit in others if not converts(unit, first)]:
            yield (
                f"the formula chooses between {first} and {unlike[0]}, which do not convert; "
                "to take them as alike, give its `unit`"
            )


def earliest_other_unit(book: UnitBook, series: Series) -> str | None:
    """Returns the unit of a series' earliest readings, if only their arrival speaks against it."""
    units = book.units(series)
    if not units.mixed.get("decoded") or units.is_chosen or not units.working_unit:
        return None
    if book.rulebook.for_series(series, only=lambda r: isinstance(r, ChannelRule) and r.unit):
        return None
    headings = [h for each in book.headings(series).values() for h in each if h.unit]
    earliest = min(headings, key=lambda heading: (heading.time, heading.record), default=None)
    if earliest is None or is_same_unit(earliest.unit, units.working_unit):
        return None
    return earliest.unit


def _settling_rule(series: Series, *units: str | None) -> str:
    choices = " or ".join(f'"{unit}"' for unit in units)
    return f"add a `channel` rule for {series.channel} with convert_to = {choices}"
