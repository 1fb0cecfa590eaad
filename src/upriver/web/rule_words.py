"""Rules, and messages about them, in the words of their forms instead of a rule file's keys."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from upriver.correct.kinds import KINDS, Variants
from upriver.model import times
from upriver.model.descriptions import as_list
from upriver.model.wording import plural
from upriver.web.forms import FormField, class_heading, class_of, fields_of, heading_of, readable

# A page gives these keys of a rule places of their own.
_SHOWN_APART = ("kind", "device", "channel", "from", "until", "through", "reason", "record")
_MOST_ENTRIES = 6
_COMMAND_HINT = re.compile(r"; [^;]*(`upriver |(?<![\w-])--[a-z])[^;]*")
_KEY = re.compile(r"`(\w+)(?: = true)?`|(?<![\w'\"])([a-z]+(?:_[a-z]+)+)(?![\w'\"])")


@dataclass
class RuleWording:
    """A rule in words."""

    kind: str
    settings: str  # the keys that are particular to its kind


def word_rule(
    rule: Mapping[str, Any], unit: str | None = None, zone: str | None = None
) -> RuleWording:
    """Words a rule. `unit` is that of the values on which it acts, and `zone` is for its times."""
    kind, keys = heading_of(rule["kind"]).text, dict(rule)
    said, variants = [], KINDS.get(rule["kind"])
    if (found := class_of(rule)) and isinstance(variants, Variants):
        variant = class_heading(found, keys.pop(variants.key)).text
        if "test" in rule:
            kind = f"{variant} {kind.lower()}"
        else:
            said.append(_inline(variant))
    own = {key: value for key, value in keys.items() if key not in _SHOWN_APART}
    if rule["kind"] == "rating":
        said += _rating(own)
    said += _settings(fields_of(found) if found else [], own, unit, zone or "UTC")
    return RuleWording(_inline(kind), ", ".join(said))


def labels_in(rules: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Returns the label of each key that the forms of some rules have."""
    fields = [it for kind in {*map(class_of, rules)} if kind for it in fields_of(kind)]
    for outer in fields:  # It grows by the fields inside these.
        fields += outer.parts
    return {it.key: it.label for it in reversed(fields) if it.key}


def in_plain_words(message: str, labels: Mapping[str, str] | None = None) -> str:
    """Rewords a message for a page: keys get their labels, and hints at commands are left out."""

    def relabelled(found: re.Match[str]) -> str:
        quoted, bare = found.groups()
        label = (labels or {}).get(quoted or bare) or (quoted and quoted.replace("_", " "))
        return f"“{label}”" if label else found[0]

    return _KEY.sub(relabelled, _COMMAND_HINT.sub("", message))


def _rating(keys: dict[str, Any]) -> list[str]:
    """Words a rating's curve as a whole, and takes the keys that it has covered out of `keys`."""
    points, stages = keys.pop("points", None), keys.pop("stages", None)
    if not (points or stages):
        return []
    if points:
        low, high = points[0][0], points[-1][0]
        curve = f"a table of {plural(len(points), 'point')}"
    else:
        (low, high), (c, e, beta) = stages, (keys.pop(key) for key in ("c", "e", "beta"))
        curve = f"{c:g}·(stage {'+' if e < 0 else '−'} {abs(e):g})^{beta:g}"
    name, unit = keys.pop("name", None), keys.pop("unit", None)
    said = [
        name and f"“{name}”",
        f"from {keys.pop('stage')} by {curve}",
        f"for stages of {low:g} to {high:g} {keys.pop('stage_unit', '')}".rstrip(),
        unit and f"in {unit}",
        keys.pop("expansion", None) == "linear" and "with straight lines between the points",
        keys.pop("extend", None) and "extended beyond its ends",
    ]
    return [words for words in said if words]


def _settings(
    fields: list[FormField], keys: Mapping[str, Any], unit: str | None, zone: str
) -> list[str]:
    known, said = {it.key: it for it in fields}, []
    for key, value in keys.items():
        field = known.get(key) or FormField(key, readable(key), "any")
        label = "code" if key == "code" else _inline(field.label)
        if isinstance(value, bool):
            said.append(label if value else f"{label}: no")
        else:
            words = _value(field, value, zone)
            said.append(
                f"{label} {words} {unit}" if unit and field.has_unit else f"{label} {words}"
            )
    return said


def _value(field: FormField, value: Any, zone: str) -> str:
    match field.control:
        case "list" | "points" | "map":
            entries = [*value.items()] if isinstance(value, Mapping) else as_list(value)
            if len(entries) > _MOST_ENTRIES:
                return f"({len(entries):,} in all)"
            if field.control == "list":
                return "; ".join(_value(field.parts[0], entry, zone) for entry in entries)
            return "; ".join(" → ".join(map(_plain, entry)) for entry in entries)
        case "tuple":
            parts = [_value(*pair, zone) for pair in zip(field.parts, value, strict=False)]
            return (" to " if len(parts) == 2 else ", ").join(parts)
        case "group":
            return f"({', '.join(_settings(field.parts, value, None, zone))})"
        case "choice":
            return _inline(next((w for v, w in field.choices if v == value), _plain(value)))
        case "lines":
            return f"({plural(len(value.splitlines()), 'line')})"
        case "time":
            return moment(value, zone)
    return _plain(value)


def moment(time: str, zone: str) -> str:
    """Writes a time as a clock in a zone shows it, with that zone's name."""
    local = times.to_datetime(times.parse_time(time)).astimezone(times.zone_info(zone))
    clock = f"{local:%H:%M:%S}" if local.second else f"{local:%H:%M}"
    return f"{local.day} {local:%b %Y}, {clock} {zone}"


def _plain(value: object) -> str:
    """Writes a value as it was probably typed, so 2.0 is 2."""
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value))
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _inline(label: str) -> str:
    """Makes a label fit inside a sentence. A name with further capitals keeps its first too."""
    first = label.partition(" ")[0]
    return label[:1].lower() + label[1:] if first[1:] == first[1:].lower() else label
