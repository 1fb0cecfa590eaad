"""Finds the sensors behind a channel, and the visits to each."""

from collections.abc import Iterator
from functools import partial

from upriver.correct.visit_steps import PlacedVisit
from upriver.engine.meaning.channels import Channel
from upriver.engine.planning.visits import placed_visits_of
from upriver.engine.snapshot import Snapshot
from upriver.model.readings import Track
from upriver.model.spans import ALWAYS, Span, within


def sensors_of(snapshot: Snapshot, channel: Channel) -> Iterator[tuple[Channel, Span]]:
    """Yields a channel itself and, at a site, each instrument's channel with its time there."""
    yield channel, ALWAYS
    for placement in (each for n in channel.tracks.values() for each in snapshot.placements(n)):
        instrument = placement.instrument
        if number := snapshot.tracks(instrument.device).get(instrument):
            for sensor, period in sensors_of(snapshot, snapshot.channel_of(number)):
                yield from ((sensor, span) for span in within(placement.spans, period))


def placed_visits(snapshot: Snapshot, channel: Channel) -> Iterator[PlacedVisit]:
    """Yields each of a channel's own visits once, whichever of its sources it is for."""
    seen = set[int]()
    for source, number in channel.tracks.items():
        track = Track(channel.device, channel.name, source)
        for placed in placed_visits_of(snapshot.rules, track, partial(snapshot.placements, number)):
            if placed.visit.id not in seen:
                seen.add(placed.visit.id)
                yield placed


def visits_behind(snapshot: Snapshot, channel: Channel) -> Iterator[tuple[Channel, PlacedVisit]]:
    """Yields every visit that masks or corrects a channel's values, with the channel it is of."""
    seen = set[tuple[int, str]]()
    for sensor, period in sensors_of(snapshot, channel):
        for placed in placed_visits(snapshot, sensor):
            reach = placed.visit.rule.span.hull(placed.period or placed.visit.rule.span)
            if reach.overlaps(period) and (placed.visit.id, sensor.name) not in seen:
                seen.add((placed.visit.id, sensor.name))
                yield sensor, placed
