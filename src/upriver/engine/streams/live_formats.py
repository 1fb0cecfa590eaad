"""Looks at a live stream's first messages, to tell whether they have times of their own."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upriver.decode.text_messages.choosing import choose_format
from upriver.decode.text_messages.opening import Arrived, Opening
from upriver.engine.streams.contents import messages_between
from upriver.engine.streams.stream_state import StreamState
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.records import TEXT, Stream
from upriver.store import Store

_HEAD_BYTES = 2**16


class LiveFormat(NamedTuple):
    """How a live stream is read. Only `text` has its layout here."""

    name: str
    layout: Json | None
    settled_by: int | None  # the record after which the choice stands


def live_format(
    store: Store, stream: Stream, name: str, last: int, settings: FormatSettings
) -> LiveFormat:
    """Chooses the format of a stream in one of the plain formats, as it was up to a record."""
    seen: list[tuple[int, bytes]] = []
    opening = Opening(_messages(store, stream, last, seen), settings)
    head = b"\n".join([*(message for _, message in seen), b""])[:_HEAD_BYTES]
    choice = choose_format(name, stream, opening, head, settings)
    return LiveFormat(*choice, seen[-1][0] if opening.is_settled else None)


def last_header(store: Store, collector: str, url: str, topic: str | None) -> Sequence[str] | None:
    """Returns the header under which a feed's last connection ended.

    A board prints its header when it starts, and not when someone connects again.
    """
    number = store.journal.messages.latest_of_feed(collector, topic)
    if not number or (stream := store.journal.stream(number)).name != url:
        return None
    if (decoding := store.catalog.decoding(number)) and not decoding.error:
        state = StreamState(**decoding.progress)
        has_memory = state.format == TEXT and state.decoder
        return state.decoder["memory"].get("header") if has_memory and state.decoder else None
    settings = FormatSettings()
    opening = Opening(_messages(store, stream, stream.last_record, []), settings)
    is_text = choose_format("csv", stream, opening, b"", settings).name == TEXT
    return (opening.header() or stream.context.header) if is_text else None


def _messages(
    store: Store, stream: Stream, last: int, seen: list[tuple[int, bytes]]
) -> Iterator[Arrived]:
    """Yields a stream's messages, and notes each with its number in `seen`."""
    for batch in messages_between(store, stream, 0, last):
        rows = zip(batch.numbers.tolist(), batch.messages(), batch.arrivals.tolist(), strict=True)
        for number, message, arrival in rows:
            seen.append((number, message))
            yield message, arrival
