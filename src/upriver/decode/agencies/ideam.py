"""The printed daily tables of Colombia's IDEAM: a page for each station, quantity and year."""

import re
from calendar import monthrange
from collections.abc import Iterator

from upriver.decode.agencies.readings import ListedReadings, Reading
from upriver.decode.lines import without_padding
from upriver.model.errors import InputError

_TITLE = re.compile(r"VALORES +(\S+) +(\w+) +DE +(\S.{0,60}?) *\((.{1,20})\)")
_SUBJECT = re.compile(r"ANO +([12]\d{3}) +ESTACION *: *(\d+)")
_MONTHS = re.compile(r"^ +DIA +ENERO .*", re.M)
_DAY = re.compile(r"^ {8,}(0[1-9]|[12]\d|3[01])\b.*", re.M)
_ORIGIN = re.compile(r"(?<= )(\d) : (\S.*)")
_WIDTH = 8  # of a value, before the place of its origin's code
_UNITS = {"m3/seg": "m³/s", "mms": "mm", "cms": "cm", "oc": "°C"}
_ORIGINS = {"REGISTRADOS": "", "DUDOSOS": "doubtful", "EST.": "estimated"}


class Ideam(ListedReadings):
    """Reads each page's days. Its monthly and yearly summaries are left out."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        start = without_padding(head[:4096])
        return b"NACIONAL AMBIENTAL" in start and b"DIARIOS" in start and b"ESTACION" in start

    def readings(self, text: str) -> Iterator[Reading]:
        titles = [*_TITLE.finditer(text)]
        ends = [*(title.start() for title in titles[1:]), len(text)]
        for title, end in zip(titles, ends, strict=False):
            yield from _page(title, text[title.end() : end])


def _page(title: re.Match[str], text: str) -> Iterator[Reading]:
    statistic, step, quantity, unit = title.groups()
    subject, months = _SUBJECT.search(text), _MONTHS.search(text)
    if step != "DIARIOS" or not (subject and months and months[0].count("*") == 12):
        raise InputError(f"only daily tables of one year are read, and {title[0]!r} is none")
    year, station = subject.groups()
    channel, unit = f"{quantity} {statistic}", _UNITS.get(unit.lower(), unit)
    origins = {code: words.split()[0] for code, words in _ORIGIN.findall(text)}
    state = "preliminary" * ("DATOS PRELIMINARES" in text)
    days = [(int(row[1]), row[0]) for row in _DAY.finditer(text, months.end())]
    for month, star in enumerate(re.finditer(r"\*", months[0]), 1):
        place, length = star.start(), monthrange(int(year), month)[1]
        for day, line in days:
            value, code = line[place - _WIDTH : place].strip(), line[place : place + 1].strip()
            if value and day <= length:
                origin = origins.get(code, code)
                qualifier = f"{_ORIGINS.get(origin, origin)} {state}".strip()
                yield Reading(
                    f"{year}-{month:02}-{day:02}", channel, value, unit, qualifier, station
                )
