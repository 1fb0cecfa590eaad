"""Logs in which each line has a time, and names beside their values: `temp=21.5, hum=40`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial

import polars as pl

from upriver.decode.decoder import Output, Rejects
from upriver.decode.json_fields import Fields
from upriver.decode.line_patterns import LINE, read_alike
from upriver.decode.lines import UNFINISHED_ROW, undecodable_lines, without_padding
from upriver.decode.message_parts import BadMessage, as_name
from upriver.decode.named_columns import CELLS_AT_ONCE, Faults, JsonLines, Tables, objects
from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import EPOCH
from upriver.decode.table.found import is_digits, looks_like_units
from upriver.decode.table.last_line import RECENT_LINES, is_plainly_whole, seems_cut
from upriver.decode.text_messages.forms import LONGEST_TEXT, cell, has_comma_in_number, pairs_in
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError

_JUDGED_BYTES, _JUDGED_LINES, _LONGEST_TIME = 2**13, 20, 44
_LINES_AT_ONCE = 2**16
_NOT_PAIRS = "not a line of names and values"
_PAIR = re.compile(r"([^\W\d][^=:]{0,47}?) *[=:] *(.*)")
_NUMBER_PAIR = re.compile(r"[^\W\d][\w)\]]* ?(=|:(?!\d\d:)) *[-+]?\d")
# Without a sign between a name and its number, only a separator shows where a pair ends.
_UNSIGNED_PAIR = re.compile(r"([^\W\d].{0,47}) +([-+]?\d[\d.,]*(?: ?[^\s\d]\S{0,8})?|(?i:nan))")
_UNSIGNED_PAIRS = re.compile(r"[a-z]\.? -?\d[\d.,]*+[^,;|\t\n-]{0,12}[,;|\t-] *[a-z]", re.I)
_DASH = re.compile(r" - | -(?=[^\W\d])")
_LAST_PAIR = re.compile(r"([^\s,;|=:]+) ?(?:=|:(?!\d\d\b)) *((?:[^=:]|:\d\d\b)*)$")
_LAST_UNSIGNED_PAIR = re.compile(r"([^\s,;|]+) +([-+]?\d[\d.,]*[^\d,;|]*)$")
# Most lines have this form, which is far quicker to tell.
_USUAL_PAIR = re.compile(r"([A-Za-z]\w{0,47})=([-.0-9]+)")
_ONES = str.maketrans("023456789", "1" * 9)
_BEFORE_CLOCK = re.compile(r"(?<=\d)[,;\t](?=\d\d?:)")
_AFTER_TIME = re.compile(r"[\s,;|\]]|: |$")
_LOG_LEVEL = re.compile(r"\[?(DEBUG|INFO|WARN(ING)?|ERROR)\]?[\s,;|:-]+")


class NameValueLog(JsonLines):
    """Reads each line as an object. Words before its pairs go into their names: `node1.temp`."""

    version = 1
    takes_older_files = False

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state and state["lines"])
        self._ends: list[list[str]] = state["ends"] if state else []  # of recent lines

    def feed(self, data: bytes) -> Output:
        first, text = self._lines.feed(data)
        recent = text.rsplit("\n", RECENT_LINES + 1)[-RECENT_LINES - 1 : -1]
        self._ends = [*self._ends, *map(_end, recent)][-RECENT_LINES:]
        yield from undecodable_lines(self, first, text)
        yield from self.read(first, text)

    def state(self) -> Json:
        return {"lines": super().state(), "ends": self._ends}

    def finish(self) -> Output:
        number, line = self._lines.rest()
        name, last = _end(line)
        earlier = [each for its_name, each in self._ends if its_name == name]
        if self.may_continue:
            is_whole = is_plainly_whole(last, earlier)
        else:
            is_whole = bool(earlier or not self._ends) and not seems_cut(last, earlier)
        if is_whole or not line.strip() or self.settings.accepts("unfinished_line"):
            yield from super().finish()
        else:
            yield Rejects(UNFINISHED_ROW, [number])

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        text = without_padding(head[:_JUDGED_BYTES]).decode("latin_1")
        if not (_NUMBER_PAIR.search(text) or _UNSIGNED_PAIRS.search(text)):
            return False
        lines = [line for line in re.split("[\r\n]+", text) if line.strip() and line[0] != "#"]
        fit = [*map(is_plainly_pairs, lines[:_JUDGED_LINES])]
        has_title = bool(lines) and not re.search("[,;|\t]", lines[0])  # which is no header
        return any(fit[: 1 + has_title]) and 3 * sum(fit) >= 2 * len(fit)

    @classmethod
    def tables(cls, first: int, text: str, settings: FormatSettings, faults: Faults) -> Tables:
        fields, lines = partial(cls.fields, settings=settings), text.split("\n")[:-1]
        for start in range(0, len(lines), _LINES_AT_ONCE):
            part = lines[start : start + _LINES_AT_ONCE]
            numbers = pl.int_range(first + start, first + start + len(part), eager=True)
            tables, rest = read_alike(pl.DataFrame({LINE: numbers, "text": part}), fields)
            others = objects(rest.iter_rows(), fields, faults)
            if not tables:
                yield from others
                continue
            tables += [cells.insert_column(0, its.alias(LINE)) for cells, its in others]
            if len(part) * len({n for table in tables for n in table.columns}) > 4 * CELLS_AT_ONCE:
                yield from objects(enumerate(part, first + start), fields, defaultdict(list))
                continue
            # Columns stand in the order in which the lines first name them.
            tables.sort(key=lambda table: table[0, 0])
            joined = pl.concat(tables, how="diagonal").sort(LINE)
            yield joined.drop(LINE), joined[LINE]

    @classmethod
    def fields(cls, line: str, settings: FormatSettings) -> Fields:
        if line.startswith("#"):
            return {}
        time, rest = after_time(line)
        fields, seen = {"time": time} if time else {}, Counter(["time"] if time else [])
        for name, text in _pairs(rest, settings.decimal):
            if text.strip("-.0123456789") and (written := numbers.unit_beside(text)):
                unit = cell(name, f"0 {written}").unit
                if unit or looks_like_units([written], is_below_names=True):
                    name, text = f"{name} ({unit or written})", text.removesuffix(written).strip()
            seen[name] += 1
            fields[as_name(name if seen[name] == 1 else f"{name} ({seen[name]})")] = text
        return fields


def _end(line: str) -> list[str]:
    """Returns the last word of a line's last name, and what follows it."""
    end = line[-200:].strip()
    match = _LAST_PAIR.search(end) or _LAST_UNSIGNED_PAIR.search(end)
    return [match[1], match[2]] if match else ["", ""]


def is_plainly_pairs(line: str) -> bool:
    """Tells whether a line has a time and a number, and each of its values a name of its own."""
    with suppress(BadMessage):
        time, rest = after_time(line)
        pairs = [*_pairs(rest, ",")]
        is_timed = time or any(dates.is_date(text) or EPOCH.fullmatch(text) for _, text in pairs)
        has_number = any(is_digits(text) or numbers.unit_beside(text) for _, text in pairs)
        has_list = any(re.search(r"\.\d*,|,\d+[.,]", text) for _, text in pairs)
        return bool(is_timed) and has_number and len(dict(pairs)) == len(pairs) and not has_list
    return False


def after_time(line: str) -> tuple[str, str]:
    """Returns any time with which a line starts, and the rest."""
    if len(line) > LONGEST_TEXT:
        raise BadMessage(_NOT_PAIRS)
    line = line.strip().removeprefix("[")
    end = _time_length(line[:2] + line[2 : _LONGEST_TIME + 4].translate(_ONES))
    if not end:
        return "", line
    rest = line[end:].lstrip(" \t,;|]:->")
    rest = rest[level.end() :] if (level := _LOG_LEVEL.match(rest)) else rest
    return _BEFORE_CLOCK.sub(" ", line[:end]), rest


@lru_cache(1024)  # Apart from their digits, a log's lines start in few ways.
def _time_length(start: str) -> int:
    """Returns the length of the time with which a line starts, or 0."""
    for end in reversed([match.start() for match in _AFTER_TIME.finditer(start[:_LONGEST_TIME])]):
        time = _BEFORE_CLOCK.sub(" ", start[:end])
        # A name such as `wet` may look like a zone.
        is_name = start[end:].lstrip()[:1] in ("=", ":") and time[-1:].isalpha()
        if not is_name and (dates.is_date(time) or dates.is_clock(time) or EPOCH.fullmatch(time)):
            return end
    return 0


def _pairs(text: str, decimal: str | None) -> Iterator[tuple[str, str]]:
    """Yields names and values. A value without a name has that of the one before it."""
    if not re.search("[=:]", text):
        yield from _unsigned_pairs(text, decimal)
        return
    tags, name = "", None
    for part in filter(None, map(str.strip, _parts(text, decimal))):
        if usual := _USUAL_PAIR.fullmatch(part):
            found = [(usual[1], usual[2])]
        elif len(spaced := pairs_in(part)) > 1:
            found = [(each.name, f"{each.text} {each.unit or ''}".strip()) for each in spaced]
        elif (pair := _PAIR.fullmatch(part)) and not _NUMBER_PAIR.search(pair[2]):
            found = [(pair[1], pair[2].strip('"'))]
        elif pair or _NUMBER_PAIR.search(part) or not (name or part[0].isalpha()):
            raise BadMessage(_NOT_PAIRS)
        elif name:
            found = [(name, part)]
        else:
            tags, found = f"{tags}{part}.", []
        for name, value in found:
            yield tags + name, value
    if name is None:
        raise BadMessage(_NOT_PAIRS)


def _unsigned_pairs(text: str, decimal: str | None) -> list[tuple[str, str]]:
    """Splits `temp 21.5, PM 2.5 4.0`, where each part's last number is its value."""
    parts = _DASH.split(text) if _DASH.search(text) else _parts(text, decimal)
    found = [_UNSIGNED_PAIR.fullmatch(part) for part in filter(None, map(str.strip, parts))]
    if len(found) < 2 or not all(found):
        raise BadMessage(_NOT_PAIRS)
    return [(pair[1].strip(), pair[2]) for pair in found if pair]


def _parts(text: str, decimal: str | None) -> list[str]:
    if separator := next((sign for sign in "|;\t" if sign in text), None):
        return text.split(separator)
    if decimal is None and has_comma_in_number(text):
        raise InputError(
            f"a comma in {text[:60]!r} may be within a number, or between two",
            code="ambiguous_decimal",
            advice="say which mark the numbers have with {choices}",
            setting="decimal",
            choices=[",", "."],
        )
    return re.split(r",(?!\d)" if decimal == "," else ",", text)
