"""Fills a report's template. One from a user runs here as a program of its own.

Jinja's sandbox keeps a template from reaching anything, but not from taking all the time and
memory there is. This file imports nothing of Upriver's, so that it starts at once.
"""

import faulthandler
import json
import math
import pickle
import sys
import traceback
from itertools import pairwise
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

MOST_SECONDS = 20
MOST_MEMORY = 512 * 2**20
LONGEST_REPORT = 32_000_000  # characters

_BANDS = (0, 100, 1_000, 10_000, 100_000)


def round_up_people(count: float | None) -> str:
    if count is None:
        return "unknown"
    step = 10 if count < 1_000 else 100 if count < 100_000 else 1_000
    return f"{math.ceil(count / step) * step:,}"


def fatality_band(count: float) -> str:
    for low, high in pairwise(_BANDS):
        if count <= high:
            return f"{low:,} to {high:,}"
    return f"over {_BANDS[-1]:,}"


def compiled(template: str) -> Template:
    environment = ImmutableSandboxedEnvironment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "people": round_up_people,
        "band": fatality_band,
        "number": lambda count: "unknown" if count is None else f"{count:,.0f}",
    }
    return environment.from_string(template)


def _attempt(template: str, context: dict[str, Any] | None) -> dict[str, str]:
    """Compiles a template and, given a context, renders it. Returns a `report` or a `fault`."""
    try:
        program = compiled(template)
        report = "" if context is None else program.render(context)
    except MemoryError:
        return {"fault": f"needs more than the limit of {MOST_MEMORY // 2**20} MiB"}
    except Exception as error:  # a template is a program, and can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename in ("<template>", "<unknown>")]
        place = f" on line {lines[-1]}" if lines else ""
        return {"fault": f"fails{place}: {error!s:.500}"}
    if len(report) > LONGEST_REPORT:
        return {"fault": f"writes more than the limit of {LONGEST_REPORT:,} characters"}
    return {"report": report}


if __name__ == "__main__":
    template, context, seconds = pickle.load(sys.stdin.buffer)
    if sys.platform == "linux":
        import resource

        inherited = resource.getrlimit(resource.RLIMIT_DATA)[0]
        if not 0 <= inherited < MOST_MEMORY:
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    # Unlike a signal's handler, this also ends a single long operation, and works on Windows.
    faulthandler.dump_traceback_later(seconds, exit=True)
    print(json.dumps(_attempt(template, context)))
