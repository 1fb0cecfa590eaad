"""A service merges the chunks that its ticks leave, beside the ticks."""

import pytest

from upriver.engine.ticks.live import Arrived, Source
from upriver.publish.context import Ticks
from upriver.service.recorder import Recorder
from upriver.store import store
from upriver.store.rows import compaction
from upriver.workspace import engine_of


@pytest.mark.anyio
async def test_a_merge_starts_once_a_tier_is_crowded(workspace, monkeypatch):
    monkeypatch.setattr(store, "TAIL_COMMITS", 1)
    monkeypatch.setattr(compaction, "MERGE_WHEN", 3)
    source, engine = Source("c", "udp://:1", "lineprotocol", "d", None), engine_of(workspace)
    recorder = Recorder(workspace.path, "tester", Ticks(0.01), decodes=True)
    for n in range(4):
        assert not recorder._chores
        await recorder.accept(Arrived(source, [b"m x=%d" % n], [(1_700_000_000 + n) * 10**9]))
        await recorder.tick()
    await recorder.close()
    assert recorder._chores and not engine.is_merge_due()
    assert engine._store.database.one("SELECT count(*) FROM blobs WHERE kind = 'decoded'") == 2
