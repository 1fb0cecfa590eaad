"""Each path at one size and at ten times that: time no worse than linear, and memory flat.

`python -m bench.growth SCENE...` measures only some of the scenes.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measure import Cost, Work, apart, judge, measure, print_table
from bench.scenes import SCENES, Scene

TIMES = 10
MOST_TIME, MOST_MEMORY = 12, 1.25  # times
NOISE = 0.01  # seconds, as of one garbage collection. A shorter time counts as this.


def prepared(scene: str, path: str, folder: Path, size: int) -> Work:
    import upriver
    from upriver.decode.formats import FORMATS

    workspace = upriver.init(folder / "workspace")
    list(FORMATS.values())  # Loading is the same for any size, and would flatter.
    return lambda: SCENES[scene].paths[path](workspace, folder, size)


def costs_at(name: str, size: int) -> dict[str, Cost]:
    with TemporaryDirectory() as scratch:
        apart(SCENES[name].write, folder := Path(scratch), size)
        return {
            path: measure(prepared, name, path, folder, size, repeats=1)
            for path in SCENES[name].paths
        }


def judge_ratios(what: str, cost: str, ratios: dict[str, float], most: float) -> None:
    """Names the paths that miss, or else the one that comes nearest."""
    missing = [path for path, ratio in ratios.items() if ratio > most]
    named = "; ".join(f"{p} {ratios[p]:.2f}" for p in missing or [max(ratios, key=ratios.get)])
    judge(f"{TIMES} times the {what} take at most {most} times the {cost} ({named})", not missing)


def main(*names: str) -> None:
    chosen = names or [*SCENES]
    with ThreadPoolExecutor(2) as pool:
        for name, (few, many) in zip(chosen, pool.map(costs, chosen), strict=True):
            report(SCENES[name], few, many)


def costs(name: str) -> tuple[dict[str, Cost], dict[str, Cost]]:
    return costs_at(name, SCENES[name].size), costs_at(name, TIMES * SCENES[name].size)


def report(scene: Scene, few: dict[str, Cost], many: dict[str, Cost]) -> None:
    time = {path: many[path].seconds / max(few[path].seconds, NOISE) for path in few}
    memory = {path: many[path].megabytes / few[path].megabytes for path in few}
    heads = [f"{scene.size:,} {scene.unit}", "CPU s", "At ten times", "Ratio"]
    print_table(
        [*heads, "Peak MB", "At ten times", "Ratio"],
        (
            (p, a.seconds, b.seconds, time[p], a.megabytes, b.megabytes, memory[p])
            for p, a, b in zip(few, few.values(), many.values(), strict=True)
        ),
    )
    print()
    judge_ratios(scene.unit, "time", time, MOST_TIME)
    judge_ratios(scene.unit, "memory", memory, MOST_MEMORY if scene.is_streamed else TIMES)
    print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
