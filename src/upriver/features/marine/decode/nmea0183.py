"""NMEA 0183: finds the sentences in a line, checks them, and gives their values a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice

from upriver.decode.checksums import LONGEST_SENTENCE, are_regular, checksum
from upriver.decode.decoder import Content, Output, Survey
from upriver.decode.message_parts import (
    BYTE_ORDER_MARK,
    BadMessage,
    ReadingBatch,
    gc_paused,
    mostly,
    rfc3339,
)
from upriver.features.marine.decode import nmea2000, signalk
from upriver.features.marine.decode.ais import read_ais
from upriver.features.marine.decode.dsc import read_dsc
from upriver.features.marine.decode.false_times import judge, without_false_start
from upriver.features.marine.decode.fields import Fields, Sentence
from upriver.features.marine.decode.log_clock import (
    DATED,
    GROUP,
    SERVER_LOG,
    STAMP,
    MessageClock,
    Moment,
    epoch_time,
    survey_times,
    whole_lines,
)
from upriver.features.marine.decode.paths import Pairs, PathDecoder, unit_of
from upriver.features.marine.decode.satellites import read_gsv
from upriver.features.marine.decode.seatalk import read_seatalk
from upriver.features.marine.decode.sentences import SENTENCES
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.readings import Repeats, Track

DeferredRead = Callable[[Json, int], Pairs]
"""Reads a sentence that needs the decoder's memory or the time."""

ParsedSentence = tuple[Pairs, Moment | None, DeferredRead | str | None]
"""A sentence's values, the time that it states, and either the rest of its reading or its fault."""

# Sentences that need the decoder's memory, each with its number of fields when it is whole.
_DEFERRED: dict[bytes, tuple[int, Callable[[str, Fields, Json, int], Pairs]]] = {
    b"GSV": (3, read_gsv),
    b"DSC": (9, read_dsc),
    b"ALK": (3, read_seatalk),
    b"PSMDST": (3, read_seatalk),
}
_FALSE_TIME = "a time that the lines around it contradict, and that was not used"
_AIS = (b"VDM", b"VDO")
_PADDING = [b""] * 20
_ADDRESS = re.compile(rb"[A-Z0-9]{3,10}")
_START = re.compile(rb"[$!][A-Z0-9]{4,10}[,*]")
_ENDING = re.compile(rb"([^*]*)(?:\*([0-9A-Fa-f]{0,2})(.*))?", re.S)
_TAG_BLOCK = re.compile(rb"\\([^\\*]*)(?:\*([0-9A-Fa-f]{1,2}))?\\")
_EPOCH = rb"[12]\d{9}(?:\d{3})?(?:\.\d+)?"
_STAMP_BEFORE = re.compile(
    rb"[\[(]?(?:(%b)|(\d{4}-\d\d-\d\d[T ][\d:.]{8,18}(?:Z|[+-]\d\d:?\d\d)))[\])]?[ \t,;:]*" % _EPOCH
)
_STAMP_AFTER = re.compile(rb"[,; \t](%b)\s*$" % _EPOCH)
_LOG_LINE = re.compile(rb"(?:\\[^\\]*\\|NMEA,|[\d\s:.TZ+/\[\]();,-])*+[$!][A-Z0-9]{4,10},")
_DATED_SENTENCE = re.compile(rb"\$([A-Z]{2}(?:RMC|ZDA),[^*$]{0,100})\*([0-9A-Fa-f]{2})")
_NO_FIX = re.compile(rb"..RMC(,[^,]*){11},[NSM]")  # the modes: invalid, simulated and typed in
_MAY_TELL_TIME = re.compile(rb"^[^$!]|RMC|ZDA|GGA|GLL|GNS|\d{10}\s*$|\\")


class _Tracks(dict[str, Track]):
    """One talker's tracks by path, made once."""

    def __init__(self, talker: str) -> None:
        self.talker = talker

    def __missing__(self, path: str) -> Track:
        if len(self) > 1000:
            self.clear()
        track = self[path] = Track("", path, self.talker)
        return track


@lru_cache(1024)
def _look_up(address: bytes) -> tuple[Sentence | None, _Tracks, bytes]:
    """Returns a sentence's entry in the table, its talker's tracks, and its type."""
    if not _ADDRESS.fullmatch(address):
        return None, _Tracks(""), b""
    talker, kind = ("P", address) if address[:1] == b"P" else (address[:2].decode(), address[2:])
    return SENTENCES.get(kind), _Tracks(talker), kind


def _sentence(body: bytes, checked: bool = True, station: str = "") -> ParsedSentence:
    fields = body.split(b",")
    sentence, tracks, kind = _look_up(fields.pop(0))
    if sentence is None:
        return (), None, _deferred_read(kind, tracks.talker, fields, checked, station)
    width, read, status, clock = sentence
    if not checked and len(fields) < width:
        return (), None, "a sentence that is cut short"
    fields += _PADDING
    try:
        moment = clock(fields) if clock else None
        pairs = []
        for path, value in read(fields):  # Before Python 3.12 a comprehension costs a call.
            if value is not None:
                pairs.append((tracks[path], value))
    except (ValueError, KeyError):
        return (), None, f"an unreadable field in {kind.decode()}"
    for at in status:
        if fields[at] == b"V" and pairs:
            return (), moment, f"{kind.decode()} marked invalid by its sender"
    return pairs, moment, None


def _deferred_read(
    kind: bytes, talker: str, fields: Fields, checked: bool, station: str
) -> DeferredRead | str | None:
    """Returns the reader of a sentence that needs memory, or why it cannot be read."""
    if not kind:
        return "not an NMEA 0183 sentence"
    if not any(fields):
        return None
    if kind in _AIS:
        if len(fields) < 6:
            return "a sentence that is cut short"
        return partial(read_ais, talker, fields, own=kind == b"VDO", station=station)
    if kind not in _DEFERRED:
        return f"{kind.decode()} sentences are not decoded"
    width, read = _DEFERRED[kind]
    if not checked and len(fields) < width:
        return "a sentence that is cut short"
    return partial(read, talker, fields)


def _parse_all(lines: Sequence[bytes]) -> dict[bytes, Sequence[ParsedSentence]]:
    """Parses each distinct line once, since instruments repeat themselves."""
    distinct = list(dict.fromkeys(lines))
    return {
        line: (_sentence(line[1:-3]),) if regular else _parse(line)
        for line, regular in zip(distinct, are_regular(distinct), strict=True)
    }


def _parse(line: bytes) -> Sequence[ParsedSentence]:
    found: list[ParsedSentence] = []
    for part in line.splitlines():  # A datagram may hold several lines.
        try:
            found += _parse_irregular(part.removeprefix(BYTE_ORDER_MARK).strip(b" \t\0\x1a"))
        except BadMessage as fault:
            found.append(((), None, str(fault)))
    # A garbled line counts once, however many pieces it falls into.
    faults = [parsed for parsed in found if isinstance(parsed[2], str) and not parsed[1]]
    return [parsed for parsed in found if parsed[1] or not isinstance(parsed[2], str)] + faults[:1]


def _parse_irregular(line: bytes) -> Iterator[ParsedSentence]:
    """Parses a line with several sentences, other text, or a doubtful checksum."""
    if not line or line.startswith(b"#"):
        return
    stamp: Moment | None = None
    if logged := SERVER_LOG.match(line):
        stamp, line = (epoch_time(logged[1]), STAMP, ""), line[logged.end() :]
        if logged[2] == b"A":
            yield (), stamp, partial(nmea2000.read_line, line)
            return
        if logged[2] == b"I":
            yield from (
                (pairs, own_time or stamp, None) for own_time, pairs in signalk.updates(line, {})
            )
            return
    starts = [start.start() for start in _START.finditer(line)]
    if not starts:
        raise BadMessage("not an NMEA 0183 sentence")
    tagged, station = _preamble(line[: starts[0]])
    stamp = tagged if tagged and (tagged[1] is STAMP or not stamp) else stamp
    for start, stop in zip(starts, [*starts[1:], len(line)], strict=True):
        ending = _ENDING.fullmatch(line, start + 1, stop)
        assert ending  # The pattern fits anything.
        body, stated, rest = ending.groups()
        if rest and not stamp and (after := _STAMP_AFTER.search(rest[-32:])):
            stamp = epoch_time(after[1]), STAMP, ""
        if len(body) > LONGEST_SENTENCE:
            yield (), stamp, f"a sentence longer than the limit of {LONGEST_SENTENCE} bytes"
        elif stated and int(stated, 16) != checksum(body):
            yield (), stamp, "a wrong checksum"
        elif not stated and (rest or len(starts) > 1):
            yield (), stamp, "a sentence that is cut short"
        else:
            trimmed = (
                b",".join(field.strip() for field in body.split(b",")) if b" " in body else body
            )
            pairs, moment, deferred = _sentence(trimmed, bool(stated), station)
            yield pairs, stamp or moment, deferred


def _preamble(text: bytes) -> tuple[Moment | None, str]:
    """Reads the time and the receiving station from tag blocks or a logger's own stamp."""
    tags: dict[bytes, bytes] = {}
    for block in _TAG_BLOCK.finditer(text[:LONGEST_SENTENCE]):
        if block[2] and int(block[2], 16) != checksum(block[1]):
            raise BadMessage("a wrong checksum in a tag block")
        tags.update(tag.partition(b":")[::2] for tag in block[1].split(b","))
    group = tags.get(b"g", b"").rpartition(b"-")[2][:16].decode("latin_1")
    # Only a group's first line need name the station.
    station = group or tags.get(b"s", b"")[:32].decode("latin_1")
    if re.fullmatch(rb"\d{9,13}(\.\d+)?", tags.get(b"c", b"")):
        return (epoch_time(tags[b"c"]), STAMP, group), station
    if before := _STAMP_BEFORE.match(text):
        return (
            epoch_time(before[1]) if before[1] else rfc3339(before[2].decode()),
            STAMP,
            "",
        ), station
    return ((0, GROUP, group) if group and tags[b"g"][:2] != b"1-" else None), station


def _moments(content: Content) -> Iterator[Moment]:
    candidates = filter(_MAY_TELL_TIME.search, whole_lines(content))
    while lines := list(islice(candidates, 256)):
        parsed = _parse_all(lines)
        yield from (moment for line in lines for _, moment, _ in parsed[line] if moment)


class Nmea0183(PathDecoder):
    """The format `nmea0183`."""

    version = 2
    repeats = Repeats.SEVERAL
    _is_ending = False
    one_of_several = True

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        """Looks for a known sentence, since some loggers write their tables as sentences."""
        if not mostly(head, lambda line: _LOG_LINE.match(line) or _is_server_log(line)):
            return False
        kinds = {_look_up(start[0][1:-1])[2] for start in _START.finditer(head)}
        return bool(kinds & {*SENTENCES, *_DEFERRED, *_AIS} or SERVER_LOG.search(head))

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        moments, is_judged = without_false_start(_moments(content))
        layout, settled = survey_times(moments, settings)
        return Survey(layout, settled and is_judged)

    @staticmethod
    def gps_times(messages: Sequence[bytes]) -> Iterator[tuple[int, int | None]]:
        for place, message in enumerate(messages):
            for sentence in _DATED_SENTENCE.finditer(message):
                body = sentence[1]
                if int(sentence[2], 16) == checksum(body):
                    moment = _sentence(body)[1]
                    is_fix = moment and moment[1] is DATED and not _NO_FIX.match(body)
                    yield place, moment[0] if moment and is_fix else None

    def finish(self) -> Output:
        yield from super().finish()
        if "held" in self.memory:
            self._is_ending = True
            yield from self.read([], 0, None)

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        clock = MessageClock(self.layout, self.memory, self.settings, self.arrival)
        with gc_paused():  # until the readings are arrays, and their tuples are gone
            output = [*self._read(messages, first, arrivals, clock).output()]
        return clock.flagged(iter(output))

    def _read(
        self,
        messages: Sequence[bytes],
        first: int,
        arrivals: Sequence[int] | None,
        clock: MessageClock,
    ) -> ReadingBatch:
        batch = ReadingBatch()
        if arrivals is None and "held" in self.memory:
            first, held = self.memory.pop("held")
            messages = [*(line.encode("latin_1") for line in held), *messages]
        parsed, append, now = _parse_all(messages), batch.rows.append, clock.now
        lines = [*map(parsed.__getitem__, messages)]
        if arrivals is None:
            self._settle_leaps(lines, messages, first, batch)
        for position, sentences in enumerate(lines, first):
            for pairs, moment, deferred in sentences:
                if arrivals is not None:
                    now = arrivals[position - first]
                    if moment:
                        now = clock.stamp(moment, now)
                elif moment:
                    now = clock.advance(moment, position)
                if deferred:
                    pairs = self._run_deferred(deferred, now, batch, position)
                for track, value in pairs:
                    append((position, now, track, value))
        return batch

    def _settle_leaps(
        self,
        lines: list[Sequence[ParsedSentence]],
        messages: Sequence[bytes],
        first: int,
        batch: ReadingBatch,
    ) -> None:
        """Drops a file's false times, dates the ends of silences, and holds back what is open."""
        stated = [(n, moment) for n, line in enumerate(lines) for _, moment, _ in line if moment]
        now = self.memory.get("believed", self.layout.get("first"))
        verdicts = judge(stated, len(lines), now, is_last=self._is_ending)
        self.memory["believed"] = verdicts.now
        if (stop := verdicts.undecided) is not None:
            held = [line.decode("latin_1") for line in messages[stop:]]
            self.memory["held"] = [first + stop, held]
            del lines[stop:]
        for index, is_all_false in verdicts.false.items():
            if index < len(lines):
                batch.reject(first + index, _FALSE_TIME)
                kept = (each for each in lines[index] if not (is_all_false and each[1]))
                lines[index] = [(pairs, None, deferred) for pairs, _, deferred in kept]
        for index, time in verdicts.dated.items():
            if index < len(lines) and not self.settings.accepts("times_go_back"):
                dated = time, DATED, ""
                lines[index] = [(pairs, own and dated, rest) for pairs, own, rest in lines[index]]

    def _run_deferred(
        self, deferred: DeferredRead | str, now: int, batch: ReadingBatch, position: int
    ) -> Pairs:
        if isinstance(deferred, str):
            batch.reject(position, deferred)
            return ()
        try:
            return deferred(self.memory, now)
        except BadMessage as fault:
            batch.reject(position, fault)
        except (ValueError, IndexError):
            batch.reject(position, "an unreadable field")
        return ()

    def unit(self, channel: str) -> str | None:
        return unit_of(channel)


def _is_server_log(line: bytes) -> bool:
    logged = SERVER_LOG.match(line)
    if logged is None:
        return False
    kind, rest = logged[2], line[logged.end() :]
    return bool(
        _LOG_LINE.match(rest)
        or (kind, rest[:1]) == (b"I", b"{")
        or (kind == b"A" and rest.count(b",") > 6)
    )
