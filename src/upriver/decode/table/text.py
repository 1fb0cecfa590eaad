"""The decoder of delimited text. A brand's format is a subclass that knows its header."""

import re

import polars as pl

from upriver.decode.decoder import Content, Output, Rejects
from upriver.decode.lines import (
    TOO_LONG,
    UNFINISHED,
    LineSplitter,
    line_at,
)
from upriver.decode.table import dates, locate
from upriver.decode.table.cells import Table
from upriver.decode.table.find_clock import abbreviated_zone, stated_zone
from upriver.decode.table.header import (
    Header,
    has_split_decimal,
    usual_width,
)
from upriver.decode.table.labels import make_unique
from upriver.decode.table.locate import Row
from upriver.decode.table.rows import SplitRows, split_line, split_rows
from upriver.decode.table.survey import Layout, TableFormat
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings

_RECENT_LINES = 30


class TextTable(TableFormat):
    """Reads a table of delimited text, whose header may recur and change."""

    version = 2

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        self._layout = Layout.model_validate(layout)
        self._lines = LineSplitter(**state["lines"]) if state else LineSplitter(layout["encoding"])
        self._about: list[str] = state["about"] if state else self._layout.header.about
        self.last_cells: list[str] = state["last_cells"] if state else []  # of recent rows
        self._use(Header(**state["header"]) if state else self._layout.header.model_copy())
        heading = re.search(r"\w+", next(iter(self._layout.shape.clock.parts.values())))
        marks = [re.escape(heading[0]) if heading else None, self.about_line, self.other_lines]
        self._marks = [re.compile(mark, re.M) for mark in ["\0", *marks] if mark]

    def feed(self, data: bytes) -> Output:
        first, text = self._lines.feed(data)
        yield from self._read(first, text, more_may_follow=True)
        lines = text[-(2**20) :].rsplit("\n", _RECENT_LINES + 1)[-_RECENT_LINES - 1 : -1]
        cells = filter(None, map(self.last_cell, lines))
        self.last_cells = [*self.last_cells, *cells][-_RECENT_LINES:]

    def state(self) -> Json:
        return {
            "lines": self._lines.state(),
            "header": self._header_now.model_dump(),
            "about": self._about,
            "last_cells": self.last_cells,
        }

    def finish(self) -> Output:
        first, text = self._lines.rest()
        last = self._lines.pending.rpartition("\n")[2].rpartition("\0")[2]
        if last.strip() and self.looks_cut(last):
            yield Rejects(UNFINISHED, [first + text.count("\n") - 1])
            text = text[: -len(last) - 1] + "\n"
        yield from self._read(first, text, more_may_follow=False)

    def excerpt(self, content: Content, position: int) -> str:
        return line_at(content, self._layout.encoding, position)

    def last_cell(self, line: str) -> str:
        """Returns the end of a line's last cell that is not blank."""
        mark = self._layout.separator[0]
        return line[-200:].rstrip(mark + " ").rpartition(mark)[2][-40:]

    def looks_cut(self, line: str) -> bool:
        """Tells whether a last line without a line ending is still being written."""
        cells = split_line(line, self._layout.separator)
        if line.count('"') % 2 == 1 or (self._fit(cells) is None and len(cells) < self._width):
            return True
        return self.may_continue and not self._looks_whole(line, cells)

    def _looks_whole(self, line: str, cells: list[str]) -> bool:
        """Tells whether a line's quotes or decimals show that its last number is complete."""
        if len(cells) != self._width or line.endswith('"'):
            return len(cells) >= self._width
        before = [_decimals(cell) for cell in self.last_cells if locate.is_value(cell)]
        return len(before) >= 3 and set(before) == {_decimals(cells[-1])} != {""}

    def read_cells(
        self, table: Table, positions: pl.Series, columns: dict[str, pl.Series]
    ) -> Output:
        """Yields the readings in some rows. A brand's format may mend the cells first."""
        return table.read(positions, columns)

    def _use(self, header: Header) -> None:
        layout = self._layout
        self._header_now, self._width = header, len(header.names)
        labels = make_unique(self.label(header))
        clock = [
            n for n, label in enumerate(labels) if label.key in layout.shape.clock.parts.values()
        ]
        said = " ".join(cell for n in clock for cell in (header.names[n], *header.units[n : n + 1]))
        zone = stated_zone(said) or layout.zone
        self._table = Table(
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
            if not self._header_now.rows_below and "\0" not in line and not self._is_heading(line):
                continue
            yield from self._rows(text[start:at], number, more_may_follow=False)
            if "\0" in line:
                # What stands before the run was cut off by it. A whole row may follow it.
                yield Rejects("a run of NUL bytes, where rows were lost", [at_number])
                at += line.rindex("\0") + 1
                line = line.rpartition("\0")[2]
            consumed = self._take_heading(line)
            start, number = (scanned, scanned_number) if consumed else (at, at_number)
        yield from self._rows(text[start:], number, more_may_follow=more_may_follow)

    def _is_heading(self, line: str) -> bool:
        brand_lines = filter(None, (self.about_line, self.other_lines))
        return (
            any(re.search(mark, line) for mark in brand_lines) or self._as_header(line) is not None
        )

    def _as_header(self, line: str) -> Header | None:
        cells = split_line(line, self._layout.separator)
        if not any(cells) or any(map(dates.is_date, cells)):
            return None
        locate.check_width(len(cells))
        header = Header(names=cells[: usual_width([Row(0, 0, cells)])], about=self._about)
        first = self._layout.header
        if header.names == first.names[: usual_width([Row(0, 0, first.names)])]:
            header = first.model_copy(update={"about": self._about})
        keys = {label.key for label in self.label(header)}
        return header if keys >= set(self._layout.shape.clock.parts.values()) else None

    def _take_heading(self, line: str) -> bool:
        """Applies a line of a header. Returns False if it is not part of one after all."""
        layout, header = self._layout, self._header_now
        cells = split_line(line, layout.separator)
        if new := self._as_header(line):
            self._use(new.model_copy(update={"rows_below": layout.rows_below_names}))
        elif self.about_line and re.search(self.about_line, line):
            self._about = cells
        elif header.rows_below and not any(
            map(str.isdigit, "".join(filter(locate.is_value, cells)))
        ):
            if any(cells):
                is_units = layout.has_units and header.rows_below == layout.rows_below_names
                is_next = header.rows_below == layout.rows_below_names - 1
                update = {
                    "units": cells if is_units else header.units,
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
            text, first, layout.separator, numeric, fit=self._fit, more_may_follow=more_may_follow
        ):
            yield from self._take(rows)

    def _take(self, rows: SplitRows) -> Output:
        labels = self._table.labels
        self._lines.put_back(rows.undecided)
        if rows.too_long:
            yield Rejects(TOO_LONG, rows.too_long)
        for number, cells in rows.odd.items():
            if not self._repeats_preamble(cells):
                is_row = any(map(dates.is_date, cells)) or Row(0, 0, cells).values > 1
                cause = f"not the {self._width} cells that the header has"
                yield Rejects(cause if is_row else "not a row of the table", [number])
        if len(rows.positions):
            columns = {label.key: cells for label, cells in zip(labels, rows.columns, strict=True)}
            yield from self.read_cells(self._table, rows.positions, columns)

    def _fit(self, cells: list[str]) -> list[str] | None:
        """Returns an irregular row at the header's width, or None if it is damaged."""
        if self._layout.shape.split_decimal and has_split_decimal(cells, self._width):
            return [*cells[:-2], ".".join(cells[-2:])]
        if len(cells) >= self._width:
            return None if any(cells[self._width :]) else cells[: self._width]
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

    def _repeats_preamble(self, cells: list[str]) -> bool:
        return cells in self._layout.preamble


def _may_match(mark: re.Pattern[str], text: str) -> bool:
    """Tells whether a pattern could match, by its first letter, which is far quicker to find."""
    start = re.match(r"\w(?=\w)|\0$", mark.pattern)
    return not start or "|" in mark.pattern or start[0] in text


def _decimals(number: str) -> str:
    """Returns the form of a number's decimals, with any exponent: `.000` for 12.345."""
    return re.sub(r"[-+\d]", "0", re.sub(r"^[^.,]*", "", number.strip()))
