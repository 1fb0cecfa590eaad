"""Whether the running task has been told to stop, which libraries sometimes lose."""

import asyncio


def is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def honour_cancellation() -> None:
    """For after a library's `wait_for`, which in Python 3.11 can swallow a cancellation."""
    if is_cancelled():
        raise asyncio.CancelledError
