"""Reading a track at either level, as any commit saw it.

Every value is read here, and so this is where approvals take effect. In an approved range, the
values are those that were derived at the approval's commit. Later commits go on deriving that
range like any other, and what they derive there is held until it is reopened.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np

from upriver.correct.order import DEFAULT_ORDER
from upriver.correct.ordinary import ordinary_values
from upriver.correct.plan import ADDS_ROWS, Plan
from upriver.correct.runner import correct, uncorrected
from upriver.model.approvals import Pin
from upriver.model.errors import LostHistoryError
from upriver.model.extents import Extent, split_by_rows
from upriver.model.notes import note_of
from upriver.model.readings import LEVELS, Flag, Level, Repeats
from upriver.model.rows import NO_ROWS, Column, Rows
from upriver.model.spans import ALWAYS, END, Span, without
from upriver.model.times import SECOND
from upriver.store import Store
from upriver.store.rows.splices import Splice

WINDOW_ROWS = 2**17
_SHORT_WINDOW_ROWS = 2**14  # for what a service reads again and again, beside its ticks
_LONG_WINDOWS = 4
_FEW_TRACKS = 8
_BRIEF = 2 * SECOND

_AS_DECODED = Plan([], {DEFAULT_ORDER: [ALWAYS]})


class DerivedRange(NamedTuple):
    """A range of a track, as one commit derived it."""

    track: int
    span: Span
    as_of: int | None


def pins(store: Store, track: int, span: Span = ALWAYS, as_of: int | None = None) -> list[Pin]:
    """Lists the approved parts of a range."""
    return store.approvals.pins(store.catalog.track(track), span, as_of)


def derived_ranges(store: Store, track: int, span: Span, as_of: int | None) -> list[DerivedRange]:
    """Lists, in order, what a range's values are read from."""
    if not (approved := pins(store, track, span, as_of)):
        return [DerivedRange(track, span, as_of)]
    provisional = without([span], (pin.span for pin in approved))
    found = [DerivedRange(track, part, as_of) for part in provisional]
    return sorted(found + _approved_ranges(store, track, approved), key=lambda part: part.span)


def _approved_ranges(store: Store, track: int, approved: list[Pin]) -> list[DerivedRange]:
    name = store.catalog.track(track)
    with_rows = [(pin, pin.name) for pin in approved if pin.name and pin.meanings(name.source)]
    names = {then for _, then in with_rows}
    tracks = {then: store.catalog.track_id(name._replace(channel=then)) for then in names}
    return [DerivedRange(tracks[then], pin.span, pin.approval.commit) for pin, then in with_rows]


def splices(store: Store, parts: Iterable[DerivedRange]) -> Iterator[Splice]:
    """Joins the ranges that are read from one track, so that many cost no more than one."""
    for track, own in groupby(parts, lambda part: part.track):
        yield Splice(store, track, ((part.span, part.as_of) for part in own))


def read(
    store: Store, track: int, level: Level, span: Span = ALWAYS, as_of: int | None = None
) -> Rows:
    """Reads a track's rows in a range.

    Repeated deliveries are one row, and conflicts are flagged.
    """
    if level == "decoded":
        return as_decoded(store.chunks.read("decoded", track, span, as_of))
    parts = derived_ranges(store, track, span, as_of)
    if len(parts) < 2 or store.approved_from:
        return Rows.concat([_rows_of(store, part, as_of) for part in parts])
    return Rows.concat([*map(_spliced_values, splices(store, parts))])


def _spliced_values(splice: Splice) -> Rows:
    """Reads what `as_derived` gives for each range."""
    cover = splice.cover()
    parts = [splice.read("corrected")] if cover else []
    if uncovered := without(splice.spans, cover):
        parts.append(uncorrected((splice.only(uncovered) if cover else splice).read("decoded")))
    return Rows.merged(parts)


def read_input(store: Store, track: int, span: Span, as_of: int | None) -> Rows:
    """Reads values for a rule. Approved ones that are lost count as absent, so work goes on."""
    with suppress(LostHistoryError):
        return read(store, track, "corrected", span, as_of)
    found = []
    for part in derived_ranges(store, track, span, as_of):
        with suppress(*[LostHistoryError] * (as_of is None)):
            found.append(_rows_of(store, part, as_of))
    return Rows.concat(found)


def _rows_of(store: Store, part: DerivedRange, as_of: int | None) -> Rows:
    return as_derived((part.as_of != as_of and store.approved_from) or store, *part)


def as_derived(store: Store, track: int, span: Span, as_of: int | None = None) -> Rows:
    """Reads the values that the journal and the rules give, whether or not they are held."""
    cover = store.plans.cover(track, span, as_of)
    parts = [store.chunks.read("corrected", track, span, as_of)] if cover else []
    if uncovered := without([span], cover):
        readings = store.chunks.read("decoded", track, uncovered[0].hull(uncovered[-1]), as_of)
        parts.append(uncorrected(readings.only(uncovered)))
    return Rows.merged(parts)


def as_decoded(deliveries: Rows) -> Rows:
    """Returns the decoded level of some readings, which records may have repeated."""
    return ordinary_values(deliveries) or correct(deliveries, _AS_DECODED)


def is_derived_in(store: Store, track: int, span: Span, as_of: int | None) -> bool:
    """Tells whether `as_derived` gives any row in a range."""
    stored = {e[:2] for level in LEVELS for e in store.chunks.extents(level, track, span, as_of)}
    return any(len(as_derived(store, track, span.clip(Span(*ends)), as_of)) for ends in stored)


def is_derived_anywhere(store: Store, track: int, as_of: int | None) -> bool:
    return any(store.chunks.has_rows(level, track, as_of) for level in LEVELS)


def has_values(store: Store, track: int, as_of: int | None) -> bool:
    """Tells whether a track has any value that is approved, or that no approval holds back."""
    if not (approved := pins(store, track, ALWAYS, as_of)):
        return is_derived_anywhere(store, track, as_of)
    source = store.catalog.track(track).source
    if any(pin.meanings(source) for pin in approved):
        return True
    provisional = without([ALWAYS], (pin.span for pin in approved))
    return any(is_derived_in(store, track, span, as_of) for span in provisional)


def extents_of(store: Store, track: int, span: Span, as_of: int | None = None) -> list[Extent]:
    """Tells where a track's rows lie, approved and held ones too, without reading them."""
    derived = _derived_extents(store, track, span, as_of)
    return _joined(derived, approved_extents(store, track, span, as_of))


def approved_extents(store: Store, track: int, span: Span, as_of: int | None) -> list[Extent]:
    """Tells where the rows lie that approvals keep. They may reach beyond the approved ranges."""
    parts = _approved_ranges(store, track, pins(store, track, span, as_of))
    found = []
    for splice in splices(store.approved_from or store, parts):
        fewer, more = sorted(map(splice.extents, reversed(LEVELS)), key=_rows_in)
        whole = reduce(Span.hull, (Span(*each[:2]) for each in more)) if more else Span(0, 0)
        found += more + [each for each in fewer if not whole.contains(Span(*each[:2]))]
    return found


def _rows_in(extents: list[Extent]) -> int:
    return sum(extent.rows for extent in extents)


def _joined(derived: list[Extent], approved: list[Extent]) -> list[Extent]:
    if not approved:
        return derived
    return sorted({*approved} - {e._replace(is_exact=False) for e in derived} | {*derived})


def _derived_extents(store: Store, track: int, span: Span, as_of: int | None) -> list[Extent]:
    """Tells where rows are stored, at the level that has more."""
    by_level = (store.chunks.extents(level, track, span, as_of) for level in LEVELS)
    return max(by_level, key=_rows_in)


def windows(
    store: Store, tracks: Iterable[int], span: Span = ALWAYS, as_of: int | None = None
) -> Iterator[Span]:
    """Divides a range into parts whose rows fit in memory together."""
    if span.stop - span.start <= _BRIEF:  # as in most live ticks
        return iter([span])
    extents = [found for track in tracks if (found := extents_of(store, track, span, as_of))]
    store.slices.cache.expect(len(extents))
    # Each track costs something in each window, so many get larger ones.
    rows = WINDOW_ROWS * (2 if len(extents) > _FEW_TRACKS else 1)
    return split_by_rows([*chain(*extents)], span, rows)


def long_windows(
    store: Store, tracks: list[int], level: Level, span: Span, as_of: int | None
) -> Iterator[Span]:
    """Divides a range for reading only numbers and flags, in whole row groups where they fit."""
    extents: list[Extent] = []
    for track in tracks:
        levels = dict.fromkeys((level, "decoded"))
        found = (store.chunks.extents(each, track, span, as_of) for each in levels)
        fuller = max(found, key=_rows_in)
        extents += _joined(fuller, approved_extents(store, track, span, as_of))
    store.slices.cache.expect(len(tracks))
    return split_by_rows(extents, span, _LONG_WINDOWS * WINDOW_ROWS, at_starts=True)


def windows_of(
    store: Store, track: int, span: Span, as_of: int | None, rows: int
) -> Iterator[Span]:
    """Divides a range into parts that each hold about this many rows of one track."""
    return split_by_rows(extents_of(store, track, span, as_of), span, rows)


def windows_to_compare(
    store: Store, tracks: Collection[int], span: Span, before: int, after: int | None
) -> Iterator[Span]:
    """Divides a range so that each part fits in memory at both commits.

    An undo leaves few rows where there were many.
    """
    for wide in windows(store, tracks, span, after):
        yield from windows(store, tracks, wide, before)


def scan(
    store: Store, track: int, level: Level, span: Span = ALWAYS, as_of: int | None = None
) -> Iterator[Rows]:
    for window in windows(store, [track], span, as_of):
        if len(rows := read(store, track, level, window, as_of)):
            yield rows


def latest(store: Store, track: int, until: int = END, as_of: int | None = None) -> Rows:
    """Returns the last corrected row before a time, if there is one."""
    before = Span(stop=until)
    extents = [e for level in LEVELS for e in store.chunks.extents(level, track, before, as_of)]
    extents += approved_extents(store, track, before, as_of)
    starts = {extent.start for extent in extents}
    for start, stop, count, _ in extents:
        if count > _SHORT_WINDOW_ROWS:  # Its last rows mostly hold the answer.
            starts.add(min(stop, until) - 1 - (stop - start) * _SHORT_WINDOW_ROWS // count // 4)
    for start in sorted(starts, reverse=True):
        if len(rows := read(store, track, "corrected", Span(start, until), as_of)):
            return rows[-1:]
    return NO_ROWS


def conflicts(store: Store, track: int, spans: list[Span]) -> int:
    """Counts the values in some sorted ranges that are flagged as a conflict."""
    if len(spans) > 1 and not _may_conflict(store, track, spans[0].hull(spans[-1])):
        return 0  # A folder of small files gives thousands of ranges.
    return sum(len(found) for span in spans for found in _conflicting(store, track, span))


def disputed_times(store: Store, track: int, span: Span) -> list[int]:
    """Lists the times in a range that have a conflict, each once."""
    return [
        time for found in _conflicting(store, track, span) for time in np.unique(found).tolist()
    ]


def _may_conflict(store: Store, track: int, span: Span) -> bool:
    is_approved = bool(pins(store, track, span))
    return is_approved or not _are_distinct(store.chunks.extents("decoded", track, span))


def _conflicting(store: Store, track: int, span: Span) -> Iterator[Column]:
    if _may_conflict(store, track, span):
        for window in windows_of(store, track, span, None, _SHORT_WINDOW_ROWS):
            rows = read(store, track, "corrected", window)
            yield rows.time[in_conflict(rows)]


def in_conflict(rows: Rows) -> Column:
    """Tells which of some rows in time order disagree with another at their time."""
    conflicts = [number for number in rows.notes_used() if note_of(number).is_conflict]
    found = np.zeros(len(rows), np.bool_)
    if conflicts:
        found = np.isin(rows.note, conflicts)
        repeats = rows.time[1:] == rows.time[:-1]
        found &= np.append(repeats, False) | np.append(False, repeats)
        found &= np.isin(rows.flag, (Flag.SUSPECT, Flag.FAIL)) & (rows.repeats != Repeats.SEVERAL)
    return found


def _are_distinct(extents: list[Extent]) -> bool:
    apart = all(a.stop <= b.start for a, b in pairwise(extents))
    return apart and all(extent.is_exact for extent in extents)


def known_extent(store: Store, track: int) -> tuple[int, int, int] | None:
    """Returns how many values there are and their first and last time, if the catalog knows."""
    extents = store.chunks.extents("decoded", track)
    # It does, unless deliveries overlap, a rule may have added rows, or some may be held.
    adds_rows = store.plans.has_step(track, ADDS_ROWS)
    if extents and _are_distinct(extents) and not (adds_rows or pins(store, track)):
        return sum(extent.rows for extent in extents), extents[0].start, extents[-1].stop - 1
    return None


def usual_interval(store: Store, track: int) -> int | None:
    """Returns the median time between rows, in whole seconds if it is that long."""
    steps = [np.diff(rows.time) for rows in scan(store, track, "corrected")]
    medians = [np.median(found[found > 0]) for found in steps if found.any()]
    if not medians:
        return None
    interval = int(np.median(medians))
    return interval - interval % SECOND or interval
