"""Makes a workspace's rules follow a document that another workspace wrote.

It is a merge of three versions: the document, the rules here, and those that the two last shared.
So a rule that was only ever here stays, and one that was revoked here stays revoked.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import groupby
from typing import NamedTuple

from upriver.api.rules.in_force import summarise
from upriver.api.upkeep import decode_files
from upriver.correct.kinds import parse_rule
from upriver.engine.change import Change
from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.features.git.rules import approvals
from upriver.features.git.rules.document import CarriedRule, RulesDocument
from upriver.features.git.rules.file_parts import LocalParts
from upriver.features.git.rules.scope import RuleScope
from upriver.model.commits import Json
from upriver.model.descriptions import FileRule
from upriver.model.errors import ErasedError, InputError
from upriver.model.records import Origin
from upriver.model.rules import is_glob
from upriver.model.spans import ALWAYS

ACTION = "git rules"
_SET_ASIDE = "set aside while an approval from Git is made"  # It is stored, and read back.


class _WantedRule(NamedTuple):
    identity: str
    body: Json
    carried: CarriedRule | None  # None for the rule that leaves later deliveries out


class _LocalRule(NamedTuple):
    identity: str
    body: Json
    id: int
    is_set_aside: bool


class RuleMerge:
    """One merge. It may be killed at any point, and done again."""

    def __init__(
        self,
        engine: Engine,
        document: RulesDocument,
        read_edit: Callable[[str], bytes | None],
        shared: Collection[str],
    ) -> None:
        self._engine, self._document, self._read_edit = engine, document, read_edit
        self._before = set(shared)
        self.shared: set[str] = set()  # the identities of what both have afterwards
        self.notes: list[str] = []
        self.problems: list[str] = []
        self._sites = {rule.keys["site"] for rule in document.rules if "site" in rule.keys}

    def run(self) -> None:
        with self._engine.snapshot() as snapshot:
            scope = self._scope(snapshot)
            self._parts = LocalParts(snapshot, scope.files, self._document.parts())
            self._rules = [w for rule in self._document.rules for w in self._here(scope, rule)]
        self.notes += filter(None, [self._become(None)])
        decode_files(self._engine)
        self.shared |= {w.identity for w in self._rules if w.carried and w.carried.until is None}
        self._follow_approvals()

    def _scope(self, snapshot: Snapshot) -> RuleScope:
        document = self._document
        return RuleScope(snapshot, document.device, self._sites, is_anonymous=document.anonymous)

    def _here(self, scope: RuleScope, carried: CarriedRule) -> Iterator[_WantedRule]:
        """Yields a rule in this workspace's terms. One whose files are not here is left out."""

        def wanted(keys: Json) -> _WantedRule:
            body = parse_rule(keys).body()
            if not scope.takes(body):
                raise InputError(f"it has a {body['kind']} rule that is not about its device")
            return _WantedRule(scope.identity(body), body, carried)

        keys, holding = carried.keys, self._parts.holding
        if not carried.records:
            yield wanted(keys)
            # Here those files may have come another way, so a rule names each.
            records = [held[-1].record for part in carried.collected if (held := holding(part))]
            others = [r for r in records if scope.files[r.stream].collector != keys["collector"]]
            if others:
                yield wanted(keys | {"collector": None, "record": [r.own_id for r in others]})
            return
        if not (found := [held for part in carried.records if (held := holding(part))]):
            return
        rule = parse_rule(keys | {"record": found[0][0].record.own_id})
        if isinstance(rule, FileRule) and not keys.get("exclude"):  # Any part stands for its file.
            found = [held[-1:] for held in found]
        elif rule.span == ALWAYS and not self._parts.hold_only(carried.records):
            if carried.until is None:
                self.problems.append(
                    f"a {rule.kind} rule by {carried.author} is about one delivery to a raw file, "
                    "which this workspace got together with others; a new workspace can take it"
                )
            return
        records = sorted({each.record for held in found for each in held})
        yield wanted(keys | {"record": [record.own_id for record in records]})

    def _follow_approvals(self) -> None:
        engine, device = self._engine, self._document.device
        with engine.snapshot() as snapshot:
            here = {
                approval.rule: approvals.carried_approval(snapshot, approval).identity
                for approval in snapshot.approvals(device).all
            }
        theirs = {approval.identity for approval in self._document.approvals}
        if ended := [rule for rule, each in here.items() if each in self._before - theirs]:
            approvals.revoke_approvals(engine, ended)
        state = None
        try:
            for wanted in self._document.approvals:
                is_settled = wanted.identity in {*here.values(), *self._before}
                is_settled = is_settled or approvals.approve_alike(engine, device, wanted)
                if not is_settled:  # It holds changes back, so it is made as things then stood.
                    self._become(state := wanted.state)
                    is_settled = approvals.approve_alike(engine, device, wanted)
                if is_settled:
                    self.shared.add(wanted.identity)
                else:
                    span = f"from {wanted.keys.get('from')} until {wanted.keys.get('until')}"
                    self.problems.append(
                        f"{wanted.author} approved {device} {span} with values that this "
                        "workspace cannot make, so that range is not approved here"
                    )
        finally:
            if state is not None:
                self._become(None)

    def _become(self, state: int | None) -> str:
        """Commits the rules of a state, or of the present. Returns what that changed."""

        def commit() -> str:
            change = Change()
            with self._engine.transaction(ACTION, change) as transaction:
                self._write(transaction, state)
                if summary := summarise(change):
                    # They were checked where they were written, each in its own time.
                    transaction.apply_rules(
                        stack=True, returning_to=transaction.rules, check_names=False
                    )
                    which = "the rules" if state is None else "the rules behind an approval"
                    transaction.summary = f"took {which} from Git: {summary}"
            return transaction.summary

        return self._engine.repeating(commit)

    def _write(self, transaction: Transaction, state: int | None) -> None:
        local = [*self._local(transaction)]
        wanted = [w for w in self._rules if w.carried and w.carried.is_in_force(state)]
        if state is None:
            revoked_here = self._before - {rule.identity for rule in local}
            wanted = [rule for rule in wanted if rule.identity not in revoked_here]
        else:
            wanted += self._leaving_out_later(self._scope(transaction), state)
        places, edits = _aligned(local, wanted, may_revise=state is None), dict[str, str | None]()
        for place in sorted({*range(len(local))} - {*places}):
            if state is None or not local[place].is_set_aside:
                note = "not among the rules in Git" if state is None else _SET_ASIDE
                transaction.write_rule(None, rule=local[place].id, note=note)
        for rule, found in zip(wanted, places, strict=True):
            old = None if found is None else local[found]
            if old and old.identity == rule.identity and not old.is_set_aside:
                continue
            if old and old.identity == rule.identity and self._document.anonymous:
                _put_back(transaction, old)
                continue
            write = partial(transaction.write_rule, rule.body, rule=old.id if old else None)
            if carried := rule.carried:
                origin = self._origin(transaction, carried, edits)
                write(origin=origin, author=carried.author, reviewer=carried.reviewer)
            else:
                write(origin={_SET_ASIDE: True})

    def _local(self, snapshot: Snapshot) -> Iterator[_LocalRule]:
        """Yields the rules here that the document has a say in, in order."""
        scope, known = self._scope(snapshot), self._before | {w.identity for w in self._rules}
        revisions = snapshot.revisions_between(0, snapshot.number)
        for number, group in groupby(revisions, lambda revision: revision.id):
            *earlier, latest = group
            is_set_aside = latest.body is None and latest.note == _SET_ASIDE
            stored = earlier[-1] if is_set_aside else latest
            if not (stored.body and scope.takes(stored.body)):
                continue
            if scope.is_among(stored.body, known) or _SET_ASIDE in (stored.origin or {}):
                yield _LocalRule(scope.identity(stored.body), stored.body, number, is_set_aside)

    def _leaving_out_later(self, scope: RuleScope, state: int) -> Iterator[_WantedRule]:
        arrived = defaultdict[int | None, int](int)
        for part in (part for part in self._document.arrived if part.since <= state):
            stream = self._parts.stream_of(part)
            arrived[stream] = max(arrived[stream], part.size)
        later = sorted(
            each.record
            for stream, placed in self._parts.records.items()
            for each in placed
            if each.start >= arrived[stream]
        )
        if later:
            keys: Json = {"kind": "decode", "record": [record.own_id for record in later]}
            keys |= {"exclude": True, "reason": "these came after an approval that is in Git"}
            body = parse_rule(keys).body()
            yield _WantedRule(scope.identity(body), body, None)

    def _origin(
        self, transaction: Transaction, rule: CarriedRule, stored: dict[str, str | None]
    ) -> Json | None:
        """Returns where a rule came from. The record of an edit in Git is stored here too."""
        if not (edit := rule.edit):
            return rule.origin or None
        if edit.path not in stored:
            stored[edit.path], url = None, str(rule.origin.get("url"))
            source = Origin(edit.device, edit.collector, False, edit.name, url)
            if (data := self._read_edit(edit.path)) is not None:
                with suppress(ErasedError):
                    stored[edit.path] = transaction.add_file(lambda: BytesIO(data), source).id
        return rule.origin | {"record": stored[edit.path]} if stored[edit.path] else None


def _put_back(transaction: Transaction, rule: _LocalRule) -> None:
    """Brings back a rule that was set aside, with the author and the words that only it has."""
    was = transaction.revisions(rule.id)[-2]
    transaction.write_rule(
        was.body, rule=rule.id, origin=was.origin, author=was.author, reviewer=was.reviewer
    )


def _aligned(
    local: list[_LocalRule], wanted: list[_WantedRule], *, may_revise: bool
) -> list[int | None]:
    """Finds for each wanted rule the place of the local one that becomes it, if any does.

    Rules apply in the order of their numbers, so all that follow a new one must be new too. A rule
    for many devices is spared that, since it would change its place among the others' rules.
    """
    places, needed = defaultdict[str, list[int]](list), {rule.identity for rule in wanted}
    for place, each in enumerate(local):
        places[each.identity].append(place)
    found: list[int | None] = []
    first = 0  # of the places that are left
    for rule in wanted:
        same = places[rule.identity]
        chosen = next((place for place in same if place >= first), None)
        if chosen is None and may_revise and first < len(local):
            old = local[first]
            is_revised = old.identity not in needed and old.body["kind"] == rule.body["kind"]
            chosen = first if is_revised and not old.is_set_aside else None
        is_for_many = "record" not in rule.body and is_glob(rule.body.get("device", "*"))
        if chosen is None and same and is_for_many:
            chosen = same[0]
        else:
            first = len(local) if chosen is None else chosen + 1
        if chosen in same:
            same.remove(chosen)
        found.append(chosen)
    return found
