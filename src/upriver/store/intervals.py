"""Finds the rows of a table whose ranges overlap a given one, without going through the others.

Each row has a `scale`, which bounds its length. So in an index on `(..., scale, start)`, the rows
of one scale that can reach a range lie together.
"""

from upriver.model.spans import Span

_SMALLEST, _LARGEST = 10, 15  # Each scale holds ranges 16 times as long. The first, up to 5 hours.
_LONGEST = {scale: 16 ** (scale + 1) for scale in range(_SMALLEST, _LARGEST)} | {_LARGEST: 1e20}
_SCALES = f"(VALUES {', '.join(map(str, _LONGEST.items()))})"


def scale_of(span: Span) -> int:
    return min(max((span.stop - span.start).bit_length() // 4, _SMALLEST), _LARGEST)


def overlapping(table: str, index: str) -> str:
    """Returns `FROM` and the start of `WHERE`, for the rows that overlap the range ?1 to ?2."""
    return f"""FROM {_SCALES} CROSS JOIN {table} INDEXED BY {index}
               WHERE scale = column1 AND start > ?1 - column2 AND start < ?2 AND stop > ?1"""
