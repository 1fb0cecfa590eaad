"""A tick's small blobs."""

from contextlib import suppress

import numpy as np

from upriver import StoreError
from upriver.model.packing import pack, unpack, unpacked_size

COLUMNS = {"numbers": np.array([7, 8]), "data": np.frombuffer(b"$GPRMC", np.uint8)}


def contents(packed):
    columns, notes = unpack(packed)
    return {name: column.tolist() for name, column in columns.items()}, notes


def test_a_brief_blob_is_smaller_and_reads_the_same():
    brief, plain = pack(COLUMNS, "a", is_brief=True), pack(COLUMNS, "a")
    assert len(brief) < 0.75 * len(plain)
    assert (contents(brief), unpacked_size(brief)) == (contents(plain), unpacked_size(plain))


def test_damage_to_a_brief_blob_is_never_read_as_other_contents():
    brief = pack(COLUMNS, is_brief=True)
    for place in range(len(brief)):
        flipped = brief[:place] + bytes([brief[place] ^ 4]) + brief[place + 1 :]
        for damaged in (flipped, brief[:place]):
            with suppress(StoreError):
                assert contents(damaged) == contents(brief)
