"""A device's channels: their order, their tracks, and what describes them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from upriver.correct.channel_units import ChannelUnits
from upriver.engine import levels
from upriver.engine.meaning.meanings import MeaningBook
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.descriptions import ChannelRule
from upriver.model.readings import Level, Track
from upriver.model.rules import is_glob, matches
from upriver.store import Store

# Signal K gives the unit to this object's members, so the channel itself has none.
_MEMBER_UNITS = {"navigation.attitude": "rad"}


@dataclass
class Channel:
    """One of a device's channels. `Snapshot.meanings` tells what its values mean at each time."""

    device: str
    name: str
    tracks: dict[str, int] = field(default_factory=dict)  # by source
    units: ChannelUnits = field(default_factory=ChannelUnits)
    serial: str | None = None  # the latest
    label: str | None = None
    description: str | None = None
    winddb: str | None = None

    @property
    def unit(self) -> str | None:
        """The unit of the corrected values."""
        return self.units.unit

    @property
    def decoded_unit(self) -> str | None:
        return self.units.decoded_unit

    def unit_at(self, level: Level) -> str | None:
        return self.units.at(level)

    def unit_of_numbers(self, level: Level) -> str | None:
        """Returns the unit of its values, or of the numbers inside them if they are objects."""
        return self.unit_at(level) or _MEMBER_UNITS.get(self.name)

    def is_mixed(self, level: Level) -> bool:
        """Tells whether the rows of a level are stored in several units."""
        return bool(self.units.mixed.get(level))


class DeviceChannels:
    """A device's channels that have rows. Each is described only if it is asked for."""

    def __init__(
        self, store: Store, rulebook: Rulebook, book: MeaningBook, device: str, as_of: int | None
    ) -> None:
        self._rulebook, self._book, self._device = rulebook, book, device
        self.tracks: dict[str, dict[str, int]] = {}  # by channel and source
        for track, number in store.catalog.tracks(device).items():
            if levels.has_values(store, number, as_of):
                self.tracks.setdefault(track.channel, {})[track.source] = number

    def all(self) -> list[Channel]:
        """Lists the logger's columns in order, then derived channels."""
        return [*map(self._describe, self._order)]

    def named(self, name: str) -> list[Channel]:
        """Picks the channels that a name means: itself, a glob, or a name without its unit."""
        # Approved values stay under an old name, if they would otherwise mix with others.
        own = dict.fromkeys([name, self._rulebook.current_name(self._device, name)])
        if known := [each for each in own if each in self.tracks]:
            return [*map(self._describe, known)]
        if is_glob(name) and (matching := [each for each in self._order if matches([name], each)]):
            return [*map(self._describe, matching)]
        close = [each for each in self.tracks if _without_unit(each) == name.casefold()]
        return [self._describe(close[0])] if len(close) == 1 else []

    @cached_property
    def _order(self) -> list[str]:
        columns = _column_order(self._book, self._device, self.tracks)
        return [*dict.fromkeys([*columns, *self.tracks])]

    def _describe(self, name: str) -> Channel:
        return describe(self._rulebook, self._book, self._device, name, self.tracks[name])


def describe(
    rulebook: Rulebook, book: MeaningBook, device: str, name: str, tracks: dict[str, int]
) -> Channel:
    """Returns a channel with what its streams and its rules say about it."""
    series = Track(device, name)
    channel = Channel(device, name, dict(sorted(tracks.items())), book.units(series))
    channel.serial = next((h.serial for h in book.latest_first(series) if h.serial), None)
    first = series._replace(source=min(tracks))
    if book.placements(first):
        channel.serial = book.last_instrument(first)
    for entry in rulebook.for_track(first, only=lambda rule: isinstance(rule, ChannelRule)):
        if isinstance(rule := entry.rule, ChannelRule):
            channel.label = rule.name or channel.label
            channel.description = rule.description or channel.description
            channel.winddb = rule.winddb or channel.winddb
    return channel


def _without_unit(name: str) -> str:
    return re.sub(r"(, [^,]*| ?[(\[].*[)\]])$", "", name).casefold()


def _column_order(book: MeaningBook, device: str, tracks: dict[str, dict[str, int]]) -> list[str]:
    names = {number: name for name, sources in tracks.items() for number in sources.values()}
    streams = {h.stream for name in tracks for h in book.latest_first(Track(device, name))}
    positions: dict[int, dict[int, int]] = defaultdict(dict)  # by stream and track
    for heading in book.in_streams([*names], streams):
        if heading.position >= 0:
            positions[heading.stream].setdefault(heading.track, heading.position)
    layouts = (sorted((place, track) for track, place in of.items()) for of in positions.values())
    return merged_order([names[track] for _, track in layout] for layout in layouts)


def merged_order(headers: Iterable[Sequence[str]]) -> list[str]:
    """Merges headers in the first one's order.

    A column that it lacks goes after the one it follows.
    """
    order: list[str] = []
    for names in headers:
        if not order and len({*names}) == len(names):  # This only saves time.
            order = [*names]
            continue
        place = 0 if set(names) & set(order) else len(order)
        for name in names:
            if name not in order:
                order.insert(place, name)
            place = order.index(name) + 1
    return order
