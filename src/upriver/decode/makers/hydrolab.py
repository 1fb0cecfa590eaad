"""What a Hydrolab sonde prints to a terminal."""

import re

from upriver.decode.table.profile import Profile
from upriver.decode.table.text import TextTable


class HydrolabCapture(TextTable):
    """Reads a Hydrolab sonde's terminal capture, in which a line of its own gives each date."""

    signature = r"^ *Time\b.*\n+ *HHMMSS\b"
    date_line = r"Date \(MMDDYY\) *: *(?P<month>\d\d)(?P<day>\d\d)(?P<year>\d\d)"
    profile = Profile(time_format="%H%M%S")

    @classmethod
    def declared(cls, lines: list[str]) -> Profile:
        units = next((n for n, line in enumerate(lines, 1) if re.match(" *HHMMSS", line)), 2)
        return Profile(header_rows=[units - 1, units])
