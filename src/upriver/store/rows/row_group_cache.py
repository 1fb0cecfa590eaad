"""The row groups that a connection has read lately, so that it need not unpack them again."""

from collections import OrderedDict
from time import monotonic

from upriver.store.rows.parquet import ROW_GROUP, RowGroup

Key = tuple[int, int]  # a blob, and a row group in it

USUAL_ROWS = 3 * ROW_GROUP  # A window's checks look into the groups on both sides.
_MOST_ROWS = 2**21
_MOST_NOTED_GROUPS = 2**15
_SECONDS = 1


class RowGroupCache:
    """Unpacked row groups, up to a number of rows. Those used longest ago make room."""

    def __init__(self) -> None:
        self._groups: OrderedDict[Key, tuple[RowGroup, float]] = (
            OrderedDict()
        )  # the first goes first
        self.rows = self._side_by_side = 0
        self.usual_rows = USUAL_ROWS
        self.notes: dict[Key, tuple[int, ...]] = {}  # the distinct ones of many more groups

    def get(self, key: Key) -> RowGroup | None:
        if found := self._groups.pop(key, None):
            self._groups[key] = found[0], monotonic()
        return found[0] if found else None

    def add(self, key: Key, group: RowGroup) -> None:
        self._groups[key] = group, monotonic()
        self.rows += len(group.rows)
        while self.rows > self._room and len(self._groups) > 1:
            self.drop(next(iter(self._groups)))

    @property
    def _room(self) -> int:
        return self.usual_rows if len(self._groups) > self._side_by_side else _MOST_ROWS

    def mark_finished(self, key: Key) -> None:
        """Notes that a read has reached a group's end, so it is the first to make room."""
        self._groups.move_to_end(key, last=False)

    def drop(self, key: Key) -> None:
        self.rows -= len(self._groups.pop(key)[0].rows)

    def expect(self, tracks: int) -> None:
        """Makes room, until `release`, for a group of each track that is read side by side."""
        self._side_by_side = max(self._side_by_side, tracks)

    def release(self) -> None:
        """Drops idle groups between transactions.

        A service reads each new chunk once, and would keep many.
        """
        if len(self.notes) > _MOST_NOTED_GROUPS:
            self.notes.clear()
        self._side_by_side, expired = 0, monotonic() - _SECONDS
        for key in [key for key, (_, used_at) in self._groups.items() if used_at < expired]:
            self.drop(key)

    def clear(self) -> None:
        self._groups.clear()
        self.notes.clear()
        self.rows = 0
