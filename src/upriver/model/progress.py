"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the task's name, the work done and the total. A total of 0 is unknown."""


def silent(task: str, done: int, total: int) -> None:
    pass
