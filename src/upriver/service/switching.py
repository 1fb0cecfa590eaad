"""Chooses how often the service's threads take turns at the interpreter.

A tick gives the interpreter up hundreds of times. Beside a busy thread, such as a change made over
HTTP, it waits a whole turn each time, so turns are short. In a flood the tick is itself the busy
thread, and short turns only waste time.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

SHORT_TURN, LONG_TURN = 0.0005, 0.005  # seconds
_LEAST_SHARE = 0.1  # of the process's CPU time, below which a tick was held up
_WARY_SECONDS = 10  # after that


class Turns:
    """Keeps turns short, except for ticks that have a full queue and no rival."""

    def __init__(self) -> None:
        self._wary_until = 0.0

    @contextmanager
    def for_tick(self, *, is_saturated: bool) -> Iterator[None]:
        """Surrounds a tick's work, on its own thread."""
        if not is_saturated or time.monotonic() < self._wary_until:
            yield
            return
        own, whole = time.thread_time(), time.process_time()
        usual = sys.getswitchinterval()
        sys.setswitchinterval(LONG_TURN)
        try:
            yield
        finally:
            sys.setswitchinterval(usual)
            if time.thread_time() - own < _LEAST_SHARE * (time.process_time() - whole):
                self._wary_until = time.monotonic() + _WARY_SECONDS
