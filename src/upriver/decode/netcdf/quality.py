"""Turns a NetCDF variable's quality flags into the words that tables use for them."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.decode.netcdf.library import Cells, Dataset, Variable, attribute
from upriver.model.notes import ESTIMATED, SEPARATOR

# The meanings of QARTOD, OceanSITES, Argo, SeaDataNet and ARM. The first that fits counts.
_WORDS = {
    r"missing(_value|_data)?|unknown|no_q(c|uality).*|.*not_(evaluated|applied|used).*": None,
    r"probably_bad.*|.*potentially_correct.*|suspect.*|questionable.*|indeterminate": "suspect",
    r"fail(ed)?": "fail",
    r"bad(_.*)?|incorrect": "bad",
    r"(probably_)?good(_.*)?|pass(ed)?|quality_good": "good",
    r"(value_)?(interpolated|estimated)(_value)?": ESTIMATED,
    r"value_below_detection": "<",
    r"value_in_excess": ">",
}


class Flags(NamedTuple):
    """A variable of flags, and what each of its codes says."""

    variable: Variable
    meanings: Callable[[int], list[str]]

    def words(self, cells: Cells) -> pl.Series:
        codes, places = np.unique(np.nan_to_num(np.ma.getdata(cells)), return_inverse=True)
        said = ([*filter(None, map(_word, self.meanings(int(code))))] for code in codes)
        words = pl.Series([SEPARATOR.join(each) or None for each in said], dtype=pl.String)
        return words.gather(places).set(pl.Series(np.ma.getmaskarray(cells)), None)


def flags_of(dataset: Dataset, variable: Variable) -> list[Flags]:
    """Returns the flags that qualify a variable. Many files link them only by their names."""
    name = variable.name
    linked = [*attribute(variable, "ancillary_variables").split(), f"qc_{name}", f"{name}_qc"]
    others = (dataset.variables.get(each) for each in dict.fromkeys([*linked, f"{name}_QC"]))
    alike = (v for v in others if v is not None and v.dimensions == variable.dimensions)
    pairs = ((other, _meanings(dataset, other)) for other in alike if other.name != name)
    return [Flags(other, meanings) for other, meanings in pairs if meanings]


def deciding(flags: list[Flags]) -> list[Flags]:
    """Leaves out the single tests, if another flag sums them up."""
    names = [attribute(each.variable, "standard_name") for each in flags]
    if "aggregate_quality_flag" not in names:
        return flags
    pairs = zip(flags, names, strict=True)
    return [f for f, name in pairs if name.startswith("aggregate") or "quality_flag" not in name]


def _meanings(dataset: Dataset, variable: Variable) -> Callable[[int], list[str]] | None:
    """Returns the function from a code to its meanings, if the variable holds flags."""
    if variable.dtype is str or variable.dtype.kind not in "iuf":
        return None
    masks, values = (_codes(variable, name) for name in ("flag_masks", "flag_values"))
    meanings = attribute(variable, "flag_assessments") or attribute(variable, "flag_meanings")
    words = re.findall(r"[\w.+@-]+", meanings)
    if not (words and (masks or values)):
        # ARM judges each bit in an attribute of its own, or of the whole file's.
        is_bits = (
            variable.name.startswith("qc_") and attribute(variable, "flag_method") != "integer"
        )
        own = [attribute(variable, f"bit_{n}_assessment") for n in range(1, 33)]
        shared = [attribute(dataset, f"qc_bit_{n}_assessment") for n in range(1, 33) if is_bits]
        words, masks, values = own if any(own) else shared, [1 << n for n in range(32)], []
    if not any(words):
        return None
    entries = [*zip(masks or [-1] * len(words), values or masks, words, strict=False)]
    return lambda code: [word for mask, value, word in entries if word and code & mask == value]


def _codes(variable: Variable, name: str) -> list[int]:
    if name not in variable.ncattrs():
        return []
    codes = variable.getncattr(name)
    listed = re.findall(r"-?\d+", codes) if isinstance(codes, str) else np.ravel(codes)
    return [int(code) for code in listed]


def _word(meaning: str) -> str | None:
    fitting = (word for pattern, word in _WORDS.items() if re.fullmatch(pattern, meaning, re.I))
    return next(fitting, meaning)
