"""python -m fuzz [--seconds N] [TARGET...]

Each target runs in a process of its own and goes on after a fault. The smallest input for each
fault is left in fuzz/work/TARGET/faults, beside a corpus that the next run starts from.
"""

import argparse
import hashlib
import os
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["upriver"]):
    from fuzz.seeds import samples, with_awkward_token
    from fuzz.targets import TARGETS, Target
    from upriver.decode.formats import FORMATS

    [*FORMATS.values()]  # Loaded here, they are not instrumented again for each target.

WORK = Path(__file__).parent / "work"
DATA = Path(os.environ.get("UPRIVER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
LONGEST_INPUT = 4096
HANG_SECONDS, MOST_MEGABYTES = 120, 2048


def fuzz(target: Target, folder: Path, seconds: int) -> None:
    corpus, faults = folder / "corpus", folder / "faults"
    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
    tempfile.tempdir = str(folder / "scratch")
    for seed in (*target.seeds, *samples(DATA, target.samples, LONGEST_INPUT // 2)):
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    with atheris.instrument_imports(include=["upriver"]):  # for what loads on first use
        target.run(target.seeds[0])
    runs, deadline = count(), time.process_time() + seconds

    def attempt(data: bytes) -> None:
        if (done := next(runs)) and time.process_time() > deadline:
            print(f"{done:,} inputs", file=sys.stderr, flush=True)
            os._exit(0)  # libFuzzer takes any other way out for a crash.
        try:
            target.run(data)
        except KeyboardInterrupt:
            raise
        except BaseException as fault:  # A panic in Polars is not an Exception.
            keep(fault, data, faults)

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        chance = Random(seed)
        if chance.random() < 0.5:
            return with_awkward_token(data, chance)[:most]
        return atheris.Mutate(data, most)

    warnings.simplefilter("error", RuntimeWarning)  # such as NumPy's for an overflow
    options = {
        "max_len": LONGEST_INPUT,
        "len_control": 100,
        "timeout": HANG_SECONDS,
        "rss_limit_mb": MOST_MEGABYTES,
        "artifact_prefix": f"{faults}/",
    }
    flags = [f"-{key}={value}" for key, value in options.items()]
    atheris.Setup(["fuzz", str(corpus), *flags], attempt, custom_mutator=mutate)
    atheris.Fuzz()


def keep(fault: BaseException, data: bytes, faults: Path) -> None:
    """Faults of one type on one line count as one."""
    frames = traceback.extract_tb(fault.__traceback__)
    frame = ([f for f in frames if f"{os.sep}upriver{os.sep}" in f.filename] or frames)[-1]
    path = faults / f"{type(fault).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(fault, limit=-20)))


def run_apart(name: str, seconds: int) -> bool:
    """Whether it found nothing."""
    folder = WORK / name
    for part in ("corpus", "faults", "scratch"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("faults/*"):  # Their inputs are tried again.
        if earlier.suffix:
            earlier.unlink()
        else:
            earlier.replace(folder / "corpus" / hashlib.sha1(earlier.read_bytes()).hexdigest())
    # Instrumenting takes seconds, so it is done once. Polars has started no threads yet.
    process = get_context("fork").Process(target=fuzz, args=(TARGETS[name], folder, seconds))
    process.start()
    process.join()
    shutil.rmtree(folder / "scratch")
    ending = (folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
    faults = sorted(path for path in folder.glob("faults/*") if not path.suffix)
    print(f"{name}: {ending}", *(f"  {path}" for path in faults), sep="\n", flush=True)
    return not (process.exitcode or faults)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("targets", nargs="*", help="all, if none is named")
    parser.add_argument("--seconds", type=int, default=30, help="of CPU time, for each target")
    given = parser.parse_args()
    if unknown := set(given.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}; there are {', '.join(TARGETS)}")
    clean = [run_apart(name, given.seconds) for name in given.targets or TARGETS]
    sys.exit(0 if all(clean) else 1)


main()
