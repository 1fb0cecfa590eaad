"""Recognises the lines of text that a device's logger wrote."""

from functools import cached_property

import polars as pl

from upriver.engine.feed import Feed


class LoggedLines:
    """The lines in a device's raw files.

    They are read when first asked for, which only a file from before Upriver makes necessary.
    """

    def __init__(self, feed: Feed, device: str) -> None:
        self._feed, self._device = feed, device

    def has(self, lines: pl.Series) -> pl.Series:
        return _hashes(lines).is_in(self._known.implode())

    def has_all(self, data: bytes) -> bool:
        return bool(self.has(_lines(data)).all())

    @cached_property
    def _known(self) -> pl.Series:
        snapshot, hashes = self._feed.snapshot, [_hashes(pl.Series([""]))]
        for stream in snapshot.streams(self._device):
            rest = b""
            for record in snapshot.records_of(stream.id) if stream.holds_readings else ():
                for block in snapshot.raw(record.number):
                    # The end of a delivery may have been copied before its line was complete.
                    hashes.append(_hashes(_lines(rest + block)))
                    rest = (rest + block).rpartition(b"\n")[2]
        return pl.concat(hashes).unique()


def _lines(data: bytes) -> pl.Series:
    return pl.Series(data.decode("ascii", errors="ignore").split("\n"))


def _hashes(lines: pl.Series) -> pl.Series:
    """Hashes lines, ignoring what Git or an editor with another encoding may have changed."""
    return lines.str.replace_all("[^!-~]", "").hash()
