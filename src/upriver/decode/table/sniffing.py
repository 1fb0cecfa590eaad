"""Finds the separator and the decimal mark of a table whose column names are known.

A logger's file has no such names to go by. `locate` and `shape` judge it by its values, and ask
where those leave a doubt.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from upriver.decode.table.numbers import decimal_marks
from upriver.decode.table.rows import split_line

SEPARATORS = ",;\t|"


def find_header(
    lines: Iterable[str], score: Callable[[list[str]], int]
) -> tuple[int, str, list[str]] | None:
    """Returns the index, the best separator and the cells of the first line that scores."""
    for index, line in enumerate(lines):
        splits = {separator: split_line(line, separator) for separator in SEPARATORS}
        scores = {separator: score(cells) for separator, cells in splits.items()}
        best = max(scores, key=scores.__getitem__)
        if scores[best]:
            return index, best, splits[best]
    return None


def likely_decimal(cells: Iterable[str], *, doubt_counts: bool) -> str:
    """Returns the decimal mark that more cells need, or else a point.

    With `doubt_counts`, cells such as 1,234 vote for the mark that they hold if no cell needs one.
    """
    needed, doubtful = Counter[str](), Counter[str]()
    for cell in cells:
        marks = decimal_marks(cell)
        (needed if len(marks) == 1 else doubtful).update(marks & set(cell))
    votes = needed if needed or not doubt_counts else doubtful
    return "," if votes[","] > votes["."] else "."
