"""Finds a correction that would apply twice: a drift, an offset, a clock's error or a formula."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce

import numpy as np

from upriver.correct.drift import Drift
from upriver.correct.formula import FormulaRule
from upriver.correct.offset import ConstantOffset
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.validation.rule_checks import RuleConflict
from upriver.model.descriptions import ClockRule
from upriver.model.expressions import OWN_VALUE, Reference, parse_expression
from upriver.model.ids import record_number
from upriver.model.rules import Revision, Rule, SeriesRule, is_glob, matches
from upriver.model.spans import END, Span
from upriver.store import Store

# Two people rarely pick the very same ends for one drift.
_SAME_RAMP = 0.9
_MAGNITUDES = np.geomspace(1e-4, 1e9, 100)
_TRIAL_VALUES = np.concatenate([-_MAGNITUDES, np.arange(10.0), _MAGNITUDES])


class NeedsStack(RuleConflict):
    """A rule looks like a slip, such as one that repeats another. `stack=True` allows it."""

    def __init__(
        self,
        problem: str,
        rule: int | None = None,
        in_force: int | None = None,
        *,
        code: str = "repeated_correction",
        advice: str = "or add it with {choices} to apply both",
    ) -> None:
        rules = [] if rule is None else [rule]
        super().__init__(problem, rules, code=code, advice=advice, setting="stack", choices=[True])
        self.in_force = in_force  # the rule that it repeats, unless that is new too


def adds_up(rule: Rule) -> bool:
    """Tells whether a rule is a correction that would differ if it applied twice."""
    return _size(rule) is not None


def refuse_repeats(store: Store, before: Rulebook, now: Rulebook, written: Collection[int]) -> None:
    """Raises if a rule that was just written makes a correction apply more often than `before`.

    So rules that were stacked on purpose can still be reworded or reordered.
    """
    new = set(written)
    if not (entries := [entry for entry in now.numbered(new) if adds_up(entry.rule)]):
        return
    span = reduce(Span.hull, (entry.rule.span for entry in entries))
    earlier, current = _Corrections(store, before, span), _Corrections(store, now, span)
    for entry in reversed(entries):
        others = [number for number in current.like(entry.rule) if number != entry.id]
        if not others or len(others) < len([*earlier.like(entry.rule)]):
            continue
        in_force = next((n for n in others if n not in new or n in before.stored), None)
        if in_force is None:
            cause, remedy = "this correction is given more than once", "leave one out"
        else:
            stored = now.stored[in_force]
            reason = (stored.body or {}).get("reason")
            about = f"by {stored.author}: {reason}" if reason else f"by {stored.author}"
            cause = f"rule {in_force} ({about}) already makes this correction"
            remedy = f"revise or revoke rule {in_force}"
        raise NeedsStack(
            f"{cause}, so it would apply twice where they overlap; {remedy}",
            entry.id,
            in_force,
        )


class _RuleSpans:
    """Rules with their ranges as columns, so that thousands are searched at once."""

    def __init__(self, entries: list[Revision[Rule]]) -> None:
        self.entries = entries
        self.starts, self.stops = np.array([entry.rule.span for entry in entries], np.int64).T


class _Corrections:
    """A rulebook's corrections in a range, found by their size."""

    def __init__(self, store: Store, rulebook: Rulebook, span: Span) -> None:
        self._store, self._rulebook, self._span = store, rulebook, span
        self._found: dict[Hashable, dict[Hashable, _RuleSpans]] = {}

    def like(self, rule: Rule) -> Iterator[int]:
        """Yields the ids of rules that make the same correction to some of the same readings."""
        if not (group := self._by_size(rule).get(_size(rule))):
            return
        overlapping = (group.starts < rule.span.stop) & (group.stops > rule.span.start)
        for entry in map(group.entries.__getitem__, np.flatnonzero(overlapping).tolist()):
            if _same_period(rule, entry.rule) and self._same_readings(rule, entry.rule):
                yield entry.id

    def _by_size(self, rule: Rule) -> dict[Hashable, _RuleSpans]:
        device = None if rule.device is None or is_glob(rule.device) else rule.device
        key = (rule.kind, device)
        if key not in self._found:
            by_size = defaultdict(list)
            for entry in self._rulebook.of_kind(type(rule), device, self._span):
                by_size[_size(entry.rule)].append(entry)
            self._found[key] = {size: _RuleSpans(entries) for size, entries in by_size.items()}
        return self._found[key]

    def _same_readings(self, a: Rule, b: Rule) -> bool:
        devices = _shared([a.device or "*"], [b.device or "*"], self._store.catalog.devices)
        if isinstance(a, ClockRule) and isinstance(b, ClockRule):
            return bool(devices) and self._same_lines(a, b)
        assert isinstance(a, SeriesRule) and isinstance(b, SeriesRule)
        if a.source is not None and b.source not in (None, a.source):
            return False
        return any(self._same_channel(device, a, b) for device in devices)

    def _same_channel(self, device: str, a: SeriesRule, b: SeriesRule) -> bool:
        def named(rule: SeriesRule) -> list[str]:
            return [self._rulebook.current_name(device, name) for name in rule.channel or ["*"]]

        def known() -> list[str]:
            return [track.channel for track in self._store.catalog.tracks(device)]

        return bool(_shared(named(a), named(b), known))

    def _same_lines(self, a: ClockRule, b: ClockRule) -> bool:
        if a.collector and b.collector not in (None, a.collector):
            return False
        if max(a.from_line or 0, b.from_line or 0) > min(
            a.through_line or END, b.through_line or END
        ):
            return False
        if not (a.records or b.records):
            return True
        return any(
            self._selects(a, stream) and self._selects(b, stream)
            for stream in self._streams(a) | self._streams(b)
        )

    def _selects(self, rule: ClockRule, number: int) -> bool:
        stream = self._store.journal.stream(number)
        if rule.collector not in (None, stream.collector):
            return False
        return number in self._streams(rule) if rule.records else rule.selects_device(stream.device)

    def _streams(self, rule: Rule) -> set[int]:
        return {*self._store.journal.streams_of([*map(record_number, rule.records)]).values()}


def _shared(a: Sequence[str], b: Sequence[str], known: Callable[[], Iterable[str]]) -> list[str]:
    """Returns the names or globs that both lists select.

    Two globs may meet only in a known name.
    """
    names = [*a, *b]
    if any(map(is_glob, a)) and any(map(is_glob, b)):
        names += known()
    return [name for name in dict.fromkeys(names) if matches(a, name) and matches(b, name)]


def _same_period(a: Rule, b: Rule) -> bool:
    one, other = a.span, b.span
    common = min(one.stop, other.stop) - max(one.start, other.start)
    lengths = (one.stop - one.start, other.stop - other.start)
    if isinstance(a, Drift) or (isinstance(a, ClockRule) and a.end_offset is not None):
        return common >= _SAME_RAMP * max(lengths)
    # In a log with both ends included, an entry often starts at the instant when another ends.
    return common > 1 or common == min(lengths)


def _size(rule: Rule) -> Hashable | None:
    """Returns a key that is equal for rules that correct by as much.

    It is None if applying the rule twice would do no harm.
    """
    if isinstance(rule, Drift):
        size = tuple(part or None for part in (*rule.first, *rule.last))
        return size if any(size) else None
    if isinstance(rule, ConstantOffset):
        return rule.offset or None
    if isinstance(rule, ClockRule):
        return rule.offset, rule.end_offset
    if isinstance(rule, FormulaRule):
        own = frozenset(
            reference
            for reference in rule.references
            if reference.level is None
            and reference.device in (None, rule.device)
            and (reference == OWN_VALUE or reference.channel in rule.channel)
        )
        return _adjustment(rule.expression, own) if own else None
    return None


@lru_cache(maxsize=4096)
def _adjustment(text: str, own: frozenset[Reference]) -> Hashable | None:
    """Tries a formula on many numbers, so that it does not matter how it is written."""
    expression = parse_expression(text)
    others = sorted(set(expression.references) - own, key=repr)
    inputs = {name: np.roll(_TRIAL_VALUES, 7 * n) for n, name in enumerate(others, 1)}
    once = expression.evaluate(inputs | dict.fromkeys(own, _TRIAL_VALUES), len(_TRIAL_VALUES))
    twice = expression.evaluate(inputs | dict.fromkeys(own, once), len(once))
    if np.array_equal(once, _TRIAL_VALUES):  # Its condition held for none of them.
        return "".join(text.split())
    if np.array_equal(once, twice, equal_nan=True):  # such as max(value, 0)
        return None
    return *others, " ".join(f"{result:.12g}" for result in once)
