"""Sets a visit that someone typed against the record, to catch a wrong year, unit or number."""

import math
from functools import cache
from typing import cast

import numpy as np

from upriver.api.visits.sensors import sensors_of
from upriver.correct.grades import quantity_of, usgs_table
from upriver.correct.samples import Floats
from upriver.correct.visit import SINGLE_READINGS, VisitRule
from upriver.correct.visit_steps import unit_fault
from upriver.engine.meaning.channels import Channel
from upriver.engine.planning.visits import rivals_of
from upriver.engine.snapshot import Snapshot
from upriver.engine.validation.stacking import NeedsStack
from upriver.model.errors import InputError
from upriver.model.rows import Rows
from upriver.model.rules import Revision
from upriver.model.spans import Span
from upriver.model.times import DAY, format_time
from upriver.model.units import convert_numbers, converts, is_same_unit

_FAR_OFF = 30  # Centimetres for metres make a factor of 100, give or take what the water did.
_FAR_BELOW = 100  # Sea water is 35 times the usual standard of conductance.
_LEVEL_ERROR = 0.1  # in metres
_LOW_PERCENT = 20  # about the saturation of 2 mg/L of oxygen
_SCALES, _OTHER_SCALE = ("degC", "degF"), 10  # and the degrees by which those differ at least


def display_units(snapshot: Snapshot, channel: Channel) -> list[tuple[Span, str]]:
    """Lists when a channel's instruments read in a unit other than the channel's, and in which."""
    own = channel.unit
    return [
        (span, unit)
        for sensor, period in sensors_of(snapshot, channel)
        for span, meaning in snapshot.meanings(sensor, "decoded", period)
        if own and (unit := meaning.unit) and converts(unit, own) and not is_same_unit(unit, own)
    ]


class _Misreading(NeedsStack):
    """A reading looks like a slip. Only the person who was there can tell that it is true."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem, code="misreading", advice="if it is right, give {choices}")


class VisitChecker:
    """Checks any number of visits, and looks each of their channels up only once."""

    def __init__(self, snapshot: Snapshot, *, stack: bool = False) -> None:
        self._snapshot, self._stack = snapshot, stack
        self._channels = cache(lambda device: {it.name: it for it in snapshot.channels(device)})
        self._display_units = cache(
            lambda device, name: display_units(snapshot, self._channels(device)[name])
        )

    def check(self, visit: VisitRule) -> list[str]:
        """Raises if a visit's readings cannot be taken as they stand.

        With `stack`, what only looks like a slip is returned as a warning.
        """
        try:
            self._refuse_slips(visit)
        except _Misreading as doubt:
            if not self._stack:
                raise
            return [f"taken as given: {doubt.message.partition(';')[0]}"]
        return []

    def _refuse_slips(self, visit: VisitRule) -> None:
        if not (visit.has_readings and visit.device and visit.channel):
            return
        rules = self._snapshot.rules
        name = rules.current_name(visit.device, visit.channel[0])
        if (channel := self._channels(visit.device).get(name)) is None:
            return
        rivals = cast(list[Revision[VisitRule]], [*rules.numbered(rivals_of(rules, visit))])
        if any(_numbers(rival.rule) == _numbers(visit) for rival in rivals):
            return  # The record has been corrected by these very readings.
        start, stop = visit.span
        before = _usable(self._snapshot, channel, Span(start - DAY, stop))
        after = _usable(self._snapshot, channel, Span(start, stop + DAY))
        if start > self._snapshot.now() + DAY and not (len(before) or len(after)):
            raise InputError(f"the visit has readings, but {format_time(start)} is still to come")
        if unit_fault(visit.unit, channel.unit):
            return  # The rule is refused for that.
        if not visit.unit:
            # A visit is often entered before the logger's file is.
            record = before or after or _last_usable(self._snapshot, channel, start)
            self._refuse_other_unit(visit, channel, record, is_near=bool(before or after))
        _refuse_far_off(visit.in_unit(channel.unit), channel, before, after)

    def _refuse_other_unit(
        self, visit: VisitRule, channel: Channel, record: Rows, *, is_near: bool
    ) -> None:
        """Raises if readings that state no unit seem to be in another than their channel's."""
        in_water = visit.clean if visit.dirty is None else visit.dirty
        reading = max(visit.readings, default=None) if in_water is None else in_water
        if reading is None or not len(record):
            return
        start, own = visit.span.start, channel.unit or ""
        logged = float(record.value[np.abs(record.time - start).argmin()])
        shown = self._display_units(channel.device, channel.name)
        others = [unit for span, unit in shown if span.holds(start - 1)]
        if is_near and in_water is not None and abs(reading - logged) > _OTHER_SCALE:
            others += [unit for unit in _SCALES if _is_other_scale(reading, unit, logged, own)]
        for unit in others:
            if not is_same_unit(unit, own) and _fits_better(reading, unit, logged, own):
                raise _Misreading(
                    f"{reading:g} looks like {unit}, but {channel.name} is in {own} and was at "
                    f"{logged:.4g}; give the unit of these readings"
                )
        # A standard may lie far above the water, or be a blank.
        is_comparable = in_water is not None or _is_level(channel)
        is_low = max(visit.standards, default=0) > 0 and abs(reading) * _FAR_BELOW < abs(logged)
        if (is_comparable or is_low) and _is_off_record(reading, record, channel):
            raise _Misreading(
                f"the monitor read {reading:g}, but {channel.name} was at "
                f"{_amount(logged, channel)}; correct the number, or give the unit"
            )


def _refuse_far_off(visit: VisitRule, channel: Channel, before: Rows, after: Rows) -> None:
    """Raises if a reading, in its channel's unit, is far from the record or from its standard."""
    gauged = visit.readings if _is_level(channel) else ()
    sides = [(visit.dirty, before), (visit.clean, after), *((it, before) for it in gauged)]
    for reading, record in sides:
        if reading is not None and _is_off_record(reading, record, channel):
            logged = float(np.median(record.value))
            raise _Misreading(
                f"the monitor read {_amount(reading, channel)}, but {channel.name} was at "
                f"{_amount(logged, channel)}; correct the number or its unit"
            )
    standards = zip(visit.readings, visit.standards, strict=True)
    pairs = [*standards, (visit.reference_before, visit.reference_after)]
    if _is_near_zero(before, channel) and _is_near_zero(after, channel):
        pairs.append((visit.dirty, visit.clean))  # The record could not judge them.
    for one, other in pairs:
        if one and other and _is_far_off(one, np.array([other]), channel):
            raise _Misreading(
                f"{one:g} and {other:g} are too far apart to be of the same thing; correct them, "
                "or if a sensor had failed, leave its readings out and mask its values"
            )


def _is_off_record(reading: float, record: Rows, channel: Channel) -> bool:
    """Tells whether a reading is far from all that the logger recorded around it."""
    if not len(record) or _is_near_zero(record, channel):
        return False
    return _is_far_off(reading, record.value, channel)


def _is_near_zero(record: Rows, channel: Channel) -> bool:
    """Tells whether the water had so little of a quantity that no factor means anything.

    A sonde from anoxic or freezing water is checked in a bucket, where it reads many times more.
    """
    is_percent = bool(channel.unit and converts(channel.unit, "percent"))
    limit = _LOW_PERCENT if is_percent else _largest_error(channel)
    return bool(len(record) and np.abs(record.value).max() < limit)


def _largest_error(channel: Channel) -> float:
    """Returns the largest correction that USGS's table allows, or 0 if it gives none."""
    quantity = quantity_of(channel.name, channel.unit)
    table = usgs_table(quantity, channel.unit) if quantity else None
    return max(table.limits, default=0) if table else 0


def _is_other_scale(reading: float, scale: str, logged: float, unit: str) -> bool:
    """Tells whether a temperature would be that of the water, if it were in another scale."""
    if not (unit and converts(scale, unit)):
        return False
    converted = convert_numbers(np.array([reading]), scale, unit).item()
    return bool(abs(converted - logged) < _OTHER_SCALE / 2)


def _is_far_off(reading: float, known: Floats, channel: Channel) -> bool:
    """Tells whether a reading is many times larger or smaller than each of some known numbers."""
    quantity, sizes = quantity_of(channel.name, channel.unit), np.abs(known)
    if quantity == "turbidity" or not (reading and sizes.any()):  # Any stirring does that to it.
        return False
    if sizes.min() / _FAR_OFF < abs(reading) < sizes.max() * _FAR_OFF:
        return False
    # Near zero, a large factor is still a small difference.
    allowed = _largest_error(channel)
    if _is_level(channel):
        allowed = convert_numbers(np.array([_LEVEL_ERROR]), "m", channel.unit or "m").item()
    return bool(np.abs(known - reading).min() > allowed)


def _is_level(channel: Channel) -> bool:
    """Tells whether a channel is a length, whose standard is a gauge in the same water."""
    return bool(channel.unit and converts(channel.unit, "m"))


def _amount(number: float, channel: Channel) -> str:
    return f"{number:.4g} {channel.unit or ''}".strip()


def _numbers(visit: VisitRule) -> list[object]:
    return [getattr(visit, key) for key in (*SINGLE_READINGS, "standards", "readings", "unit")]


def _usable(snapshot: Snapshot, channel: Channel, span: Span) -> Rows:
    tracks = channel.tracks.values()
    return _numbers_in(Rows.concat([snapshot.rows(track, "corrected", span) for track in tracks]))


def _last_usable(snapshot: Snapshot, channel: Channel, time: int) -> Rows:
    return _numbers_in(Rows.concat([snapshot.latest_row(n, time) for n in channel.tracks.values()]))


def _numbers_in(rows: Rows) -> Rows:
    return rows[~np.isnan(rows.value) & ~rows.would_mislead()]


def _fits_better(reading: float, other: str, logged: float, unit: str) -> bool:
    """Tells whether a reading is nearer to a logged value if it is taken to be in another unit."""
    converted, zero = convert_numbers(np.array([reading, 0]), other, unit).tolist()
    if zero:  # Temperatures are near by their difference, and all else by their ratio.
        return bool(abs(converted - logged) < abs(reading - logged))
    if not (reading and logged):
        return False
    return abs(math.log(abs(converted / logged))) < abs(math.log(abs(reading / logged)))
