"""What is wrong with the computer's clock, and with the readings that it dated."""

import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from upriver.engine.snapshot import Snapshot
from upriver.engine.ticks.clock_rules import offset_in_force, own_span, recent_periods, rule_for
from upriver.engine.ticks.clock_watch import TOLERATED_LAG
from upriver.model import computer_clock
from upriver.model.clock_periods import ClockPeriod
from upriver.model.computer_clock import EARLIEST_NOW, LEAST_ERROR
from upriver.model.spans import Span
from upriver.model.times import DAY, format_time, rough_duration

_TOLD_FOR = 7 * DAY  # after a period has ended


class ClockProblem(NamedTuple):
    """A clock that is `behind` or `ahead` now, or a past period in which it `misdated` readings."""

    code: Literal["behind", "ahead", "misdated"]
    period: int  # tells one from another
    cause: str
    command: str | None = None  # that would correct the readings
    lapses: int | None = None  # when it is no longer told of


def clock_problems(snapshot: Snapshot) -> Iterator[ClockProblem]:
    """Yields the problems that no rule has settled."""
    periods, reading, now = recent_periods(snapshot), computer_clock.read(), snapshot.now()
    is_followed = bool(periods) and reading.has_setting(periods[-1].boot, periods[-1].booted)
    present = periods[-1] if is_followed else None
    if cause := _why_behind(snapshot, present, now):
        yield ClockProblem("behind", 0, cause)
    if present and present.lead and not computer_clock.is_synchronised():
        cause = (
            f"the computer's clock is {rough_duration(present.lead)} ahead of GPS fixes; unless "
            "those are a replay, set it, since readings that are dated by their arrival are late"
        )
        yield ClockProblem("ahead", present.id, cause)
    for place, period in enumerate(periods):
        later, span = periods[place + 1 :], own_span(period, periods)
        if period is present or not period.has_messages:
            continue
        if offset_in_force(snapshot.rules, period, span) or period.is_rule_due:
            continue
        # Another wrong clock cannot tell how long ago it was.
        ended = next((each.start + each.offset for each in later if not each.is_behind), now)
        if now - ended < _TOLD_FOR and (cause := _why_misdated(period, later)):
            yield ClockProblem(
                "misdated", period.id, cause, _command(period, span), ended + _TOLD_FOR
            )


def _why_behind(snapshot: Snapshot, present: ClockPeriod | None, now: int) -> str | None:
    shown = f"the computer's clock shows {_moment(now)}"
    if now < EARLIEST_NOW:
        return f"{shown}, so it has not been set"
    if present:
        if present.is_behind:
            return (
                f"the computer's clock started at {_moment(present.start)}, before the last "
                f"commit at {_moment(present.last_commit_time)}, and has not been set since"
            )
        if present.error and not (present.offset or present.is_rule_due or present.rule):
            return f"{shown}, which is {rough_duration(present.error)} behind: {present.evidence}"
        return None
    last = snapshot.commit_time(snapshot.number) if snapshot.number else 0
    if now < last - TOLERATED_LAG and not computer_clock.is_synchronised():
        return f"{shown}, which is before the last commit at {_moment(last)}"
    return None


def _why_misdated(period: ClockPeriod, later: list[ClockPeriod]) -> str | None:
    if period.rule:  # Someone has taken its correction back.
        return None
    readings = f"readings that are dated by their arrival from {_moment(period.start)} on"
    if period.is_behind or period.error:
        return f"the computer's clock was behind, so {readings} are too early"
    if abs(period.step) < LEAST_ERROR or not later:
        return None
    # A step between two right times is a pause, and one into a wrong time is that period's fault.
    is_explained = later[0].is_confirmed or later[0].doubt == "behind"
    if is_explained and (period.is_confirmed or later[0].is_behind or later[0].offset):
        return None
    way = "forward" if period.step > 0 else "back"
    step = f"the computer's clock was set {way} by {rough_duration(abs(period.step))}"
    return f"{step} at {_moment(later[0].start)}, so the readings before or after it are misdated"


def _command(period: ClockPeriod, span: Span | None) -> str | None:
    if not span:
        return None
    keys = rule_for(period, span, error := period.error or round(period.step, -7))
    keys |= {} if error else {"offset": "DURATION"}
    options = (f"--{key}={shlex.quote(value)}" for key, value in keys.items() if key != "kind")
    return f"upriver rules add clock {' '.join(options)}"


def _moment(time: int) -> str:
    return f"{format_time(time)[:19]}Z"
