"""A query's options, and the commit, range and channels that they select."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypedDict, cast, get_args

from upriver.api.query import units
from upriver.api.query.grades import parse_min_grade
from upriver.api.query.layout import FlagStyle
from upriver.api.ranges import typed_span
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import CommitLike, Snapshot
from upriver.engine.summaries.qualifiers import qualified_notes
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.notes import Note
from upriver.model.readings import LEVELS, Level, Track
from upriver.model.spans import BEGINNING, Span


class QueryOptions(TypedDict, total=False):
    """The options of a query, as `Workspace.query` describes them."""

    start: times.TimeLike | None
    until: times.TimeLike | None
    through: times.TimeLike | None
    level: str  # "corrected" or "decoded"
    as_of: CommitLike | None
    every: str | None  # a period such as "1h" or "1d"
    agg: str | Sequence[str] | None  # statistics
    anchor: str | None  # when periods start, such as "09:00" or "10-01"
    min_coverage: float | str | None  # below which a period has no value
    keep_empty: bool  # gives rows for periods without readings
    closing: bool | None  # whether extremes take in the reading at a period's end
    speed: str | None  # the channel that weights directions
    timezone: str | None  # which periods follow; "device" is the device's own
    units: str | Sequence[str] | Mapping[str, str] | None
    wide: bool
    flags: str  # "qartod", "site" or "none"
    tests: bool
    drop_failed: bool  # makes failed values null
    min_grade: str | None  # leaves out values with a worse grade, or none
    approved: bool  # leaves out provisional values
    after: int | None  # only rows later than this time of an earlier answer, in nanoseconds


def zone_named(snapshot: Snapshot, device: str, name: str | None) -> str:
    """Returns a zone's name as Upriver spells it. The name `device` means the device's own."""
    if name not in ("device", "local"):
        return times.zone_name(str(name or "UTC"))
    if zone := snapshot.rules.zone_of(snapshot.device_name(device)):
        return zone
    raise InputError(f"{device} does not have one known zone; name the zone to use")


def zone_as_of(snapshot: Snapshot, device: str, name: str | None, as_of: CommitLike | None) -> str:
    """Returns what `zone_named` gives for a query as of a commit."""
    if as_of is None or name not in ("device", "local"):
        return zone_named(snapshot, device, name)
    return prepare(snapshot, device, [], {"timezone": name, "as_of": as_of}).zone


def _typed_in(snapshot: Snapshot, device: str, options: QueryOptions) -> str | None:
    """Returns the zone of times that are typed without one."""
    own, shown = snapshot.rules.zone_of(device), options.get("timezone")
    # Readings stamped in UTC say nothing of where the device is.
    if shown and shown not in ("device", "local") and own in (None, "UTC"):
        return snapshot.rules.described_zone(device) or times.zone_name(str(shown))
    return own


def place_in_time(
    snapshot: Snapshot, device: str, options: QueryOptions
) -> tuple[Snapshot, Span, str]:
    """Returns the view of a query's commit, its range, and the zone of its answer."""
    as_of, shown = options.get("as_of"), options.get("timezone")
    ends = options.get("start"), options.get("until"), options.get("through")
    # Finding a device's own zone costs as much as reading a day's rows.
    typed_in = _typed_in(snapshot, device, options) if times.needs_zone(as_of) else None
    then = zoned = snapshot.at(as_of, typed_in)
    if shown in ("device", "local") or any(map(times.needs_zone, ends)):
        # Before its first reading a device had no zone, and its empty answer needs none.
        if then is not snapshot and not (then.rules.zone_of(device) or then.channels(device)):
            zoned = snapshot
        typed_in = _typed_in(zoned, device, options)
    zone = zone_named(zoned, device, shown)
    return then, typed_span(*ends, typed_in), zone


def prepare(
    snapshot: Snapshot, device: str, names: Sequence[str], options: QueryOptions
) -> "Query":
    """Checks a query's options, and finds its commit, its range and its channels."""
    device = snapshot.device_name(device)
    then, span, zone = place_in_time(snapshot, device, options)
    for key, choices in (("level", LEVELS), ("flags", get_args(FlagStyle))):
        if options.get(key, choices[0]) not in choices:
            raise InputError(f"{key} is {' or '.join(choices)}, not {options.get(key)!r}")
    channels = then.find_channels(device, names)
    level = cast(Level, options.get("level", "corrected"))
    if options.get("approved") and level == "decoded":
        raise InputError("values are approved, and readings are not", advice="leave out {level}")
    if options.get("approved") and not names:
        channels = [each for each in channels if _is_approved(then, each, span)]
    speed = options.get("speed")
    weights = then.find_channels(device, [speed]) if speed else []
    return Query(then, device, channels, weights, level, span, zone, options)


def _is_approved(snapshot: Snapshot, channel: Channel, span: Span) -> bool:
    pins = snapshot.approvals(channel.device).pins(channel.name)
    return any(pin.span.overlaps(span) and pin.series and pin.series.meanings for pin in pins)


@dataclass
class Query:
    """A checked query, ready to be read from the snapshot of its commit."""

    snapshot: Snapshot
    device: str
    channels: list[Channel]
    weights: list[Channel]
    level: Level
    span: Span
    zone: str
    options: QueryOptions

    def __post_init__(self) -> None:
        self.after, self.unsent = self.options.get("after"), self.span
        if self.after is not None:
            if not isinstance(self.after, Integral):
                raise InputError('after is nanoseconds, as in frame["time"].dt.epoch("ns")[-1]')
            self.after = min(max(int(self.after), BEGINNING), times.LATEST)
            self.unsent = self.span.clip(Span(self.after + 1))
        wanted = self.options.get("units") or ()
        self.targets = units.choose_units(wanted, self.channels, self.level, self.snapshot.rules)
        for channel in (each for each in self.channels if each.name in self.targets):
            units.refuse_unknown(self.snapshot, channel, self.level, self.span)
        self.flags = cast(FlagStyle, self.options.get("flags", "qartod"))
        self.min_grade = parse_min_grade(self.options.get("min_grade"), self.level)
        self.tracks = {
            Track(channel.device, channel.name, source): (number, channel)
            for channel in self.channels
            for source, number in channel.tracks.items()
        }

    def approved_spans(self) -> dict[Track, list[Span]]:
        """Returns where each track is approved. It is empty if nothing of the device is."""
        if self.level == "decoded" or not self.snapshot.approvals(self.device):
            return {}
        return {t: self.snapshot.approved_spans(n, self.span) for t, (n, _) in self.tracks.items()}

    def wanted(self, number: int, span: Span) -> list[Span]:
        """Returns the parts of a track's range whose values are asked for."""
        return (
            self.snapshot.approved_spans(number, span) if self.options.get("approved") else [span]
        )

    def tracks_with_text(self) -> set[Track]:
        return {t for t, (number, _) in self.tracks.items() if self.snapshot.has_text(number)}

    def qualified_notes(self) -> dict[Track, list[tuple[Note, bool]]]:
        """Returns each track's notes in the range that have qualifiers or a grade."""
        return {
            track: [
                found
                for span in self.wanted(number, self.span)
                for found in qualified_notes(self.snapshot, number, self.level, span)
            ]
            for track, (number, _) in self.tracks.items()
        }

    def shows_qualifiers(self, notes: Iterable[tuple[Note, bool]]) -> bool:
        """Tells whether what `qualified_notes` found says something that the flags do not.

        A site's code says nothing more if it is shown anyway, or if its value is failed or missing.
        """
        return any(
            note.qualifiers != {note.code} or (is_usable and self.flags != "site")
            for note, is_usable in notes
            if note.qualifiers
        )

    def shown_units(self) -> dict[Track, str | None]:
        """Returns the unit of each track's values, if units were asked for or any has several."""
        is_mixed = self.snapshot.format > 1 and any(c.is_mixed(self.level) for c in self.channels)
        if not (self.options.get("units") or is_mixed):
            return {}
        return {
            track: self.targets.get(channel.name) or channel.unit_of_numbers(self.level)
            for track, (_, channel) in self.tracks.items()
        }
