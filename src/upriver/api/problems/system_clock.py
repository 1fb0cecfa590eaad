"""The problems of the computer's own clock."""

from collections.abc import Iterator

from upriver.api.problems.problem import OpenProblem, ProblemSurvey
from upriver.engine.ticks.clock_problems import clock_problems
from upriver.model.times import format_time


def wrong_clock(survey: ProblemSurvey) -> Iterator[OpenProblem]:
    """Finds a clock that is wrong, and readings that a wrong one has left misdated."""
    for found in clock_problems(survey.snapshot):
        yield OpenProblem(
            "system_clock",
            f"{found.code}/{found.period}" if found.code == "misdated" else found.code,
            "alarm" if found.code == "behind" else "warning",
            "Clock",
            found.cause[0].upper() + found.cause[1:],
            details={"command": found.command} if found.command else {},
            lapses=format_time(found.lapses) if found.lapses else None,
        )
