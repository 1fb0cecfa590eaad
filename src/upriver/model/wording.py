"""Counts, lists and sizes as messages word them."""

from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """Lists the first names, and counts the rest: `a, b, c and 2 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def numbered(noun: str, ids: Sequence[int], most: int = 3) -> str:
    """Names things by their ids, as in `rules 3, 4`. More than `most` are only counted."""
    if len(ids) > most:
        return plural(len(ids), noun)
    return f"{noun}{'s' * (len(ids) > 1)} {', '.join(map(str, ids))}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
