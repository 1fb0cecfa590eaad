"""Campbell Scientific's text formats: TOA5, and the mixed arrays of the CR10X."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import NamedTuple

import polars as pl

from upriver.decode.decoder import Block, Content, Output, Rejects, Survey
from upriver.decode.lines import UNFINISHED_ROW, LineDecoder, head_text, opening_lines
from upriver.decode.makers.moved_columns import moved_columns, numbers_in_row
from upriver.decode.table import last_line
from upriver.decode.table.cells import Table
from upriver.decode.table.find_clock import find_clock
from upriver.decode.table.found import FoundTable
from upriver.decode.table.labels import clean_name, make_unique, plain_labels
from upriver.decode.table.layout import Header, Label, Role, Shape
from upriver.decode.table.locate import check_width
from upriver.decode.table.profile import UNKNOWN, Profile
from upriver.decode.table.rows import split_line
from upriver.decode.table.text import TextTable
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import ErrorDetails, InputError
from upriver.model.meaning import FileStation, Kind, Traits

_SERIAL_CELL, _PROGRAM_CELL, _TABLE_CELL = 3, 6, 7
_TIME_COLUMNS = ("TIMESTAMP", "SECONDS", "NANOSECONDS", "")
_HEADER_LINES = 4
_SPREAD = Traits(Kind.MEAN, "end", is_direction=False, is_spread=True)
# A logger writes a row when its interval ends. Only a sample belongs to that very instant.
_PROCESSING = {
    "smp": Traits(Kind.SAMPLE, "instant"),
    "min": Traits(Kind.MINIMUM, "end"),
    "max": Traits(Kind.MAXIMUM, "end"),
    **dict.fromkeys(("avg", "med", "wvc"), Traits(Kind.MEAN, "end")),
    **dict.fromkeys(("std", "cov", "mom"), _SPREAD),
    **dict.fromkeys(("tot", "etsz", "rso"), Traits(Kind.TOTAL, "end")),
    **dict.fromkeys(("smm", "tmx", "tmn", "hst"), Traits(Kind.SAMPLE, "end")),
}
_COUNTER = Traits(Kind.COUNTER, "instant")
DEGREES = "Deg"
_STRONGEST_WIND, _WIDEST_DEVIATION = 120, 104  # a mean in km/h, and degrees
# By how many outputs WindVector has. Speeds come before the direction, and its deviation after.
_DIRECTION_PLACES = {1: 1, 2: 2, 3: 2, 4: 3}


class LoggerTable(NamedTuple):
    """The table that a file is from, as its header names it."""

    name: str
    program: str  # its signature
    columns: tuple[str, ...]


def table_name(about: list[str]) -> str | None:
    """Returns the table's name in the first line of a TOA5 or TOB1 header."""
    return clean_name(about[_TABLE_CELL]) if len(about) > _TABLE_CELL else None


def campbell_table(head: bytes) -> LoggerTable | None:
    """Returns the table that a header names, in any of Campbell's formats."""
    is_binary = b"TOB" in head[:8]
    lines = opening_lines(b"\n".join([*head.split(b"\n", 3)[:3], b""]) if is_binary else head)[:3]
    if len(lines) < 3 or not (separator := re.search("[,;\t]", lines[0])):
        return None
    about, *below = (split_line(line, separator[0]) for line in lines)
    name, names = table_name(about), below[0]
    if about[0] in ("TOB2", "TOB3"):
        name, names = clean_name(below[0][0]), ["RECORD", *below[1]]
    if not (name and len(about) > _PROGRAM_CELL and re.search("TOA5|TOB", about[0])):
        return None
    columns = (column for column in map(clean_name, names) if column not in _TIME_COLUMNS)
    return LoggerTable(name, about[_PROGRAM_CELL], tuple(columns))


def campbell_labels(
    names: list[str], units: list[str], processing: list[str], about: list[str]
) -> list[Label]:
    """Returns the channels in a Campbell header, with the logger's serial number."""
    check_width(len(names))
    serial = about[_SERIAL_CELL] if len(about) > _SERIAL_CELL else None
    labels = plain_labels(names)
    below = zip(chain(units, repeat("")), chain(processing, repeat("")), strict=False)
    for label, (unit, process) in zip(labels, below, strict=False):
        label.unit, label.serial = clean_name(unit) or None, serial
        is_counter = label.unit == "RN"
        label.traits = _COUNTER if is_counter else _PROCESSING.get(process.strip().lower())
    processed = zip(labels, processing, strict=False)
    _mark_wind_vectors([label for label, process in processed if process.strip().lower() == "wvc"])
    return labels


def campbell_station(head: bytes, mark: str) -> FileStation | None:
    """Returns the logger that a Campbell header names, on the line with a format's mark."""
    text = next((line for line in opening_lines(head) if mark in line[:10]), "")
    separator = re.search("[,;\t]", text)
    about = split_line(text, separator[0]) if separator else []
    if len(about) <= _SERIAL_CELL:
        return None
    _, name, model, serial = map(clean_name, about[: _SERIAL_CELL + 1])
    return FileStation(name, serial, model)


def _mark_wind_vectors(outputs: list[Label]) -> None:
    """Tells the directions among WindVector's outputs from the speeds and the deviations.

    Outputs that a program has named have their own units. Those of an array share one.
    """
    follows_speed = False
    for label in outputs:
        element = re.fullmatch(r"(.*_WVc\()(\d)\)", label.key)
        size = sum(each.key.startswith(element[1]) for each in outputs) if element else 0
        is_angle = (label.unit or "").lower().startswith(("deg", "°"))
        if element and size in _DIRECTION_PLACES:
            # Two outputs are a speed and a direction, or a direction and its deviation.
            has_no_speed = size == 2 and is_angle and "dir" in label.key.lower()
            place = int(element[2]) - (1 if has_no_speed else _DIRECTION_PLACES[size])
            mean = _PROCESSING["wvc"]._replace(is_direction=place == 0)
            label.traits = _SPREAD if place > 0 else mean
            if is_angle != (place >= 0):
                label.unit = None if is_angle else DEGREES
        elif is_angle and follows_speed:
            label.traits = _PROCESSING["wvc"]._replace(is_direction=True)
        follows_speed = not (element or is_angle)


def wind_pairs(names: Collection[str]) -> list[tuple[str, str]]:
    """Returns WindVector's arrays of two outputs, whose header does not say what they are."""
    stems = (name.removesuffix("(1)") for name in names if name.endswith("_WVc(1)"))
    pairs = (stem for stem in stems if f"{stem}(2)" in names and f"{stem}(3)" not in names)
    return [(f"{stem}(1)", f"{stem}(2)") for stem in pairs]


def direction_pairs(columns: Mapping[str, Sequence[object]]) -> list[str]:
    """Lists the pairs that are a direction and its deviation, WindVector's option 4, by values."""
    names: list[str] = []
    for pair in wind_pairs(columns):
        first, second = (pl.Series(columns[key]).cast(pl.Float64, strict=False) for key in pair)
        is_no_speed = first.is_between(_STRONGEST_WIND, 360).any()
        if is_no_speed and not second.is_between(_WIDEST_DEVIATION, 360).any():
            names += pair
    return names


def traits_in_pair(name: str) -> Traits:
    """Returns what a column of such a pair holds. Both are in degrees."""
    return _SPREAD if name.endswith("(2)") else _PROCESSING["wvc"]._replace(is_direction=True)


class Toa5(TextTable):
    """Reads TOA5: four lines of header, then comma-separated rows."""

    signature = r'^\W{0,4}TOA5"? ?[,;\t]'
    about_line = r'TOA5"? ?[,;\t]'
    rows_are_whole = True
    has_fp2 = True
    ruled_out = ("single_readings",)  # A flux table may come a row at a time.
    profile = Profile(time_column=("TIMESTAMP",))

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        self._last_row: list[float | None] = (state or {}).get("last_row", [])

    def state(self) -> Json:
        return super().state() | {"last_row": self._last_row}

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        return campbell_labels(header.names, header.units, header.below_units, header.about)

    @classmethod
    def later_header(cls, header: Header, names: Sequence[str]) -> Header:
        """Also takes a new column's processing from its name, as the logger makes that: `_Tot`."""
        later = super().later_header(header, names)
        endings = (re.sub(r"\(.*", "", name).rpartition("_")[2] for name in names)
        pairs = zip(later.below_units, endings, strict=True)
        later.below_units = [known or ending for known, ending in pairs]
        return later

    def read_cells(
        self, table: Table, positions: pl.Series, columns: dict[str, pl.Series]
    ) -> Output:
        keys = [label.key for label in table.labels]
        is_watched = table is self._table and keys[1:2] == ["RECORD"]
        if is_watched and not self.settings.accepts("second_table"):
            cells = [*columns.values()][: len(keys)]
            moved = moved_columns(self._last_row, cells)
            if moved:
                row, order = moved
                earlier = {key: column[:row] for key, column in columns.items()}
                yield from self.read_cells(table, positions[:row], earlier) if row else ()
                self._rename(positions[row], order)
                table, positions = self._table, positions[row:]
                later = {label.key: cells[n][row:] for n, label in enumerate(table.labels)}
                yield from self.read_cells(table, positions, later)
                return
            self._last_row = numbers_in_row(cells, -1)
        for output in super().read_cells(table, positions, columns):
            if isinstance(output, Block):
                output.table = table_name(self._header_now.about)
            yield output

    def _use(self, header: Header) -> None:
        self._last_row = []
        super()._use(header)

    def _rename(self, line: int, order: list[int]) -> None:
        """Takes up the names that were given for columns that have changed places, or asks."""
        header = self._header_now
        for names in self.settings.later_columns or ():
            if len(names) == len(header.names) and [*names] != header.names:
                return self._use(self.later_header(header, names))
        moved = [name for place, name in enumerate(header.names) if order[place] != place]
        raise InputError(
            f"the logger starts again here, and {moved[0]!r} and {moved[1]!r} seem to have "
            "changed places",
            line=line,
            code="second_table",
            advice="if so, name the columns from here on with {choices}; if not, give "
            "{accept:second_table}",
            setting="later_columns",
            choices=[[header.names[place] for place in order]],
        )

    @classmethod
    def station(cls, head: bytes) -> FileStation | None:
        return campbell_station(head, "TOA5")

    @classmethod
    def survey(
        cls, content: Content, settings: FormatSettings, declared: Profile = UNKNOWN
    ) -> Survey:
        try:
            return super().survey(content, settings, declared)
        except InputError:
            # A logger creates its file before it has a row to put there.
            if (
                content.head.count(b"\n") <= _HEADER_LINES
                and content.head.count(b"\r") <= _HEADER_LINES
            ):
                return Survey(None, settled=False)
            raise

    @classmethod
    def adjust(cls, shape: Shape, found: FoundTable, lines: list[str]) -> None:
        """Marks columns such as "00110000" as strings: the logger never quotes a number.

        It also tells WindVector's two kinds of pair apart.
        """
        names = found.names.cells if found.names else []
        directions = direction_pairs(found.columns(names))
        shape.traits |= {name: traits_in_pair(name) for name in directions}
        shape.units = dict.fromkeys(directions, DEGREES) | shape.units
        cells = lines[found.data[0].line - 1].split(",")
        if len(cells) == len(names) and not all(cell.startswith('"') for cell in cells):
            for name, cell in zip(names, cells, strict=True):
                if name in shape.roles and re.fullmatch(r'"\d+"', cell):
                    shape.roles[name].holds = "strings"


class MixedArrays(LineDecoder):
    """Rows of different layouts, each known by the id in its first field."""

    has_fp2 = True

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        lines = dict(state or {})
        self._recent: list[tuple[str, str]] = lines.pop("recent", [])  # ids, and last fields
        super().__init__(layout, settings, lines, settings.encoding or "utf_8")
        self._tables = {array: _array_table(names, settings) for array, names in layout.items()}

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        lines = head[:4096].split()[:20]
        row = re.compile(rb"\d{1,3},(19|20)\d\d,[0-3]?\d?\d,\d{1,4}(,[-+.\dEe]+)+")
        return bool(lines and row.fullmatch(lines[0]))

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        if settings.arrays:
            return Survey({array: list(names) for array, names in settings.arrays.items()}, True)
        # With no layout given, read the arrays that start with year, day and hhmm.
        rows = defaultdict(list)
        for line in head_text(content, settings.encoding or "utf_8").split():
            array, *fields = line.split(",")
            rows[array].append(fields)
        layout = {
            array: ["year", "day", "hhmm", *(f"field {n}" for n in range(5, len(fields[0]) + 2))]
            for array, fields in rows.items()
            if sum(map(_starts_with_a_time, fields)) >= 0.9 * len(fields)
        }
        if not layout:
            raise InputError(
                "the arrays have no layout",
                code="no_array_layout",
                advice="name the fields of each, as in {choices}",
                setting="arrays",
                choices=[{"115": ["year", "day", "hhmm", "temp"]}],
            )
        if len(layout) > 1:
            for array, names in layout.items():
                names[3:] = [f"array {array} {name}" for name in names[3:]]
        return Survey(layout, settled=not content.fits_in_head)

    def state(self) -> Json:
        return super().state() | {"recent": self._recent}

    def finish(self) -> Output:
        array, cell = _ends_of(self._lines.pending)
        earlier = [last for its_array, last in self._recent if its_array == array]
        is_cut = self.may_continue or last_line.seems_cut(cell, earlier)
        if array and is_cut and not self.settings.accepts("unfinished_line"):
            return iter([Rejects(UNFINISHED_ROW, [self._lines.next_line])])
        return super().finish()

    def read(self, first: int, text: str) -> Output:
        recent = text.rsplit("\n", last_line.RECENT_LINES + 1)[-last_line.RECENT_LINES - 1 : -1]
        self._recent = [*self._recent, *map(_ends_of, recent)][-last_line.RECENT_LINES :]
        lines = pl.DataFrame({"fields": text.split("\n")[:-1]}, {"fields": pl.String})
        rows = (
            lines.with_columns(position=pl.int_range(pl.len()) + first)
            .filter(pl.col("fields").str.strip_chars() != "")
            .with_columns(pl.col("fields").str.split(","))
            .with_columns(
                array=pl.col("fields").list.first(), width=pl.col("fields").list.len() - 1
            )
        )
        for (array, width), group in rows.group_by("array", "width", maintain_order=True):
            table, positions = self._tables.get(array), group["position"]
            if table is None:
                cause: str = ErrorDetails(
                    f"array {array} has no layout",
                    "no_array_layout",
                    advice="give one with {choices}",
                    setting="arrays",
                    choices=[{array: ["year", "day", "..."]}],
                ).message()
                yield Rejects(
                    cause if array.isdigit() else "not a row of an array", positions.to_list()
                )
            elif width != len(table.labels):
                cause = f"not the {len(table.labels)} fields that array {array} has"
                yield Rejects(cause, positions.to_list())
            else:
                fields = group["fields"].list
                cells = {label.key: fields.get(n + 1) for n, label in enumerate(table.labels)}
                for output in table.read(positions, cells):
                    if isinstance(output, Block):
                        output.sequence = array
                    yield output


def _ends_of(line: str) -> tuple[str, str]:
    """Returns a line's array id and its last field."""
    return line.partition(",")[0].strip()[:40], line.rpartition(",")[2].strip()[-40:]


def _starts_with_a_time(fields: list[str]) -> bool:
    pattern = r"(19|20)\d\d,[0-3]?\d?\d,((1?\d|2[0-3])[0-5]\d|[0-5]?\d|2400),.+"
    return bool(re.fullmatch(pattern, ",".join(fields)))


def _array_table(names: list[str], settings: FormatSettings) -> Table:
    check_width(len(names))
    labels = make_unique(plain_labels(names))
    # Only the names are known here, so offer each field a value that any part of a time can have.
    clock = None
    with suppress(InputError):
        clock = find_clock({label.key: ["1"] for label in labels}, UNKNOWN)
    if clock is None or clock.needs_start:
        raise InputError(f"the array {','.join(names)} needs fields named year, day and hhmm")
    roles = {label.key: Role(holds="numbers") for label in labels}
    return Table(Shape(clock=clock, roles=roles), labels, settings)
