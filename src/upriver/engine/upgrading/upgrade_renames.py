"""Keeps rules on their readings, where a newer decoder gives a channel another name."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from upriver.correct.kinds import parse_rule
from upriver.correct.step import Step
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.commits import Json
from upriver.model.readings import Track
from upriver.model.rules import SeriesRule, only_named
from upriver.store import Store

Digests = Counter[int]
"""By track, a sum of its rows' hashes, which does not depend on their order."""


class Renames:
    """The channels that an upgrade's decoding left without readings, and that rules are about."""

    def __init__(self, store: Store, rulebook: Rulebook, before: Digests, after: Digests) -> None:
        self._rulebook = rulebook
        old, new = (_by_channel(store, digests) for digests in (before, after))
        self._gone = {series: old[series] for series in old.keys() - new.keys()}
        self._new = defaultdict[tuple[str, int], list[Track]](list)
        for series in new.keys() - old.keys():
            self._new[series.device, new[series]].append(series)

    def rules(self) -> Iterator[Json]:
        """Yields a rename for each whose very readings are now another channel's."""
        for series in sorted(self._gone):
            if (successor := self._successor(series)) and self._left_behind(series, successor):
                keys = {"kind": "channel", "device": only_named(series.device)}
                keys |= {"channel": only_named(series.channel), "rename": successor.channel}
                yield parse_rule(keys | {"reason": "the upgrade reads it by this name"}).body()

    def stranded(self) -> list[int]:
        """Lists the rules about those that no rename can follow."""
        lost = (series for series in self._gone if not self._successor(series))
        return sorted({rule for series in lost for rule in self._left_behind(series, None)})

    def _successor(self, series: Track) -> Track | None:
        found = self._new[series.device, self._gone[series]]
        return found[0] if len(found) == 1 else None

    def _left_behind(self, series: Track, successor: Track | None) -> list[int]:
        """Lists the rules that name or read a channel, and not its successor."""
        rulebook, found = self._rulebook, []
        for entry in rulebook.of_kind(SeriesRule):
            rule = entry.rule
            old, new = (t and t._replace(source=rule.source or "") for t in (series, successor))
            selects = rule.channel and old and rulebook.selects(rule, old)
            if (selects and not (new and rulebook.selects(rule, new))) or _reads(rule, series):
                found.append(entry.id)
        return found


def _reads(rule: SeriesRule, series: Track) -> bool:
    names = rule.references if isinstance(rule, Step) else ()
    return any(
        name.channel == series.channel
        and (name.device == series.device if name.device else rule.selects_device(series.device))
        for name in names
    )


def _by_channel(store: Store, digests: Digests) -> Counter[Track]:
    sums = Counter[Track]()
    for number, digest in digests.items():
        sums[store.catalog.track(number)._replace(source="")] += digest
    return sums
