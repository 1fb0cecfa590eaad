"""The revisions of rules, which are only ever appended to, and searches among those in force."""

import json
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from upriver.model.commits import Commit, Json, StoredRule
from upriver.model.errors import NotFoundError
from upriver.model.spans import END, Span
from upriver.store.columns import RULE_ROWS, RULES
from upriver.store.database import StoreDatabase
from upriver.store.intervals import overlapping
from upriver.store.rule_index import ANY_DEVICE, IndexEntry, index_entry

# In a search, ?1 and ?2 are a range, ?3 the last revision that counts, and ?4 the last commit.
_IN_FORCE = """+rules.rowid <= ?3 AND +commit_id <= ?4 AND NOT EXISTS (
    SELECT 1 FROM rules later WHERE later.id = rules.id AND later.revision = rules.revision + 1
    AND later.rowid <= ?3 AND later.commit_id <= ?4)"""
_BY_TIME = f"{overlapping('rules', 'rules_by_time')} AND {_IN_FORCE}"
_IN_FAMILY = f"""FROM rules INDEXED BY rules_by_family
    WHERE kind = ?5 AND device = ?6 AND family = ?7 AND {_IN_FORCE}"""
_AMONG = "IN (SELECT value FROM json_each(?5))"


class FamilyKey(NamedTuple):
    """Names the rules that differ only in when, why and by how much they act."""

    kind: str
    device: str
    family: int


class Rules:
    """The table of rules."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database

    def version(self) -> int:
        """Returns a number that goes up with every change of rules."""
        return self._database.one("SELECT max(rowid) FROM rules") or 0

    def write(
        self,
        commit: Commit,
        body: Json | None,
        *,
        rule: int | None = None,
        note: str | None = None,
        origin: Json | None = None,
        reviewer: str | None = None,
    ) -> int:
        """Adds a rule, or with an id its next revision. No body revokes it."""
        if rule is None:
            rule = self._database.next_id("rules")
        revision = self._database.one("SELECT count(*) FROM rules WHERE id = ?", rule) + 1
        row = (rule, revision, commit.id, commit.author, _dump(body), note, _dump(origin))
        entry = index_entry(body) if body else (None,) * len(IndexEntry._fields)
        self._database.insert("rules", RULE_ROWS, (*row, reviewer, *entry))
        return rule

    def overwrite(self, revision: StoredRule, like: StoredRule | None) -> None:
        """Makes a revision say what an earlier one did, or nothing. Only an erasure does this."""
        body, origin = (like.body, like.origin) if like else (None, None)
        entry = index_entry(body) if body else (None,) * len(IndexEntry._fields)
        columns = ", ".join(
            f"{name} = ?" for name in ("body", "note", "origin", *IndexEntry._fields)
        )
        self._database.run(
            f"UPDATE rules SET {columns} WHERE id = ? AND revision = ?",
            _dump(body), "erased", _dump(origin), *entry, revision.id, revision.revision,
        )  # fmt: skip

    def in_force(self, as_of: int | None = None) -> "RulesInForce":
        return RulesInForce(self._database, self.version(), END if as_of is None else as_of)

    def bodies_with_missing_codes(self) -> list[Json]:
        """Lists every revision of a `channel` rule that has had `missing`."""
        sql = """SELECT DISTINCT body FROM rules
                 WHERE kind = 'channel' AND instr(body, '"missing"')"""
        return [json.loads(body) for (body,) in self._database.rows(sql)]

    def approving_or_renaming(self, device: str) -> list[StoredRule]:
        """Lists every revision of the rules that have approved a device, or may rename there."""
        condition = """id IN (SELECT id FROM rules WHERE kind = 'approval' AND device = ?1 UNION ALL
                              SELECT id FROM rules WHERE kind = 'channel' AND device IN (?1, ?2)
                              AND instr(body, '"rename"'))"""
        return _select(self._database, condition, device, ANY_DEVICE)

    def revisions(self, rule: int) -> list[StoredRule]:
        if not (0 < rule < 2**63 and (revisions := _select(self._database, "id = ?", rule))):
            raise NotFoundError(f"there is no rule {rule}; `upriver rules list` shows them")
        return revisions

    def between(self, after: int, through: int) -> list[StoredRule]:
        """Lists the revisions that a range of commits wrote, by rule."""
        return _select(self._database, "commit_id > ? AND commit_id <= ?", after, through)

    def replaced_by(self, revisions: Iterable[StoredRule]) -> list[StoredRule]:
        """Lists the revision before each of these, where there is one."""
        earlier = [(rule.id, rule.revision - 1) for rule in revisions if rule.revision > 1]
        condition = "(id, revision) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))"
        return _select(self._database, condition, json.dumps(earlier))


class RulesInForce:
    """Searches among the rules of one commit. What is written after it was made does not count.

    Unless a method says otherwise, it returns the ids of rules.
    """

    def __init__(self, database: StoreDatabase, version: int, commit: int) -> None:
        self._database, self.bounds = database, (version, commit)

    def load(self, ids: Collection[int] | None = None) -> list[StoredRule]:
        """Returns those of some rules that are in force, or else all, oldest first."""
        condition = f"body NOT NULL AND {_IN_FORCE}"
        if ids is None:
            return _select(self._database, condition, *Span(), *self.bounds)
        bindings = (*Span(), *self.bounds, json.dumps([*ids]))
        return _select(self._database, f"id {_AMONG} AND {condition}", *bindings)

    def kinds(self) -> dict[str, int]:
        """Returns each kind, with one of its rules."""
        sql = f"""WITH RECURSIVE kinds (name) AS (
                SELECT min(kind) FROM rules UNION ALL
                SELECT (SELECT min(kind) FROM rules WHERE kind > name) FROM kinds
                WHERE name NOT NULL)
            SELECT name, (SELECT id FROM rules WHERE kind = name AND {_IN_FORCE}) FROM kinds"""
        return {kind: rule for kind, rule in self._rows(sql, Span()) if rule}

    def kinds_for(self, device: str, kinds: list[str]) -> list[str]:
        """Lists those of some kinds that have ever had a rule which may act on a device."""
        sql = """SELECT value FROM json_each(?5) WHERE EXISTS
                 (SELECT 1 FROM rules WHERE kind = value AND device IN (?6, ?7))"""
        return [kind for (kind,) in self._rows(sql, Span(), json.dumps(kinds), device, ANY_DEVICE)]

    def of_kinds(self, kinds: list[str], device: str | None, span: Span) -> list[int]:
        """Finds those that may act in a range: on one device, or with None on any."""
        if device is None:
            sql = f"""SELECT id FROM rules
                      WHERE kind {_AMONG} AND start < ?2 AND stop > ?1 AND {_IN_FORCE}"""
            return self._ids(sql, span, json.dumps(kinds))
        sql = f"SELECT id {_BY_TIME} AND kind {_AMONG} AND device IN (?6, ?7)"
        return self._ids(sql, span, json.dumps(kinds), device, ANY_DEVICE)

    def placed_like(self, entry: IndexEntry) -> list[int]:
        """Finds those with the same kind, device and range as an entry."""
        sql = f"""SELECT id FROM rules INDEXED BY rules_by_time WHERE start = ?1 AND stop = ?2
                  AND kind = ?5 AND device = ?6 AND scale = ?7 AND {_IN_FORCE}"""
        return self._ids(sql, Span(entry.start, entry.stop), entry.kind, entry.device, entry.scale)

    def devices(self, kinds: list[str]) -> list[str]:
        """Lists the devices that rules of some kinds name in full."""
        sql = f"""SELECT device FROM
                (SELECT DISTINCT kind AS its_kind, device FROM rules WHERE kind {_AMONG}) named
            WHERE device != ?6 AND EXISTS (SELECT 1 FROM rules
                WHERE kind = its_kind AND device = named.device AND {_IN_FORCE})"""
        return sorted({*self._ids(sql, Span(), json.dumps(kinds), ANY_DEVICE)})

    def examples(self) -> list[int]:
        """Finds one of each family, whatever device it names."""
        sql = f"SELECT min(id) FROM rules WHERE body NOT NULL AND {_IN_FORCE} GROUP BY family"
        return self._ids(sql, Span())

    def reading_devices(self, kinds: list[str]) -> list[int]:
        """Finds one of each family that may read a device by its name."""
        sql = f"""SELECT (SELECT id FROM rules INDEXED BY rules_by_family WHERE {_IN_FORCE}
                          AND (kind, device, family) = (found.kind, found.device, found.family))
            FROM (SELECT DISTINCT kind, device, family FROM rules INDEXED BY rules_reading_devices
                  WHERE reads_device AND kind {_AMONG}) found"""
        return [rule for rule in self._ids(sql, Span(), json.dumps(kinds)) if rule]

    def families(self, kinds: list[str], device: str, most: int) -> dict[FamilyKey, list[int]]:
        """Finds the families that name a device, each with its first few rules."""
        # It steps through the index from each family to the next, over their rules.
        sql = f"""WITH RECURSIVE found (its_kind, its_family) AS (
                SELECT value, (SELECT min(family) FROM rules WHERE kind = value AND device = ?6)
                FROM json_each(?5) UNION ALL
                SELECT its_kind, (SELECT min(family) FROM rules
                                  WHERE kind = its_kind AND device = ?6 AND family > its_family)
                FROM found WHERE its_family NOT NULL)
            SELECT kind, family, id FROM found CROSS JOIN rules ON rules.rowid IN (
                SELECT rowid FROM rules INDEXED BY rules_by_family WHERE kind = its_kind
                AND device = ?6 AND family = its_family AND {_IN_FORCE} ORDER BY start LIMIT ?7)
            ORDER BY id"""
        found: dict[FamilyKey, list[int]] = {}
        for kind, family, rule in self._rows(sql, Span(), json.dumps(kinds), device, most):
            found.setdefault(FamilyKey(kind, device, family), []).append(rule)
        return found

    def naming(
        self, kinds: list[str], devices: Collection[str], most: int
    ) -> list[tuple[FamilyKey, StoredRule]] | None:
        """Loads the rules that name some devices, by their starts, or None if there are more."""
        sql = f"""SELECT start, rules.rowid, kind, device, family, {RULES}
            FROM rules INDEXED BY rules_by_family WHERE kind {_AMONG}
            AND device IN (SELECT value FROM json_each(?6)) AND {_IN_FORCE} LIMIT ?7"""
        rows = self._rows(sql, Span(), json.dumps(kinds), json.dumps([*devices]), most + 1)
        if len(rows) > most:
            return None
        return [(FamilyKey(*row[2:5]), _stored_rule(row[5:])) for row in sorted(rows)]

    def members(self, family: FamilyKey, span: Span) -> list[int]:
        """Finds those of a family that overlap a range."""
        sql = f"SELECT id {_BY_TIME} AND kind = ?5 AND device = ?6 AND family = ?7"
        return self._ids(sql, span, *family)

    def starting(self, family: FamilyKey, span: Span) -> list[int]:
        """Finds those of a family that start in a range."""
        return self._ids(f"SELECT id {_IN_FAMILY} AND start >= ?1 AND start < ?2", span, *family)

    def starts_around(self, family: FamilyKey, span: Span) -> tuple[int | None, int | None]:
        """Returns a family's last start before a range, and its first start after it."""
        sql = f"""SELECT (SELECT start {_IN_FAMILY} AND start < ?1 ORDER BY start DESC),
                         (SELECT start {_IN_FAMILY} AND start >= ?2 ORDER BY start)"""
        [(before, after)] = self._rows(sql, span, *family)
        return before, after

    def _rows(self, sql: str, span: Span, *others: object) -> list[tuple[Any, ...]]:
        return self._database.rows(sql, *span, *self.bounds, *others)

    def _ids(self, sql: str, span: Span, *others: object) -> list[Any]:
        return [first for (first,) in self._rows(sql, span, *others)]


def _select(database: StoreDatabase, condition: str, *bindings: object) -> list[StoredRule]:
    rows = database.rows(f"SELECT {RULES} FROM rules WHERE {condition}", *bindings)
    return [*map(_stored_rule, sorted(rows))]


def _stored_rule(row: tuple[Any, ...]) -> StoredRule:
    rule, revision, commit, author, body, note, origin, reviewer = row
    return StoredRule(rule, revision, commit, author, _load(body), note, _load(origin), reviewer)


def _dump(value: Json | None) -> str | None:
    """Writes unescaped JSON, so that half a surrogate pair fails here and not in later queries."""
    return None if value is None else json.dumps(value, ensure_ascii=False)


def _load(text: str | None) -> Json | None:
    return None if text is None else dict(json.loads(text))
