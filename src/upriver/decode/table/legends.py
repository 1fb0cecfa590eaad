"""Finds the units that the lines above a table give its columns, in a legend or in prose."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from upriver.decode.table.found import FoundTable, is_digits
from upriver.decode.table.labels import fits, units_in_brackets
from upriver.decode.table.layout import Label
from upriver.decode.table.time_names import Sample
from upriver.decode.table.unit_endings import units_in_endings
from upriver.decode.table.unit_words import as_symbol, is_unit

_LONGEST_LINE, _MOST_NAMES = 400, 300
_ITEM = r"[\W_]*(?:(?:col(?:umn|\.)? ?)?\d{1,3}[.:)\s]+)?"  # a comment mark, or a number in a list
_UNIT_LINE = re.compile(
    r"\W*(?:(?:data|value|measurement|parameter)[ _])?(?:units?|einheit|unité|unidad|eenheid)"
    r"(?:[ _]of[ _]measure(?:ment)?)?\s*[:=,;\t][\s,;]*[(\[]?(.+?)[)\]]?",
    re.I,
)
_CLAUSES = re.compile(r"[,;\t|=]|: | {2,}| [-/] ")
_AFTER_IN = re.compile(r"\b(?:in|en|em|units?:?) (?:units of )?(?=([^,;()\[\]]{1,40}))")
# A setting has a value, and its unit need not be the column's: `Depth (m): 5`, `Level = 2 ft`.
_SETTING = re.compile(r"[^:=,;\t]{0,30}[:=,;\t][\s,;]*[-+]?\d[\d.,]*(?![\d.,]*-)[^,;\t]{0,12}")


def units_above(
    found: FoundTable,
    lines: list[str],
    labels: Sequence[Label],
    sample: Sample,
    time: Sequence[str],
) -> dict[str, str]:
    """Returns the units that a preamble gives the columns of plain numbers that have none."""
    if not found.preamble:
        return {}
    firsts = {label.key: [*filter(None, sample[label.key][:50])] for label in labels}
    channels = [label for label in labels if not (label.skip or label.key in time)]
    numeric = {label.key for label in channels if any(map(is_digits, firsts[label.key]))}
    # A column that is blank so far may have numbers further down.
    names = tuple(c.key for c in channels if not c.unit and (c.key in numeric or not firsts[c.key]))
    bare = [name for name in names if name not in units_in_endings(names)]
    above = [lines[row.line - 1] for row in found.preamble if bare]
    return _units_in_legend(above, bare, numeric.pop() if len(numeric) == 1 else None)


def _units_in_legend(
    lines: Sequence[str], names: Sequence[str], lone: str | None
) -> dict[str, str]:
    """Returns the unit of each name that some lines give just one.

    A table's `lone` column of numbers also takes the unit of a line such as `Unit: cm`.
    """
    lines = [line[:_LONGEST_LINE].replace('"', "").rstrip(" \t,;") for line in lines]
    lines = [line for line in lines if line and not _is_heading(line)]
    passages = [*_passages(lines)]
    found = {}
    for name in names[:_MOST_NAMES] if lines else ():
        stated = {as_symbol(unit) for unit in _units_of(name, passages) if fits(unit, name)}
        if name == lone and not stated:
            stated = {match[1] for match in map(_UNIT_LINE.fullmatch, lines) if match}
        if len(stated) == 1 and is_unit(unit := stated.pop()):
            found[name] = unit
    return found


def _is_heading(line: str) -> bool:
    """Tells whether a line heads a table of its own: `STN   LON(east)   ALT(m)`."""
    first, *others = re.split(r"\s{2,}|\t", line.lstrip("#%; "))
    named = [cell for cell in others if re.fullmatch(r"\w+ ?[(\[].*[)\]]", cell)]
    return len(named) > 1 and not units_in_brackets(first)


def _passages(lines: Sequence[str]) -> Iterator[str]:
    """Yields the texts that may each start with a name and go on to its unit."""
    for line, following in pairwise([*lines, ""]):
        clauses = re.split(r"[,;] *|: +|\. +| and ", line)
        with_units = [c for c in clauses if _AFTER_IN.search(c) or units_in_brackets(c)]
        is_list = len(with_units) > 1 and not re.match(r"\W*\w+\s*([:=]|\s\s)\s*\w+ \w+ \w", line)
        if (unit := _UNIT_LINE.fullmatch(following)) and not _CLAUSES.search(line):
            yield f"{line}, {unit[1]}"
        else:
            yield from with_units if is_list else [line]


def _units_of(name: str, passages: Sequence[str]) -> Iterator[str]:
    words = re.findall(r"[^\W_]+", name)
    passages = [text for text in passages if words and words[0].lower() in text.lower()]
    if not passages or "".join(words).isdigit():  # A number alone starts any list's entry.
        return
    # A short name is only itself in its own case: `T` is not `t`, and `A` starts many a sentence.
    spelt = r"[\W_]+".join(words) if len(name) > 3 else f"(?-i:{re.escape(name)})"
    start = re.compile(rf"{_ITEM}{spelt}(?![\w/.-])", re.I)
    for match in filter(None, map(start.match, passages)):
        rest = match.string[match.end() :]
        is_defined = re.match(r"\s*([-:=,;\t|(\[]|\s\s|(is |are )?(in|en|em) )", rest)
        if is_defined and not _SETTING.fullmatch(rest):
            yield from _units_in(rest)


def _units_in(text: str) -> list[str]:
    """Returns the units that stand in brackets, or else by themselves, or else after `in`."""
    clauses = [re.sub(r" \(\w+\)$|\.$", "", clause.strip()) for clause in _CLAUSES.split(text)]
    alone = [c for c in clauses if is_unit(as_symbol(c), is_bare=True)]
    after_in = (_leading_unit(words) for words in _AFTER_IN.findall(text))
    return units_in_brackets(text) or alone or [*filter(None, after_in)]


def _leading_unit(text: str) -> str | None:
    """Returns the longest unit with which some words start."""
    words = text.rstrip(". ").split()
    starts = (" ".join(words[:count]) for count in range(len(words), 0, -1))
    return next((s for s in starts if s != "a" and is_unit(s, is_bare=True)), None)
