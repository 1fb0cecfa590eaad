"""The problems of collectors, publishers, the store and its disk."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain

from upriver.api.problems.problem import OpenProblem, ProblemSurvey
from upriver.api.problems.streams import unread
from upriver.api.status.blockage import blockage
from upriver.api.status.components import Component, configured, read_single_run
from upriver.api.status.disk import disk_status
from upriver.api.status.sync_notes import notes_of
from upriver.engine.folder import STORE
from upriver.engine.upkeep import unfinished_erasures
from upriver.model.times import HOUR, parse_time

_MOST_NOTES = 100  # of one publisher
_LOSS_TOLD_FOR = HOUR


def connections(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds the parts that fail, have stopped, or carry on with a warning.

    Of a part that no service runs, it tells how the last `collect` or `publish` went.
    """
    snapshot, running = survey.snapshot, {part.name: part for part in survey.components}
    expected = {part.name: part for part in configured(survey.settings)}
    for name in expected | running:
        part = running.get(name) or read_single_run(snapshot.path / STORE, name)
        is_publisher = name in survey.settings.get("publish", {})
        failure = notes_of(snapshot, name, "failure") if is_publisher else []
        if failure and (not part or part.is_up):
            part = Component(name, "publisher", "failing", failure[0])
        # One that has just started has not failed yet, but that is no recovery.
        if not part or (part.state == "waiting" and not (part.messages or part.restarts)):
            survey.undecided |= {f"connection:{name}", f"connection:{name}/warning"}
        if part and not part.is_up:
            yield _of_part(part, name, part.error or "no process is serving it")
        if part and part.last_loss and survey.now - parse_time(part.last_loss) < _LOSS_TOLD_FOR:
            loss = _of_part(
                part, f"{name}/lost", "messages were lost, as there was no room for them"
            )
            loss.level, loss.label, loss.lapses = "warning", "Lost", part.last_loss
            yield loss
        if not (part and part.warning) or part.waiting_since:  # `store` tells of the wait.
            continue
        if not (is_publisher and notes_of(snapshot, name, "problems")):
            warning = _of_part(part, f"{name}/warning", part.warning)
            warning.level, warning.label = "warning", "Warning"
            files = (p for p in unread(survey) if p.collector == name)
            same = (p.id for p in files if p.details["file"] in part.warning)
            warning.caused_by = next(same, None) if part.is_up else f"connection:{name}"
            yield warning


def _of_part(part: Component, subject: str, cause: str) -> OpenProblem:
    title = part.kind.capitalize() + ("" if part.name == part.kind else f" {part.name}")
    return OpenProblem(
        "connection",
        subject,
        "alarm",
        part.state.capitalize(),
        f"{title}: {cause}",
        since=None if part.is_up else part.failing_since,
        collector=part.name if part.kind == "collector" else None,
        details={"name": part.name, "part": part.kind, "state": part.state, "cause": cause},
    )


def unpublished(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds what publishers' last syncs left out, such as a stopped Git file, or kept back."""
    for name in survey.settings.get("publish", {}):
        left_out = notes_of(survey.snapshot, name, "problems")
        withheld = notes_of(survey.snapshot, name, "withheld")
        for note in chain(withheld[:_MOST_NOTES], left_out[:_MOST_NOTES]):
            what = re.split(r", line \d|: ", note)[0][:200]  # A note begins with its file.
            yield OpenProblem(
                "unpublished",
                f"{name}/{what}",
                "warning" if note in left_out else "notice",
                "Not sent",
                f"Publisher {name}: {note}",
                details={"name": name, "cause": note},
            )


def disk(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds a disk that is nearly full, or will be within a month."""
    found = disk_status(survey.snapshot, survey.now, survey.fleet.stored_bytes)
    if found.is_low:
        summary = f"The disk is filling: {found.free_bytes / 1e6:,.0f} MB are free"
        yield OpenProblem("disk", "store", "alarm", "Disk", summary, details=asdict(found))


def store(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds a writer that keeps others waiting, and erasures that were interrupted."""
    if blocked := blockage(survey.snapshot.writer(), survey.components):
        # The number of waiting messages is left out, so that the summary stays the same.
        summary = f"The store is locked by {blocked.action or 'another program'}"
        yield OpenProblem(
            "store", "lock", "alarm", "Locked", summary, blocked.since, details=asdict(blocked)
        )
    if unfinished := unfinished_erasures(survey.snapshot):
        summary = "An erasure was interrupted, so some of its data is still here"
        yield OpenProblem(
            "store", "erasure", "warning", "Erasure", summary, details={"causes": unfinished}
        )
