"""One more hour of one-minute data, with four checks in force, on a short and a long series."""

import hashlib
import statistics
import tempfile
import time
from pathlib import Path

from bench.checks import RULES
from bench.measure import apart, judge, print_table
from bench.series import write_toa5

HOURS = 24
LENGTHS = {"one month": 30 * 1440, "ten years": 3653 * 1440}
WAYS = ("The end of the same file", "A file of its own")


def milliseconds_per_hour(rows: int) -> list[float]:
    """For each way, and then for only hashing the file that grew."""
    import upriver

    with tempfile.TemporaryDirectory() as scratch, upriver.init(Path(scratch, "w")) as workspace:
        growing, own, later = Path(scratch, "t.dat"), Path(scratch, "hour.dat"), 2 * 60 * HOURS
        write_toa5(growing, rows + later, channels=2)
        old, *lines, _ = growing.read_bytes().rsplit(b"\n", later + 1)
        hours = [b"\n".join([*lines[n : n + 60], b""]) for n in range(0, later, 60)]
        header = old[: old.index(b'"2015')]
        growing.write_bytes(old + b"\n")
        workspace.add_rules([rule | {"channel": "sensor_1"} for rule in RULES])
        workspace.ingest(growing, "d", timezone="UTC")

        def cost(path: Path, mode: str, content: bytes) -> float:
            with path.open(mode) as file:
                file.write(content)
            started = time.process_time()
            assert workspace.ingest(path, "d").files[0].readings == 120
            return time.process_time() - started

        appended = statistics.mean(cost(growing, "ab", hour) for hour in hours[:HOURS])
        separate = statistics.mean(cost(own, "wb", header + hour) for hour in hours[HOURS:])
        started = time.process_time()
        with growing.open("rb") as file:
            hashlib.file_digest(file, "sha256")
        return [1000 * each for each in (appended, separate, time.process_time() - started)]


def main() -> None:
    short, long = (apart(milliseconds_per_hour, length) for length in LENGTHS.values())
    names = (*WAYS, "(SHA-256 of the file that grew, alone)")
    rows = [(name, a, b, b / a) for name, a, b in zip(names, short, long, strict=True)]
    print_table(["The hour arrives as", *(f"CPU ms, {name}" for name in LENGTHS), "Ratio"], rows)
    print()
    for name, _, _, ratio in rows[: len(WAYS)]:
        judge(f"about the same cost (1.5 times) for {name.lower()} ({ratio:.2f})", ratio <= 1.5)
