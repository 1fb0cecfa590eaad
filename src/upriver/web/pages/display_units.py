"""Chooses the units in which pages show a boat's channels, and channels that are compared."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upriver.api.query.units import is_alike, nautical_candidates
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.meaning import Kind, Meaning
from upriver.model.units import convert_numbers, is_convertible, is_same_unit, parse_unit

_OF_A_BOAT = re.compile(r"(environment|navigation|performance|propulsion|steering)\.")
_FAR = 1e6  # A factor that is measured over so long a range keeps its digits.

# Pint gives the same, as a test checks, but would cost a serving process 12 MB.
FROM_SI = {
    ("m", "nmi"): (5.399568035e-4, 0.0),
    ("Hz", "1/min"): (60.0, 0.0),
    ("m/s", "knot"): (1.943844492, 0.0),
    ("rad", "degree"): (57.29577951, 0.0),
    ("rad/s", "degree/min"): (3437.746771, 0.0),
    ("K", "degC"): (1.0, -273.15),
    ("Pa", "hPa"): (0.01, 0.0),
}


@dataclass(frozen=True)
class Conversion:
    """A unit to show, which is reached by `value * factor + offset`."""

    unit: str
    factor: float
    offset: float


def nautical(channel: str, unit: str | None) -> Conversion | None:
    """Returns the conversion to the unit that a navigator reads, if the channel has one."""
    if not (unit and _OF_A_BOAT.match(channel)):
        return None
    for target in nautical_candidates(channel):
        if found := FROM_SI.get((unit, target)):
            return Conversion(target, *found)
    return None


def compared_units(
    snapshot: Snapshot,
    own: Sequence[Channel],
    others: Sequence[Channel | None],
    *,
    is_nautical: bool,
) -> list[Conversion | None]:
    """Returns how to show each of `others`: in the unit of an earlier channel of its quantity."""
    shown: list[tuple[str, bool]] = []  # each unit on the page, and whether it is of an amount
    found = []
    for place, channel in enumerate([*own, *others]):
        conversion = None
        if channel and (unit := channel.unit):
            conversion = nautical(channel.name, unit) if is_nautical else None
            meaning = snapshot.meaning(channel)
            # Rain in mm is no level in ft.
            is_amount = meaning.kind in (Kind.TOTAL, Kind.COUNTER)
            peers = [other for other, its_kind in shown if its_kind == is_amount]
            if place >= len(own) and (target := _unit_among(peers, unit)):
                conversion = None if target == unit else _linear(unit, target, meaning)
            shown.append((conversion.unit if conversion else unit, is_amount))
        found.append(conversion)
    return found[len(own) :]


def _unit_among(peers: list[str], unit: str) -> str | None:
    if unit in peers:
        return unit
    alike = [peer for peer in peers if parse_unit(peer) is not None and is_alike(unit, peer)]
    same = [peer for peer in alike if is_same_unit(unit, peer)]
    # Humidity in % and a gas in ppm are both pure numbers, and no more alike than that.
    if same or not alike or is_convertible(unit, "ratio"):
        return next(iter(same), None)
    return alike[0]


def _linear(unit: str, target: str, meaning: Meaning) -> Conversion | None:
    """Returns a conversion, unless it is not a straight line, as from W to dBm."""
    with np.errstate(all="ignore"):
        zero, one, far = convert_numbers(np.array([0, 1, _FAR]), unit, target).tolist()
    factor = (far - zero) / _FAR
    if not (math.isfinite(factor) and math.isclose(one - zero, factor, rel_tol=1e-6)):
        return None
    return Conversion(target, factor, 0.0 if meaning.is_spread else zero)
