"""Logs that give a time on one line, and names with their values on the lines below it."""

import re
from contextlib import suppress

from upriver.decode.decoder import Output
from upriver.decode.lines import without_padding
from upriver.decode.message_parts import BadMessage
from upriver.decode.named_columns import Faults, Tables
from upriver.decode.pairs import NameValueLog, after_time, is_plainly_pairs
from upriver.decode.table import dates
from upriver.decode.table.time_names import PLAIN_TIME_NAME
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings

Moment = tuple[str, str]
"""The latest date or whole time, and any time of day that stood on a line of its own."""

_JUDGED_BYTES, _FEWEST_TIMES = 2**11, 3
_LABELLED = re.compile(r"([^=:]{2,20}?) *[=:] *(.{4,44})")
_CLOCK_AFTER_DATE = re.compile(r"[ T]\d\d?:.*")
_RULE = " \t-=*_#~"  # the signs of a line that is only drawn
_DRAWN = re.compile(r"^[-=*_~]{2,}|(?<![-=*_~])[-=*_~]{4,}$| [-=*_~]{3}$")
_STARTS_WITH_TIME = re.compile(rb"[\s\-=*_#~\[]*(\d|(?i:date|time)[ \w]{0,8}[=:])")


class Paragraphs(NameValueLog):
    """Reads each line of names and values at the time that last stood above it."""

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        self._moment: Moment = (*state["moment"],) if state else ("", "")

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        start = without_padding(head[:_JUDGED_BYTES])
        if not _STARTS_WITH_TIME.match(start) or not re.search(rb"[\r\n] *[A-Za-z].*[=:]", start):
            return False
        lines = [line for line in start.decode("latin_1").splitlines()[:-1] if line.strip(_RULE)]
        timed = _with_times("\n".join([*lines, ""]), ("", ""))[0].split("\n")[:-1]
        rows = [*filter(None, timed)]
        # Values above the first time would show that each time follows its values.
        if not rows or timed[0] or len(lines) - len(rows) < _FEWEST_TIMES:
            return False
        return 10 * sum(map(is_plainly_pairs, rows)) >= 7 * len(rows)

    @classmethod
    def tables(cls, first: int, text: str, settings: FormatSettings, faults: Faults) -> Tables:
        return super().tables(first, _with_times(text, ("", ""))[0], settings, faults)

    def read(self, first: int, text: str) -> Output:
        text, self._moment = _with_times(text, self._moment)
        return super().read(first, text)

    def state(self) -> Json:
        return super().state() | {"moment": self._moment}


def _with_times(text: str, moment: Moment) -> tuple[str, Moment]:
    """Moves each time to the start of the lines below it. Returns the last time too."""
    lines = []
    for line in text.split("\n")[:-1]:
        time, rest = _time_in(_DRAWN.sub("", line).strip())
        if dates.is_clock(time):
            moment = (_CLOCK_AFTER_DATE.sub("", moment[0]), time)
        elif time:
            moment = (time, "" if ":" in time or not dates.is_date(time) else moment[1])
        if not rest:
            lines.append("")
        elif re.match(r"\W*\d", rest):  # A time that cannot be read dates nothing after it.
            moment = ("", "")
            lines.append(line)
        else:
            lines.append(line if line[0] == "#" else f"{' '.join(filter(None, moment))} {rest}")
    return "\n".join([*lines, ""]), moment


def _time_in(line: str) -> tuple[str, str]:
    """Returns any time with which a line starts, or that is its one value, and the rest."""
    if (labelled := _LABELLED.fullmatch(line)) and PLAIN_TIME_NAME.fullmatch(labelled[1]):
        time, rest = after_time(labelled[2])
        if time or len(labelled[1]) > 2:  # `T: 21.5` is a temperature.
            return time, rest
    with suppress(BadMessage):
        return after_time(line)
    return "", line
