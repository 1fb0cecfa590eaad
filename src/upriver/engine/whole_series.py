"""Settles the checks that judge a whole series, so that a new row need not recompute it.

Such a check gives every row one verdict. That is stored with the track's plan, beside a tally of
all but the newest values. While the verdict stays, the check acts like one that judges each row.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from upriver.correct.checks.variation import AttenuatedSignal, Tally, judges_whole_series
from upriver.correct.order import Order
from upriver.correct.plan import Use
from upriver.correct.samples import Floats, Samples, Times
from upriver.engine import levels
from upriver.engine.evaluation import Evaluation
from upriver.engine.planning.planner import Planner
from upriver.model.readings import Flag, Track
from upriver.model.spans import ALWAYS, BEGINNING, Span, instant
from upriver.store import Store
from upriver.store.plans import TALLY, Interval

UNTALLIED_ROWS = 256  # About this many are read again each time, so that one may come late.


class _Known(NamedTuple):
    """Each check's verdict, and its tally of the values before a time. Keys name the checks."""

    verdicts: dict[str, int]
    tallies: dict[str, Tally]
    until: int


_UNKNOWN = _Known({}, {}, BEGINNING)


class WholeSeries:
    """The checks on one track that judge its whole series, during one commit."""

    def __init__(self, store: Store, planner: Planner, track: Track, commit: int) -> None:
        self._store, self._planner, self._track, self._commit = store, planner, track, commit
        self._number = store.catalog.track_id(track)
        self._checks = {
            f"{entry.id}.{entry.revision}": (entry, entry.rule)
            for entry in planner.rulebook.for_track(track, only=judges_whole_series)
            if isinstance(entry.rule, AttenuatedSignal)
        }

    def settle(self, dirty: list[Span]) -> tuple[Evaluation, list[Span]]:
        """Returns how to compute the track after a change, and where a verdict is now another."""
        before = self._take_known()
        families = self._planner.rulebook.families_of(self._track)
        # In another order a check would see other values.
        has_orders = any(isinstance(family.example, Order) for family in families)
        now = None if has_orders else self._judge(before, dirty[0])
        stored = Interval(self._number, TALLY + json.dumps(now or _UNKNOWN), ALWAYS)
        self._store.plans.change([], [stored], self._commit)
        if not now:
            return Evaluation(self._store, self._track, self._planner), []
        changed = (key for key in self._checks if now.verdicts[key] != before.verdicts.get(key))
        return self._evaluation(now.verdicts), [self._checks[key][1].span for key in changed]

    def _take_known(self) -> _Known:
        plans = self._store.plans
        steps = plans.named(self._track.device, TALLY).get(self._number, {})
        plans.change([Interval(self._number, step, ALWAYS) for step in steps], [], self._commit)
        if not steps:
            return _UNKNOWN
        verdicts, tallies, until = json.loads(next(iter(steps)).removeprefix(TALLY))
        return _Known(verdicts, {key: Tally(*fields) for key, fields in tallies.items()}, until)

    def _judge(self, before: _Known, first_change: Span) -> _Known | None:
        """Works out the verdicts. Returns None if one is too close to call from tallies."""
        verdicts = {key: before.verdicts.get(key, Flag.GOOD.value) for key in self._checks}
        nothing = _Known(verdicts, dict.fromkeys(self._checks, Tally()), BEGINNING)
        is_valid = before.tallies.keys() == self._checks.keys()
        is_valid = (
            is_valid and self._evaluation(verdicts).affected_by(first_change).start >= before.until
        )
        now = self._tally(before if is_valid else nothing)
        # One check's flags can change the values that the next one sees, as through a counter.
        while now and len(self._checks) > 1 and now.verdicts != verdicts:
            verdicts = now.verdicts
            now = self._tally(nothing._replace(verdicts=verdicts))
        return now

    def _tally(self, known: _Known) -> _Known | None:
        """Goes through the values that are not tallied yet."""
        evaluation, tallies, until = self._evaluation(known.verdicts), known.tallies, known.until
        newest = {key: (np.empty(0, np.int64), np.empty(0)) for key in self._checks}
        for window in list(levels.windows(self._store, evaluation.sized_by(), Span(until))):
            seen = self._seen_by_checks(evaluation, window)
            if any(len(time) for time, _ in seen.values()):
                tallies, until, newest = _added(tallies, newest, window.start), window.start, seen

        verdicts = {}
        for key, (_, check) in self._checks.items():
            if (verdict := check.verdict_on(tallies[key].plus(newest[key][1]))) is None:
                return None
            verdicts[key] = verdict
        time = max((time for time, _ in newest.values()), key=len)
        if len(time) > 2 * UNTALLIED_ROWS:
            next_row_reaches = evaluation.affected_by(instant(int(time[-1]))).start
            until = max(until, min(int(time[-UNTALLIED_ROWS]), next_row_reaches))
        return _Known(verdicts, _added(tallies, newest, until), until)

    def _seen_by_checks(
        self, evaluation: Evaluation, span: Span
    ) -> dict[str, tuple[Times, Floats]]:
        seen = {}

        def observe(use: Use | None, samples: Samples, _: object) -> None:
            if use and use.key in self._checks:
                rows = samples.rows_in(span)
                seen[use.key] = samples.time[rows], samples.value[rows].copy()

        evaluation.values(span, observe)
        return seen

    def _evaluation(self, verdicts: Mapping[str, int]) -> Evaluation:
        settled = [
            Use(check.given(verdicts[key]), [], entry.id, entry.revision)
            for key, (entry, check) in self._checks.items()
        ]
        return Evaluation(self._store, self._track, self._planner, settled=settled)


def _added(
    tallies: Mapping[str, Tally], rows: Mapping[str, tuple[Times, Floats]], until: int
) -> dict[str, Tally]:
    """Returns the tallies with the values before a time added."""
    return {key: tallies[key].plus(value[time < until]) for key, (time, value) in rows.items()}
