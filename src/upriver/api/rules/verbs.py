"""Adding, listing, exporting and revoking rules."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from upriver.api.base import Change, CommitLike, Verbs
from upriver.api.rules.database_tables import follow_new_zones
from upriver.api.rules.in_force import InForce, summarise
from upriver.api.rules.toml_files import Draft, drafts_of, write_rules
from upriver.correct.kinds import parse_rule
from upriver.decode import formats
from upriver.engine.folder import PathName
from upriver.engine.rule_checks import RuleConflict
from upriver.engine.rulebook import Rulebook
from upriver.engine.stacking import refuse_repeats
from upriver.features.marine.vessels import SELF
from upriver.model.commits import Commit, StoredRule
from upriver.model.errors import InputError, NotFoundError
from upriver.model.keys import KeyFault
from upriver.model.rules import is_glob, matches
from upriver.model.times import zone_name

Keys = Mapping[str, Any]

_LISTING = pl.Schema(
    {
        **dict.fromkeys(("id", "revision", "commit"), pl.Int64),
        **dict.fromkeys(("author", "kind", "device", "reason", "rule"), pl.String),
        "revoked": pl.Boolean,
    }
)


class RuleVerbs(Verbs):
    def add_rules(
        self, rules: PathName | Keys | Iterable[Keys], *, stack: bool = False, dry_run: bool = False
    ) -> Change:
        """Adds rules from a TOML file or from dictionaries, all in one commit or none of them.

        A rule that is already in force is left alone. One with an `id` revises that rule.
        A correction that another rule already makes is refused, unless `stack` asks for both.
        """
        drafts, change = drafts_of(rules), Change(dry_run=dry_run)
        with self._changing("rules add", change) as (commit, before):
            self._add_drafts(commit, before, drafts, change, stack=stack)
        return change

    def revoke(self, *rules: int, reason: str | None = None, dry_run: bool = False) -> Change:
        change, history = Change(dry_run=dry_run), self._store.history
        with self._changing("rules revoke", change) as (commit, before):
            for rule in dict.fromkeys(rules):
                if (latest := history.revisions(rule)[-1]).body is None:
                    raise InputError(f"rule {rule} was already revoked, by commit {latest.commit}")
                change.revoked.append(history.write_rule(commit, None, rule=rule, note=reason))
            follow_new_zones(self._store, commit, before, change)
            self._apply_rules(commit, before, change)
            commit.summary = summarise(change) + (f": {reason}" if reason and rules else "")
        return change

    def rules(
        self, device: str | None = None, *, as_of: CommitLike | None = None, history: bool = False
    ) -> pl.DataFrame:
        """The rules in force, or with `history` every revision. `rule` holds the keys as JSON."""
        with self._store.reading():
            rows = [
                (
                    rule.id,
                    rule.revision,
                    rule.commit,
                    rule.author,
                    body["kind"],
                    body.get("device"),
                    rule.note if rule.body is None else body.get("reason"),
                    json.dumps(body, ensure_ascii=False),
                    rule.body is None,
                )
                for rule, body in self._listed(device, as_of, history)
            ]
        return pl.DataFrame(rows, _LISTING, orient="row")

    def export_rules(self, device: str | None = None, *, as_of: CommitLike | None = None) -> str:
        """TOML for `add_rules`, here or in another workspace.

        Rules that name a record mean nothing elsewhere, so they are written as comments.
        """
        with self._store.reading():
            rules = [rule for rule, _ in self._listed(device, as_of, history=False)]
        local = [rule for rule in rules if "record" in (rule.body or {})]
        comments = "".join(f"# {line}\n" for line in write_rules(local).split("\n")[:-1])
        heading = "\n# These name records of the workspace that they came from.\n" if local else ""
        return write_rules(rule for rule in rules if rule not in local) + heading + comments

    def _listed(
        self, device: str | None, as_of: CommitLike | None, history: bool
    ) -> list[tuple[StoredRule, Keys]]:
        """Each with its keys; for a revocation, those of the revision before it."""
        stored, number = self._store.history, self._commit_number(as_of)
        device = device and self.device_name(device)
        through = stored.head() if number is None else number
        listed: list[tuple[StoredRule, Keys]] = []
        for rule in stored.rules_between(0, through) if history else stored.rules(number):
            if rule.body or history:
                listed.append((rule, rule.body or listed[-1][1]))
        return [
            pair for pair in listed if not device or matches([pair[1].get("device", "*")], device)
        ]

    def _add_drafts(
        self,
        commit: Commit,
        before: Rulebook,
        drafts: list[Draft],
        change: Change,
        *,
        stack: bool = False,
    ) -> None:
        drafts = [self._with_device_named(draft) for draft in drafts]
        in_force = InForce(before)
        written: dict[int, Draft] = {}
        zones = _Zones(before, drafts)
        for draft in drafts:
            try:
                rule = self._write(commit, draft, zones, in_force, change)
            except (InputError, NotFoundError) as error:
                key = error.key if isinstance(error, KeyFault) else None
                raise error.at(draft.file, draft.line_of(key)) from None
            written[rule] = draft
        for entry in in_force.overruled({*change.unchanged, *change.revised}):
            if entry.id in change.unchanged:
                change.unchanged.remove(entry.id)
                change.revoked.append(
                    self._store.history.write_rule(commit, None, rule=entry.id, note="added again")
                )
                change.added.append(self._store.history.write_rule(commit, entry.rule.body()))
        if change.added or change.revised:
            follow_new_zones(self._store, commit, before, change)
            try:
                if not stack:
                    refuse_repeats(self._store, before, written.keys() - set(change.unchanged))
                self._apply_rules(commit, before, change)
            except RuleConflict as conflict:
                draft = written[max(rule for rule in conflict.rules if rule in written)]
                raise conflict.at(draft.file, draft.line) from None
            commit.summary = summarise(change)

    def _with_device_named(self, draft: Draft) -> Draft:
        if (device := draft.keys.get("device")) not in SELF:
            return draft
        return replace(draft, keys={**draft.keys, "device": self.device_name(device)})

    def _write(
        self, commit: Commit, draft: Draft, zones: "_Zones", in_force: "InForce", change: Change
    ) -> int:
        keys, history = dict(draft.keys), self._store.history
        revises = keys.pop("id", None)
        if records := keys.get("record"):
            names = records if isinstance(records, list | tuple) else [records]
            keys["record"] = [self._store.journal.record(name).own_id for name in names]
        rule = parse_rule(keys, zones.of(keys.get("device")))
        if name := getattr(rule, "format", None):
            formats.decoder_for(name)
        if revises is None:
            if (same := in_force.take(rule)) is not None:
                change.unchanged.append(same)
                return same
            change.added.append(history.write_rule(commit, rule.body()))
            return change.added[-1]
        if type(revises) is not int:
            raise KeyFault("`id` is the number of the rule to revise", "id")
        latest = history.revisions(revises)[-1]
        if latest.body == rule.body():
            change.unchanged.append(revises)
        else:
            change.revised.append(
                history.write_rule(commit, rule.body(), rule=revises, origin=latest.origin)
            )
        return revises


class _Zones:
    """Devices' zones, counting those that the new rules give."""

    def __init__(self, rulebook: Rulebook, drafts: list[Draft]) -> None:
        self._rulebook = rulebook
        self._known: dict[str, str | None] = {}
        self._given = [draft.keys for draft in drafts if draft.keys.get("kind") == "device"]

    def of(self, device: object) -> str | None:
        if device is None or is_glob(name := str(device).strip()):
            return None
        if name not in self._known:
            given = [
                k["timezone"]
                for k in self._given
                if "timezone" in k and matches([str(k.get("device", "*"))], name)
            ]
            self._known[name] = zone_name(str(given[-1])) if given else self._rulebook.zone_of(name)
        return self._known[name]
