"""Reads the buildings, places or areas that lie within a hazard's extent."""

import gzip
import math
import re
import threading
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from shapely.errors import ShapelyError

from upriver.features.hazards.analysis.geometry import ExposureFrame, Shapes
from upriver.features.hazards.analysis.inputs import naming
from upriver.features.hazards.analysis.rasters import OFFLINE, Bounds, assume_degrees, gdal_name
from upriver.model.errors import InputError, nearest

# Best first: the plain word, then the finest level of GADM or HDX, then anything like a name.
_NAME_FIELDS = (r"^(name|nama|namobj|shapename)$", r"^(name_\d|adm\d_(en|name))$", r"nam[ae]")
_STARTS = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0", ".fgb": b"fgb\x03fgb"}
_SUFFIXES = (*_STARTS, ".geojson", ".json")
_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)
_gdal_options = threading.Lock()  # pyogrio sets them for the whole process.


@dataclass(frozen=True)
class Features:
    """The shapes of a vector file that lie under a hazard, with their fields."""

    shapes: Shapes  # in degrees
    fields: dict[str, list[Any]]
    frame: ExposureFrame

    def names(self, field: str | None = None) -> list[str]:
        """Returns each shape's name, from `field` or else from the likeliest field."""
        if field and field not in self.fields:
            hint = nearest(field, self.fields) or f"; it has {', '.join(self.fields) or 'none'}"
            raise InputError(f"the file has no field {field!r}{hint}")
        field = field or self._likely_name_field()
        names = self.fields[field] if field else [None] * len(self.shapes)
        return [f"Unnamed {n}" if name is None else str(name) for n, name in enumerate(names, 1)]

    def _likely_name_field(self) -> str | None:
        named = [
            field
            for pattern in _NAME_FIELDS
            for field in sorted(self.fields, reverse=True)
            if re.search(pattern, field, re.I) and any(self.fields[field])
        ]
        texts = [field for field, cells in self.fields.items() if str in map(type, cells)]
        return next(iter(named + texts), None)


def read_features(path: Path, extent: Bounds, what: str, notes: list[str]) -> Features:
    """Reads the shapes within an extent.

    The file is a GeoJSON, GeoPackage, Shapefile or FlatGeobuf of one layer, and may be gzipped or
    zipped.
    """
    if "!" in gdal_name(path):  # pyogrio would read what follows as a file inside an archive
        raise InputError("a path with `!` cannot be read; rename it", file=str(path))
    # GDAL warns of trifles, such as repeated ids; whatever matters raises.
    with naming(path), warnings.catch_warnings(action="ignore"), _offline():
        try:
            return _read(_source(path), extent, what, notes)
        except UnicodeError:
            raise InputError(f"the {what} are not in UTF-8; save the file again in it") from None
        except (DataSourceError, DataLayerError, ShapelyError, *_DAMAGED):
            raise InputError(
                f"the {what} cannot be read; give a GeoJSON, GeoPackage, Shapefile or FlatGeobuf"
            ) from None


@contextmanager
def _offline() -> Iterator[None]:
    """Keeps GDAL from following any URL that a file holds."""
    with _gdal_options:
        before = {key: pyogrio.get_gdal_config_option(key) for key in OFFLINE}
        pyogrio.set_gdal_config_options(OFFLINE)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(before)


def _source(path: Path) -> str:
    """Returns a name for GDAL that fixes the file's format.

    Left to choose, GDAL might take a format such as VRT, which can stand for other files.
    """
    name = gdal_name(path)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            member = _only_layer(archive.namelist())
            with archive.open(member) as packed:
                name, head = f"/vsizip/{{{name}}}/{member}", packed.read(16)
    else:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            head = file.read(16)
    start = _STARTS.get(Path(name.lower().removesuffix(".gz")).suffix)
    return name if start and head.startswith(start) else f"GeoJSON:{name}"


def _only_layer(members: list[str]) -> str:
    layers = [m for m in members if m.lower().endswith(_SUFFIXES) and not m.startswith("__MACOSX/")]
    if len(layers) > 1:
        raise InputError(f"the zip has several layers ({', '.join(layers):.200}); unpack one")
    if not layers:
        raise DataSourceError
    return layers[0]


def _read(source: str, extent: Bounds, what: str, notes: list[str]) -> Features:
    layers = [name for name, kind in pyogrio.list_layers(source) if kind]
    if not layers:
        raise InputError(f"the {what} have no geometry; give a GeoJSON, GeoPackage or Shapefile")
    if len(layers) > 1:
        raise InputError(f"the file has several layers ({', '.join(layers):.200}); export one")
    about = pyogrio.read_info(source, layer=layers[0], force_total_bounds=True)
    if not about["features"] or about["total_bounds"] is None:
        raise InputError(f"the file holds no {what}")
    bounds = about["total_bounds"]
    frame = ExposureFrame(about["crs"] or assume_degrees(bounds, what, notes), bounds, extent)
    if not (boxes := frame.boxes()):
        return Features(np.array([], object), {name: [] for name in about["fields"]}, frame)
    west, south, east, north = zip(*boxes, strict=True)
    columns, _, binary, cells = pyogrio.raw.read(
        source,
        layer=layers[0],
        bbox=(min(west), min(south), max(east), max(north)),
        force_2d=True,
        datetime_as_string=True,
    )
    shapes = frame.place(shapely.from_wkb(binary, on_invalid="fix"))
    kept = ~shapely.is_missing(shapes)
    fields = {
        name: [_plain(cell) for cell in column[kept].tolist()]
        for name, column in zip(columns["fields"], cells, strict=True)
    }
    return Features(shapes[kept], fields, frame)


def _plain(cell: object) -> object:
    """Converts a cell to a value that JSON can hold."""
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if isinstance(cell, np.ndarray):
        return [_plain(item) for item in cell.tolist()]
    return cell if cell is None or isinstance(cell, str | int) else str(cell)
