"""Small hazards and exposures whose answers can be worked out by eye."""

import json

import numpy as np
import rasterio
import shapely
from rasterio.io import MemoryFile

from upriver import hazards

GEOJSON = "__geo_interface__"


def grid_xml(mmi, west=100.0, north=1.0, step=1.0, *, wrap=False, **attributes):
    """Cell centres start at `west`, `north`."""
    mmi = np.array(mmi, float)
    rows, columns = mmi.shape
    said = {"id": "quake", "time": "2020-01-02T03:04:05WIB", "place": "Somewhere"} | attributes

    def longitude(column):
        degrees = west + column * step
        return (degrees + 180) % 360 - 180 if wrap else degrees

    data = "".join(
        f"{longitude(c):.4f} {north - r * step:.4f} {mmi[r, c]:g} 600\n"
        for r, c in np.ndindex(mmi.shape)
    )
    fields = "".join(
        f'<grid_field index="{n}" name="{name}" units=""/>'
        for n, name in enumerate(("LON", "LAT", "MMI", "SVEL"), 1)
    )
    return (
        f'<shakemap_grid xmlns="urn:any" event_id="{said["id"]}" shakemap_event_type="ACTUAL">'
        f'<event magnitude="6" depth="10" lat="{north}" lon="{longitude(0)}" '
        f'event_timestamp="{said["time"]}" event_description="{said["place"]}"/>'
        f'<grid_specification lon_min="{longitude(0)}" lon_max="{longitude(columns - 1)}" '
        f'lat_min="{north - (rows - 1) * step}" lat_max="{north}" nlon="{columns}" nlat="{rows}"/>'
        f"{fields}<grid_data>\n{data}</grid_data></shakemap_grid>"
    ).encode()


def quake(*args, **options):
    return hazards.convert_earthquake(grid_xml(*args, **options))


def geotiff(values, left=100.0, top=1.0, step=1.0, *, crs="EPSG:4326", **options):
    values = np.asarray(values, options.pop("dtype", "float32"))
    options.setdefault("transform", rasterio.Affine(step, 0, left, 0, -step, top))
    options = {"height": values.shape[0], "width": values.shape[1], "driver": "GTiff"} | options
    with MemoryFile() as memory:
        with memory.open(count=1, dtype=values.dtype, crs=crs, **options) as raster:
            raster.write(values, 1, window=((0, values.shape[0]), (0, values.shape[1])))
        return memory.read()


def collection(*features, **members):
    """From pairs of a Shapely geometry and properties."""
    listed = [
        {"type": "Feature", "properties": fields, "geometry": getattr(shape, GEOJSON, None)}
        for shape, fields in features
    ]
    return json.dumps({"type": "FeatureCollection", "features": listed} | members).encode()


def flood_reply(*states, **fields):
    """Squares of one degree in a row, eastward from 100 E on the equator."""
    fields = {"last_updated": "2020-01-02T03:04:05Z"} | fields
    squares = [shapely.box(100 + n, 0, 101 + n, 1) for n in range(len(states))]
    return collection(*((s, {"state": n} | fields) for s, n in zip(squares, states, strict=True)))


def eruption(name="Merapi", time="2017-02-21 19:04:00", timezone="Asia/Jakarta", **form):
    return hazards.Eruption(hazards.Volcano(name, timezone=timezone), time, **form)


def answer(layer, **files):
    return hazards.summarise(hazards.analyse(layer, hazards.Exposure(**files)))


def counts(fields):
    """The classes that hold anything."""
    return {
        key.removesuffix("_hazard_count"): count
        for key, count in fields.items()
        if key.endswith("_hazard_count") and count
    }


def opened(layer):
    """The band, bounds and profile of a layer's raster, as GDAL sees them."""
    with MemoryFile(layer.data) as memory, memory.open() as raster:
        return raster.read(1, masked=True), tuple(raster.bounds), raster.profile
