"""A record's UUID is a random epoch followed by its number in the journal.

An index on random UUIDs makes a journal several times slower to write. The epoch is drawn each
time a workspace is opened, so a restored backup does not issue an id twice.
"""

import struct
from collections.abc import Sequence
from uuid import UUID, uuid4

_NUMBER_BYTES = 6


def new_epoch() -> bytes:
    return uuid4().bytes[:-_NUMBER_BYTES]


def record_id(epoch: bytes, number: int) -> str:
    return record_ids(epoch, [number])[0]


def record_ids(epoch: bytes, numbers: Sequence[int]) -> list[str]:
    start = str(UUID(bytes=epoch + bytes(_NUMBER_BYTES)))[: -2 * _NUMBER_BYTES]
    # All at once, which is several times as fast. Of eight bytes, the first two are zeros.
    digits = struct.pack(f">{len(numbers)}Q", *numbers).hex(" ", 8)
    return f" {digits}".replace(" 0000", f" {start}").split()


def record_number(identifier: str) -> int:
    return int.from_bytes(UUID(identifier).bytes[-_NUMBER_BYTES:])
