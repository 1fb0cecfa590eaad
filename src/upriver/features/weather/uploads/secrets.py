"""Removes weather stations' passwords from text of any format, and nothing else with them."""

import re
from urllib.parse import unquote_to_bytes

import numpy as np

from upriver.decode.message_parts import BYTE_ORDER_MARK
from upriver.decode.secrets import EmbeddedSecrets
from upriver.features.weather.uploads.enclosures import (
    DATE_OR_TIME,
    ColumnNames,
    cells,
    end_of_span_at,
    quoted,
)

UPLOAD_MARK = b"dateutc="
_BLANK = b"xxxxxxxx"
_LONG_TEXT = 2**13  # bytes; NumPy searches more than this faster than `in` does


def _however_encoded(name: bytes) -> bytes:
    return b"".join(b"(?:%c|%%%x|%%%x)" % (letter, letter, letter - 32) for letter in name)


# `mac` counts, because an Ecowitt station's key is a hash of its MAC address.
_FIELD = re.compile(
    rb"(?:(?<![a-z0-9%%\\])|(?<=\\u0026)|(?<=\\[nr])|(?<=%%[0-9a-f]{2})|(?<=%%25[0-9a-f]{2}))"
    rb"(?:\w{1,30}[_.-])?(?:%b)(?:\s|\+|%%20){0,9}(?:=|\\u003d|(?P<escape>%%(?:25)?)3d)"
    % b"|".join(map(_however_encoded, (b"password", b"passkey", b"mac"))),
    re.I,
)
_UPLOAD = re.compile(
    rb"[?&]dateutc=|dateutc=[^&]{0,40}&|updateweatherstation"
    rb"|(?:^|[?&\"])PASSKEY=|PASSKEY=\w*&|[?&]PASSWORD="
)
_ANY_PASSWORD = re.compile(rb"(?:^|[?&])pass(?:word|key)=", re.I)
_ENCODED_LETTER = re.compile(rb"%[4-7]")
_AMPERSANDS = (b"&amp;", b"&", rb"\u0026")
_NEXT_FIELD = re.compile(rb"(?:&amp;|&|\\u0026|%(?:25)?26)\w+(?:=|%)| HTTP/\d")
_END_OF_INNER_JSON = rb'(?:""|\\")(?:\s*[}\]]|,\s*(?:""|\\"))'  # a string in a quoted string
_SEPARATOR = re.compile(rb"[\s,;|\"<]")
_LINE = re.compile(rb"[^\r\n]+")
_NUMBER = re.compile(rb"[-+]?\d+[.,]\d+")
# A column of keys in a workbook, a web page or a database.
_OTHER_COLUMN = rb">%b</(?:t|th|td|\w+:(?:p|span))>|CREATE TABLE [^;]{0,2000}?\b%b\b"

# A string of JSON, of Python, of JSON inside a CSV cell, and of JSON inside JSON.
_STRING_TEXTS = {
    b'"': rb'(?:\\.|[^"\\\r\n])*+',
    b"'": rb"(?:\\.|[^'\\\r\n])*+",
    b'""': rb'(?:\\""|\\\\|[^"\r\n])*+',
    rb"\"": rb'(?:\\\\\\?.|\\[^"]|[^"\\\r\n])*+',
}


class _KeyPatterns:
    """The patterns of a password's key and value, for one way of quoting."""

    def __init__(self, quote: bytes, text: bytes) -> None:
        self.quote, mark = quote, re.escape(quote)
        self.value = re.compile(rb"%b(%b)(%b)?|\d+\b(?!\.)" % (mark, text, mark))
        one = self.value.pattern
        self.pair = re.compile(
            rb"(?P<key>%b(?P<name>passkey|password)%b\s*:\s*)"
            rb"(?P<values>%b|\[(?:\s*(?:%b)\s*,?)+)" % (mark, mark, one, one),
            re.I,
        )


_KEYS = [_KeyPatterns(quote, text) for quote, text in _STRING_TEXTS.items()]


class StationSecrets(EmbeddedSecrets):
    """Removes the passwords that are a form's fields, a table's columns or JSON's keys."""

    formats = ("wunderground", "ecowitt")

    def __init__(self, format: str, *, is_live: bool) -> None:
        super().__init__(format, is_live=is_live)
        self._is_forms = format in self.formats
        # A message of another format may state its own length.
        self._keeps_length = is_live and not self._is_forms
        self._has_uploads = False
        self._header: ColumnNames | None = None
        self._columns: list[int] = []  # those that hold passwords
        self._known: set[bytes] = set()  # a few of the passwords in them

    def may_hold(self, data: bytes) -> bool:
        if self._columns or (self._is_forms and b"%" in data and _ENCODED_LETTER.search(data)):
            return True
        # Single bytes are found far faster than words, and rows of numbers have none of these.
        if not any(byte in data for byte in b"Ss=%"):
            return False
        if len(data) > _LONG_TEXT and not _has_pas_or_mac(data):
            return False
        text = data.lower()
        if b"pass" in text and (b"passw" in text or b"passk" in text or b"pass%" in text):
            return True
        if b"=" not in text and b"%" not in text:
            return False
        if b"mac" not in text:
            return False
        return self._is_forms or b"dateutc" in text or b"updateweatherstation" in text

    def clean(self, lines: bytes) -> bytes:
        self._has_uploads = self._has_uploads or b"dateutc" in lines
        if not self.may_hold(lines) and (self.is_live or self._header):
            return lines
        if b"</" in lines or b"CREATE TABLE" in lines:
            has_key, has_password, has_date = (
                bool(re.search(_OTHER_COLUMN % (name, name), lines, re.I))
                for name in (b"passkey", b"password", b"dateutc")
            )
            self.is_unclear |= has_key or (has_password and has_date)
        lowered = lines.lower()
        for keys in _KEYS:
            if keys.quote + b"pass" in lowered:
                lines = self._without_keys(lines, keys)
        return _LINE.sub(self._clean_line, lines)

    def _clean_line(self, found: re.Match[bytes]) -> bytes:
        mark = BYTE_ORDER_MARK if found[0].startswith(BYTE_ORDER_MARK) else b""
        line = found[0].removeprefix(mark)
        is_header = not (self.is_live and self._is_forms) and self._take_header(line)
        if self._header and self._columns and not is_header:
            line = self._without_columns(line, self._header, found.end() == len(found.string))
        if self.may_hold(line) and (self._is_forms or self._is_upload(line)):
            line = self._without_fields(line)
        return mark + line

    def _blank(self, secret: bytes) -> bytes:
        return b"x" * len(secret) if self._keeps_length or not secret else _BLANK

    # JSON's keys

    def _without_keys(self, text: bytes, keys: _KeyPatterns) -> bytes:
        def blank(value: re.Match[bytes]) -> bytes:
            if value[1] is None:  # a bare number
                return keys.quote + _BLANK + keys.quote
            return keys.quote + self._blank(value[1]) + (value[2] or b"")

        def clean(pair: re.Match[bytes]) -> bytes:
            name = pair["name"].lower()
            if name == b"password" and not self._has_uploads:
                return pair[0]
            self.names.add(name.decode())
            return pair["key"] + keys.value.sub(blank, pair["values"])

        return keys.pair.sub(clean, text)

    # A table's columns

    def _take_header(self, line: bytes) -> bool:
        """Tells whether a line is a table's header, and if so follows it from here on."""
        old, new = self._header, ColumnNames.of(line)
        if not new:
            return False
        secret = {b"passkey", b"password"} if b"dateutc" in new.names else {b"passkey"}
        columns = [index for index, name in enumerate(new.names) if name in secret]
        if columns and not new.has_time:
            if b"PASSKEY" not in line:  # only a word in a list
                return False
            self.is_unclear |= len(new.names) == 2  # perhaps a name and its value
        if old and not columns:
            is_unrelated = self._columns and old.has_time and not set(old.names) & set(new.names)
            if is_unrelated or not new.has_time:
                return False
        self._header, self._columns = new, columns
        return True

    def _without_columns(self, line: bytes, header: ColumnNames, is_last: bool) -> bytes:
        spans = cells(line, header.separator)
        if line.startswith(b"#") and len(spans) != len(header.names):
            return line
        if len(spans) == len(header.names) and not re.search(rb"\d", line):
            return line  # a further line of the header, since a row has a time
        is_too_wide = any(start < end for start, end in spans[len(header.names) :])
        self.is_unclear |= is_too_wide or (line.count(b'"') % 2 == 1 and not is_last)
        for index in reversed([index for index in self._columns if index < len(spans)]):
            start, end = spans[index]
            secret = line[start:end]
            if _NUMBER.fullmatch(secret) or DATE_OR_TIME.match(secret):
                self.is_unclear = True
            elif secret.strip():
                line = line[:start] + self._blank(secret) + line[end:]
                self.names.add(header.names[index].decode())
                if len(self._known) < 100 and len(secret) > 5 and secret.strip(b"x"):
                    self._known.add(secret)
        if len(spans) < len(header.names):  # Cells may have been lost before the password.
            self.is_unclear |= any(secret in line for secret in self._known)
        return line

    # A form's fields

    def _is_upload(self, line: bytes) -> bool:
        text = unquote_to_bytes(unquote_to_bytes(line))
        for escape, plain in ((b"&amp;", b"&"), (rb"\u0026", b"&"), (rb"\u003d", b"=")):
            text = text.replace(escape, plain)
        header = self._header
        if header and header.has_time and header.separator + b"PASSKEY=" in text:
            return True
        return bool(_UPLOAD.search(text) or (self._has_uploads and _ANY_PASSWORD.search(text)))

    def _without_fields(self, line: bytes) -> bytes:
        """Cuts each secret field out of its form. One that stands alone is overwritten."""
        kept, position = b"", 0
        while field := _FIELD.search(line, position):
            # In a form that is encoded inside another, the ampersands are encoded too.
            joints = (*_AMPERSANDS, field["escape"] + b"26") if field["escape"] else _AMPERSANDS
            kept += line[position : field.start()]
            position = self._end_of_value(line, field, joints)
            before = next(filter(kept.endswith, joints), b"")
            after = next((joint for joint in joints if line.startswith(joint, position)), b"")
            if self._keeps_length or not (before or after or self._is_forms):
                kept += field[0] + self._blank(line[field.end() : position])
            elif before:
                kept = kept.removesuffix(before)
            elif not _SEPARATOR.match(kept[-1:]):  # There it sets the form off from other text.
                position += len(after)
        return kept + line[position:]

    def _end_of_value(self, line: bytes, field: re.Match[bytes], joints: tuple[bytes, ...]) -> int:
        """Returns where a field's value ends: at the next field, or with its cell or string."""
        start, header = field.end(), self._header
        stops = b"|".join([*map(re.escape, joints), rb" HTTP/\d", _END_OF_INNER_JSON])
        spans = cells(line, header.separator) if header else []
        if header and len(spans) == len(header.names):
            limit = end_of_span_at(spans, start)
            end = _first(stops, line, start, limit)
            is_quoted = limit is not None and line.startswith(b'"', limit)
            if limit is not None and (is_quoted or b'"' not in line[start:end]):
                return end
        if (limit := end_of_span_at(quoted(line), start)) is not None:
            return _first(stops + rb"|(?<!\\)\\[nr]", line, start, limit)

        end = _first(stops if self._is_forms else stops + rb"|</|<br|\s*\0*$", line, start, None)
        if not (separator := _SEPARATOR.search(line, start, end)):
            return end
        inside, lead = set(_SEPARATOR.findall(line, start, end)), line[: field.start()]
        if not (header and header.separator in inside):
            # A separator that also comes before the form may well be a table's.
            is_shared = any(mark in lead.partition(b"=")[0] for mark in inside - {b" "})
            is_form = self._is_forms or (self.format == "undecoded" and b" " not in lead)
            if not is_shared and (is_form or _NEXT_FIELD.match(line, end)):
                return end
            is_in_url = b"?" in lead.rpartition(b" ")[2]
            if is_in_url and separator[0] == b" " and end == len(line.rstrip()):
                return separator.start()
        self.is_unclear = True
        return end if self._is_forms else separator.start()


def _has_pas_or_mac(data: bytes) -> bool:
    """Looks for those letters in either case. Every name of a password has one or the other."""
    letters = np.frombuffer(data, np.uint8) | 0x20
    places = np.flatnonzero(letters[1:-1] == ord("a"))
    around = letters[places].astype(np.uint16) << 8 | letters[places + 2]
    return any((around == int.from_bytes(pair)).any() for pair in (b"ps", b"mc"))


def _first(pattern: bytes, line: bytes, start: int, limit: int | None) -> int:
    """Returns where a pattern first matches from `start` on, or else the limit."""
    limit = len(line) if limit is None else limit
    found = re.compile(pattern).search(line, start, limit)
    return found.start() if found else limit
