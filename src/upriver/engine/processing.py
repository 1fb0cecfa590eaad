"""One run: decode what is new or reads differently now, then derive what that touches."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace

from upriver.correct.deployment import Deployment
from upriver.decode import formats
from upriver.engine.approvals.repinning import repinned
from upriver.engine.comparing import Compared, Effect, effects_of_commit
from upriver.engine.deriving import Derivation
from upriver.engine.lineage import Lineage
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.planning.visits import moves_corrections
from upriver.engine.streams.decoding import StreamDecoding, is_current
from upriver.engine.streams.headers import supply_headers
from upriver.engine.streams.intake import Decoded
from upriver.engine.streams.marking import mark_codes
from upriver.engine.streams.stream_state import StreamState, error_of, read_through
from upriver.engine.validation.unit_checks import keep_site_units, settle_first_units
from upriver.model.commits import Commit
from upriver.model.descriptions import ChannelRule, ClockRule, DeviceRule, FileRule
from upriver.model.errors import ErrorDetails, InputError
from upriver.model.progress import Progress, silent
from upriver.model.readings import Track
from upriver.model.rules import Rule, is_glob
from upriver.model.spans import ALWAYS, Span
from upriver.store import Store


@dataclass
class Processing:
    """A run, and what it has done so far."""

    store: Store
    commit: Commit
    rulebook: Rulebook
    progress: Progress
    decoded: Decoded = field(default_factory=Decoded)
    lineage: Lineage = field(default_factory=Lineage)
    notices: list[str] = field(default_factory=list)
    # Why streams have lost readings.
    unreadable: dict[int, ErrorDetails] = field(default_factory=dict)
    # The streams that had readings and were read again under other rules.
    reread: list[int] = field(default_factory=list)
    restarted: set[int] = field(default_factory=set)  # all that were read from their start
    compared: dict[int, Compared] = field(default_factory=dict)  # by track

    def refuse_losses(self) -> None:
        """Raises if records that had been read can no longer be."""
        if self.unreadable:
            raise LostReadingsError(self.unreadable)


class LostReadingsError(InputError):
    """A change would make records unreadable that had been read."""

    def __init__(self, causes: dict[int, ErrorDetails]) -> None:
        first = next(iter(causes.values()))
        super().__init__(f"nothing was changed, since readings would be lost: {first.statement()}")
        self.caused_by(first)
        self.causes = causes  # by stream


class LocalExecutor:
    """The parts of a run that go through the data, done in this thread."""

    def decode(self, run: Processing, streams: list[int], restart: Collection[int]) -> None:
        for stream in map(run.store.journal.stream, streams):
            decoding = StreamDecoding(run.store, run.rulebook, stream, run.commit.id, run.decoded)
            decoding.run(run.progress, restart=stream.id in restart)

    def derive(self, run: Processing, devices: list[str], again: Mapping[str, Span]) -> None:
        planner = Planner(run.store, run.rulebook)
        tracks = [track for device in devices for track in all_tracks(run.store, planner, device)]
        derivation = Derivation(run.store, planner, run.commit, run.decoded.dirty, run.lineage)
        derivation.run(tracks, again, run.progress)
        run.compared = derivation.compared

    def effects(self, run: Processing) -> list[Effect]:
        return effects_of_commit(run.store, run.commit, run.rulebook, run.compared)


def process(
    store: Store,
    commit: Commit,
    before: Rulebook,
    *,
    pending: bool = True,
    messages: bool = True,
    again: Mapping[str, Span] | None = None,
    restart: Iterable[int] = (),
    progress: Progress = silent,
    executor: LocalExecutor | None = None,
) -> Processing:
    """Brings readings and values up to date with what the commit has recorded.

    `before` holds the rules as the commit found them. `again` names ranges to recompute even if
    nothing has changed, and `restart` streams to decode afresh. Without `pending`, records that
    were never decoded stay that way; without `messages`, those of live collectors do.
    """
    rules_changed = store.rules.between(commit.id - 1, commit.id)
    rulebook = Rulebook(store) if rules_changed else before
    touched = {rule.id for rule in rules_changed}
    changed = [e.rule for book in (before, rulebook) for e in book.numbered(touched)]

    run, executor = Processing(store, commit, rulebook, progress), executor or LocalExecutor()
    decoded, lineage = run.decoded, run.lineage
    misread = streams_read_differently(store, before, rulebook, changed).union(restart)
    waiting = store.catalog.streams_to_decode(is_current) if pending else []
    waiting = [number for number in waiting if messages or not store.journal.stream(number).format]

    were_read = last_records_read(store, misread)
    run.reread = sorted(were_read) if changed else []
    executor.decode(run, sorted({*waiting, *misread}), misread)
    supplied = supply_headers(store, commit) if waiting else {}
    if supplied:
        rulebook = run.rulebook = Rulebook(store)
        run.notices += supplied.values()
        executor.decode(run, sorted(supplied), supplied)
    mark_codes(store, commit.id, decoded.dirty, decoded.codes)
    run.restarted = {*misread, *supplied}
    if waiting and settle_first_units(store, rulebook, commit, decoded.dirty):
        rulebook = run.rulebook = Rulebook(store)
    run.unreadable = no_longer_read(store, before, rulebook, were_read)

    devices = {store.catalog.track(track).device for track in decoded.dirty}
    devices.update(again or (), ruled_devices(store, rulebook, changed))
    reached = sorted(with_readers(store, rulebook, devices))
    rulebook.read_ahead(reached)
    if kept := keep_site_units(store, before, rulebook, commit, reached):
        rulebook = run.rulebook = Rulebook(store)
        run.notices += kept
    pins = repinned(store, commit.id, selected_devices(store, changed))
    _add_changes(commit, pins.changed)  # What reads those values is derived again.
    executor.derive(run, reached, again or {})
    _add_changes(commit, pins.approved)

    for stream, numbers in decoded.records.items():
        lineage.note_records(stream, *numbers)
    if decoded.records or decoded.dirty or lineage.values or any(commit.changes.values()):
        commit.run = lineage.id
        store.history.add_run(lineage.id, lineage.describe(store, rulebook, commit))
    return run


def _add_changes(commit: Commit, changes: Mapping[int, list[Span]]) -> None:
    for track, spans in changes.items():
        if spans:
            commit.changes[track] += spans


def last_records_read(store: Store, streams: Iterable[int]) -> dict[int, int]:
    """Returns the last record that was read, for those of the streams that have readings."""
    decodings = filter(None, map(store.catalog.decoding, streams))
    return {d.stream: read_through(d) for d in decodings if store.catalog.extents_from(d.stream)}


def no_longer_read(
    store: Store, before: Rulebook, after: Rulebook, were_read: dict[int, int]
) -> dict[int, ErrorDetails]:
    """Tells why any of these streams now stops earlier, unless records were left out on purpose."""
    causes = {}
    for number, last in were_read.items():
        now, stream = store.catalog.decoding(number), store.journal.stream(number)
        if not (now and now.error and read_through(now) < last):
            continue
        if after.for_stream(stream).excluded == before.for_stream(stream).excluded:
            causes[number] = replace(error_of(now), file=stream.name)
    return causes


def all_tracks(store: Store, planner: Planner, device: str) -> list[Track]:
    """Lists the tracks that a device has had, and those that it should have now."""
    return [*dict.fromkeys([*store.catalog.tracks(device), *planner.tracks(device)])]


def with_readers(store: Store, rulebook: Rulebook, devices: Iterable[str]) -> set[str]:
    """Returns some devices, and all whose rules read them, directly or through others."""
    found = added = set(devices)
    while added:
        rules = (rule for device in added for rule in rulebook.reading(device))
        added = selected_devices(store, rules) - found
        found |= added
    return found


def ruled_devices(store: Store, rulebook: Rulebook, rules: Collection[Rule]) -> set[str]:
    """Returns the devices whose plans some rules bear on: their own, and sites' instruments."""
    sites = selected_devices(store, filter(moves_corrections, rules))
    deployments = [entry.rule for site in sites for entry in rulebook.deployments_at(site)]
    deployments += [rule for rule in rules if isinstance(rule, Deployment)]
    return selected_devices(store, rules) | {rule.instrument for rule in deployments}


def selected_devices(store: Store, rules: Iterable[Rule]) -> set[str]:
    """Returns the known devices that the rules select, and any others that they name."""
    devices: set[str] = set()
    for rule in {rule.device: rule for rule in rules}.values():
        if rule.device is None or is_glob(rule.device):
            devices.update(filter(rule.selects_device, store.catalog.devices()))
        else:
            devices.add(rule.device)
    return devices


def streams_read_differently(
    store: Store,
    before: Rulebook,
    after: Rulebook,
    changed: list[Rule],
    skip: Set[int] = frozenset(),
) -> set[int]:
    """Returns the streams that read another way under changed rules, except those to `skip`."""
    streams, misread = set[int](), set[int]()
    for rule in (rule for rule in changed if isinstance(rule, FileRule | DeviceRule)):
        if rule.records:
            streams.update(store.journal.record(record).stream for record in rule.records)
        elif isinstance(rule, ClockRule) and rule.boot:
            streams.update(s.id for s in store.journal.streams() if s.context.boot == rule.boot)
            misread.update(_files_redated(store, before, after, rule.boot))
        else:
            streams.update(s.id for s in store.journal.streams() if rule.selects_device(s.device))
    for stream in map(store.journal.stream, streams - skip):
        if decoding := store.catalog.decoding(stream.id):
            state = StreamState(**decoding.progress)
            written = Span(*state.written or ALWAYS)
            zoned = state.needs_zone or state.has_stated_zone or decoding.error
            was, now = (
                book.for_stream(stream).during(written).arrived_by(state.last_arrival)
                for book in (before, after)
            )
            if (was != now) if zoned else (was.without_zones() != now.without_zones()):
                misread.add(stream.id)

    if any(isinstance(rule, ChannelRule) and rule.missing for rule in changed):
        failed = store.catalog.failed_decodings()
        misread.update(d.stream for d in failed if error_of(d).code == "outlying_constant")

    for device in selected_devices(store, (r for r in changed if getattr(r, "rename", None))):
        old, new = before.renames(device), after.renames(device)
        different = set(old) ^ set(new) or (set(new) if old != new else set())
        # An earlier rename decides what a later one finds, so any that overlaps a stream counts.
        for row in store.catalog.extents_of_device(device):
            if any(rename.span.overlaps(row.span) for rename in different):
                misread.add(row.stream)
    return misread - skip


def _files_redated(store: Store, before: Rulebook, after: Rulebook, boot: str) -> Iterator[int]:
    """Yields the files that a boot's clock may have dated, and whose arrival is now another."""
    records = store.journal.records_of_boot(boot)
    for stream in {r.stream for r in records if before.true_arrival(r) != after.true_arrival(r)}:
        decoding = store.catalog.decoding(stream)
        if decoding and formats.may_use_arrival(StreamState(**decoding.progress).format):
            yield stream
