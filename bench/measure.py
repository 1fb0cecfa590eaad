"""Runs each contender in a fresh process, and prints tables."""

import multiprocessing
import os
import re
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

Work = Callable[[], object]

MET, MISSED, SKIPPED = "met", "MISSED", "NOT MEASURED"


class Cost(NamedTuple):
    seconds: float  # of CPU, over all threads
    megabytes: float  # the peak resident size of the whole process


def measure(prepare: Callable[..., Work], *arguments: Any, repeats: int = 3) -> Cost:
    """The least CPU time and the most memory. `prepare` is not timed; what it returns is."""
    costs = [apart(_cost, prepare, arguments) for _ in range(repeats)]
    return Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _cost(prepare: Callable[..., Work], arguments: Sequence[Any]) -> Cost:
    work = prepare(*arguments)
    started = own_seconds()
    work()
    return Cost(own_seconds() - started, resident_megabytes(os.getpid()))


def own_seconds() -> float:
    """The CPU time of this process, and of the programs that it has waited for."""
    return time.process_time() + sum(os.times()[2:4])


def cpu_seconds(pid: int) -> float:
    """Of another process, so far."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid: int, *, peak: bool = True) -> float:
    """getrusage would count the parent's peak as well."""
    status = Path(f"/proc/{pid}/status").read_text()
    found = re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)
    return int(found[1]) * 1024 / 1e6 if found else float("nan")


def megabytes_in(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (heads, ["---"] * len(heads), *rows):
        cells = (
            f"{cell:,.{0 if cell >= 100 else 2}f}" if isinstance(cell, float) else cell
            for cell in row
        )
        print(f"| {' | '.join(map(str, cells))} |")


def judge(target: str, met: bool) -> None:
    """`python -m bench` lists these lines again at its end."""
    print(f"- {MET if met else MISSED}: {target}")
