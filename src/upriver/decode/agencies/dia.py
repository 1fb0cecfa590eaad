"""DIA, the exchange format of Rijkswaterstaat's archive DONAR."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from upriver.decode.agencies.readings import ListedReadings, Reading
from upriver.decode.lines import without_padding
from upriver.model.errors import InputError

_STEPS = {"min": timedelta(minutes=1), "cs": timedelta(milliseconds=10)}
_NORMAL, _GAP = "0", "99"  # quality codes
_UNITS = {"DIMSLS": "", "oC": "°C", "graad": "°"}
_NOT_APPLICABLE = "NVT"


class Dia(ListedReadings):
    """Reads each series: its header, and after `[WRD]` its entries, with colons between them."""

    zone = "UTC+01:00"  # all year

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return without_padding(head[:32]).startswith(b"[IDT;*DIF*;A")

    def readings(self, text: str) -> Iterator[Reading]:
        header: dict[str, list[str]] = {}
        sections = re.split(r"^\[(?=W3H\]|RKS\]|IDT;)", text, flags=re.M)
        for section in sections:
            about, has_entries, entries = section.partition("[WRD]")
            # A further `[RKS]` continues the series before it.
            header = (header if section.startswith("RKS") else {}) | _fields(about)
            try:
                yield from _series(header, entries) if has_entries else ()
            except InputError:
                raise
            except (KeyError, IndexError, ValueError, OverflowError):
                raise InputError("a series' header is cut short, or its lines are amiss") from None


def _fields(text: str) -> dict[str, list[str]]:
    """Returns the fields of each line by its key. Those of a series' parts are as `MXP;1`."""
    lines = re.findall(r"^(MX[A-Z];\d+|[A-Z]{3});(.*)", text, re.M)
    return {key: rest.strip().split(";") for key, rest in lines}


def _series(header: dict[str, list[str]], text: str) -> Iterator[Reading]:
    entries = [entry.split(";") for entry in "".join(text.split()).split(":")[:-1]]
    channels, station = _channels(header), header["LOC"][0]
    if len(header["TYD"]) > 4:
        moments = _regular_times(header["TYD"], len(entries))
    else:
        moments = [_moment(*entry[:2]) for entry in entries]
        entries = [entry[2:] for entry in entries]
    for moment, cells in zip(moments, entries, strict=True):
        if len(cells) != len(channels):
            raise InputError(
                f"an entry of {station} has {len(cells)} values, and not {len(channels)}; "
                "series with a position for each value are not read"
            )
        code, time = _NORMAL, moment.isoformat(" ")
        for (channel, unit), cell in zip(channels, cells, strict=True):
            number, _, own = cell.partition("/")
            code = own or code  # One code may hold for the whole entry.
            value = "NaN" if code == _GAP else number.replace(",", ".")
            qualifier = "" if code in (_NORMAL, _GAP) else f"Q{code}"
            yield Reading(time, channel, value, unit, qualifier, station)


def _channels(header: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Returns each value's name and unit. The name has any reference, such as a datum."""
    parts = [key.partition(";")[2] for key in header if key.startswith("MXP;")]
    keys = [(f"MXP;{n}", f"MXH;{n}", f"MXE;{n}") for n in parts] or [("PAR", "HDH", "EHD")]
    channels = []
    for parameter, reference, unit in keys:
        words = [header[parameter][0], header.get(reference, [_NOT_APPLICABLE])[0]]
        name = "_".join(word for word in words if word != _NOT_APPLICABLE)
        channels.append((name, _UNITS.get(header[unit][1], header[unit][1])))
    return channels


def _regular_times(period: list[str], count: int) -> list[datetime]:
    first, last = _moment(*period[:2]), _moment(*period[2:4])
    step = int(period[4]) * _STEPS[period[5]]
    if first + (count - 1) * step != last:
        raise InputError(f"the {count:,} values from {first} do not end at {last}, as stated")
    return [first + n * step for n in range(count)]


def _moment(date: str, clock: str = "") -> datetime:
    return datetime.fromisoformat(f"{date}T{clock}")
