"""What a subscriber has missed, as the messages that it would have been sent."""

import re
from bisect import bisect
from functools import partial

import numpy as np

from upriver.engine.feed import Feed, Message
from upriver.features.marine.deltas import mapped_messages
from upriver.features.marine.nng.protocol import Page, RawMessage
from upriver.features.relay.protocol import Place
from upriver.model.errors import NotFoundError
from upriver.model.rows import Rows
from upriver.model.rules import matches
from upriver.model.spans import Span
from upriver.publish.copies.differences import has_been, head_of, next_changes
from upriver.publish.publisher import PublisherSettings

_RECORDS_AT_ONCE, _RECORD_BYTES = 5000, 2**20
_ROOM_FOR_VALUES = 2**17

# A commit and its time, then a Place.
_MAPPED_CURSOR = re.compile(r"\d{1,18}:\d{1,19}(?::\d{1,18}){3}:-?\d{1,19}", re.A)


def raw_messages(records: list[Message], settings: PublisherSettings) -> list[str]:
    return [
        RawMessage(record.stream.collector, record.arrival, record.id, record.data).as_json()
        for record in records
        if matches(settings.device, record.stream.device)
    ]


def raw_page(settings: PublisherSettings, cursor: str | None, feed: Feed) -> bytes:
    """The cursor is a record's UUID."""
    try:
        after = feed.snapshot.record(cursor).number if cursor and cursor.isascii() else 0
    except NotFoundError:
        after = 0
    records = feed.messages(after, _RECORDS_AT_ONCE)
    sizes = np.cumsum([len(record.data) for record in records])
    records = records[: sizes.searchsorted(_RECORD_BYTES) + 1]
    more = bool(records) and records[-1].number < feed.snapshot.last_record()
    last = records[-1].id if records else cursor if after else None
    return Page("raw", last, more, bool(cursor and not after)).holding(
        raw_messages(records, settings)
    )


def mapped_page(settings: PublisherSettings, cursor: str | None, feed: Feed) -> bytes:
    known = _place(cursor, feed) if cursor else Place()
    changes, place = next_changes(
        feed, known or Place(), settings.selects, partial(_new_rows, feed), _ROOM_FOR_VALUES
    )
    found = [
        feed.with_origin(feed.snapshot.track(track), part)
        for track, rows in changes
        for _, part in rows.split(rows.stream)
    ]
    head = head_of(feed)
    page = Page("mapped", ":".join(map(str, (*head, *place))), place.after < head[0], not known)
    return page.holding(mapped_messages(found))


def _place(cursor: str, feed: Feed) -> Place | None:
    if not _MAPPED_CURSOR.fullmatch(cursor):
        return None
    head, time, *numbers = map(int, cursor.split(":"))
    place = Place(*numbers)
    is_sound = place.after <= place.through <= head and abs(place.time) < 2**63
    return place if is_sound and has_been(feed, (head, time)) else None


def _arrived_by(feed: Feed, track: int, span: Span, commit: int) -> Rows:
    """Where the commit's own values were lost, the present ones of the records that it had."""
    snapshot, parts = feed.snapshot, [feed.replaced(track, span, commit).rows]
    withheld = feed.withheld(track, span, commit) if commit else []
    for lost in withheld:
        rows = feed.replaced(track, lost, snapshot.number).rows
        records = [*filter(None, np.unique(rows.record).tolist())]
        count = bisect(records, commit, key=lambda number: snapshot.record(number).commit)
        was_past = rows.time <= snapshot.commit(commit).time  # for rows that a rule made
        parts.append(rows[np.where(rows.record, np.isin(rows.record, records[:count]), was_past)])
    return Rows.concat(parts).in_time_order()


def _new_rows(feed: Feed, track: int, span: Span, place: Place) -> Rows:
    """As in a broadcast, revisions and the values of files are left out."""
    old, new = (_arrived_by(feed, track, span, commit) for commit in (place.after, place.through))
    is_known = np.where(new.record, np.isin(new.record, old.record), np.isin(new.time, old.time))
    files = [n for n in np.unique(new.stream).tolist() if n and not feed.stream(n).format]
    return new[~is_known & ~np.isin(new.stream, files)]
