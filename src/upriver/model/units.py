"""Unit conversion through Pint, which is taught how loggers spell units."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.model.errors import InputError
from upriver.model.readings import JSON_MARK

DIGITS = 13  # More would only show the noise of floating-point arithmetic.

_SPELLINGS = (
    (r"^((Â?[°º˚]|['o]|deg(rees?|\.)?|grad)? ?_?C(elsius)?|℃|C°)$", "degC"),
    (r"^((Â?[°º˚]|['o]|deg(rees?|\.)?)? ?_?F(ahrenheit)?|℉)$", "degF"),
    (r"^(deg(rees?)?[ _]?(from N|true|T)?|[°º]T?|grad(en)?)$", "degree"),
    (r"^(volts?|vdc)$", "volt"),
    (r"^m(illi)?volts?$", "millivolt"),
    (r"^m ?s-1$", "m/s"),
    (r"^cfs$", "ft^3/s"),
    (r"^(cms|cumecs?)$", "m^3/s"),
    (r"^(mbar|mb)$", "millibar"),
    (r"^(kts?|kn)$", "knot"),
    (r"^psi ?[ag]?$", "psi"),
    (r"^% ?\w*$", "percent"),
    (r"^pH[ _]?units?$", "pH"),
    (r"^(-+|none|unitless|no units?)$", "unitless"),
    (r"^ratio$", "dimensionless"),
)
_LENGTHS = {
    **{unit: unit for unit in ("m", "cm", "mm", "ft")},
    **dict.fromkeys(("metres", "meters"), "m"),
    "feet": "ft",
    "inches": "inch",
}
_SIMPLE = re.compile(r"([^\W\d]|[%°/* ]|(\^|\*\*)?-?[1-9²³](?![\d^]|\*\*)){1,40}")


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _spelt(text: str) -> str:
    return next((unit for known, unit in _SPELLINGS if re.match(known, text.strip(), re.I)), text)


@cache
def parse_unit(text: str) -> Any:
    """Returns Pint's unit for some text, or None if it knows none."""
    spelt = _spelt(text)
    if not _SIMPLE.fullmatch(spelt):  # Pint would work out any arithmetic in it.
        return None
    try:
        return _registry().parse_units(re.sub(r"(?<=[a-z])(-[123]|[23])\b", r"^\1", spelt))
    except Exception:  # Pint's parser raises errors of half a dozen unrelated types.
        # Case matters in a symbol, but not in a word such as Feet.
        is_word = re.fullmatch(r"[A-Za-z]{4,}(/[A-Za-z]+)?", text) and not text.islower()
        return parse_unit(text.lower()) if is_word else None


def require_unit(text: str) -> Any:
    if (unit := parse_unit(text)) is None:
        raise InputError(f"{text!r} is not a unit such as degF, m/s, ft or mg/L")
    return unit


def require_length(text: str) -> str:
    if text not in _LENGTHS and not is_convertible(text, "m"):
        raise InputError(f"{text!r} is not a unit of length such as m or ft")
    return text


def length_in_name(name: str) -> str | None:
    """Returns the unit of length with which a name such as `stage_ft` ends."""
    last = re.split(r"[ _.-]", name)[1:][-1:]
    return _LENGTHS.get(last[0].lower()) if last else None


def is_convertible(unit: str | None, target: str) -> bool:
    """Tells whether two units have the same base units.

    Their dimensions would not do: angles, percentages and counts have none.
    """
    known, wanted = parse_unit(unit) if unit else None, require_unit(target)
    if known is None:
        return False
    base = _registry().get_base_units
    return bool(base(known)[1] == base(wanted)[1])


@cache
def converts(unit: str, target: str) -> bool:
    """Tells whether numbers in one unit can be given in another. Pint need not know either."""
    return is_same_unit(unit, target) or _are_known_and_alike(unit, target)


@cache
def is_same_unit(unit: str, other: str) -> bool:
    """Tells whether two texts name one unit, as `Deg C` and `degC` do, or `hPa` and `mbar`."""
    if _spelt(unit) == _spelt(other):
        return True
    if _are_known_and_alike(unit, other):
        trial = pl.Series([1.0, 2.0])
        return convert(trial, unit, other).equals(trial)
    return _letters(unit) == _letters(other)


def distinct_units(units: Iterable[str | None]) -> list[str]:
    """Returns the first spelling of each unit."""
    found: list[str] = []
    for unit in filter(None, dict.fromkeys(units)):
        if not any(is_same_unit(unit, known) for known in found):
            found.append(unit)
    return found


def _are_known_and_alike(unit: str, target: str) -> bool:
    return parse_unit(target) is not None and is_convertible(unit, target)


def _letters(unit: str) -> str:
    plain = unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u")
    return re.sub(r"[\s^_.]", "", plain)


def convert_numbers(values: NDArray[np.float64], unit: str, target: str) -> NDArray[np.float64]:
    """Converts numbers between two units of which `converts` holds. NaN stays."""
    if is_same_unit(unit, target):
        return values
    converted = convert(pl.Series(values), unit, target)
    if convert(pl.Series([0.0]), unit, target)[0]:
        # Between scales with different zeros, 32 °F would come out as 5.7e-14 °C.
        converted = converted.round(DIGITS - 1)
    return converted.to_numpy()


def as_difference(converted: NDArray[np.float64], unit: str, target: str) -> NDArray[np.float64]:
    """Takes a scale's zero out of converted numbers: a deviation of 1 °C is 1.8 °F, not 33.8."""
    zero = convert_numbers(np.zeros(1), unit, target)[0]
    return np.round(converted - zero, DIGITS - 1) if zero else converted


def convert(values: pl.Series, unit: str, target: str) -> pl.Series:
    quantity = _registry().Quantity(values.to_numpy(), require_unit(unit))
    converted = quantity.to(require_unit(target)).magnitude
    return pl.Series(values.name, converted, nan_to_null=True).round_sig_figs(DIGITS)


def convert_members(texts: pl.Series, unit: str, target: str) -> pl.Series:
    """Converts the numbers inside objects, such as an attitude's roll, pitch and yaw."""
    distinct = texts.filter(texts.str.starts_with(JSON_MARK + "{")).unique()
    if distinct.is_empty():
        return texts
    objects = [json.loads(text.removeprefix(JSON_MARK)) for text in distinct]
    places = [(it, key) for it in objects for key in it if type(it[key]) in (int, float)]
    numbers = pl.Series([it[key] for it, key in places], dtype=pl.Float64, strict=False)
    for (it, key), number in zip(places, convert(numbers, unit, target), strict=True):
        it[key] = number
    written = [JSON_MARK + json.dumps(it, separators=(",", ":")) for it in objects]
    return texts.replace(distinct, written)


def full_circle(unit: str | None) -> float:
    """Returns one turn in an angle's unit. Without a unit, that is 360."""
    return math.tau if (unit or "").lower().startswith("rad") else 360.0
