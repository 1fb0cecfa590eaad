"""The long run of power cuts: `make power-cuts`."""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from power.cutting import trials
from power.disk import write_tree
from power.scenarios import SCENARIOS

# Of the cuts, where it is not 2. They go by a scenario's points, and by how much it is used.
_SHARES = {
    **dict.fromkeys(["git", "iceberg", "ticks", "ingest"], 4),
    **dict.fromkeys(["parquet", "http", "ftp", "backup-series", "compact", "repair"], 3),
    **dict.fromkeys(["init", "small-state"], 1),
}
_LOSSES_SHOWN = 3  # of each scenario
_ROW = "{:<20}{:>8}{:>8}{:>8}{:>9}"


def cut_scenario(name, cuts, seed):
    began = time.monotonic()
    with trials() as trial_of:
        trial = trial_of(SCENARIOS[name])
        outcome = trial.run(cuts, seed, at_every_point=True)
    for loss, tree in outcome.losses[:_LOSSES_SHOWN]:
        write_tree(tree, folder := Path(tempfile.mkdtemp(prefix="power-cut-")))
        print(f"{loss}What the cut left is in {folder}\n", file=sys.stderr)
    counts = len(outcome.points), len(outcome.states), len(outcome.losses)
    return *counts, round(time.monotonic() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--cuts", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    shares = {name: _SHARES.get(name, 2) for name in options.only or SCENARIOS}
    quotas = {name: -(-options.cuts * n // sum(shares.values())) for name, n in shares.items()}

    print(_ROW.format("scenario", "points", "cuts", "losses", "seconds"), flush=True)
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        jobs = {
            name: pool.submit(cut_scenario, name, n, options.seed) for name, n in quotas.items()
        }
        for name, job in jobs.items():
            print(_ROW.format(name, *job.result()), flush=True)
    totals = [*map(sum, zip(*(job.result() for job in jobs.values()), strict=True))]
    print(_ROW.format("all", *totals))
    _, cuts, losses, _ = totals
    if losses or cuts < options.cuts:
        sys.exit(f"{losses} losses in {cuts} different cuts, of the {options.cuts} asked for")


if __name__ == "__main__":
    main()
