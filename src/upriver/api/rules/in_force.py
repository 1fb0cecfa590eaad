"""How new rules stand to those in force, for everything that writes rules."""

import json
from collections.abc import Collection

from upriver.engine.change import Change
from upriver.engine.rulebook import Rulebook
from upriver.model.rules import Revision, Rule
from upriver.model.text import plural

_OVERRIDING = ("edit", "flag", "order", "channel", "device", "decode")


class InForce:
    """Finds the rule that a new one repeats. Adding a drift twice would double it."""

    def __init__(self, rulebook: Rulebook) -> None:
        self._rules = rulebook.rules
        self._entries: dict[str, list[Revision[Rule]]] = {}
        for entry in rulebook.rules:
            self._entries.setdefault(_identity(entry.rule), []).append(entry)

    def take(self, rule: Rule) -> int | None:
        """Returns the id of a rule in force that equals this one. Each is returned only once."""
        found = self._entries.get(_identity(rule))
        return found.pop(0).id if found else None

    def overruled(self, repeated: Collection[int]) -> list[Revision[Rule]]:
        """Lists those of some repeated rules that a later rule overrides.

        Adding one again changes values.
        """
        others = [e for e in self._rules if e.id not in repeated and e.rule.kind in _OVERRIDING]
        return [
            entry
            for entry in self._rules
            if entry.id in repeated and any(_overrides(other, entry) for other in others)
        ]


def _overrides(later: Revision[Rule], earlier: Revision[Rule]) -> bool:
    a, b = later.rule, earlier.rule
    if later.id < earlier.id or a.kind != b.kind or not a.span.overlaps(b.span):
        return False
    return all(
        getattr(a, key, None) == getattr(b, key, None)
        for key in ("device", "channel", "record", "rename")
    )


def summarise(change: Change) -> str:
    parts = []
    for verb, ids in (
        ("added", change.added),
        ("revised", change.revised),
        ("revoked", change.revoked),
    ):
        if ids:
            named = f"rule{'s' * (len(ids) > 1)} {', '.join(map(str, ids))}"
            parts.append(f"{verb} {named if len(ids) <= 5 else plural(len(ids), 'rule')}")
    return ", ".join(parts)


def _identity(rule: Rule) -> str:
    return json.dumps(rule.body(), sort_keys=True)
