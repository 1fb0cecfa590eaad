"""Keeps the summaries of approved ranges, which stay true for as long as their approvals stand.

Each range is worked out as of another commit, which costs far more than its rows do. So many are
kept in one page, where each is known by its approvals alone.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from upriver.engine.summaries import tables
from upriver.engine.summaries.cache import PAGE_ENTRIES
from upriver.engine.summaries.reader import TrackReader
from upriver.engine.summaries.tables import Table
from upriver.model.spans import ALWAYS, Span
from upriver.store.summaries import SOURCE_WIDTH, SummaryPage


class SummaryRange(NamedTuple):
    """A range, and how to work out its entries."""

    span: Span
    summarise: Callable[[], Iterable[Table]]
    approved: Span | None = None  # the range whose approvals decide the entries, if they are kept
    is_lasting: Callable[[], bool] = bool  # whether they did so, once the entries are worked out


def remembered(
    reader: TrackReader, name: object, entry: int, ranges: Iterable[SummaryRange]
) -> Iterator[Table]:
    """Yields the entries of some ranges in order. Each entry sums up about `entry` of time."""
    length = entry * PAGE_ENTRIES

    def page_of(each: SummaryRange) -> int | None:
        return each.span.start // length if each.approved and each.span.length <= length else None

    held: Table = {}  # A small table goes with the next, since each costs its reader a while.
    for page, together in groupby(ranges, page_of):
        if page is None:
            for table in (table for each in together for table in each.summarise()):
                yield tables.concat([held, table])
                held = {}
        else:
            held = tables.concat([held, _from_page(reader, (name, page), together)])
            if tables.size(held) > PAGE_ENTRIES:
                yield held
                held = {}
    if held:
        yield held


def _from_page(reader: TrackReader, name: object, ranges: Iterable[SummaryRange]) -> Table:
    store = reader.snapshot._store
    name = ("approved", reader.track, store.losses.last_commit(), name)
    page = store.summaries.load(name)
    marked = [(each, reader.mark_of_approvals(each.approved or ALWAYS)) for each in ranges]
    if page and page.sources[:, [0, 1, 3]].tolist() == [[*it.span, mark] for it, mark in marked]:
        return page.table if tables.size(page.table) else {}
    known, found, has_grown = _by_range(page), [], False
    for each, mark in marked:
        saved_mark, table = known.get(each.span, (None, {}))
        if saved_mark != mark:
            table = tables.concat(each.summarise())
            if each.is_lasting():
                known[each.span], has_grown = (mark, table), True
        found.append(table)
    if has_grown:
        store.summaries.save(name, _as_page(dict(sorted(known.items()))))
    return tables.concat(found)


def _by_range(page: SummaryPage | None) -> dict[Span, tuple[int, Table]]:
    found, first = {}, 0
    for start, stop, entries, mark in page.sources[:, :4].tolist() if page else ():
        assert page
        found[Span(start, stop)] = mark, tables.take(page.table, slice(first, first + entries))
        first += entries
    return found


def _as_page(known: dict[Span, tuple[int, Table]]) -> SummaryPage:
    sources = np.zeros((len(known), SOURCE_WIDTH), np.int64)
    sources[:, :4] = [(*span, tables.size(table), mark) for span, (mark, table) in known.items()]
    return SummaryPage(0, [], ALWAYS, sources, tables.concat(table for _, table in known.values()))
