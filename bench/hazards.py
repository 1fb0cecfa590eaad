"""Hazard conversion against MapIO, how it grows, and a national population raster by window."""

import gzip
import os
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
from mapio.shake import ShakeGrid

from bench.measure import apart, judge, print_table, resident_megabytes
from bench.needs import DATA
from bench.series import write_grid
from upriver import hazards

SIDES = (250, 500, 1000)
CELLS_PER_DEGREE = 1200  # about 100 m
PAIRS = 3


def write_population(path: Path, west: int, south: int, east: int, north: int) -> Path:
    """People in every cell from 108 to 112 E and 3 to 7 S. The rest is left unwritten."""
    size = 1 / CELLS_PER_DEGREE
    people = np.random.default_rng(0).integers(1, 9, (4 * CELLS_PER_DEGREE,) * 2).astype("float32")
    row, column = (north + 3) * CELLS_PER_DEGREE, (108 - west) * CELLS_PER_DEGREE
    with rasterio.open(
        path, "w", driver="GTiff", count=1, dtype="float32", crs="EPSG:4326", nodata=-1,
        width=(east - west) * CELLS_PER_DEGREE, height=(north - south) * CELLS_PER_DEGREE,
        transform=rasterio.Affine(size, 0, west, 0, -size, north),
        tiled=True, sparse_ok=True, compress="lzw",
    ) as raster:  # fmt: skip
        raster.write(people, 1, window=((row, row + len(people)), (column, column + len(people))))
    return path


def convert(grid: Path) -> None:
    for name, data in hazards.convert_earthquake(grid.read_bytes()).files().items():
        grid.with_name(name).write_bytes(data)


def load_with_mapio(grid: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        ShakeGrid.load(str(grid), adjust="res")


def cpu_seconds(work: Callable[[Path], object], path: Path) -> float:
    start = time.process_time()
    work(path)
    return time.process_time() - start


def peak_bytes(work: Callable[[Path], object], path: Path) -> int:
    tracemalloc.start()
    work(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def compare_conversion(grids: dict[str, Path]) -> None:
    rows = []
    for name, path in grids.items():
        pairs = [
            (cpu_seconds(convert, path), cpu_seconds(load_with_mapio, path)) for _ in range(PAIRS)
        ]
        ours, theirs = np.median(pairs, axis=0).tolist()
        with rasterio.open(path.with_name("hazard-use_ascii.tif")) as layer:
            points = layer.width * layer.height
        each = ours * 1e6 / points, peak_bytes(convert, path) / points
        rows.append([name, ours * 1e3, theirs * 1e3, ours / theirs, *each])
    heads = ["Grid", "Upriver to layer, ms", "MapIO load, ms", "Ratio"]
    print_table([*heads, "µs a point", "Bytes a point"], rows)
    print()
    worst, small, large = max(row[3] for row in rows), rows[-len(SIDES)], rows[-1]
    judge(f"a layer within twice the time that MapIO takes to load ({worst:.2f})", worst <= 2)
    for cost, column in (("time", 4), ("memory", 5)):
        ratio = large[column] / small[column]
        judge(f"{cost} linear up to 1,000 by 1,000 ({ratio:.2f} times for a point)", ratio <= 1.2)


def count_people(grid: Path, population: Path) -> tuple[float, float, float]:
    """People, CPU seconds, and the process's peak memory."""
    layer = hazards.convert_earthquake(grid.read_bytes())
    start = time.process_time()
    total = hazards.summarise(hazards.analyse(layer, hazards.Exposure(population)))["total"]
    return float(total), time.process_time() - start, resident_megabytes(os.getpid())


def compare_windows(folder: Path, grid: Path) -> None:
    rows, rasters = [], {"Cut to the hazard": (108, -7, 112, -3), "National": (95, -11, 141, 6)}
    for name, (west, south, east, north) in rasters.items():
        path = write_population(folder / "people.tif", west, south, east, north)
        cells = (east - west) * (north - south) * CELLS_PER_DEGREE**2
        rows.append([f"{name}, {cells / 1e6:,.0f} million cells", *apart(count_people, grid, path)])
    print_table(["Population raster", "People counted", "CPU s", "Peak MB"], rows)
    print()
    seconds, memory = (rows[1][column] / rows[0][column] for column in (2, 3))
    judge(
        f"a national raster is read by window (time {seconds:.2f}, memory {memory:.2f})",
        seconds <= 1.5 and memory <= 1.25,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder, grids = Path(temporary), {}
        for packed in sorted(DATA.glob("hazards/earthquake/*_grid.xml.gz")):
            path = grids[packed.name.removesuffix("_grid.xml.gz")] = folder / packed.stem
            path.write_bytes(gzip.decompress(packed.read_bytes()))
        for side in SIDES:
            grids[f"made, {side} by {side}"] = write_grid(folder / f"{side}.xml", side)
        compare_conversion(grids)
        print()
        compare_windows(folder, folder / f"{SIDES[0]}.xml")
