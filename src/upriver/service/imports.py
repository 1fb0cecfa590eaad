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

_LOADER = "_find_and_load"
_PATIENCE_SECONDS = 60  # A module that is loading might wait for a thread that imports.


@cache
def import_in_turns() -> None:
    """Makes the whole process do so from now on. Modules that are loaded cost nothing more."""
    # Every first import comes through this function. Python has no public hook around it.
    # On a Python that lacks it, the service still runs, and tests/service/test_imports.py fails.
    machinery = sys.modules.get("_frozen_importlib")
    if load := getattr(machinery, _LOADER, None):
        setattr(machinery, _LOADER, _in_turns(load))


def _in_turns(load: Callable[..., object]) -> Callable[..., object]:
    turn = threading.RLock()

    @wraps(load)
    def load_in_turn(name: str, *arguments: object, **options: object) -> object:
        if name in sys.modules:  # as when `import_module` asks again
            return load(name, *arguments, **options)
        has_turn = turn.acquire(timeout=_PATIENCE_SECONDS)
        try:
            return load(name, *arguments, **options)
        finally:
            if has_turn:
                turn.release()

    return load_in_turn
