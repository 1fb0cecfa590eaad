"""Where a device is at each time of an answer: by its own fixes, or by `device` rules."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from upriver.api.export.intervals import Times
from upriver.api.query.positions import fixes_in
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.descriptions import DeviceRule
from upriver.model.spans import BEGINNING, END, Span

Degrees = NDArray[np.float64]  # a row of latitudes and a row of longitudes; NaN where unknown
Depths = tuple[tuple[int, float | None], ...]  # each in metres, with the time from which it holds


@dataclass(frozen=True)
class DevicePlace:
    """What `device` rules say of a device during some range."""

    name: str | None = None
    description: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    elevation: float | None = None


def places_of(snapshot: Snapshot, device: str, span: Span) -> list[tuple[Span, DevicePlace]]:
    """Divides a range by what the rules say. The device's own win, and then the later."""
    rules = [entry.rule for entry in snapshot.rules.of_kind(DeviceRule, device)]
    rules.sort(key=lambda rule: rule.device == device)
    edges = sorted({*span, *(edge for rule in rules for edge in rule.span if span.holds(edge))})
    keys, places = {*DevicePlace.__annotations__}, list[tuple[Span, DevicePlace]]()
    for start, stop in pairwise(edges):
        said = (r.model_dump(include=keys, exclude_none=True) for r in rules if r.span.holds(start))
        place = DevicePlace(**{key: value for given in said for key, value in given.items()})
        if places and places[-1][1] == place:
            start = places.pop()[0].start
        places.append((Span(start, stop), place))
    return places


def depths_of(snapshot: Snapshot, track: int, span: Span) -> Depths:
    """Lists the depths at which a site's track was measured in a range."""
    site, found = snapshot.track(track).device, list[tuple[int, float | None]]()
    stated = {entry.id: entry.rule.depth for entry in snapshot.rules.deployments_at(site)}
    parts = ((part, each.rule_id) for each in snapshot.placements(track) for part in each.spans)
    for part, rule in sorted(parts):
        if part.overlaps(span) and not (found and found[-1][1] == stated[rule]):
            found.append((part.start if found else BEGINNING, stated[rule]))
    return tuple(found)


def stated_positions(places: list[tuple[Span, DevicePlace]], times: Times) -> Degrees:
    """Returns the position that the rules give for each time."""
    known = np.array([(place.latitude, place.longitude) for _, place in places], np.float64)
    starts = np.array([span.start for span, _ in places])
    return np.asarray(known[starts.searchsorted(times, "right") - 1].T)


def nearest_fixes(
    snapshot: Snapshot, channels: list[Channel], times: Times, earliest: Times, latest: Times
) -> Degrees:
    """Returns the usable fix that is nearest to each time, of those between two others."""
    found, distance = np.full((2, len(times)), np.nan), np.full(len(times), END)
    tracks = [track for channel in channels for track in channel.tracks.values()]
    for window in snapshot.windows(tracks, Span(int(earliest[0]), int(latest[-1]) + 1)):
        if not len(fixes := fixes_in(snapshot, channels, window)):
            continue
        fixed, degrees = fixes["time"].to_numpy(), fixes["latitude", "longitude"].to_numpy().T
        after = fixed.searchsorted(times)
        for rows in (after - 1, after):
            rows = rows.clip(0, len(fixed) - 1)
            apart = np.abs(fixed[rows] - times)
            nearer = (apart < distance) & (fixed[rows] >= earliest) & (fixed[rows] <= latest)
            found[:, nearer], distance[nearer] = degrees[:, rows[nearer]], apart[nearer]
    return found
