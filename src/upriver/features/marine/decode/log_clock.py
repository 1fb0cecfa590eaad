"""Works out when each line of a log was written, where only some lines state a time."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

import numpy as np

from upriver.decode.columns import Columns
from upriver.decode.decoder import Content, Output, Survey
from upriver.decode.lines import LONGEST_LINE
from upriver.decode.message_parts import in_range, make_room, with_words
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import ErrorDetails, InputError
from upriver.model.rows import Column
from upriver.model.times import DAY, EARLIEST, HOUR, LATEST, MINUTE, SECOND

# With `start_date` at hand, the search for the log's own date ends after this many times.
_DATE_SEARCH = 1000
_UNCERTAIN = "uncertain time"  # as a source's own words, which flag a reading and qualify it

SERVER_LOG = re.compile(rb"(\d{13});([\w-]{1,32});")
"""How signalk-server starts each line of its raw log: epoch milliseconds, and a kind."""


class TimeKind(Enum):
    """The way in which a message states its time."""

    STAMP = auto()  # A full time, put on it by whoever received it.
    GROUP = auto()  # That of an earlier line of its group.
    DATED = auto()  # A full time, from the instrument.
    TIME_OF_DAY = auto()
    DOUBTFUL = auto()  # A time of day from a receiver without a fix, whose clock may be unset.
    ELAPSED = auto()  # The time since a gateway was switched on.


STAMP, GROUP, DATED, TIME_OF_DAY, DOUBTFUL, ELAPSED = TimeKind

Moment = tuple[int, TimeKind, str]
"""A time, its kind, and the group of lines that shares it."""


def epoch_time(digits: bytes) -> int:
    """Reads Unix time: seconds with an optional fraction or, from 13 digits, milliseconds."""
    whole, _, fraction = digits.partition(b".")
    time = int(whole) * SECOND + int(fraction[:9].ljust(9, b"0"))
    return in_range(time // 1000 if len(whole) > 12 else time)


def without_server_prefix(line: bytes) -> tuple[Moment | None, bytes]:
    if prefix := SERVER_LOG.match(line):
        return (epoch_time(prefix[1]), STAMP, ""), line[prefix.end() :]
    return None, line


def nearest_day(time_of_day: int, now: int) -> int:
    """Returns the instant nearest to `now` that has this time of day."""
    return now + (time_of_day - now + DAY // 2) % DAY - DAY // 2


def assumed_pause(memory: Json, settings: FormatSettings) -> ErrorDetails | None:
    """Says so if a log ends with readings whose times are uncertain."""
    if "is_uncertain" not in memory or settings.accepts("unknown_pause"):
        return None
    return ErrorDetails(
        "the log does not show how long it paused, so the readings after that are suspect",
        "unknown_pause",
        setting="accept",
        choices=["unknown_pause"],
        advice="if their times are right, give {choices}",
    )


class MessageClock:
    """Follows the times that a file's lines state. A log with none may take `arrival`.

    Where a log's clock runs back, time passed that the log does not show. The clock takes the
    shortest pause that fits, and the readings are uncertain until a line has a full time.
    """

    def __init__(self, layout: Json, memory: Json, settings: FormatSettings, arrival: int) -> None:
        self._memory, self._settings = memory, settings
        known = memory.get("now", layout.get("first"))
        self.now: int = arrival if known is None else known
        self._is_set = known is not None
        self.is_uncertain = "is_uncertain" in memory
        # The positions at which the times become uncertain and certain again, in turn.
        self._turns = [0] if self.is_uncertain else []

    def time_of(self, moment: Moment | None, position: int, arrival: int | None) -> int:
        """Returns the time of the next message. Only a live message has an arrival."""
        if arrival is None:
            return self.advance(moment, position) if moment else self.now
        return self.stamp(moment, arrival) if moment else arrival

    def advance(self, moment: Moment, position: int) -> int:
        """Moves the clock to the time that a line states, if it is believable."""
        time, kind, _ = moment
        if kind is TIME_OF_DAY:
            time = nearest_day(time, self.now)
            if abs(time - self.now) > MINUTE and not self._settings.accepts("times_go_back"):
                time = self._after_leap(time, position)
        elif kind is DOUBTFUL:
            time = nearest_day(time, self.now)
            if not (self._is_set and 0 <= time - self.now <= HOUR):
                return self.now
        elif kind is ELAPSED:
            before, self._memory["elapsed"] = self._memory.get("elapsed", time), time
            if time < before - SECOND:  # The gateway has restarted.
                before = 0
                self._set_uncertain(True, position)
            time = self.now + time - before
        elif kind is not DATED:
            time = self.stamp(moment, self.now)
        if self.is_uncertain and kind in (DATED, STAMP):
            self._set_uncertain(False, position)
            self._memory.pop("leap", None)
        if EARLIEST <= time < LATEST and (self._is_set or kind is not GROUP):
            self.now = self._memory["now"] = time
            self._is_set = True
        return self.now

    def flagged(self, output: Output) -> Output:
        """Flags the readings whose times are uncertain, once this clock has dated them all."""
        if not self._turns or self._settings.accepts("unknown_pause"):
            return output
        return with_words(output, _UNCERTAIN, self._are_uncertain)

    def _are_uncertain(self, readings: Columns) -> Column:
        turns_so_far = np.searchsorted(self._turns, readings.position, "right")
        return np.remainder(turns_so_far, 2).astype(np.bool_)

    def _after_leap(self, time: int, position: int) -> int:
        """Puts a time of day that is far from the last one on its day."""
        if leap := self._memory.pop("leap", None):
            left, reached, was_uncertain = leap
            resumed = nearest_day(time % DAY, left)
            if abs(self.now - reached) < MINUTE and abs(resumed - left) <= MINUTE:
                self._set_uncertain(was_uncertain, position)  # The last leap was to a false time.
                return int(resumed)
        was_uncertain = self.is_uncertain
        if time < self.now:
            self._set_uncertain(True, position)
            time += DAY * (self.now - time > HOUR)
        self._memory["leap"] = [self.now, time, was_uncertain]
        return time

    def _set_uncertain(self, is_uncertain: bool, position: int) -> None:
        if is_uncertain == self.is_uncertain:
            return
        self.is_uncertain = is_uncertain
        self._turns.append(position)
        if is_uncertain:
            self._memory["is_uncertain"] = True
        else:
            del self._memory["is_uncertain"]

    def stamp(self, moment: Moment, otherwise: int) -> int:
        """Returns the time at which a message says it was received, or `otherwise`."""
        time, kind, group = moment
        if kind is GROUP:
            return int(self._memory.get("groups", {}).get(group, [otherwise])[0])
        if kind is not STAMP:
            return otherwise
        if group:
            groups = self._memory.setdefault("groups", {})
            make_room(groups, 32)
            groups[group] = [time]
        return time


def whole_lines(content: Content) -> Iterator[bytes]:
    rest = b""
    for data in content.read():
        lines = (rest + data).splitlines(keepends=True)
        rest = lines.pop()[: LONGEST_LINE + 1] if lines else b""
        yield from (line.rstrip(b"\r\n") for line in lines if len(line) <= LONGEST_LINE)
    if len(rest) <= LONGEST_LINE:
        yield rest.rstrip(b"\r\n")


def survey_times(moments: Iterable[Moment], settings: FormatSettings) -> Survey:
    """Finds a log's first time, dated by the first date that follows or else by the settings."""
    stated_times = (moment for moment in moments if moment[1] not in (GROUP, DOUBTFUL))
    start = None if settings.start_date is None else settings.start_date // DAY * DAY
    first: int | None = None
    clock = MessageClock({}, {}, settings, 0)  # It counts from the log's first midnight.
    for count, (time, kind, _) in enumerate(stated_times):
        if kind is ELAPSED:
            break
        if kind is not TIME_OF_DAY:
            if first is not None:
                time -= clock.advance((time % DAY, TIME_OF_DAY, ""), count) - first
            # The stream's last line may be cut short, so it settles nothing.
            return Survey({"first": time}, settled=next(stated_times, None) is not None)
        if first is None:
            first = clock.now = time
        clock.advance((time, kind, ""), count)
        if start is not None and count > _DATE_SEARCH:
            return Survey({"first": start + first}, settled=True)
    if first is None:
        return Survey({"first": _given_start(settings)}, settled=False)
    if start is None:
        raise InputError(
            "the log has times but no date",
            code="no_date",
            advice="give its first day, in UTC, with {start}",
            setting="start",
        )
    return Survey({"first": start + first}, settled=False)


def _given_start(settings: FormatSettings) -> int | None:
    """Returns the time for a log that tells none. None stands for that of its arrival."""
    if settings.accepts("arrival_time"):
        return None
    if settings.start_date is None:
        raise InputError(
            "the log has no date or time of day",
            code="no_date",
            advice="give its first line's, in UTC, with {start}; if it is fetched as it is "
            "written, give {accept:arrival_time}",
            setting="start",
        )
    return settings.start_date
