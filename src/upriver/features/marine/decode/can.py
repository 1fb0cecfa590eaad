"""Decodes CAN frames with the DBC text and the signal map of a `decode` rule."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from upriver.decode.decoder import Content, Output, Survey
from upriver.decode.message_parts import BadMessage, mostly
from upriver.features.marine.decode import frames
from upriver.features.marine.decode.frames import CanFrame
from upriver.features.marine.decode.log_clock import MessageClock, survey_times
from upriver.features.marine.decode.mapped import MappedBatch, mapped_unit
from upriver.features.marine.decode.paths import PathDecoder
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError, nearest
from upriver.model.extras import require_extra
from upriver.model.mappings import SignalMapping
from upriver.model.readings import Repeats, Track

_NO_DBC = "CAN frames need a decode rule with a `dbc_file`"
_WITHOUT_PRIORITY_AND_SENDER = 0x3FFFF00


class Dbc:
    """A parsed DBC file, which describes the signals in each kind of frame."""

    def __init__(self, text: str) -> None:
        require_extra("marine", "cantools")
        from cantools import database
        from cantools.database.errors import Error

        try:
            loaded: Any = database.load_string(text, "dbc", strict=False)
        except (Error, ValueError) as error:
            raise InputError(f"the DBC cannot be read: {str(error)[:200]}") from None
        self._errors = (Error, ValueError, KeyError)
        self.messages = loaded.messages
        self.units = {
            f"{m.name}.{s.name}": s.unit or None for m in self.messages for s in m.signals
        }
        self._by_id = {(m.frame_id, m.is_extended_frame): m for m in self.messages}
        self._by_pgn = {
            m.frame_id & _WITHOUT_PRIORITY_AND_SENDER: m
            for m in self.messages
            if m.protocol == "j1939"
        }

    def decode(self, frame: CanFrame) -> tuple[Any, dict[str, float]]:
        """Returns a frame's description and its scaled signals."""
        message = self._by_id.get((frame.id, frame.extended))
        if message is None and frame.extended:
            message = self._by_pgn.get(frame.id & _WITHOUT_PRIORITY_AND_SENDER)
        if message is None:
            raise BadMessage("a frame that the DBC does not describe")
        if message.length and not frame.data:
            raise BadMessage(f"a request for {message.name}, which holds no data")
        try:
            return message, message.decode(frame.data, decode_choices=False)
        except self._errors:
            raise BadMessage(f"a frame that does not fit {message.name}") from None


load_dbc = lru_cache(8)(Dbc)


def check_signals(dbc: str, signals: Sequence[SignalMapping]) -> None:
    """Refuses a DBC that cannot be read, or a mapping of a signal that is not in it."""
    known = load_dbc(dbc).units
    for name in (f"{mapping.message}.{mapping.signal}" for mapping in signals):
        if name not in known:
            raise InputError(f"the DBC has no signal {name!r}{nearest(name, known)}")


def _is_within(value: float, signal: Any) -> bool:
    low, high = signal.minimum, signal.maximum
    if low is None or high is None or low == high:
        return math.isfinite(value)
    # Scaling can put a value that is at a limit a rounding error beyond it.
    slack = 1e-9 * max(abs(low), abs(high))
    return bool(low - slack <= value <= high + slack)


class Can(PathDecoder):
    """The format `can`."""

    repeats = Repeats.SEVERAL
    one_of_several = True

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        self._mappings = settings.signals or ()
        self._dbc = load_dbc(settings.dbc) if settings.dbc else None
        if settings.dbc:
            check_signals(settings.dbc, self._mappings)
        self._mapped: defaultdict[str, list[int]] = defaultdict(list)
        for index, mapping in enumerate(self._mappings):
            self._mapped[f"{mapping.message}.{mapping.signal}"].append(index)

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return mostly(head, lambda line: line[:1] != b"{" and frames.frame_in(line))

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        if not settings.dbc:
            raise InputError(_NO_DBC)
        moments = frames.moments_in(content, lambda line: frames.parse_frame(line).moment)
        return survey_times(moments, settings)

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        clock = MessageClock(self.layout, self.memory, self.settings, self.arrival)

        def read_one(batch: MappedBatch, position: int, line: bytes, arrival: int | None) -> None:
            frame = frames.parse_frame(line)
            self._read_frame(batch, position, clock.time_of(frame.moment, position, arrival), frame)

        lines = [*map(frames.stripped, messages)]
        batch = MappedBatch(self._mappings)
        return clock.flagged(batch.read_each(read_one, lines, first, arrivals))

    def _read_frame(self, batch: MappedBatch, position: int, now: int, frame: CanFrame) -> None:
        if self._dbc is None:
            raise BadMessage(_NO_DBC)
        message, values = self._dbc.decode(frame)
        source = str(frame.sender) if message.protocol == "j1939" else ""
        for signal, value in values.items():
            name = f"{message.name}.{signal}"
            if self._mappings and name not in self._mapped:
                continue
            if not _is_within(value, message.get_signal_by_name(signal)):
                batch.reject(position, f"{name} outside its range in the DBC")
            elif self._mappings:
                for index in self._mapped[name]:
                    batch.add(index, position, now, source, [value])
            else:
                batch.rows.append((position, now, Track("", name, source), float(value)))

    def unit(self, channel: str) -> str | None:
        if self._mappings or self._dbc is None:
            return mapped_unit(self._mappings, channel)
        return self._dbc.units.get(channel)
