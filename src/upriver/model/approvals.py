"""Approvals, and which of them pins each channel where.

An approval is a rule that pins a range to a commit. Its keys say what a person chose. Its origin
has the commit, and what the values meant then, so that no later rule or release can alter that.
"""

from bisect import bisect, bisect_left
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from upriver.model import periods
from upriver.model.commits import Json, StoredRule
from upriver.model.labels import labelled
from upriver.model.meaning import Evidence, Kind, Meaning
from upriver.model.periods import Periods
from upriver.model.rules import Name, Names, Rule
from upriver.model.spans import ALWAYS, Span

APPROVAL = "approval"  # the kind of rule
APPROVE, REOPEN = "approve", "reopen"  # the actions of the commits that write it
APPROVED, PROVISIONAL = "approved", "provisional"  # what exports call a value
PARTLY_APPROVED = "partly approved"


@labelled("Approval", "Keeps values as they are.", channel="Channels", reopened="Except")
class ApprovalRule(Rule):
    """The record of an approval. Only `approve` and `reopen` write it."""

    has_form = False

    kind: Literal["approval"]
    device: Name
    channel: Names | None = None  # None is all, also those that come later
    reopened: Names | None = Field(None, alias="except")  # channels that are left out of all


class ApprovedSeries(NamedTuple):
    """What a channel was when it was approved."""

    unit: str | None
    meanings: dict[str, Periods[Meaning]]  # by each source that had rows in the range
    former: tuple[str, ...] = ()  # the names under which earlier approvals know it

    def with_serials(self, kept: Container[str | None]) -> Self:
        """Leaves out all its instruments' serial numbers but some."""
        meanings = {
            source: [
                (span, it if it.instrument in kept else replace(it, instrument=None))
                for span, it in found
            ]
            for source, found in self.meanings.items()
        }
        return self._replace(meanings=meanings)

    def as_json(self) -> Json:
        meanings = {
            source: [[*span, asdict(meaning)] for span, meaning in found]
            for source, found in self.meanings.items()
        }
        return {"unit": self.unit, "meanings": meanings, "former": [*self.former]}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        meanings = {
            source: [(Span(start, stop), _meaning(**fields)) for start, stop, fields in found]
            for source, found in stored["meanings"].items()
        }
        return cls(stored["unit"], meanings, tuple(stored["former"]))


@cache
def _meaning(**stored: Any) -> Meaning:
    evidence: Json = {
        key: Evidence(it) for key, it in stored.items() if key.endswith("_from") and it
    }
    keys: Json = stored | evidence | {"kind": Kind(stored["kind"])}
    return Meaning(**keys)


class _StoredSeries(Mapping[str, ApprovedSeries]):
    """An approval's channels. Each is parsed on first use, as years leave thousands."""

    def __init__(self, stored: Json) -> None:
        self._stored, self._parsed = stored, dict[str, ApprovedSeries]()

    def __getitem__(self, name: str) -> ApprovedSeries:
        if name not in self._parsed:
            self._parsed[name] = ApprovedSeries.from_json(self._stored[name])
        return self._parsed[name]

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


@dataclass(frozen=True, eq=False)
class Approval:
    """An approval, or one of the parts that are left of it once some has been reopened."""

    id: int  # of the rule that `approve` wrote; all its parts share it
    rule: int  # of this part
    commit: int  # whose values it keeps
    written: int  # the commit that wrote this part
    author: str
    body: Json
    series: Mapping[str, ApprovedSeries]  # by their names at that commit
    given: int  # the commit of `approve`

    @cached_property
    def keys(self) -> ApprovalRule:
        return ApprovalRule.model_validate(self.body)

    @cached_property
    def span(self) -> Span:
        """Its range. Every read needs that of every approval, so `keys` are not parsed for it."""
        ends = (self.body[key].removesuffix("Z") for key in ("from", "until"))
        return Span(*(np.datetime64(end, "ns").item() for end in ends))

    @classmethod
    def of(cls, stored: StoredRule, given: Mapping[int, int] = {}) -> Self:
        """Reads a revision of an approval's rule. `given` has that of earlier approvals, by id."""
        origin = stored.origin or {}
        whole = origin.get("part_of", stored.id)
        return cls(
            whole,
            stored.id,
            origin["commit"],
            stored.commit,
            stored.author,
            stored.body or {},
            _StoredSeries(origin["series"]),
            given.get(whole, stored.commit),
        )


def approval_origin(
    commit: int, series: Mapping[str, ApprovedSeries], part_of: int | None = None
) -> Json:
    """Returns what is stored beside an approval's keys."""
    origin = {"commit": commit, "series": {name: each.as_json() for name, each in series.items()}}
    return origin | ({"part_of": part_of} if part_of else {})


class Pin(NamedTuple):
    """A range in which one approval decides a channel's values."""

    span: Span
    approval: Approval
    name: str | None  # of the channel when it was approved; None if it came later

    @property
    def series(self) -> ApprovedSeries | None:
        return None if self.name is None else self.approval.series[self.name]

    def meanings(self, source: str) -> Periods[Meaning]:
        """Returns what a source's values mean here. It is empty if the source had no rows."""
        return series.meanings.get(source, []) if (series := self.series) else []


class DeviceApprovals:
    """One device's approvals at one commit. Where they overlap, the earliest decides."""

    def __init__(self, approvals: Iterable[Approval], aliases: Mapping[str, str]) -> None:
        """`aliases` has the present name of each channel that was renamed."""
        self.all = sorted(approvals, key=lambda approval: (approval.id, approval.span))
        self._aliases = aliases
        self._renamed = {*aliases, *aliases.values()}
        self._ranges: dict[tuple[Approval, ...], Periods[Approval | None]] = {}
        self._pins: dict[str, list[Pin]] = {}
        self._meanings: dict[tuple[str, str], list[tuple[Span, Meaning]]] = {}
        self._present_names: dict[tuple[Approval, str], str] = {}

    def __bool__(self) -> bool:
        return bool(self.all)

    def pins(self, channel: str, span: Span = ALWAYS) -> list[Pin]:
        """Lists the approved parts of a channel's range, in order and apart."""
        if not self.all or span.is_empty:
            return []
        pins = self._pins_of(channel)
        first = bisect(pins, span.start, key=lambda pin: pin.span.stop)
        found = pins[first : bisect_left(pins, span.stop, key=lambda pin: pin.span.start)]
        for end in (0, -1) if found else ():
            found[end] = found[end]._replace(span=found[end].span.clip(span))
        return found

    def _pins_of(self, channel: str) -> list[Pin]:
        if channel not in self._pins:
            covering = tuple(approval for approval in self.all if self.covers(approval, channel))
            if covering not in self._ranges:  # Most channels have the same.
                ranges = self._ranges[covering] = periods.always(None)
                for approval in reversed(covering):
                    periods.overwrite(ranges, approval.span, approval)
            self._pins[channel] = [
                Pin(span, each, next(iter(self.names_in(each, channel)), None))
                for span, each in self._ranges[covering]
                if each
            ]
        return self._pins[channel]

    def meanings(self, channel: str, source: str) -> list[tuple[Span, Meaning]]:
        """Lists what a source's approved values mean, in ranges that are as long as can be."""
        if self.all and (channel, source) not in self._meanings:
            found = self._meanings[channel, source] = []
            for pin in self._pins_of(channel):
                for span, meaning in pin.meanings(source):
                    if (part := span.clip(pin.span)).is_empty:
                        continue
                    if found and found[-1][1] is meaning and found[-1][0].stop == part.start:
                        part = part.hull(found.pop()[0])
                    found.append((part, meaning))
        return self._meanings.get((channel, source), [])

    def series(self, channel: str) -> ApprovedSeries | None:
        """Returns what a channel was when it was approved, if it has approved rows."""
        pinned = (pin.series for pin in self.pins(channel))
        return next((series for series in pinned if series and series.meanings), None)

    def covers(self, approval: Approval, channel: str) -> bool:
        """Tells whether an approval is about the channel that has a name now."""
        if self.names_in(approval, channel):
            return True
        reopened = (self._aliases.get(name, name) for name in approval.keys.reopened or ())
        return approval.keys.channel is None and channel not in reopened

    def names_in(self, approval: Approval, channel: str) -> list[str]:
        """Lists the names that an approval has for a channel, first the one that has rows."""
        if channel not in self._renamed:
            return [channel] if channel in approval.series else []
        candidates = [channel, *(old for old, new in self._aliases.items() if new == channel)]
        names = [name for name in candidates if name in approval.series]
        names = [name for name in names if self.present_name(approval, name) == channel]
        return sorted(names, key=lambda name: not approval.series[name].meanings)

    def present_name(self, approval: Approval, name: str) -> str:
        """Returns what an approved channel is called now.

        It follows a rename, unless that would mix it with another approved channel.
        """
        new = self._aliases.get(name, name)
        if new == name:
            return name
        if (approval, name) not in self._present_names:
            others = {new, *(old for old, its in self._aliases.items() if its == new)} - {name}
            others = {theirs for theirs in others if self._aliases.get(theirs, theirs) == new}
            rivals = ((it, theirs) for theirs in others for it in self.all if theirs in it.series)
            is_mixed = any(_would_mix(approval, name, *rival) for rival in rivals)
            self._present_names[approval, name] = name if is_mixed else new
        return self._present_names[approval, name]


def _would_mix(approval: Approval, name: str, other: Approval, theirs: str) -> bool:
    """Tells whether two approved channels would change, if they were given one name."""
    own, rival = approval.series[name], other.series[theirs]
    if name not in other.series and (name in rival.former or theirs in own.former):
        return False  # They are one channel, approved before and after it was renamed.
    if own.meanings and rival.meanings and own.unit != rival.unit:
        return True
    if not approval.span.overlaps(other.span):
        return False
    return bool(own.meanings and rival.meanings) or name not in other.series


NO_APPROVALS = DeviceApprovals((), {})
