"""Gives a summary of any range, from the cache as far as it holds and otherwise from rows.

A summary is kept in pages of time. Each page lists the slices, tombstones and ranges of rules that
it was made from. Where that list differs from the store's, the page is worked out again. So nothing
ever has to tell the cache of a change, and both ways give the same bits.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from upriver.engine.summaries import tables
from upriver.engine.summaries.reader import Part, TrackReader
from upriver.engine.summaries.tables import Table
from upriver.model.spans import ALWAYS, Span, union, within, without
from upriver.store.summaries import SummaryPage

PAGE_ENTRIES = 2**12
FEWEST_ROWS = 2**13  # Fewer are read as quickly as a page is.
_ROWS_AN_ENTRY = 16  # With fewer, a summary would take more room than its rows.
_ROWS_A_FINER_ENTRY = 256
_TIER_BITS = 4  # Each tier that others are made from has cells 16 times as long as the last.
_MOST_CHANGES = 16  # in one page; more are taken as one


class Recipe(ABC):
    """How to summarise rows. Its `repr` names the result, so it must show all that matters."""

    @property
    @abstractmethod
    def cell(self) -> int:
        """A length of time. No entry reaches across a multiple of it, counted from `origin`."""

    @property
    def origin(self) -> int:
        return 0

    @property
    def entry(self) -> int:
        """About how much time an entry sums up."""
        return self.cell

    @abstractmethod
    def summarise(self, summaries: "Summaries", span: Span, rows: int | None) -> Iterator[Table]:
        """Yields the entries of a range, holding about this many rows at a time."""

    def cuts_at(self, time: int) -> bool:
        """Tells whether no entry reaches across a time that is inside a cell."""
        return False

    def inward(self, span: Span) -> Span:
        """Narrows a range to whole cells."""
        return Span(-_floor(-span.start, self.cell, -self.origin), self._floor(span.stop))

    def outward(self, span: Span) -> Span:
        """Widens a range to whole cells."""
        stop = -_floor(-span.stop, self.cell, -self.origin)
        return Span(self._floor(span.start), stop).clip(ALWAYS)

    def in_whole_cells(self, parts: Iterable[Table]) -> Iterator[Table]:
        """Yields the same entries, in tables that never divide a cell."""
        held: Table = {}
        for part in parts:
            held = tables.concat([held, part])
            last_cell = self._floor(int(held["time"][-1]))
            if tables.size(whole := tables.between(held, Span(stop=last_cell))):
                yield whole
                held = tables.between(held, Span(last_cell))
        if held:
            yield held

    def _floor(self, time: int) -> int:
        return _floor(time, self.cell, self.origin)


@dataclass(frozen=True)
class Tiered(Recipe):
    """A summary with cells of any power of two. A tier is made from a finer one, or from rows."""

    bits: int  # A cell is 2**bits nanoseconds.

    @property
    def cell(self) -> int:
        return 1 << self.bits

    @abstractmethod
    def of_rows(self, part: Part) -> Table:
        """Returns an entry for each of a part's own rows."""

    @abstractmethod
    def merge(self, table: Table, firsts: np.ndarray) -> Table:
        """Sums up each run of entries. However runs are divided first, the result is the same."""

    def summarise(self, summaries: "Summaries", span: Span, rows: int | None) -> Iterator[Table]:
        if summaries.is_worth_keeping(finer := self._finer(), span, _ROWS_A_FINER_ENTRY):
            parts = summaries.read(finer, span)
        else:
            found = summaries.reader.parts(span, context=True, rows=rows)
            parts = (self._by_cell(self.of_rows(part)) for part in found)
        return map(self._by_cell, self.in_whole_cells(parts))

    def _finer(self) -> Self:
        return replace(self, bits=max(self.bits - 1, 0) // _TIER_BITS * _TIER_BITS)

    def _by_cell(self, table: Table) -> Table:
        return self.merge(table, tables.firsts_of(table["time"] >> self.bits))


class Summaries:
    """The summaries of one track.

    `variant` says how its reader converts rows, if it does. Summaries must not be kept if they
    depend on more than that, their recipe and the track's own rows.
    """

    def __init__(
        self, reader: TrackReader, variant: object = None, *, is_kept: bool = True
    ) -> None:
        self.reader, self._is_kept = reader, is_kept and reader.is_stored
        self._snapshot, self._files = reader.snapshot, reader.snapshot._store.summaries
        self._name = (self._snapshot.format, reader.track, reader.level, variant)

    @property
    def has_few_rows(self) -> bool:
        """Whether the whole track is read as quickly as a page is."""
        return bool(self.reader.contents.extents[:, 2].sum() < FEWEST_ROWS)

    def read(
        self, recipe: Recipe, span: Span, rows: int | None = None, *, part_of: Span | None = None
    ) -> Iterator[Table]:
        """Yields the entries of a range, in order. No table is empty.

        If it is `part_of` a longer question, that decides whether pages are worth having.
        """
        start = span.start
        for page, wanted in self._pages(recipe, span, part_of or span):
            if start < wanted.start:
                yield from self._from_rows(recipe, Span(start, wanted.start), rows)
            found = tables.between(self._page(recipe, page, recipe.outward(wanted)), wanted)
            if tables.size(found):
                yield found
            start = wanted.stop
        yield from self._from_rows(recipe, Span(start, span.stop), rows)

    def is_worth_keeping(self, recipe: Recipe, span: Span, rows_an_entry: int) -> bool:
        """Tells whether enough of a range's rows are close enough for a summary to save time."""
        return recipe.cell > 1 and bool(self._dense_spans(recipe, span, rows_an_entry))

    def _from_rows(self, recipe: Recipe, span: Span, rows: int | None) -> Iterator[Table]:
        if span.overlaps(self.reader.contents.span):
            yield from recipe.summarise(self, span, rows)

    def _dense_spans(self, recipe: Recipe, span: Span, rows_an_entry: int) -> list[Span]:
        """Tells where each entry would sum up this many rows. Too few rows in all give nothing."""
        starts, stops, rows = self.reader.contents.extents.T
        if not self._is_kept or self.has_few_rows:
            return []
        inside = self.reader.contents.rows_in(span)
        is_dense = rows * float(recipe.entry) >= rows_an_entry * (stops.astype(float) - starts)
        is_dense &= inside > 0
        if inside[is_dense].sum() < FEWEST_ROWS:
            return []
        order = starts[is_dense].argsort()
        starts, stops = starts[is_dense][order], np.maximum.accumulate(stops[is_dense][order])
        apart = starts[1:].astype(float) - stops[:-1] > float(recipe.entry) * PAGE_ENTRIES
        firsts, lasts = np.append(True, apart), np.append(apart, True)
        return [*map(Span, starts[firsts].tolist(), stops[lasts].tolist())]

    def _pages(self, recipe: Recipe, span: Span, whole: Span) -> Iterator[tuple[Span, Span]]:
        """Yields the pages that serve a range, each with its part of it."""
        if not (dense := self._dense_spans(recipe, whole, _ROWS_AN_ENTRY)):
            return
        # An end of the range that divides an entry is left to the rows.
        inner, stored = recipe.inward(span), self.reader.contents.span
        is_start_clean = span.start <= stored.start or recipe.cuts_at(span.start)
        is_stop_clean = span.stop >= stored.stop or recipe.cuts_at(span.stop)
        served = Span(
            span.start if is_start_clean else inner.start,
            span.stop if is_stop_clean else inner.stop,
        ).clip(recipe.outward(stored))
        length = recipe.cell * max(PAGE_ENTRIES * recipe.entry // recipe.cell, 1)
        starts = {
            start
            for part in within(dense, served)
            for start in range(_floor(part.start, length, recipe.origin), part.stop, length)
        }
        for start in sorted(starts):
            page = Span(start, start + length).clip(ALWAYS)
            yield page, page.clip(served)

    def _page(self, recipe: Recipe, page: Span, wanted: Span) -> Table:
        """Returns a page's entries, after working out those in `wanted` that it lacks."""
        name, saved = self._load((*self._name, recipe, page.start))
        known = self._still_known(recipe, saved) if saved else []
        pieces = {span: tables.between(saved.table, span) for span in known} if saved else {}
        missing = without([wanted], known)
        for span in missing:
            pieces[span] = tables.concat(self._from_rows(recipe, span, None))
        table = tables.concat(pieces[span] for span in sorted(pieces))
        if missing:
            self._save(name, recipe, table, known, missing, is_new=saved is None)
        return table

    def _load(self, name: tuple[object, ...]) -> tuple[tuple[object, ...], SummaryPage | None]:
        """Returns the name to save a page under, and the page to start from.

        A slice may hold rows from after an earlier commit, and the catalog does not say. So such a
        commit has pages of its own, and starts from the present's only if that is older still.
        """
        if self.reader.contents.is_present:
            return name, self._files.load(name)
        as_of = self._snapshot.number
        saved = self._files.load((*name, as_of)) or self._files.load(name)
        return (*name, as_of), saved if saved and saved.commit <= as_of else None

    def _still_known(self, recipe: Recipe, saved: SummaryPage) -> list[Span]:
        contents = self.reader.contents
        changed = contents.differences_from(saved.sources, saved.reach) + contents.unsettled
        return without(saved.known, self._affected(recipe, within(changed, saved.reach)))

    def _affected(self, recipe: Recipe, changed: list[Span]) -> list[Span]:
        """Returns the cells with a row that is in some ranges, or has a neighbour there."""
        changed = union(map(recipe.outward, changed)) if len(changed) > _MOST_CHANGES else changed
        if len(changed) > _MOST_CHANGES:
            changed = [reduce(Span.hull, changed)]
        return [recipe.outward(self.reader.reach(span)) for span in union(changed)]

    def _save(
        self,
        name: tuple[object, ...],
        recipe: Recipe,
        table: Table,
        known: list[Span],
        added: list[Span],
        *,
        is_new: bool,
    ) -> None:
        """Saves what is settled. The end of a growing series waits until it has gained enough."""
        contents = self.reader.contents
        unsettled = self._affected(recipe, contents.unsettled)
        if not (added := without(added, unsettled)):
            return
        gained = sum(int(tables.between(table, span)["rows"].sum()) for span in added if table)
        is_growing = added[-1].stop >= contents.span.stop or bool(unsettled)
        if is_growing and not is_new and gained < FEWEST_ROWS:
            return
        known = union(known + added)
        reach = self.reader.reach(known[0].hull(known[-1]))
        if not self.reader.lacks_neighbours:
            table = tables.concat(tables.between(table, span) for span in known)
            page = SummaryPage(
                self._snapshot.number, known, reach, contents.sources_in(reach), table
            )
            self._files.save(name, page)


def _floor(time: int, length: int, origin: int) -> int:
    return time - (time - origin) % length
