"""Simulated data for the benchmarks."""

import io
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

START = np.datetime64("2015-01-01T00:00", "ns")
FIELDS = ("LON", "LAT", "PGA", "PGV", "MMI", "PSA03", "PSA10", "PSA30", "STDPGA", "URAT", "SVEL")


def minutes(rows: int) -> NDArray[np.datetime64]:
    return START + np.arange(rows) * np.timedelta64(1, "m")


def signal(rows: int, seed: int = 0, decimals: int = 3) -> NDArray[np.float64]:
    """A daily cycle with noise and a few spikes, of which 0.2% is missing."""
    random = np.random.default_rng(seed)
    values = 15 + 5 * np.sin(np.arange(rows) * 2 * np.pi / 1440) + random.normal(0, 0.05, rows)
    values[random.random(rows) < 0.0005] += 4
    values[random.random(rows) < 0.002] = np.nan
    return values.round(decimals)


def write_toa5(path: Path, rows: int, channels: int) -> None:
    """RECORD counts as a channel. The others have seven or four digits, as IEEE4 and FP2 do."""
    names = ["RECORD", *(f"sensor_{n}" for n in range(1, channels))]
    header = [
        ["TOA5", "Simulated", "CR6", "0", "simulated", "CPU:simulated.CR6", "0", "Table"],
        ["TIMESTAMP", *names],
        ["TS", "RN", *["degC"] * (channels - 1)],
        ["", "", *["Smp"] * (channels - 1)],
    ]
    frame = pl.DataFrame(
        {
            "time": '"' + pl.Series(minutes(rows)).dt.to_string("%Y-%m-%d %H:%M:%S") + '"',
            "RECORD": np.arange(rows),
            **{name: signal(rows, n, 5 if n % 2 else 2) for n, name in enumerate(names[1:], 1)},
        }
    ).fill_nan(None)
    with path.open("wb") as file:
        file.write("".join('"' + '","'.join(line) + '"\r\n' for line in header).encode())
        frame.write_csv(
            file,
            include_header=False,
            quote_style="never",
            null_value='"NAN"',
            line_terminator="\r\n",
        )


def write_sites(path: Path, devices: int, days: int) -> None:
    """Three channels every ten minutes, with the device in the column `site`."""
    times = minutes(days * 1440)[::10]
    names = np.repeat([f"site_{number:04}" for number in range(devices)], len(times))
    columns = {name: signal(len(names), n) for n, name in enumerate("xyz")}
    frame = pl.DataFrame({"time": np.tile(times, devices), "site": names, **columns})
    frame.fill_nan(None).write_csv(path, datetime_format="%Y-%m-%dT%H:%MZ")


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
