"""Numbers, names and changes in words. Templates use these, and scripts get them from the API."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from upriver.engine.change import Change
from upriver.engine.comparing import Effect
from upriver.model.wording import plural
from upriver.web.rule_words import in_plain_words

Units = Mapping[tuple[str, str], str | None]  # by device and channel

_MOST_EFFECTS = 5
_PATH_ROOTS = (
    "communication", "design", "electrical", "environment", "navigation", "performance",
    "propulsion", "sails", "sensors", "steering", "tanks",
)  # fmt: skip
_GROUP = re.compile(r"^(navigation|environment)\.")
_DOTTED = re.compile(r"[a-z]+(\.\w+)+")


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
    if 1e4 <= size < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.5g}" if 100 <= size < 1e4 else f"{value:,.4g}"


def capitalized(text: str) -> str:
    """Gives a text a capital letter, unless it starts with a name such as a file's."""
    return text if re.match(r"\S*(_|\.\w)", text) else text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """Gives a message a capital letter and a full stop."""
    return capitalized(text) + ("" if text.endswith((".", "?")) else ".")


def channel_title(name: str) -> str:
    """Writes a path such as `navigation.speedOverGround` as words. A logger's name stays."""
    if not (_DOTTED.fullmatch(name) and name.partition(".")[0] in _PATH_ROOTS):
        return name
    words = re.sub(
        r"(?<=[a-z])[A-Z](?![A-Z])", lambda found: f" {found[0].lower()}", _GROUP.sub("", name)
    )
    words = re.sub(r"\b(gnss|ais)\b", lambda found: found[0].upper(), words.replace(".", " "))
    return words[0].upper() + words[1:]


def outcome(effect: Effect, unit: str | None = None) -> str:
    """Says how many rows of a series changed in each way, and by how much."""
    new_values = max(effect.values_changed, effect.made_null)
    counts = {
        "changed": new_values - effect.made_null,
        "blanked": effect.made_null,
        "added": effect.rows_added,
        "removed": effect.rows_removed,
    }
    parts = [f"{rows:,} {verb}" for verb, rows in counts.items() if rows]
    if effect.largest_change:
        parts.append(f"by up to {number(abs(effect.largest_change))} {unit or ''}".rstrip())
    if same_values := effect.rows_changed - new_values:
        parts.append(f"{same_values:,} with only a new flag or note")
    return ", ".join(parts)


def word_change(change: Change, units: Units | None = None) -> ChangeWording:
    """Words a change. `units` are those of the series that have one unit before and after it."""
    rows = sum(e.rows_changed + e.rows_added + e.rows_removed for e in change.effects)
    effects = change.effects if rows else []
    has_several_devices = len({effect.device for effect in effects}) > 1
    listed = [
        EffectWording(
            f"{e.device} " * has_several_devices + channel_title(e.channel),
            outcome(e, (units or {}).get((e.device, e.channel))),
        )
        for e in effects[:_MOST_EFFECTS]
    ]
    warnings = [sentence(in_plain_words(warning)) for warning in change.warnings]
    if blank := sum(effect.uncalibrated for effect in effects):
        tense = "will be" if change.dry_run else "is now" if blank == 1 else "are now"
        cause = "since no calibration covers them"
        warnings.insert(0, f"{plural(blank, 'reading')} {tense} blank, {cause}.")
    more = len(effects) - len(listed)
    return ChangeWording(
        headline=_headline(change, rows),
        remark=_remark(change, rows),
        events=[sentence(event.words(dry_run=change.dry_run)) for event in change.events],
        effects=listed,
        more_effects=f"and {more} more" if more else None,
        warnings=warnings,
    )


def _headline(change: Change, rows: int) -> str | None:
    if change.proposed and not change.dry_run:
        return f"Proposal {change.proposed[0]} waits for a reviewer. No value has changed."
    if not change.dry_run:
        return f"Saved. {plural(rows, 'row')} changed." if rows else "Saved."
    if rows:
        return f"{plural(rows, 'row')} will change."
    return None if change.events else "No row will change."


def _remark(change: Change, rows: int) -> str | None:
    """Says what a change does if it changes no row and no event."""
    if not change.summary:
        return "It was proposed before." if change.proposed else "That rule is already in force."
    if rows or change.events or not change.dry_run:
        return None
    done = {"added": change.added, "changed": change.revised, "revoked": change.revoked}
    parts = [f"{plural(len(ids), 'rule')} will be {verb}" for verb, ids in done.items() if ids]
    return sentence(", and ".join(parts)) if parts else None
