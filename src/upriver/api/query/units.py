"""Chooses the unit in which a query gives each channel."""

import re
from collections.abc import Mapping, Sequence

from upriver.engine.meaning.channels import Channel
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import InputError
from upriver.model.readings import Level, Track
from upriver.model.rules import matches
from upriver.model.spans import Span
from upriver.model.times import format_time
from upriver.model.units import is_convertible, parse_unit

# What a navigator expects, for channels whose names match and whose units convert.
_NAUTICAL = (
    (r"\blog$|distance|crossTrackError", "nmi"),
    (r"revolutions", "1/min"),
    *(("", unit) for unit in ("knot", "degree", "degree/min", "degC", "hPa")),
)


def is_alike(unit: str | None, target: str) -> bool:
    """Tells whether a unit that was asked for suits a channel.

    A rain rate has a speed's dimension, but whoever asks for m/s or knots means the wind.
    """
    if not (unit and is_convertible(unit, target)):
        return False
    rain_rates = [*map(parse_unit, ("mm/h", "cm/h", "in/h", "mm/day", "in/day"))]
    return (parse_unit(unit) in rain_rates) == (parse_unit(target) in rain_rates)


def refuse_mixed(channel: Channel, level: Level) -> None:
    """Raises if a channel's rows are in several units, and cannot be read in one."""
    if channel.is_mixed(level) and not channel.units.is_converted:
        raise InputError(
            f"{channel.name} is in several units ({', '.join(channel.units.mixed[level])}), which "
            "are not converted as of 0.1.0's commits, or under a rule with `convert = false`",
            code="mixed_units",
        )


def refuse_unknown(snapshot: Snapshot, channel: Channel, level: Level, span: Span) -> None:
    """Raises if a channel is to be converted, and has a unit for only part of a range."""
    if (time := snapshot.first_without_unit(channel, level, span)) is not None:
        raise InputError(
            f"{channel.name} has no unit at {format_time(time)} (a `channel` rule gives one), so "
            "it cannot be converted",
            code="no_unit",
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
            chosen = [c for c in channels if is_alike(_any_unit(c, level), unit)]
        if not chosen:
            fault = f"matches {pattern!r}" if pattern else f"has a unit that converts to {unit}"
            raise InputError(f"none of the channels {fault}")
        for channel in chosen:
            refuse_mixed(channel, level)
            if not is_convertible(known := channel.unit_of_numbers(level), unit):
                has = f"is in {known!r}" if known else "has no unit (a `channel` rule gives one)"
                raise InputError(f"{channel.name} {has}, so it cannot be converted to {unit}")
            targets[channel.name] = unit
    return targets


def _any_unit(channel: Channel, level: Level) -> str | None:
    """Returns a channel's unit, or one of them if it has several and is not converted."""
    several = () if channel.units.is_converted else channel.units.mixed.get(level, ())
    return next(iter(several), channel.unit_of_numbers(level))


def _nautical(channel: Channel, level: Level) -> str | None:
    refuse_mixed(channel, level)
    known = channel.unit_of_numbers(level)
    return next((u for u in nautical_candidates(channel.name) if is_alike(known, u)), None)


def nautical_candidates(channel: str) -> list[str]:
    return [unit for name, unit in _NAUTICAL if re.search(name, channel, re.I)]


def _answers_to(channel: Channel, pattern: str, rulebook: Rulebook) -> bool:
    return any(
        matches([pattern], n) for n in rulebook.names_of(Track(channel.device, channel.name))
    )
