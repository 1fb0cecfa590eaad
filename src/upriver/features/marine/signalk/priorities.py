"""Applies the ranking of a path's sources to new values and to statistics."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce

from upriver.api.query.priorities import Ranking, is_position
from upriver.engine.feed import Feed, Fresh
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.reader import Part, TrackReader
from upriver.model.descriptions import ChannelRule
from upriver.model.readings import Track
from upriver.model.rules import matches
from upriver.model.spans import Span


class RankedReader(TrackReader):
    """Reads the rows that count for statistics, which weigh them as if they were of one track."""

    def __init__(self, snapshot: Snapshot, ranking: Ranking) -> None:
        numbers = [*ranking.tracks.values()]
        super().__init__(snapshot, numbers[0], "corrected", ranking.rows)
        self._readers = [TrackReader(snapshot, number, "corrected") for number in numbers]

    def parts(
        self, span: Span, *, context: bool, origin: int = 0, rows: int | None = None
    ) -> Iterator[Part]:
        for window in self.snapshot.windows([reader.track for reader in self._readers], span):
            reach = (
                reduce(Span.clip, (r.reach(window) for r in self._readers)) if context else window
            )
            if len((found := self.read(reach)).between(window)):
                yield Part(found, window)


class Priorities:
    """Knows which paths serve one source at a time, so that the stream need not ask the store."""

    def __init__(self) -> None:
        self._version: int | None = None
        self._is_ranked = _ranked_by([])

    def follow_rules(self, snapshot: Snapshot) -> None:
        if (version := snapshot.rules_version()) != self._version:
            rules = [e.rule for e in snapshot.rules.of_kind(ChannelRule) if e.rule.priority]
            self._is_ranked, self._version = _ranked_by(rules), version

    def covers(self, track: Track) -> bool:
        return self._is_ranked(track.device, track.channel)

    def slot(self, track: Track) -> Track:
        """Returns a key that is the same for sources which stand in for each other."""
        return track._replace(source="") if self.covers(track) else track

    def preferred(self, parts: Sequence[Fresh], feed: Feed) -> list[Fresh]:
        """Leaves out the new values that give way to another source's."""
        snapshot, found, ranked = feed.snapshot, [], []
        self.follow_rules(snapshot)
        for part in parts:
            if not (ranking := self.covers(part.track) and Ranking.of(snapshot, *part.track[:2])):
                found.append(part)
            elif len(rows := part.rows[ranking.keeps(part.track, part.rows)]):
                ranked.append(feed.with_origin(part.track, rows))
        # A client that is sent only a path's last value takes it from the last part.
        return found + sorted(ranked, key=lambda part: int(part.rows.time[-1]))


def _ranked_by(rules: list[ChannelRule]) -> Callable[[str, str], bool]:
    @lru_cache(4096)
    def is_ranked(context: str, path: str) -> bool:
        ruled = (rule.selects_device(context) and matches(rule.channel, path) for rule in rules)
        return is_position(path) or any(ruled)

    return is_ranked
