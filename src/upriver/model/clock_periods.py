"""What is known of the computer's clock, from one time that it was set to the next."""

from dataclasses import dataclass
from typing import Literal

from upriver.model.spans import END, Span

CLOCK = "clock"  # the action of the commits that correct it


@dataclass
class ClockPeriod:
    """A part of one boot in which the clock was left alone. The fields' names are stored.

    Its times are as that clock showed them.
    """

    id: int
    boot: str
    booted: int
    start: int
    first_commit: int
    last_commit_time: int  # of the commit before it
    newest_data: int  # The true time at its start was no earlier than this.
    # behind: it began before the last commit. resumed: the boot began where the last one ended.
    doubt: Literal["behind", "resumed"] | None = None
    stop: int | None = None
    step: int = 0  # by which the clock was set at its end
    has_messages: bool = False  # or files that can be dated by their arrival
    is_confirmed: bool = False  # by a time server or by GPS, with its `error` if it has one
    fixes: int = 0  # how many GPS fixes in a row confirmed it
    lead: int = 0  # by which it is ahead of GPS fixes. They may be a replay, so nothing moves.

    error: int = 0  # what the evidence says to add to it
    evidence: str = ""
    is_rule_due: bool = False  # whether `rule` has yet to follow `error`
    rule: int | None = None
    offset: int = 0  # what the rules in force add to it

    # Its commits up to this one were dated by a wrong clock, and were all made by `righted_at`.
    last_misdated: int | None = None
    righted_at: int | None = None

    @property
    def span(self) -> Span:
        return Span(self.start, END if self.stop is None else self.stop)

    @property
    def is_behind(self) -> bool:
        """Whether it began too early to be right, and nothing has settled that since."""
        return self.doubt == "behind" and not (
            self.offset or (self.is_confirmed and not self.error)
        )
