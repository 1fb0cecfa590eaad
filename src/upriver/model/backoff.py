"""How long to wait before trying again."""


class Backoff:
    """Pauses, in seconds, that double with each failure in a row, up to a limit."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self._next = first

    def next_pause(self) -> float:
        """Counts a failure, and returns how long to wait after it."""
        pause = self._next
        self._next = min(2 * pause, self._longest)
        return pause

    def reset(self) -> None:
        """Starts again from the first pause, as after a success."""
        self._next = self._first
