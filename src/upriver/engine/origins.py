"""Finds the raw text behind a value, for its trace."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from upriver import registries
from upriver.decode import formats
from upriver.decode.messages import MessageDecoder
from upriver.engine import levels
from upriver.engine.lineage import describe_rule
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.streams.contents import content_of
from upriver.engine.streams.stream_state import StreamState, read_through
from upriver.model.commits import Json
from upriver.model.readings import Track
from upriver.model.records import Record
from upriver.model.rows import Rows
from upriver.model.spans import instant
from upriver.model.times import format_time
from upriver.store import Store


@dataclass
class Delivery:
    """One record's reading of a traced value, with its raw text."""

    value: float | str | None
    record: str
    file: str
    arrival: str
    decoder: str
    position_name: str
    position: int
    place: str  # where a person finds `raw` in the file
    raw: str
    is_verbatim: bool  # False where `raw` only lists what was read, as from a workbook
    zones: list[str]
    rules: list[Json]
    made_from: str | None  # the UUID of the raw record, where another program did the mapping
    topic: str | None = None
    corrected_arrival: str | None = None  # if a `clock` rule corrects the computer's clock then


@dataclass
class SourceValue:
    """A value that an estimate was made from, with the raw text behind it."""

    device: str
    channel: str
    source: str
    time: str
    value: float
    deliveries: list[Delivery]


def source_values(
    store: Store,
    planner: Planner,
    tracks: Iterable[Track],
    value: float,
    time: int,
    as_of: int | None,
) -> Iterator[SourceValue]:
    """Describes a value that a fill took from one of some tracks."""
    for track in tracks:
        if levels.read(store, store.catalog.track_id(track), "corrected", instant(time), as_of):
            read = (track, *instruments_at(planner, track, time))
            raw = (deliveries_at(store, planner.rulebook, each, time, as_of) for each in read)
            yield SourceValue(*track, format_time(time), value, [*chain(*raw)])


def instruments_at(planner: Planner, track: Track, time: int) -> list[Track]:
    """Returns the track that gives a site's its reading at a time, if one does."""
    placements = planner.placements(track)
    return [p.instrument for p in placements if any(span.holds(time) for span in p.spans)]


def deliveries_at(
    store: Store,
    rulebook: Rulebook,
    track: Track,
    time: int,
    as_of: int | None,
    *,
    as_format_1: bool = False,
) -> list[Delivery]:
    readings = store.chunks.read("decoded", store.catalog.track_id(track), instant(time), as_of)
    order = np.lexsort((readings.position, readings.record)).tolist()
    rows = (readings[n : n + 1] for n in order)
    return [_delivery(store, rulebook, track, row, as_of, as_format_1=as_format_1) for row in rows]


def _delivery(
    store: Store,
    rulebook: Rulebook,
    track: Track,
    reading: Rows,
    as_of: int | None,
    *,
    as_format_1: bool,
) -> Delivery:
    record, position = store.journal.record(int(reading.record[0])), int(reading.position[0])
    stream = store.journal.stream(record.stream)
    rules, decoding = rulebook.for_stream(stream), store.catalog.decoding(stream.id)
    settings = rules.settings
    assert decoding is not None
    state = StreamState(**decoding.progress)
    content = content_of(store, stream, max(read_through(decoding), record.number))
    is_present = as_of is None or store.history.format_of(as_of) == 1
    then = None if is_present else store.headings.readings([stream.id], as_of).get(stream.id)
    # It may have been excluded since the commit in question, have failed, or be read otherwise.
    if state.layout is None or (then and then.format != state.format):
        content = content_of(store, stream, through=record.number)
        given = (then and stream.format and then.format) or settings.format or stream.format
        state.format = given or formats.detect(content.head, is_older=settings.is_unchecked)
        state.layout = formats.decoder_for(state.format).survey(content, settings).layout
    decoder = formats.decoder_for(state.format or "")(state.layout or {}, settings, None)
    made_from, time = None, int(reading.time[0])
    if stream.format and isinstance(decoder, MessageDecoder):
        message = b"".join(store.journal.read(record.number))
        raw, position_name = decoder.show(message), "message"
        place = f"message {position}"
        named = (it.record for it in decoder.provenances(message, "") if it.is_of(track, time))
        made_from = next(named, None)
    else:
        raw, position_name = decoder.excerpt(content, position), decoder.position_name
        place = decoder.place(content, position)
    # Each of release 0.1.0's own decoders was in its first version.
    version = 1 if as_format_1 and state.format in registries.FORMATS else decoder.version
    name = f"{state.format}/{version}"
    clocks = rulebook.about_arrival(record) if stream.format or decoder.may_use_arrival else []
    return Delivery(
        value=reading.cells()[0],
        record=record.id,
        file=stream.name,
        arrival=format_time(record.arrival),
        decoder=name if is_present else _decoder_used(store, reading, record) or name,
        position_name=position_name,
        position=position,
        place=place,
        raw=raw,
        is_verbatim=decoder.is_verbatim,
        zones=then.zones if then else decoding.zones,
        rules=[
            describe_rule(rulebook, entry.id) for entry in [*rulebook.about_stream(stream), *clocks]
        ],
        made_from=made_from,
        topic=stream.context.topic,
        corrected_arrival=format_time(rulebook.true_arrival(record)) if clocks else None,
    )


def _decoder_used(store: Store, reading: Rows, record: Record) -> str | None:
    """Returns the decoder that the run which stored a reading names for its record."""
    run = store.history.commit(int(reading.from_commit[0])).run
    inputs = store.history.lineage(run).get("inputs", ()) if run else ()
    return next((each["decoder"] for each in inputs if each["record"] == record.id), None)
