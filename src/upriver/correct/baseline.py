"""The steps that every reading goes through, with or without rules.

Values outside any rule's range are not stored but worked out on reading, so this is part of the
store's format: a change here must not alter what earlier commits' readings give. Whatever depends
on a reading's neighbours is settled when it is stored, by `engine/streams/marking.py`.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from upriver.correct.missing_codes import DEFAULT_MISSING
from upriver.correct.samples import Booleans, Samples, Selection, worst
from upriver.correct.step import Scope, Step
from upriver.model.notes import Reason, ReasonKind
from upriver.model.readings import Flag, Repeats


def stated_codes(codes: Sequence[float]) -> Sequence[float]:
    """Returns the codes that someone has named, without the defaults that a list may start with."""
    count = len(DEFAULT_MISSING)
    return codes[count:] if tuple(codes[:count]) == DEFAULT_MISSING else codes


class MissingCodes(Step):
    """Blanks the numbers that a logger writes when it has no measurement.

    A default code is kept where the reading is marked as a measurement. A stated one never is.
    """

    kind: Literal["missing"] = "missing"
    codes: tuple[float, ...] = DEFAULT_MISSING

    @property
    def stage(self) -> str:
        return self.kind

    def apply(self, scope: Scope) -> Selection:
        samples, stated = scope.samples, stated_codes(self.codes)
        lowest = np.fmin.reduce(samples.value[scope.rows])
        for code in (code for code in self.codes if code >= lowest):
            rows = scope.where(samples.value[scope.rows] == code)
            if self.codes is DEFAULT_MISSING:  # Another workspace has judged its values already.
                rows = rows[samples.readings.repeats[rows] != Repeats.REPLACED]
            if code not in stated:
                rows = rows[~_are_marked(samples, rows, ReasonKind.MEASURED)]
            samples.value[rows] = np.nan
            samples.add_reason(rows, f"missing-value code {code:.15g}", ReasonKind.MISSING_CODE)
        _fail_overflows(scope)
        return slice(0)


def _are_marked(samples: Samples, rows: Selection, kind: ReasonKind) -> Booleans:
    mark = Reason(kind)
    return np.array([mark in note.reasons for note in samples.notes], np.bool_)[samples.note[rows]]


def _fail_overflows(scope: Scope) -> None:
    samples = scope.samples
    if not any(Reason(ReasonKind.OVERFLOW) in note.reasons for note in samples.notes):
        return
    is_marked = _are_marked(samples, scope.rows, ReasonKind.OVERFLOW)
    rows = scope.where(is_marked & ~np.isnan(samples.value[scope.rows]))
    rows = rows[samples.readings.repeats[rows] != Repeats.REPLACED]
    samples.flag[rows] = Flag.FAIL
    samples.add_reason(rows, "overflow", ReasonKind.OVERFLOW)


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
