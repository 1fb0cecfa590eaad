"""Reads and writes rasters, through GDAL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader, MemoryFile
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from upriver.features.hazards.analysis.classes import Floats
from upriver.model.errors import InputError

MOST_CELLS = 25_000_000
NODATA = -9999.0
WGS84 = "EPSG:4326"

# West, south, east, north. In degrees, `east` is beyond 180 across the antimeridian.
Bounds = tuple[float, float, float, float]

# A file can hold a URL, as for its coordinate system. GDAL has no switch against following one, but
# a proxy of no known kind fails each request before it connects.
OFFLINE = {"GDAL_HTTP_PROXY": "offline://none", "GDAL_HTTPS_PROXY": "offline://none"}

_DRIVERS = ["GTiff", "AAIGrid"]  # Others, such as VRT, can stand for any file or service.
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GDAL_CACHE = 128 * 2**20
_FILL_VALUES_FROM = 1e30  # NetCDF's and ArcGIS's fill values often go undeclared


@dataclass(frozen=True)
class Grid:
    """A raster in degrees, northern row first. NaN means no data."""

    values: NDArray[np.floating[Any]]
    left: float
    top: float
    dx: float
    dy: float

    @property
    def bounds(self) -> Bounds:
        rows, columns = self.values.shape
        return self.left, self.top - rows * self.dy, self.left + columns * self.dx, self.top

    @property
    def transform(self) -> rasterio.Affine:
        return rasterio.Affine(self.dx, 0, self.left, 0, -self.dy, self.top)

    def centres(self) -> tuple[Floats, Floats]:
        """Returns the longitude of each column and the latitude of each row."""
        rows, columns = (np.arange(size, dtype=np.float64) + 0.5 for size in self.values.shape)
        return self.left + columns * self.dx, self.top - rows * self.dy

    def cell_at(self, x: Floats, y: Floats) -> NDArray[np.intp]:
        """Returns the flat index of each point's cell. The points must lie within the bounds."""
        rows, columns = self.values.shape
        row = np.clip((self.top - y) / self.dy, 0, rows - 1).astype(np.intp)
        column = np.clip((x - self.left) / self.dx, 0, columns - 1).astype(np.intp)
        return np.asarray(row * columns + column)


def is_tiff(data: bytes) -> bool:
    return data.startswith(_TIFF_STARTS)


def is_ascii_grid(data: bytes) -> bool:
    return data[:64].lstrip().lower().startswith(b"ncols")


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise InputError(
            f"the raster is too large: {columns:,} by {rows:,} cells, "
            f"against a limit of {MOST_CELLS:,} cells"
        )


def to_geotiff(grid: Grid) -> bytes:
    rows, columns = grid.values.shape
    with MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            width=columns,
            height=rows,
            count=1,
            dtype="float32",
            crs=WGS84,
            transform=grid.transform,
            nodata=NODATA,
        ) as raster:
            raster.write(np.nan_to_num(grid.values, nan=NODATA), 1)
        return bytes(memory.read())


def gdal_name(path: Path) -> str:
    """Returns the name under which GDAL opens a file, gzipped or not.

    It is absolute, so that it is never taken for a URL.
    """
    name = str(path.resolve(strict=True))
    return f"/vsigzip/{name}" if path.suffix.lower() == ".gz" else name


@contextmanager
def open_raster(source: Path | MemoryFile) -> Iterator[DatasetReader]:
    name = gdal_name(source) if isinstance(source, Path) else source.name
    try:
        with rasterio.Env(
            GDAL_CACHEMAX=_GDAL_CACHE, CPL_VSIL_GZIP_WRITE_PROPERTIES="NO", **OFFLINE
        ):
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                raster = DatasetReader(name, driver=_DRIVERS)
            with raster:
                _check_raster(raster)
                yield raster
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError):
        raise InputError(
            "the raster cannot be read: it is damaged, cut short, or not a GeoTIFF or ASCII grid"
        ) from None


def _check_raster(raster: DatasetReader) -> None:
    if not raster.count or raster.dtypes[0].startswith("complex"):
        raise InputError("the raster has no band of real numbers")
    transform = raster.transform
    if transform.is_identity or transform.is_degenerate or not np.isfinite(transform[:6]).all():
        raise InputError("the raster is not georeferenced, as a GeoTIFF must be")


def apply_transform(transform: tuple[float, ...], u: Floats, v: Floats) -> tuple[Floats, Floats]:
    a, b, c, d, e, f = transform
    return a * u + b * v + c, d * u + e * v + f


def envelope(transform: tuple[float, ...], box: Bounds) -> Bounds:
    """Returns the bounds of a box after an affine transform."""
    left, bottom, right, top = box
    x, y = apply_transform(transform, np.array([left, right] * 2), np.repeat([bottom, top], 2))
    return x.min(), y.min(), x.max(), y.max()


def bounds_of(raster: DatasetReader) -> Bounds:
    """Returns a raster's bounds, even if it is rotated or stored south row first."""
    return envelope(raster.transform[:6], (0, 0, raster.width, raster.height))


def crs_of(raster: DatasetReader, what: str, notes: list[str]) -> str:
    return str(raster.crs.to_wkt()) if raster.crs else assume_degrees(raster.bounds, what, notes)


def assume_degrees(bounds: Bounds, what: str, notes: list[str]) -> str:
    if not in_degrees(bounds):
        raise InputError("the file names no coordinate system and is not in degrees; assign one")
    notes.append(f"The {what} file names no coordinate system, and was read as WGS 84 degrees.")
    return WGS84


def in_degrees(bounds: Bounds) -> bool:
    """Tells whether bounds can be degrees, allowing for an edge cell centred on a pole."""
    west, south, east, north = bounds
    return all(abs(x) <= 540 for x in (west, east)) and all(abs(y) <= 91 for y in (south, north))


def read_band(
    raster: DatasetReader, band: int = 1, window: Window | None = None
) -> NDArray[np.floating[Any]]:
    """Reads a band in its real units, with NaN for no data."""
    stored = raster.read(band, window=window, masked=True)
    precision = np.float32 if stored.dtype == np.float32 else np.float64
    values: NDArray[np.floating[Any]] = stored.astype(precision, copy=False).filled(np.nan)
    values[np.abs(values) > _FILL_VALUES_FROM] = np.nan
    scale, offset = raster.scales[band - 1], raster.offsets[band - 1]
    return values if (scale, offset) == (1, 0) else values * scale + offset


def read_grid(data: bytes, notes: list[str], band: int = 1) -> Grid:
    """Reads a whole hazard raster, from a GeoTIFF or an ASCII grid."""
    with MemoryFile(data) as memory, open_raster(memory) as raster:
        check_size(raster.height, raster.width)
        block_rows, block_columns = raster.block_shapes[0]
        check_size(block_rows, block_columns * raster.count)
        if not 1 <= band <= raster.count:
            raise InputError(f"the raster has no band {band}")
        crs = rasterio.CRS.from_user_input(crs_of(raster, "hazard", notes))
        dx, row_skew, _, column_skew, dy, _ = raster.transform[:6]
        if crs.to_epsg() == 4326 and dx > 0 > dy and row_skew == column_skew == 0:
            return _as_grid(raster, read_band(raster, band))
        notes.append("The hazard raster is resampled to WGS 84 for analysis, by nearest cell.")
        return _warped(raster, crs, band)


def _warped(raster: DatasetReader, crs: rasterio.CRS, band: int) -> Grid:
    """Resamples a raster to WGS 84.

    If size allows, the new cells are finer, so that no cell of the original is skipped.
    """
    west, south, east, north = transform_bounds(crs, WGS84, *bounds_of(raster))
    east += 360 * (east < west)
    if not (in_degrees((west, south, east, north)) and west < east and south < north):
        raise InputError("the raster lies outside the Earth; check its coordinate system")
    finer = 2 if 4 * raster.width * raster.height <= MOST_CELLS else 1
    width, height = raster.width * finer, raster.height * finer
    target = rasterio.Affine((east - west) / width, 0, west, 0, (south - north) / height, north)
    with WarpedVRT(
        raster,
        src_crs=crs,
        crs=WGS84,
        transform=target,
        width=width,
        height=height,
        dtype="float32",
        nodata=np.nan,
    ) as warped:
        return _as_grid(warped, read_band(warped, band))


def _as_grid(raster: DatasetReader, values: NDArray[np.floating[Any]]) -> Grid:
    dx, _, left, _, dy, top = raster.transform[:6]
    grid = Grid(values, left, top, dx, -dy)
    if not in_degrees(grid.bounds):
        raise InputError("the raster says that it is in degrees, but lies outside the Earth")
    return grid
