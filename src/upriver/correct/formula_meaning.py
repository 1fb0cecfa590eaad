"""What a formula's result means, given what its leading input means.

A formula is tried on some numbers, so that it does not matter how it is written.
"""

import math
import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from upriver.model.expressions import Reference, parse_expression
from upriver.model.meaning import Evidence, Kind, Meaning, Traits
from upriver.model.units import full_circle

_NEAR = np.array([0.3, 0.5, 0.7])  # No circle ends among these.
_WIDE = np.geomspace(0.01, 1000, 16)
_RATE = re.compile(r".*(/ ?(s|sec|min|h|hr|hour|d|day)|[ .](s|h|d)-1)")


class _Response(NamedTuple):
    """How a result follows one input."""

    slope: float | None  # if it is a straight line
    rises: bool
    is_fraction: bool  # as a sine is


def through_formula(own: Meaning, expression: str, lead: Reference, given: Meaning) -> Meaning:
    """Returns a derived channel's meaning, once it has taken over what it can from its input."""
    parsed = parse_expression(expression)
    if parsed.is_condition:
        return own.told(Traits(Kind.STATE, given.stamp, False), Evidence.FORMULA)
    is_passed_on = lead in parsed.inputs.choices
    if given.kind_from != Evidence.DEFAULT or given.stamp != "instant":
        kind = given.kind if is_passed_on else _kind(own, expression, lead, given)
        own = own.told(Traits(kind, given.stamp), Evidence.FORMULA)
    if not given.is_direction:
        return own
    response = _response(expression, lead)
    circle = given.full_circle * (1 if is_passed_on else abs(response.slope or 0))
    for turn in [full_circle(own.unit)] if own.unit else [360, math.tau]:
        if math.isclose(circle, turn, rel_tol=1e-3):
            traits = Traits(is_direction=True, is_signed=given.is_signed if is_passed_on else None)
            return replace(own.told(traits, Evidence.FORMULA), input_circle=turn)
    return own.told(Traits(is_direction=False), Evidence.FORMULA) if response.is_fraction else own


def _kind(own: Meaning, expression: str, lead: Reference, given: Meaning) -> Kind:
    if given.kind in (Kind.MINIMUM, Kind.MAXIMUM):
        is_alone = len(parse_expression(expression).references) == 1
        if is_alone and _response(expression, lead).rises:
            return given.kind
    elif given.kind in (Kind.TOTAL, Kind.COUNTER):
        becomes_rate = _RATE.fullmatch(own.unit or "") and not _RATE.fullmatch(given.unit or "")
        if _response(expression, lead).slope and not becomes_rate:
            return given.kind
    return Kind.MEAN if given.kind.sums_up_interval else Kind.SAMPLE


@lru_cache(1024)
def _response(expression: str, lead: Reference) -> _Response:
    parsed, trial = parse_expression(expression), np.concatenate([_NEAR, _WIDE])
    others = {name: np.full(len(trial), 1.1) for name in parsed.references}
    near, wide = np.split(parsed.evaluate(others | {lead: trial}, len(trial)), [len(_NEAR)])
    first, second = np.diff(near) / np.diff(_NEAR)
    wide = wide[~np.isnan(wide)]
    return _Response(
        float(first) if math.isclose(first, second, rel_tol=1e-6) else None,
        bool((np.diff(wide) >= 0).all()),
        bool((abs(wide) <= 1).all()),
    )
