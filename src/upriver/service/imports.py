"""Lets one thread at a time load modules.

Python locks each module by itself. If two threads enter one library at different modules, each can
wait for the other, and Python then hands one of them a module that is half loaded. That import
fails, and can leave the library unusable until the process ends. A service loads its libraries on
first use, on many threads.
"""

import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

_PATIENCE_SECONDS = 60  # A module that is loading might wait for a thread that imports.


@cache
def import_in_turns() -> None:
    """Makes the whole process do so from now on. Modules that are loaded cost nothing more."""
    # Every first import comes through this function. Python has no public hook around it.
    machinery: Any = sys.modules["_frozen_importlib"]
    machinery._find_and_load = _in_turns(machinery._find_and_load)  # noqa: SLF001


def _in_turns(load: Callable[[str, object], object]) -> Callable[[str, object], object]:
    turn = threading.RLock()

    @wraps(load)
    def load_in_turn(name: str, importer: object) -> object:
        if name in sys.modules:  # as when `import_module` asks again
            return load(name, importer)
        has_turn = turn.acquire(timeout=_PATIENCE_SECONDS)
        try:
            return load(name, importer)
        finally:
            if has_turn:
                turn.release()

    return load_in_turn
