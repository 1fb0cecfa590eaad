"""Columns of UTC times as a zone's clocks show them."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow as pa

from upriver.model.times import DAY, HOUR, SECOND, fixed_offset, offset_name

NANOSECONDS = pl.Datetime("ns")
# Polars has no zone for a fixed offset of part of an hour. These have kept theirs for decades.
_STEADY_ZONES = {
    "UTC-09:30": "Pacific/Marquesas", "UTC+04:30": "Asia/Kabul", "UTC+05:30": "Asia/Kolkata",
    "UTC+05:45": "Asia/Kathmandu", "UTC+06:30": "Asia/Yangon", "UTC+09:30": "Australia/Darwin",
}  # fmt: skip
_TWO_DIGITS = np.array([f"{number:02}" for number in range(60)], "S2").view(np.uint16)


def local_times(times: pl.Series, zone: str) -> pl.Series:
    """Converts UTC nanoseconds to a zone's datetimes, without the zone."""
    if (offset := fixed_offset(zone)) is not None:
        return (times + offset).cast(NANOSECONDS)
    in_zone = times.cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(zone)
    return in_zone.dt.replace_time_zone(None)


def rfc3339(times: pl.Series, zone: str) -> pl.Series:
    """Writes UTC nanoseconds as RFC 3339 text in a zone."""
    faces = local_times(times, zone)
    if zone == "UTC":
        return _as_text(faces, "Z")
    offsets = faces.to_physical() - times
    names = {
        offset: offset_name(offset)[3:] or "+00:00" for offset in offsets.drop_nulls().unique()
    }
    return _as_text(faces) + offsets.replace_strict(names, default=None, return_dtype=pl.String)


def _as_text(faces: pl.Series, ending: str = "") -> pl.Series:
    """Writes datetimes. Whole seconds are put together from digits, several times as fast."""
    moments = faces.to_physical().to_numpy()
    if faces.has_nulls() or not len(faces) or (moments // SECOND * SECOND != moments).any():
        return faces.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{ending}")
    days = moments // DAY
    firsts = np.flatnonzero(np.append(True, days[1:] != days[:-1]))  # of each run of one day
    distinct, day_of = np.unique(days[firsts], return_inverse=True)
    dates = distinct.astype("datetime64[D]").astype("datetime64[s]").astype("S19")
    text = np.strings.add(dates, ending.encode()).astype(f"S{19 + len(ending)}")[day_of]
    text = text.repeat(np.diff(firsts, append=len(days)))
    seconds = (moments - days * DAY) // SECOND
    minutes, hours = seconds // 60, seconds // 3600
    for place, number in ((11, hours), (14, minutes - 60 * hours), (17, seconds - 60 * minutes)):
        text.getfield(np.uint16, place)[:] = _TWO_DIGITS.take(number)
    buffers = np.arange(len(text) + 1, dtype=np.int64) * text.itemsize, text.view(np.uint8)
    cells = pa.Array.from_buffers(pa.large_string(), len(text), [None, *map(pa.py_buffer, buffers)])
    # Given PyArrow's own array, Polars would import `pyarrow.compute`, which takes 30 ms.
    return pl.Series(SimpleNamespace(__arrow_c_array__=cells.__arrow_c_array__)).alias(faces.name)


def frame_zone(zone: str) -> str:
    """Returns the name under which Polars knows a zone, or else one that gives the same dates."""
    if not (offset := fixed_offset(zone)):
        return zone
    hours = -(-offset // HOUR)
    return _STEADY_ZONES.get(zone) or (f"Etc/GMT{-hours:+}" if -12 <= hours <= 14 else "UTC")
