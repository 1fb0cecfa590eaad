"""Writes down a device's rules for another workspace.

The repository may be public, and a field sheet may hold anything beside what was read from it. So
an imported rule takes only its file's name and line along, and an anonymous one only the line.
"""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import cache
from itertools import pairwise
from urllib.parse import quote

from upriver.api.rules.database_tables import unnamed_table
from upriver.engine.snapshot import Snapshot
from upriver.features.git.rules.anonymous import APPROVAL_REASON, AUTHOR, anonymous
from upriver.features.git.rules.approvals import carried_approval
from upriver.features.git.rules.document import (
    EDITS,
    ArrivedPart,
    CarriedApproval,
    CarriedEdit,
    CarriedRule,
    FilePart,
    RulesDocument,
    identity_of,
)
from upriver.features.git.rules.scope import RuleScope
from upriver.model.approvals import Approval
from upriver.model.commits import Json, StoredRule
from upriver.model.records import Record

_NO_PLACE = "file:///from-git/"  # in place of a sheet's own address, which is nobody else's concern


class RulesExport:
    """The document of one device and the records of its edits in Git, as of a snapshot.

    `shared` has the identities of the rules that the repository has already.
    """

    def __init__(
        self, snapshot: Snapshot, device: str, shared: Collection[str], *, is_anonymous: bool
    ) -> None:
        self._snapshot, self._is_anonymous = snapshot, is_anonymous
        self._scope = RuleScope(snapshot, device, is_anonymous=is_anonymous)
        self._shared = {*shared}
        self._parts, self._edit = cache(self._parts_of), cache(self._read_edit)
        self.edits: dict[str, bytes] = {}  # by path
        self.identities: list[str] = []  # of the rules and approvals in force
        approvals = snapshot.approvals(device).all
        self._pinned = sorted({approval.commit for approval in approvals})
        self.document = RulesDocument(
            format=1,
            device=device,
            anonymous=is_anonymous,
            rules=[*self._rules()],
            approvals=[*map(self._approval, approvals)],
            arrived=[part for stream in self._scope.files for part in self._arrived(stream)],
        )
        self.identities += [approval.identity for approval in self.document.approvals]

    def _state(self, commit: int) -> int:
        """Returns the first state that has a commit."""
        return bisect_left(self._pinned, commit) + 1

    def _approval(self, approval: Approval) -> CarriedApproval:
        carried = carried_approval(self._snapshot, approval, self._state(approval.commit))
        if self._is_anonymous:
            carried.author, carried.keys["reason"] = AUTHOR, APPROVAL_REASON
        return carried

    def _rules(self) -> Iterator[CarriedRule]:
        """Yields the revisions that are in force, or were in a state that an approval keeps."""
        revisions = self._snapshot.revisions_between(0, self._snapshot.number)
        for stored, later in pairwise([*revisions, None]):
            assert stored
            since = self._state(stored.commit)
            until = self._state(later.commit) if later and later.id == stored.id else None
            if not (stored.body and since != until and self._scope.takes(stored.body)):
                continue
            # After a rebuild, the files that a rule's collector once brought have come from Git.
            is_shared = self._scope.is_among(stored.body, self._shared)
            if self._is_for_other_data(stored.body) and not is_shared:
                continue
            if until is None:
                self.identities.append(self._scope.identity(stored.body))
            yield self._carried(stored, stored.body, since, until)

    def _is_for_other_data(self, body: Json) -> bool:
        """Tells whether a rule is for a collector that has brought none of the device's files."""
        collectors = {stream.collector for stream in self._scope.files.values()}
        return "collector" in body and body["collector"] not in collectors

    def _carried(
        self, stored: StoredRule, body: Json, since: int, until: int | None
    ) -> CarriedRule:
        keys = {key: value for key, value in body.items() if key != "record"}
        rule = CarriedRule(keys=keys, author=stored.author, since=since, until=until)
        rule.reviewer = stored.reviewer
        is_as_in_git = stored.revision == 1 and "git" in (stored.origin or {})
        if self._is_anonymous and not is_as_in_git:
            rule.keys, rule.author, rule.reviewer = anonymous(keys), AUTHOR, None
        rule.records = [self._parts(r.stream)[r] for r in self._scope.records_in(body)]
        if "collector" in body and not rule.records:
            brought = (n for n, s in self._scope.files.items() if s.collector == body["collector"])
            rule.collected = [next(iter(self._parts(stream).values())) for stream in brought]
        origin = dict(stored.origin or {})
        record = origin.pop("record", None)
        if record and self._snapshot.is_erased(self._snapshot.record(record).number):
            return rule
        if record and "git" in origin:
            rule.edit, rule.origin = self._edit(record), origin
        elif "url" in origin and "git" not in origin:
            rule.origin = self._without_place(origin)
        return rule

    def _without_place(self, origin: Json) -> Json:
        """Leaves out where an imported file was, and if need be what it was called."""
        url, digest = origin["url"], identity_of(origin["url"])
        if url.startswith(_NO_PLACE):
            digest = url.removeprefix(_NO_PLACE).partition("/")[0]
        if self._is_anonymous and not origin.get("is_unnamed"):
            name = unnamed_table(origin["file"]) if "row" in origin else f"sheet-{digest[:8]}"
            origin = origin | {"file": name, "is_unnamed": True}
        return origin | {"url": f"{_NO_PLACE}{digest}/{quote(origin['file'])}"}

    def _read_edit(self, name: str) -> CarriedEdit:
        record = self._snapshot.record(name)
        stream, data = self._snapshot.stream(record.stream), self._snapshot.file_through(record)
        plain = re.sub(r"[^\w.-]+", "_", stream.name, flags=re.A)[-100:].rstrip(".")
        self.edits[path := f"{EDITS}/{hashlib.sha256(data).hexdigest()[:12]}-{plain}"] = data
        about = {"name": stream.name, "collector": stream.collector, "device": stream.device}
        return CarriedEdit(path=path, **about)

    def _parts_of(self, stream: int) -> dict[Record, FilePart]:
        parts, start = {}, 0
        for record in self._snapshot.records_of(stream):
            digest = record.stream_sha256.hex()
            parts[record] = FilePart(start=start, size=start + record.size, sha256=digest)
            start += record.size
        return parts

    def _arrived(self, stream: int) -> Iterator[ArrivedPart]:
        parts = self._parts(stream) if self._pinned else {}
        last = {self._state(record.commit): part for record, part in parts.items()}
        for state, part in last.items():
            if state <= len(self._pinned):
                yield ArrivedPart(size=part.size, sha256=part.sha256, since=state)
