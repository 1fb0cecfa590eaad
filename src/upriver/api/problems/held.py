"""Finds the devices on which approvals hold changes back."""

from collections.abc import Iterator

from upriver.api.problems.problem import OpenProblem, ProblemSurvey
from upriver.engine.approvals.holding import HeldChange, held_warnings
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.memos import load_memo, save_memo

_NOTHING_HELD = "nothing held"


def held(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    snapshot = survey.snapshot
    if not (devices := snapshot.approved_devices()):
        return
    version = snapshot.held_version()
    for own in survey.kept("held", (*version,), lambda: _changes(snapshot, devices, version)):
        [summary], device = held_warnings(own), own[0].device
        details = {"rows": sum(each.rows for each in own)}
        yield OpenProblem("held", device, "notice", "Held", summary, device=device, details=details)


def _changes(snapshot: Snapshot, devices: list[str], version: list[int]) -> list[list[HeldChange]]:
    """Lists each device's held changes. That there are none is kept for the next process."""
    if (memo := load_memo(snapshot, _NOTHING_HELD)) and memo[1] == version:
        return []
    if not (changes := [*filter(None, map(snapshot.held_changes, devices))]):
        save_memo(snapshot, _NOTHING_HELD, version)
    return changes
