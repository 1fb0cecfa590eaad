from itertools import count

import pytest

from upriver.store.database import StoreDatabase


class Killed(BaseException):
    pass


@pytest.fixture
def many_chunks(monkeypatch):
    sizes = {"engine.levels.WINDOW_ROWS": 40, "store.store.TAIL_COMMITS": 3}
    for name, size in (sizes | {"store.blobs.LARGEST_INLINE": 1100}).items():
        monkeypatch.setattr(f"upriver.{name}", size)


@pytest.fixture
def killed():
    """`killed(work, writes)` lets some write transactions commit, and tells if it stopped there."""

    def run(work, writes):
        commits, commit = count(), StoreDatabase.run

        def failing(self, sql, *bindings):
            is_commit = sql == "COMMIT" and self.connection.txn_state() == 2
            if (is_commit or sql == "VACUUM") and next(commits) >= writes:
                raise Killed
            commit(self, sql, *bindings)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(StoreDatabase, "run", failing)
            try:
                work()
            except Killed:
                return True
        return False

    return run
