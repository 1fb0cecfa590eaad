"""Which of a workspace's rules travel with one device."""

from collections.abc import Collection
from functools import cache

from upriver.correct.kinds import parse_rule
from upriver.engine.snapshot import Snapshot
from upriver.features.git.rules.anonymous import anonymous, is_only_personal
from upriver.features.git.rules.document import identity_of
from upriver.model.approvals import APPROVAL
from upriver.model.commits import Json
from upriver.model.descriptions import DeviceRule, FileRule, as_list
from upriver.model.records import Record, Stream
from upriver.model.rules import SeriesRule, matches


class RuleScope:
    """A device's own rules, those for many devices, and those of the sites where it has stood."""

    def __init__(
        self, snapshot: Snapshot, device: str, sites: Collection[str] = (), *, is_anonymous: bool
    ) -> None:
        self._is_anonymous = is_anonymous
        deployed = {entry.rule.site for entry in snapshot.rules.deployments_of(device)}
        self.devices = {device, *deployed, *sites}
        self.files: dict[int, Stream] = {
            stream.id: stream
            for stream in snapshot.streams(device)
            if stream.holds_readings and not stream.format and stream.size
        }
        self._record = cache(snapshot.record)

    def takes(self, body: Json) -> bool:
        """Tells whether a rule is among them. One about live messages is not: Git has none."""
        if body["kind"] == APPROVAL or "boot" in body:
            return False
        if self._is_anonymous and is_only_personal(body):
            return False
        if "record" in body:
            return bool(self.records_in(body))
        if named := body.get("site") or body.get("device"):
            return any(matches([named], device) for device in self.devices)
        return isinstance(parse_rule(body), SeriesRule | FileRule | DeviceRule)

    def records_in(self, body: Json) -> list[Record]:
        """Lists the parts of the device's files that a rule names."""
        records = {*map(self._record, as_list(body.get("record", ())))}
        return sorted(record for record in records if record.stream in self.files and record.size)

    def identity(self, body: Json) -> str:
        """Returns what a rule is known by, here and after a journey through Git."""
        return self._identity(anonymous(body) if self._is_anonymous else body)

    def is_among(self, body: Json, identities: set[str]) -> bool:
        """Tells whether a rule has one of some identities, whole or anonymous."""
        return self._identity(body) in identities or self._identity(anonymous(body)) in identities

    def _identity(self, body: Json) -> str:
        if "record" in body:
            body = body | {"record": [record.own_id for record in self.records_in(body)]}
        return identity_of(body)
