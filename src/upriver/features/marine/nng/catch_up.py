"""Answers a subscriber that catches up with the messages that it has missed."""

import re
from bisect import bisect
from functools import partial

import numpy as np

from upriver.engine.feed import Feed, LiveMessage
from upriver.features.marine.gosk_values import type_of
from upriver.features.marine.nng.mapped import mapped_messages
from upriver.features.marine.nng.protocol import CatchUpPage, RawMessage
from upriver.model.errors import NotFoundError
from upriver.model.rows import Rows
from upriver.model.rules import matches
from upriver.model.spans import Span
from upriver.publish.copies.differences import head_of, is_in_history, next_changes
from upriver.publish.copies.walk import Cursor
from upriver.publish.publisher import PublisherSettings

_RECORDS_AT_ONCE, _RECORD_BYTES = 5000, 2**20
_VALUE_BYTES = 2**17

# A commit and its time, then a Cursor.
_MAPPED_CURSOR = re.compile(r"\d{1,18}:\d{1,19}(?::\d{1,18}){3}:-?\d{1,19}", re.A)


def raw_messages(records: list[LiveMessage], settings: PublisherSettings) -> list[str]:
    """Returns the records of the selected devices as GOSK's raw messages."""
    return [
        RawMessage(r.stream.collector, r.arrival, r.id, r.data, type_of(r.stream)).as_json()
        for r in records
        if matches(settings.device, r.stream.device)
    ]


def raw_page(settings: PublisherSettings, cursor: str | None, feed: Feed) -> bytes:
    """Returns the page of raw messages after a cursor, which is a record's UUID."""
    try:
        after = feed.snapshot.record(cursor).number if cursor and cursor.isascii() else 0
    except NotFoundError:
        after = 0
    records = feed.messages(after, _RECORDS_AT_ONCE)
    sizes = np.cumsum([len(record.data) for record in records])
    records = records[: sizes.searchsorted(_RECORD_BYTES) + 1]
    more = bool(records) and records[-1].number < feed.snapshot.last_record()
    last = records[-1].id if records else cursor if after else None
    return CatchUpPage("raw", last, more, bool(cursor and not after)).encode(
        raw_messages(records, settings)
    )


def mapped_page(settings: PublisherSettings, cursor: str | None, feed: Feed) -> bytes:
    """Returns the page of mapped messages after a cursor."""
    known = _place(cursor, feed) if cursor else Cursor()
    changes, place = next_changes(
        feed, known or Cursor(), settings.selects, partial(_new_rows, feed), _VALUE_BYTES
    )
    found = [
        feed.with_origin(feed.snapshot.track(track), part)
        for track, rows in changes
        for _, part in rows.split(rows.stream)
    ]
    head = head_of(feed)
    page = CatchUpPage(
        "mapped", ":".join(map(str, (*head, *place))), place.after < head[0], not known
    )
    return page.encode(mapped_messages(found))


def _place(cursor: str, feed: Feed) -> Cursor | None:
    """Parses a cursor. Returns None if it is not from this workspace's history."""
    if not _MAPPED_CURSOR.fullmatch(cursor):
        return None
    head, time, *numbers = map(int, cursor.split(":"))
    place = Cursor(*numbers)
    is_valid = place.after <= place.through <= head and abs(place.time) < 2**63
    return place if is_valid and is_in_history(feed, (head, time)) else None


def _arrived_by(feed: Feed, track: int, span: Span, commit: int) -> Rows:
    """Returns a commit's values. Where those were lost, the present values of its records."""
    snapshot, parts = feed.snapshot, [feed.values(track, span, commit)]
    withheld = feed.lost_spans(track, span, commit) if commit else []
    for lost in withheld:
        rows = feed.values(track, lost, snapshot.number)
        records = [*filter(None, np.unique(rows.record).tolist())]
        count = bisect(records, commit, key=lambda number: snapshot.record(number).commit)
        was_past = rows.time <= snapshot.commit(commit).time  # for rows that a rule made
        parts.append(rows[np.where(rows.record, np.isin(rows.record, records[:count]), was_past)])
    return Rows.concat(parts).in_time_order()


def _new_rows(feed: Feed, track: int, span: Span, place: Cursor) -> Rows:
    """Returns the rows that a broadcast would have had: no revisions, and none from files."""
    old, new = (_arrived_by(feed, track, span, commit) for commit in (place.after, place.through))
    is_known = np.where(new.record, np.isin(new.record, old.record), np.isin(new.time, old.time))
    files = [n for n in np.unique(new.stream).tolist() if n and not feed.stream(n).format]
    return new[~is_known & ~np.isin(new.stream, files)]
