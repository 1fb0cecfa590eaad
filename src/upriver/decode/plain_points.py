"""The usual lines of line protocol, read many at once: numbers, a timestamp, nothing escaped.

It gives what the full parser would, ten times as fast, and leaves it every line in doubt.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from upriver.decode.columns import Columns
from upriver.model.readings import Track
from upriver.model.rows import Column
from upriver.model.times import EARLIEST, LATEST

_FEWEST_LINES = 100  # Fewer are quicker one by one.
_LONGEST_PLAIN_LINE = 4096

# No such number is out of range, and each converts to a float as Python's would.
_NUMBER = r"(?:-?[0-9]{1,30}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?|-?[0-9]{1,18}i|[0-9]{1,18}u)"
_FIELD = rf'[^ ,="\\]+={_NUMBER}'
_PLAIN = rf"^[^ \t\r#\\][^ \\]* {_FIELD}(?:,{_FIELD})* -?[0-9]{{1,19}}\r?$"


class PlainPoints:
    """`is_plain` says which lines it takes. Clear those that turn out to be inside a string."""

    def __init__(self, lines: list[str], unit: int, device_of: Callable[[str], str]) -> None:
        """`device_of` gives the empty string for a key that is not valid."""
        self.is_plain = np.zeros(len(lines), np.bool_)
        if len(lines) < _FEWEST_LINES:
            return
        text = pl.Series(lines, dtype=pl.String)
        fits = text.str.contains(_PLAIN) & (text.str.len_bytes() <= _LONGEST_PLAIN_LINE)
        self._lines = fits.arg_true().to_numpy().astype(np.int64)
        keys, self._fields, stamps = text.filter(fits).str.splitn(" ", 3).struct.unnest()
        key, distinct = _numbered(keys)
        # Keys with their tags in another order are one device.
        device, self._devices = _numbered(pl.Series([*map(device_of, distinct)], dtype=pl.String))
        self._device = device[key]
        # One that does not fit in 64 bits is out of range too.
        stamps = stamps.str.strip_suffix("\r").cast(pl.Int64, strict=False).fill_null(LATEST)
        self._stamps, self._unit = stamps.to_numpy(), unit
        is_known = np.array([*map(bool, self._devices)], np.bool_)
        in_range = (self._stamps > EARLIEST // unit) & (self._stamps < LATEST // unit)
        self.is_plain[self._lines] = is_known[self._device] & in_range

    def columns(self) -> Columns:
        """Each reading's position is the index of its line. There must be a plain line."""
        taken = self.is_plain[self._lines]
        fields = self._fields.filter(taken).str.split(",")
        counts = fields.list.len().to_numpy()
        names, numbers = fields.explode().str.splitn("=", 2).struct.unnest()
        name, distinct = _numbered(names)
        pairs = np.repeat(self._device[taken].astype(np.int64), counts) * len(distinct) + name
        track, used = _numbered(pl.Series(pairs))
        return Columns(
            np.repeat(self._lines[taken], counts),
            np.repeat(self._stamps[taken] * self._unit, counts),
            track,
            [Track(self._devices[n // len(distinct)], distinct[n % len(distinct)]) for n in used],
            numbers.str.strip_chars_end("iu").cast(pl.Float64).to_numpy() + 0.0,
        )


def _numbered(cells: pl.Series) -> tuple[Column, list[Any]]:
    """Each cell's index among the distinct ones, which are in the order that they came."""
    encoded = cells.to_arrow().dictionary_encode()
    indices = np.frombuffer(encoded.indices.buffers()[1] or b"", np.int32, len(cells))
    return indices, encoded.dictionary.to_pylist()
