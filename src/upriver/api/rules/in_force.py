"""How new rules stand to those in force, for everything that writes rules."""

import json
from collections.abc import Collection, Iterator

from upriver.engine.change import Change
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.rules import Revision, Rule, is_glob
from upriver.model.wording import numbered

_OVERRIDING = ("edit", "flag", "order", "channel", "device", "decode")


class InForce:
    """Finds the rule that a new one repeats. Adding a drift twice would double it."""

    def __init__(self, rulebook: Rulebook) -> None:
        self._rulebook, self._seen = rulebook, set[int]()
        self._untaken: dict[str, list[int]] = {}  # by identity

    def take(self, rule: Rule) -> int | None:
        """Returns the id of a rule in force that equals this one. Each is returned only once."""
        alike = self._rulebook.placed_like(rule)
        if alike and alike[0] not in self._seen:
            self._seen.add(alike[0])
            for entry in self._rulebook.numbered(alike):
                self._untaken.setdefault(_identity(entry.rule), []).append(entry.id)
        found = self._untaken.get(_identity(rule))
        return found.pop(0) if found else None

    def overruled(self, repeated: Collection[int]) -> list[Revision[Rule]]:
        """Lists those of some repeated rules that a later rule overrides.

        Adding one again changes values.
        """
        return [
            entry
            for entry in self._rulebook.numbered(repeated)
            if entry.rule.kind in _OVERRIDING
            and any(
                other.id not in repeated and _overrides(other, entry)
                for other in self._rivals(entry.rule)
            )
        ]

    def _rivals(self, rule: Rule) -> Iterator[Revision[Rule]]:
        device = None if rule.device is None or is_glob(rule.device) else rule.device
        return self._rulebook.of_kind(type(rule), device, rule.span)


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
            parts.append(f"{verb} {numbered('rule', ids, most=5)}")
    return ", ".join(parts)


def _identity(rule: Rule) -> str:
    return json.dumps(rule.body(), sort_keys=True)
