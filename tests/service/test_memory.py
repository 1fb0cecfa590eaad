"""What a service keeps must not grow with the months."""

import gc
import subprocess
import sys
import time

import pytest
from helpers import table
from publishing import Postgres

from upriver.engine import feed
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.readings import Track
from upriver.service.settings import Settings
from upriver.store import catalog
from upriver.workspace import engine_of


def alive(kind, is_counted=lambda _: True):
    gc.collect()
    return sum(type(each) is kind and is_counted(each) for each in gc.get_objects())


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_a_command_can_still_choose_the_allocators(command):
    """Once PyArrow has loaded, its own allocator stays, and keeps megabytes for each thread."""
    program = f"""
import sys
from upriver.service import memory
memory.keep_small = lambda: sys.exit(f"loaded: {{sys.modules.keys() & {{'pyarrow', 'polars'}}}}")
from upriver.cli import main
sys.argv[1:] = [{command!r}]
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr == "loaded: set()\n"


def test_the_tracks_of_passing_ships_are_forgotten(workspace, monkeypatch):
    engine, numbers = engine_of(workspace), []
    store, hour = engine._store, time.monotonic()
    monkeypatch.setattr(catalog, "monotonic", lambda: hour)
    with store.writing("test"):
        for ship in range(100):
            hour += 3600
            numbers.append(store.catalog.track_id(Track(f"passing{ship}", "speed", "")))
            assert store.catalog.track(numbers[-1]).device == f"passing{ship}"
    assert alive(Track, lambda track: track.device.startswith("passing")) < 10
    assert store.catalog.track_id(Track("passing0", "speed", "")) == numbers[0]


def test_a_feed_forgets_old_connections(workspace, monkeypatch):
    monkeypatch.setattr(feed, "MOST_STREAMS", 4)
    engine = engine_of(workspace)
    sources = [Source("feed", f"tcp://old:{port}", "jsonl", "boat", None) for port in range(20)]
    arrived = [Arrived(source, [b'{"x": 1}'], [time.time_ns()]) for source in sources]
    LiveRun(engine, decodes=False).commit(arrived)
    reader = engine.feed()
    with engine.snapshot():
        for source in sources * 2:
            assert reader.stream(source.stream).id == source.stream
    assert len(reader._streams) <= 4


def test_syncs_to_postgresql_leave_no_tables_in_memory(workspace, write, postgres):
    from sqlalchemy import Table

    workspace.ingest(write(table([1, 2, 3])), "buoy")
    (workspace.path / "upriver.toml").write_text(Postgres(postgres).toml("copy"))
    publisher, counts = Settings(workspace.path).publishers["copy"], []
    for _ in range(4):
        publisher.sync_once("copy", "me")
        counts.append(alive(Table))
    assert counts[1] == counts[3]
