"""Reads a channel's rows in one unit, or as they were written with the unit of each."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from upriver.correct.baseline import flag_conflicts
from upriver.correct.conversion import UnitConversion
from upriver.correct.missing_codes import are_codes
from upriver.correct.step import Scope
from upriver.engine import levels
from upriver.engine.meaning.channels import Channel
from upriver.model import periods
from upriver.model.readings import Level
from upriver.model.rows import Rows
from upriver.model.spans import Span, within
from upriver.model.units import convert, convert_members, convert_numbers
from upriver.store import Store

if TYPE_CHECKING:
    from upriver.engine.snapshot import Snapshot


def read_in(
    snapshot: "Snapshot", channel: Channel, source: str, level: Level, span: Span, unit: str | None
) -> Rows:
    """Reads one source's rows in a unit. None is the channel's own at that level.

    A missing-value code among the readings has no unit, and stays as it is.
    """
    number, known = channel.tracks[source], channel.unit_of_numbers(level)
    if channel.is_mixed(level) and channel.units.is_converted:
        conversion = _conversion(channel, source, unit or known)
        samples = conversion.samples_of(snapshot.deliveries(number, span))
        written = samples.value.copy()
        conversion.apply(Scope(samples, slice(0, len(written)), 0, {}))
        np.copyto(samples.value, written, where=are_codes(samples.readings.replace(value=written)))
        flag_conflicts(samples)
        return samples.to_rows()
    rows = snapshot.rows(number, level, span)
    if not (unit and known and len(rows)):
        return rows
    if rows.has_text:
        texts = convert_members(pl.Series(rows.text.tolist(), dtype=pl.String), known, unit)
        rows = rows.replace(text=np.array(texts.to_list(), object))
    if channel.units.is_converted:
        value = convert_numbers(rows.value, known, unit)
        if level == "decoded":
            value = np.where(are_codes(rows), rows.value, value)
        return rows.replace(value=value)
    return rows.replace(value=convert(pl.Series(rows.value), known, unit).to_numpy())


def read_as_written(
    snapshot: "Snapshot", channel: Channel, source: str, span: Span
) -> tuple[Rows, list[str | None]]:
    """Reads the readings of a channel in several units, and returns the unit of each."""
    conversion = _conversion(channel, source, channel.decoded_unit)
    samples = conversion.samples_of(snapshot.deliveries(channel.tracks[source], span))
    flag_conflicts(samples)
    rows = samples.to_rows()
    units = np.full(len(rows), None)
    for unit, indices in conversion.units.split(rows):
        units[indices] = unit
    return rows, units.tolist()


def _conversion(channel: Channel, source: str, target: str | None) -> UnitConversion:
    tracks = channel.units.tracks
    readings = (tracks.get(source) or next(iter(tracks.values()))).readings
    return UnitConversion(units=readings, targets=periods.always(target))


def first_without_unit(
    store: Store, channel: Channel, level: Level, span: Span, as_of: int | None
) -> int | None:
    """Returns the time of a number outside the dated rules that alone give a channel its unit."""
    if channel.unit_at(level) != channel.decoded_unit:
        return None
    for source, units in channel.units.tracks.items():
        for part in within(units.unstated, span) if source in channel.tracks else ():
            for rows in levels.scan(store, channel.tracks[source], level, part, as_of):
                if len(numbered := rows.time[~np.isnan(rows.value)]):
                    return int(numbered[0])
    return None
