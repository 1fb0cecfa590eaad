"""Makers whose tables need no more than a signature and a profile."""

import re

from upriver.decode.table.profile import Profile
from upriver.decode.table.text import TextTable


class Ndbc(TextTable):
    """Reads the National Data Buoy Center's tables. Each column has its own run of nines."""

    signature = r"\A\W{0,4}YY(YY)? +MM +DD +hh\b"
    profile = Profile(
        timezone="UTC",
        missing={
            **dict.fromkeys(["WDIR", "WD", "MWD", "GDR", "ATMP", "WTMP", "DEWP"], (999,)),
            **dict.fromkeys(["WSPD", "GST", "WVHT", "DPD", "APD", "VIS", "TIDE"], (99,)),
            **dict.fromkeys(["PRES", "BAR", "GTIME"], (9999,)),
        },
    )


class Li8100(TextTable):
    """Reads a LI-COR LI-8100's records of type 1. Types 2 to 4 are a fit, a mean and a range."""

    signature = r"^Type\tEtime\tDate\t"
    profile = Profile(separator="\t", time_column=["Date"], keep_rows={"Type": ["1"]})


class HydrolabCapture(TextTable):
    """Reads a Hydrolab sonde's terminal capture, in which a line of its own gives each date."""

    signature = r"^ *Time\b.*\n+ *HHMMSS\b"
    date_line = r"Date \(MMDDYY\) *: *(?P<month>\d\d)(?P<day>\d\d)(?P<year>\d\d)"
    profile = Profile(time_format="%H%M%S")

    @classmethod
    def declared(cls, lines: list[str]) -> Profile:
        units = next((n for n, line in enumerate(lines, 1) if re.match(" *HHMMSS", line)), 2)
        return Profile(header_rows=[units - 1, units])
