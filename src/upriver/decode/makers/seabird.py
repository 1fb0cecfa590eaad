"""Sea-Bird's converted files (`.cnv`), whose times count from an origin that they leave unsaid."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from upriver.decode.decoder import Block, Output
from upriver.decode.table import dates
from upriver.decode.table.cells import Table
from upriver.decode.table.clock import Clock, origins
from upriver.decode.table.found import FoundTable, Row
from upriver.decode.table.labels import make_unique
from upriver.decode.table.layout import Header
from upriver.decode.table.locate import SURVEYED_LINES, check_width
from upriver.decode.table.profile import Profile
from upriver.decode.table.text import TextTable
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError

_BAD = "-9.990e-29"
_ORIGINS = {  # The best clock comes first.
    "timeK": "seconds since 2000-01-01",
    "timeJV2": "days since {new_year}",
    "timeS": "seconds since {start}",
    "timeJ": "days since {new_year}",
    "timeY": "seconds since 1970-01-01T00:00Z",
    "timeQ": "seconds since 2000-01-01T00:00Z",
    "timeM": "minutes since {start}",
    "timeH": "hours since {start}",
}


class SeaBird(TextTable):
    """Reads a `.cnv` file. It may join several casts, each with its own columns and origin."""

    signature = r"\A\* Sea-Bird"
    other_lines = "[*#]"

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        self._scans: int = (state or {}).get("scans", 0)  # since the header

    def state(self) -> Json:
        return super().state() | {"scans": self._scans}

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.lstrip(b"\xef\xbb\xbf").startswith(b"* Sea-Bird") and b"# name 0 =" in head

    @classmethod
    def tables(cls, lines: list[str], known: Profile) -> Iterator[tuple[FoundTable, Header]]:
        above, _, rest = "\n".join(lines).partition("*END*")
        body = rest.partition("\n")[2].partition("* Sea-Bird")[0]
        header, end = _header(above), above.count("\n") + 1
        numbered = enumerate(body.split("\n")[:SURVEYED_LINES], end + 1)
        lead = ["0"] * bool(header.about)
        rows = [Row(n, n, [*lead, *line.split()]) for n, line in numbered if line.strip()]
        if rows:
            yield FoundTable([Row(end, end, ["*END*"])], None, [], rows, " "), header

    def read_cells(
        self, table: Table, positions: pl.Series, columns: dict[str, pl.Series]
    ) -> Output:
        bad = {
            key: cells.replace(_BAD, "NaN")
            for key, cells in columns.items()
            if cells.dtype == pl.String
        }
        for output in table.read(positions, columns | bad):
            yield _without_year(output, table) if isinstance(output, Block) else output

    def _rows(self, text: str, first: int, *, more_may_follow: bool) -> Output:
        """Starts each row with its seconds since the first, if there is only an interval."""
        if text and self._header_now.about:
            interval, lines = float(self._header_now.about[0]), text.split("\n")
            for place in (place for place, line in enumerate(lines) if line.strip()):
                lines[place] = f"{self._scans * interval:.6f} {lines[place]}"
                self._scans += 1
            text = "\n".join(lines)
        return super()._rows(text, first, more_may_follow=more_may_follow)

    def _why_unfinished(self, line: str) -> str | None:
        return super()._why_unfinished("0 " * bool(self._header_now.about) + line)

    def _use(self, header: Header) -> None:
        keys = [label.key for label in make_unique(self.label(header))]
        origin = next(n for n, name in enumerate(header.names) if name in _ORIGINS)
        self._layout.shape.clock = Clock(parts={"since": keys[origin]})
        super()._use(header)

    def _take_heading(self, line: str) -> bool:
        if "*END*" in line:
            self._use(_header("\n".join(self._about)))
            self._about, self._scans = [], 0
        elif re.match("# (name|start_time|file_type|interval) ", line):
            self._about = [line] if line.startswith("# name 0 ") else [*self._about, line]
            check_width(len(self._about))
        return line.startswith(("*", "#"))


def _without_year(block: Block, table: Table) -> Block:
    """Leaves the year of Julian days to be counted, since they may start again at New Year."""
    [heading] = table.shape.clock.columns
    if not heading.startswith("timeJ"):
        return block
    new_year = origins(heading)[0][1] + times.DAY
    return replace(block, written=block.written - new_year, yearless="day_of_year", start=new_year)


def _header(above: str) -> Header:
    """Reads the lines above `*END*`. `about` has the seconds between rows that have no time."""
    if "# file_type = binary" in above:
        raise InputError("this .cnv is binary; convert it again with ASCII output")
    columns = re.findall(r"^# name \d+ = ([^:\n]+):[^\[\n]*(?:\[([^]\n]*)\])?", above, re.M)
    names = [name for name, _ in columns]
    units = [unit.rpartition(", ")[2] for _, unit in columns]  # as in `ITS-90, deg C`
    interval = re.findall(r"^# interval = seconds: ([0-9]{1,6}(?:\.[0-9]+)?)\s*$", above, re.M)[:1]
    if not _ORIGINS.keys().isdisjoint(names):
        interval = []
    elif interval and float(interval[0]):
        names, units = ["timeS", *names], ["", *units]
    if (clock := next((name for name in _ORIGINS if name in names), None)) is None:
        raise InputError("this .cnv has no time; convert it again with a time variable")
    origin = _ORIGINS[clock]
    units[names.index(clock)] = origin.format(**_start(above)) if "{" in origin else origin
    # The other clocks are left out, as row counters are.
    names = ["#" if name.startswith("time") and name != clock else name for name in names]
    return Header(names=names, units=units, about=interval)


def _start(header: str) -> dict[str, str]:
    """Returns the first scan's time, and the day before its 1 January, which is Julian day 1."""
    [(stamp, clock), *_] = re.findall(r"^# start_time = ([^\[\n]*)(.*)", header, re.M) or [("", "")]
    written = dates.read_stamps(pl.Series([stamp.strip()]), None, None)["written"][0]
    if written is None:
        raise InputError("this .cnv has no `start_time` that its times could count from")
    start = datetime(1970, 1, 1) + timedelta(microseconds=written // 1000)
    zone = "Z" if re.search("UTC|NMEA", clock) else ""
    return {"start": start.isoformat() + zone, "new_year": f"{start.year - 1}-12-31T00:00{zone}"}
