"""Vemco's Minilog temperature and depth loggers."""

import re

from upriver.decode.makers.described import DescribedTable
from upriver.decode.table.profile import UNKNOWN, Profile
from upriver.decode.table.time_names import stated_zone

_NAMES = r"^(?:\* )?Date\(([-ymd,/]+)\)[ ,]Time\([hms,:]+\),(.*)"
_SERIAL = re.compile(r"^(?:\* Serial Number=|Source Device: .*-)(\d+)", re.M)
_PARTS = {"y": "year", "m": "month", "d": "day"}


class Minilog(DescribedTable):
    """Reads a Minilog export. Its header's cells need not be those of its rows."""

    signature = _NAMES
    rows_are_whole = True

    @classmethod
    def declared(cls, lines: list[str]) -> Profile:
        found = ((n, re.match(_NAMES, line)) for n, line in enumerate(lines, 1))
        number, header = next(((n, match) for n, match in found if match), (0, None))
        if header is None:
            return UNKNOWN
        date, names = header[1], header[2].rstrip(", ").split(",")
        first = next(filter(None, lines[number:]), "")
        if "," in date:
            time = [*(_PARTS.get(part[:1], part) for part in date.split(",")), "hour", "minute"]
            time.append("second")
        else:
            time = [f"Date ({date})"] + ["Time"] * (":" not in first.partition(",")[0])
        above = "\n".join(lines[:number])
        serial, started = _SERIAL.search(above), re.search("^Minilog Initialized:.*", above, re.M)
        return Profile(
            separator=",",
            header_rows=[],
            first_row=number + 1,
            columns=[*time, *names],
            time_column=time,
            timezone=stated_zone(started[0]) if started else None,
            serial=serial[1] if serial else None,
        )
