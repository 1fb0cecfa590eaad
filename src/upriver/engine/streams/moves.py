"""Finds the stored readings that a run moved in time, and the rules that this affects."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from upriver.correct.mask import Conditional
from upriver.engine import levels
from upriver.engine.planning.planner import Planner
from upriver.engine.processing import Processing
from upriver.model import times
from upriver.model.ids import record_number
from upriver.model.readings import Track
from upriver.model.rows import Column, Rows
from upriver.model.rules import Revision, Rule, SeriesRule
from upriver.model.spans import ALWAYS, union
from upriver.model.wording import plural

_POSITION_BITS = 40


@dataclass
class Move:
    """How one device's readings moved. A shift is the new time less the old."""

    device: str
    readings: int = 0
    shifts: set[int] = field(default_factory=set)  # the least and the most of each track
    # The dated rules that now cover other readings, with the streams of those readings.
    rules: dict[int, set[int]] = field(default_factory=dict)

    def describe(self) -> str:
        """Returns how many readings moved, and by how much."""
        ends = dict.fromkeys(map(_signed, (min(self.shifts), max(self.shifts))))
        return f"{plural(self.readings, 'stored reading')} of {self.device} by {' to '.join(ends)}"


def find_moves(run: Processing) -> list[Move]:
    """Compares the times of the streams that a run read again with those that they had."""
    if not run.reread:
        return []
    store, planner = run.store, Planner(run.store, run.rulebook)
    written = {rule.id for rule in store.rules.between(run.commit.id - 1, run.commit.id)}
    moves: dict[str, Move] = {}
    for number in sorted(run.decoded.dirty):
        old, now = _moved(_readings(run, number, run.commit.id - 1), _readings(run, number, None))
        if not len(old):
            continue
        track, shifts = store.catalog.track(number), now - old.time
        move = moves.setdefault(track.device, Move(track.device))
        move.readings += len(old)
        move.shifts |= {int(shifts.min()), int(shifts.max())}
        reach = int(np.abs(shifts).max())
        for each in _with_derived(planner, track):
            for entry in run.rulebook.for_track(each, old.span.widen(reach, reach)):
                if entry.id not in written and (streams := _crossing(entry.rule, old, now, reach)):
                    move.rules.setdefault(entry.id, set()).update(streams)
    return [*moves.values()]


def move_warnings(run: Processing, moves: list[Move]) -> Iterator[str]:
    """Yields a sentence for each move, and one for each rule that it affects."""
    for move in moves:
        yield f"this moves {move.describe()}"
        for entry in run.rulebook.numbered(move.rules):
            yield (
                f"rule {entry.id} ({_about(entry)}) keeps its times, so it now covers other "
                f"readings of {move.device}; revise it if it should move with them"
            )


def _readings(run: Processing, track: int, as_of: int | None) -> Rows:
    """Reads the times and origins of what the reread streams gave a track, in time order."""
    parts = []
    for span in union(run.decoded.dirty[track]):
        for window in levels.windows(run.store, [track], span, as_of):
            rows = run.store.chunks.read("decoded", track, window, as_of)
            rows = Rows.of(
                rows.time, stream=rows.stream, record=rows.record, position=rows.position
            )
            parts.append(rows[np.isin(rows.stream, run.reread)])
    return Rows.concat(parts)


def partners(old: Rows, new: Rows) -> Column:
    """Returns the index of the new row from each old row's line, or -1."""
    if all(np.array_equal(old.columns[name], new.columns[name]) for name in ("stream", "position")):
        return np.arange(len(old))
    old_lines, new_lines = ((r.stream << _POSITION_BITS) + r.position for r in (old, new))
    old_order, new_order = old_lines.argsort(kind="stable"), new_lines.argsort(kind="stable")
    old_lines, new_lines = old_lines[old_order], new_lines[new_order]
    # One line can hold several times, which pair up in order.
    rank = np.arange(len(old)) - old_lines.searchsorted(old_lines)
    partner = new_lines.searchsorted(old_lines) + rank
    is_paired = partner < new_lines.searchsorted(old_lines, "right")
    found = np.full(len(old), -1)
    found[old_order[is_paired]] = new_order[partner[is_paired]]
    return found


def _moved(old: Rows, new: Rows) -> tuple[Rows, Column]:
    """Returns the old rows that have another time now, and those times."""
    partner = partners(old, new)
    old, now = old[partner >= 0], new.time[partner[partner >= 0]]
    has_moved = now != old.time
    return old[has_moved], now[has_moved]


def _crossing(rule: SeriesRule, old: Rows, now: Column, reach: int) -> Collection[int]:
    """Returns the streams whose readings moved into a rule's range or out of it.

    No reading moved further than `reach`.
    """
    span = rule.span
    if span == ALWAYS or (isinstance(rule, Conditional) and rule.line is not None):
        return ()
    near = slice(*old.time.searchsorted(span.widen(reach, reach)))
    old, now = old[near], now[near]
    was_inside = (old.time >= span.start) & (old.time < span.stop)
    crosses = was_inside != ((now >= span.start) & (now < span.stop))
    if rule.records:
        crosses &= np.isin(old.record, [*map(record_number, rule.records)])
    return set(np.unique(old.stream[crosses]).tolist())


def _with_derived(planner: Planner, track: Track) -> list[Track]:
    """Lists a track, and those of its device and its sites that have rows at its times."""
    found = [track]
    derived = [each for each in planner.tracks(track.device) if planner.is_derived(each)]
    for site in sorted({e.rule.site for e in planner.rulebook.deployments_of(track.device)}):
        derived += planner.tracks(site)
    for lead in found:
        for each in derived:
            leads = (link.tracks for use in planner.outline(each) for link in use.leads)
            if each not in found and any(lead in tracks for tracks in leads):
                found.append(each)
    return found


def _about(entry: Revision[Rule]) -> str:
    body = entry.rule.body()
    ends = (f"{key} {body[key]}" for key in ("from", "until", "through") if key in body)
    return " ".join([entry.rule.kind, *ends])


def _signed(shift: int) -> str:
    return ("+" if shift > 0 else "-") + times.format_duration(abs(shift))
