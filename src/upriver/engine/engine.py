"""One thread's connection to a workspace. It hands out snapshots and transactions."""

import getpass
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Self, TypeVar

from upriver.engine import folder
from upriver.engine.folder import PathName
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import StoreError
from upriver.model.progress import Progress, silent
from upriver.store import Store
from upriver.store.citations import Citations
from upriver.store.tokens import Tokens

if TYPE_CHECKING:
    from upriver.engine.change import Change
    from upriver.engine.feed import Feed
    from upriver.engine.previews import PreviewToken
    from upriver.engine.transaction import Transaction

T = TypeVar("T")


class Engine:
    """One thread's connection to a workspace. Any number, in any processes, may share one."""

    def __init__(self, path: PathName | None = None, author: str | None = None) -> None:
        """Opens the workspace in a folder; without one, the nearest from here upward."""
        self.path = folder.find(path)
        self.author = author or os.environ.get("UPRIVER_AUTHOR") or _login()
        self.progress: Progress = silent
        self.moves_to_storage = True  # after each change; a service does that on its own schedule
        self.row_limit: int | None = None  # of an answer that cannot be given in parts
        self.previewed: PreviewToken | None = None  # what the next change must match
        self._store = Store(self.path / folder.STORE)
        # These belong to no commit and change no value, so they need no transaction.
        self.bookmarks = self._store.bookmarks
        self.tokens = Tokens(self._store.database)
        self.citations = Citations(self._store.database)
        self._upgrade_if_due()

    def _upgrade_if_due(self) -> None:
        try:
            if not self._store.database.is_read_only and self._store.history.awaits_upgrade():
                from upriver.engine.upgrade import upgrade

                upgrade(self._store, self.author, self.progress)
        except BaseException:
            self.close()
            raise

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
                items = iter(produce(snapshot))
                found = [*islice(items, 1)]
            while found:
                yield found.pop()
                with store.reading(continues=True):
                    found = [*islice(items, 1)]
        finally:
            store.slices.cache.release()

    def transaction(
        self, action: str, change: "Change | None" = None, *, author: str | None = None
    ) -> AbstractContextManager["Transaction"]:
        """Makes one commit, after waiting for any other writer. `change` is told what it did."""
        # Imported here so that a command that only reads does not load the code that derives.
        from upriver.engine.transaction import begin

        return begin(self._store, action, author or self.author, change, self.progress)

    @contextmanager
    def changing(self, action: str, change: "Change") -> Iterator["Transaction"]:
        """Makes a transaction that a user asked for.

        It must match `previewed`, if that is set. What is then due moves to storage.
        """
        from upriver.engine.transaction import begin

        with begin(self._store, action, self.author, change, self.progress, self.previewed) as tx:
            yield tx
        if self.moves_to_storage and not change.dry_run:
            try:
                self.move_to_storage()
            except StoreError as error:
                change.warnings.append(f"new data stays on this disk for now: {error}")

    def feed(self) -> "Feed":
        """Returns a reader of what commits changed, for publishers. Use it inside snapshots."""
        from upriver.engine.feed import Feed

        return Feed(self._store)

    def require_writable(self) -> None:
        """Raises if the workspace is write-protected, before work that would only then find out."""
        if self._store.database.is_read_only:
            raise self._store.database.write_protected()

    @property
    def is_waiting(self) -> bool:
        """Whether it waits for another writer. Any thread may ask."""
        return self._store.database.is_waiting

    def flush_if_due(self) -> None:
        """Writes the rows of recent ticks to a chunk, if there are enough of them."""
        self._store.flush_if_due()

    def compact(self) -> None:
        """Merges all small chunks now. No answer changes."""
        self._store.compact()

    def move_to_storage(self) -> None:
        """Moves the blobs that are due to `[storage]`, if the workspace has any."""
        self._store.move_to_storage(self.progress)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user, who has no name
        return "unknown"
