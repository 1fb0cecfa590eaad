"""Finds the columns of a long table, which has a row for each reading."""

import re
from collections.abc import Mapping, Sequence

from upriver.decode.table.layout import Role
from upriver.decode.table.profile import Profile
from upriver.decode.table.time_names import Sample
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
    found = _by_name(roles, {part: key for part, key in named.items() if key})
    if {"channel", "value"} <= found.keys():
        return found
    is_wanted = known.channel_column or known.value_column
    if by_name_only:
        return {}

    # One column of numbers in several units cannot be one channel.
    of_units = [found["unit"]] if "unit" in found else [*filter(_OF_UNITS.search, roles)]
    counts = {
        key: len(set(filter(None, sample[key]))) for key in of_units if roles[key].holds == "text"
    }
    unit = max((key for key in counts if counts[key] > 1), key=counts.__getitem__, default=None)
    if not (unit or is_wanted):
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
            raise InputError(
                f"the table seems to have a row for each reading, but no clear {part} column",
                code="unclear_long_table",
                advice="say which with {choices}, or read each column as a channel with {wide}",
                setting=f"{part}_column",
                choices=(some or free)[:5],
            )
        found[part] = some[0]
    return found


def _by_name(roles: Mapping[str, Role], found: dict[str, str]) -> dict[str, str]:
    for part, names in _NAMES.items():
        if part in found:
            continue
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
        if options:
            found[part] = options[0]
    return found


def _settles(names: Sequence[str], units: Sequence[str]) -> bool:
    """Tells whether each name has just one unit."""
    pairs = {(name, unit) for name, unit in zip(names, units, strict=True) if unit}
    return len(pairs) == len(dict(pairs))
