"""Notices a wrong clock in the computer, and works out its error.

Readings move only on evidence that the clock was wrong: GPS fixes, or a step forward from a time
that was in doubt. A step alone is not enough, since a paused virtual machine makes one too.
`clock_rules.py` turns an error into a rule.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

from upriver.engine.engine import Engine
from upriver.model import computer_clock
from upriver.model.clock_periods import ClockPeriod
from upriver.model.computer_clock import EARLIEST_NOW, LEAST_ERROR, ClockCorrection, ClockReading
from upriver.model.spans import END
from upriver.model.times import DAY, MINUTE, SECOND, format_time
from upriver.store import Store

log = logging.getLogger(__name__)

FEWEST_FIXES = 5
RECENT_PERIODS = 50
TOLERATED_LAG = MINUTE  # by which a clock may start before the last commit

_JITTER = 600 * 10**6  # in the delay of a fix on its way here
# GPS counts weeks modulo 1,024, so a time that far ahead is a receiver's fault.
_FURTHEST = 1000 * 7 * DAY
_DRIFT = MINUTE  # A confirmed clock that is behind by less has drifted, and was right before.
_REBOOT = 5 * MINUTE
_AGREEMENT_LASTS = 10 * MINUTE  # for which one receiver that agrees outweighs others
_ASK_EVERY = 5 * SECOND  # whether the system has synchronised its clock
_SET_FORWARD = "the clock was set forward"


@dataclass
class FixRun:
    """One receiver's latest fixes, as long as they have advanced in step with the clock."""

    count: int = 0
    offset: int = 0  # their time less their arrival
    first_arrival: int = 0
    last_fix: int = 0

    def add(self, fix: int | None, arrival: int) -> bool:
        """Takes the next fix, or None for a receiver that has none. Tells if the run counts."""
        if fix is None:
            self.count = 0
        elif self.count and abs(fix - self.last_fix) < SECOND * 0.9:
            return False  # Each second counts once, however many sentences tell of it.
        elif self.count and abs(fix - arrival - self.offset) <= _JITTER:
            self.count, self.last_fix = self.count + 1, fix
            if self.count > FEWEST_FIXES:  # It follows the slow drift of the computer's crystal.
                self.offset += (fix - arrival - self.offset) // 64
        else:
            self.count, self.offset = 1, fix - arrival
            self.first_arrival, self.last_fix = arrival, fix
        return self.count >= FEWEST_FIXES


class ClockWatch:
    """Follows the clock for one process that stores messages."""

    def __init__(self) -> None:
        self._last = computer_clock.read()
        self._period: ClockPeriod | None = None
        self._run: FixRun | None = None  # the longest since the last check
        self._fixes = 0  # of the longest run that agreed with what is believed
        self._asked = self._agreed = -END  # uptimes. The second is of the last fix that agreed.
        self.is_rule_due = False

    def take_fixes(self, run: FixRun) -> None:
        """Takes a run of fixes as evidence for the next check. Any thread may call it."""
        longest = self._run
        if longest is None or run.count >= longest.count:
            self._run = replace(run)

    def forget(self) -> None:
        """Makes the next check read the periods again, since something else has written them."""
        self._period = None

    def check(self, engine: Engine, *, has_messages: bool) -> bool:
        """Brings the periods up to date. Returns whether one ended that rules may still correct.

        Call it before messages are stored. It writes only when there is news.
        """
        store, reading = engine._store, computer_clock.read()
        if store.database.is_read_only:
            return False
        period, run, has_ended = self._period, self._run, False
        self._run = None
        if not (period and reading.has_setting(period.boot, period.booted)):
            period, has_ended = self._follow(store, reading)
            run = run if reading.has_setting(self._last.boot, self._last.booted) else None
        if has_messages and not period.has_messages:
            with self._editing(store) as periods:
                periods[-1].has_messages = True
        if not period.is_confirmed and abs(reading.uptime - self._asked) >= _ASK_EVERY:
            self._asked = reading.uptime
            self._look_again(store, period, reading)
        if run:
            has_ended |= self._weigh(store, run, reading)
        self._last = reading
        return has_ended

    @contextmanager
    def _editing(self, store: Store) -> Iterator[list[ClockPeriod]]:
        with editing_periods(store) as periods:
            yield periods
        self._adopt(periods)

    def _adopt(self, periods: list[ClockPeriod]) -> None:
        period = self._period = periods[-1]
        self.is_rule_due = any(each.is_rule_due for each in periods)
        offset = period.offset
        computer_clock.correct_by(
            ClockCorrection(period.boot, period.booted, offset) if offset else None
        )

    def _follow(self, store: Store, reading: ClockReading) -> tuple[ClockPeriod, bool]:
        """Finds the period that the clock is in, and begins it if it is new."""
        with store.reading():
            periods = store.history.clock.latest(RECENT_PERIODS)
        if periods and reading.has_setting(periods[-1].boot, periods[-1].booted):
            self._adopt(periods)
            self._fixes = max(self._fixes, periods[-1].fixes)
            # A crash may have come between the end of a period and that of its rule.
            return periods[-1], any(p.offset and p.boot == reading.boot for p in periods[-2:-1])

        with self._editing(store) as periods:
            before = periods[-1] if periods else None
            if not (before and reading.has_setting(before.boot, before.booted)):
                # Messages may have come since the last check, or since this process began.
                since = self._last.uptime if self._last.boot == reading.boot else 0
                periods.append(_new_period(store, before, reading, reading.booted + since))
                if before:
                    _end(periods, reading)
        self._fixes, self._asked = 0, -END
        return periods[-1], bool(before and before.boot == reading.boot)

    def _look_again(self, store: Store, period: ClockPeriod, reading: ClockReading) -> None:
        """Notes that a time server has confirmed the clock, or that commits' dates follow it."""
        has_caught_up = reading.wall > max(period.last_commit_time, EARLIEST_NOW)
        if computer_clock.is_synchronised() and reading.wall > EARLIEST_NOW:
            with self._editing(store) as periods:
                _confirm(store, periods, 0, _SET_FORWARD)
        elif has_caught_up and period.last_misdated == END and not period.error:
            with self._editing(store) as periods:
                end_misdating(store, periods[-1])

    def _weigh(self, store: Store, run: FixRun, reading: ClockReading) -> bool:
        """Acts on a run of fixes. Returns whether that ended a period."""
        period = self._period
        assert period
        error = round(run.offset, -7) if abs(run.offset) >= LEAST_ERROR else 0
        lag, fix = run.offset - period.error, run.last_fix
        self._note_lead(store, period, -lag, reading)
        if abs(lag) < LEAST_ERROR and period.fixes:
            self._fixes = max(self._fixes, run.count)
            return False
        is_drift = bool(period.fixes) and 0 < lag < _DRIFT
        if not (is_drift or run.count > self._fixes) or fix < EARLIEST_NOW:
            return False
        # Fixes from the past are a log that is replayed, or a week number that has rolled over.
        is_possible = period.newest_data - TOLERATED_LAG < fix < _latest_possible(period)
        if error and not (is_possible and error > 0 and lag > -LEAST_ERROR):
            return False

        evidence = (
            f"GPS fixes, from {format_time((run.first_arrival + run.offset) // SECOND * SECOND)}"
        )
        # What earlier fixes confirmed was right, so only the readings since then move.
        begins_anew = bool(period.fixes and (is_drift or not period.error))
        with self._editing(store) as periods:
            if begins_anew:
                start = reading.wall if is_drift else max(run.first_arrival, period.start + 1)
                periods[-1].stop = start
                periods.append(_new_period(store, periods[-1], reading, start))
                periods[-1].doubt, periods[-1].has_messages = None, True
                periods[-1].last_misdated = None
            periods[-1].fixes = self._fixes = run.count
            _confirm(store, periods, error, evidence)
        return begins_anew

    def _note_lead(
        self, store: Store, period: ClockPeriod, lead: int, reading: ClockReading
    ) -> None:
        """Notes fixes that are behind the clock, unless something else shows it to be right."""
        if lead < _DRIFT:
            lead, self._agreed = 0, reading.uptime
        elif lead > _FURTHEST or reading.uptime - self._agreed < _AGREEMENT_LASTS:
            return
        is_news = abs(lead - period.lead) >= LEAST_ERROR
        if is_news and not (lead and computer_clock.is_synchronised()):
            with self._editing(store) as periods:
                periods[-1].lead = round(lead, -9)


@contextmanager
def editing_periods(store: Store) -> Iterator[list[ClockPeriod]]:
    """Gives the latest periods under the write lock, and saves those that were changed or added."""
    with store.database.writing():
        periods = store.history.clock.latest(RECENT_PERIODS)
        before = [replace(period) for period in periods]
        yield periods
        for period in periods:
            if period not in before:
                store.history.clock.save(period)


def end_misdating(store: Store, period: ClockPeriod) -> None:
    """Notes that the commits from now on have their right dates."""
    period.last_misdated, period.righted_at = store.history.head(), store.history.clock.now()


def _new_period(
    store: Store, before: ClockPeriod | None, reading: ClockReading, start: int
) -> ClockPeriod:
    head = store.history.head()
    last_commit = store.history.time_of(head) if head else 0
    # A logger's clock may be ahead, and a commit of rules alone says nothing about a log's age.
    newest = max(min(last_commit, store.catalog.newest_reading() or 0), EARLIEST_NOW)
    number = before.id + 1 if before else 1
    period = ClockPeriod(number, reading.boot, reading.booted, start, head + 1, last_commit, newest)
    if reading.wall < max(last_commit - TOLERATED_LAG, EARLIEST_NOW):
        period.doubt, period.last_misdated = "behind", END
        log.warning("the computer's clock shows %sZ, which is past", format_time(reading.wall)[:19])
    elif before and (before.boot != reading.boot or before.is_behind):
        # Without a battery, a system sets its clock to the time that it saved when it shut down.
        period.doubt = "resumed" if reading.booted < last_commit + _REBOOT else None
    return period


def _end(periods: list[ClockPeriod], reading: ClockReading) -> None:
    """Ends the last period but one, and concludes what the step to the last one allows."""
    ended, new = periods[-2:]
    if ended.boot == new.boot:
        ended.step = new.booted - ended.booted
        ended.stop = ended.booted + reading.uptime
        if ended.step > 0:
            ended.stop = max(min(ended.stop, new.start), ended.start + 1)
    if ended.last_misdated == END:
        ended.last_misdated = new.first_commit - 1
        ended.righted_at = None if new.doubt == "behind" else reading.wall
    if ended.step < 0 and not ended.is_confirmed:
        # The time that it had been set forward to was false, so nothing is to rest on that.
        for period in _led_up_to(periods[:-1]):
            if period.evidence == _SET_FORWARD:
                _set_error(period, 0, "")
    if ended.step > 0 and new.doubt != "behind" and new.start < _latest_possible(ended):
        for period in _led_up_to(periods):
            if period.doubt and not period.is_confirmed:
                _set_error(period, round(new.booted - period.booted, -7), _SET_FORWARD)


def _confirm(store: Store, periods: list[ClockPeriod], error: int, evidence: str) -> None:
    """Settles the present period, and those of the boot that nothing had settled before it."""
    present = periods[-1]
    present.is_confirmed = True
    _set_error(present, error, evidence)
    if present.last_misdated == END and not error:
        end_misdating(store, present)
    for period in _led_up_to(periods):
        its_error = round(present.booted + error - period.booted, -7)
        # A time server outranks fixes that it contradicts, which may have been a replay.
        is_refuted = evidence == _SET_FORWARD and period.error and period.step
        if is_refuted or not period.is_confirmed:
            period.is_confirmed = True
            _set_error(period, its_error, evidence)


def _set_error(period: ClockPeriod, error: int, evidence: str) -> None:
    if abs(error - period.error) >= LEAST_ERROR:
        period.error, period.evidence, period.is_rule_due = error, evidence, True


def _led_up_to(periods: list[ClockPeriod]) -> Iterator[ClockPeriod]:
    """Yields the periods from which only steps forward led to the last one, the latest first."""
    for later, period in pairwise(reversed(periods)):
        if period.boot != later.boot or period.step <= 0:
            return
        yield period


def _latest_possible(period: ClockPeriod) -> int:
    return max(period.start, period.last_commit_time, period.newest_data) + _FURTHEST
