"""Works out a text table's layout.

Each part is taken from the first of these that has it: the options and rules, what the file
declares, its maker's profile, and inference from its first rows.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import ClassVar

import polars as pl

from upriver.decode.decoder import Content, Decoder, Survey
from upriver.decode.lines import all_lines, head_text, survey_encoding, without_padding
from upriver.decode.table import aligned, dates, locate, questions, side_by_side, unexplained
from upriver.decode.table.clock import EPOCH, Clock
from upriver.decode.table.declared import (
    SILENT,
    StatedTimes,
    declared_above,
    offset_above,
    start_above,
    times_above,
)
from upriver.decode.table.find_clock import (
    NO_TIME_COLUMN,
    UNREADABLE_TIME,
    find_clock,
    kept_rows,
    no_time_column,
)
from upriver.decode.table.found import FoundTable, usual_width
from upriver.decode.table.header import (
    NoHeaderError,
    read_header,
    refuse_shifted_units,
    with_names_above,
    with_spanning_groups,
)
from upriver.decode.table.labels import clean_name, make_unique, plain_labels
from upriver.decode.table.layout import Header, Label, Layout, Shape
from upriver.decode.table.legends import units_above
from upriver.decode.table.profile import UNKNOWN, Profile
from upriver.decode.table.rows import WIDE_SPACE, in_columns, part_numbers, split_line, split_rows
from upriver.decode.table.shape import find_shape
from upriver.decode.table.split_decimals import (
    gained_a_column,
    joins_decimals,
    may_split_elsewhere,
    rejoined,
    splits_decimals,
)
from upriver.decode.table.time_names import TIME_NAME, Sample
from upriver.decode.table.unlikely_names import refuse_unlikely_names
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError

_JUDGED_LINES, _SIGNED_ROWS = 50, 10
_CALENDAR = re.compile(r"(19|20)\d\d (0?[1-9]|1[0-2]) (0?[1-9]|[12]\d|3[01]) ")
_STATISTIC = re.compile("avg|average|mean|min|max|sum|last", re.I)
_OF_PLAIN_ROWS = b'0123456789.,:;+-/" \t\nTZNA'


@dataclass
class _Timed:
    """A table that has names and a clock."""

    found: FoundTable
    header: Header
    sample: Sample
    clock: Clock
    stated: StatedTimes
    extents: list[aligned.Extent]
    beside: list[Sample]  # the columns of the tables to its right


class TableFormat(Decoder):
    """The part of a text table's decoder that works before any row is read.

    A maker's format is a subclass with a `signature` and a `profile`.
    """

    signature: ClassVar[str] = ""  # matches near the start of every file of this format
    profile: ClassVar[Profile] = UNKNOWN  # what holds for all of them
    about_line: ClassVar[str | None] = None  # matches the line above the names that labels need
    other_lines: ClassVar[str | None] = None  # matches more lines that precede a repeated header
    # Matches a line that dates the rows after it, with the groups year, month and day.
    date_line: ClassVar[str | None] = None
    rows_are_whole: ClassVar[bool] = False  # a short row is damaged, never just trimmed
    rows_are_objects: ClassVar[bool] = False  # as in JSON, whose fields come in no telling order
    blank_is_missing: ClassVar[bool] = True

    @classmethod
    def declared(cls, lines: list[str]) -> Profile:
        """Returns what a file's first lines say of its layout, in this format's own terms."""
        return UNKNOWN

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        """Returns each column's channel name and unit."""
        labels = plain_labels(header.joined or header.names, header.units)
        for label, group in zip(labels, header.groups, strict=False):
            if _STATISTIC.fullmatch(label.key) and not label.unit:  # `max` under `Battery [mV]`
                label.unit = plain_labels([group])[0].unit
            label.key = label.channel = f"{clean_name(group)} {label.key}".strip()
        return labels

    @classmethod
    def later_header(cls, header: Header, names: Sequence[str]) -> Header:
        """Returns a header with other columns. Those that it had keep what it says of them."""

        def by_name(cells: list[str]) -> list[str]:
            known = dict(zip(header.names, cells, strict=False))
            return [known.get(name, "") for name in names]

        units, below = by_name(header.units), by_name(header.below_units)
        return Header(names=[*names], units=units, below_units=below, about=header.about)

    @classmethod
    def tables(cls, lines: list[str], known: Profile) -> Iterator[tuple[FoundTable, Header | None]]:
        """Yields ways to read a file's opening, the likeliest first."""
        for found in locate.tables(lines, known):
            yield found, read_header(found, lines, cls.about_line, has_units=cls.rows_are_whole)

    @classmethod
    def adjust(cls, shape: Shape, found: FoundTable, lines: list[str]) -> None:
        """Corrects the survey with what the maker's format knows."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return bool(re.search(cls.signature, _opening(head), re.M))

    @classmethod
    def survey(
        cls, content: Content, settings: FormatSettings, declared: Profile = UNKNOWN
    ) -> Survey:
        """Works out the layout. `declared` is what the document around the table says of it."""
        encoding = survey_encoding(content, settings)
        lines = head_text(content, encoding.name).split("\n")
        lines = cls._without_later_rows(lines, settings)
        own = declared.over(cls.declared(lines)).known_as("declared")
        own = own.over(cls.profile.known_as("profile"))
        known = Profile.given(settings).over(own.renamed(settings.columns))

        table = cls._timed_table(lines, known, settings)
        found, header = table.found, table.header
        keys = [key for sample in (table.sample, *table.beside) for key in sample]
        labels = make_unique(cls.label(header))
        is_generic = not (cls.signature or settings.is_unchecked)
        if is_joined := is_generic and joins_decimals(found, len(keys), settings.decimal):
            rows = ((row, rejoined(row.cells, len(keys))) for row in found.data)
            found.data = [replace(row, cells=cells) for row, cells in rows if cells]
            table.sample = kept_rows(found.columns(keys), known)
        is_split = found.separator == "," and not cls.rows_are_whole
        is_split = is_split and splits_decimals(found.data, len(keys))
        if is_split and not (settings.decimal == "," or settings.is_unchecked):
            doubts = (gained_a_column, may_split_elsewhere)
            is_split = not any(doubt(found.data, len(keys)) for doubt in doubts)
        if cls.blank_is_missing and not (is_split or known.columns or settings.is_unchecked):
            questions.refuse_misfit(header.joined or header.names, found.data)
        above = _declared_by_preamble(table, lines, labels[: len(table.sample)], settings)
        if known.multipliers == {"*": 1}:  # The numbers are scaled already.
            above = replace(above, offsets={})
        elif not known.multipliers:
            questions.refuse_scaling_twice(above.multipliers, found, table.sample, settings)
        known = known.over(above.known_as("declared"))
        table.clock.start = known.start if table.clock.needs_start else None

        first_line = known.first_row or found.first_line
        whole = partial(_whole_columns, content, encoding.name, first_line, found.separator, keys)
        time = keys.index(table.clock.columns[0])
        shape_of = partial(
            find_shape, whole_columns=whole, settings=settings, separator=found.separator,
            time_unit="".join(header.units[time : time + 1]), is_thorough=content.is_doubted,
            stated=table.stated,
        )  # fmt: skip
        own = side_by_side.known_of(table.sample, known) if table.beside else known
        shape, is_settled = shape_of(table.clock, table.sample, known=own)
        for sample in table.beside:
            own = side_by_side.known_of(sample, known)
            clock = find_clock(sample, own, table.stated)
            clock.carries_date = False
            other, is_its_settled = shape_of(clock, sample, known=own)
            shape.keys, other.keys = [*table.sample], [*sample]
            shape.beside.append(other)
            is_settled &= is_its_settled
        questions.refuse_doubtful_names(shape, table.sample, settings)
        if encoding.name == "cp1252":
            unexplained.refuse_garbled_text([*keys, *header.units], found.data, settings)
        if is_generic:  # A maker's format explains its lines.
            refuse_shifted_units(header, labels, shape)
            if not (known.columns or cls.rows_are_objects):
                refuse_unlikely_names(found, header, labels, shape, lines)
            unexplained.account_for_all(
                found, labels, shape, table.sample, settings, of_objects=cls.rows_are_objects
            )
        shape.split_decimal, shape.joins_decimals = is_split, is_joined
        if settings.encoding:
            shape.origins["encoding"] = "given"
        if not header.lines:  # The names are listed somewhere above the table.
            shape.origins.setdefault("columns", "declared")
        cls.adjust(shape, found, lines)
        layout = Layout(
            encoding=encoding.name,
            encoding_is_open=encoding.is_open,
            separator=found.separator,
            first_line=first_line,
            header=header,
            rows_below_names=len(found.below_names),
            has_units=bool(header.units),
            preamble=[row.cells for row in found.preamble],
            extents=table.extents,
            zone=known.timezone,
            shape=shape,
        )
        is_settled = is_settled and encoding.is_settled and not content.fits_in_head
        return Survey(layout.model_dump(mode="json"), is_settled)

    @classmethod
    def _without_later_rows(cls, lines: list[str], settings: FormatSettings) -> list[str]:
        """Blanks the rows that came after a change of columns, which may outnumber the others."""
        widths = {len(names) for names in settings.later_columns or ()}
        is_framed = cls.rows_are_whole and cls.about_line and not settings.is_unchecked
        if not (widths or is_framed):
            return lines
        text = "".join(lines[:_JUDGED_LINES])
        separator = settings.separator or max(",;\t|", key=text.count)
        if not widths and len({line.count(separator) for line in lines[1:] if line}) < 2:
            return lines
        rows = {
            n: split_line(line, separator) for n, line in enumerate(lines[: locate.SURVEYED_LINES])
        }
        dated = {n: len(cells) for n, cells in rows.items() if any(map(dates.is_date, cells[:2]))}
        first = next(iter(dated.values()), 0)
        if first in widths or not (widths or first == len(rows.get(1, ()))):
            return lines
        later = {
            n for n, width in dated.items() if width in widths or (not widths and width != first)
        }
        return (
            ["" if n in later else line for n, line in enumerate(lines[: len(rows)])]
            if later
            else lines
        )

    @classmethod
    def _timed_table(cls, lines: list[str], known: Profile, settings: FormatSettings) -> _Timed:
        """Returns the likeliest table that has names and a clock, or asks for what it lacks."""
        unnamed: FoundTable | None = None
        refusals: list[InputError] = []
        headed_by = None  # the blanks that part a table which lacks only readable times
        has_settings = False
        for found, header in cls.tables(lines, known):
            if found.is_plain and unnamed and not (unnamed.is_plain or known.time_column):
                continue  # The table has been found, and only lacks its names.
            if not (known.columns or known.time_column or settings.is_unchecked):
                has_settings |= (is_list := unexplained.is_list_of_settings(found, lines))
                if is_list or (has_settings and all(row.values < 2 for row in found.data)):
                    continue
            if known.columns:
                header = _named(found, header, known.columns)
            elif header and header.lines and not settings.is_unchecked:
                header = None if unexplained.names_are_a_setting(found) else header
                header = header and with_spanning_groups(with_names_above(header, found))
            if header is None:
                # The same rows, cut at each space, are no other table.
                is_headed = headed_by not in (None, found.separator)
                unnamed = unnamed or (None if is_headed else found)
                continue
            if unnamed and found.data[-1].line < unnamed.data[0].line:
                continue  # dated lines of its preamble
            keys = [label.key for label in make_unique(cls.label(header))]
            extents = aligned.column_extents(found.data, lines) if found.is_spaced else []
            sample = kept_rows(_with_gaps(found, lines, extents).columns(keys), known)
            stated = SILENT if settings.is_unchecked else times_above(found.preamble)
            is_divided = "side_by_side" in (settings.accept or ())
            sample, *beside = side_by_side.divided(sample) if is_divided else [sample]
            try:
                clock = find_clock(
                    sample,
                    side_by_side.known_of(sample, known) if beside else known,
                    stated,
                    of_objects=cls.rows_are_objects,
                    may_ask=not settings.is_unchecked,
                )
            except InputError as refusal:
                if refusal.details.code not in (NO_TIME_COLUMN, UNREADABLE_TIME):
                    raise
                refusals.append(refusal)
                if found.is_spaced and header.lines and any(map(TIME_NAME.search, header.names)):
                    headed_by = found.separator
            else:
                return _Timed(found, header, sample, clock, stated, extents, beside)

        if not known.columns:
            questions.refuse_times_across(lines)
        refusals.sort(key=lambda refusal: refusal.details.code == NO_TIME_COLUMN)
        is_unreadable = refusals and refusals[0].details.code == UNREADABLE_TIME
        if is_unreadable and (known.time_column or refusals[0].details.choices):
            raise refusals[0]
        if unnamed and not known.columns and not (refusals and unnamed.is_plain):
            raise NoHeaderError(unnamed.data, _suggested_names(unnamed))
        if unnamed and known.columns and not refusals:
            names = _suggested_names(unnamed)
            raise InputError(
                f"{len(known.columns)} columns are named, but the table has "
                f"{usual_width(unnamed.data)}",
                code="wrong_column_count",
                advice="name each with {columns}" + ", as in {choices}" * bool(names),
                setting="columns",
                choices=[names] if names else [],
            )
        raise refusals[0] if refusals else no_time_column({})


@lru_cache(1)  # Each format asks in turn.
def _opening(head: bytes) -> str:
    """Returns the text in which signatures are sought. It ends a few rows after its last word."""
    start = without_padding(head[:4096]).replace(b"\r", b"\n")
    rows = start[len(start.rstrip(_OF_PLAIN_ROWS)) :].split(b"\n", _SIGNED_ROWS)
    return start.removesuffix(b"".join(rows[_SIGNED_ROWS:])).decode("latin_1")


def _with_gaps(found: FoundTable, lines: list[str], extents: list[aligned.Extent]) -> FoundTable:
    """Returns a padded table with blanks in the columns that a row leaves empty."""
    rows = (
        replace(row, cells=in_columns(row.cells, lines[row.line - 1], extents))
        if len(row.cells) < len(extents)
        else row
        for row in found.data
    )
    return replace(found, data=[*rows])


def _named(found: FoundTable, header: Header | None, names: Sequence[str]) -> Header | None:
    """Returns a header with these names, if the table has as many columns."""
    widest = max(len(row.cells) for row in [*found.data, *filter(None, [found.names])])
    if not usual_width(found.data) <= len(names) <= widest:
        return None
    update = {"names": [*names], "joined": [], "groups": []}
    if header and len(header.names) == len(names):
        return header.model_copy(update=update)
    rows = [*filter(None, [found.names])]
    return Header(
        names=[*names], written=rows[0].cells if rows else [], lines=[row.line for row in rows]
    )


def _suggested_names(found: FoundTable) -> list[str] | None:
    """Returns names under which a table could be read, if one of its columns is plainly a time."""
    cells = found.data[0].cells[: usual_width(found.data)]
    names = [f"column {n + 1}" for n in range(usual_width(found.data))]
    for n, caption in enumerate(cells[:-1], 1):  # as in `device: 2`
        if re.fullmatch(r"[^\W\d]\w* ?[:=]", caption) and caption.rstrip(" :=") not in names:
            names[n] = caption.rstrip(" :=")
    if _CALENDAR.match(" ".join([*cells[:3], ""])):
        return ["year", "month", "day", *names[3:]] if _are_days(found) else None
    for n, cell in enumerate(cells):
        if dates.is_date(cell) or dates.is_clock(cell) or EPOCH.fullmatch(cell):
            following = "".join(cells[n + 1 : n + 2])
            if dates.is_date(cell) and dates.is_clock(following):
                names[n : n + 2] = ["date", "time"]
            elif dates.is_clock(cell) and dates.is_date(following):
                names[n : n + 2] = ["time", "date"]
            else:
                names[n] = "time"
            return names
    return None


def _are_days(found: FoundTable) -> bool:
    """Tells whether each row has a date of its own in its first three cells."""
    return len({(*row.cells[:3],) for row in found.data}) == len(found.data)


def _declared_by_preamble(
    table: _Timed, lines: list[str], labels: list[Label], settings: FormatSettings
) -> Profile:
    preamble = table.found.preamble
    if settings.is_unchecked:  # Its owner may have written rules that do the same.
        return Profile(timezone=offset_above(preamble))
    declared = declared_above(preamble, lines, [*table.sample], table.clock.columns)
    declared = declared.over(
        Profile(units=units_above(table.found, lines, labels, table.sample, table.clock.columns))
    )
    if table.clock.yearless and (days := table.clock.parts.get("day_of_year")):
        return replace(declared, start=start_above(preamble, table.sample[days][0]))
    return declared


def _whole_columns(
    content: Content,
    encoding: str,
    first_line: int,
    separator: str,
    keys: list[str],
    wanted: Sequence[str],
) -> Iterator[dict[str, pl.Series]]:
    def fit(cells: list[str]) -> list[str]:
        cells = part_numbers(cells) if separator == WIDE_SPACE and len(cells) < len(keys) else cells
        return (cells + [""] * len(keys))[: len(keys)]

    as_text, places = [False] * len(keys), {key: n for n, key in enumerate(keys)}
    for first, text in all_lines(content, encoding):
        for rows in split_rows(text, first, separator, as_text, fit=fit, more_may_follow=False):
            is_row = rows.positions >= first_line
            yield {key: rows.columns[places[key]].filter(is_row).alias("") for key in wanted}
