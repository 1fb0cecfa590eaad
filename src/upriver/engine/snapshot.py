"""The only way to read a workspace."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upriver import registries
from upriver.correct.deployment import Placement
from upriver.engine import levels
from upriver.engine.meaning import channels, converted
from upriver.engine.meaning.channels import Channel, DeviceChannels
from upriver.engine.meaning.meanings import MeaningBook
from upriver.engine.planning import placements
from upriver.engine.planning.rulebook import Rulebook
from upriver.model import periods, times
from upriver.model.approvals import DeviceApprovals, Pin
from upriver.model.commits import Commit, Json, StoredRule
from upriver.model.decodings import Decoding, FileTimes
from upriver.model.errors import NotFoundError, UpriverError, nearest
from upriver.model.extents import Extent, StreamExtent
from upriver.model.meaning import Meaning
from upriver.model.products import Product, ProductFile
from upriver.model.proposals import ProposalState, StoredProposal
from upriver.model.readings import Level, Track
from upriver.model.records import Record, Stream
from upriver.model.registry import Hooks, Registry
from upriver.model.rows import Rows
from upriver.model.spans import ALWAYS, END, Span, union
from upriver.model.units import as_difference
from upriver.store import Store
from upriver.store.commit_dates import true_date
from upriver.store.writer_note import Writer as Writer

if TYPE_CHECKING:
    from upriver.engine.approvals.holding import HeldChange
    from upriver.engine.comparing import Differences
    from upriver.engine.streams.layouts import ShownLayout
    from upriver.engine.tracing import Trace

CommitLike = int | times.TimeLike

_ALIASES = Registry[Callable[["Snapshot"], str | None]](registries.DEVICE_ALIASES)
_PASSING = Hooks[Callable[["Snapshot"], Iterable[str]]](registries.PASSING_DEVICES)
_MOST_DEVICES = 64  # whose meanings a view keeps


class Snapshot:
    """A workspace at one commit. Use it only inside the `with` that gave it.

    All that a query depends on follows `as_of`: the rules, zones, channels with their order and
    meanings, rows, windows, `extents`, `has_text`, corrected spans and differences, and traces.

    Everything else is as it is now, whatever `as_of` is: commits, revisions, the journal,
    decodings, stream extents, the lists of devices and tracks, bookmarks and products. So are
    `has_numbers`, and the counts, intervals and conflicts of a track.

    Tracks are named by their ids.
    """

    def __init__(self, store: Store, as_of: int | None = None, *, is_latest: bool = False) -> None:
        self._store = store
        self.as_of = as_of  # None for the latest commit
        self.is_past = as_of is not None and not is_latest  # whether a commit was asked for

    @property
    def path(self) -> Path:
        """The workspace's folder."""
        return self._store.folder.parent

    def writer(self) -> Writer | None:
        """Tells who holds the write lock at this moment, if anyone does."""
        return self._store.database.writer()

    # Commits

    @property
    def number(self) -> int:
        """The commit that it reads."""
        return self._store.history.head() if self.as_of is None else self.as_of

    @cached_property
    def format(self) -> int:
        """The store format that its commit was made in. An answer follows that format's methods."""
        return self._store.history.format_of(self.number)

    @property
    def first_format(self) -> int:
        """The store format that its workspace was made in."""
        return self._store.history.format_of(0)

    def at(self, as_of: CommitLike | None, zone: str | None = None) -> "Snapshot":
        """Returns the view at a commit, or at the last one made by a time. None means this one.

        `zone` is for a time that was typed without one.
        """
        history = self._store.history
        if as_of is None:
            return self
        if isinstance(as_of, int) or (isinstance(as_of, str) and as_of.strip().isdecimal()):
            return Snapshot(self._store, int(as_of) and history.existing(int(as_of)))
        time = times.parse_time(as_of, zone, end_of_day=True)
        return Snapshot(self._store, self._store.commit_at(time))

    def has_values_of(self, commit: int) -> bool:
        """Tells whether a commit's values can be read, as they can unless it was pruned."""
        return self._store.prunings.horizon().has(commit)

    def _require_values(self) -> None:
        if self.is_past:
            self._store.prunings.require(self.number)

    def commit(self, number: int) -> Commit:
        """Returns a commit by its number."""
        return self._store.history.commit(number)

    def commit_time(self, number: int) -> int:
        """Returns when a commit was made."""
        return self._store.history.time_of(number)

    def true_date(self, commit: Commit) -> tuple[int, bool]:
        """Returns a commit's time, corrected if a wrong clock dated it, and whether it is exact."""
        return true_date(self._store.history, commit.id, commit.time)

    def now(self) -> int:
        """Returns the time by the computer's clock, corrected if that is known to be wrong."""
        return self._store.history.clock.now()

    def commits_of(self, action: str) -> set[int]:
        """Returns the numbers of the commits of one action, other than live ticks."""
        return self._store.history.of_action(action)

    def latest_commits(self, limit: int | None, before: int | None = None) -> list[Commit]:
        """Lists commits other than live ticks, newest first."""
        return self._store.history.notable(limit, before)

    def commits_between(self, after: int, through: int, limit: int = -1) -> list[Commit]:
        """Lists commits other than live ticks, oldest first."""
        return self._store.history.notable_between(after, through, limit)

    def last_change(self) -> int:
        """Returns the number of the last commit other than a live tick, or 0."""
        return self._store.history.last_notable()

    def live_run_start(self, commit: int) -> Commit | None:
        """Returns the commit that began the last live run up to this one."""
        return self._store.history.live_start(commit)

    def runs_of(self, commits: list[int]) -> list[str]:
        """Returns the run of each commit. They must have changed values, and be in rising order."""
        return self._store.history.runs_of(commits)

    def lineage(self, run: str) -> Json:
        """Returns what a run did, by its UUID."""
        from upriver.engine.lineage import read_lineage

        return read_lineage(self._store, run)

    # Rules

    @cached_property
    def rules(self) -> Rulebook:
        """The rules in force."""
        return Rulebook(self._store, self.as_of)

    def rules_version(self) -> int:
        """Returns a number that goes up with every change of rules."""
        return self._store.rules.version()

    def meanings_version(self) -> tuple[int, int]:
        """Returns numbers that go up with every change of rules, or of what a stream states."""
        return self._store.rules.version(), self._store.headings.version()

    def revisions(self, rule: int) -> list[StoredRule]:
        """Lists every revision of one rule, oldest first."""
        return self._store.rules.revisions(rule)

    def revisions_between(self, after: int, through: int) -> list[StoredRule]:
        """Lists the revisions that a range of commits wrote, by rule."""
        return self._store.rules.between(after, through)

    # Proposals, as they are now

    def proposals(self, state: ProposalState | None = None) -> list[StoredProposal]:
        """Lists every proposal, or those in one state, oldest first."""
        return self._store.proposals.latest(state)

    def proposal_revisions(self, proposal: int) -> list[StoredProposal]:
        """Lists a proposal as each of its commits left it, oldest first."""
        return self._store.proposals.revisions(proposal)

    def proposals_in(self, commit: int) -> list[StoredProposal]:
        """Lists the proposals that a commit stored or decided."""
        return self._store.proposals.written_in(commit)

    # Approvals

    def approvals(self, device: str) -> DeviceApprovals:
        """Returns a device's approvals. It is false if there are none."""
        return self._store.approvals.of(device, self.as_of)

    def approved_devices(self) -> list[str]:
        """Lists the devices that have an approval."""
        return sorted(filter(self.approvals, self._store.approvals.devices()))

    def pins(self, track: int, span: Span = ALWAYS) -> list[Pin]:
        """Lists the approved parts of a track's range, each with its approval."""
        return levels.pins(self._store, track, span, self.as_of)

    def approved_spans(self, track: int, span: Span = ALWAYS) -> list[Span]:
        """Lists the approved parts of a track's range."""
        return union(pin.span for pin in self.pins(track, span))

    def as_approved(self, track: int, span: Span) -> tuple["Snapshot", int]:
        """Returns the view in which an approved range was last approved, and its track there.

        It has the range's neighbours as they were then. If it cannot be had, it is this view.
        """
        store, parts = self._store, levels.derived_ranges(self._store, track, span, self.as_of)
        approvals = [pin.approval for pin in self.pins(track, span)]
        then = max(parts, key=lambda part: part.as_of or 0).track if parts else track
        # One that keeps an earlier commit's values is not yet seen at the commit of its neighbour.
        commits = [a.commit for a in approvals], [a.given for a in approvals]
        for commit in (*map(max, commits), max(a.written for a in approvals)):
            losses = store.losses.after(commit, then, span.widen(1, 1))
            is_lost = any(it.cause != "prune" and it.since <= commit for it in losses)
            is_whole = self.has_values_of(commit) and not is_lost
            found = levels.derived_ranges(store, then, span, commit)
            if is_whole and _merged(found) == _merged(parts):
                return Snapshot(store, commit), then
        return self, track

    def held_changes(self, device: str) -> list["HeldChange"]:
        """Lists what a device's approvals hold back now."""
        from upriver.engine.approvals.holding import held_changes

        return held_changes(self._store, device) if self.approvals(device) else []

    def held_version(self) -> list[int]:
        """Returns numbers that stay the same for as long as `held_changes` do.

        A tick changes those only if it reaches an approved range, or brings a new heading.
        """
        store, change = self._store, self.last_change()
        ticks = store.approvals.last_held_commit(), store.headings.version()
        return [change, change and self.commit_time(change), *ticks]

    # The journal

    def streams(self, device: str | None = None) -> list[Stream]:
        """Lists every stream, or a device's own, oldest first."""
        return self._store.journal.streams(device)

    def stream(self, stream: int) -> Stream:
        """Returns a stream by its id."""
        return self._store.journal.stream(stream)

    def latest_stream(self, device: str, collector: str) -> int | None:
        """Returns the last stream of messages that a collector opened for a device."""
        return self._store.journal.messages.latest_stream(device, collector)

    def record(self, name: int | str) -> Record:
        """Finds a record by its number or its UUID."""
        return self._store.journal.record(name)

    def first_record(self, stream: int) -> Record:
        """Returns the first part of a file."""
        return self._store.journal.first_record(stream)

    def records_of(self, stream: int, after: int = 0) -> list[Record]:
        """Lists the parts of a file, oldest first."""
        return self._store.journal.records_of(stream, after)

    def records_in(self, commit: int) -> list[Record]:
        """Lists the files, or parts of files, that a commit stored."""
        return self._store.journal.records_in(commit)

    def last_message(self, url: str | None, format: str | None, label: str | None) -> int | None:
        """Returns the number of the newest message in the streams that match."""
        return self._store.journal.messages.last(url, format, label)

    def latest_of_feed(self, collector: str, topic: str | None) -> int | None:
        """Returns a collector's last stream of messages on one topic, or on none."""
        return self._store.journal.messages.latest_of_feed(collector, topic)

    def last_record(self) -> int:
        """Returns the number of the newest record, or 0 if there is none."""
        return self._store.journal.messages.next_record() - 1

    def raw(self, record: int) -> Iterator[bytes]:
        """Reads a record's bytes, a few megabytes at a time."""
        self._store.erasures.refuse(record)
        return self._store.journal.read(record)

    def is_erased(self, record: int) -> bool:
        """Tells whether a record has lost its bytes to `erase`."""
        return bool(self._store.erasures.commit_of(record))

    def twins_of(self, record: Record) -> list[Record]:
        """Lists the records with which a file had the same bytes as with this one."""
        return self._store.journal.twins_of(record)

    def storage_url(self) -> str | None:
        """Returns where data has been moved to, if any has."""
        return self._store.blobs.moved_to()

    def file_through(self, record: Record) -> bytes:
        """Reads a whole file as it was when one of its parts had arrived."""
        parts = (r.number for r in self.records_of(record.stream) if r.number <= record.number)
        return b"".join(block for part in parts for block in self.raw(part))

    # Decoding

    def decoding(self, stream: int) -> Decoding | None:
        """Tells how far a stream has been decoded. None if that was never tried."""
        return self._store.catalog.decoding(stream)

    def decodings(self, device: str) -> list[Decoding]:
        """Lists the decodings of a device's own streams."""
        return self._store.catalog.decodings(device)

    def devices_fed_by(self, stream: int) -> list[str]:
        """Lists the devices that a stream gave readings."""
        return self._store.catalog.devices_fed_by(stream)

    def failed_decodings(self) -> list[Decoding]:
        """Lists the decodings that stopped with an error."""
        return self._store.catalog.failed_decodings()

    def troubled_streams(self) -> list[int]:
        """Lists the streams whose decoding failed, or skipped something."""
        return self._store.catalog.troubled_streams()

    def trial_error(self, stream: Stream) -> UpriverError | None:
        """Decodes a stream without storing anything, and returns why that fails, if it does."""
        from upriver.engine.streams.decoding import trial_error

        return trial_error(self._store, self.rules, stream)

    def layout_of(self, stream: Stream) -> "ShownLayout | None":
        """Returns how a file of rows is read, with its first rows."""
        from upriver.engine.streams.layouts import show_layout

        return show_layout(self._store, self.rules.for_stream(stream), stream)

    def stated_units(self, stream: Stream, channels: Collection[str]) -> dict[str, str | None]:
        """Returns the units that a table itself states for some channels."""
        from upriver.engine.streams.stated_units import stated_units

        return stated_units(self._store, stream, self.rules.for_stream(stream).settings, channels)

    def given_units(self, stream: Stream) -> dict[str, tuple[str, str | None]]:
        """Returns a table's channels that `units` is about, each with its key and stated unit."""
        from upriver.engine.streams.stated_units import given_units

        return given_units(self._store, stream, self.rules.for_stream(stream).settings)

    def pending_streams(self) -> list[int]:
        """Lists the streams that the next run would decode."""
        from upriver.engine.streams.decoding import is_current

        # A write-protected store keeps the readings of the release that wrote it.
        is_frozen = self._store.database.is_read_only
        return self._store.catalog.streams_to_decode(lambda name: is_frozen or is_current(name))

    def file_times(self, device: str) -> list[FileTimes]:
        """Tells how the times in each of a device's files were read."""
        return self._store.catalog.file_times(device)

    def file_decoders(self, device: str) -> list[tuple[int, str]]:
        """Lists a device's files, oldest first, each with its decoder if it has one."""
        return self._store.catalog.file_decoders(device)

    def files_read_as(
        self, formats: Iterable[str], only: Iterable[int] | None = None
    ) -> list[tuple[int, str]]:
        """Lists the files in some formats, each as its stream and its format."""
        return self._store.catalog.files_read_as(formats, only)

    def files_version(self, formats: Iterable[str]) -> int:
        """Returns a number that goes up whenever a file in these formats arrives or grows."""
        return self._store.catalog.records_read_as(formats)

    def stream_extents(self, stream: int) -> list[StreamExtent]:
        """Tells what a stream gave each track."""
        return self._store.catalog.extents_from(stream)

    def device_extents(self, device: str) -> list[StreamExtent]:
        """Tells what each stream gave each of a device's tracks."""
        return self._store.catalog.extents_of_device(device)

    def last_stream_extent(self, track: int) -> StreamExtent | None:
        """Tells what the newest stream gave a track."""
        return self._store.catalog.last_extent(track)

    # Devices and channels

    def devices(self) -> list[str]:
        """Lists every device that has ever had a reading."""
        return self._store.catalog.devices()

    def device_name(self, name: str) -> str:
        """Returns the device that an alias such as `self` stands for, or else the name itself."""
        if name not in _ALIASES or self.streams(name) or self.tracks(name):
            return name
        return _ALIASES[name](self) or name

    def passing_devices(self) -> list[str]:
        """Lists the devices that come and go, such as ships heard through AIS."""
        return sorted({device for find in _PASSING for device in find(self)})

    def guest_devices(self, glob: str) -> dict[str, set[str]]:
        """Finds the devices that have no stream of their own, with the formats that feed each."""
        return self._store.catalog.guest_devices(glob)

    def unknown_device(self, name: str) -> NotFoundError:
        """Returns the error for a device that does not exist, with the likeliest names."""
        recorded = {stream.device for stream in self.streams()}
        devices = sorted({*self.devices(), *recorded}, key=lambda d: (d not in recorded, d))
        own = sorted({*self.devices()} - {*self.passing_devices()}) if name in _ALIASES else []
        if own:
            hint = f"; give its full name, such as {_first_few(own)}"
        elif containing := [device for device in devices if name.casefold() in device.casefold()]:
            hint = f"; did you mean {_first_few(containing)}?"
        else:
            hint = nearest(name, devices)
        return NotFoundError(f"there is no device {name!r}{hint}")

    def file_zones(self, device: str) -> set[str]:
        """Returns the zones that a device's readings were written in."""
        return self.rules.file_zones(device)

    def tracks(self, device: str) -> dict[Track, int]:
        """Returns every track that a device has ever had, with its id."""
        return self._store.catalog.tracks(device)

    def track(self, track: int) -> Track:
        """Returns the device, channel and source of a track."""
        return self._store.catalog.track(track)

    def placements(self, track: int) -> list[Placement]:
        """Lists the instruments' tracks that give a site's track its readings, in time order."""
        named = self.track(track)
        return self._meanings.placements(named) if self.rules.deployments_at(named.device) else []

    def channels(self, device: str) -> list[Channel]:
        """Lists the channels that have rows: the logger's columns in order, then derived ones."""
        return self._channels(device).all()

    def _channels(self, device: str) -> DeviceChannels:
        if self._meanings.device_count > _MOST_DEVICES:  # A fleet is gone through only once.
            del self._meanings
        return DeviceChannels(self._store, self.rules, self._meanings, device, self.as_of)

    def channel_of(self, track: int) -> Channel:
        """Describes one track's channel, without looking at the device's other channels."""
        device, name, source = self.track(track)
        return channels.describe(self.rules, self._meanings, device, name, {source: track})

    def find_channels(self, device: str, names: Sequence[str] = ()) -> list[Channel]:
        """Finds channels by name, former name, glob, or name without its unit. None means all."""
        self._require_values()
        if not (known := self._channels(device)).tracks:
            if not (self.tracks(device) or self.streams(device)):
                raise self.unknown_device(device)
            if names and not self.is_past:
                raise NotFoundError(f"{device} has no readings; `upriver status` may say why")
            return []
        found: dict[str, Channel] = {}
        for name in names or ["*"]:
            chosen = known.named(name)
            # A channel that came later had no rows then, which is an answer and not an error.
            if not chosen and not self._came_later(device, name):
                hint = nearest(name, known.tracks)
                raise NotFoundError(f"{device} has no channel {name!r}{hint}")
            found |= {channel.name: channel for channel in chosen}
        return list(found.values())

    def _came_later(self, device: str, channel: str) -> bool:
        present = Snapshot(self._store)
        present.rules = self.rules
        return self.is_past and bool(present.find_channels(device, [channel]))

    def meanings(
        self, channel: Channel, level: Level, span: Span = ALWAYS, source: str | None = None
    ) -> list[tuple[Span, Meaning]]:
        """Divides a range into the parts in which one source's values have one meaning.

        Without a `source`, it is the channel's first.
        """
        source = min(channel.tracks) if source is None else source
        found = self._meanings.meanings(Track(channel.device, channel.name, source), level)
        return periods.during(found, span)

    def meaning(self, channel: Channel, level: Level = "corrected") -> Meaning:
        """Tells what a channel's latest values mean."""
        return self.meanings(channel, level)[-1][1]

    @cached_property
    def _meanings(self) -> MeaningBook:
        return MeaningBook(self._store, self.rules, self.as_of, self.format)

    def rows_in(
        self, channel: Channel, source: str, level: Level, span: Span, unit: str | None = None
    ) -> Rows:
        """Reads one source's rows, all in one unit: the channel's at that level, unless given."""
        rows = converted.read_in(self, channel, source, level, span, unit)
        if unit and (known := channel.unit_at(level)) and self.meaning(channel, level).is_spread:
            return rows.replace(value=as_difference(rows.value, known, unit))
        return rows

    def readings_with_units(
        self, channel: Channel, source: str, span: Span
    ) -> tuple[Rows, list[str | None]]:
        """Reads the readings of a channel that is converted, as written and with their units."""
        return converted.read_as_written(self, channel, source, span)

    def first_without_unit(self, channel: Channel, level: Level, span: Span) -> int | None:
        """Returns the time of a number that lies outside the dated rules that give its unit."""
        return converted.first_without_unit(self._store, channel, level, span, self.as_of)

    def in_several_units(self, tracks: Iterable[int]) -> list[int]:
        """Lists those of some tracks whose files spell more than one unit."""
        return [track for track in tracks if self._store.headings.differ(track, self.as_of)]

    # Rows

    def rows(self, track: int, level: Level, span: Span = ALWAYS) -> Rows:
        """Reads a range that fits in memory. Repeats are one row, and conflicts are flagged."""
        if level == "decoded":
            return levels.as_decoded(self.deliveries(track, span))
        return levels.read(self._store, track, level, span, self.as_of)

    def scan(self, track: int, level: Level, span: Span = ALWAYS) -> Iterator[Rows]:
        """Reads a range of any length, a window at a time."""
        if level == "decoded" and self.placements(track):
            return filter(len, (self.rows(track, level, w) for w in self.windows([track], span)))
        return levels.scan(self._store, track, level, span, self.as_of)

    def deliveries(self, track: int, span: Span) -> Rows:
        """Reads a range's readings as each record gave them, repeats included.

        A site's are the values of its instruments.
        """
        return placements.deliveries(self._store, track, self.placements(track), span, self.as_of)

    def latest_row(self, track: int, until: int = END) -> Rows:
        """Reads the last value before a time, if there is one."""
        return levels.latest(self._store, track, until, self.as_of)

    def windows(self, tracks: Iterable[int], span: Span = ALWAYS) -> Iterator[Span]:
        """Divides a range into parts in which the rows of all these tracks fit in memory."""
        return levels.windows(self._store, tracks, span, self.as_of)

    def long_windows(self, tracks: list[int], level: Level, span: Span) -> Iterator[Span]:
        """Divides a range into longer parts, for a reader that keeps only numbers and flags."""
        if level == "decoded" and any(map(self.placements, tracks)):
            return self.windows(tracks, span)
        return levels.long_windows(self._store, tracks, level, span, self.as_of)

    def windows_of(self, track: int, span: Span, rows: int) -> Iterator[Span]:
        """Divides a range into parts that each hold about this many rows of one track."""
        return levels.windows_of(self._store, track, span, self.as_of, rows)

    def expect_tracks(self, count: int) -> None:
        """Makes room in the cache for reading this many tracks side by side."""
        self._store.slices.cache.expect(count)

    def extents(self, track: int, level: Level | None = None, span: Span = ALWAYS) -> list[Extent]:
        """Tells where rows are stored, without reading them. By default, of the fuller level."""
        if level is None:
            return levels.extents_of(self._store, track, span, self.as_of)
        return self._store.chunks.extents(level, track, span, self.as_of)

    def corrected_spans(self, track: int, span: Span = ALWAYS) -> list[Span]:
        """Lists the parts of a range in which any rule is in force on a track."""
        parts = levels.derived_ranges(self._store, track, span, self.as_of)
        return [found for splice in levels.splices(self._store, parts) for found in splice.cover()]

    def uncorrected_since(self, track: int, span: Span, since: int) -> list[tuple[int, list[Span]]]:
        """Lists the later commits that left parts of a range without rules, with those parts."""
        parts = levels.derived_ranges(self._store, track, span, self.number)
        uncovered = self._store.plans.uncovered
        return [
            found for n, part, as_of in parts for found in uncovered(n, part, since, as_of or 0)
        ]

    def has_text(self, track: int) -> bool:
        """Tells whether any of a track's rows has held text, up to this commit."""
        return self._store.chunks.has_text(track, self.as_of)

    def has_numbers(self, track: int) -> bool:
        """Tells whether any of a track's rows, past or present, holds a number."""
        return self._store.chunks.has_numbers(track)

    def usual_interval(self, track: int) -> int | None:
        """Returns the median time between a track's present rows."""
        return levels.usual_interval(self._store, track)

    def conflict_count(self, track: int, *spans: Span) -> int:
        """Counts the present values in some ranges whose deliveries disagree."""
        return levels.conflicts(self._store, track, union(spans))

    def conflict_times(self, track: int, span: Span) -> list[int]:
        """Lists the times in a range at which deliveries now disagree."""
        return levels.disputed_times(self._store, track, span)

    def differences_from(self, other: "Snapshot") -> Iterator[tuple[Track, "Differences"]]:
        """Yields the rows that differ between another commit's values and this one's."""
        from upriver.engine.comparing import changed_rows
        from upriver.engine.feed import Feed

        other._require_values()
        self._require_values()
        old, new = other.number, self.number
        changes = Feed(self._store).changed_spans(min(old, new), max(old, new), lambda _: True)
        return changed_rows(self._store, changes, old, new, self.rules)

    def trace(self, track: Track, time: int) -> "Trace | None":
        """Follows one value back to its raw bytes. None if there is no value at that time."""
        from upriver.engine import tracing

        self._require_values()
        return tracing.trace(self._store, track, time, self.as_of)

    def trace_record(self, record: int | str) -> Iterator["Trace"]:
        """Yields the trace of every value that came from a record."""
        from upriver.engine import tracing

        self._require_values()
        return tracing.trace_record(self._store, record, self.as_of)

    def bookmark(self, name: str, purpose: str) -> Any:
        """Returns what `Engine.bookmarks` holds under a name and a purpose, or None."""
        return self._store.bookmarks.get(name, purpose)

    def bookmark_pages(self, name: str, purpose: str) -> dict[str, bytes]:
        """Returns all the pages of a bookmark."""
        bookmarks = self._store.bookmarks
        return bookmarks.pages(name, purpose, bookmarks.page_names(name, purpose))

    # Products

    def has_products(self) -> bool:
        """Tells whether any product stands that is not a refusal."""
        return self._store.products.has_events()

    def products(self, stream: int | None = None) -> list[Product]:
        """Lists every product, or those of one file, oldest first and withdrawn ones included."""
        return self._store.products.all(stream)

    def standing_products(self, stream: int | None = None) -> list[Product]:
        """Lists the products that are not withdrawn now."""
        return self._store.products.standing(stream)

    def streams_without_products(self) -> list[tuple[int, str]]:
        """Lists the files that were converted and gave nothing, each with its last URL."""
        return self._store.products.without_files()

    def product_files(self, product: Product) -> list[ProductFile]:
        """Lists a product's files, without their bytes."""
        return self._store.products.files(product)

    def read_product_file(self, file: ProductFile) -> bytes:
        """Reads one file of a product."""
        return self._store.blobs.get(file.blob)

    def read_product(self, product: Product) -> dict[str, bytes]:
        """Reads all of a product's files, by name."""
        return self._store.products.read(product)


def _merged(parts: list[levels.DerivedRange]) -> dict[tuple[int, int | None], list[Span]]:
    sources = {(part.track, part.as_of) for part in parts}
    return {key: union(p.span for p in parts if (p.track, p.as_of) == key) for key in sources}


def _first_few(devices: list[str]) -> str:
    return " or ".join(map(repr, devices[:3]))
