"""Reads numbers as people and instruments write them."""

import math
import re
import unicodedata
from collections.abc import Collection

import polars as pl

MISSING_WORDS = frozenset({
    "nan", "na", "n/a", "n.a.", "null", "none", "nil", "nd", "mm", "***", "missing", "no data",
    "error", "err", "inf", "+inf", "-inf", "infinity", "-infinity", "-", "--", "---", ".", "?",
    "#n/a", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!", "------",
    *("/" * count for count in range(2, 9)),
})  # fmt: skip
UNDECIDED = "?"  # No cell has shown the decimal mark yet, so each cell must show its own.

_PLAIN = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?", re.A)
_GROUPED = {  # Five groups and more are a list of numbers.
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, '’]\d{3}){1,3}(\.\d*)?", re.A),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. '’]\d{3}){1,3}(,\d*)?", re.A),
}
_WITH_UNIT = re.compile(
    r"([-+−]?[\d.,]*\d) ?(% [A-Za-z]{1,12}|[^\d\s.,:+\-/¹²³⁰-⁻\ufffd][^\s\d,;]{0,8}[23]?"
    r"|(?<= )(deg(rees?)? [A-Z][a-z]*|(in|[mc]m) (Hg|H2O)"
    r"|[a-zµA-Z]{1,4}( [a-zA-Z]{1,3}-[1-3]){1,3}))"
)
_WHEN = re.compile(r" (at|@) \d\d?:\d\d( ?[AP]M)?$", re.I)


def read_number(cell: str, decimal: str, unit: str | None = None) -> float | None:
    """Returns a cell's number: NaN for a word that means missing, and None if unreadable."""
    if decimal == UNDECIDED:
        if "," in cell and len(decimal_marks(cell)) == 2:
            return None
        decimal = "," if decimal_marks(cell) == {","} else "."
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    cell = without_time(cell).removesuffix(unit or "")
    if any(unicodedata.category(sign) == "No" for sign in cell):  # 10³ is not to become 103.
        return None
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if text[:2] in ("+ ", "- "):  # a sign in a place of its own
        text = text[0] + text[1:].lstrip()
    if text.casefold() in MISSING_WORDS:
        return math.nan
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if _GROUPED[decimal].fullmatch(text):
        text = "".join(sign for sign in text if sign in f"0123456789+-{decimal}")
    text = text.replace(decimal, ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def without_time(cell: str) -> str:
    """Returns an extreme, such as `80 °F at 4:34 PM`, without its time of day."""
    return _WHEN.sub("", cell) if ":" in cell else cell


def is_number(cell: str) -> bool:
    return any(read_number(cell, decimal) is not None for decimal in ".,")


def decimal_marks(cell: str) -> set[str]:
    """Returns the decimal marks that a cell fits. Both fit 1,234, each with another value."""
    return {decimal for decimal in ".," if read_number(cell, decimal) is not None}


def unit_beside(cell: str) -> str | None:
    """Returns the unit in a cell such as `12.5 cm`."""
    match = _WITH_UNIT.fullmatch(cell)
    return match[2] if match and is_number(match[1]) and not is_number(cell) else None


def read_numbers(
    cells: pl.Series, decimal: str, unit: str | None, missing: Collection[str]
) -> pl.Series:
    """Reads trimmed cells as numbers: NaN where missing, and null where blank or unreadable."""
    if decimal == ",":
        pointless = cells.set(cells.str.contains(".", literal=True).fill_null(False), None)
        numbers = pointless.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    else:
        numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    unusual = cells.filter(numbers.is_null()).drop_nulls().unique()
    read = [math.nan if cell in missing else read_number(cell, decimal, unit) for cell in unusual]
    second_try = cells.replace_strict(unusual, pl.Series(read, dtype=pl.Float64), default=None)
    return numbers.fill_null(second_try)
