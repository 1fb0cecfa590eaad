"""Keeps the meaning of the rules written under release 0.1.0 for channels in several units."""

from collections.abc import Iterator

from upriver.engine.meaning.units import Series, UnitBook
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.validation.unit_checks import (
    EARLIEST,
    channel_rule,
    earliest_other_unit,
    rules_with_numbers,
)
from upriver.model import periods
from upriver.model.commits import Json
from upriver.model.spans import ALWAYS, Span, within, without
from upriver.model.units import converts, is_same_unit
from upriver.store import Store


def rules_for_upgrade(store: Store, rulebook: Rulebook) -> Iterator[Json]:
    """Yields the `channel` rules without which converting would spoil a format 1 store's values."""
    book = UnitBook(store, rulebook)
    for device in store.catalog.devices():
        for channel in dict.fromkeys(track.channel for track in store.catalog.tracks(device)):
            series = Series(device, channel)
            is_mixed = book.units(series).mixed.get("decoded")
            if is_mixed and (keys := _needed(store, rulebook, book, series)):
                yield channel_rule(series, **keys)


def _needed(store: Store, rulebook: Rulebook, book: UnitBook, series: Series) -> Json | None:
    units, rules = book.units(series), rules_with_numbers(rulebook, book, series)
    usual = units.working_unit or ""
    in_usual, in_others = list[Span](), list[Span]()
    for span, unit in _units_in_time(store, book, series):
        if not converts(unit, usual):
            return {"convert": False, "reason": f"{unit} does not convert to {usual}"}
        (in_usual if is_same_unit(unit, usual) else in_others).append(span)

    by_hand = [span for track in units.tracks.values() for span in track.by_hand]
    converted = without(in_others, by_hand)
    for entry in rules:
        span = entry.rule.span
        if span != ALWAYS and within(converted, span) and not within(in_usual, span):
            return {"convert": False, "reason": f"rule {entry.id} expects its period's own unit"}

    if rules and (earliest := earliest_other_unit(book, series)):
        headings = (heading for each in book.headings(series).values() for heading in each)
        record = min(heading.record for heading in headings if heading.unit == earliest)
        if store.journal.record(record).commit <= store.rules.revisions(rules[0].id)[0].commit:
            return {"convert_to": earliest, "reason": EARLIEST}
    return None


def _units_in_time(store: Store, book: UnitBook, series: Series) -> Iterator[tuple[Span, str]]:
    """Yields each range in which a stream gave a series readings, with their unit."""
    for extent in store.catalog.extents_of_device(series.device):
        track = store.catalog.track(extent.track)
        own = book.units(series).tracks.get(track.source)
        if own and track.channel == series.channel:
            for span, ruled in periods.during(own.readings.by_time, extent.span):
                if unit := ruled or extent.unit:
                    yield span, unit
