"""Finds a NetCDF file's time variables, and turns their counts into times."""

import math
import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

from upriver.decode.netcdf.library import Cells, Dataset, Variable, attribute
from upriver.model import times
from upriver.model.errors import InputError

_SINCE = re.compile(
    r"(?P<unit>\w+) +since +(?P<date>\d{1,4}-\d\d?-\d\d?)"
    r"([T ]+(?P<hour>\d\d?)(:(?P<minute>\d\d?)(:(?P<second>\d\d?(\.\d*)?))?)?)?"
    r" *(Z|UTC|GMT)? *((?P<sign>[-+ ])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?)?",
    re.I | re.A,
)
_LENGTHS = {
    "d|days?": times.DAY,
    "h|hrs?|hours?": times.HOUR,
    "mins?|minutes?": times.MINUTE,
    "s|secs?|seconds?": times.SECOND,
    "ms|msecs?|millisec(ond)?s?": 10**6,
    "us|microsec(ond)?s?": 10**3,
    "ns|nanosec(ond)?s?": 1,
}
_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


def time_variables(dataset: Dataset, chosen: Sequence[str]) -> list[Variable]:
    """Returns the variable that dates each set of dimensions."""
    everything = [*dataset.variables.values()]
    bounds = {attribute(variable, "bounds") for variable in everything}
    timed = [v for v in everything if " since " in attribute(v, "units") and v.name not in bounds]
    timed = [v for v in timed if v.ndim and (v.name in chosen or not chosen)]

    def merit(variable: Variable) -> tuple[bool, ...]:
        is_axis = (
            attribute(variable, "standard_name") == "time" or attribute(variable, "axis") == "T"
        )
        return variable.dimensions == (variable.name,), is_axis, variable.name.lower() == "time"

    best: dict[tuple[str, ...], Variable] = {}
    for variable in sorted(timed, key=merit, reverse=True):
        best.setdefault(variable.dimensions, variable)
    if not best:
        raise InputError("the NetCDF file has no time variable with units such as `days since ...`")
    # Other times, such as when each station was set up, are no axis.
    axes = [variable for variable in best.values() if any(merit(variable))]
    return axes or [*best.values()]


class Counts:
    """How a time variable counts. `zone` is that of its origin, which is UTC unless it says."""

    def __init__(self, variable: Variable) -> None:
        import cftime

        units, calendar = attribute(variable, "units"), attribute(variable, "calendar").lower()
        if calendar and calendar not in _REAL_CALENDARS:
            raise InputError(
                f"{variable.name} is in a model's calendar, {calendar}, and not in ours"
            )
        since = _SINCE.fullmatch(units)
        lengths = (n for unit, n in _LENGTHS.items() if re.fullmatch(unit, units.split()[0], re.I))
        if not since or not (length := next(lengths, 0)):
            raise InputError(f"cannot read the units of {variable.name}, {units[:80]!r}")
        self._length = length
        # Before 1582 the standard calendar is the Julian one, which cftime knows.
        days = cftime.date2num(
            datetime(1970, 1, 1), f"days since {since['date']}", calendar or "standard"
        )
        minutes = int(since["hour"] or 0) * 60 + int(since["minute"] or 0)
        of_day = minutes * times.MINUTE + round(float(since["second"] or 0) * times.SECOND)
        self._origin = of_day - int(days) * times.DAY
        offset = (int(since["hours"] or 0) * 60 + int(since["minutes"] or 0)) * times.MINUTE
        self.zone = times.zone_name(times.offset_name(-offset if since["sign"] == "-" else offset))

    def written(self, cells: Cells) -> pl.Series:
        """Returns the times as written, and null where there is none."""
        counts, length = np.ma.getdata(cells), self._length
        earliest, latest = ((end - self._origin) / length for end in (times.EARLIEST, times.LATEST))
        is_time = ~np.ma.getmaskarray(cells) & (counts > earliest) & (counts < latest)
        # Counted from 1970 instead, they fit in 64 bits however early the origin is.
        shift, rest = divmod(self._origin, length)
        counts = np.where(is_time, counts, 0)
        whole = (np.floor(counts) if counts.dtype.kind == "f" else counts).astype(np.int64)
        written = (whole + shift) * length + rest
        if counts.dtype.kind == "f":
            # Digits beyond the precision of a float would turn 12:00 into 11:59:59.999997.
            blur = 2 * float(np.spacing(np.abs(counts).max(initial=1))) * length
            step = min(10 ** math.ceil(math.log10(max(blur, 10**3))), times.SECOND)
            written += np.rint((counts - whole) * length / step).astype(np.int64) * step
        return pl.Series(written).set(pl.Series(~is_time), None)
