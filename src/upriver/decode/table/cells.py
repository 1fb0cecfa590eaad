"""Turns a table's cells into blocks of readings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from upriver.decode import qualifiers
from upriver.decode.checking import NO_READABLE_TIME, OTHER_NAMES
from upriver.decode.decoder import Block, Column, OutgrownLayout, Output, Rejects
from upriver.decode.qualifiers import ColumnSample, QualifyingColumn
from upriver.decode.table import decimals, few_rows
from upriver.decode.table.crosstabs import unfolded
from upriver.decode.table.found import looks_like_units
from upriver.decode.table.layout import Label, Shape
from upriver.decode.table.numbers import MISSING_WORDS, read_numbers
from upriver.decode.table.profile import all_for
from upriver.decode.table.time_names import stated_zone
from upriver.decode.table.unit_endings import units_in_endings
from upriver.model.descriptions import FormatSettings

# What a logger writes for the time until its clock is set.
_UNSET_CLOCK = r"(?i)since (power|boot|start|reset)|uptime"


@dataclass
class _Cells:
    label: Label
    position: int
    number: pl.Series  # NaN where missing, null where there is no number
    text: pl.Series | None
    is_measurement: bool
    words: pl.Series | None = None


@dataclass
class Table:
    """Everything needed to read rows under one header."""

    shape: Shape
    labels: Sequence[Label]
    settings: FormatSettings
    zone: str | None = None
    likely_zone: str | None = None
    blank_is_missing: bool = True
    may_outgrow: bool = False  # as of the decoder

    def read(self, positions: pl.Series, columns: Mapping[str, pl.Series]) -> Output:
        """Yields the readings in some rows. Columns are by key, and hold text or numbers."""
        # Polars would take a series' name such as `^a$` for a pattern.
        columns = {key: trimmed(cells.alias("")) for key, cells in columns.items()}
        if self.shape.beside:
            yield from self._read_side_by_side(positions, columns)
            return
        for key, kept in self.shape.keep_rows.items():
            is_kept = columns[key].is_in(kept).fill_null(False)
            yield from rejected(f"left out for its {key}", positions, ~is_kept)
            positions = positions.filter(is_kept)
            columns = {name: cells.filter(is_kept) for name, cells in columns.items()}
        if positions.is_empty():
            return
        stated = {key: columns[of] for key, of in self.shape.unit_columns.items() if of in columns}
        if not stated:
            yield from self._read(positions, columns, {})
            return
        runs = pl.DataFrame(stated).fill_null(strategy="forward").fill_null(strategy="backward")
        start = 0
        for run in runs.to_struct().rle():
            rows = slice(start, start := start + run["len"])
            own = {key: cells[rows] for key, cells in columns.items()}
            yield from self._read(positions[rows], own, run["value"])

    def _read_side_by_side(self, positions: pl.Series, columns: Mapping[str, pl.Series]) -> Output:
        blank = pl.Series(dtype=pl.String).clear(len(positions))
        for shape in (self.shape.model_copy(update={"beside": []}), *self.shape.beside):
            labels = [label for label in self.labels if label.key in shape.keys]
            zone = stated_zone(" ".join(shape.clock.columns)) or self.zone
            own = {key: columns.get(key, blank) for key in shape.keys}
            table = replace(self, shape=shape, labels=labels, zone=zone)
            for output in table.read(positions, own):
                if isinstance(output, Block):
                    output.sequence += f" from {shape.keys[0]}"
                yield output

    def _read(
        self, positions: pl.Series, columns: Mapping[str, pl.Series], units: Mapping[str, str]
    ) -> Output:
        """Yields the readings in rows whose columns of units all say the same."""
        written, offset = self.shape.clock.read(columns)
        channels = [
            self._qualified(self._parse(label, position, columns[label.key]), columns)
            for position, label in enumerate(self.labels)
            if self.shape.is_channel(label.key)
            and (not label.skip or self.shape.role(label.key).is_no_counter)
        ]
        for cells in (cells for cells in channels if units.get(cells.label.key)):
            cells.label = cells.label.model_copy(update={"unit": units[cells.label.key]})
        usable = few_rows.are_filled(written)
        if written.has_nulls():
            yield from self._untimed(positions, columns, ~usable)

        measured = [cells for cells in channels if cells.is_measurement]
        quiet = None
        if measured and all(cells.number.has_nulls() for cells in measured) and not self.shape.long:
            quiet = self._events(channels, measured)
            remarks = [cells.text.is_not_null() for cells in measured if cells.text is not None]
            if remarks:
                noted = usable & quiet & _any(remarks)
                yield from rejected("a remark in place of readings", positions, noted)
        for cells in measured:
            if cells.text is not None:
                bad = usable & cells.text.is_not_null() & (True if quiet is None else ~quiet)
                yield from rejected(f"{cells.label.channel} is not a number", positions, bad)

        block = Block(
            written,
            positions,
            [self._column(cells, quiet) for cells in channels],
            offset if offset.count() else None,
            self.zone,
            self.likely_zone,
            newest_first=self.shape.newest_first,
            undated=self.shape.clock.undated,
            yearless=self.shape.clock.yearless,
            start=self.shape.clock.start,
            suspected_codes=self.shape.suspected_codes,
            has_short_years=self.shape.clock.first_year is not None,
        )
        if self.shape.long or self.shape.device or self.shape.depth:
            outputs = self._split(block, columns, usable)
        else:
            outputs = iter([block if usable.all() else rows_of(block, usable.arg_true())])
        if crosstab := self.shape.crosstab:
            keys = enumerate(label.key for label in self.labels)
            counts = {n: crosstab.columns[key][1] for n, key in keys if key in crosstab.columns}
            outputs = unfolded(outputs, crosstab.step, counts)
        yield from outputs

    def _untimed(
        self, positions: pl.Series, columns: Mapping[str, pl.Series], chosen: pl.Series
    ) -> Output:
        """Reports the rows without a time. Those that had a number are lost."""
        filled = [cells.is_not_null() for cells in columns.values()]
        is_unset = columns[self.shape.clock.columns[0]].str.contains(_UNSET_CLOCK).fill_null(False)
        has_number = _any(
            [
                cells.str.contains("^[-+]?[.,]?[0-9]") if cells.dtype == pl.String else is_filled
                for cells, is_filled in zip(columns.values(), filled, strict=True)
            ]
        )
        is_lost = chosen & has_number.fill_null(False) & ~is_unset
        is_header = chosen & self._are_names(columns, chosen)
        yield from rejected(NO_READABLE_TIME, positions, is_lost & ~is_header, are_lost_rows=True)
        yield from rejected(OTHER_NAMES, positions, is_header)
        yield from rejected(
            NO_READABLE_TIME, positions, chosen & ~is_lost & ~is_header & _any(filled)
        )

    def _are_names(self, columns: Mapping[str, pl.Series], chosen: pl.Series) -> pl.Series:
        """Marks those of some rows that have a word of its own for the time and every number."""
        shape, marks = self.shape, chosen.clone()
        keys = [key for key in columns if shape.role(key).holds == "numbers"]
        cells = [columns[key] for key in (shape.clock.columns[0], *keys)]
        if not keys or any(each.dtype != pl.String for each in cells):
            return chosen & False
        for each in cells:
            marks &= each.str.contains(r"^[^\d]*\pL").fill_null(False)
        for row in marks.arg_true():
            words = [each[row].lower() for each in cells]
            is_told = 2 * len(set(words)) > len(words) and MISSING_WORDS.isdisjoint(words)
            marks[row] = is_told and not looks_like_units(words)
        return marks

    def _parse(self, label: Label, position: int, cells: pl.Series) -> _Cells:
        role = self.shape.role(label.key)
        if role.unit_in_cells and role.holds == "numbers":
            label = label.model_copy(update={"unit": label.unit or role.unit_in_cells})
        if not label.unit and role.holds in ("numbers", "either") and label.channel in self._units:
            label = label.model_copy(update={"unit": self._units[label.channel]})
        if cells.dtype != pl.String:
            return _Cells(label, position, cells, None, role.holds == "numbers")
        if role.label_in_cells:
            cells = cells.str.strip_prefix(role.label_in_cells).str.strip_chars_start()
        if role.holds in ("text", "strings"):
            absent = cells.str.to_lowercase().is_in(list(MISSING_WORDS - {"error", "err", "none"}))
            text = cells.set(absent.fill_null(False), None)
            number = (text if role.holds == "text" else text.clear(len(text))).cast(
                pl.Float64, strict=False
            )
            return _Cells(label, position, number, text.set(number.is_not_null(), None), False)
        if self.may_outgrow and decimals.outgrow(cells, role, self.shape):
            raise OutgrownLayout
        if role.decimal == "," and (few := few_rows.with_decimal_commas(cells)) is not None:
            return _Cells(label, position, few, None, role.holds == "numbers")
        read = partial(
            read_numbers,
            decimal=role.decimal,
            unit=role.unit_in_cells,
            missing=self.settings.missing or (),
        )
        number, words = qualifiers.read_cells(
            cells, read, role.mark_in_cells, only_numbers=role.holds == "numbers"
        )
        left = cells.set(number.is_not_null(), None) if number.count() < cells.count() else None
        return _Cells(label, position, number, left, role.holds == "numbers", words)

    @cached_property
    def _units(self) -> Mapping[str, str]:
        """The units with which the channels' names end."""
        names = tuple(label.channel for label in self.labels if not label.unit)
        return {} if self.settings.is_unchecked else units_in_endings(names)

    @cached_property
    def _qualifying(self) -> dict[str, list[QualifyingColumn]]:
        shape, headings = self.shape, []
        for label in self.labels:
            if label.key not in shape.clock.columns:
                role = shape.role(label.key)
                about = role.holds == "numbers", role.looks_like_qartod
                headings.append(ColumnSample(label.key, label.channel, *about))
        return qualifiers.qualifying_columns(headings, shape.long.get("value"))

    def _qualified(self, cells: _Cells, columns: Mapping[str, pl.Series]) -> _Cells:
        if beside := self._qualifying.get(cells.label.key):
            cells.words = qualifiers.words_about(cells.words, beside, columns)
        return cells

    def _events(self, channels: list[_Cells], measured: list[_Cells]) -> pl.Series:
        """Marks the rows that record an event rather than a measurement."""
        no_numbers = ~_any([cells.number.is_not_null() for cells in measured])
        remarks = [
            cells.text.is_not_null()
            for cells in channels
            if cells.text is not None
            and (cells.is_measurement or self.shape.role(cells.label.key).often_blank)
        ]
        blanks = [
            cells.number.is_null() & (True if cells.text is None else cells.text.is_null())
            for cells in measured
        ]
        return no_numbers & _any(blanks) & (_any(remarks) if remarks else False)

    def _column(self, cells: _Cells, quiet: pl.Series | None) -> Column:
        number, label = cells.number, cells.label
        present = None
        if not (cells.is_measurement and self.blank_is_missing):
            present = number.is_not_null() | (
                False if cells.text is None else cells.text.is_not_null()
            )
        elif quiet is not None:
            present = ~quiet
        text = None if cells.is_measurement else cells.text
        column = Column(
            label.channel,
            finite(number),
            text,
            present,
            cells.position,
            label.unit,
            label.serial,
            label.source,
            label.traits,
            words=cells.words,
        )
        if self.shape.crosstab and label.key in self.shape.crosstab.columns:
            column.channel = self.shape.crosstab.columns[label.key][0]
            return self._as_declared(column, column.channel)
        return self._as_declared(column, label.key)

    def _as_declared(self, column: Column, name: str) -> Column:
        """Applies what the layout says of a channel: its codes, scale, unit and kind."""
        shape, value = self.shape, self._without_codes(column.value, name, column.channel)
        multipliers, offsets = all_for(name, shape.multipliers), all_for(name, shape.offsets)
        if multipliers or offsets:
            scaled = value * next(iter(multipliers), 1) + next(iter(offsets), 0)
            value = finite(scaled.round_sig_figs(14))  # 57 times 0.01 is to be 0.57.
        column.value, column.unit = value, next(iter(all_for(name, shape.units)), column.unit)
        column.traits = next(iter(all_for(name, shape.traits)), column.traits)
        column.serial = column.serial or shape.serial
        return column

    def _without_codes(self, value: pl.Series, *names: str) -> pl.Series:
        """Returns the values with null for the missing-value codes of any of a column's names."""
        lists = (codes for name in names for codes in all_for(name, self.shape.missing))
        codes = [code for codes in lists for code in codes]
        return value.set(value.is_in(codes).fill_null(False), None) if codes else value

    def _split(self, block: Block, columns: Mapping[str, pl.Series], usable: pl.Series) -> Output:
        """Yields a block for each device and depth, and in a long table for each channel."""
        long = self.shape.long
        parts = {part: columns[key] for part, key in long.items() if part not in ("value", "unit")}
        parts |= {"device": columns[self.shape.device]} if self.shape.device else {}
        parts |= {"depth": columns[self.shape.depth]} if self.shape.depth else {}
        for part in parts.keys() & {"device", "channel"}:
            is_unnamed = usable & parts[part].is_null()
            yield from rejected(f"no {part}", block.position, is_unnamed, are_lost_rows=True)
            usable = usable & parts[part].is_not_null()
        if long:
            value = self._parse(Label(key=long["value"], channel=""), 0, columns[long["value"]])
            value = self._qualified(value, columns)
        groups = (
            pl.DataFrame(parts)
            .with_row_index()
            .filter(usable)
            .group_by(*parts, maintain_order=True)
        )
        units = columns[long["unit"]] if "unit" in long else None
        for group in groups.agg("index").iter_rows(named=True):
            for rows, unit in _runs_of_one_unit(
                pl.Series(group.pop("index"), dtype=pl.UInt32), units
            ):
                piece = rows_of(block, rows)
                piece.device, piece.sequence = group.get("device"), repr(sorted(group.items()))
                if long:
                    text = None if value.text is None else value.text.gather(rows)
                    column = Column(group["channel"], finite(value.number.gather(rows)), text)
                    column.unit, column.source = unit, group.get("source") or ""
                    column.words = None if value.words is None else value.words.gather(rows)
                    piece.columns.insert(0, self._as_declared(column, column.channel))
                for column in piece.columns if group.get("depth") else ():
                    column.channel += f"_{group['depth'].removesuffix('.0')}"
                    column.value = self._without_codes(column.value, column.channel)
                yield piece


def _runs_of_one_unit(
    rows: pl.Series, units: pl.Series | None
) -> Iterator[tuple[pl.Series, str | None]]:
    """Divides a channel's rows wherever their unit changes. A row without one has the last."""
    if units is None:
        yield rows, None
        return
    start = 0
    stated = units.gather(rows).fill_null(strategy="forward").fill_null(strategy="backward")
    for run in stated.rle():
        yield rows.slice(start, run["len"]), run["value"]
        start += run["len"]


def rows_of(block: Block, rows: pl.Series | slice) -> Block:
    """Returns a block with only some of its rows."""

    def pick(column: pl.Series | None) -> pl.Series | None:
        return None if column is None else column[rows]

    columns = [
        replace(
            c, value=c.value[rows], text=pick(c.text), present=pick(c.present), words=pick(c.words)
        )
        for c in block.columns
    ]
    written, position = block.written[rows], block.position[rows]
    return replace(
        block, written=written, position=position, columns=columns, offset=pick(block.offset)
    )


def finite(numbers: pl.Series) -> pl.Series:
    """Returns the numbers with null for NaN and the infinities, which loggers write for none."""
    values = numbers.to_numpy()
    if np.isinf(values).any():
        values = np.where(np.isinf(values), np.nan, values)
    return pl.Series(values + 0.0, nan_to_null=True)  # + 0.0 turns -0 into 0


def trimmed(cells: pl.Series) -> pl.Series:
    """Returns the cells without the spaces around them, and with null for blank ones."""
    if cells.dtype != pl.String or few_rows.are_trimmed(cells):
        return cells
    cells = cells.str.strip_chars()
    blank = cells == ""
    return cells.set(blank.fill_null(False), None) if blank.any() else cells


def _any(conditions: list[pl.Series]) -> pl.Series:
    return pl.select(pl.any_horizontal(conditions)).to_series()


def rejected(
    cause: str, positions: pl.Series, chosen: pl.Series, *, are_lost_rows: bool = False
) -> Output:
    """Yields a Rejects for the chosen positions, if there are any."""
    if chosen.any():
        yield Rejects(cause, positions.filter(chosen).to_list(), are_lost_rows)
