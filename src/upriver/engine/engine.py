"""One thread's connection to a workspace. It hands out snapshots and transactions."""

import getpass
import logging
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import wraps
from itertools import islice
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from upriver.engine import folder
from upriver.engine.folder import PathName
from upriver.engine.snapshot import Snapshot, Writer
from upriver.model.commits import TICK
from upriver.model.errors import ConcurrentChangeError, StoreError
from upriver.model.progress import Progress, silent
from upriver.store import Store
from upriver.store.drafting.staging import Attempt
from upriver.store.migrations.older_release import is_backup
from upriver.store.remote import holders
from upriver.store.removal.citations import Citations
from upriver.store.tokens import Tokens

if TYPE_CHECKING:
    from upriver.engine.change import Change
    from upriver.engine.feed import Feed
    from upriver.engine.previews import PreviewToken
    from upriver.engine.transaction import Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")

P = ParamSpec("P")


class Engine:
    """One thread's connection to a workspace. Any number, in any processes, may share one."""

    def __init__(
        self,
        path: PathName | None = None,
        author: str | None = None,
        *,
        spares_backup: bool = False,
    ) -> None:
        """Opens the workspace in a folder; without one, the nearest from here upward.

        An older release's is upgraded. With `spares_backup`, a backup of one is only read until
        `prepare_to_write`, since it is its owner's way back to that release.
        """
        self.path = folder.find(path)
        self.author = author or os.environ.get("UPRIVER_AUTHOR") or _login()
        self.progress: Progress = silent
        self.moves_to_storage = True  # after each change; a service does that on its own schedule
        self.row_limit: int | None = None  # of an answer that cannot be given in parts
        self.previewed: PreviewToken | None = None  # what the next change must match
        self._attempt: Attempt | None = None  # inside `repeating`
        self._open(spares_backup=spares_backup)

    def _open(self, *, spares_backup: bool) -> None:
        self._store = Store(self.path / folder.STORE, migrates=False)
        self._is_spared = spares_backup and self._is_older_backup()
        if self._is_spared:
            self._store.close()
            self._store = Store(self.path / folder.STORE, read_only=True)
            log.warning(
                "%s is a backup that release 0.1.0 made; it gives that release's values until "
                "something changes it, which upgrades it",
                self.path,
            )
        # These belong to no commit and change no value, so they need no transaction.
        self.bookmarks = self._store.bookmarks
        self.tokens = Tokens(self._store.database)
        self.citations = Citations(self._store.database)
        self._upgrade_if_due()
        self._register_in_storage()

    def _is_older_backup(self) -> bool:
        database = self._store.database
        if database.is_read_only or not database.is_outdated:
            return False
        return is_backup(database.connection, self._store.folder)

    def prepare_to_write(self) -> None:
        """Upgrades a backup that has been spared so far. Every transaction does this by itself."""
        if self._is_spared:
            self._store.database.require_no_transaction()
            self._store.close()
            self._open(spares_backup=False)

    def _upgrade_if_due(self) -> None:
        store = self._store
        if store.database.is_read_only:
            return
        try:
            if store.database.is_outdated or store.history.awaits_upgrade():
                from upriver.engine.upgrading.upgrade import upgrade

                upgrade(store, self.author)
        except BaseException:
            self.close()
            raise

    def _register_in_storage(self) -> None:
        """Tells the bucket of a store that is a new copy, so that its objects are not deleted."""
        if self._store.database.is_read_only:
            return
        with suppress(StoreError, OSError), self._store.reading():  # The next to open it tries too.
            if self._store.blobs.moved_to():
                holders.register(self._store.blobs)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """Reads the latest commit. Inside a snapshot or a transaction, reads what that sees."""
        with self._store.reading():
            yield Snapshot(self._store)

    def streaming(self, produce: Callable[[Snapshot], Iterable[T]]) -> Generator[T, None, None]:
        """Yields what a function makes of the latest commit, however slowly it is taken.

        Between two items no SQLite snapshot is open, since one would keep the write-ahead log
        growing. Each item is made in a new one, as of the same commit.
        """
        store = self._store
        try:
            with store.reading(continues=True):
                snapshot = Snapshot(store, store.history.head(), is_latest=True)
                items, erased = iter(produce(snapshot)), store.erasures.latest()
                found = [*islice(items, 1)]
            while found:
                yield found.pop()
                with store.reading(continues=True):
                    if store.erasures.latest() != erased:
                        raise StoreError("records were erased during this read; read again")
                    found = [*islice(items, 1)]
        finally:
            store.slices.cache.release()

    def transaction(
        self,
        action: str,
        change: "Change | None" = None,
        *,
        author: str | None = None,
        exclusive: bool = False,
    ) -> AbstractContextManager["Transaction"]:
        """Makes one commit. `change` is told what it did.

        It is computed on a draft, while others go on writing. If they change what it rests on, it
        raises ConcurrentChangeError; see `repeating`. An `exclusive` one holds the write lock
        throughout, as ticks do, so it should be brief.
        """
        return self._begin(action, author or self.author, change, None, exclusive)

    @contextmanager
    def changing(
        self, action: str, change: "Change", *, exclusive: bool = False
    ) -> Iterator["Transaction"]:
        """Makes a transaction that a user asked for.

        It must match `previewed`, if that is set. What is then due moves to storage.
        """
        with self._begin(action, self.author, change, self.previewed, exclusive) as transaction:
            yield transaction
        if self.moves_to_storage and not change.dry_run:
            try:
                self.move_to_storage()
            except StoreError as error:
                change.warnings.append(f"new data stays on this disk for now: {error}")

    def repeating(self, make_commit: Callable[[], T]) -> T:
        """Calls a function that makes one commit, and again whenever another change spoils it."""
        self.prepare_to_write()
        outer, self._attempt = self._attempt, (attempt := Attempt())
        try:
            while True:
                began = time.monotonic()
                with suppress(ConcurrentChangeError):
                    return make_commit()
                attempt.spoilt, attempt.last_took = attempt.spoilt + 1, time.monotonic() - began
        finally:
            self._attempt = outer

    def _begin(
        self,
        action: str,
        author: str,
        change: "Change | None",
        previewed: "PreviewToken | None",
        exclusive: bool,
    ) -> AbstractContextManager["Transaction"]:
        # Imported here so that a command that only reads does not load the code that derives.
        from upriver.engine import committing

        self.prepare_to_write()
        about = self._store, action, author, change, self.progress, previewed
        attempt = self._attempt or Attempt()
        if exclusive or action == TICK or attempt.is_last:
            return committing.under_lock(*about)
        return committing.on_draft(*about, attempt)

    def feed(self, *, approved_only: bool = False) -> "Feed":
        """Returns a reader of what commits changed, for publishers. Use it inside snapshots."""
        from upriver.engine.feed import Feed

        return Feed(self._store, approved_only=approved_only)

    def keep_few_rows(self, rows: int) -> None:
        """Keeps only about this many rows unpacked, which is enough to read the ends of tracks."""
        self._store.slices.cache.usual_rows = rows

    def require_writable(self) -> None:
        """Raises if the workspace is write-protected, before work that would only then find out."""
        self.prepare_to_write()
        if self._store.database.is_read_only:
            raise self._store.database.write_protected()

    @property
    def waiting_since(self) -> int | None:
        """When it began to wait for another writer, if it is waiting. Any thread may ask."""
        return self._store.database.waiting_since

    def writer(self) -> Writer | None:
        """Tells who holds the write lock, if anyone does. Any thread may ask."""
        return self._store.database.writer()

    def flush(self) -> None:
        """Writes the rows of recent commits to a chunk, and packs recent messages, now."""
        self._store.flush()

    def flush_if_due(self, *, merges: bool = True) -> bool:
        """Writes the rows of recent ticks to a chunk if there are enough, and tells if it did.

        Without `merges`, it is for the caller to call `merge_if_due` after that.
        """
        return self._store.flush_if_due(merges=merges)

    def is_merge_due(self) -> bool:
        """Tells whether `merge_if_due` would do anything."""
        return self._store.is_merge_due()

    def merge_if_due(self) -> None:
        """Merges small chunks, if there are many."""
        self._store.merge_if_due()

    def compact(self) -> None:
        """Merges all small chunks now. No answer changes."""
        self.prepare_to_write()
        self._store.compact()

    def move_to_storage(self) -> None:
        """Moves the blobs that are due to `[storage]`, if the workspace has any."""
        self._store.move_to_storage(self.progress)


def repeatable(
    function: Callable[Concatenate[Engine, P], T],
) -> Callable[Concatenate[Engine, P], T]:
    """Makes a function start over whenever another change spoils the one commit that it makes."""

    @wraps(function)
    def repeated(engine: Engine, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return engine.repeating(lambda: function(engine, *arguments, **keywords))

    return repeated


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user, who has no name
        return "unknown"
