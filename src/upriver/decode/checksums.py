"""NMEA 0183 checksums: the XOR of the bytes between a sentence's first character and its `*`."""

from collections.abc import Sequence
from functools import reduce
from operator import xor

import numpy as np

LONGEST_SENTENCE = 1024

_HEX = np.full(256, 256, np.int32)
_HEX[list(b"0123456789ABCDEFabcdef")] = [*range(16), *range(10, 16)]
_STARTS = bytes(byte in b"$!" for byte in range(256))
_SPECIAL = bytes(byte in b"$!*\r\n " for byte in range(256))


def checksum(body: bytes) -> int:
    return reduce(xor, body, 0)


def are_regular(lines: Sequence[bytes]) -> list[bool]:
    """Tells which lines are one sentence with a right checksum, no spaces and nothing else.

    Judging them together takes a fifth of the time that a loop over each one's bytes does.
    """
    sizes = np.fromiter(map(len, lines), np.int64, len(lines))
    stops = sizes.cumsum()
    starts = stops - sizes
    joined = b"".join([*lines, b"\0\0\0"])  # The padding keeps short lines' indices in range.
    data = np.frombuffer(joined, np.uint8)
    first, star, high, low = data[starts], data[stops - 3], data[stops - 2], data[stops - 1]
    body = np.bitwise_xor.reduceat(data, starts) ^ first ^ star ^ high ^ low
    special = np.flatnonzero(np.frombuffer(joined.translate(_SPECIAL), np.bool_))
    regular = (
        (sizes > 4)
        & (sizes <= LONGEST_SENTENCE)
        & np.frombuffer(_STARTS, np.bool_)[first]
        & (star == ord("*"))
        & (special.searchsorted(stops) - special.searchsorted(starts) == 2)
        & (body == _HEX[high] * 16 + _HEX[low])
    )
    found: list[bool] = regular.tolist()
    return found
