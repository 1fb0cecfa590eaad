"""Which tracks have had a missing-value code, and which a measurement of that order."""

from collections.abc import Iterable

from upriver.store.database import StoreDatabase


class CodedTracks:
    """The table that spares nearly all tracks the search for measurements that equal a code."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database

    def add(self, with_codes: Iterable[int], with_near: Iterable[int]) -> None:
        """Notes tracks that have had a code, and tracks that have had a reading near one."""
        for seen, tracks in (("code", with_codes), ("near", with_near)):
            for track in tracks:
                self._database.run("INSERT OR IGNORE INTO coded_tracks VALUES (?, ?)", track, seen)

    def with_both(self) -> list[int]:
        sql = "SELECT track FROM coded_tracks GROUP BY track HAVING count(*) = 2"
        return [track for (track,) in self._database.rows(sql)]
