"""Whole commands, from start to exit, beside a bare import of the libraries that they stand on."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from bench.measure import judge, print_table

ROUNDS = 11
BARE, QUERY = "import polars, pyarrow, apsw, pydantic", "`query`, a day of one channel"
HEAVY = {"apsw", "fastapi", "numpy", "polars", "pyarrow", "pydantic", "rich"}
DAY = {"device": "simulated_buoy", "start": "2025-06-05", "until": "2025-06-06"}


def cpu_seconds(words: list[str]) -> float:
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return usage.ru_utime + usage.ru_stime


def loaded_by(words: list[str]) -> set[str]:
    command = [sys.executable, "-X", "importtime", *words]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


def main() -> None:
    with TemporaryDirectory() as folder:
        upriver = ["-m", "upriver"]
        demo = [sys.executable, *upriver, "demo", folder, "--no-serve"]
        subprocess.run(demo, capture_output=True, check=True)
        query = "query {device} water_temp --from {start} --until {until}".format(**DAY).split()
        script = "query('{device}', 'water_temp', start='{start}', until='{until}')".format(**DAY)
        helps = {"`--help`": [*upriver, "--help"], "`query --help`": [*upriver, "query", "--help"]}
        commands = {
            BARE: ["-c", BARE],
            **helps,
            QUERY: [*upriver, "-C", folder, *query],
            "The same from Python": [
                "-c",
                f"import upriver; upriver.open({folder!r}).{script}",
            ],
        }
        rounds = [[*map(cpu_seconds, commands.values())] for _ in range(ROUNDS)]
    least = dict(zip(commands, map(min, *rounds), strict=True))
    rows = [[name, 1000 * seconds, seconds / least[BARE]] for name, seconds in least.items()]
    print_table(["On the demo's workspace", "CPU ms", "Times the import"], rows)
    print()
    judge(
        "`--help` imports no heavy library", not any(HEAVY & loaded_by(w) for w in helps.values())
    )
    ratio = least[QUERY] / least[BARE]
    judge(f"a small query takes at most 1.5 times the bare import ({ratio:.2f})", ratio <= 1.5)
