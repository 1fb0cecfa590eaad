"""Counts people by hazard class and area, reading only the part of a raster that is needed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window, intersect, union

from upriver.features.hazards.analysis.classes import Floats
from upriver.features.hazards.analysis.footprint import Footprint
from upriver.features.hazards.analysis.geometry import (
    KM_PER_DEGREE,
    ExposureFrame,
    Shapes,
    locate,
    within,
)
from upriver.features.hazards.analysis.inputs import naming
from upriver.features.hazards.analysis.rasters import (
    Bounds,
    Grid,
    apply_transform,
    bounds_of,
    check_size,
    crs_of,
    envelope,
    open_raster,
    read_band,
)
from upriver.features.hazards.analysis.tallies import Tally, tally
from upriver.model.errors import InputError

MOST_WINDOW_CELLS = 2_000_000_000
BATCH_CELLS = 2**18  # cells that are counted at once, which bounds the memory used
_MOST_PIECES = 16_000_000
_MAP_CELLS = 400
_IMPLAUSIBLE_COUNT = 2e9  # in one cell; the largest 32-bit integer is a common fill value
_IMPLAUSIBLE_DENSITY = 200_000  # people per km², as the mean of all inhabited cells


@dataclass(frozen=True)
class People:
    """The people under a hazard, by area and class."""

    counts: Tally
    coverage: float
    outlines: list[Floats]  # of the part of the raster that was read
    settlement: Grid  # a coarse picture of where people live, for the map


def count_people(
    path: Path, footprint: Footprint, areas: Shapes, notes: list[str]
) -> People | None:
    """Counts the people under a hazard. Returns None if the raster has no data there."""
    with naming(path), open_raster(path) as raster:
        if raster.count > 1:
            notes.append(f"The population raster has {raster.count} bands; the first was used.")
        check_size(*raster.block_shapes[0])
        frame = ExposureFrame(
            crs_of(raster, "population", notes), bounds_of(raster), footprint.extent
        )
        if not (windows := _windows(raster, frame)):
            return None
        cell_size = math.sqrt(abs(raster.transform.determinant)) * frame.degrees_per_unit
        split = _split(cell_size, footprint.detail, windows)
        counts = np.zeros((len(areas) + 1, len(footprint.hazard.classes) + 1))
        settlement = _blank_map(footprint.extent, cell_size / split)
        overlaps, inhabited = False, 0
        for column, row, people in _pieces(raster, windows, split):
            if overlaps:  # from here on, empty cells add nothing
                column, row, people = (part[people > 0] for part in (column, row, people))
            x, y = frame.to_degrees(*apply_transform(raster.transform[:6], column, row))
            inside = within(footprint.extent, x, y)
            x, y, people = x[inside], y[inside], people[inside]
            overlaps |= bool(len(x))
            inhabited += int(np.count_nonzero(people))
            counts += tally(counts.shape, locate(areas, x, y), footprint.rank_at(x, y), people)
            np.maximum.at(settlement.values.ravel(), settlement.cell_at(x, y), people)
    if not overlaps:
        return None
    if split > 1:
        notes.append(
            "The population raster is coarser than the hazard, so each cell's people were "
            f"spread evenly over {split} by {split} parts."
        )
    inhabited_km2 = inhabited * (cell_size / split * KM_PER_DEGREE) ** 2
    if counts.sum() > _IMPLAUSIBLE_DENSITY * inhabited_km2:
        notes.append(
            f"The population raster gives {counts.sum() / inhabited_km2:,.0f} people per km². "
            "If it holds densities and not head counts, the figures for people are too high."
        )
    return People(counts, footprint.share_covered(frame), frame.outlines(), settlement)


def _windows(raster: DatasetReader, frame: ExposureFrame) -> list[Window]:
    windows: list[Window] = []
    for box in frame.boxes():
        left, top, right, bottom = envelope((~raster.transform)[:6], box)
        left, top = max(0, math.floor(left)), max(0, math.floor(top))
        right, bottom = min(raster.width, math.ceil(right)), min(raster.height, math.ceil(bottom))
        if left < right and top < bottom:
            windows.append(Window(left, top, right - left, bottom - top))
    if any(intersect(windows[0], other) for other in windows[1:]):  # no cell may count twice
        windows = [union(*windows)]
    if (cells := _cells(windows)) > MOST_WINDOW_CELLS:
        raise InputError(
            f"the raster is too large: {cells:,} cells lie under the hazard, "
            f"against a limit of {MOST_WINDOW_CELLS:,}"
        )
    return windows


def _cells(windows: list[Window]) -> int:
    return sum(int(window.width * window.height) for window in windows)


def _split(cell_size: float, detail: float, windows: list[Window]) -> int:
    """Returns into how many parts to cut a cell each way, so that classes can share it."""
    affordable = math.isqrt(min(BATCH_CELLS, _MOST_PIECES // _cells(windows)))
    return max(1, min(affordable, int(cell_size / max(detail, 1e-9) + 1e-6)))


def _pieces(
    raster: DatasetReader, windows: list[Window], split: int
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Yields batches of the parts of cells with data: centres in cell units, and people."""
    across, down = (part.ravel() for part in np.meshgrid(*[(np.arange(split) + 0.5) / split] * 2))
    batch = BATCH_CELLS // split**2
    for strip in _strips(windows):
        values = read_band(raster, window=strip)
        # Negative counts are no-data codes that the file does not declare.
        rows, columns = np.nonzero((values >= 0) & (values < _IMPLAUSIBLE_COUNT))
        for start in range(0, len(rows), batch):
            row, column = rows[start : start + batch], columns[start : start + batch]
            yield (
                np.add.outer(column + strip.col_off, across).ravel(),
                np.add.outer(row + strip.row_off, down).ravel(),
                np.repeat(values[row, column].astype(np.float64) / split**2, split**2),
            )


def _strips(windows: list[Window]) -> Iterator[Window]:
    for window in windows:
        (top, bottom), (left, right) = (map(int, span) for span in window.toranges())
        width = min(right - left, BATCH_CELLS)
        height = BATCH_CELLS // width
        for row in range(top, bottom, height):
            for column in range(left, right, width):
                yield Window(column, row, min(width, right - column), min(height, bottom - row))


def _blank_map(extent: Bounds, piece_size: float) -> Grid:
    """Returns an empty grid for the settlement map.

    Its cells are larger than the population's, so that none is left empty by chance.
    """
    west, south, east, north = extent
    size = max(piece_size * 1.5, (east - west) / _MAP_CELLS, (north - south) / _MAP_CELLS)
    shape = [max(1, math.ceil(span / size)) for span in (north - south, east - west)]
    return Grid(np.zeros(shape), west, north, size, size)
