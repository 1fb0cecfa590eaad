"""Chooses the unit in which a query gives each channel."""

import re
from collections.abc import Mapping, Sequence

from upriver.engine.channels import Channel
from upriver.engine.rulebook import Rulebook
from upriver.model.errors import InputError
from upriver.model.readings import Level, Track
from upriver.model.rules import matches
from upriver.model.units import DIGITS as DIGITS
from upriver.model.units import convert as convert
from upriver.model.units import convert_members as convert_members
from upriver.model.units import is_convertible as is_convertible
from upriver.model.units import parse_unit as parse_unit

# What a navigator expects, for channels whose names match and whose units convert.
_NAUTICAL = (
    (r"\blog$|distance|crossTrackError", "nmi"),
    (r"revolutions", "1/min"),
    *(("", unit) for unit in ("knot", "degree", "degree/min", "degC", "hPa")),
)
# Signal K gives the unit to this object's members, so the channel itself has none.
_MEMBER_UNITS = {"navigation.attitude": "rad"}


def _is_alike(unit: str | None, target: str) -> bool:
    """Tells whether a unit that was asked for suits a channel.

    A rain rate has a speed's dimension, but whoever asks for m/s or knots means the wind.
    """
    if not (unit and is_convertible(unit, target)):
        return False
    rain_rates = [*map(parse_unit, ("mm/h", "cm/h", "in/h", "mm/day", "in/day"))]
    return (parse_unit(unit) in rain_rates) == (parse_unit(target) in rain_rates)


def unit_of(channel: Channel, level: Level) -> str | None:
    return channel.unit_at(level) or _MEMBER_UNITS.get(channel.name)


def mixed(channel: Channel, level: Level) -> list[str]:
    """Returns the channel's units, if its values are not all in the same one."""
    said = (level == "corrected" and channel.rule_units) or channel.file_units
    known = {parse_unit(unit): unit for unit in said} if len(set(said)) > 1 else {}
    known.pop(None, None)
    return list(known.values()) if len(known) > 1 else []


def refuse_mixed(channel: Channel, level: Level) -> None:
    if found := mixed(channel, level):
        raise InputError(
            f"{channel.name} is in several units ({', '.join(found)}); convert one period with a "
            "formula, then name the unit in a `channel` rule"
        )


def choose_units(
    given: str | Sequence[str] | Mapping[str, str],
    channels: list[Channel],
    level: Level,
    rulebook: Rulebook,
) -> dict[str, str]:
    """Returns the unit to convert each channel to.

    `unit` converts every channel that it can; `channel=unit` must convert that one.
    """
    texts = [given] if isinstance(given, str) else given
    wanted = (
        given.items() if isinstance(given, Mapping) else [t.rpartition("=")[::2] for t in texts]
    )
    targets: dict[str, str] = {}
    for pattern, unit in wanted:
        if (pattern, unit) == ("", "nautical"):
            targets |= {c.name: found for c in channels if (found := _nautical(c, level))}
            continue
        if pattern:
            chosen = [c for c in channels if _answers_to(c, pattern, rulebook)]
        else:
            chosen = [c for c in channels if _is_alike(unit_of(c, level), unit)]
        if not chosen:
            fault = f"matches {pattern!r}" if pattern else f"has a unit that converts to {unit}"
            raise InputError(f"none of the channels {fault}")
        for channel in chosen:
            if not is_convertible(known := unit_of(channel, level), unit):
                has = f"is in {known!r}" if known else "has no unit (a `channel` rule gives one)"
                raise InputError(f"{channel.name} {has}, so it cannot be converted to {unit}")
            refuse_mixed(channel, level)
            targets[channel.name] = unit
    return targets


def _nautical(channel: Channel, level: Level) -> str | None:
    refuse_mixed(channel, level)
    known = unit_of(channel, level)
    return next((u for u in nautical_candidates(channel.name) if _is_alike(known, u)), None)


def nautical_candidates(channel: str) -> list[str]:
    return [unit for name, unit in _NAUTICAL if re.search(name, channel, re.I)]


def _answers_to(channel: Channel, pattern: str, rulebook: Rulebook) -> bool:
    return any(
        matches([pattern], n) for n in rulebook.names_of(Track(channel.device, channel.name))
    )
