"""Finds the approvals among the rules, and keeps the ranges in which they hold changes back."""

from bisect import bisect
from dataclasses import dataclass, field
from typing import NamedTuple

from upriver.model.approvals import APPROVAL, NO_APPROVALS, Approval, DeviceApprovals, Pin
from upriver.model.descriptions import ChannelRule
from upriver.model.readings import Track
from upriver.model.renames import renames_of
from upriver.model.spans import ALWAYS, Span
from upriver.model.times import DAY
from upriver.store.database import StoreDatabase
from upriver.store.rules import Rules


class HeldRange(NamedTuple):
    """An approved range of a track, in which a commit would have changed values."""

    track: int
    span: Span
    commit: int  # of live ticks, the last


@dataclass
class _History:
    """Every revision of one device's approvals and renames, in the order of their commits."""

    commits: list[int]
    revisions: list[tuple[int, Approval | ChannelRule | None]]  # each with its rule's id
    known: dict[int, DeviceApprovals] = field(default_factory=dict)  # by how many revisions count

    def at(self, commit: int) -> DeviceApprovals:
        count = bisect(self.commits, commit)
        if count not in self.known:
            rules = [rule for _, rule in sorted(dict(self.revisions[:count]).items())]
            _, aliases = renames_of(rule for rule in rules if isinstance(rule, ChannelRule))
            approvals = (rule for rule in rules if isinstance(rule, Approval))
            self.known[count] = DeviceApprovals(approvals, aliases)
        return self.known[count]


class Approvals:
    """The approvals at any commit, and the table of held ranges."""

    def __init__(self, database: StoreDatabase, rules: Rules) -> None:
        self._database, self._rules = database, rules
        self._histories: dict[str, _History] = {}
        self._version = 0  # of the rules that they were read from

    def forget(self) -> None:
        self._histories.clear()

    def devices(self) -> set[str]:
        """Returns the devices that have ever had an approval."""
        sql = "SELECT DISTINCT device FROM rules WHERE kind = ?"
        return {device for (device,) in self._database.rows(sql, APPROVAL)}

    def of(self, device: str, as_of: int | None = None) -> DeviceApprovals:
        """Returns a device's approvals. It is the same object for as long as they are the same."""
        sql = "SELECT 1 FROM rules WHERE kind = ? AND device = ? LIMIT 1"
        if device not in self._histories and not self._database.one(sql, APPROVAL, device):
            return NO_APPROVALS
        version, commit = self._rules.in_force(as_of).bounds
        if version != self._version:
            self._histories, self._version = {}, version
        if device not in self._histories:
            self._histories[device] = self._history(device)
        return self._histories[device].at(commit)

    def pins(self, track: Track, span: Span = ALWAYS, as_of: int | None = None) -> list[Pin]:
        """Lists the approved parts of a track's range."""
        return self.of(track.device, as_of).pins(track.channel, span)

    def times_written(self, device: str) -> dict[int, int]:
        """Returns the time of each commit that wrote one of a device's approvals."""
        sql = """SELECT commit_id, time FROM rules JOIN commits ON commits.id = commit_id
                 WHERE kind = ? AND device = ?"""
        return dict(self._database.rows(sql, APPROVAL, device))

    def given_late(self) -> set[tuple[int, int]]:
        """Returns the id and commit of each `approve` that kept other values than the latest."""
        revisions = (rule for d in self.devices() for _, rule in self._history(d).revisions)
        approvals = (rule for rule in revisions if isinstance(rule, Approval))
        return {(each.id, each.given) for each in approvals if each.commit < each.given - 1}

    def has_had_renames(self, device: str) -> bool:
        """Tells whether any rule has ever renamed a channel of an approved device."""
        revisions = self._histories[device].revisions if self.of(device) else []
        return any(isinstance(rule, ChannelRule) for _, rule in revisions)

    def hold(self, held: HeldRange, *, is_live: bool) -> None:
        """Records a held range. A tick's joins one nearby, since there may be millions."""
        track, span, commit = held
        if is_live:
            self._database.run(
                """UPDATE held SET start = min(start, ?2), stop = max(stop, ?3), commit_id = ?4
                   WHERE track = ?1 AND is_live AND stop > ?5 AND start < ?6""",
                track, *span, commit, *span.widen(DAY, DAY),
            )  # fmt: skip
            if self._database.connection.changes():
                return
        columns = "track, start, stop, commit_id, is_live"
        self._database.insert("held", columns, (track, *span, commit, is_live))

    def drop_held(self, commit: int) -> None:
        """Drops the ranges that the commit in the making has recorded so far."""
        self._database.run("DELETE FROM held WHERE commit_id = ? AND NOT is_live", commit)

    def held(self, device: str, span: Span, after: int) -> list[HeldRange]:
        """Lists where the commits after one were held in a range, on any of a device's tracks."""
        rows = self._database.rows(
            """SELECT track, start, stop, commit_id FROM tracks JOIN held ON track = tracks.id
               WHERE device = ? AND stop > ? AND start < ? AND commit_id > ?""",
            device, *span, after,
        )  # fmt: skip
        return [HeldRange(n, span.clip(Span(start, stop)), by) for n, start, stop, by in rows]

    def last_held_commit(self) -> int:
        [(commit,)] = self._database.rows("SELECT max(commit_id) FROM held")
        return int(commit or 0)

    def _history(self, device: str) -> _History:
        history, given = _History([], []), dict[int, int]()
        for stored in sorted(self._rules.approving_or_renaming(device), key=lambda r: r.commit):
            rule: Approval | ChannelRule | None = None
            if stored.body and stored.body["kind"] == APPROVAL:
                rule = Approval.of(stored, given)
                given[rule.id] = rule.given
            elif stored.body and "rename" in stored.body:
                renaming = ChannelRule.model_validate(stored.body)
                rule = renaming if renaming.selects_device(device) else None
            history.commits.append(stored.commit)
            history.revisions.append((stored.id, rule))
        return history
