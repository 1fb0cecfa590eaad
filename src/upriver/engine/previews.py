"""Holds a change to the dry run that was shown for it.

A dry run gives a token: the commit that it saw, a digest of what it would write, and a digest of
the effects. Nothing is stored, so a token outlasts a restart of the service.
"""

import json
import re
from dataclasses import asdict
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from upriver.engine.rulebook import Rulebook
from upriver.model.commits import Commit
from upriver.model.errors import InputError
from upriver.store import Store

if TYPE_CHECKING:
    from upriver.api.base import Change

_TOKEN = re.compile(r"([0-9]{1,16})-([0-9a-f]{16})-([0-9a-f]{16})")
# These differ from one try to the next, or hold ids that any new file's rule moves on.
_UNCOMPARED = ("commit", "run", "dry_run", "preview", "summary", "added", "warnings")


class OutdatedPreviewError(InputError):
    """The change is not the one that was previewed, so it was not made."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}, so this request saved nothing and needs a new preview")


class PreviewToken(NamedTuple):
    head: int
    writes: str
    effects: str

    def __str__(self) -> str:
        return "-".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := _TOKEN.fullmatch(text)):
            raise InputError(f"{text!r:.80} is not the `preview` of a dry run")
        return cls(int(parts[1]), parts[2], parts[3])

    @classmethod
    def of(cls, store: Store, commit: Commit, change: "Change") -> Self:
        """Leaves out the reason, which a person may write after seeing the preview."""
        checksums = {r.id: r.sha256.hex() for r in store.journal.records_in(commit.id)}
        rules = [
            (rule.id if rule.revision > 1 else None, rule.body and rule.body | {"reason": None})
            for rule in store.history.rules_between(commit.id - 1, commit.id)
        ]
        writes = [commit.action, rules, [*checksums]]
        effects = {key: value for key, value in asdict(change).items() if key not in _UNCOMPARED}
        return cls(commit.id - 1, _digest(writes, checksums), _digest(effects, checksums))

    def check_rules(self, store: Store) -> None:
        """Refuses once the rules have changed, which also keeps a token from being used twice.

        A new file's own rules do not count, since collectors add those all day.
        """
        history = store.history
        numbers = {rule.commit for rule in history.rules_between(self.head, history.head())}
        for commit in map(history.commit, sorted(numbers)):
            if commit.action != "ingest":
                raise OutdatedPreviewError(
                    f"commit {commit.id} by {commit.author} ({commit.summary}) "
                    "came after the preview"
                )

    def check_outcome(
        self, store: Store, commit: Commit, before: Rulebook, change: "Change"
    ) -> None:
        """Refuses a commit that writes something else, or that has other effects."""
        now = self.of(store, commit, change)
        if now.writes != self.writes:
            raise OutdatedPreviewError("this is not the change that was previewed")
        if now.effects != self.effects and not self._follows_live_data(store, commit, before):
            raise OutdatedPreviewError("the change would now have another effect than its preview")

    def _follows_live_data(self, store: Store, commit: Commit, before: Rulebook) -> bool:
        """Whether only live readings have come since, and a changed rule is open to new ones.

        Such a rule covers more rows at every tick, so no preview of it could ever be current.
        """
        history = store.history
        if not 0 < self.head < history.head():
            return False
        if not all(c.is_live for c in history.notable_between(self.head, history.head(), -1)):
            return False
        changed = {rule.id for rule in history.rules_between(commit.id - 1, commit.id)}
        rules = [e.rule for book in (before, Rulebook(store)) for e in book.numbered(changed)]
        seen_until = history.commit(self.head).time
        return any(rule.span.stop > seen_until for rule in rules)


def _digest(content: Any, checksums: dict[str, str]) -> str:
    """A new record gets another id at each try, so its checksum stands for it."""
    text = json.dumps(content, sort_keys=True, default=str)
    text = re.sub(r"[0-9a-f-]{36}", lambda found: checksums.get(found[0], found[0]), text)
    return sha256(text.encode()).hexdigest()[:16]
