"""A track as GPX or GeoJSON."""

import json
from collections.abc import Iterator
from html import escape

import polars as pl

from upriver.api.aggregates.periods import Periods
from upriver.model.clocks import rfc3339
from upriver.model.times import MINUTE

_NEW_SEGMENT_AFTER = 10 * MINUTE


def gpx(device: str, fixes: pl.DataFrame, every: str | None) -> Iterator[str]:
    name = "".join(filter(str.isprintable, device))  # XML cannot hold control characters.
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<gpx version="1.1" creator="Upriver" xmlns="http://www.topografix.com/GPX/1/1">\n'
    yield f"<trk><name>{escape(name, quote=False)}</name>\n<trkseg>\n"
    # The gaps that thinning leaves are not silences.
    due = fixes["time"].shift().dt.offset_by(str(Periods.parse(every)) if every else "0s")
    silences = (fixes["time"] - due).to_physical().fill_null(0)
    for (time, latitude, longitude), silence in zip(_points(fixes), silences, strict=True):
        if silence > _NEW_SEGMENT_AFTER:
            yield "</trkseg>\n<trkseg>\n"
        yield f'<trkpt lat="{latitude:.8f}" lon="{longitude:.8f}"><time>{time}</time></trkpt>\n'
    yield "</trkseg>\n</trk>\n</gpx>\n"


def geojson(device: str, fixes: pl.DataFrame, every: str | None) -> Iterator[str]:
    yield '{"type": "FeatureCollection", "features": ['
    for index, (time, latitude, longitude) in enumerate(_points(fixes)):
        point = {"type": "Point", "coordinates": [round(longitude, 8), round(latitude, 8)]}
        feature = {
            "type": "Feature",
            "geometry": point,
            "properties": {"device": device, "time": time},
        }
        yield f"{',' * bool(index)}\n{json.dumps(feature)}"
    yield "\n]}\n"


def _points(fixes: pl.DataFrame) -> Iterator[tuple[str, float, float]]:
    return fixes.with_columns(rfc3339(fixes["time"].to_physical(), "UTC")).iter_rows()


TRACK_FORMATS = {"gpx": gpx, "geojson": geojson}
