"""Finds what a table says about its own readings: in columns beside them, or in their cells."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from upriver.decode.table.numbers import is_number, read_number
from upriver.model.notes import SEPARATOR, number_of
from upriver.model.rows import Rows
from upriver.model.source_words import read_words

_LIMIT = r"^(<=|>=|[<>≤≥])\s*"
_BOUND = r"[-+−.,]?\d[^>]*"  # What follows that sign. A code such as `<1>` is no limit.
_FOOTNOTE = r"^(.*[0-9])([*#†]{1,3})$"
# Words that stand in a number's place and say why there is none: USGS's, then laboratories'.
_REASONS_FOR_NONE = frozenset({
    "ice", "eqp", "bkw", "dry", "fld", "mnt", "rat", "ssn", "dis",
    "nd", "bdl", "<dl", "<lod", "<loq", "<mdl", ">lod",
})  # fmt: skip
_QARTOD_WORDS = {1: "good", 2: None, 3: "suspect", 4: "fail", 9: None}
# The flags of the US estuarine reserves (NERRS), which their own codes may follow.
_NERRS_WORDS = {"<-5>": ">", "<-4>": "<", "<-3>": "rejected", "<0>": "good", "<1>": "suspect"}

# Parts of names, once `_plain` has spelt them.
_QARTOD = r"(qc_)?qartod(_\w+)?|qc_agg"
_FLAG = rf"{_QARTOD}|((qc|qa|qaqc|qa_qc|quality)_)?(flags?|qualifiers?)(_code|_cd)?|qc|qa_?qc|qf"
_QUALITY = r"(qc|quality|qual|remark)_(code|cd)|quality|qual"
_AFTER_A_NAME = re.compile(rf"(?P<name>.+?)_((?P<flag>{_FLAG})|{_QUALITY}|cd)")
_BEFORE_A_NAME = re.compile(r"((?P<flag>flags?|qualifier|qc)|quality)_(?P<name>.+)")
_BEFORE_WORDS = re.compile(r"(?P<flag>)f_(?P<name>.+)")  # Over numbers, `F_CO2` is a flux.
_ALONE = re.compile(rf"((data|value|result|measure)_)?((?P<flag>{_FLAG})|{_QUALITY})(?P<n>_?\d+)?")

Numbers = Literal["qartod", "codes", "nothing"]
"""What the numbers in a qualifying column are."""


class ColumnSample(NamedTuple):
    """What is known of a column from its name and its first cells."""

    key: str
    name: str
    holds_numbers: bool
    looks_like_qartod: bool


class QualifyingColumn(NamedTuple):
    """A column that qualifies the readings of another."""

    key: str
    numbers: Numbers

    def words(self, cells: pl.Series) -> pl.Series:
        """Returns each cell's words, and null where it says nothing."""
        cells = cells.cast(pl.String)
        known = cells.drop_nulls().unique()
        words = pl.Series([self._word(cell) for cell in known], dtype=pl.String)
        return cells.replace_strict(known, words, default=None) if len(known) else cells

    def _word(self, cell: str) -> str | None:
        if bracketed := re.match(r"<-?\d>", cell):
            return _NERRS_WORDS.get(bracketed[0])
        number = read_number(cell, ".")
        if number is None or cell.casefold() in _REASONS_FOR_NONE or cell.casefold() == "error":
            return cell
        # 0 is the usual way of saying nothing, and below it lie missing-value codes.
        if self.numbers == "nothing" or not (number > 0 and number.is_integer()):
            return None
        code = int(number)
        return _QARTOD_WORDS.get(code, str(code)) if self.numbers == "qartod" else str(code)


def looks_like_qartod(name: str, cells: Sequence[str]) -> bool:
    """Tells whether a column of flags starts with only QARTOD's, some of which passed.

    Schemes of other numbers nearly all have 0 for a good value.
    """
    if not re.search(rf"(^|_)({_FLAG})(_|$)", _plain(name)):
        return False
    found = {cell.removesuffix(".0") for cell in set(cells) if cell}
    return found <= {"1", "2", "3", "4", "9"} and not found.isdisjoint({"1", "2"})


def qualifying_columns(
    headings: Sequence[ColumnSample], long_value: str | None
) -> dict[str, list[QualifyingColumn]]:
    """Returns, by a column's key, the columns that qualify its readings.

    A name such as `temp_flag` says whose it is. A column named only `quality` is about a long
    table's values, or else about the whole row; if there are several, about the column before it.
    """
    names = {heading.key: _plain(heading.name) for heading in headings}
    if not re.search(r"flag|qual|qc|qf|qartod|_cd|remark|\bf_", " ".join(names.values())):
        return {}
    keys = {name: key for key, name in reversed(names.items())}
    alone = {key: match for key, name in names.items() if (match := _ALONE.fullmatch(name))}
    repeats = Counter(names[key].removesuffix(match["n"] or "") for key, match in alone.items())
    owners: dict[ColumnSample, tuple[list[str] | None, bool]] = {}  # None for the whole row
    for before, heading in zip([None, *headings], headings, strict=False):
        name = names[heading.key]
        patterns = [_AFTER_A_NAME, _BEFORE_A_NAME, *[_BEFORE_WORDS] * (not heading.holds_numbers)]
        named = (pattern.fullmatch(name) for pattern in patterns)
        if match := next((m for m in named if m and m["name"] in keys), None):
            owners[heading] = [keys[match["name"]]], bool(match["flag"])
        elif match := alone.get(heading.key):
            is_repeated = repeats[name.removesuffix(match["n"] or "")] > 1
            own = [long_value] if long_value else [before.key] if before and is_repeated else None
            owners[heading] = own, bool(match["flag"])

    measured = [each.key for each in headings if each.holds_numbers and each not in owners]
    found: dict[str, list[QualifyingColumn]] = {}
    for heading, (own, is_flag) in owners.items():
        # Numbers under any other name may be measurements: a fix's `quality`, or `temp_qc`.
        has_codes = own and re.search(r"flag|qualifier|(^|_)qf$", names[heading.key])
        numbers: Numbers = "codes" if has_codes else "nothing"
        if re.search(_QARTOD, names[heading.key]) or (is_flag and heading.looks_like_qartod):
            numbers = "qartod"
        for key in own or measured:
            found.setdefault(key, []).append(QualifyingColumn(heading.key, numbers))
    return found


def words_about(
    in_cells: pl.Series | None, beside: Collection[QualifyingColumn], cells: Mapping[str, pl.Series]
) -> pl.Series | None:
    """Joins all that is said about each reading of a column. None if nothing is."""
    parts = [in_cells, *(column.words(cells[column.key]) for column in beside)]
    said = [part for part in parts if part is not None and part.count()]
    if len(said) < 2:
        return said[0] if said else None
    named = (pl.lit(part).alias(str(place)) for place, part in enumerate(said))
    return pl.select(pl.concat_str(named, separator=SEPARATOR, ignore_nulls=True)).to_series()


def without_qualifiers(cells: Sequence[str]) -> Sequence[str]:
    """Returns a column's first cells as they would be without `<`, `Ice` and the like."""
    unusual = {cell for cell in set(cells) if not cell[:1].isdigit() and cell[:1] != "-"}
    limits = {cell: re.sub(_LIMIT, "", cell) for cell in unusual if re.match(_LIMIT, cell)}
    plain = {cell: rest for cell, rest in limits.items() if re.fullmatch(_BOUND, rest)}
    noted = (re.match(_FOOTNOTE, cell) for cell in set(cells) if cell.endswith(("*", "#", "†")))
    plain |= {match[0]: match[1] for match in noted if match and is_number(match[1])}
    words = {cell for cell in unusual if cell.casefold() in _REASONS_FOR_NONE}
    if words and (plain or any(map(is_number, set(cells) - words - {"", "NA", "NaN"}))):
        plain |= dict.fromkeys(words, "NaN")
    return [plain.get(cell, cell) for cell in cells] if plain else cells


def read_cells(
    cells: pl.Series,
    read: Callable[[pl.Series], pl.Series],
    mark: str | None = None,
    *,
    only_numbers: bool,
) -> tuple[pl.Series, pl.Series | None]:
    """Reads cells as numbers, and returns the words that came with them, if any did.

    `<0.01` is 0.01 with `<`, and `4.2*` is 4.2 with `*`. So is a column's own `mark`. In a column
    of `only_numbers`, `Ice` is a missing value with `Ice`.
    """
    numbers = read(cells)
    if numbers.is_finite().sum() == cells.count():
        return numbers, None
    odd = cells.set(numbers.is_finite().fill_null(False), None)
    footnote = f"^(.*[0-9]) ?([*#†]{{1,3}}|{mark})$" if mark else _FOOTNOTE
    bare = odd.str.extract(rf"{_LIMIT}(.+)", 2).fill_null(odd.str.extract(footnote, 1))
    limits = read(bare).fill_nan(None)
    says_why = odd.str.to_lowercase().is_in(list(_REASONS_FOR_NONE)).fill_null(False)
    says_why &= numbers.is_not_null() | only_numbers
    signs = (
        odd.str.extract(_LIMIT).fill_null(odd.str.extract(footnote, 2)).set(limits.is_null(), None)
    )
    return numbers.fill_null(limits).set(says_why, math.nan), odd.zip_with(says_why, signs)


def qualified(rows: Rows, words: pl.Series | None) -> Rows:
    """Gives readings the flags and the notes that their source's words stand for."""
    if words is None or not words.count():
        return rows
    cells = words.fill_null("")
    known = cells.unique().sort()
    flags, notes = zip(*map(read_words, known), strict=True)
    places = known.search_sorted(cells).to_numpy()
    numbers = np.array([*map(number_of, notes)], np.int32)
    return rows.replace(flag=np.array(flags, np.int8)[places], note=numbers[places])


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """Spells a name in lower case with underscores, without a unit in brackets or after a comma."""
    name = re.sub(r"\([^)]*[^\d)][^)]*\)|\[[^]]*]|, .*", "", name)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
