"""How far a chunk is from its last form. Chunks merge with others of their tier."""

from enum import IntEnum

from upriver.model.rows import Column

SETTLED_ROWS = 2**17
_SMALL_ROWS = 2**13
_LONG_PIECE = 2**11


class Tier(IntEnum):
    SETTLED = 0  # as is every blob that is not a chunk
    THIN = 1  # large, but with few rows of each track, so that a query would open many
    SMALL = 2
    TINY = 3


def tier_of(piece_rows: Column, *, final: bool) -> Tier:
    rows = int(piece_rows.sum())
    if rows < SETTLED_ROWS:
        return Tier.TINY if rows < _SMALL_ROWS else Tier.SMALL
    is_thin = 2 * piece_rows[piece_rows < _LONG_PIECE].sum() > rows
    return Tier.THIN if is_thin and not final else Tier.SETTLED
