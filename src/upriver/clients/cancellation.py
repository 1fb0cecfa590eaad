"""Whether the running task has been told to stop, which libraries sometimes lose."""

import asyncio


def is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def honour_cancellation() -> None:
    """Raises a cancellation that a library's `wait_for` has swallowed, as Python 3.11's can."""
    if is_cancelled():
        raise asyncio.CancelledError
