"""What differs between the values of two commits."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.engine import levels
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.commits import Commit
from upriver.model.notes import ReasonKind, note_of
from upriver.model.readings import Flag, Track
from upriver.model.rows import Column, Rows
from upriver.model.spans import Span, union, within, without
from upriver.model.times import format_time
from upriver.store import Store

COMPARED = ("value", "text", "flag", "reason", "code", "qualifiers")


_ABSENT = 0  # as a flag
_NO_ROW = Rows.of(np.zeros(1, np.int64), flag=_ABSENT)


class Differences(NamedTuple):
    """Rows side by side, without their own times or origins."""

    time: Column
    old: Rows
    new: Rows

    def only(self, chosen: Column) -> "Differences":
        return Differences(self.time[chosen], self.old[chosen], self.new[chosen])

    def to_frame(self) -> pl.DataFrame:
        """Returns both sides as one frame. A row that is absent on one side has no flag there."""
        old, new = (
            rows.to_frame().select(COMPARED).with_columns(pl.col("flag").replace(_ABSENT, None))
            for rows in (self.old, self.new)
        )
        before = old.select(pl.all().name.suffix("_before"))
        return pl.DataFrame([pl.Series("time", self.time), *new, *before])


@dataclass
class Effect:
    """How one series changed. A row changes if its value, flag or note does."""

    device: str
    channel: str
    rows_changed: int = 0
    rows_added: int = 0
    rows_removed: int = 0
    values_changed: int = 0
    made_null: int = 0
    uncalibrated: int = 0
    largest_change: float | None = None
    largest_change_at: str | None = None
    flag_transitions: dict[str, int] = field(default_factory=dict)

    def add(self, rows: Differences) -> None:
        time, old, new = rows
        pairs = _counted(old.flag * 10 + new.flag, 100).reshape(10, 10)
        self.rows_changed += int(pairs[1:, 1:].sum())
        self.rows_added += int(pairs[_ABSENT].sum())
        self.rows_removed += int(pairs[:, _ABSENT].sum())
        self.made_null += int(pairs[1 : Flag.MISSING, Flag.MISSING].sum())
        for note in new.notes_used():
            if note_of(note).has(ReasonKind.UNCALIBRATED):
                self.uncalibrated += int(np.sum((new.note == note) & (new.flag == Flag.MISSING)))
        is_changed = old.differs_from(new, ("value", "text")) & (old.flag * new.flag != _ABSENT)
        self.values_changed += int(np.count_nonzero(is_changed))
        if is_changed.any():
            with np.errstate(over="ignore"):
                change = new.value - old.value
            row = np.fmax(np.abs(change), 0).argmax()
            if abs(change[row]) > abs(self.largest_change or 0):
                self.largest_change = float(change[row])
                self.largest_change_at = format_time(int(time[row]))
        moved = np.argwhere(pairs[1:, 1:]) + 1
        moves = {f"{was} to {now}": int(pairs[was, now]) for was, now in moved if was != now}
        self.flag_transitions = dict(
            sorted((Counter(self.flag_transitions) + Counter(moves)).items())
        )

    def count_in(self, other: "Effect", sign: int) -> None:
        """Adds the counts of some other rows, or with a sign of -1 takes them away."""
        for name in (each.name for each in fields(self) if each.type is int):
            setattr(self, name, getattr(self, name) + sign * getattr(other, name))
        moves = Counter(self.flag_transitions)
        moves.update({move: sign * count for move, count in other.flag_transitions.items()})
        self.flag_transitions = dict(sorted((+moves).items()))
        if sign > 0 and abs(other.largest_change or 0) > abs(self.largest_change or 0):
            self.largest_change = other.largest_change
            self.largest_change_at = other.largest_change_at


def _counted(numbers: Column, length: int) -> Column:
    """Counts each number below a limit. It is quick where most rows equal the middle one."""
    usual = numbers[len(numbers) // 2 :][:1]
    counts = np.bincount(numbers[numbers != usual], minlength=length)
    counts[usual] = len(numbers) - counts.sum()
    return counts


def with_part_replaced(whole: list[Effect], old: list[Effect], new: list[Effect]) -> list[Effect]:
    """Returns a change's effects, given what they were and now are in some of its ranges."""
    found: dict[tuple[str, str], Effect] = {}
    for sign, part in ((1, whole), (-1, old), (1, new)):
        for effect in part:
            series = effect.device, effect.channel
            found.setdefault(series, Effect(*series)).count_in(effect, sign)
    for effect in found.values():
        if not effect.values_changed:
            effect.largest_change = effect.largest_change_at = None
    return [e for e in found.values() if e.rows_changed or e.rows_added or e.rows_removed]


def changed_rows(
    store: Store,
    changes: Mapping[int, list[Span]],
    before: int,
    after: int | None,
    rulebook: Rulebook,
) -> Iterator[tuple[Track, Differences]]:
    """Yields the rows that differ between two commits, given the ranges that changed between them.

    A channel that `rulebook` renames is compared with what it was under its old name.
    """
    former = {}
    for number in (number for number, spans in changes.items() if spans):
        old = store.catalog.track(number)
        new = old._replace(channel=rulebook.current_name(old.device, old.channel))
        renamed = store.catalog.tracks(old.device).get(new, number) if new != old else number
        if (
            renamed != number
            and renamed not in former
            and not store.chunks.has_rows("decoded", renamed, before)
        ):
            former[renamed] = number
    for number, spans in sorted(changes.items()):
        if number in former.values() or not (spans := union(spans)):
            continue
        earlier, whole = former.get(number, number), spans[0].hull(spans[-1])
        for window in levels.windows_to_compare(store, {number, earlier}, whole, before, after):
            if parts := within(spans, window):
                span = parts[0].hull(parts[-1])
                was = levels.read(store, earlier, "corrected", span, before)
                now = levels.read(store, number, "corrected", span, after)
                if len(parts) > 1:
                    was, now = was.only(parts), now.only(parts)
                if len((rows := differences(was, now)).time):
                    yield store.catalog.track(number), rows


class Compared(NamedTuple):
    """The effect on one track in some ranges, found while its values were at hand."""

    spans: list[Span]
    effect: Effect


def effects_of_commit(
    store: Store, commit: Commit, rulebook: Rulebook, compared: Mapping[int, Compared]
) -> list[Effect]:
    """Returns the effects of the commit in the making. It reads only what is not compared yet."""
    known = {
        number: effect
        for number, (spans, effect) in compared.items()
        if not without(commit.changes.get(number, ()), spans)
        # What was compared is what was derived, and some of that may be held.
        and not (levels.pins(store, number) or levels.pins(store, number, as_of=commit.id - 1))
    }
    rest = {number: spans for number, spans in commit.changes.items() if number not in known}
    for track, rows in changed_rows(store, rest, commit.id - 1, None, rulebook):
        known.setdefault(store.catalog.track_id(track), Effect(*track[:2])).add(rows)
    return with_part_replaced([], [], [known[number] for number in sorted(known)])


def effects(changes: Iterator[tuple[Track, Differences]]) -> list[Effect]:
    found: dict[tuple[str, str], Effect] = {}
    for (device, channel, _), rows in changes:
        found.setdefault((device, channel), Effect(device, channel)).add(rows)
    return list(found.values())


def effect_of(track: Track, old: Rows, new: Rows) -> Effect:
    """Returns what `Effect.add` makes of the differences, without copying rows if most differ."""
    pairs, differs = _paired(old, new)
    effect, unchanged = Effect(*track[:2]), Effect(*track[:2])
    if 2 * np.count_nonzero(differs) < len(differs):
        effect.add(pairs.only(differs))
    else:
        effect.add(pairs)
        unchanged.add(pairs.only(~differs))
        effect.count_in(unchanged, -1)
    return effect


def differences(old: Rows, new: Rows) -> Differences:
    """Compares rows in time order. Several at one time are paired in the order that they have."""
    pairs, differs = _paired(old, new)
    return pairs.only(differs)


def _paired(old: Rows, new: Rows) -> tuple[Differences, Column]:
    """Returns all rows side by side, and which of them differ."""
    time = new.time if len(new) else old.time
    if not (len(old) and len(new)):
        old, new = (rows if len(rows) else Rows.of(time, flag=_ABSENT) for rows in (old, new))
    elif not np.array_equal(old.time, time):
        times = np.sort(np.append(old.time, time), kind="stable")  # `union1d` is 20 times slower.
        times = times[np.append(True, times[1:] != times[:-1])]
        slots = [times.searchsorted(rows.time) for rows in (old, new)]
        most = np.maximum(*(np.bincount(slot, minlength=len(times)) for slot in slots))
        time, firsts = np.repeat(times, most), most.cumsum() - most
        old, new = (
            _spread(rows, firsts[slot], len(time))
            for rows, slot in zip((old, new), slots, strict=True)
        )
    old, new = (rows.replace(time=0, record=0, position=0) for rows in (old, new))
    differs = old.flag != new.flag
    if not differs.all():
        differs |= old.differs_from(new, ("value", "text"))
        if len(alike := np.flatnonzero(~differs)):
            differs[alike] = _worded_differently(old[alike], new[alike])
    return Differences(time, old, new), differs


def _spread(rows: Rows, firsts: Column, size: int) -> Rows:
    """Spreads rows over more places, given the first place of each row's time."""
    index, taken = np.arange(len(rows)), np.full(size, len(rows))
    taken[firsts + index - firsts.searchsorted(firsts)] = index
    return Rows.concat([rows, _NO_ROW])[taken]


def _worded_differently(old: Rows, new: Rows) -> Column:
    """Tells which rows differ in their notes. Each check's own flag does not count."""
    used, kinds = old.notes_used() + new.notes_used(), dict[tuple[str | None, ...], int]()
    kind = np.zeros(max(used) + 1, np.int32)
    shown = (note_of(note)._replace(tests=None).as_text() for note in used)
    kind[used] = [kinds.setdefault(words, len(kinds)) for words in shown]
    return np.not_equal(kind.take(old.note), kind.take(new.note))
