"""Works out which instrument gives each of a site's tracks its readings, and when."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from upriver.correct.deployment import Deployment, Placement, as_readings, compared_name
from upriver.engine import levels
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.readings import Track
from upriver.model.rows import Rows
from upriver.model.rules import Revision
from upriver.model.spans import Span, common, within, without
from upriver.store import Store

ByTrack = dict[Track, list[Placement]]
TracksOf = Callable[[Track], list[Track]]  # lists the tracks of a series


def deliveries(
    store: Store, track: int, placements: Iterable[Placement], span: Span, as_of: int | None
) -> Rows:
    """Reads a track's readings in a range: what records gave it, and what deployments do."""
    parts = [store.chunks.read("decoded", track, span, as_of)]
    for placement in placements:
        if placement.spans[-1].stop <= span.start or placement.spans[0].start >= span.stop:
            continue  # A site may have had hundreds.
        for part in within(placement.spans, span):
            number = store.catalog.track_id(placement.instrument)
            parts.append(as_readings(levels.read(store, number, "corrected", part, as_of)))
    return Rows.merged(parts) if parts[1:] else parts[0]


class _Offer(NamedTuple):
    """A channel of an instrument that a deployment would give a site, if that has values."""

    entry: Revision[Deployment]
    series: Track
    compared: str  # the site's name for it, where it stands beside another


class SitePlacements:
    """One site's placements. An instrument's channel is looked at only when it is asked for."""

    def __init__(
        self, rulebook: Rulebook, site: str, channels_of: Callable[[str], Iterable[str]]
    ) -> None:
        """`channels_of` lists the channels that a device may have."""
        self._site = site
        self._offers = defaultdict[str, list[_Offer]](list)
        self._placed: dict[str, ByTrack] = {}

        @cache  # A site may have had hundreds of deployments, of a few instruments.
        def offered(instrument: str, *named: tuple[str, str]) -> list[tuple[str, Track, str]]:
            return [
                (
                    rulebook.current_name(site, name),
                    Track(instrument, rulebook.current_name(instrument, theirs)),
                    rulebook.current_name(site, compared_name(name, instrument)),
                )
                for theirs, name in named or ((name, name) for name in channels_of(instrument))
            ]

        for entry in rulebook.deployments_at(site):
            named = (entry.rule.channels or {}).items()
            for variable, series, compared in offered(entry.rule.instrument, *named):
                self._offers[variable].append(_Offer(entry, series, compared))
        beside = {o.compared: name for name, offers in self._offers.items() for o in offers}
        self._variable_of = {name: name for name in self._offers}
        self._variable_of |= {k: name for k, name in beside.items() if k not in self._offers}

    @property
    def channels(self) -> Iterable[str]:
        """The channels that deployments may give the site."""
        return self._variable_of.keys()

    def of(self, channel: str, tracks_of: TracksOf) -> ByTrack:
        """Returns the placements of each of a channel's tracks, in time order."""
        if (variable := self._variable_of.get(channel)) is None:
            return {}
        if variable not in self._placed:
            self._placed[variable] = {}  # for an instrument's formula that reads this very channel
            self._placed[variable] = self._place(variable, cache(tracks_of))
        return {t: found for t, found in self._placed[variable].items() if t.channel == channel}

    def _place(self, variable: str, tracks_of: TracksOf) -> ByTrack:
        """Gives each time to one instrument.

        Overlaps are refused with the rule, but a new column can make one later. Then a deployment
        that names the channel keeps it, or else the older, and the other is a comparison.
        """
        placed: ByTrack = defaultdict(list)
        taken = defaultdict[str, list[Span]](list)
        ranked = sorted(
            self._offers[variable], key=lambda o: (not o.entry.rule.channels, o.entry.id)
        )
        for entry, series, compared in ranked:
            rule = entry.rule
            tracks = [track for track in tracks_of(series) if rule.source in (None, track.source)]
            left = [rule.span] if tracks else []
            for channel in [compared] if rule.compare else [variable, compared]:
                overlaps = common(left, taken[channel])
                if not (spans := without(left, overlaps) if overlaps else left):
                    continue
                for span in spans:
                    insort(taken[channel], span)
                left = overlaps
                for track in tracks:  # Several sources stay apart. One alone is the site's series.
                    own = Track(self._site, channel, track.source if len(tracks) > 1 else "")
                    placed[own].append(Placement(entry.id, entry.revision, own, track, (*spans,)))
        return {track: sorted(placed[track], key=lambda p: p.spans) for track in sorted(placed)}
