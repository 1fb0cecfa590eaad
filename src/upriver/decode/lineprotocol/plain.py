"""Reads the usual lines of line protocol in bulk: numbers, a timestamp, nothing escaped.

It gives what the full parser would, ten times as fast, and leaves it every line in doubt.
"""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow as pa

from upriver.decode.columns import Columns
from upriver.decode.lineprotocol.precisions import units_of
from upriver.model.readings import Track
from upriver.model.rows import Column
from upriver.model.times import EARLIEST, LATEST

_FEWEST_LINES = 100  # Fewer are quicker one by one.
_LONGEST_PLAIN_LINE = 4096

# No such number is out of range, and each converts to a float as Python's would.
_NUMBER = r"(?:-?[0-9]{1,30}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?|-?[0-9]{1,18}i|[0-9]{1,18}u)"
_FIELD = rf'[^ ,="\\]+={_NUMBER}'
_STAMP = "-?[0-8]?[0-9]{1,18}"  # which fits in 64 bits
_PLAIN = rf"^[^ \t\r#\\][^ \\]* {_FIELD}(?:,{_FIELD})* {_STAMP}\r?\n$"


class PlainPoints:
    """The lines that can be read in bulk. Clear `is_plain` for any that lie inside a string."""

    def __init__(self, lines: list[str], unit: int, device_of: Callable[[str], str]) -> None:
        """Finds the plain lines. `device_of` returns "" for a key that is not valid."""
        self.is_plain = np.zeros(len(lines), np.bool_)
        if len(lines) < _FEWEST_LINES:
            return
        self._bytes = np.frombuffer("\n".join([*lines, ""]).encode(), np.uint8)
        ends = np.flatnonzero(self._bytes == ord("\n"))
        starts = np.append(0, ends[:-1] + 1)
        buffers = [None, pa.py_buffer(np.append(0, ends + 1)), pa.py_buffer(self._bytes)]
        uncopied = pa.Array.from_buffers(pa.large_string(), len(ends), buffers)
        text = pl.Series(SimpleNamespace(__arrow_c_array__=uncopied.__arrow_c_array__))
        fits = text.str.contains(_PLAIN).to_numpy() & (ends - starts <= _LONGEST_PLAIN_LINE)
        if not fits.any():
            return
        self._lines, starts, ends = np.flatnonzero(fits), starts[fits], ends[fits]
        # A plain line has two spaces, around its fields.
        spaces = np.flatnonzero(self._bytes == ord(" "))
        first = spaces.searchsorted(starts)
        self._opens, self._closes = spaces[first], spaces[first + 1]
        key, distinct = _numbered(self._cut(starts, self._opens))
        # Keys with their tags in another order are one device.
        devices: dict[str, int] = {}
        device = [devices.setdefault(device_of(each), len(devices)) for each in distinct]
        self._device, self._devices = np.array(device)[key], np.array([*devices], object)
        stamps = self._cut(self._closes + 1, ends - (self._bytes[ends - 1] == ord("\r")))
        numbers = _cells(stamps.cast(pa.int64()), np.int64)[::2]
        units = unit or units_of(numbers)
        in_range = (numbers > EARLIEST // units) & (numbers < LATEST // units)
        self._times = numbers * units
        self.is_plain[self._lines] = (self._device != devices.get("", -1)) & in_range

    def columns(self) -> Columns:
        """Returns the readings, with their lines' indices as positions. One must be plain."""
        taken, data = self.is_plain[self._lines], self._bytes
        is_mark = data == ord(" ")
        is_mark |= data == ord(",")
        is_mark |= data == ord("=")
        marks = np.flatnonzero(is_mark)
        # From a line's first space to its second, every other mark is a field's equals sign.
        opens, closes = (_places(marks, at[taken]) for at in (self._opens, self._closes))
        counts = (closes - opens) // 2
        earlier = counts.cumsum() - counts
        firsts = np.repeat(opens - 2 * earlier, counts) + np.arange(0, 2 * counts.sum(), 2)
        before, equals, after = (marks[later:].take(firsts) for later in range(3))
        has_letter = data.take(after - 1) > ord("9")  # `i` or `u`
        numbers = self._cut(equals + 1, after - has_letter)
        if names := self._shared_names(before, equals, counts):
            device, devices = _first_seen(self._device[taken])
            own = np.arange(len(names))
            track, pairs = ((of[:, None] * len(names) + own).ravel() for of in (device, devices))
        else:
            name, names = _numbered(self._cut(before + 1, equals))
            track, pairs = _first_seen(np.repeat(self._device[taken] * len(names), counts) + name)
        channels = np.array(names, object)[pairs % len(names)]
        return Columns(
            np.repeat(self._lines[taken], counts),
            np.repeat(self._times[taken], counts),
            track,
            [*map(Track, self._devices[pairs // len(names)], channels)],
            _cells(numbers.cast(pa.float64()), np.float64)[::2] + 0.0,
        )

    def _shared_names(self, before: Column, equals: Column, counts: Column) -> list[str]:
        """Returns the fields' names if every line has the same, each once and in one order."""
        fields, data, names = int(counts[0]), self._bytes, []
        if (counts != fields).any():
            return []
        for field in range(fields):
            # With its equals sign, so that a longer name cannot pass for it.
            name = data[before[field] + 1 : equals[field] + 1].tobytes()
            starts = before[field::fields] + 1
            windows = np.ndarray(len(data) - len(name) + 1, f"V{len(name)}", data, strides=(1,))
            if starts[-1] >= len(windows) or windows[starts].tobytes() != name * len(starts):
                return []
            names.append(name[:-1].decode())
        return names if len({*names}) == fields else []

    def _cut(self, starts: Column, stops: Column) -> pa.Array:
        """Returns parts of the text, uncopied. What lies between two of them is a null."""
        edges, size = np.column_stack((starts, stops)), 2 * len(starts) - 1
        buffers = (b"\x55" * (size // 8 + 1), edges, self._bytes)
        return pa.Array.from_buffers(pa.large_string(), size, [*map(pa.py_buffer, buffers)])


def _places(marks: Column, offsets: Column) -> Column:
    """Does `searchsorted` on distinct marks. Lines mostly have as many each, which saves that."""
    first, second = np.resize(marks.searchsorted(offsets[:2]), 2)
    even = first + (second - first) * np.arange(len(offsets))
    if even[-1] < len(marks) and (marks[even] == offsets).all():
        return even
    return marks.searchsorted(offsets)


def _numbered(parts: pa.Array) -> tuple[Column, list[str]]:
    """Returns each part's index among the distinct parts, and those in order of arrival."""
    encoded = parts.dictionary_encode()
    return _cells(encoded.indices, np.int32)[::2], encoded.dictionary.to_pylist()


def _first_seen(numbers: Column) -> tuple[Column, Column]:
    """Returns each integer's index among the distinct ones, and those in order of arrival."""
    given = pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)])
    encoded = given.dictionary_encode()
    return _cells(encoded.indices, np.int32), _cells(encoded.dictionary, np.int64)


def _cells(array: pa.Array, dtype: type) -> Column:
    return np.frombuffer(array.buffers()[1], dtype, len(array))
