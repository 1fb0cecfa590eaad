"""The two ways in which a transaction becomes a commit: on a draft, or under the write lock.

Either way, nothing is kept after an exception, on a dry run, or if it was given no `summary`.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count

from upriver.engine.approvals.holding import held_warnings
from upriver.engine.catching_up import CatchUp
from upriver.engine.change import Change
from upriver.engine.previews import PreviewToken
from upriver.engine.transaction import Transaction
from upriver.model.progress import Progress, silent
from upriver.store import Store
from upriver.store.drafting.drafts import staging_for
from upriver.store.drafting.grafting import PendingCommit
from upriver.store.drafting.staging import Attempt, Staging

# A draft that is older than this catches up without the lock first. After so many rounds it
# takes the lock anyway, unless further ones would leave less to do under it.
FRESH_SECONDS, MOST_ROUNDS = 0.5, 3


@contextmanager
def under_lock(
    store: Store,
    action: str,
    author: str,
    change: Change | None = None,
    progress: Progress = silent,
    previewed: PreviewToken | None = None,
) -> Iterator[Transaction]:
    """Opens a transaction that holds the write lock until it commits, at the end of the block."""
    change = change or Change()
    with store.committing(action, author, keep=not change.dry_run) as commit:
        transaction = Transaction(store, commit, change, progress)
        with _guarded(transaction, previewed):
            yield transaction
    _report(transaction)


@contextmanager
def on_draft(
    store: Store,
    action: str,
    author: str,
    change: Change | None,
    progress: Progress,
    previewed: PreviewToken | None,
    attempt: Attempt,
) -> Iterator[Transaction]:
    """Opens a transaction on a private copy of a snapshot, and commits it at the end of the block.

    A dry run never takes the write lock.
    """
    change = change or Change()
    with (
        store.blobs.dry_run() if change.dry_run else nullcontext(),
        staging_for(store, is_kept=not change.dry_run) as staging,
        staging.asking_priority(attempt),
    ):
        if attempt.spoilt:
            staging.give_way(attempt, brings_files=action == "ingest")
        drafted = _DraftedCommit(store, staging)
        try:
            transaction = Transaction(store, store.history.draft(action, author), change, progress)
            transaction.decodes_messages = not attempt.leaves_messages
            with _guarded(transaction, previewed):
                yield transaction
            if transaction.summary and not change.dry_run:
                drafted.commit(transaction, previewed, attempt)
            else:
                drafted.discard()
        finally:
            drafted.close()
    _report(transaction)
    if drafted.has_new_chunks:
        store.merge_if_due()


class _DraftedCommit:
    """A commit's draft, which a newer one replaces whenever it catches up without the lock."""

    def __init__(self, store: Store, staging: Staging) -> None:
        self._store, self._staging = store, staging
        self._draft = PendingCommit(store, staging)
        self.has_new_chunks = False

    def close(self) -> None:
        self._draft.close()

    def discard(self) -> None:
        self._draft.leave()
        self._store.forget()

    def commit(
        self, transaction: Transaction, previewed: PreviewToken | None, attempt: Attempt
    ) -> None:
        catch_up = CatchUp(transaction, previewed, attempt)
        for rounds in count():
            self._draft.finish()
            self.has_new_chunks |= self._draft.has_chunks
            self._staging.give_way(attempt, brings_files=transaction.action == "ingest")
            if self._commit_as_it_is(transaction):
                return
            self._draft.detach()
            is_last_round = rounds >= MOST_ROUNDS and not catch_up.is_gaining
            if self._commit_after_catching_up(transaction, catch_up, is_last_round):
                return
            transaction._progress("Catching up", 0, 0)
            older, self._draft = self._draft, PendingCommit(self._store, self._staging)
            try:
                catch_up.carry_over(older, transaction._progress)
            finally:
                older.close()

    def _commit_as_it_is(self, transaction: Transaction) -> bool:
        """Commits, if nothing has been written since the draft's snapshot."""
        draft, commit = self._draft, transaction._commit
        if not draft.is_current:
            return False
        # The tail in memory is the draft's, and is then right as it stands.
        with self._store.writing(commit.action, commit.author, loads_tail=False):
            if not draft.is_current:
                return False
            draft.copy_in()
            self._seal(transaction)
        return True

    def _commit_after_catching_up(
        self, transaction: Transaction, catch_up: CatchUp, is_last_round: bool
    ) -> bool:
        """Commits, if there is little enough to catch up with under the lock."""
        store, draft, commit = self._store, self._draft, transaction._commit
        if not is_last_round and draft.age > FRESH_SECONDS:
            return False
        with store.reading():
            store.chunks.catch_up()  # Most of the tail can be loaded before the lock is taken.
        with store.writing(commit.action, commit.author):
            if not is_last_round and draft.is_far_behind():
                return False
            catch_up.carry_over(draft, silent)
            self._seal(transaction)
        return True

    def _seal(self, transaction: Transaction) -> None:
        self._draft.close()
        self.has_new_chunks |= self._store.seal(transaction._commit)


@contextmanager
def _guarded(transaction: Transaction, previewed: PreviewToken | None) -> Iterator[None]:
    """Wraps a caller's block. It does what the caller left out, and holds it to its preview."""
    if previewed:
        previewed.check_rules(transaction)
    yield
    if transaction.summary:
        transaction._finish()
        transaction._note_held()
    if previewed:
        previewed.check_outcome(transaction)
    if transaction.change.dry_run:
        transaction.change.preview = str(PreviewToken.of(transaction))


def _report(transaction: Transaction) -> None:
    change, commit = transaction.change, transaction._commit
    change.summary = commit.summary
    change.warnings += held_warnings(change.held)
    if commit.summary and not change.dry_run:
        change.commit, change.run = commit.id, commit.run
