"""Rows of database tables, as collectors and imported SQLite files give them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import polars as pl

from upriver.decode.decoder import Block, Column, Content, Decoder, Output, Rejects
from upriver.decode.table.cells import finite, rejected, rows_of, trimmed
from upriver.decode.table.clock import Clock
from upriver.decode.table.numbers import read_numbers
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.readings import JSON_MARK, Repeats
from upriver.model.table_presets import preset_named
from upriver.model.table_rows import MARK, Heading, as_cells

Cells = dict[str, pl.Series]

LONGEST_ROW = 64 * 2**20

_USUAL = r"^(19|20)[0-9-]{8}[ T][0-9:]{8}(\.[0-9]{1,6})?(Z|\+00)?$"
_FACE = "%Y-%m-%d %H:%M:%S%.f"
# Digits are Unix time, unless they spell a date and a time of day.
_COUNT, _SPELT_OUT = r"^[0-9]+(\.[0-9]+)?([eE]\+?[0-9]+)?$", r"^(19|20)[0-9]{10}([0-9]{2})?$"


class TableRows(Decoder):
    """Reads rows of database tables, each set under a heading that describes its columns."""

    is_verbatim = False
    version = 2
    repeats = Repeats.REVISED

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        state = state or {"line": 1, "pending": "", "heading": ""}
        self._line: int = state["line"]
        self._pending: bytes = state["pending"].encode("latin_1")
        self._heading: str = state["heading"]

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(MARK.encode())

    def feed(self, data: bytes) -> Output:
        for heading, rows in self._tables(data):
            try:
                known = Heading.read(heading)
            except ValueError:
                yield Rejects("a row without a readable heading", rows["line"].to_list())
                continue
            whole = rows["text"].str.count_matches("\t", literal=True) == len(known.columns) - 1
            yield from rejected("a row with too few or too many cells", rows["line"], ~whole)
            if len(rows := rows.filter(whole)):
                yield from self._read(known, rows["line"], as_cells(rows["text"], known.columns))

    def state(self) -> Json:
        pending = self._pending.decode("latin_1")
        return {"line": self._line, "pending": pending, "heading": self._heading}

    def finish(self) -> Output:
        if self._pending:
            yield from self.feed(b"\n")

    def excerpt(self, content: Content, position: int) -> str:
        for data in content.read():
            if self._pass_over(data, position):
                continue
            for heading, rows in self._tables(data):
                if len(row := rows.filter(line=position)):
                    cells = as_cells(row["text"], Heading.read(heading).columns)
                    return json.dumps({n: c[0] for n, c in cells.items()}, ensure_ascii=False)
        return ""

    def unit_of(self, heading: Heading, channel: str) -> str | None:
        return preset_named(heading.preset).unit_of(channel)

    def _pass_over(self, data: bytes, position: int) -> bool:
        """Takes in bytes that end before a line, without the cost of splitting them."""
        if self._line + (lines := data.count(b"\n")) > position:
            return False
        whole, _, self._pending = (self._pending + data).rpartition(b"\n")
        _, mark, rest = (b"\n" + whole).rpartition(b"\n" + MARK.encode())
        if mark:
            self._heading = MARK + rest.partition(b"\n")[0].decode(errors="replace")
        self._line += lines
        return True

    def _tables(self, data: bytes) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yields each heading with the numbered lines under it that these bytes complete."""
        whole, ended, self._pending = (self._pending + data).rpartition(b"\n")
        if len(self._pending) > LONGEST_ROW:
            raise InputError("a row is longer than the limit of 64 MiB")
        if not ended:
            return
        text = pl.Series("text", [whole.decode(errors="replace")]).str.split("\n")[0]
        numbers = pl.int_range(self._line, self._line + len(text), eager=True)
        lines = pl.DataFrame({"line": numbers, "text": text})
        self._line += len(lines)
        is_heading = text.str.starts_with(MARK)
        starts = [(0, self._heading)]
        for index in is_heading.arg_true():
            if text[index] != self._heading:
                self._heading = text[index]
                starts.append((index, self._heading))
        for (first, heading), (stop, _) in pairwise([*starts, (len(lines), "")]):
            if len(rows := lines[first:stop].filter(~is_heading[first:stop])):
                yield heading, rows

    def _read(self, heading: Heading, lines: pl.Series, cells: Cells) -> Output:
        written, offset = self._times(cells[heading.time])
        usable = written.is_not_null()
        yield from rejected("no readable time", lines, ~usable)
        is_utc = offset.eq_missing(0).all()
        block = Block(
            written,
            lines,
            [],
            None if is_utc or not offset.count() else offset,
            "UTC" if is_utc else None,
            unordered=True,
            withdraws=heading.deleted,
            repeats=Repeats.CONFLICT if heading.outdated else None,
        )
        for name in heading.channels:
            found = self._column(heading, name, cells[name])
            block.columns.append(replace(found, position=heading.columns.index(name)))
        yield from self.adjust(heading, block, cells)

        names = {"device": heading.device, "channel": heading.long and heading.long[0]}
        keys = {part: trimmed(cells[name]) for part, name in names.items() if name}
        if heading.long:
            yield from rejected("no channel", lines, usable & keys["channel"].is_null())
            usable &= keys["channel"].is_not_null()
        if not keys:
            yield from _checked(block if usable.all() else rows_of(block, usable.arg_true()))
            return
        # Sorted once and then sliced, since a fleet makes thousands of small blocks.
        order = pl.DataFrame(keys).with_row_index().filter(usable).sort(*keys, maintain_order=True)
        block, first = rows_of(block, order["index"]), 0
        values = cells[heading.long[1]].gather(order["index"]) if heading.long else None
        for key in order.group_by(*keys, maintain_order=True).len().iter_rows(named=True):
            piece = rows_of(block, rows := slice(first, first + key["len"]))
            piece.device, first = key.get("device"), rows.stop
            if values is not None:
                piece.columns = [self._column(heading, key["channel"], values[rows])]
            yield from _checked(piece)

    def adjust(self, heading: Heading, block: Block, cells: Cells) -> Output:
        """Changes a block, for a kind of table whose rows say more about their readings."""
        if adjust := preset_named(heading.preset).adjust:
            adjust(block, cells, self.settings)
        yield from ()

    def _times(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Returns the times as written, and their offsets. Databases' usual form is fastest."""
        texts = cells.str.strip_chars()
        usual = texts.set(~texts.str.contains(_USUAL).fill_null(False), None)
        faces = usual.str.strip_suffix("+00").str.strip_suffix("Z").str.replace("T", " ")
        micro = faces.str.to_datetime(_FACE, time_unit="us", strict=False, cache=False)
        written = micro.to_physical() * 1000
        offset = (written * 0).set(
            (faces.str.len_bytes() == usual.str.len_bytes()).fill_null(True), None
        )
        if not (rest := written.is_null()).any():
            return written, offset
        is_count = (texts.str.contains(_COUNT) & ~texts.str.contains(_SPELT_OUT)).fill_null(False)
        for clock, chosen in (
            (Clock(parts={"epoch": ""}), is_count),
            (Clock(parts={"stamp": ""}, order=self.settings.date_order), rest & ~is_count),
        ):
            if len(rows := chosen.arg_true()):
                its_written, its_offset = clock.read({"": texts.gather(rows)})
                written.scatter(rows, its_written)
                offset.scatter(rows, its_offset)
        return written, offset

    def _column(self, heading: Heading, channel: str, cells: pl.Series) -> Column:
        unit, settings = self.unit_of(heading, channel), self.settings
        numbers, text = cells.cast(pl.Float64, strict=False), None
        if numbers.null_count() > cells.null_count():
            cells = trimmed(cells.str.strip_prefix(JSON_MARK))
            cells = cells.set(cells.is_in(settings.missing or ()).fill_null(False), None)
            if unit or settings.decimal:
                numbers = read_numbers(cells, settings.decimal or ".", None, ())
            else:
                numbers = cells.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)
            text = cells.set(numbers.is_not_null(), None)
        missing = preset_named(heading.preset).missing
        if channel in missing:
            numbers = numbers.replace(missing[channel], None)
        return Column(channel, finite(numbers), text, unit=unit)


def _checked(block: Block) -> Output:
    """Yields a block, after rejecting the text in any channel that has a unit."""
    for found in block.columns:
        if found.unit and found.text is not None:
            cause = f"{found.channel} is not a number"
            yield from rejected(cause, block.position, found.text.is_not_null())
            found.text = None
    yield block
