"""Judges what a table's columns mean, from their names and a sample of their cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Literal

import polars as pl
from pydantic import BaseModel

from upriver.decode.qualifiers import looks_like_qartod, without_qualifiers
from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import Clock
from upriver.decode.table.find_clock import Sample, find_clock, hinted_order
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError, nearest
from upriver.model.meaning import Traits

_LONG_NAMES = {
    "channel": r"channel|variable|var|parameter|param|sensor|name|path|metric|measure(ment)?|"
    r"quantity|key|field|characteristic|tag",
    "value": r"values?|result|reading|val|observation|measurement|data ?_?value",
    "unit": r"units?|uom",
    "source": r"source",
    "depth": r"depth|height|z",
}
_ABOUT_THE_VALUE = re.compile(r"flag|reason|code|tests|quality|qc|qualifier|status", re.I)
_IDENTITY = re.compile(r"(device|serial|station|site|logger|node|sensor)[ _]?(id|name|number|no)?")


class Label(BaseModel):
    """A column's heading. `key` is unique in the table; `channel` need not be, given a source."""

    key: str
    channel: str
    unit: str | None = None
    serial: str | None = None
    source: str = ""
    skip: bool = False
    traits: Traits | None = None


class Role(BaseModel):
    """What a column's cells hold, and how its numbers are written."""

    # Text columns are mostly words; strings are never numbers, whatever they look like.
    holds: Literal["numbers", "text", "strings", "either"] = "either"
    decimal: str = "."
    unit_in_cells: str | None = None
    often_blank: bool = True
    looks_like_qartod: bool = False


class Shape(BaseModel):
    """What each of a table's columns is for."""

    clock: Clock
    roles: dict[str, Role]
    long: dict[str, str] = {}  # for a table with a row per reading: the column for each part
    device: str | None = None
    depth: str | None = None  # in a profile, the column that is part of each channel's name
    split_decimal: bool = False  # an unquoted decimal comma makes two cells of the last
    decimal: str = "."
    newest_first: bool = False

    def role(self, key: str) -> Role:
        return self.roles.get(key) or Role(decimal=self.decimal)

    def is_channel(self, key: str) -> bool:
        if self.long and _ABOUT_THE_VALUE.fullmatch(key):
            return False
        return key not in (*self.clock.parts.values(), *self.long.values(), self.device, self.depth)


def find_shape(
    sample: Sample,
    settings: FormatSettings,
    *,
    separator: str = ",",
    time_columns: Sequence[str] | None = None,
) -> Shape | None:
    """Returns a table's shape, or None if no column tells the time.

    The order of day and month is left to `settle_dates`.
    """
    clock = find_clock(sample, settings.time_column or time_columns)
    if clock is None:
        return None
    others = {
        key: without_qualifiers(cells)
        for key, cells in sample.items()
        if key not in clock.parts.values()
    }
    roles = {key: _role(cells, settings) for key, cells in others.items()}
    for key, role in roles.items():
        role.looks_like_qartod = looks_like_qartod(key, others[key])
    decimal = _settle_decimals(roles, others, settings, separator)
    shape = Shape(clock=clock, roles=roles, long=_long_columns(roles), decimal=decimal)
    if shape.long:
        roles[shape.long["value"]].holds = "either"
    if settings.device_column and settings.device_column not in others:
        name = settings.device_column
        raise InputError(f"there is no device column {name!r}{nearest(name, others)}")
    shape.device = settings.device_column
    shape.depth = shape.long.pop("depth", None) or _profile_depth(shape, sample)
    if shape.device is None:
        _refuse_mixed_devices(shape, sample)
    return shape


def settle_dates(
    shape: Shape,
    sample: Sample,
    settings: FormatSettings,
    hint: str,
    whole_column: Callable[[], Iterable[pl.Series]],
) -> bool:
    """Sets the order of days and months, and of rows. Returns whether that is final."""
    clock, settled = shape.clock, True
    if stamp := clock.parts.get("stamp"):
        cells = clock.stamps(pl.Series(sample[stamp], dtype=pl.String))
        orders = dates.possible_orders([cells])
        clock.order = settings.date_order or hinted_order(stamp, hint)
        if clock.order is None and len(orders) != 1 and dates.need_an_order(cells):
            orders, settled = dates.possible_orders(map(clock.stamps, whole_column())), False
        if clock.order is None and len(orders) > 1:
            raise dates.ambiguous_order(f"the dates in {stamp!r}", orders)
        if settings.date_order and len(orders) == 1 and clock.order not in orders:
            raise InputError(
                f"the dates in {stamp!r} do not fit the order {clock.order}, "
                f"but fit {next(iter(orders))}",
                code="wrong_date_order",
                advice="try {choices}",
                setting="date_order",
                choices=[*orders],
            )
        clock.order = settings.date_order or (
            next(iter(orders)) if len(orders) == 1 else clock.order
        )
    columns = {key: pl.Series(sample[key], dtype=pl.String) for key in clock.parts.values()}
    steps = clock.read(columns)[0].drop_nulls().diff()
    shape.newest_first = (steps < 0).sum() > (steps > 0).sum()
    return settled


def _role(cells: Sequence[str], settings: FormatSettings) -> Role:
    filled = [cell for cell in cells if cell]
    role = Role(often_blank=len(cells) - len(filled) >= max(2, len(cells) / 20))
    spread = filled[:: len(filled) // 60 + 1]
    said = [c for c in spread if c.casefold() not in numbers.MISSING_WORDS]
    said = [cell for cell in said if cell not in (settings.missing or ())]
    units = Counter(map(numbers.unit_beside, said))
    if len(units) == 1 or (len(units) == 2 and None in units):
        role.unit_in_cells = next(filter(None, units), None)
    numeric = sum(numbers.is_number(cell.removesuffix(role.unit_in_cells or "")) for cell in said)
    if filled:
        role.holds = "numbers" if 2 * numeric >= len(said) else "either" if numeric else "text"
    return role


def _settle_decimals(
    roles: dict[str, Role], sample: Sample, settings: FormatSettings, separator: str
) -> str:
    """Sets each column's decimal mark, and returns the table's usual one.

    A column's own cells decide, then the other columns', then the separator.
    """
    votes: dict[str, Counter[str]] = {}
    doubtful: dict[str, str] = {}
    for key, role in roles.items():
        votes[key] = Counter()
        marked = [cell for cell in sample[key] if "," in cell or "." in cell]
        for cell in marked[:: len(marked) // 60 + 1] if role.holds != "text" else ():
            cell = cell.removesuffix(role.unit_in_cells or "")
            marks = numbers.decimal_marks(cell)
            if "," not in cell and not re.fullmatch(r"[-+−]?[1-9]\d{0,2}(\.\d{3})+", cell):
                marks &= {"."}
            if len(marks) == 1:
                votes[key].update(marks)
            elif marks:
                doubtful[key] = cell
    overall = sum(votes.values(), Counter[str]()).most_common(1)
    comma = next((cell for cell in doubtful.values() if "," in cell), None)
    if comma and not (overall or settings.decimal) and separator not in ",;":
        raise InputError(
            f"{comma} is ambiguous",
            code="ambiguous_decimal",
            advice="say which with {choices}",
            setting="decimal",
            choices=[",", "."],
        )
    unproven = "." if separator == "," or doubtful else numbers.UNDECIDED
    usual = overall[0][0] if overall else "," if comma and separator == ";" else unproven
    for key, role in roles.items():
        own = votes[key].most_common(1)
        role.decimal = settings.decimal or (own[0][0] if own else usual)
    return settings.decimal or usual


def _long_columns(roles: dict[str, Role]) -> dict[str, str]:
    """Returns the column for each part of a reading, if the table has a row per reading."""
    found: dict[str, str] = {}
    for part, names in _LONG_NAMES.items():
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
    return found if {"channel", "value"} <= found.keys() else {}


def _profile_depth(shape: Shape, sample: Sample) -> str | None:
    """Returns the column of depths, if each time in a wide table has rows at several."""
    moments = list(zip(*(sample[key] for key in shape.clock.parts.values()), strict=True))
    for key in () if shape.long or len(set(moments)) > len(moments) / 2 else shape.roles:
        pairs = set(zip(moments, sample[key], strict=True))
        few = len(set(sample[key])) <= len(moments) / 2
        if re.match("depth|height", key, re.I) and few and len(pairs) == len(moments):
            return key
    return None


def _refuse_mixed_devices(shape: Shape, sample: Sample) -> None:
    identity = [*shape.clock.parts.values(), *shape.long.values(), *filter(None, [shape.depth])]
    identity = [key for key in identity if key != shape.long.get("value")]
    moments = list(zip(*(sample[key] for key in identity), strict=True))
    for key in filter(shape.is_channel, shape.roles):
        if _IDENTITY.fullmatch(key.lower()):
            names = [name for name in sample[key] if name]
            changes = sum(a != b for a, b in pairwise(names))
            overlap = len(set(zip(moments, sample[key], strict=True))) > len(set(moments))
            if changes and (overlap or changes > len(set(names))):
                listed = ", ".join(sorted(set(names))[:3])
                raise InputError(
                    f"the rows come from several devices ({listed})",
                    code="several_devices",
                    advice="keep them apart with {choices}",
                    setting="device_column",
                    choices=[key],
                )
