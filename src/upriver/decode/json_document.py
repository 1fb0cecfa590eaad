"""A JSON document, read as the table that it holds."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any

from upriver.decode.decoder import HEAD_BYTES, LayoutPart, Output, Rejects
from upriver.decode.document import Document, Sheet
from upriver.decode.identities import several_devices
from upriver.decode.json_fields import Fields, refuse_spread_arrays, stated_units
from upriver.decode.json_series import joined_by_key
from upriver.decode.json_tables import (
    JsonTable,
    Path,
    as_array,
    has_own_time,
    holds_tables,
    is_time,
    tables_at,
    tables_in,
    time_fields,
)
from upriver.decode.lines import without_padding
from upriver.decode.markup import markup_text
from upriver.decode.message_parts import BadMessage
from upriver.decode.table.dates import is_clock
from upriver.decode.table.declared import declared_by
from upriver.decode.table.locate import check_width
from upriver.decode.table.long_tables import ABOUT_THE_VALUE
from upriver.decode.table.profile import Profile
from upriver.decode.table.text import TextTable
from upriver.decode.table.time_names import PLAIN_TIME_NAME, TIME_NAME
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import ErrorDetails, InputError
from upriver.model.wording import plural

# Numbers stay as written, so that a time in nanoseconds keeps every digit.
_PARSER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_hook=as_array)
_SPACE = re.compile(r"\s*")
_THIRD_ENTRY = re.compile(r"(.+)\.2\.([^.]+)")
_FORECAST = re.compile(r"forecast|predic|pr[eé]vis|progno|vorhersage|verwachting", re.I)
_NAMED_TABLES = 3  # of those that are not read
_UNREADABLE = (ValueError, RecursionError, BadMessage)

# What the objects around a series call it, its unit and its station. The first to fit counts.
_CHANNEL = (
    r"(variable|parameter|metric)_?(name)?|__name__",
    r"(variable|parameter)_?code(\.0\.value)?",
    r"name|label|title|target|key|id",
)
_UNIT = (r"unit_?(code|name)?|units|uom",)
_STATION = (
    r"(site|station|device|location)_?(code|id|no)(\.0\.value)?|stid",
    r"(site|station)_?name",
)


class _Objects(TextTable):
    blank_is_missing = False
    rows_are_objects = True


class JsonDocument(Document):
    """Reads a JSON document's largest table, with all others that lie at the same path."""

    table = _Objects
    _rows_by_path: dict[Path, int]  # the one that is read comes first

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        """Takes all JSON but that with an object on each line, each of which is a row."""
        start = without_padding(head).decode("latin_1").strip()
        if start.startswith("["):
            is_listed = re.match(r"\[[ \t]*[\r\n]\s*\{[ \t]*[^\s].*\}[ \t,]*([\r\n]|$)", start)
            return bool(re.match(r'\[\s*(\{|\[\s*["\d{])', start)) and not is_listed
        if not re.match(r'\{\s*"', start):
            return False
        first, *others = re.split(r"\s*[\r\n]\s*", start, maxsplit=2)
        with suppress(*_UNREADABLE):
            reply = _PARSER.decode(first.rstrip(","))
            return holds_tables(reply) and not (others and has_own_time(reply))
        with suppress(*_UNREADABLE):
            _PARSER.raw_decode(start)
            return True
        is_damaged_line = others and re.fullmatch(r"\{.*\}", others[0]) and first[-1] not in "[,"
        return not is_damaged_line and bool(others or len(head) == HEAD_BYTES or "[" in first)

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        by_path = defaultdict[Path, list[JsonTable]](list)
        try:
            for table in joined_by_key(self._tables_in(markup_text(data, self.settings).strip())):
                by_path[table.path].append(table)
            counts = {path: sum(len(t.rows) for t in tables) for path, tables in by_path.items()}
            self._rows_by_path = dict(sorted(counts.items(), key=lambda entry: -entry[1]))
            if by_path:
                yield _as_sheet(by_path[next(iter(self._rows_by_path))], self.settings)
        except InputError:
            raise
        except _UNREADABLE as error:
            raise InputError(f"the JSON is damaged or cut short ({error})") from error

    def finish(self) -> Output:
        yield from super().finish()
        others = [*self._rows_by_path.items()][1:]
        for path, rows in others[:_NAMED_TABLES]:
            cause = ErrorDetails(
                f"another table, of {plural(rows, 'row')}",
                "other_table",
                advice="to read that one in its place, give {choices}",
                setting="rows_path",
                choices=[_spelt(path)],
            )
            yield Rejects(cause.message(), [1])
        if rest := others[_NAMED_TABLES:]:
            yield Rejects(plural(len(rest), "further table"), [1])

    def layout_parts(self) -> list[LayoutPart]:
        path = _spelt(next(iter(self._rows_by_path)))
        rows = LayoutPart("rows_path", path, "given" if self.settings.rows_path else "inferred")
        parts = super().layout_parts()
        return [rows, *(part for part in parts if part.setting not in ("header_rows", "first_row"))]

    def _tables_in(self, text: str) -> Iterator[JsonTable]:
        wanted, at = self.settings.rows_path, 0
        while at < len(text):  # Replies may have been appended to one file.
            root, at = _PARSER.raw_decode(text, at)
            at = next(_SPACE.finditer(text, at)).end()
            tables = _tables_at(root, wanted) if wanted else tables_in(root)
            if not (wanted or self.settings.is_unchecked):
                _refuse_forecast(tables)
            yield from tables


def _refuse_forecast(tables: list[JsonTable]) -> None:
    """Raises if a forecast would be read in place of what was measured."""
    forecasts = [table for table in tables if _FORECAST.search(_spelt(table.path))]
    if not forecasts:
        return
    if len(forecasts) < len(tables):
        others = [table for table in tables if not _FORECAST.search(_spelt(table.path))]
        largest, other = (max(some, key=lambda t: len(t.rows)) for some in (forecasts, others))
        if max(tables, key=lambda table: len(table.rows)) is largest:
            raise _which_rows("the largest table is a forecast", other.path, largest.path)
        return
    path, scope = tables[0].path, tables[0].scope
    while scope and not _FORECAST.search(scope.key):
        scope = scope.outer
    for name, cell in scope.fields.items() if scope else ():
        if scope and is_time(cell) and any(map(PLAIN_TIME_NAME.fullmatch, name.split("."))):
            raise _which_rows(
                f"the only rows are a forecast, and what stands beside it has its time in {name!r}",
                path[: path.index(scope.key)],
                next(iter(joined_by_key(iter(tables)))).path,
            )


def _which_rows(cause: str, measured: Path, forecast: Path) -> InputError:
    return InputError(
        cause,
        code="forecast_rows",
        advice="say which to read with {choices}",
        setting="rows_path",
        choices=[_spelt(measured), _spelt(forecast)],
    )


def _tables_at(root: Any, wanted: str) -> list[JsonTable]:
    if tables := [*tables_at(root, tuple(filter(None, wanted.split("."))))]:
        return tables
    paths = [*dict.fromkeys(_spelt(table.path) for table in tables_in(root))]
    raise InputError(
        f"there are no rows at {wanted!r}",
        code="no_rows",
        advice="try {choices}" if paths else None,
        setting="rows_path",
        choices=paths[:5],
    )


def _spelt(path: Path) -> str:
    return ".".join(path) or "."


def _as_sheet(tables: list[JsonTable], settings: FormatSettings) -> Sheet:
    """Joins the tables at one path. Those in an array get what tells them apart as columns."""
    first = tables[0]
    rows = [row for table in tables for row in table.rows]
    if "*" in first.path:
        descriptions = _descriptions(tables)
        if "station" in descriptions[0] and not (
            settings.device_column or settings.accepts("shared_times")
        ):
            raise several_devices("station", (each["station"] for each in descriptions))
        pairs = zip(tables, descriptions, strict=True)
        rows = [described | row for table, described in pairs for row in table.rows]
    elif not settings.is_unchecked:
        subject = _lone_subject(first)
        rows = [subject | row for row in rows]
    names = [*{name: None for row in rows for name in row}]
    check_width(len(names))
    cells = ([row.get(name, "") for name in names] for row in rows)
    if not first.has_names:
        return Sheet(cells, Profile(header_rows=[]))
    if not settings.accepts("numeric_names"):
        refuse_spread_arrays(names, len(rows))
        _refuse_spread_times(rows[0] if rows else {})

    stated = [
        (name.rpartition(".")[2], text)
        for table in tables[:100]
        for name, text in table.context.items()
        if name.count(".") < 2
    ]
    listed = {name: unit for table in reversed(tables) for name, unit in table.units.items()}
    units = stated_units(rows, names) | {name: listed[name] for name in names if name in listed}
    declared = Profile(header_rows=[1], units=units).over(declared_by(stated, names))
    return Sheet(chain([names], cells), declared)


def _refuse_spread_times(row: Fields) -> None:
    """Raises if an array's entries have times of their own, and would all get their row's."""
    for match in filter(None, map(_THIRD_ENTRY.fullmatch, row)):
        cells = [row.get(f"{match[1]}.{n}.{match[2]}", "") for n in range(3)]
        minutes = {cell[:8] if cell.isdigit() else cell[:16] for cell in cells}
        if len(minutes) == 3 and all(is_time(cell) or is_clock(cell) for cell in cells):
            raise InputError(
                f"the entries of {match[1]!r} have their own times, but would become channels",
                code="numeric_names",
                advice="say where the rows are with {rows_path}, or keep these with {choices}",
                setting="accept",
                choices=["numeric_names"],
            )


def _descriptions(tables: list[JsonTable]) -> list[Fields]:
    """Returns for each of several series the cells that say whose it is, and of what."""
    contexts = [table.context for table in tables]
    columns: dict[str, list[str]] = {}
    stations = _described(contexts, _STATION)
    if len(set(stations)) > 1:
        columns["station"] = stations
    if all("value" in row for table in tables for row in table.rows[:1]):
        channels = _described(contexts, _CHANNEL)
        if all(channels):
            columns["channel"] = _told_apart(channels, stations, contexts)
            columns["unit"] = _described(contexts, _UNIT)
    if not columns and _overlap(tables):  # The checks of a table then ask about that column.
        varying = (n for n in contexts[0] if len({each.get(n) for each in contexts}) > 1)
        for name in islice((n for n in varying if not is_time(contexts[0][n])), 1):
            if name not in tables[0].rows[0]:
                columns[name] = [each.get(name, "") for each in contexts]
    return [{name: cells[n] for name, cells in columns.items()} for n in range(len(tables))]


def _lone_subject(table: JsonTable) -> Fields:
    """Returns the channel and unit that stand beside a series whose rows have only a `value`."""
    row = table.rows[0] if table.rows else {}
    others = row.keys() - time_fields(table) if row else set()
    if {name for name in others if not ABOUT_THE_VALUE.fullmatch(name)} != {"value"} or table.units:
        return {}
    # Beside one series, a `name` or an `id` is as often its station's. A long `key` may be secret.
    [channel] = _described([table.context], _CHANNEL[:2])
    key = table.context.get("key", "")
    channel = channel or (key if re.fullmatch(r"[^\W\d][\w. ]{0,11}", key) else "")
    return {"channel": channel, "unit": _described([table.context], _UNIT)[0]} if channel else {}


def _overlap(tables: list[JsonTable]) -> bool:
    """Tells whether some series have the same fields over the same period."""
    if len(tables) < 2 or not all(table.rows for table in tables):
        return False
    for field in sorted(time_fields(tables[0]))[:1]:
        alike = (table for table in tables if table.rows[0].keys() == tables[0].rows[0].keys())
        spans = sorted(sorted(t.rows[n].get(field, "") for n in (0, -1)) for t in alike)
        return any(later[0] < earlier[1] for earlier, later in pairwise(spans))
    return False


def _described(contexts: list[Fields], patterns: tuple[str, ...]) -> list[str]:
    for pattern in (re.compile(rf"(^|\.)({each})$", re.I) for each in patterns):
        if name := next(filter(pattern.search, contexts[0]), None):
            return [html.unescape(context.get(name, "")) for context in contexts]
    return [""] * len(contexts)


def _told_apart(channels: list[str], stations: list[str], contexts: list[Fields]) -> list[str]:
    """Adds to the name of a station's series what differs between them, such as a statistic."""
    alike = defaultdict[tuple[str, str], list[Fields]](list)
    for channel, station, context in zip(channels, stations, contexts, strict=True):
        alike[channel, station].append(context)
    marks = {}
    for key, group in alike.items():
        varying = (n for n in group[0] if len({each.get(n) for each in group}) == len(group) > 1)
        marks[key] = next((name for name in varying if not TIME_NAME.search(name)), "")
    return [
        f"{channel} ({context.get(mark, '')})" if (mark := marks[channel, station]) else channel
        for channel, station, context in zip(channels, stations, contexts, strict=True)
    ]
