"""Tells a `flag` rule that is aimed at failed values from one that only happens to cover some."""

import json
from collections.abc import Iterator

import numpy as np

from upriver.correct.verdict import Verdict
from upriver.engine.snapshot import Snapshot
from upriver.model.notes import note_of
from upriver.model.readings import Flag
from upriver.model.rows import Rows
from upriver.model.rules import Rule

ROWS_A_FAILURE = 3  # A spike with its two neighbours is still aimed at the spike.


def overruling_form(rule: Rule) -> Verdict | None:
    """Returns a suspect flag with `overrule`, if it leaves that open and has both its ends."""
    if not (isinstance(rule, Verdict) and rule.overrule is None and rule.spares_failures):
        return None
    return None if None in (rule.start, rule.end) else rule.model_copy(update={"overrule": True})


def is_aimed_at_failures(snapshot: Snapshot, rule: Verdict) -> bool:
    """Tells whether a third or more of the values in a rule's range have failed."""
    failed = total = 0
    for rows in _values_under(snapshot, rule):
        # An earlier flag may have made them suspect already.
        failing = [*filter(_has_failed_a_check, rows.notes_used())]
        failed += int(((rows.flag == Flag.FAIL) | np.isin(rows.note, failing)).sum())
        total += int((rows.flag != Flag.MISSING).sum())
    return failed * ROWS_A_FAILURE >= total > 0


def _has_failed_a_check(note: int) -> bool:
    return Flag.FAIL in json.loads(note_of(note).tests or "{}").values()


def _values_under(snapshot: Snapshot, rule: Verdict) -> Iterator[Rows]:
    for device in filter(rule.selects_device, snapshot.devices()):
        for track, number in snapshot.tracks(device).items():
            if snapshot.rules.selects(rule, track):
                yield from snapshot.scan(number, "corrected", rule.span)
