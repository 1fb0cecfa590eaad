"""ICARTT, the format of atmospheric field campaigns, in its time series form (index 1001)."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from upriver.decode.decoder import Content, Output, Survey
from upriver.decode.lines import head_text, without_padding
from upriver.decode.makers.described import DescribedTable, numbers_in
from upriver.decode.table.cells import Table
from upriver.decode.table.locate import check_width
from upriver.decode.table.numbers import read_number
from upriver.decode.table.profile import UNKNOWN, Profile
from upriver.model import times
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.meaning import Traits

_SERIES = "1001"
_DATE_LINE, _TIME_LINE = 7, 9


@dataclass
class _Header:
    """What the header says. The lists are of the variables after the time."""

    length: int
    day: int
    time: str  # the line that describes it
    names: list[str]  # with the time's first
    units: list[str]
    scales: list[float]
    missing: list[float]
    comments: dict[str, str]

    @classmethod
    def read(cls, lines: list[str]) -> Self:
        try:
            return cls._read(lines)
        except InputError:
            raise
        except (ValueError, IndexError, StopIteration):
            raise InputError("the ICARTT header is cut short, or its lines are amiss") from None

    @classmethod
    def _read(cls, lines: list[str]) -> Self:
        length, index = _words(lines[0])[:2]
        if index != _SERIES:
            raise InputError(f"only ICARTT's time series ({_SERIES}) are read, and this is {index}")
        rest = iter(lines[_TIME_LINE:])
        check_width(count := _count(rest))
        scales = numbers_in(_list(rest, count), count, "line of scale factors")
        missing = numbers_in(_list(rest, count), count, "line of missing-value codes")
        variables = [_cells(next(rest)) for _ in range(count)]
        special = [next(rest) for _ in range(_count(rest))]
        normal = [next(rest) for _ in range(_count(rest))]

        time, names = lines[_TIME_LINE - 1], _words(normal[-1]) if normal else []
        if len(names) != count + 1:
            names = [_cells(time)[0], *(cells[0] for cells in variables)]
        year, month, day = map(int, _words(lines[_DATE_LINE - 1])[:3])
        pairs = (line.partition(":") for line in [*special, *normal])
        return cls(
            # Either count may be stale. The smaller loses no row.
            min(int(length), len(lines) - len([*rest])),
            times.parse_written(f"{year:04}-{month:02}-{day:02}")[0],
            time,
            names,
            ["".join(cells[1:2]) for cells in variables],
            scales,
            missing,
            {key.strip().upper(): value.strip() for key, _, value in pairs},
        )

    def time_format(self) -> str:
        """Returns what the time counts. NASA Ames files look alike, and may have any axis."""
        if "days from file reference point" in self.time.lower():
            return "days"
        is_other = re.search(r"\b(days?|hours?|minutes?|k?m|hpa)\b", self.time, re.I)
        is_time = re.search("time|start|ut", self.time, re.I) and not is_other
        if is_time or re.search(r"sec|\bs\b", self.time, re.I):
            return "seconds"
        raise InputError(
            f"the first column is {self.time.strip()[:80]!r}, and not seconds of the day",
            code="unreadable_time",
            advice="read it as a plain table with {choices}, and give its {time_format}",
            setting="format",
            choices=["csv"],
        )

    def beyond_limits(self) -> list[dict[str, str]]:
        """Returns, for each variable, the cell to read for each code of a detection limit."""
        cells: list[dict[str, str]] = [{} for _ in self.scales]
        for key, sign in (("LLOD", "<"), ("ULOD", ">")):
            codes, limits = self._numbers(f"{key}_FLAG"), self._numbers(f"{key}_VALUE")
            for own, code, limit, scale in zip(cells, codes, limits, self.scales, strict=True):
                if code is not None:
                    # Nothing says whether a limit is scaled as its variable is.
                    own[repr(code)] = sign + ("LOD" if limit is None or scale != 1 else repr(limit))
        return cells

    def _numbers(self, key: str) -> list[float | None]:
        """Returns a comment's number for each variable. It may give one for all."""
        found = [read_number(cell, ".") for cell in _cells(self.comments.get(key, ""))]
        found = [
            number if number is not None and math.isfinite(number) else None for number in found
        ]
        count = len(self.scales)
        return found if len(found) == count else [found[0] if len(found) == 1 else None] * count


class Icartt(DescribedTable):
    """Reads ICARTT. Its times are seconds in UTC from the start of the header's date."""

    signature = (
        r"\A\W{0,4}\d{2,5}[, \t]+(1001|1010|1020|2010|2110|2160|2310)\b(, *V[\w.]+)?[, \t]*$"
    )
    rows_are_whole = True

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        # A row of two numbers has the signature too, but no two dates after it.
        lines = without_padding(head[:4096]).splitlines()[_DATE_LINE - 1 : _DATE_LINE]
        has_dates = any(len(re.findall(rb"\d+", line)) == 6 for line in lines)
        return has_dates and super().recognises(head)

    @classmethod
    def declared(cls, lines: list[str]) -> Profile:
        header = _Header.read(lines)
        time, *names = header.names
        has_stop = "start" in time.lower() and re.search("stop|end", "".join(names[:1]), re.I)
        units = zip(names, header.units, strict=True)
        scales = zip(names, header.scales, strict=True)
        missing = zip(names, header.missing, strict=True)
        return Profile(
            separator="," if "," in "".join(lines[header.length : header.length + 5]) else " ",
            header_rows=[],
            first_row=header.length + 1,
            columns=header.names,
            time_column=[time],
            time_format=header.time_format(),
            start=header.day,
            timezone="UTC",
            units={name: unit for name, unit in units if unit.lower() not in ("", "none", "n/a")},
            multipliers={name: scale for name, scale in scales if scale != 1},
            missing={name: [code] for name, code in missing if math.isfinite(code)},
            traits={"*": Traits(stamp="start")} if has_stop else {},
        )

    @classmethod
    def survey(
        cls, content: Content, settings: FormatSettings, declared: Profile = UNKNOWN
    ) -> Survey:
        layout, settled = super().survey(content, settings, declared)
        assert layout
        header = _Header.read(head_text(content, layout["encoding"]).split("\n"))
        return Survey(layout | {"beyond_limits": header.beyond_limits()}, settled)

    def read_cells(
        self, table: Table, positions: pl.Series, columns: dict[str, pl.Series]
    ) -> Output:
        """Reads a detection limit's code as a laboratory's `<0.5` or `<LOD`."""
        for label, by_code in zip(table.labels[1:], self.layout["beyond_limits"], strict=False):
            cells = columns[label.key]
            numbers = cells.str.strip_chars() if cells.dtype == pl.String else cells
            numbers = numbers.cast(pl.Float64, strict=False)
            for code, cell in by_code.items():
                if (is_code := (numbers == float(code)).fill_null(False)).any():
                    cells = cells.cast(pl.String).set(is_code, cell)
            columns[label.key] = cells
        return table.read(positions, columns)


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split(",")]


def _words(line: str) -> list[str]:
    """Splits a list at its commas or, as the first version of the format had it, at spaces."""
    return [*filter(None, _cells(line))] if "," in line else line.split()


def _count(lines: Iterator[str]) -> int:
    return int(_words(next(lines))[0])


def _list(lines: Iterator[str], count: int) -> list[str]:
    """Takes a list that may go on over several lines."""
    words: list[str] = []
    while len(words) < count:
        words += _words(next(lines))
    return words
