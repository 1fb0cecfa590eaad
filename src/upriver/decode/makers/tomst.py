"""TOMST's TMS soil sensors, thermologgers and dendrometers, whose files have no header."""

import re

from upriver.decode.makers.described import DescribedTable
from upriver.decode.table.profile import Profile
from upriver.model.meaning import Kind, Traits

_ROW = r"\d+;[\d.:/ -]{8,19};-?\d{1,2}(;-?\d{1,3}([.,]\d+)?){3};-?\d+;\d+;\d+(;\d*)?"
_ABSENT, _FAILED, _NO_SIGNAL = -200, -100, 65336


class Tomst(DescribedTable):
    """Reads the CSV of TOMST's Lolly program. Its times are UTC, whatever zone a row names."""

    signature = rf"\A\W{{0,3}}{_ROW}$"
    profile = Profile(
        separator=";",
        header_rows=[],
        first_row=1,
        time_column=["time"],
        timezone="UTC",
        ignore_column=["zone"],
        units={"T?": "°C"},
        missing={
            "T?": [_ABSENT, _FAILED],
            **dict.fromkeys(["moisture", "signal"], (_ABSENT, _NO_SIGNAL)),
        },
        traits=dict.fromkeys(["shake", "error"], Traits(Kind.STATE)),
    )

    @classmethod
    def declared(cls, lines: list[str]) -> Profile:
        rows = [line.split(";") for line in lines if re.fullmatch(_ROW, line)]
        # Only a TMS has a second thermometer. A dendrometer has its radius in the same column.
        is_tms = any(not row[4].startswith(str(_ABSENT)) for row in rows)
        names = ["#", "time", "zone", "T1", "T2", "T3", "moisture" if is_tms else "signal"]
        has_tenth = any(len(row) > 9 for row in rows)
        return Profile(
            columns=[*names, "shake", "error", *["#"] * has_tenth],
            decimal="," if any("," in cell for row in rows for cell in row) else None,
            date_order="dmy" if rows and re.match(r"\d\d?\.\d\d?\.\d{4}", rows[0][1]) else None,
        )
