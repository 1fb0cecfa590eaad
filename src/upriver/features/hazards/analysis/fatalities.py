"""The share of people killed at each whole intensity, by three published models."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

_BAYESIAN_RATES = {
    6: 3.41733122522e-05,
    7: 0.000387804494226,
    8: 0.001851451786,
    9: 0.00787294191661,
    10: 0.0314512157378,
}
_LOWEST_FATAL_INTENSITY = 4


class FatalityModel(NamedTuple):
    """A model's title, and its share of people killed as a function of intensity."""

    title: str
    rate: Callable[[int], float]


def _itb_bayesian(mmi: int) -> float:
    return _BAYESIAN_RATES.get(mmi, 0)


def _itb(mmi: int) -> float:
    return math.pow(10, 0.62275231 * mmi - 8.03314466) if mmi >= _LOWEST_FATAL_INTENSITY else 0


def _pager(mmi: int) -> float:
    return NormalDist().cdf(math.log(mmi / 13.249) / 0.151) if mmi >= _LOWEST_FATAL_INTENSITY else 0


FATALITY_MODELS = {
    "itb_bayesian": FatalityModel("ITB Bayesian", _itb_bayesian),
    "itb": FatalityModel("ITB", _itb),
    "pager": FatalityModel("PAGER", _pager),
}
