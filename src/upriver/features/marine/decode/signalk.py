"""Decodes Signal K deltas, which GOSK's mapped messages are too."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from upriver.decode.decoder import Content, Output, Survey
from upriver.decode.message_parts import (
    BadMessage,
    ReadingBatch,
    Value,
    as_name,
    as_text,
    as_value,
    flattened,
    mostly,
    parse_json,
    rfc3339,
)
from upriver.decode.messages import Provenance
from upriver.features.marine.decode.log_clock import (
    STAMP,
    MessageClock,
    Moment,
    survey_times,
    whole_lines,
    without_server_prefix,
)
from upriver.features.marine.decode.paths import Pairs, PathDecoder, unit_of
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.readings import Repeats, Track

_DELTA = re.compile(rb'\[?\s*\{.*?"updates"\s*:\s*\[\s*\{.*"(?:values|meta)"\s*:')
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NOT_A_DELTA = "not a Signal K delta"
_GPS_TIME = "navigation.datetime"
_INSTRUMENT = re.compile(r"\.([A-Z]{2}|[0-9]{1,3})$")  # a talker's id, or a bus address


def updates(message: bytes, memory: Json) -> list[tuple[Moment | None, Pairs]]:
    """Returns the time and the values of each update in a delta, or in an array of deltas."""
    found: list[tuple[Moment | None, Pairs]] = []
    for device, update, logged in _each_update(message, memory):
        stamp, source = update.get("timestamp"), _source(update)
        pairs = [(Track(device, path, source), value) for path, value in _values(update)]
        found.append(((rfc3339(stamp), STAMP, "") if stamp else logged, pairs))
    return found


def _each_update(message: bytes, memory: Json) -> Iterator[tuple[str, Json, Moment | None]]:
    """Yields each update with its device, and the time at which a server logged it."""
    logged, message = without_server_prefix(message)
    parsed = parse_json(message)
    for delta in _objects(parsed if isinstance(parsed, list) else [parsed]):
        if "updates" not in delta:
            _note_hello(delta, memory)
            continue
        context = delta.get("context") or "vessels.self"
        if not isinstance(context, str):
            raise BadMessage(_NOT_A_DELTA)
        device = "" if context in ("vessels.self", "self", memory.get("self")) else as_name(context)
        for update in _objects(delta["updates"]):
            yield device, update, logged


def _objects(items: object) -> list[Json]:
    if items is None:
        return []
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise BadMessage(_NOT_A_DELTA)
    return items


def _note_hello(message: Json, memory: Json) -> None:
    """Remembers which context a server's greeting calls its own vessel."""
    if "roles" not in message and "self" not in message:
        raise BadMessage(_NOT_A_DELTA)
    if isinstance(own := message.get("self"), str) and len(own) < 256:
        memory["self"] = as_text(own if own.startswith("vessels.") else f"vessels.{own}")


def _source(update: Json) -> str:
    if isinstance(named := update.get("$source"), str):
        return as_name(named)
    source = update.get("source")
    if not isinstance(source, dict):
        return as_name(source) if isinstance(source, str) else ""
    parts = (source.get("label"), source.get("talker") or source.get("src"))
    names = (str(part) for part in parts if isinstance(part, str | int))
    # GOSK puts its collector's URL in `src`, where others put a bus address.
    return as_name(".".join(name for name in names if name and "://" not in name))


def _is_from_an_instrument(update: Json) -> bool:
    """Tells an update that came over NMEA from a plugin's, which may give a computer's own time."""
    source = update.get("source")
    kind = str(source.get("type")) if isinstance(source, dict) else ""
    return kind.upper().startswith("NMEA") or bool(_INSTRUMENT.search(_source(update)))


def _values(update: Json) -> Iterator[tuple[str, Value]]:
    for entry in _objects(update.get("values")):
        path, value = entry.get("path"), entry.get("value")
        if path == "" and isinstance(value, dict):
            yield from flattened(value)
        elif path and isinstance(path, str):
            yield as_name(path), as_value(value)
        else:
            raise BadMessage("a Signal K value without a path")


class SignalK(PathDecoder):
    """The format `signalk`."""

    repeats = Repeats.SEVERAL
    has_provenances = True

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return mostly(head, lambda line: _DELTA.match(line[:4096]))

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        def moments() -> Iterator[Moment]:
            for line in whole_lines(content):
                with suppress(BadMessage):
                    yield from (moment for moment, _ in updates(line, {}) if moment)

        return survey_times(moments(), settings)

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        clock = MessageClock(self.layout, self.memory, self.settings, self.arrival)

        def read_one(
            batch: ReadingBatch, position: int, message: bytes, arrival: int | None
        ) -> None:
            for moment, pairs in updates(message, self.memory):
                now = clock.time_of(moment, position, arrival)
                batch.rows += [(position, now, track, value) for track, value in pairs]

        return ReadingBatch().read_each(read_one, messages, first, arrivals)

    @staticmethod
    def gps_times(messages: Sequence[bytes]) -> Iterator[tuple[int, int | None]]:
        for place, message in enumerate(messages):
            if _GPS_TIME.encode() not in message:
                continue
            with suppress(BadMessage):
                for _, update, _ in _each_update(message, {}):
                    for path, value in _values(update):
                        if path == _GPS_TIME and _is_from_an_instrument(update):
                            yield place, None if value is None else rfc3339(value)

    @staticmethod
    def provenances(message: bytes, record: str) -> Iterator[Provenance]:
        """Finds GOSK's `uuid` in each value or, in its later dialect, in the source."""
        if record.encode() not in message.lower():
            return
        with suppress(BadMessage):
            for device, update, _ in _each_update(message, {}):
                stamp, source = update.get("timestamp"), update.get("source")
                shared = source.get("uuid") if isinstance(source, dict) else None
                for entry in _objects(update.get("values")):
                    uuid = str(entry.get("uuid") or shared or "").lower()
                    if _UUID.fullmatch(uuid) and record in uuid:
                        for path, _value in _values({"values": [entry]}):
                            track = Track(device, path, _source(update))
                            yield Provenance(uuid, track, rfc3339(stamp) if stamp else None)

    def unit(self, channel: str) -> str | None:
        return unit_of(channel)
