"""Finds the times in a log that the lines around them contradict.

A receiver that restarts may send a default date marked as valid. So a leap is believed only once
the log has gone on from it, and is false if the log soon comes back to where it was.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from upriver.features.marine.decode.log_clock import DATED, STAMP, TIME_OF_DAY, Moment, nearest_day
from upriver.model.times import DAY, HOUR, MINUTE

LINES_AHEAD = 1000
TIMES_AHEAD = 20

_LEAP, _YEAR = HOUR, 366 * DAY


@dataclass
class Verdicts:
    """What became of some lines. Those from `undecided` on have to wait for later ones."""

    now: int | None  # the last time that was believed
    undecided: int | None = None
    # By line: whether its date and its time of day are both false, so that its values are too.
    false: dict[int, bool] = field(default_factory=dict)
    # By line: the full time of one that ends a silence without a date, where a date soon follows.
    dated: dict[int, int] = field(default_factory=dict)


def judge(
    stated: Sequence[tuple[int, Moment]], lines: int, now: int | None, *, is_last: bool
) -> Verdicts:
    """Judges the times that some lines state, given the last one before them."""
    verdicts, line_before, now_before = Verdicts(now), -1, now
    for place, (line, (time, kind, _)) in enumerate(stated):
        if line != line_before:
            line_before, now_before = line, now
        if now is None or kind is STAMP:
            now = time if kind is STAMP or kind is DATED else now
            continue
        if kind is TIME_OF_DAY:
            time = nearest_day(time, now)
        elif kind is not DATED:
            continue
        if abs(time - now) > _LEAP:
            ahead = stated[place + 1 : place + 1 + TIMES_AHEAD]
            later = [moment for its_line, moment in ahead if its_line <= line + LINES_AHEAD]
            if not (is_last or len(later) == TIMES_AHEAD or lines > line + LINES_AHEAD):
                verdicts.undecided, verdicts.now = line, now_before
                return verdicts
            if _is_false(time, now, later, has_date=kind is DATED):
                is_other_hour = abs(nearest_day(time, now) - now) > MINUTE
                verdicts.false[line] = abs(time - now) > DAY and is_other_hour
                continue
            if kind is TIME_OF_DAY and (dated := _on_later_date(time, now, later)):
                time = verdicts.dated[line] = dated
        now = time
    verdicts.now = now
    return verdicts


def _on_later_date(time: int, now: int, later: Sequence[Moment]) -> int | None:
    """Puts a time on the day of the next full time, if that is within an hour of it."""
    date = next((each for each, kind, _ in later if kind in (DATED, STAMP)), None)
    if date is None:
        return None
    time = nearest_day(time % DAY, date)
    return time if abs(time - date) <= _LEAP and now < time < now + _YEAR else None


def _is_false(time: int, now: int, later: Sequence[Moment], *, has_date: bool) -> bool:
    """Tells whether a leap from `now` to `time` is contradicted by the times after it."""
    dates = [each for each, kind, _ in later if kind in (DATED, STAMP)]
    of_day = [nearest_day(each, now) for each, kind, _ in later if kind is TIME_OF_DAY]
    # A time of day cannot tell a false date from a pause of whole days.
    witnesses = dates if has_date else dates + of_day
    reach = min(abs(time - now) // 10, HOUR)
    is_alone = has_date and not dates and abs(time - now) > _YEAR
    return is_alone or any(-MINUTE <= each - now <= reach for each in witnesses)


def without_false_start(moments: Iterable[Moment]) -> tuple[Iterator[Moment], bool]:
    """Leaves out a log's first dates if they are years from those that follow.

    Also returns whether enough of the log was there to tell.
    """
    rest = iter(moments)
    opening = [*islice(rest, TIMES_AHEAD)]
    dates = [time for time, kind, _ in opening if kind is DATED] or [0]
    has_returned = abs(dates[-1] - dates[0]) <= _YEAR
    usual = dates[0] if has_returned else sorted(dates)[len(dates) // 2]
    believed = (m for m in opening if m[1] is not DATED or abs(m[0] - usual) <= _YEAR)
    return chain(believed, rest), len(opening) == TIMES_AHEAD
