"""Rules and their effects in words. Templates use these, and scripts get them from the API."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from upriver.engine.change import Change
from upriver.engine.comparing import Effect
from upriver.model.text import plural

_MOST_EFFECTS = 5
# A page gives these keys of a rule places of their own.
_SHOWN_APART = ("kind", "test", "device", "channel", "from", "until", "through", "reason", "record")


@dataclass
class RuleWording:
    """A rule in words."""

    kind: str
    settings: str  # the keys that are particular to its kind


@dataclass
class EffectWording:
    """What a change does to one series, in words."""

    series: str
    outcome: str


@dataclass
class ChangeWording:
    """What a change did, or on a dry run what it would do, in words."""

    headline: str | None  # None where the events say it all
    remark: str | None
    events: list[str]
    effects: list[EffectWording]  # the first few
    more_effects: str | None
    warnings: list[str]


def number(value: float) -> str:
    """Writes a number with about four significant digits."""
    size = abs(value)
    if 1e4 <= size < 1e7:
        return f"{value:,.0f}"
    return f"{value:,.5g}" if 100 <= size < 1e4 else f"{value:,.4g}"


def sentence(text: str) -> str:
    """Gives a message a capital letter and a full stop."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")


def word_rule(rule: Mapping[str, Any]) -> RuleWording:
    kind = f"{rule['test']} check" if "test" in rule else rule["kind"]
    settings = (f"{key} {_setting(rule[key])}" for key in rule if key not in _SHOWN_APART)
    return RuleWording(kind.replace("_", " "), ", ".join(settings))


def outcome(effect: Effect) -> str:
    """Says how many rows of a series changed in each way, and by how much."""
    counts = {
        "changed": effect.rows_changed - effect.made_null,
        "blanked": effect.made_null,
        "added": effect.rows_added,
        "removed": effect.rows_removed,
    }
    parts = [f"{rows:,} {verb}" for verb, rows in counts.items() if rows]
    size = [f"by up to {number(abs(effect.largest_change))}"] if effect.largest_change else []
    return ", ".join(parts + size)


def word_change(change: Change) -> ChangeWording:
    rows = sum(e.rows_changed + e.rows_added + e.rows_removed for e in change.effects)
    effects = change.effects if rows else []
    has_several_devices = len({effect.device for effect in effects}) > 1
    listed = [
        EffectWording(f"{e.device} {e.channel}" if has_several_devices else e.channel, outcome(e))
        for e in effects[:_MOST_EFFECTS]
    ]
    warnings = [*map(sentence, change.warnings)]
    if blank := sum(effect.uncalibrated for effect in effects):
        tense = "will be" if change.dry_run else "is now" if blank == 1 else "are now"
        cause = "since no calibration covers them"
        warnings.insert(0, f"{plural(blank, 'reading')} {tense} blank, {cause}.")
    more = len(effects) - len(listed)
    return ChangeWording(
        headline=_headline(change, rows),
        remark=None if change.summary else "That rule is already in force.",
        events=[sentence(event.summary) for event in change.events],
        effects=listed,
        more_effects=f"and {more} more" if more else None,
        warnings=warnings,
    )


def _headline(change: Change, rows: int) -> str | None:
    if not change.dry_run:
        return f"Saved. {plural(rows, 'row')} changed."
    if rows:
        return f"{plural(rows, 'row')} will change."
    return None if change.events else "No row will change."


def _setting(value: object) -> str:
    return value if isinstance(value, str) else _as_json(value)


def _as_json(value: object) -> str:
    """Writes JSON in which 2.0 is 2, as it was probably typed."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False)
