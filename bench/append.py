"""One more hour of one-minute data, with four checks in force, on a short and a long series."""

import statistics
import tempfile
import time
from pathlib import Path

from bench.checks import RULES
from bench.measure import apart, judge, print_table
from bench.series import write_toa5

HOURS = 24
LENGTHS = {"one month": 30 * 1440, "ten years": 3653 * 1440}


def milliseconds_per_hour(rows: int, grows: bool) -> float:
    import upriver

    with tempfile.TemporaryDirectory() as scratch, upriver.init(Path(scratch, "w")) as workspace:
        write_toa5(path := Path(scratch, "t.dat"), rows + 60 * HOURS, channels=2)
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[: 4 + rows]))
        workspace.add_rules([rule | {"channel": "sensor_1"} for rule in RULES])
        workspace.ingest(path, "d", timezone="UTC")
        costs = []
        for first in range(4 + rows, len(lines), 60):
            with path.open("ab" if grows else "wb") as file:
                file.writelines(([] if grows else lines[:4]) + lines[first : first + 60])
            started = time.process_time()
            assert workspace.ingest(path, "d").files[0].readings == 120
            costs.append(time.process_time() - started)
    return 1000 * statistics.mean(costs)


def main() -> None:
    rows = []
    for name, grows in (("A file of its own", False), ("The end of the same file", True)):
        short, long = (apart(milliseconds_per_hour, length, grows) for length in LENGTHS.values())
        rows.append([name, short, long, long / short])
    print_table(["The hour arrives as", *(f"CPU ms, {name}" for name in LENGTHS), "Ratio"], rows)
    print()
    for name, _, _, ratio in rows:
        judge(f"about the same cost (within 1.5 times) for {str(name).lower()}", ratio <= 1.5)
