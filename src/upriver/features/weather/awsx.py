"""The packets of DPS-Promatic's AWS-X weather stations, each of which names its station."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.decode.checksums import checksum
from upriver.decode.columns import Columns
from upriver.decode.decoder import Block, Column, Output
from upriver.decode.message_parts import (
    BadMessage,
    ReadingBatch,
    Value,
    decimal,
    mostly,
    rfc3339,
    with_words,
)
from upriver.decode.messages import MessageDecoder
from upriver.features.weather.stations import (
    AWSX_MISSING,
    AWSX_SPEEDS,
    AWSX_TRAITS,
    AWSX_UNITS,
    awsx_speed_unit,
)
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import ErrorDetails
from upriver.model.meaning import Traits
from upriver.model.readings import Track

_START = b"$DPTAW,"
_PACKET = re.compile(rb"(DPTAW,[^*]*)\*([0-9A-Fa-f]{2})")
_TEXT = "power_supply"


class _AwsxPacket(NamedTuple):
    position: int
    time: int
    values: list[Value]


class Awsx(MessageDecoder):
    """The decoder of $DPTAW packets.

    A live packet is dated by its arrival, as awsxd does, since stations' clocks can be years out.
    """

    ends_interval = True

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return mostly(head, lambda line: _START in line)

    @classmethod
    def traits(cls, channel: str) -> Traits | None:
        return AWSX_TRAITS.get(channel)

    @classmethod
    def assumption(cls, state: Json | None, settings: FormatSettings) -> ErrorDetails | None:
        if not awsx_speed_unit(settings).doubt:
            return None
        return ErrorDetails(
            "its speeds are taken to be in km/h, and are suspect until a `decode` rule gives "
            "their `wind_unit`"
        )

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        by_station = defaultdict[str, list[_AwsxPacket]](list)

        def read_one(
            batch: ReadingBatch, position: int, message: bytes, arrival: int | None
        ) -> None:
            date, clock, station, *cells = _fields(message)
            values = [*map(self._value, AWSX_UNITS, cells)]
            if arrival:
                tracks = (Track(station, channel) for channel in AWSX_UNITS)
                batch.rows += zip(repeat(position), repeat(arrival), tracks, values)
            else:
                time = rfc3339(f"{date.replace('/', '-')} {clock}")
                by_station[station].append(_AwsxPacket(position, time, values))

        doubt = awsx_speed_unit(self.settings).doubt
        live = ReadingBatch().read_each(read_one, messages, first, arrivals)
        yield from with_words(live, doubt, _are_speeds)
        yield from _blocks(by_station, doubt)

    def unit(self, channel: str) -> str | None:
        return AWSX_UNITS[channel]

    def _value(self, channel: str, cell: str) -> Value:
        if channel == _TEXT:
            return cell if cell.isalnum() else None
        number = decimal(cell)
        if number is None or number == AWSX_MISSING.get(channel):
            return None
        if channel in AWSX_SPEEDS:
            return round(number * awsx_speed_unit(self.settings).metres_a_second, 6)
        return number


def _fields(message: bytes) -> list[str]:
    """Checks a packet and returns its fields. A log may have put text before it."""
    if not (packet := _PACKET.match(message, message.find(_START) + 1)):
        raise BadMessage("not a whole $DPTAW packet")
    if checksum(packet[1]) != int(packet[2], 16):
        raise BadMessage("a wrong checksum")
    fields = [field.strip() for field in packet[1].decode("latin_1").split(",")]
    if len(fields) != len(AWSX_UNITS) + 5:
        raise BadMessage("not the 29 fields of a $DPTAW packet")
    return fields[1:-1]


def _are_speeds(readings: Columns) -> NDArray[np.bool_]:
    is_speed = np.array([track.channel in AWSX_SPEEDS for track in readings.tracks], np.bool_)
    return is_speed.take(readings.track)


def _blocks(by_station: dict[str, list[_AwsxPacket]], doubt: str) -> Iterator[Block]:
    """Yields a file's packets with the stations' own times, which a rule places in a zone."""
    for station, packets in by_station.items():
        positions, times, rows = zip(*packets, strict=True)
        columns = []
        for place, (channel, unit) in enumerate(AWSX_UNITS.items()):
            cells = [row[place] for row in rows]
            numbers = pl.Series(
                [None] * len(cells) if channel == _TEXT else cells, dtype=pl.Float64
            )
            text = pl.Series(cells, dtype=pl.String) if channel == _TEXT else None
            words = pl.Series([doubt] * len(cells)) if doubt and channel in AWSX_SPEEDS else None
            columns.append(Column(channel, numbers, text, position=place, unit=unit, words=words))
        written, position = pl.Series(times, dtype=pl.Int64), pl.Series(positions, dtype=pl.Int64)
        yield Block(written, position, columns, device=station or None, sequence=station)
