"""Runs calls in a second process, since a damaged file can crash or hang the C libraries.

The process is kept for the next file, and ends when this one does.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TypeVar

from upriver.model.errors import InputError

T = TypeVar("T")

LONGEST_CALL = 600  # seconds

_lock = threading.Lock()
_child: subprocess.Popen[bytes] | None = None


def call_in_child(function: Callable[..., T], *arguments: object) -> T:
    """Returns or raises what a module's function does. Raises InputError if it never ends well."""
    with _lock:
        child = _running_child()
        assert child.stdin and child.stdout
        timer = threading.Timer(LONGEST_CALL, child.kill)
        timer.start()
        try:
            pickle.dump((function, arguments), child.stdin)
            child.stdin.flush()
            outcome: T | Exception = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            _end_child()
            raise InputError(
                "the NetCDF library crashed or hung on this file, which is probably damaged"
            ) from None
        except BaseException:
            _end_child()  # Its answer would be taken for the next call's.
            raise
        finally:
            timer.cancel()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _running_child() -> subprocess.Popen[bytes]:
    global _child
    if _child is None or _child.poll() is not None:
        _end_child()
        _child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent.
        )
    return _child


@atexit.register
def _end_child() -> None:
    global _child
    child, _child = _child, None
    if child:
        with suppress(OSError), child:
            child.kill()


def _answer_calls() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the answers.
    with suppress(EOFError):  # The parent has ended.
        while True:
            _answer_call(answers)


def _answer_call(answers: IO[bytes]) -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        outcome = function(*arguments)
    except Exception as error:
        outcome = error
    pickle.dump(outcome, answers)
    answers.flush()


if __name__ == "__main__":
    _answer_calls()
