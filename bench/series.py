"""Simulated data for the benchmarks."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

START = np.datetime64("2015-01-01T00:00", "ns")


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
