"""Each collector and publisher: how it is doing, what last came, and how that was read."""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import RootModel, ValidationError

from upriver.api.problems.listing import readable_settings
from upriver.api.status.components import Component, components_of_service, read_single_run
from upriver.api.status.sync_notes import notes_of
from upriver.clients.connections import Secret
from upriver.clients.redaction import redacted
from upriver.engine.folder import STORE
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.latest_records import RecordReading, last_records, readings_of
from upriver.engine.streams.stream_state import StreamState, error_of
from upriver.model.decodings import Decoding
from upriver.model.errors import ErrorDetails
from upriver.model.records import UNDECODED, Stream
from upriver.model.times import format_time

_SHOWN_RECORDS, _SHOWN_BYTES, _SHOWN_LINES = 5, 400, 6
_SHOWN_TOPICS = 30
_WEB_PATH = re.compile(r"^((?:\w+\+)?https?://[^/?#]+)[/?#].+", re.I)  # It may hold a key.
_KEPT_ONLY = ErrorDetails("it is kept, but is no measurement", "kept_only")
_NOTHING = ErrorDetails("it holds no reading", "no_reading")


@dataclass
class ShownReading:
    """What a message or a file last gave one channel."""

    device: str
    channel: str
    time: str
    value: float | str | None
    unit: str | None


@dataclass
class ArrivedRecord:
    """A message, or the last delivery to a file."""

    record: str
    arrival: str
    name: str | None  # of the file, or the topic
    format: str | None
    text: str  # how it begins
    readings: list[ShownReading]
    cause: ErrorDetails | None  # why it, or some of it, gave no readings


@dataclass
class ConnectionReport:
    """One entry of `upriver.toml`. It holds no secret."""

    name: str
    kind: str  # collector or publisher
    address: str  # of a collector; a publisher's type
    state: str | None  # None if nothing has run it lately
    problem: str | None
    messages: int  # since its process started
    last_message: str | None
    latest: list[ArrivedRecord] = field(default_factory=list)  # newest first


def list_connections(
    snapshot: Snapshot,
    settings: Mapping[str, Any] | None = None,
    components: Iterable[Component] | None = None,
) -> list[ConnectionReport]:
    """Reports on each collector and publisher. By default the settings and states are read."""
    folder = snapshot.path
    settings = readable_settings(folder) if settings is None else settings
    if components is None:
        components = components_of_service(folder / STORE, settings)
    running, streams = {part.name: part for part in components}, defaultdict(list)
    for stream in snapshot.streams() if settings.get("collect") else ():
        streams[stream.collector].append(stream)
    reports = []
    for table, kind in (("collect", "collector"), ("publish", "publisher")):
        for name, given in settings.get(table, {}).items():
            keys = given if isinstance(given, dict) else {}
            hide, part = without_secrets(keys, folder), running.get(name)
            part = part or read_single_run(folder / STORE, name) or Component(name, kind, "")
            if kind == "publisher" and (failure := notes_of(snapshot, name, "failure")):
                part = replace(part, state="failing", error=part.error or failure[0])
            address = str(keys.get("url" if kind == "collector" else "type", ""))
            problem = part.error or part.warning
            own = [stream for stream in streams[name] if stream.holds_readings]
            reports.append(
                ConnectionReport(
                    name,
                    kind,
                    _WEB_PATH.sub(r"\1/…", hide(address)),
                    part.state or None,
                    problem and hide(problem),
                    part.messages,
                    part.last_message,
                    latest_arrivals(snapshot, own, _SHOWN_RECORDS, hide, _SHOWN_TOPICS)
                    if table == "collect"
                    else [],
                )
            )
    return reports


def without_secrets(keys: Mapping[str, Any], folder: Path) -> Callable[[str], str]:
    """Returns a function that takes an entry's secrets out of a text."""
    secrets = []
    for value in keys.values():
        with suppress(ValidationError):
            secrets.append(Secret.model_validate(value))
    return partial(redacted, settings=RootModel[list[Secret]](secrets), folder=folder)


def latest_arrivals(
    snapshot: Snapshot,
    streams: Iterable[Stream],
    count: int,
    hide: Callable[[str], str],
    topics: int = 0,
) -> list[ArrivedRecord]:
    """Describes the last records of some streams, newest first.

    It adds the last one of up to `topics` topics, so that a busy topic does not hide the others.
    """
    in_order = sorted((s for s in streams if s.size), key=lambda s: s.last_record)
    newest = in_order[-count:]
    numbers = {stream.id: last_records(snapshot, stream, count) for stream in newest}
    shown = heapq.nlargest(count, (number for own in numbers.values() for number in own))
    by_topic = {s.context.topic: s for s in in_order if s.format and s.context.topic}
    for stream in heapq.nlargest(topics, by_topic.values(), key=lambda s: s.last_record):
        if stream.id not in numbers:
            newest.append(stream)
            numbers[stream.id] = last_records(snapshot, stream, 1)
        shown = sorted({*shown, *numbers[stream.id][:1]}, reverse=True)
    found = {}
    for stream in newest:
        own = [number for number in numbers[stream.id] if number in shown]
        readings, decoding = readings_of(snapshot, stream, own), snapshot.decoding(stream.id)
        for later, number in enumerate(own):
            if snapshot.is_erased(number):
                continue
            record, gave = snapshot.record(number), readings.get(number, [])
            first = number if stream.format else snapshot.first_record(stream.id).number
            found[number] = ArrivedRecord(
                record.id,
                format_time(record.arrival),
                stream.context.topic if stream.format else stream.name,
                (decoding and decoding.decoder.partition("/")[0]) or None,
                _beginning(next(snapshot.raw(first), b""), hide),
                [*map(_shown, gave)],
                decoding and _cause(stream, decoding, number, later, has_readings=bool(gave)),
            )
    return [found[number] for number in shown if number in found]


def _shown(reading: RecordReading) -> ShownReading:
    track, time, value, unit = reading
    return ShownReading(track.device, track.channel, format_time(time), value, unit)


def _beginning(data: bytes, hide: Callable[[str], str]) -> str:
    if b"\0" in data[:_SHOWN_BYTES]:
        return data[:32].hex(" ") + " …" * (len(data) > 32)
    text = hide(data[: 4 * _SHOWN_BYTES].decode(errors="backslashreplace")).strip()
    shown = "\n".join(text[:_SHOWN_BYTES].splitlines()[:_SHOWN_LINES])
    return shown + " …" * (len(shown.split()) < len(text.split()) or len(text) > _SHOWN_BYTES)


def _cause(
    stream: Stream, decoding: Decoding, record: int, later: int, *, has_readings: bool
) -> ErrorDetails | None:
    """Tells why a record gave nothing. `later` is how many of its stream's have come since."""
    state = StreamState(**decoding.progress)
    rejects = state.all_rejects()
    if decoding.error:
        return None if has_readings else error_of(decoding)
    if not stream.format:
        commonest = max(rejects, key=lambda cause: rejects[cause][0], default=None)
        return state.reject(commonest) if commonest else None
    if has_readings or record > decoding.through_record:
        return None
    if stream.format == UNDECODED:
        return _KEPT_ONLY
    # Only the first places of each cause are kept, and the last cause.
    for cause, (_, positions) in rejects.items():
        if decoding.through_record == stream.last_record and state.positions - later in positions:
            return state.reject(cause)
    is_since_reading = record > (state.last_reading or 0)
    if state.last_reject and (is_since_reading or record == state.last_refused):
        return state.reject(state.last_reject) if record <= state.last_refused else _NOTHING
    return _NOTHING if is_since_reading else None
