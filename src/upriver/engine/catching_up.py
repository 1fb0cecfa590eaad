"""Brings a drafted commit up to date with the commits that were made while it was computed.

The result is what it would have been had the transaction begun after them. Where only new readings
have come, that takes decoding and deriving those again under the draft's rules. Where the draft's
own decisions may have come out differently, it has to start over.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from upriver.correct.step import Step
from upriver.engine import comparing, processing
from upriver.engine.approvals.holding import approved_parts
from upriver.engine.feed import Feed
from upriver.engine.lineage import Lineage
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.previews import PreviewToken
from upriver.engine.processing import LocalExecutor, Processing
from upriver.engine.streams.marking import mark_codes
from upriver.engine.transaction import Transaction
from upriver.model.approvals import APPROVE
from upriver.model.commits import StoredRule
from upriver.model.errors import ConcurrentChangeError
from upriver.model.progress import Progress
from upriver.model.records import Record
from upriver.model.spans import Span, union, within, without
from upriver.store import Store
from upriver.store.drafting.grafting import PendingCommit
from upriver.store.drafting.staging import Attempt

Ranges = Mapping[int, list[Span]]  # by track

_BRINGING_DATA = ("ingest", "run")
FEW_TRACKS = 100  # They are derived in a moment, so that may as well be done under the lock.
_GAIN = 0.9  # A round with at most this share of the last one's work shows that more will help.


class CatchUp:
    """Carries a finished transaction's work from its draft onto a later state of the store."""

    def __init__(
        self, transaction: Transaction, previewed: PreviewToken | None, attempt: Attempt
    ) -> None:
        """Takes note of the rules that changed. The transaction must still be on its draft."""
        self._transaction, self._previewed, self._attempt = transaction, previewed, attempt
        self._store, self._commit = transaction._store, transaction._commit
        written, records = transaction.written_rules(), transaction.records_in(transaction.id)
        shared = {rule.id for rule in _shared_rules(written, records)}
        books = (transaction.rules_before, transaction.rules) if shared else ()
        self._changed = [entry.rule for book in books for entry in book.numbered(shared)]
        self._derived: list[int] = []  # how many tracks each round derived again

    @property
    def is_gaining(self) -> bool:
        """Whether the last round had much to do, but clearly less than the one before."""
        earlier, last = [0, 0, *self._derived][-2:]
        return FEW_TRACKS < last <= _GAIN * earlier

    def carry_over(self, draft: PendingCommit, progress: Progress) -> None:
        """Does the draft's work in the store's open transaction, and derives what that leaves.

        Raises ConcurrentChangeError if the transaction has to start over.
        """
        store, transaction, head = self._store, self._transaction, self._store.history.head()
        if store.erasures.version() != draft.erasures_version:
            raise ConcurrentChangeError  # It may hold erased data, or names that are gone.
        self._refuse_other_changes(draft, head)
        if head > draft.base:
            self._refuse_other_plans(draft)
        arrived = Feed(store).changed_spans(draft.base, head, lambda _: True)
        self._refuse_outdated_approval(arrived)
        streams = draft.decoded_meanwhile()
        if continued := streams - transaction._restarted:
            self._attempt.leaves_messages |= any(store.journal.stream(n).format for n in continued)
            raise ConcurrentChangeError
        self._refuse_readings_of_erased(draft, streams)
        were_read = processing.last_records_read(store, streams)

        self._derived.append(0)
        transaction._move_after(head)
        draft.graft(transaction.id, streams, arrived)
        if head > draft.base:
            # With a commit of its own, so that it does not take the draft's changes for new ones.
            commit = replace(self._commit, changes=defaultdict(list))
            run = Processing(store, commit, transaction.rules, progress)
            self._decode(run, streams, were_read)
            self._derive(run, draft, arrived)
            if any(approved_parts(store, commit.changes)):
                transaction._note_held()
        if self._previewed:
            self._previewed.check_rules(transaction)
            self._previewed.check_outcome(transaction)

    def _refuse_other_changes(self, draft: PendingCommit, head: int) -> None:
        """Raises unless the other commits only brought data that the draft did not decide on."""
        store, delivered = self._store, list[Record]()
        touches_products = (
            draft.log.has_changed("products")
            or draft.log.has_deleted("segments")  # the bytes that they are made from
            or not all(isinstance(rule, Step) for rule in self._changed)
        )
        for other in store.history.notable_between(draft.base, head, -1):
            records = store.journal.records_in(other.id)
            if _shared_rules(store.rules.between(other.id - 1, other.id), records):
                raise ConcurrentChangeError
            brings_data = other.is_live or other.action in _BRINGING_DATA
            if not brings_data and (other.changes or records or touches_products):
                raise ConcurrentChangeError
            delivered += records
        if delivered:
            self._refuse_related_files(draft, delivered)

    def _refuse_outdated_approval(self, arrived: Ranges) -> None:
        """Raises if others changed a range that it approves."""
        if self._transaction.action != APPROVE:
            return
        for rule in self._changed:
            for track in self._store.catalog.tracks(rule.device or "").values():
                if within(arrived.get(track, ()), rule.span):
                    raise ConcurrentChangeError

    def _refuse_related_files(self, draft: PendingCommit, delivered: list[Record]) -> None:
        """Raises if others stored one of its files, or a file beside those that its rules name."""
        journal, drafted = self._store.journal, draft.view.journal
        if _identities(self._store, delivered) & _identities(
            draft.view, drafted.records_in(draft.base + 1)
        ):
            raise ConcurrentChangeError
        changed = draft.log.outdated("streams", self._store.database.connection)
        if any(record.stream in changed for record in delivered):
            raise ConcurrentChangeError
        # What an undo keeps, for one, depends on the later files of the same device.
        about_files = (rule for rule in self._changed if not isinstance(rule, Step))
        named = {record for rule in about_files for record in getattr(rule, "records", ())}
        devices = {drafted.stream(drafted.record(record).stream).device for record in named}
        if any(journal.stream(record.stream).device in devices for record in delivered):
            raise ConcurrentChangeError

    def _refuse_readings_of_erased(self, draft: PendingCommit, decoded_by_both: set[int]) -> None:
        """Raises if others decoded what it erases, in a way that decoding on would not undo."""
        store = self._store
        for stream in draft.view.erasures.streams_of(draft.base + 1):
            is_first_reading = stream not in self._transaction._restarted
            if is_first_reading and store.catalog.decoding(stream):
                raise ConcurrentChangeError
            if stream in decoded_by_both and not store.journal.stream(stream).format:
                raise ConcurrentChangeError

    def _refuse_other_plans(self, draft: PendingCommit) -> None:
        """Raises if new data, such as a formula's first input, changed a plan that it relied on."""
        store, view = self._store, draft.view
        if not (replanned := store.plans.changed_since(draft.base)):
            return
        reached = self._reached(view, Rulebook(view), ())
        for device in reached & _devices(store, replanned):
            if not replanned.isdisjoint(view.catalog.tracks(device).values()):
                raise ConcurrentChangeError

    def _reached(self, store: Store, rulebook: Rulebook, decoded: Iterable[int]) -> set[str]:
        """Returns the devices whose values the commit can change."""
        devices = _devices(store, [*self._commit.changes, *decoded])
        devices |= processing.ruled_devices(store, rulebook, self._changed)
        return processing.with_readers(store, rulebook, devices)

    def _decode(self, run: Processing, streams: set[int], were_read: dict[int, int]) -> None:
        """Decodes the rest of some streams, and anew any that its rules read differently."""
        store, transaction = self._store, self._transaction
        if not (streams or self._changed):
            return
        before, after = transaction.rules_before, run.rulebook
        misread = processing.streams_read_differently(
            store, before, after, self._changed, transaction._restarted
        )
        were_read |= processing.last_records_read(store, misread)
        LocalExecutor().decode(run, sorted(streams | misread), misread)
        transaction._restarted |= misread
        if processing.no_longer_read(store, before, after, were_read):
            raise ConcurrentChangeError  # Its caller knows whether that is allowed.

    def _derive(self, run: Processing, draft: PendingCommit, arrived: Ranges) -> None:
        """Derives again the ranges that others changed, on the devices that the draft can reach."""
        store, dirty = self._store, run.decoded.dirty
        reached = self._reached(store, run.rulebook, dirty)
        for track, spans in arrived.items():
            dirty[track] += spans
        devices = reached & processing.with_readers(store, run.rulebook, _devices(store, dirty))
        if not devices:
            return
        mark_codes(store, run.commit.id, dirty, run.decoded.codes)
        for track, spans in arrived.items():
            # Others stored values under rules that the draft may have ended.
            if store.catalog.track(track).device in devices:
                for span in without(spans, store.plans.cover(track, spans[0].hull(spans[-1]))):
                    store.chunks.withdraw("corrected", track, span, run.commit.id)
        LocalExecutor().derive(run, sorted(devices), {})

        changes = {
            track: union(spans)
            for track, spans in run.commit.changes.items()
            if spans and store.catalog.track(track).device in devices
        }
        self._derived[-1] = len(changes)
        for track, spans in changes.items():
            self._commit.changes[track] += spans
        self._extend_lineage(run)
        self._count_again(draft, changes, run.rulebook)

    def _extend_lineage(self, run: Processing) -> None:
        transaction, history = self._transaction, self._store.history
        lineage = transaction._lineage = transaction._lineage or Lineage()
        lineage.add(run.lineage)
        for stream, numbers in run.decoded.records.items():
            lineage.note_records(stream, *numbers)
        self._commit.run = lineage.id
        history.add_run(lineage.id, lineage.describe(self._store, run.rulebook, self._commit))

    def _count_again(self, draft: PendingCommit, changes: Ranges, rulebook: Rulebook) -> None:
        """Makes the change's effects tell what it now does in some ranges."""
        transaction, change, view = self._transaction, self._transaction.change, draft.view
        if not (transaction._tells_effects or change.effects):
            return
        known = {n for d in _devices(self._store, changes) for n in view.catalog.tracks(d).values()}
        drafted = {track: spans for track, spans in changes.items() if track in known}
        old = comparing.changed_rows(view, drafted, draft.base, None, rulebook)
        new = comparing.changed_rows(self._store, changes, transaction.id - 1, None, rulebook)
        change.effects = comparing.with_part_replaced(
            change.effects, comparing.effects(old), comparing.effects(new)
        )


def _shared_rules(written: list[StoredRule], records: list[Record]) -> list[StoredRule]:
    """Leaves out those of a commit's rules that only say how to read the files that it stored."""
    own = {record.id for record in records}

    def is_own(rule: StoredRule) -> bool:
        is_new_decode = rule.revision == 1 and (rule.body or {}).get("kind") == "decode"
        return is_new_decode and bool(rule.records) and own.issuperset(rule.records)

    return [rule for rule in written if not is_own(rule)]


def _identities(store: Store, records: list[Record]) -> set[tuple[str, str | bytes]]:
    """Returns each file's device with its name, and with its content's checksum."""
    found: set[tuple[str, str | bytes]] = set()
    for record in records:
        stream = store.journal.stream(record.stream)
        found |= {(stream.device, stream.name), (stream.device, record.stream_sha256)}
    return found


def _devices(store: Store, tracks: Iterable[int]) -> set[str]:
    return {store.catalog.track(track).device for track in tracks}
