"""How far a chunk is from its last form. Chunks merge with others of their tier."""

from enum import IntEnum

from upriver.model.rows import Column

FINAL_ROWS = 2**17  # A chunk with fewer rows is merged again.
SMALL_ROWS = 2**13  # A chunk with fewer rows is tiny.
LONG_SLICE = 2**11  # A chunk that is mostly shorter slices is thin.


class Tier(IntEnum):
    """A chunk's stage of merging."""

    FINAL = 0  # as is every blob that is not a chunk
    THIN = 1  # large, but with few rows of each track, so that a query would open many
    SMALL = 2
    TINY = 3


def tier_of(slice_rows: Column, *, final: bool) -> Tier:
    rows = int(slice_rows.sum())
    if rows < FINAL_ROWS:
        return Tier.TINY if rows < SMALL_ROWS else Tier.SMALL
    is_thin = 2 * slice_rows[slice_rows < LONG_SLICE].sum() > rows
    return Tier.THIN if is_thin and not final else Tier.FINAL
