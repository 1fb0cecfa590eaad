"""What is known about a device's channels: their order, units and meaning."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from upriver.correct.counter import Counter
from upriver.correct.formula import FormulaRule
from upriver.decode.formats import FORMATS
from upriver.engine.rulebook import Rulebook
from upriver.model.descriptions import ChannelRule
from upriver.model.extents import StreamExtent
from upriver.model.readings import LEVELS, Level, Track
from upriver.model.rules import SeriesRule, is_glob, matches
from upriver.model.units import parse_unit
from upriver.store import Store

_DIRECTION = re.compile(
    r"wind.?dir|gust.?dir|direction|heading|bearing|azimuth|course|(^|[\W_])(wd|w?dir|cog)($|[\W_])",
    re.I,
)
_SPREAD = re.compile(r"std|dev|sigma|(^|[\W_])sd\d?($|[\W_])|(flag|qc|qual)$", re.I)
_ANGULAR = re.compile(r"(°|deg|rad)(?! ?[cf]$)", re.I)


@dataclass
class Channel:
    """One of a device's channels, with its tracks and all that describes it."""

    device: str
    name: str
    tracks: dict[str, int] = field(default_factory=dict)  # by source
    file_units: list[str] = field(default_factory=list)  # as files gave them, the latest first
    unit: str | None = None  # of the corrected values
    decoded_unit: str | None = None
    rule_units: list[str] = field(default_factory=list)  # that calibrations and formulas give
    serial: str | None = None
    label: str | None = None
    description: str | None = None
    angle: bool = False
    winddb: str | None = None

    def unit_at(self, level: Level) -> str | None:
        return self.unit if level == "corrected" else self.decoded_unit

    def is_mixed(self, level: Level) -> bool:
        """Tells whether the rows of a level are stored in several units."""
        said = (level == "corrected" and self.rule_units) or self.file_units
        return len(set(said)) > 1 and len({*map(parse_unit, said)} - {None}) > 1


def channels_of(
    store: Store, rulebook: Rulebook, device: str, as_of: int | None = None
) -> list[Channel]:
    """Lists the channels that have rows: the logger's columns in order, then derived ones."""
    tracks = {number: track for track, number in store.catalog.tracks(device).items()}
    channels: dict[str, Channel] = {}
    for number, track in tracks.items():
        if any(store.chunks.has_rows(level, number, as_of) for level in LEVELS):
            channel = channels.setdefault(track.channel, Channel(device, track.channel))
            channel.tracks[track.source] = number

    latest_first = sorted(
        (
            row
            for row in store.catalog.extents_of_device(device)
            if as_of is None or row.commit <= as_of
        ),
        key=lambda row: (-row.stop, row.stream),
    )
    for row in latest_first:
        if found := channels.get(tracks[row.track].channel):
            found.serial = found.serial or row.serial
            if row.unit and row.unit not in found.file_units:
                found.file_units.append(row.unit)
    for channel in channels.values():
        channel.tracks = dict(sorted(channel.tracks.items()))
        describe(channel, rulebook)
    order = dict.fromkeys([*_column_order(latest_first, tracks), *channels])
    return [channels[name] for name in order if name in channels]


def named(known: list[Channel], name: str, current_name: str) -> list[Channel]:
    """Picks the channels that a name means: itself, a glob, or a name without its unit."""
    if exact := [channel for channel in known if channel.name == current_name]:
        return exact
    if is_glob(name) and (matching := [c for c in known if matches([name], c.name)]):
        return matching
    close = [channel for channel in known if _without_unit(channel.name) == name.casefold()]
    return close if len(close) == 1 else []


def _without_unit(name: str) -> str:
    return re.sub(r"(, [^,]*| ?[(\[].*[)\]])$", "", name).casefold()


def describe(channel: Channel, rulebook: Rulebook) -> None:
    """Fills in what rules say, once its tracks and its files' units are there."""
    channel.decoded_unit, angle, converted = next(iter(channel.file_units), None), None, None
    track = Track(channel.device, channel.name, next(iter(channel.tracks)))
    for entry in rulebook.for_track(track, only=_describes):
        if isinstance(rule := entry.rule, ChannelRule):
            channel.decoded_unit = rule.unit or channel.decoded_unit
            channel.file_units = [rule.unit] if rule.unit else channel.file_units
            channel.label = rule.name or channel.label
            channel.description = rule.description or channel.description
            channel.winddb = rule.winddb or channel.winddb
            angle = angle if rule.angle is None else rule.angle
        elif unit := getattr(rule, "unit", None):
            converted = unit
            channel.rule_units.append(unit)
    channel.unit = converted or channel.decoded_unit
    named_so = bool(_DIRECTION.search(channel.name)) and not _SPREAD.search(channel.name)
    channel.angle = (
        angle if angle is not None else named_so and bool(_ANGULAR.match(channel.unit or "deg"))
    )


def _describes(rule: SeriesRule) -> bool:
    return isinstance(rule, ChannelRule) or bool(getattr(rule, "unit", None))


def ending_intervals(store: Store, rulebook: Rulebook, channels: Sequence[Channel]) -> set[str]:
    """Names those of one device's channels whose times end the intervals that they sum up."""
    by_format = {
        store.catalog.track(track).channel
        for track, format in store.catalog.formats_of(channels[0].device)
        if format in FORMATS and FORMATS[format].ends_interval
    }
    device, names = channels[0].device, {channel.name for channel in channels}
    queue, queued = [*names], set(names)
    ending, followers = [], defaultdict(list)
    for name in queue:
        ends, leads = _ends_interval(Track(device, name), rulebook, by_format)
        if ends:
            ending.append(name)
        for lead in leads:
            followers[lead].append(name)
        queue += leads - queued
        queued |= leads
    for name in ending:  # It passes along a chain of formulas.
        ending += followers.pop(name, ())
    return names.intersection(ending)


def _ends_interval(series: Track, rulebook: Rulebook, by_format: set[str]) -> tuple[bool, set[str]]:
    """Tells whether a series' times end intervals, and names the channels whose times it takes.

    A rule decides, or else the format.
    """
    ends, leads = series.channel in by_format, set()
    rules = rulebook.for_series(
        series, only=lambda r: isinstance(r, ChannelRule | Counter | FormulaRule)
    )
    for rule in (entry.rule for entry in reversed(rules)):
        if isinstance(rule, ChannelRule) and rule.ends_interval is not None:
            return rule.ends_interval, set()
        ends |= isinstance(rule, Counter)
        lead = next(iter(rule.references), None) if isinstance(rule, FormulaRule) else None
        if lead and lead.device in (None, series.device):
            leads.add(rulebook.current_name(series.device, lead.channel))
    return ends, leads


def _column_order(latest_first: list[StreamExtent], tracks: dict[int, Track]) -> list[str]:
    by_stream: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for row in latest_first:
        by_stream[row.stream].append((row.position, row.track))
    layouts = dict.fromkeys(tuple(sorted(columns)) for columns in by_stream.values())
    return merged_order([tracks[track].channel for _, track in layout] for layout in layouts)


def merged_order(headers: Iterable[Sequence[str]]) -> list[str]:
    """Merges headers in the first one's order.

    A column that it lacks goes after the one it follows.
    """
    order: list[str] = []
    for names in headers:
        place = 0 if set(names) & set(order) else len(order)
        for name in names:
            if name not in order:
                order.insert(place, name)
            place = order.index(name) + 1
    return order
