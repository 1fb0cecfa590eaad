"""Formats that are a series of messages. Live, each is a record; in a file, each is a line."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from upriver.decode.decoder import Content, Decoder, Output, Rejects
from upriver.decode.lines import LONGEST_LINE, TOO_LONG, UNFINISHED, UNFINISHED_ROW
from upriver.decode.table import last_line
from upriver.decode.table.last_line import RECENT_LINES
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.readings import Track


class Provenance(NamedTuple):
    """The raw record that another program made a reading of."""

    record: str
    track: Track  # as the message has it
    time: int | None  # None if the message has no stamp

    def is_of(self, track: Track, time: int) -> bool:
        """Tells whether it is about a stored reading, whose source starts with a collector."""
        device, channel, source = self.track
        is_track = device in ("", track.device) and channel == track.channel
        return is_track and track.source.endswith(source) and self.time in (None, time)


class _Outline(NamedTuple):
    """Enough of a line to tell whether it is the beginning of one like those before it."""

    first: str
    fields: int
    last: str

    def seems_cut(self, recent: Sequence["_Outline"]) -> bool:
        alike = [each for each in recent if each.first == self.first]
        ends = [each.last for each in alike]
        if not alike or len(self.last) in map(len, ends):
            return False
        is_short = all(self.fields < each.fields for each in alike)
        return is_short or last_line.seems_cut(self.last, ends)


def _outline(line: bytes) -> _Outline:
    fields = re.split(b"[ ,&=]", line[:LONGEST_LINE].strip())
    first, last = (field[:40].decode("latin_1") for field in (fields[0], fields[-1]))
    return _Outline(first, len(fields), last)


_CLOSED = re.compile(rb"(\r|}|\*[0-9A-Fa-f]{2})$")  # by a return, as JSON, or by a checksum


class MessageDecoder(Decoder):
    """The base of formats that are read one message at a time."""

    may_use_arrival = True
    has_provenances: ClassVar[bool] = False  # whether a message can name its raw record

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        state = state or {"position": 1, "pending": "", "memory": {}}
        self._position: int = state["position"]
        self._recent = [_Outline(*each) for each in state.get("recent", ())]
        self._pending: bytes = state["pending"].encode("latin_1")
        # What one message leaves for later ones, as JSON. It must stay small, so anything that
        # can pile up expires by the messages' own times.
        self.memory: Json = state["memory"]

    @abstractmethod
    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        """Yields Readings and Rejects. The messages have the positions `first`, `first + 1`...

        `arrivals` are their times of arrival, or None for a file's lines, which carry their own
        times or else take `self.arrival`. A bad message costs only itself.
        """

    def receive(self, messages: Sequence[bytes], arrivals: Sequence[int]) -> Output:
        """Reads live messages, given their times of arrival."""
        first, self._position = self._position, self._position + len(messages)
        return self.read(messages, first, arrivals)

    def feed(self, data: bytes) -> Output:
        lines, rest = _split(self._pending + data)
        self._pending = rest[: LONGEST_LINE + 1]
        first, self._position = self._position, self._position + len(lines)
        self._recent = [*self._recent, *map(_outline, lines[-RECENT_LINES:])][-RECENT_LINES:]
        for start in range(0, len(lines), 2**16):
            part = lines[start : start + 2**16]
            if max(map(len, part)) > LONGEST_LINE:
                long = [n for n, line in enumerate(part, first + start) if len(line) > LONGEST_LINE]
                yield Rejects(TOO_LONG, long)
                part = [line if len(line) <= LONGEST_LINE else b"" for line in part]
            yield from self.read(part, first + start, None)

    def state(self) -> Json:
        pending = self._pending.decode("latin_1")
        recent = {"recent": self._recent} if self._recent else {}
        return {"position": self._position, "pending": pending, "memory": self.memory, **recent}

    def finish(self) -> Output:
        # A file of one message is seldom given a line ending.
        is_open = self._position > 1 and not _CLOSED.search(self._pending[-8:])
        may_wait = is_open and bool(self._pending.strip())
        may_wait = may_wait and not self.settings.accepts("unfinished_line")
        if may_wait and self.may_continue:
            yield Rejects(UNFINISHED, [self._position])
        elif may_wait and _outline(self._pending).seems_cut(self._recent):
            yield Rejects(UNFINISHED_ROW, [self._position])
        elif self._pending:
            yield from self.feed(b"\n")

    def excerpt(self, content: Content, position: int) -> str:
        rest = b""
        for data in content.read():
            lines, rest = _split(rest + data)
            if position <= len(lines):
                return self.show(lines[position - 1])
            position -= len(lines)
        return self.show(rest.rstrip(b"\r"))

    @staticmethod
    def provenances(message: bytes, record: str) -> Iterable[Provenance]:
        """Returns a message's provenances that name this record's UUID, or with "" all."""
        return ()

    @staticmethod
    def gps_times(messages: Sequence[bytes]) -> Iterable[tuple[int, int | None]]:
        """Returns the places of the live messages that hold a GPS receiver's time, with that time.

        It is None where the receiver says that it has no fix.
        """
        return ()

    def show(self, message: bytes) -> str:
        """Returns a message as text for a person to read."""
        return message.decode(errors="replace")


def _split(data: bytes) -> tuple[list[bytes], bytes]:
    """Returns the whole lines and what is left. A last CR waits, since LF may follow."""
    end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
    return data[:end].splitlines(), data[end:]
