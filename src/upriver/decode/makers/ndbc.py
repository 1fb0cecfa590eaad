"""The National Data Buoy Center's tables, historical and realtime."""

import re
from collections.abc import Iterator
from dataclasses import replace

from upriver.decode.table import locate
from upriver.decode.table.found import FoundTable
from upriver.decode.table.layout import Header, Label, Shape
from upriver.decode.table.profile import Profile, all_for
from upriver.decode.table.text import TextTable
from upriver.model.errors import InputError
from upriver.model.meaning import Kind, Traits

# Historical files fill a missing value's width with nines. A column has those runs as its codes
# that it cannot measure: 99° and 999.0 hPa are readings.
_ANY_NINES, _FROM_999, _FROM_9999 = (99, 999, 9999), (999, 9999), (9999,)
# Names, their codes, and their unit in files before 2007, which state none.
_COLUMNS = (
    ("WDIR WD DIR MWD GDR DIR??", _FROM_999, "degT"),
    ("WSPD SPD GST GSP WSPD10 WSPD20", _ANY_NINES, "m/s"),
    ("WVHT SwH WWH", _ANY_NINES, "m"),
    ("DPD APD SwP WWP", _ANY_NINES, "sec"),
    ("ATMP WTMP DEWP OTMP CHILL HEAT", _ANY_NINES, "degC"),
    ("PRES BAR", _FROM_9999, "hPa"),
    ("TIDE", _ANY_NINES, "ft"),
    ("VIS PTDY COND SAL O2PPM PH ICE GMN", _ANY_NINES, None),
    ("SPD?? O2%", _FROM_999, None),
    ("GTIME PTIME WTIME SRAD? SWRAD LWRAD HEIGHT", _FROM_9999, None),
)
_UNITS = {name: unit for names, _, unit in _COLUMNS for name in names.split()}
_FREQUENCY = re.compile(r"\d?\.\d+")


class Ndbc(TextTable):
    """Reads NDBC's tables. Realtime files write `MM` for a missing value, and others nines."""

    signature = r"\A\W{0,4}YY(YY)? +MM +DD +hh\b"
    profile = Profile(
        timezone="UTC",
        missing={
            **{name: codes for names, codes, _ in _COLUMNS for name in names.split()},
            "* Hz": (999,),
        },
        traits={
            **dict.fromkeys(["GST", "GSP"], Traits(Kind.MAXIMUM)),
            **dict.fromkeys(["GTIME", "PTIME", "WTIME", "GMN"], Traits(Kind.STATE)),
        },
    )

    @classmethod
    def tables(cls, lines: list[str], known: Profile) -> Iterator[tuple[FoundTable, Header | None]]:
        if "(freq_1)" in lines[0]:
            raise InputError(
                "NDBC's realtime spectra are not read, since each row has frequencies of its own; "
                "the historical files of the same spectra are"
            )
        if "DEP01" not in lines[0] or known.header_rows is not None:
            yield from super().tables(lines, known)
            return
        # A current profiler's header names more bins than its rows have.
        names, units = (line.lstrip("#").split() for line in [*lines, ""][:2])
        for found in locate.tables(lines, replace(known, header_rows=[1, 2])):
            width = max(len(row.cells) for row in found.data)
            yield found, Header(names=names[:width], units=units[:width], lines=[1, 2])

    @classmethod
    def adjust(cls, shape: Shape, found: FoundTable, lines: list[str]) -> None:
        """Lets a current profiler's row end after the last bin that it reached."""
        for role in shape.roles.values() if "DEP01" in shape.roles else ():
            role.often_blank = True

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        labels = super().label(header)
        for label in labels:
            if _FREQUENCY.fullmatch(label.key):
                label.key = label.channel = f"{float(label.key):g} Hz"
            elif not header.units:
                label.unit = next(iter(all_for(label.key, _UNITS)), None)
        return labels
