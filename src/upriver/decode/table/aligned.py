"""Lines up a header's words with the columns of a table that is padded with spaces."""

import re
from collections.abc import Sequence
from itertools import pairwise

from upriver.decode.table.found import Row, usual_width

Extent = tuple[int, int]

_WORD = re.compile(r'[(\[][^)\]]*[)\]]|"[^"]*"|\S+')
_COMMENT_MARK = re.compile(r"^[;#%*!]+(?=\s)")


def column_extents(rows: Sequence[Row], lines: Sequence[str]) -> list[Extent]:
    """Returns where each column starts and stops, or nothing unless all rows keep to the same."""
    width, extents = usual_width(rows), list[Extent]()
    for row in [row for row in rows if len(row.cells) == width][:50]:
        line, stop, own = lines[row.line - 1].expandtabs(), 0, list[Extent]()
        for cell in row.cells:
            start = line.find(cell, stop)
            stop = start + len(cell)
            own.append((start, stop))
        pairs = zip(extents or own, own, strict=True)
        extents = [(min(a, c), max(b, d)) for (a, b), (c, d) in pairs]
    are_apart = all(left[1] < right[0] for left, right in pairwise(extents))
    return extents if are_apart else []


def words_over(line: str, extents: Sequence[Extent]) -> list[list[re.Match[str]]]:
    """Returns the words of a line that stand over each column, or nearest to it."""
    columns: list[list[re.Match[str]]] = [[] for _ in extents]
    words = [*_WORD.finditer(_COMMENT_MARK.sub(lambda mark: " " * len(mark[0]), line.expandtabs()))]
    column = 0

    def overlap(word: re.Match[str], index: int) -> int:
        return min(word.end(), extents[index][1]) - max(word.start(), extents[index][0])

    places = []
    for word in words if extents else ():
        while column + 1 < len(extents) and overlap(word, column + 1) > overlap(word, column):
            column += 1
        places.append(column)
    # A word over no column, such as the first of `Water Temp`, goes with the one that it touches.
    for index in reversed(range(len(places) - 1)):
        is_loose = overlap(words[index], places[index]) <= 0
        if is_loose and words[index + 1].start() == words[index].end() + 1:
            follows = index and words[index].start() == words[index - 1].end() + 1
            places[index] = places[index] if follows else places[index + 1]
    for word, place in zip(words, places, strict=False):
        columns[place].append(word)
    return columns


def cells_over(line: str, extents: Sequence[Extent]) -> list[str]:
    """Returns the text that stands over each column."""
    return [" ".join(word[0].strip('"') for word in words) for words in words_over(line, extents)]


def lines_up(line: str, extents: Sequence[Extent]) -> bool:
    """Tells whether a line has a word for each column, or phrases that keep to their edges."""
    columns = words_over(line, extents)
    if not columns or not all(columns):
        return False
    flush = sum(
        words[0].start() == start or words[-1].end() == stop
        for words, (start, stop) in zip(columns, extents, strict=True)
    )
    return all(len(words) == 1 for words in columns) or flush >= 0.7 * len(extents)


def upper_halves(line: str, names_line: str, extents: Sequence[Extent]) -> list[str]:
    """Returns the first words of names that take two lines, or nothing if `line` is no such."""
    lower = [
        (words[0].start(), words[-1].end()) for words in words_over(names_line, extents) if words
    ]
    upper = words_over(line, lower) if len(lower) == len(extents) else []
    pairs = [(words, extent) for words, extent in zip(upper, lower, strict=False) if words]
    is_flush = all(
        words[0].start() == start
        or words[-1].end() == stop
        or abs(words[0].start() + words[-1].end() - start - stop) <= 1
        for words, (start, stop) in pairs
    )
    is_title = bool(re.search(r"[:=]", line)) or not re.search(r"[ \xa0]{2}", line)
    return cells_over(line, lower) if len(pairs) > 1 and is_flush and not is_title else []
