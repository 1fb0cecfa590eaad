"""Makes a channel of each variable that runs along a NetCDF file's time."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl

from upriver.decode.checking import NO_READABLE_TIME
from upriver.decode.decoder import (
    Block,
    Column,
    Content,
    LayoutPart,
    Origin,
    Output,
    Readings,
    Rejects,
)
from upriver.decode.document import WholeFile, check_unpacked
from upriver.decode.netcdf.child_process import call_in_child
from upriver.decode.netcdf.clock import Counts, time_variables
from upriver.decode.netcdf.library import (
    Cells,
    Dataset,
    Variable,
    attribute,
    cells_of,
    dimensions,
    opened,
)
from upriver.decode.netcdf.quality import deciding, flags_of
from upriver.decode.netcdf.stations import StationSlice, stations_in
from upriver.decode.table.cells import finite, rejected, rows_of
from upriver.decode.table.locate import check_width
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.extras import require_extra
from upriver.model.meaning import Kind, Stamp, Traits
from upriver.model.notes import SEPARATOR
from upriver.model.rules import matches

MOST_CELLS = 100_000_000

_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF\r\n\x1a\n")
_KINDS = {"mean": Kind.MEAN, "sum": Kind.TOTAL, "maximum": Kind.MAXIMUM, "minimum": Kind.MINIMUM}
_DIRECTION = re.compile(r"\w+_((from|to)_direction|course|orientation)")


class NetCdf(WholeFile):
    """Reads CF's time series and trajectories. A row is a place along the time."""

    version = 1

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(_SIGNATURES)

    def finish(self) -> Output:
        require_extra("netcdf", "netCDF4", "h5py")
        self._time_names, outputs = call_in_child(_read, bytes(self.data), self.settings)
        yield from outputs

    def layout_parts(self) -> list[LayoutPart]:
        origin: Origin = "given" if self.settings.time_column else "declared"
        return [LayoutPart("time_column", self._time_names, origin)]

    def excerpt(self, content: Content, position: int) -> str:
        reader = NetCdf(self.layout, self.settings, None)
        reader.data = bytearray().join(content.read())
        for block in (output for output in reader.finish() if isinstance(output, Block)):
            for row in (block.position == position).arg_true():
                cells = ((c.channel, c.value if c.text is None else c.text) for c in block.columns)
                return ", ".join(f"{name} = {column[row]}" for name, column in cells)
        return ""


def _read(
    data: bytes, settings: FormatSettings
) -> tuple[list[str], list[Block | Readings | Rejects]]:
    """Returns the names of a file's times, and all that it gives."""
    with opened(data) as dataset:
        file = _File(dataset, settings, len(data))
        return [time.name for time in file.times], [*file.read()]


class _File:
    """An open file, and the variables in it that hold readings."""

    def __init__(self, dataset: Dataset, settings: FormatSettings, size: int) -> None:
        self._dataset, self._cells = dataset, cache(lambda name: cells_of(dataset.variables[name]))
        variables = dataset.variables
        check_width(len(variables))
        cells = sum(math.prod(variable.shape) for variable in variables.values())
        if cells > MOST_CELLS:
            raise InputError(f"the file has more than the limit of {MOST_CELLS:,} values")
        check_unpacked(cells, size)
        self.times = time_variables(dataset, settings.time_column or ())
        self._stations = stations_in(dataset, settings.device_column)
        self._flags = {name: flags_of(dataset, variable) for name, variable in variables.items()}
        # Upriver's own files keep a channel's name, unless several statistics share it.
        are_periods = attribute(self.times[0], "long_name") == "start of the period"
        self._is_own = "upriver_commit" in dataset.ncattrs() and not are_periods

        taken = {each.variable.name for flags in self._flags.values() for each in flags}
        taken |= {attribute(variable, "bounds") for variable in variables.values()}
        taken |= {settings.device_column or ""}
        self._variables = [
            variable
            for name, variable in variables.items()
            if name not in taken
            and not (settings.ignore_column and matches(settings.ignore_column, name))
            and " since " not in attribute(variable, "units")
            and not {"cf_role", "instance_dimension"} & {*variable.ncattrs()}
        ]

    def read(self) -> Output:
        passed = 0
        for name in self._dataset.groups:
            yield Rejects(f"the group {name}, which is not read", [1])
        for time in self.times:
            counts = Counts(time)
            for station in self._stations:
                cells, along = station.own(self._cells(time.name), time.dimensions)
                if sum(length > 1 for length in cells.shape) > 1 or not along:
                    raise InputError(f"{time.name} is not one row of times for each station")
                axis = along[int(np.argmax(cells.shape))]
                written = counts.written(cells.ravel())
                positions = pl.int_range(passed + 1, passed + 1 + len(written), eager=True)
                block = Block(written, positions, [], zone=counts.zone, device=station.device)
                block.sequence = f"{time.name} {station.device}"
                yield from self._filled(block, station, axis, self._stamp(time))
                passed += len(written)

    def _filled(
        self, block: Block, station: StationSlice, axis: str, stamp: Stamp | None
    ) -> Output:
        """Yields a block with the columns of all variables along an axis."""
        for variable in (v for v in self._variables if axis in dimensions(v)):
            cells, along = station.own(self._cells(variable.name), dimensions(variable))
            others = [n for n, size in zip(along, cells.shape, strict=True) if size != 1]
            others = [name for name in others if name != axis]
            if len(others) > 1 or cells.dtype.kind not in "iufUO":
                yield Rejects(f"the variable {variable.name}, which is no time series", [1])
            else:
                block.columns += self._columns(variable, station, axis, others, stamp)
                check_width(len(block.columns))
        if not block.columns:
            return
        _share_rows(block.columns)
        for position, column in enumerate(block.columns, 1):
            column.position = position
        if block.written.has_nulls():
            # Stations with fewer samples are padded, with neither times nor values.
            has_value = pl.select(pl.any_horizontal(map(_has_value, block.columns))).to_series()
            is_lost = block.written.is_null() & has_value
            yield from rejected(NO_READABLE_TIME, block.position, is_lost, are_lost_rows=True)
            block = rows_of(block, block.written.is_not_null().arg_true())
        yield block

    def _columns(
        self,
        variable: Variable,
        station: StationSlice,
        axis: str,
        others: list[str],
        stamp: Stamp | None,
    ) -> Iterator[Column]:
        """Yields a variable's column, or one for each place along its other dimension."""

        def by_place(of: Variable) -> Cells:
            cells, along = station.own(self._cells(of.name), dimensions(of))
            cells = np.moveaxis(cells, along.index(axis), -1)
            return cells.reshape(math.prod(cells.shape[:-1]), cells.shape[-1])

        name, source = variable.name, ""
        if self._is_own:
            name, source = (
                attribute(variable, "original_name") or name,
                attribute(variable, "source"),
            )
        unit = attribute(variable, "original_units") or attribute(variable, "units")
        flags = [(each, by_place(each.variable)) for each in deciding(self._flags[variable.name])]
        endings = self._place_names(others[0]) if others else [""]
        for place, (ending, cells) in enumerate(zip(endings, by_place(variable), strict=True)):
            column = _column(name + ending, cells, variable)
            column.source, column.unit = source, None if unit in ("", "1", "unitless") else unit
            column.traits = _traits(variable, axis, stamp)
            if said := [pl.lit(each.words(codes[place])) for each, codes in flags]:
                words = pl.select(pl.concat_str(said, separator=SEPARATOR, ignore_nulls=True))
                column.words = words.to_series().replace("", None)
            yield column

    def _place_names(self, dimension: str) -> list[str]:
        """Returns the endings for a depth or the like: its coordinates, or else numbers."""
        check_width(size := len(self._dataset.dimensions[dimension]))
        names = []
        if (variable := self._dataset.variables.get(dimension)) is not None:
            names = [f"_{cell!s}".removesuffix(".0") for cell in self._cells(variable.name).ravel()]
        return (
            names if len(names) == len(set(names)) == size else [f"_{n + 1}" for n in range(size)]
        )

    def _stamp(self, time: Variable) -> Stamp | None:
        """Tells which end of their bounds the times are at, if either."""
        if (name := attribute(time, "bounds")) not in self._dataset.variables:
            return None
        counts, bounds = self._cells(time.name), self._cells(name)
        if bounds.shape != (*counts.shape, 2) or np.ma.allequal(bounds[..., 0], bounds[..., 1]):
            return None
        if np.ma.allequal(counts, bounds[..., 1]):
            return "end"
        return "start" if np.ma.allequal(counts, bounds[..., 0]) else None


def _column(channel: str, cells: Cells, variable: Variable) -> Column:
    if cells.dtype.kind in "UO":
        text = pl.Series([str(cell) or None for cell in cells.filled("")], dtype=pl.String)
        nothing = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
        return Column(channel, nothing, text, text.is_not_null())
    is_single = cells.dtype.kind == "f" and cells.dtype.itemsize == 4
    numbers = pl.Series(cells.astype(np.float32 if is_single else np.float64).filled(np.nan))
    if is_single:  # By way of its shortest text, so that 12.3 does not become 12.300000191.
        numbers = numbers.cast(pl.String).cast(pl.Float64)
    if {"scale_factor", "add_offset"} & {*variable.ncattrs()}:
        numbers = numbers.round_sig_figs(7 if is_single else 14)
    return Column(channel, finite(numbers))


def _traits(variable: Variable, axis: str, stamp: Stamp | None) -> Traits | None:
    methods = attribute(variable, "cell_methods")
    found = re.search(rf"\b(?:time|{re.escape(axis)}): *(?:\w+: *)*(\w+)", methods, re.I)
    method = found[1] if found else ""
    is_code = "flag_values" in variable.ncattrs() or "flag_masks" in variable.ncattrs()
    is_direction = bool(_DIRECTION.fullmatch(attribute(variable, "standard_name"))) or None
    traits = Traits(
        Kind.STATE if is_code else _KINDS.get(method),
        "instant" if method == "point" else stamp,
        False if method in ("standard_deviation", "variance") else is_direction,
    )
    return None if traits == Traits() else traits


def _has_value(column: Column) -> pl.Series:
    return (column.value if column.text is None else column.text).is_not_null()


def _share_rows(columns: list[Column]) -> None:
    """Lets only one of a channel's several variables say that a reading is missing.

    Upriver writes a channel's text, and its second reading at one time, to further variables.
    """
    by_track = defaultdict(list)
    for column in columns:
        by_track[column.channel, column.source].append(column)
    for first, *others in by_track.values():
        for other in others:
            other.present = _has_value(other)
            is_own = _has_value(first) | ~other.present
            first.present = is_own if first.present is None else first.present & is_own
