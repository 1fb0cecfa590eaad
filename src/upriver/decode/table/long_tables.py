"""Finds the columns of a long table, which has a row for each reading."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from upriver.decode.identities import IDENTIFIER, PLACE
from upriver.decode.table import numbers
from upriver.decode.table.layout import Role
from upriver.decode.table.profile import Profile
from upriver.decode.table.time_names import Sample
from upriver.decode.table.unexplained import REMARK
from upriver.model.errors import InputError

ABOUT_THE_VALUE = re.compile(r"flag|reason|code|tests|quality|qc|qualifiers?|status", re.I)
_NAMES = {
    "channel": r"channel|variable|var|parameter|param|sensor|name|path|metric|measure(ment)?|"
    r"quantity|key|field|characteristic|tag|element",
    "value": r"values?|result|reading|val|observation|measurement|data ?_?value",
    "unit": r"units?|uom",
    "source": r"source",
    "depth": r"depth|height|z",
}
# A file that release 0.1.0 read as a wide table stays one.
_MORE_NAMES = {
    "channel": "|series|species|pollutant|par[aá]metro|param[eè]tre",
    "value": "|valeur|valor|(mess)?wert|waarde",
    "unit": "|einheit|unité|unidad|eenheid",
}
_ANY_VALUE = re.compile(rf"{_NAMES['value']}|state|payload|valeur|valor|(mess)?wert|waarde", re.I)
# Weaker signs, which count only together.
_OF_UNITS = re.compile(r"(units?|einheit|unité|unidad)[ _]?(code|name)?$", re.I)
_OF_CHANNELS = re.compile(
    r"characteristic|param|variab|analyte|determinand|quantity|description", re.I
)


def long_columns(
    roles: Mapping[str, Role], sample: Sample, known: Profile, *, by_name_only: bool
) -> dict[str, str]:
    """Returns the column for each part of a reading, or nothing for a wide table."""
    if known.wide:
        return {}
    named = {"channel": known.channel_column, "value": known.value_column}
    named |= {"unit": known.unit_column}
    given = {part: key for part, key in named.items() if key}
    found = _by_name(roles, given, {})
    for names in (found, {} if by_name_only else _by_name(roles, given, _MORE_NAMES)):
        if {"channel", "value"} <= names.keys():
            return names
    is_wanted = known.channel_column or known.value_column
    if by_name_only:
        return {}
    if not is_wanted and {"entity_id", "state"} <= roles.keys():  # Home Assistant's history
        return {"channel": "entity_id", "value": "state"}

    # One column of numbers in several units cannot be one channel.
    of_units = [found["unit"]] if "unit" in found else [*filter(_OF_UNITS.search, roles)]
    counts = {
        key: len(set(filter(None, sample[key]))) for key in of_units if roles[key].holds == "text"
    }
    unit = max((key for key in counts if counts[key] > 1), key=counts.__getitem__, default=None)
    if not (unit or is_wanted):
        _refuse_mixed_values(roles, sample)
        return {}
    keys = [*roles]
    free = [key for key in keys if key not in (*found.values(), unit)]
    values = [key for key in free if roles[key].holds != "text" and any(sample[key])]
    channels = [key for key in free if roles[key].holds == "text"]
    if unit:
        settling = [key for key in channels if _settles(sample[key], sample[unit])]
        is_plainly_long = is_wanted or "unit" in found
        channels = settling or (channels if is_plainly_long else [])
        likely = [*filter(_OF_CHANNELS.search, channels)]
        channels = likely or (channels if is_plainly_long else [])
        values = [key for key in values if keys.index(key) == keys.index(unit) - 1] or values
        found["unit"] = unit
    options = {
        part: some for part, some in (("channel", channels), ("value", values)) if part not in found
    }
    if not is_wanted and not all(options.values()):
        return {}
    for part, some in options.items():
        if len(some) != 1:
            raise _unclear(part, (some or free)[:5])
        found[part] = some[0]
    return found


def _unclear(part: str, choices: list[str]) -> InputError:
    return InputError(
        f"the table seems to have a row for each reading, but no clear {part} column",
        code="unclear_long_table",
        advice="say which with {choices}, or read each column as a channel with {wide}",
        setting=f"{part}_column",
        choices=choices,
    )


def _refuse_mixed_values(roles: Mapping[str, Role], sample: Sample) -> None:
    """Raises if a column named only `value` has a range of its own for each word in another."""
    values = [key for key in roles if _ANY_VALUE.fullmatch(key) and roles[key].holds == "numbers"]
    for key in (key for key in roles if len(values) == 1 and roles[key].holds == "text"):
        if any(pattern.search(key) for pattern in (ABOUT_THE_VALUE, REMARK, IDENTIFIER, PLACE)):
            continue
        groups = defaultdict[str, set[float]](set)
        for word, cell in zip(sample[key], sample[values[0]], strict=True):
            number = numbers.read_number(cell, numbers.UNDECIDED)
            if word and number is not None and math.isfinite(number):
                groups[word].add(number)
        ranges = sorted((min(group), max(group)) for group in groups.values() if len(group) > 2)
        if any(c - b > max(b - a, d - c) for (a, b), (c, d) in pairwise(ranges)):
            raise _unclear("channel", [key])


def _by_name(
    roles: Mapping[str, Role], given: Mapping[str, str], more: Mapping[str, str]
) -> dict[str, str]:
    found = dict(given)
    for part, names in _NAMES.items():
        if part in found:
            continue
        names += more.get(part, "")
        pattern = re.compile(rf"_?({names})([ _]?(id|name|code|type))?(/.*)?", re.I)
        options = [key for key in roles if pattern.fullmatch(key) and key not in found.values()]
        if part == "channel":
            # A table may name both the instrument and the quantity; the quantity is the channel.
            options = [
                key
                for key in options
                if roles[key].holds == "text" or re.match("channel|param", key, re.I)
            ]
            options.sort(key=lambda key: bool(re.search("sensor|^name|^_meas", key, re.I)))
            if len(options) > 1:
                found["source"] = options[1]
        if part == "value":  # InfluxDB has a blank `result` before its `_value`.
            options.sort(key=lambda key: roles[key].holds != "numbers")
        if options:
            found[part] = options[0]
    return found


def _settles(names: Sequence[str], units: Sequence[str]) -> bool:
    """Tells whether each name has just one unit."""
    pairs = {(name, unit) for name, unit in zip(names, units, strict=True) if unit}
    return len(pairs) == len(dict(pairs))
