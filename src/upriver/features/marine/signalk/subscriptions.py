"""What a client has asked for, and how often."""

from collections.abc import Iterable
from math import inf
from typing import Any, NamedTuple

from upriver.features.marine.deltas import is_context, is_plain
from upriver.features.marine.signalk.identity import real_context
from upriver.model.errors import InputError
from upriver.model.readings import Track

MOST_SUBSCRIPTIONS = 500
LONGEST_PATTERN = 256
_LONGEST_PERIOD = 86_400_000  # milliseconds


class Pace(NamedTuple):
    """The seconds between two sends of a track. Each of the three policies is such a pair."""

    least: float = 0.0  # until then a new value waits, and a newer one replaces it
    most: float = inf  # after that the last value is sent again


AT_ONCE = Pace()


class Subscription(NamedTuple):
    """Patterns for contexts and paths, and how often to send their values."""

    context: str
    path: str
    pace: Pace | None  # None takes these paths out of the subscriptions before it


class Subscriptions(NamedTuple):
    """A client's subscriptions, in order. Immutable, so a reading thread may use them."""

    entries: tuple[Subscription, ...] = ()

    def plus(self, entries: Iterable[Subscription]) -> "Subscriptions":
        """Returns these subscriptions after starting or ending some."""
        kept = list(self.entries)
        for new in entries:
            if new.pace:
                kept = [old for old in kept if old[:2] != new[:2]]
            else:
                kept = [old for old in kept if not all(map(fits, new[:2], old[:2]))]
            if new.pace or any(old.pace for old in kept):
                kept.append(new)
        if len(kept) > MOST_SUBSCRIPTIONS:
            raise InputError(f"the limit is {MOST_SUBSCRIPTIONS} subscriptions; use a wildcard")
        return Subscriptions(tuple(kept))

    def pace_of(self, track: Track) -> Pace | None:
        """Returns how often to send a track, if at all. The fastest subscription wins."""
        if not is_context(track.device):
            return None
        found: Pace | None = None
        for context, path, pace in self.entries:
            has_path = fits(path, track.channel) if path else is_plain(track.channel)
            if has_path and fits(context, track.device):
                found = Pace(*map(min, found, pace)) if found and pace else pace
        return found

    def has_context(self, context: str) -> bool:
        return any(entry.pace and fits(entry.context, context) for entry in self.entries)

    def has_track(self, track: Track) -> bool:
        return self.pace_of(track) is not None

    def may_have(self, context: str, prefix: str) -> bool:
        starts = (
            e.path.partition("*")[0]
            for e in self.entries
            if e.pace and e.path and fits(e.context, context)
        )
        return any(start.startswith(prefix) or prefix.startswith(start) for start in starts)

    def names(self, context: str) -> bool:
        return any(entry.pace and entry.context == context for entry in self.entries)


def fits(pattern: str, text: str) -> bool:
    """Matches a pattern in which `*` stands for any characters, without backtracking."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    place, stop = len(first), len(text) - len(last)
    if place > stop or not (text.startswith(first) and text.endswith(last)):
        return False
    for part in middle:
        if (place := text.find(part, place, stop)) < 0:
            return False
        place += len(part)
    return True


def parse_subscriptions(message: dict[str, Any], own: str) -> list[Subscription]:
    """Returns the subscriptions that a message ends, and then those that it starts."""
    context = real_context(_pattern(message, "context", "vessels.self"), own)
    found = []
    for verb in ("unsubscribe", "subscribe"):
        items = message.get(verb, [])
        if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            raise InputError(f'`{verb}` must be a list such as [{{"path": "navigation.*"}}]')
        if len(items) > MOST_SUBSCRIPTIONS:
            raise InputError(f"the limit is {MOST_SUBSCRIPTIONS} subscriptions; use a wildcard")
        for item in items:
            pace = _pace(item) if verb == "subscribe" else None
            found.append(Subscription(context, _pattern(item, "path", "*"), pace))
    return found


def _pattern(keys: dict[str, Any], name: str, default: str) -> str:
    text = keys.get(name, default)
    if not isinstance(text, str) or len(text) > LONGEST_PATTERN:
        raise InputError(f"`{name}` must be text of up to {LONGEST_PATTERN} characters")
    return text


def _pace(item: dict[str, Any]) -> Pace:
    if item.get("format", "delta") != "delta":
        raise InputError("the only `format` is delta")
    period, least = _seconds(item, "period") or 1.0, _seconds(item, "minPeriod")
    policies = {
        "instant": Pace(least),
        "ideal": Pace(least, max(least, period)),
        "fixed": Pace(period),
    }
    # As signalk-server does. Apps date a value by its arrival, so a repeat would pass for news.
    default = "fixed" if item.get("period") and not least else "instant"
    if (policy := str(item.get("policy", default))) not in policies:
        raise InputError(f"`policy` must be one of {', '.join(policies)}")
    return policies[policy]


def _seconds(item: dict[str, Any], name: str) -> float:
    given = item.get(name) or 0
    if isinstance(given, str) and given.isdecimal() and len(given) < 10:
        given = int(given)
    if type(given) not in (int, float) or not 0 <= given <= _LONGEST_PERIOD:
        raise InputError(f"`{name}` must be from 0 to {_LONGEST_PERIOD:,} milliseconds")
    return float(given) / 1000
