"""Brings cells, as spreadsheets, R and people write them, to one spelling."""

from collections.abc import Iterable

import polars as pl

from upriver.correct.missing_codes import DEFAULT_MISSING
from upriver.decode.table.numbers import read_numbers
from upriver.decode.table.sniffing import likely_decimal
from upriver.features.git.publish.sheet import numbers_of

# Fewer than a logger's file may have: #REF! is a mistake, and no wish to blank a value.
_BLANKS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--"]
_SAMPLE = 200


def plain(cells: pl.Series, decimal: str = ".") -> pl.Series:
    """Respells cells: missing values become null, and numbers keep their digits, with a point."""
    numbers = numbers_of(cells)
    if decimal != "." or numbers.null_count() > cells.null_count():
        cells = cells.str.strip_chars().str.replace("^'", "")
        cells = cells.set(cells.str.to_lowercase().is_in(_BLANKS).fill_null(False), None)
        simple = cells.str.replace(decimal, ".", literal=True)
        read = read_numbers(cells, decimal, None, ()).fill_nan(None)
        respelt = simple.zip_with(numbers_of(simple).eq_missing(read), read.cast(pl.String))
        cells = respelt.zip_with(read.is_not_null(), cells)
        numbers = numbers_of(cells)
    return cells.set((~numbers.is_finite() | numbers.is_in(DEFAULT_MISSING)).fill_null(False), None)


def decimal_mark(columns: Iterable[pl.Series], delimiter: str) -> str:
    """The one that more cells need. Where all are like 1,234, the delimiter has a say."""
    samples = (c.drop_nulls().gather_every(len(c) // _SAMPLE + 1) for c in columns)
    marked = (cell for sample in samples for cell in sample.filter(sample.str.contains("[.,]")))
    return likely_decimal(marked, doubt_counts=delimiter != ",")
