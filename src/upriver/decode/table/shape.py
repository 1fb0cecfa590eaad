"""Infers what a table's columns are for, wherever that is not known already."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from upriver.decode.identities import IDENTIFIER
from upriver.decode.qualifiers import looks_like_qartod, without_qualifiers
from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import Clock
from upriver.decode.table.continuity import continuous_order
from upriver.decode.table.crosstabs import find_crosstab
from upriver.decode.table.decimals import WholeColumns, settle_decimals
from upriver.decode.table.declared import SILENT, StatedTimes
from upriver.decode.table.found import is_digits, looks_like_units
from upriver.decode.table.layout import Role, Shape
from upriver.decode.table.long_tables import ABOUT_THE_VALUE, long_columns
from upriver.decode.table.other_times import attested_order, earlier_century, first_short_year
from upriver.decode.table.profile import Profile
from upriver.decode.table.questions import refuse_mixed_devices, refuse_rounds
from upriver.decode.table.time_names import Sample, hinted_order
from upriver.decode.table.unit_words import is_unit
from upriver.model import times
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError, nearest
from upriver.model.rules import matches

_MARKS = ("e", "E", "s", "A", "P")  # estimated, suspect, accumulated or approved, provisional
_OF_UNITS = re.compile(r"((?P<owner>.+)[ _])?(units?|einheit|unité|unidad)( \(\d+\))?", re.I)
_POSITION = re.compile(r"(?<![a-z])(lat|lon|long|lng|latitude|longitude)(?![a-z])", re.I)
_OF_CODES = re.compile(r"code|c[oó]digo|indicati(f|vo)|call ?sign", re.I)
_PADDED_ID, _FEWEST_SAME_IDS = re.compile(r"(?=\d{4})0+[1-9]\d*[A-Z]"), 20
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_MONTH_AND_NUMBER = re.compile(r"([^\W\d]+)\.?[- ./]\d{1,4}|\d\d?(?:\. |[- ./])([^\W\d]+)\.?")
_LABEL = re.compile(r"[^\W\d][^:=]{0,30}(=|:(?= )|:(?=-?\d+\.\d))")


def find_shape(
    clock: Clock,
    sample: Sample,
    whole_columns: WholeColumns,
    known: Profile,
    settings: FormatSettings,
    *,
    separator: str = ",",
    time_unit: str = "",
    stated: StatedTimes = SILENT,
    is_thorough: bool,
) -> tuple[Shape, bool]:
    """Returns a table's shape, and whether it holds however the table goes on.

    `time_unit` is what the header has below the time's name, and `stated` what the lines above
    say of the times.
    """
    _refuse_unknown_columns(known, sample, ["device_column", "channel_column", "value_column"])
    _refuse_unknown_columns(known, sample, ["unit_column", "ignore_column", "keep_rows"])
    ignored = [key for key in sample if known.ignore_column and matches(known.ignore_column, key)]
    taken = {*clock.columns, *ignored, *known.keep_rows}
    plain = {key: without_qualifiers(cells) for key, cells in sample.items() if key not in taken}
    labels = {} if settings.is_unchecked else _labels_in_cells(plain)
    for key, label in labels.items():
        plain[key] = [cell.removeprefix(label).lstrip() for cell in plain[key]]
    roles = {key: _role(cells, settings) for key, cells in plain.items()}
    for key, role in roles.items():
        if (
            role.unit_in_cells
            and _are_ids(key, plain[key], role.unit_in_cells)
            and not settings.is_unchecked
        ):
            role.holds, role.unit_in_cells = "text", None
        role.label_in_cells = labels.get(key)
        role.looks_like_qartod = looks_like_qartod(key, plain[key])
    undivided = {key: role for key, role in roles.items() if key != known.device_column}
    is_left_wide = settings.is_unchecked and not (known.channel_column or known.value_column)
    shape = Shape(
        clock=clock,
        roles=roles,
        long=long_columns(undivided, sample, known, by_name_only=is_left_wide),
        device=known.device_column,
        origins=dict(known.origins),
        ignore_column=ignored,
        keep_rows={key: [*cells] for key, cells in known.keep_rows.items()},
        units=dict(known.units),
        missing={key: [*codes] for key, codes in known.missing.items()},
        multipliers=dict(known.multipliers),
        offsets=dict(known.offsets),
        traits=dict(known.traits),
        serial=known.serial,
    )
    if shape.long:
        roles[shape.long["value"]].holds = "either"
        shape.about_the_value = [*filter(ABOUT_THE_VALUE.fullmatch, roles)]
        shape.origins["wide"] = known.origins.get("channel_column", "inferred")
    shape.depth = shape.long.pop("depth", None) or _profile_depth(shape, sample)
    if known.wide and known.channel_column:
        shape.depth = known.channel_column
    refuse_mixed_devices(shape, sample, settings)

    if known.decimal:
        shape.decimal = known.decimal
        for role in roles.values():
            role.decimal = known.decimal
    else:
        settle_decimals(
            shape, plain, whole_columns, separator=separator, is_thorough=is_thorough,
            may_ask=not settings.is_unchecked,
        )  # fmt: skip
    stamp = clock.parts.get("stamp", "")
    example = "" if settings.is_unchecked else next(filter(None, sample.get(stamp, ())), "")
    if not known.date_order and (hint := hinted_order(f"{stamp} {time_unit}", example)):
        known = replace(known, date_order=hint, origins={"date_order": "declared"})
    is_settled = _settle_order(shape, sample, whole_columns, known, settings, stated)
    if not settings.is_unchecked:
        start = stated.start if known.start is None else known.start
        clock.first_year = first_short_year(clock, sample, start)
        if clock.first_year == dates.FIRST_SHORT_YEAR:
            clock.first_year = earlier_century(clock, sample, whole_columns) or clock.first_year
        _sign_hemispheres(shape)
        _rejoin_units(shape, sample)
        shape.unit_columns = _unit_columns(shape, sample)

    columns = {key: pl.Series(sample[key], dtype=pl.String) for key in clock.columns}
    written = clock.read(columns)[0]
    if not (settings.accepts("shared_times") or settings.wide):
        refuse_rounds(shape, sample, written)
    written = written.drop_nulls()
    steps = written.diff()
    shape.newest_first = (steps < 0).sum() > (steps > 0).sum()
    if not (settings.is_unchecked or clock.needs_start):
        clock.midnight_ends_day = _midnight_ends_day(written)
    is_wide = known.wide and not known.channel_column
    if not (is_wide or shape.long or clock.needs_start or settings.is_unchecked):
        keys = [*filter(shape.is_channel, roles)]
        shape.crosstab = find_crosstab(keys, written, known.start, lacks_month=clock.lacks_month)
    if not shape.long:
        unfolded = shape.crosstab.columns if shape.crosstab else {}
        names = [*(key for key in sample if key not in unfolded), *dict(unfolded.values())]
        _refuse_unknown_columns(known, names, ["units", "multipliers"])
    return shape, is_settled


def _refuse_unknown_columns(known: Profile, keys: Collection[str], parts: Sequence[str]) -> None:
    """Raises if a setting names a column that the table lacks. A profile may, for most parts."""
    for part in parts:
        value = getattr(known, part) or []
        is_needed = known.is_given(part) or part not in ("ignore_column", "units", "multipliers")
        for name in ([value] if isinstance(value, str) else value) if is_needed else ():
            if not any(matches([name], key) for key in keys):
                kind = part.replace("_", " ") if isinstance(value, str) else "column"
                raise InputError(f"there is no {kind} {name!r}{nearest(name, keys)}")


def _settle_order(
    shape: Shape,
    sample: Sample,
    whole_columns: WholeColumns,
    known: Profile,
    settings: FormatSettings,
    stated: StatedTimes,
) -> bool:
    """Sets the order of day, month and year. Returns whether later rows cannot change it."""
    clock = shape.clock
    if not (stamp := clock.parts.get("stamp")):
        return True
    cells = clock.stamps(pl.Series(sample[stamp], dtype=pl.String))
    if not dates.need_an_order(cells):
        clock.order = known.date_order
        return True
    fitting = dates.fitting_orders([cells])
    if known.date_order and (not fitting or known.date_order in fitting):
        clock.order, shape.origins["date_order"] = known.date_order, known.origins["date_order"]
        return True
    if known.is_given("date_order"):
        raise InputError(
            f"the dates in {stamp!r} do not fit the order {known.date_order}, "
            f"but fit {' or '.join(fitting)}",
            code="wrong_date_order",
            advice="try {choices}",
            setting="date_order",
            choices=[*fitting],
        )
    shape.origins.pop("date_order", None)
    possible = partial(dates.possible_orders, may_guess=settings.is_unchecked, needs_evidence=True)
    orders = possible([cells])
    # One date alone cannot show which of its fields is the day.
    is_settled = len(fitting) == 1 or (len(orders) == 1 and dates.are_several(cells))
    if not is_settled:
        column = (clock.stamps(part[stamp]) for part in whole_columns([stamp]) if stamp in part)
        orders = possible(column)
    if len(orders) > 1 and (attested := attested_order(clock, orders, sample, stated)):
        clock.order, shape.origins["date_order"] = attested, "declared"
        return True
    if len(orders) > 1 and (continuous := continuous_order(clock, orders, whole_columns)):
        clock.order = continuous
        return False
    if len(orders) > 1:
        raise dates.ambiguous_order(f"the dates in {stamp!r}", orders)
    clock.order = next(iter(orders), None)
    return is_settled


def _unit_columns(shape: Shape, sample: Sample) -> dict[str, str]:
    """Returns the column with each row's unit, for the columns of numbers that have one."""
    keys, found = [*shape.roles], dict[str, str]()
    value = shape.long.get("value")
    numeric = [key for key in keys if shape.roles[key].holds == "numbers" and shape.is_channel(key)]
    measured = [*numeric, *filter(None, [value])]
    for place, key in enumerate(keys):
        named = _OF_UNITS.fullmatch(key) if key != shape.long.get("unit") else None
        cells = [*{*sample[key]} - {""}] if named else []
        are_units = looks_like_units(cells, is_below_names=True) or all(map(is_unit, cells))
        if named and cells and are_units:
            is_lone = len(measured) == 1 and not named["owner"]
            neighbour = measured[0] if is_lone else keys[max(place - 1, 0)]
            if (owner := named["owner"] if named["owner"] in sample else neighbour) in measured:
                found.setdefault(owner, key)
    if value in found:
        shape.long.setdefault("unit", found.pop(value))
    return found


def _rejoin_units(shape: Shape, sample: Sample) -> None:
    """Gives a name the unit that a separator has cut from it, as in `flow,(cfs)`."""
    for name, following in pairwise(sample):
        if following[:1] in ("(", "[") and name in shape.roles and "(" not in name:
            unit, has_numbers = following.strip("()[]"), any(map(is_digits, sample[following]))
            if looks_like_units([unit], is_below_names=True) and not has_numbers:
                shape.units.setdefault(name, unit)


def _sign_hemispheres(shape: Shape) -> None:
    """Reads positions such as `33.9S` as degrees, which are negative to the south and west."""
    for key, role in shape.roles.items():
        if role.unit_in_cells in ("N", "E", "S", "W") and _POSITION.search(key):
            shape.units.setdefault(key, "°")
            if role.unit_in_cells in ("S", "W"):
                shape.multipliers.setdefault(key, -1)


def _midnight_ends_day(written: pl.Series) -> bool:
    """Tells whether 00:00 stands for 24:00: it always follows the other rows of its date."""
    moments = written.to_numpy()
    is_midnight, steps = moments[1:] % times.DAY == 0, np.diff(moments)
    if len(moments) < 4 or moments[0] % times.DAY == 0 or not is_midnight.any():
        return False
    ends_its_day = (steps > -times.DAY) & (steps <= -12 * times.HOUR)
    starts_next_day = steps[1:][is_midnight[:-1]] > times.DAY
    is_in_order = (steps[~is_midnight] >= 0).all() and starts_next_day.all()
    return bool(ends_its_day[is_midnight].all() and is_in_order)


def _labels_in_cells(sample: Sample) -> dict[str, str]:
    """Returns the words that start all cells of a column, before a number: `Temp: 21.5`."""
    labels = {}
    for key, cells in sample.items():
        if match := _LABEL.match(next(filter(None, cells), "")):
            rests = [cell.removeprefix(match[0]).lstrip() for cell in cells[:60] if cell]
            are_numbers = [numbers.is_number(rest) or numbers.unit_beside(rest) for rest in rests]
            if 10 * sum(map(bool, are_numbers)) >= 9 * len(rests) and not IDENTIFIER.search(key):
                labels[key] = match[0]
    return labels


def _are_ids(key: str, cells: Sequence[str], unit: str) -> bool:
    """Tells an id such as `1111X` from a number with its unit."""
    if len(cells) >= _FEWEST_SAME_IDS and len(set(cells)) == 1 and _PADDED_ID.fullmatch(cells[0]):
        return True
    is_named = IDENTIFIER.search(key) or _OF_CODES.fullmatch(key)
    is_code = not (is_unit(unit) or _POSITION.search(key))
    return bool(is_named or is_code) and all(cell.isalnum() for cell in cells if cell)


def _role(cells: Sequence[str], settings: FormatSettings) -> Role:
    filled = [cell for cell in cells if cell]
    role = Role(often_blank=len(cells) - len(filled) >= max(2, len(cells) / 20))
    spread = filled[:: len(filled) // 60 + 1]
    said = [c for c in spread if c.casefold() not in numbers.MISSING_WORDS]
    said = [numbers.without_time(cell) for cell in said if cell not in (settings.missing or ())]
    units = Counter(map(numbers.unit_beside, said))
    if len(units) == 1 or (len(units) == 2 and None in units):
        role.unit_in_cells = next(filter(None, units), None)
    if (unit := role.unit_in_cells) and not settings.is_unchecked:
        # Among plain numbers, `12k` is a bad cell. Only a zero often goes without its unit.
        plain = sum(numbers.is_number(cell) and bool(re.search("[1-9]", cell)) for cell in said)
        is_name = unit.isalpha() and len(unit) > 3 and all(c[: -len(unit)].isdigit() for c in said)
        if plain >= units[unit] and unit in _MARKS:
            role.unit_in_cells, role.mark_in_cells = None, unit
        elif (plain and (units[unit] == 1 or unit == "k")) or (is_name and unit.isupper()):
            role.unit_in_cells = None
    ending = role.unit_in_cells or role.mark_in_cells or ""
    numeric = sum(numbers.is_number(cell.removesuffix(ending)) for cell in said)
    is_mixed = 0 < numeric < len(said) and not settings.is_unchecked
    if is_mixed and any(map(_FRACTION.fullmatch, said)):
        numeric += sum(map(_is_number_as_date, said))  # so that they are reported as lost
    if filled:
        role.holds = "numbers" if 2 * numeric >= len(said) else "either" if numeric else "text"
    return role


def _is_number_as_date(cell: str) -> bool:
    """Tells whether a cell may be a number that a spreadsheet took for a date: 5.60 as `Mai 60`."""
    if match := _MONTH_AND_NUMBER.fullmatch(cell):
        return dates.month_number(match[1] or match[2]) is not None
    return ":" not in cell.replace("00:00:00", "") and dates.is_date(cell)


def _profile_depth(shape: Shape, sample: Sample) -> str | None:
    """Returns the column of depths, if each time in a wide table has rows at several."""
    moments = list(zip(*(sample[key] for key in shape.clock.columns), strict=True))
    for key in () if shape.long or len(set(moments)) > len(moments) / 2 else shape.roles:
        pairs = set(zip(moments, sample[key], strict=True))
        few = len(set(sample[key])) <= len(moments) / 2
        if (
            re.match("dept?h|height|tiefe|profond|profund", key, re.I)
            and few
            and len(pairs) == len(moments)
        ):
            return key
    return None
