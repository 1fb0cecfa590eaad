"""The decoder of delimited text. A maker's format is a subclass that knows its header."""

import re

import polars as pl

from upriver.decode.checking import OTHER_NAMES, other_width
from upriver.decode.decoder import Block, Content, LayoutPart, Output, Rejects
from upriver.decode.lines import (
    TOO_LONG,
    UNFINISHED,
    UNFINISHED_ROW,
    LineSplitter,
    line_at,
    undecodable_lines,
)
from upriver.decode.table import dates, last_line, locate
from upriver.decode.table.cells import Table, trimmed
from upriver.decode.table.found import Row, is_value, usual_width
from upriver.decode.table.header import TRAILING_WORD, has_trailing_word
from upriver.decode.table.labels import make_unique
from upriver.decode.table.last_line import RECENT_LINES
from upriver.decode.table.layout import Header, Layout
from upriver.decode.table.numbers import MISSING_WORDS
from upriver.decode.table.rows import (
    WHITESPACE,
    WIDE_SPACE,
    SplitRows,
    part_numbers,
    split_line,
    split_rows,
)
from upriver.decode.table.split_decimals import has_split_decimal, rejoined
from upriver.decode.table.survey import TableFormat
from upriver.decode.table.time_names import abbreviated_zone, stated_zone
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError

# A line above a table that says whose or what its readings are. It has that label as a group.
_SUBJECT = re.compile(
    r"\W*((?:station|site|location|well|parameter|variable|sensor|channel|depth|units?\b)"
    r"[\w ]{0,20}?) ?([:=\t] ?\w|(?<= )#?\d+$)",
    re.I,
)
_LONGEST_TITLE = 2**12  # with the blank lines below it
_NO_TITLE = re.compile(r"\d[-/.]\d|page|start|boot|reset|init|ready|logg|power", re.I)


class TextTable(TableFormat):
    """Reads a table of delimited text, whose header may recur and change."""

    version = 2
    is_checked = True
    is_sheet = False  # A sheet's cells keep their places, so a short row only ends in blanks.

    @classmethod
    def with_defaults(cls, layout: Json) -> Json:
        return layout | Layout.model_validate(layout).model_dump(mode="json")

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        self._layout, state = Layout.model_validate(layout), state or {}
        self._lines = LineSplitter(**state.get("lines", {"encoding": layout["encoding"]}))
        self._about: list[str] = state.get("about", self._layout.header.about)
        self._last_cells: list[str] = state.get("last_cells", [])  # of recent rows
        self._carried: tuple[str | None, int | None] = (*state.get("carried", (None, None)),)
        clock, header = self._layout.shape.clock, self._layout.header
        clock.start = state.get("start", clock.start)
        self._use(Header(**state["header"]) if state else header.model_copy())

        keys = [label.key for label in make_unique(self.label(header))]
        time = keys.index(clock.columns[0]) if clock.columns[0] in keys else len(keys)
        # A line with the first word of the time's name may be the header again.
        names = [clock.columns[0], *header.written[time : time + 1]]
        words = {re.escape(word) for name in names for word in re.findall(r"\w+", name)[:1]}
        above = ("\t".join(filter(None, cells)) for cells in self._layout.preamble)
        is_generic = not (self.signature or settings.is_unchecked)
        self._subjects = [match for match in map(_SUBJECT.match, above) if match and is_generic]
        words |= {re.escape(match[1]) for match in self._subjects}
        preamble = self._layout.preamble if is_generic else []
        self._title = _title_in(preamble[-1]) if preamble else None
        self._above: str = state.get("above", "")  # the last line that was not blank
        marks = ["\0", *words, self.about_line, self.other_lines, self.date_line]
        self._marks = [re.compile(mark, re.M) for mark in marks if mark]

    def feed(self, data: bytes) -> Output:
        first, text = self._lines.feed(data)
        yield from self._read(first, text, more_may_follow=True)
        # Lines that were put back come again with the next bytes.
        text = text[: len(text) - self._lines.pending.rfind("\n") - 1]
        yield from undecodable_lines(self, first, text)
        if self._title:
            self._above = _last_line(text[-_LONGEST_TITLE:]) or self._above
        lines = text[-(2**20) :].rsplit("\n", RECENT_LINES + 1)[-RECENT_LINES - 1 : -1]
        numbered = enumerate(lines, self._lines.next_line - len(lines))
        rows = (line for number, line in numbered if number >= self._layout.first_line and line)
        self._last_cells = [*self._last_cells, *map(self._last_cell, rows)][-RECENT_LINES:]

    def state(self) -> Json:
        return {
            "lines": self._lines.state(),
            "header": self._header_now.model_dump(),
            "about": self._about,
            "last_cells": self._last_cells,
            "above": self._above,
            "carried": self._carried,
            "start": self._layout.shape.clock.start,
        }

    def finish(self) -> Output:
        first, text = self._lines.rest()
        last = self._lines.pending.rpartition("\n")[2].rpartition("\0")[2]
        if last.strip() and (cause := self._why_unfinished(last)):
            yield Rejects(cause, [first + text.count("\n") - 1])
            text = text[: text.rindex(last)] + "\n"
        yield from undecodable_lines(self, first, text)
        yield from self._read(first, text, more_may_follow=False)

    def layout_parts(self) -> list[LayoutPart]:
        return self._layout.parts()

    def excerpt(self, content: Content, position: int) -> str:
        return line_at(content, self._layout.encoding, position)

    def _last_cell(self, line: str) -> str:
        """Returns the end of a line's last cell."""
        return line[-200:].rstrip(" ").rpartition(self._layout.separator[0])[2].strip()[-40:]

    def _why_unfinished(self, line: str) -> str | None:
        """Returns why a last line without a line ending waits, if it does."""
        cells, cell = split_line(line, self._layout.separator), self._last_cell(line)
        width = len(cells) if len(cells) in self._later else self._width
        if line.count('"') % 2 == 1 or (self._fit(cells) is None and len(cells) < width):
            return UNFINISHED
        if self.settings.accepts("unfinished_line"):
            return None
        if self.may_continue:
            width = max([width, *self._later])  # A row may be the start of a wider one.
            is_whole = len(cells) > width or (
                len(cells) == width and last_line.is_plainly_whole(cell, self._last_cells)
            )
            return None if is_whole else UNFINISHED
        return UNFINISHED_ROW if last_line.seems_cut(cell, self._last_cells) else None

    def read_cells(
        self, table: Table, positions: pl.Series, columns: dict[str, pl.Series]
    ) -> Output:
        """Yields the readings in some rows. A maker's format may mend the cells first."""
        return table.read(positions, columns)

    def _use(self, header: Header) -> None:
        self._header_now, self._width = header, len(header.names)
        self._table = self._table_under(header)
        self._later: dict[int, Table] = {}  # for rows of other widths
        for names in (n for n in self.settings.later_columns or () if len(n) != self._width):
            table = self._later[len(names)] = self._table_under(self.later_header(header, names))
            keys = {label.key for label in table.labels}
            for key in (key for key in self._layout.shape.clock.columns if key not in keys):
                raise InputError(f"the later columns must be named in full, with {key!r}")

    def _table_under(self, header: Header) -> Table:
        layout = self._layout
        labels = make_unique(self.label(header))
        clock = [n for n, label in enumerate(labels) if label.key in layout.shape.clock.columns]
        names = header.names
        if names == header.units:  # Its names stand above that row.
            names = header.joined or names
        said = " ".join(cell for n in clock for cell in (names[n], *header.units[n : n + 1]))
        zone = stated_zone(said) or layout.zone
        return Table(
            layout.shape, labels, self.settings, zone, abbreviated_zone(said), self.blank_is_missing
        )

    def _read(self, first: int, text: str, *, more_may_follow: bool) -> Output:
        """Passes rows on in bulk, stopping at each line that could be part of a header."""
        start, number = 0, first
        while number < self._layout.first_line and start < len(text):
            start, number = text.index("\n", start) + 1, number + 1
        marked = {
            text.rfind("\n", 0, m.start()) + 1
            for mark in self._marks
            if _may_match(mark, text)
            for m in mark.finditer(text, start)
        }
        stops = sorted(marked, reverse=True)
        scanned, scanned_number = start, number
        while True:
            while stops and stops[-1] < scanned:
                stops.pop()
            at = scanned if self._header_now.rows_below else stops[-1] if stops else len(text)
            if at >= len(text):
                break
            at_number = scanned_number + text.count("\n", scanned, at)
            scanned, scanned_number = text.index("\n", at) + 1, at_number + 1
            line = text[at : scanned - 1]
            if self._subjects and self._names_other_subject(line):
                yield Rejects(OTHER_NAMES, [at_number])
            if not self._header_now.rows_below and "\0" not in line and not self._is_heading(line):
                continue
            if self._title and not self._header_now.rows_below and self._as_header(line):
                above = _last_line(text[max(at - _LONGEST_TITLE, 0) : at]) or self._above
                if _title_in(split_line(above, self._layout.separator)) not in (None, self._title):
                    yield Rejects(OTHER_NAMES, [at_number])
            yield from self._rows(text[start:at], number, more_may_follow=False)
            if "\0" in line:
                # What stands before the run was cut off by it. A whole row may follow it.
                yield Rejects("a run of NUL bytes, where rows were lost", [at_number])
                at += line.rindex("\0") + 1
                line = line.rpartition("\0")[2]
            consumed = self._take_heading(line)
            start, number = (scanned, scanned_number) if consumed else (at, at_number)
        yield from self._rows(text[start:], number, more_may_follow=more_may_follow)

    def _names_other_subject(self, line: str) -> bool:
        """Tells whether a line is like `Station: B`, where the preamble has `Station: A`."""
        text = "\t".join(filter(None, split_line(line, self._layout.separator)))
        match = _SUBJECT.match(text)
        known = [each.string for each in self._subjects if match and each[1] == match[1]]
        return bool(known) and text not in known

    def _is_heading(self, line: str) -> bool:
        marks = filter(None, (self.about_line, self.other_lines, self.date_line))
        return any(re.search(mark, line) for mark in marks) or self._as_header(line) is not None

    def _as_header(self, line: str) -> Header | None:
        cells = split_line(line, self._layout.separator)
        if not any(cells) or any(map(dates.is_date, cells)):
            return None
        locate.check_width(len(cells))
        header = Header(names=cells[: usual_width([Row(0, 0, cells)])], about=self._about)
        first = self._layout.header
        if (
            cells == first.written
            or header.names == first.names[: usual_width([Row(0, 0, first.names)])]
        ):
            header = first.model_copy(update={"about": self._about})
        keys = {label.key for label in self.label(header)}
        return header if keys >= set(self._layout.shape.clock.columns) else None

    def _take_heading(self, line: str) -> bool:
        """Applies a line of a header. Returns False if it is not part of one after all."""
        layout, header = self._layout, self._header_now
        cells = split_line(line, layout.separator)
        if new := self._as_header(line):
            self._use(new.model_copy(update={"rows_below": layout.rows_below_names}))
        elif self.date_line and (date := re.search(self.date_line, line)):
            fields = (pl.Series([int(date[name])]) for name in ("year", "month", "day"))
            layout.shape.clock.start = dates.midnights(*fields)[0]
        elif self.about_line and re.search(self.about_line, line):
            self._about = cells
        elif header.rows_below and not any(map(str.isdigit, "".join(filter(is_value, cells)))):
            if any(cells):
                is_units = layout.has_units and header.rows_below == layout.rows_below_names
                is_next = header.rows_below == layout.rows_below_names - 1
                update = {
                    "units": cells if is_units and not header.joined else header.units,
                    "below_units": cells if is_next else header.below_units,
                    "rows_below": header.rows_below - 1,
                }
                self._use(header.model_copy(update=update))
        else:
            header.rows_below = 0
            return bool(self.other_lines and re.search(self.other_lines, line))
        return True

    def _rows(self, text: str, first: int, *, more_may_follow: bool) -> Output:
        if not text:
            return
        layout, labels = self._layout, self._table.labels
        roles = [layout.shape.role(label.key) for label in labels]
        numeric = [
            role.holds == "numbers" and role.decimal == "." and layout.shape.is_channel(label.key)
            for label, role in zip(labels, roles, strict=True)
        ]
        for rows in split_rows(
            text, first, layout.separator, numeric,
            fit=self._fit, more_may_follow=more_may_follow, extents=layout.extents,
        ):  # fmt: skip
            yield from self._take(rows)

    def _take(self, rows: SplitRows) -> Output:
        self._lines.put_back(rows.undecided)
        if rows.too_long:
            yield Rejects(TOO_LONG, rows.too_long)
        later: dict[int, dict[int, list[str]]] = {}  # by width and line
        for number, cells in rows.odd.items():
            if self._repeats_preamble(cells):
                continue
            if len(cells) in self._later or self._is_qualified(cells):
                later.setdefault(len(cells), {})[number] = cells
            elif any(map(dates.is_date, cells)) or Row(0, 0, cells).values > 1:
                yield Rejects(other_width(self._width), [number], are_lost_rows=True)
            else:
                yield Rejects("not a row of the table", [number])
        yield from self._read_rows(self._table, rows)
        for width, lines in later.items():
            columns = [
                pl.Series(cells, dtype=pl.String) for cells in zip(*lines.values(), strict=True)
            ]
            names = [*self._header_now.names, TRAILING_WORD]
            table = self._later.get(width) or self._table_under(
                self.later_header(self._header_now, names)
            )
            for output in self._read_rows(table, SplitRows(pl.Series([*lines]), columns)):
                if isinstance(output, Block):
                    output.sequence += f" of {width} cells"
                yield output

    def _is_qualified(self, cells: list[str]) -> bool:
        """Tells whether a row between spaces ends in a word such as `Provisional`."""
        header = self._header_now
        is_plain = not (header.joined or header.groups or self.settings.is_unchecked)
        if not is_plain or self._layout.separator[0] != WHITESPACE or len(cells) != self._width + 1:
            return False
        return has_trailing_word(cells) and cells[-1].lower() not in MISSING_WORDS

    def _read_rows(self, table: Table, rows: SplitRows) -> Output:
        if len(rows.positions):
            keys = (label.key for label in table.labels)
            columns = dict(zip(keys, rows.columns, strict=True))
            # A later header may lack the column that names a row's device or channel.
            for key in (key for key in self._layout.shape.structure() if key not in columns):
                columns[key] = pl.Series(dtype=pl.String).clear(len(rows.positions))
            clock = self._layout.shape.clock
            if clock.carries_date:
                times = {key: trimmed(columns[key].alias("")) for key in clock.columns}
                columns[clock.columns[0]], self._carried = clock.carry_dates(times, self._carried)
            table.may_outgrow = self.may_outgrow
            yield from self.read_cells(table, rows.positions, columns)

    def _fit(self, cells: list[str]) -> list[str] | None:
        """Returns an irregular row at the header's width, or None if it is damaged."""
        if len(cells) in self._later:
            return None
        if self._layout.shape.split_decimal and has_split_decimal(cells, self._width):
            mark = "," if self._layout.shape.decimal == "," else "."
            return [*cells[:-2], mark.join(cells[-2:])]
        if self._layout.shape.joins_decimals and len(cells) > self._width:
            return rejoined(cells, self._width)
        if len(cells) >= self._width:
            is_whole = self._layout.shape.has_side_notes and self._ends_in_a_note(cells)
            return cells[: self._width] if is_whole or not any(cells[self._width :]) else None
        if self.is_sheet and sum(map(is_value, cells)) > 1:
            return cells + [""] * (self._width - len(cells))
        if (
            self._layout.separator == WIDE_SPACE
            and len(parted := part_numbers(cells)) == self._width
        ):
            return parted
        # Spreadsheets drop blank cells from a row's end. Other cells are absent through damage.
        shape = self._layout.shape
        absent = [label.key for label in self._table.labels[len(cells) :]]
        trimmed = all(
            shape.is_channel(key)
            and (shape.role(key).often_blank or shape.role(key).holds != "numbers")
            for key in absent
        )
        whole = self.rows_are_whole or self._repeats_preamble(cells)
        return cells + [""] * len(absent) if trimmed and not whole else None

    def _ends_in_a_note(self, cells: list[str]) -> bool:
        """Tells whether words, and not more numbers, follow the last column that has a name."""
        named = usual_width([Row(0, 0, self._header_now.names)])
        return "".join(cells[named:])[:1].isalpha()

    def _repeats_preamble(self, cells: list[str]) -> bool:
        return cells in self._layout.preamble


def _last_line(text: str) -> str:
    return text.rstrip("\n\t ,;").rpartition("\n")[2][-100:]


def _title_in(cells: list[str]) -> str | None:
    """Returns the words of a line that may name the table below it, such as `Mill Creek`."""
    words = " ".join(filter(None, cells))
    is_plain = sum(map(bool, cells)) == 1 and re.fullmatch(r"\W*[^\W\d][^:=]{1,60}", words)
    return words if is_plain and not _NO_TITLE.search(words) else None


def _may_match(mark: re.Pattern[str], text: str) -> bool:
    """Tells whether a pattern could match, by its first letter, which is far quicker to find."""
    start = re.match(r"\w(?=\w)|\0$", mark.pattern)
    return not start or "|" in mark.pattern or start[0] in text
