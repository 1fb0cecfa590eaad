"""The steps that every reading goes through, with or without rules.

Values outside any rule's range are not stored but worked out on reading, so this is part of the
store's format: a change here needs a migration that first stores the old results.
"""

from typing import Literal

import numpy as np

from upriver.correct.samples import Samples, Selection, worst
from upriver.correct.step import Scope, Step
from upriver.model.notes import ReasonKind
from upriver.model.readings import Flag, Repeats

DEFAULT_MISSING = (-9999.0, -7999.0, -6999.0, -999.0, -999.9, -9999.9, -99999.0, -2147483648.0)


class MissingCodes(Step):
    """Blanks the numbers that a logger writes when it has no measurement."""

    kind: Literal["missing"] = "missing"
    codes: tuple[float, ...] = DEFAULT_MISSING

    @property
    def stage(self) -> str:
        return self.kind

    def apply(self, scope: Scope) -> Selection:
        samples = scope.samples
        lowest = np.fmin.reduce(samples.value[scope.rows])
        for code in (code for code in self.codes if code >= lowest):
            rows = scope.where(samples.value[scope.rows] == code)
            if self.codes is DEFAULT_MISSING:  # Another workspace has judged its values already.
                rows = rows[samples.readings.repeats[rows] != Repeats.REPLACED]
            samples.value[rows] = np.nan
            samples.add_reason(rows, f"missing-value code {code:.15g}", ReasonKind.MISSING_CODE)
        return slice(0)


def flag_conflicts(samples: Samples) -> None:
    """Flags as suspect all the readings that still disagree at one time."""
    if (samples.time[1:] > samples.time[:-1]).all() or samples.judged.all():
        return
    standing = np.flatnonzero(~samples.blanked)
    times = samples.time[standing]
    repeated = np.isin(times, times[1:][times[1:] == times[:-1]])
    rows = standing[repeated & ~samples.judged[standing] & ~samples.is_null()[standing]]
    samples.flag[rows] = worst(samples.flag[rows], np.full(len(rows), Flag.SUSPECT, np.int8))
    samples.add_reason(rows, "conflict", ReasonKind.CONFLICT)
