"""Finds the feeds whose messages arrive and give no readings."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.stream_state import StreamState
from upriver.model.errors import ErrorDetails
from upriver.model.records import UNDECODED, Stream

# Messages in a row. Fewer may be a greeting, or chatter between readings.
_MANY_AT_FIRST, _MANY_LATER = 10, 20


class UnreadFeed(NamedTuple):
    """A collector, or one of its topics, whose latest messages gave no readings."""

    stream: Stream  # has the collector, the device and the topic
    since: int  # the arrival of the first such message
    last: int  # and of the last
    cause: ErrorDetails | None  # why the decoder last refused one, if it did
    is_certain: bool  # If not, it has only just connected.


def unread_feeds(snapshot: Snapshot) -> Iterator[UnreadFeed]:
    """Yields each such feed, by its latest connection. One whose decoding failed is not here."""
    messages = snapshot._store.journal.messages
    for stream in map(snapshot.stream, messages.latest_streams()):
        decoding = snapshot.decoding(stream.id)
        if not decoding or decoding.error or decoding.decoder.startswith(f"{UNDECODED}/"):
            continue
        state = StreamState(**decoding.progress)
        after = state.last_reading or 0
        if after >= decoding.through_record or (not after and snapshot.devices_fed_by(stream.id)):
            continue  # Release 0.1.0 did not note the last reading.
        batches = messages.of(stream.id, after)
        decoded = (t for b in batches for t in b.arrivals[b.numbers <= decoding.through_record])
        first = [*islice(decoded, _MANY_LATER)]
        causes = [state.last_reject] if state.last_reject else [*state.all_rejects()]
        # Senders such as a GPS receiver without a fix are read rightly, and have nothing to say.
        if not first or (after and not (len(first) == _MANY_LATER and state.last_refused > after)):
            continue
        arrivals = np.array([first[0], snapshot.record(stream.last_record).arrival])
        since, last = snapshot.rules.for_stream(stream).true_arrivals(arrivals).tolist()
        is_certain = bool(causes) or len(first) >= _MANY_AT_FIRST
        yield UnreadFeed(
            stream, since, last, state.reject(causes[0]) if causes else None, is_certain
        )
