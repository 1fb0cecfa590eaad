"""Tells what form a line has, and splits it into its fields."""

import json
import re
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from upriver.decode.identities import IDENTITY
from upriver.decode.json_fields import Fields, by_label, label_of
from upriver.decode.message_parts import BYTE_ORDER_MARK, BadMessage
from upriver.decode.named_columns import flattened
from upriver.decode.table import dates
from upriver.decode.table.clock import EPOCH
from upriver.decode.table.rows import WHITESPACE, split_line
from upriver.decode.text_messages import sdi12
from upriver.model.table_rows import MOST_COLUMNS

LONGEST_TEXT = 4096  # of a line that is not JSON

# Arduino prints the first three, and ESPHome and Home Assistant the next three.
MISSING = frozenset({"nan", "inf", "ovf", "none", "unavailable", "unknown", "-inf", "-nan", "null"})
_NUMBER = rf"(?!0x)[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?|(?i:{'|'.join(sorted(MISSING))})"
# After a space, any other word may as well begin the next name.
_UNIT = (
    r"[°*º][CFK]?|deg ?[CF]?|% ?(?:RH|rh)?|[CFK]|[mkhM]?Pa|m?bar|mb|psi|inHg|mmHg|[mk]?[VAW]h?|"
    r"[cmkµu]?m|in|ft|[µum]?s|[mk]?[gLl]|pp[mbt]|lu?x|dBm?|[kMG]?Hz|rpm|NTU|FNU|mph|kn|k?[oO]hms?|"
    r"PS[IU]|PP[MB]|RFU|Torr|Celsius|Fahrenheit|"
    r"[A-Za-zµ]{1,4}/[A-Za-z]{1,3}[23²³]?"
)
_END = r"(?![^\s,;|&])"
_QUANTITY = re.compile(rf"({_NUMBER})(?: ?({_UNIT})(?! *[=:]))?{_END}")
_SAME_AGAIN = re.compile(rf" +({_NUMBER}) ?({_UNIT}){_END}")  # as in `22.0°C 71.6°F`
_KEY = re.compile(r'([^\W\d][^=:,;|&\t"{}]{0,47}?) *([=:])[ \t]*')
_WORD = re.compile(r'"([^"]*)"|(\d{4}-\d\d-\d\d \d\d:[^\s,;|&]*|[^\s,;|&]*)')
_BETWEEN = re.compile(r"[\s,;|&]*(?:and +(?=[^\W\d]))?")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_COMMA_IN_NUMBER = re.compile(r"[=:] *[-+]?(\d+,\d+|\d{1,3}(,\d{3})+)(?![\d.]|,[-+\d])")
_ENTRY_NAME = re.compile(r"id|name|mac|addr(ess)?", re.I)
_SEPARATORS = "\t;,|"
# What boards print as they start: the boot loaders and logs of Espressif's, and their versions.
_START_UP = re.compile(
    r"ets |rst:|configsip:|clk_drv:|mode:[DQ]|load[: ]0x|entry 0x|ho \d|tail \d|[IWE] \(\d+\)|"
    r"(?i:(firmware|fw|build|baud)? ?(version|rate)? ?[:=] ?[\w.]+$)"
)
_CHATTER = re.compile(
    r"\.\.|[!?:=]|\bv?\d+\.\d+\.|\bv\d|\b(please|wait\w*|ready|start(ing|ed)|boot\w*|init\w*|hello|"
    r"welcome|version|found|fail\w*|ok|connect(ed|ing)|retry\w*|timeout|done|not|the)\b",
    re.I,
)
_TITLE = re.compile(r"\b(test|demo|example|logger|station|monitor|sensors?|error|setup)\b", re.I)


class Form(StrEnum):
    """The kinds of line. The values are stored."""

    OBJECT = "object"
    SDI12 = "sdi12"
    PAIRS = "pairs"
    ROW = "row"
    DATED_ROW = "dated_row"
    VALUE = "value"
    PROSE = "prose"


class LineField(NamedTuple):
    """One named cell, as it was written. A row's have no names."""

    name: str
    text: str
    unit: str | None = None


class ParsedLine(NamedTuple):
    """A line, with its fields if its form has any."""

    form: Form
    text: str
    fields: tuple[LineField, ...] = ()

    @property
    def tag(self) -> str:
        """The word with which a row starts, if it does."""
        first = self.fields[0].text if self.form is Form.ROW else ""
        return first if first[:1].isalpha() and not is_number(first) else ""


def is_number(text: str) -> bool:
    """Tells whether text is a number, or a word in place of one."""
    return bool((found := _QUANTITY.fullmatch(text)) and not found[2])


def has_comma_in_number(line: str) -> bool:
    """Tells whether a line has a value such as `t=21,5`, which may be one number or two."""
    return bool(_COMMA_IN_NUMBER.search(line))


def lines_in(message: bytes, separator: str | None, decimal: str | None) -> Iterator[ParsedLine]:
    """Yields a message's lines. JSON is one, however it is laid out."""
    text = message.removeprefix(BYTE_ORDER_MARK).decode(errors="replace").strip("\0 \t\r\n")
    if "\n" in text and text[0] in "{[" and (fields := _object(text)):
        yield ParsedLine(Form.OBJECT, text, fields)
        return
    for line in filter(None, (line.strip("\0 ") for line in re.split("[\r\n]", text))):
        if line[0] in "{[" and (fields := _object(line)):
            yield ParsedLine(Form.OBJECT, line, fields)
        elif len(line) > LONGEST_TEXT:
            yield ParsedLine(Form.PROSE, "")
        else:
            yield _parse(line, separator, decimal)


def names_in(line: str, separator: str | None) -> list[str] | None:
    """Returns the names in a line that may be a header, and not a banner or a row of units."""
    line = line.lstrip("# ")
    separator = separator or _separator_of(line)
    names = [*filter(None, split_line(line, separator))]
    if len(names) < 2 or len(set(names)) < len(names) or _CHATTER.search(line):
        return None
    if "\ufffd" in line or (separator == WHITESPACE and _TITLE.search(line)):
        return None
    are_names = all(name[0].isalpha() and len(name.split()) <= 4 for name in names)
    return names if are_names and not all(re.fullmatch(_UNIT, name) for name in names) else None


def cell(name: str, text: str) -> LineField:
    """Returns a field, with any unit taken from after its number."""
    found = _QUANTITY.fullmatch(text)
    return LineField(name, found[1], _spelt(found[2])) if found else LineField(name, text)


@lru_cache(1024)  # A stream's opening is looked at again with each message.
def _parse(line: str, separator: str | None, decimal: str | None) -> ParsedLine:
    if _START_UP.match(line) or line[0] in "#$!{" or "\ufffd" in line:
        return ParsedLine(Form.PROSE, line)
    if sdi12.is_traffic(line):
        return ParsedLine(Form.SDI12, line)
    has_commas = decimal == "," or (decimal is None and bool(re.search("[;\t]", line)))
    plain = _DECIMAL_COMMA.sub(".", line) if has_commas and separator != "," else line
    if _QUANTITY.fullmatch(bare := plain.strip('"')):
        return ParsedLine(Form.VALUE, line, (cell("value", bare),))
    if fields := pairs_in(plain):
        return ParsedLine(Form.PAIRS, line, fields)
    if (key := _KEY.match(plain)) and re.match(r"[-+.]?\d", rest := plain[key.end() :]):
        return _named_row(line, key[1], _row(line, rest, separator or _separator_of(rest)))
    return _row(line, plain, separator or _separator_of(plain))


def _named_row(line: str, name: str, rest: ParsedLine) -> ParsedLine:
    """Reads `Accel: 0.1, 0.2, 9.8` as a row whose first word is its name."""
    if rest.form is Form.DATED_ROW:
        return rest
    are_numbers = rest.fields and all(is_number(field.text) for field in rest.fields)
    if not are_numbers or has_comma_in_number(line):
        return ParsedLine(Form.PROSE, line)
    return rest._replace(fields=(LineField("", name), *rest.fields))


def _separator_of(line: str) -> str:
    return next((mark for mark in _SEPARATORS if mark in line), WHITESPACE)


def _row(line: str, plain: str, separator: str) -> ParsedLine:
    if not (cells := split_line(plain.removesuffix(separator), separator)):
        return ParsedLine(Form.PROSE, line)  # It is blank, with a form feed or the like.
    fields = tuple(cell("", text) for text in cells)
    numbers = sum(is_number(field.text) for field in fields)
    words = [field.text for field in fields if field.text and not is_number(field.text)]
    stamps = [word for word in words if dates.is_date(word)]
    if stamps and len(cells) > sum(dates.is_date(word) or dates.is_clock(word) for word in words):
        return ParsedLine(Form.DATED_ROW, line, fields)
    if separator == WHITESPACE:
        is_row = numbers >= len(cells) - (not is_number(cells[0])) and not _CHATTER.search(line)
    else:
        is_row = numbers >= len(words) or all(" " not in word for word in words)
    if len(cells) > 1 and numbers and is_row:
        return ParsedLine(Form.ROW, line, fields)
    return ParsedLine(Form.PROSE, line)


def pairs_in(line: str) -> tuple[LineField, ...]:
    """Reads `a=1 b=2` or `Temp: 21.5 °C, Humidity: 40%`. Returns nothing for any other line."""
    fields, at, is_data = list[LineField](), 0, False
    while at < len(line):
        if not (key := _KEY.match(line, at)) or len(key[1].split()) > 4:
            return ()
        if value := _QUANTITY.match(line, key.end()):
            fields.append(LineField(key[1], value[1], _spelt(value[2])))
            while again := _SAME_AGAIN.match(line, value.end()):
                value, unit = again, _spelt(again[2])
                fields.append(LineField(f"{key[1]} ({unit})", again[1], unit))
            is_data = True
        else:
            value = _WORD.match(line, key.end())
            assert value  # The pattern fits anything.
            fields.append(LineField(key[1], value[1] or value[2] or ""))
            is_data |= key[2] == "=" and bool(value[0])
        at = next(_BETWEEN.finditer(line, value.end())).end()
    return tuple(fields) if is_data else ()


def _object(text: str) -> tuple[LineField, ...]:
    try:
        # Numbers stay as written, so that a time in nanoseconds keeps every digit.
        parsed = json.loads(text.rstrip(","), parse_float=str, parse_int=str, parse_constant=str)
        members = parsed if isinstance(parsed, dict) else {"value": parsed}
        leaves = dict(islice(flattened(members), MOST_COLUMNS + 1))
        leaves = by_label(leaves, _naming_field) if "[" in text else leaves
    except (ValueError, RecursionError, BadMessage):
        return ()
    if len(leaves) > MOST_COLUMNS:
        return ()
    return tuple(LineField(name, leaf) for name, leaf in leaves.items() if name)


def _naming_field(entry: Fields) -> str | None:
    """Returns the field that names a list's entry, since a sensor's place in a list can change.

    Entries that have times are rows of a table instead.
    """
    is_timed = any(dates.is_date(text) or EPOCH.fullmatch(text) for text in entry.values())
    if (label := label_of(entry)) or is_timed:
        return label
    names = (name for name in entry if _ENTRY_NAME.fullmatch(name) or IDENTITY.fullmatch(name))
    return next((name for name in names if entry[name] and not is_number(entry[name])), None)


def _spelt(unit: str | None) -> str | None:
    """Returns a unit with its degree sign, which sketches leave out or replace."""
    degrees = re.fullmatch(r"(?:[*º]|deg ?)?([CF])", unit or "")
    return f"°{degrees[1]}" if degrees else unit
