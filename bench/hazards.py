"""Hazard conversion against MapIO, how it grows, and a national population raster by window."""

import gzip
import io
import multiprocessing
import os
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from mapio.shake import ShakeGrid

from upriver import hazards

DATA = Path(os.environ.get("UPRIVER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
FIELDS = ("LON", "LAT", "PGA", "PGV", "MMI", "PSA03", "PSA10", "PSA30", "STDPGA", "URAT", "SVEL")
SIDES = (250, 500, 1000)
CELLS_PER_DEGREE = 1200  # about 100 m
PAIRS = 5


def write_grid(path: Path, side: int, span: float = 4) -> Path:
    """An earthquake at 110 E, 5 S, with the columns of a USGS version 3 grid."""
    steps = np.linspace(-span / 2, span / 2, side)
    x, y = (part.ravel() for part in np.meshgrid(steps, steps[::-1]))
    rows = np.random.default_rng(0).uniform(0, 9, (side**2, len(FIELDS)))
    rows[:, 0], rows[:, 1], rows[:, 4] = 110 + x, y - 5, 9 - 8 * np.hypot(x, y) / span
    text = io.StringIO()
    np.savetxt(text, rows, ["%.4f"] * 2 + ["%.2f"] * (len(FIELDS) - 2))
    fields = (f'<grid_field index="{n}" name="{f}" units=""/>\n' for n, f in enumerate(FIELDS, 1))
    step = span / (side - 1)
    path.write_text(
        '<?xml version="1.0"?>\n<shakemap_grid event_id="made" shakemap_id="made" '
        'shakemap_version="1" code_version="3.5" process_timestamp="2020-01-01T00:00:00Z" '
        'shakemap_originator="us" map_status="RELEASED" shakemap_event_type="ACTUAL">\n'
        '<event event_id="made" magnitude="7" depth="10" lat="-5" lon="110" event_network="us" '
        'event_timestamp="2020-01-01T00:00:00UTC" event_description="Made"/>\n'
        f'<grid_specification lon_min="{110 - span / 2}" lon_max="{110 + span / 2}" '
        f'lat_min="{-5 - span / 2}" lat_max="{-5 + span / 2}" nlon="{side}" nlat="{side}" '
        f'nominal_lon_spacing="{step}" nominal_lat_spacing="{step}"/>\n'
        f"{''.join(fields)}<grid_data>\n{text.getvalue()}</grid_data>\n</shakemap_grid>\n"
    )
    return path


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
    print("| Grid | Upriver to layer, ms | MapIO load, ms | Ratio | µs a point | Bytes a point |")
    print("|---|---|---|---|---|---|")
    for name, path in grids.items():
        pairs = [
            (cpu_seconds(convert, path), cpu_seconds(load_with_mapio, path)) for _ in range(PAIRS)
        ]
        ours, theirs = np.median(pairs, axis=0)
        with rasterio.open(path.with_name("hazard-use_ascii.tif")) as layer:
            points = layer.width * layer.height
        print(
            f"| {name} | {ours * 1e3:.0f} | {theirs * 1e3:.0f} | {ours / theirs:.2f} "
            f"| {ours * 1e6 / points:.2f} | {peak_bytes(convert, path) / points:.0f} |"
        )


def count_people(grid: Path, population: Path) -> tuple[float, float, int]:
    """People, CPU seconds, and the process's peak memory in MiB (0 where Linux does not tell)."""
    layer = hazards.convert_earthquake(grid.read_bytes())
    start = time.process_time()
    total = hazards.summarise(hazards.analyse(layer, hazards.Exposure(population)))["total"]
    seconds, status = time.process_time() - start, Path("/proc/self/status")
    peak = status.read_text().partition("VmHWM:")[2].split()[0] if status.exists() else 0
    return total, seconds, int(peak) // 1024


def compare_windows(folder: Path, grid: Path) -> None:
    print("| Population raster | People counted | CPU s | Ratio | Peak MiB |")
    print("|---|---|---|---|---|")
    rasters = {"Cut to the hazard": (108, -7, 112, -3), "National": (95, -11, 141, 6)}
    baseline = None
    for name, (west, south, east, north) in rasters.items():
        path = write_population(folder / "people.tif", west, south, east, north)
        # A new process, so that the peak memory is this analysis's own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            total, seconds, peak = pool.submit(count_people, grid, path).result()
        baseline = baseline or seconds
        cells = (east - west) * (north - south) * CELLS_PER_DEGREE**2
        print(
            f"| {name}, {cells / 1e6:,.0f} million cells | {total:,.0f} | {seconds:.1f} "
            f"| {seconds / baseline:.2f} | {peak} |"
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


if __name__ == "__main__":
    main()
