"""Ticks that write one row, and small files that share blobs and signatures."""

import random
from contextlib import closing

import pytest
from helpers import store_of

import upriver
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.store import Store, signatures
from upriver.workspace import engine_of


def everything(store):
    """What readers see of the tables that a tick's writes wait for."""
    with store.reading():
        streams, messages = store.journal.streams(), store.journal.messages
        return {
            "streams": streams,
            "decodings": [store.catalog.decoding(stream.id) for stream in streams],
            "extents": [store.catalog.extents_from(stream.id) for stream in streams],
            "waiting": store.catalog.streams_to_decode(lambda _: True),
            "messages": [[m for b in messages.of(s.id, 3) for m in b.messages()] for s in streams],
            "between": [n for batch in messages.between(4, 40) for n in batch.numbers.tolist()],
            "epochs": [messages.own_epoch(stream.id) for stream in streams],
            "last": (messages.last("tcp://a", None, None), messages.next_record()),
            "tail": store.chunks.tail.saved(),
        }


def arrived(source, chance, second):
    lines = [
        f"m {chance.choice('xxxxxy')}={chance.random():.2f} {(second + n) * 10**9}".encode()
        for n in range(chance.choice([1, 1, 2]))
    ]
    lines += [b"nonsense"] * (chance.random() < 0.1)
    return Arrived(source, lines, [second * 10**9] * len(lines))


@pytest.mark.parametrize("seed", range(3))
def test_writes_that_wait_read_as_if_they_were_made(seed, workspace, tmp_path):
    chance, engine, deferring = random.Random(seed), engine_of(workspace), 0
    sources = [Source.of_collector(n, f"tcp://{n}", "lineprotocol", n) for n in "ab"]
    runs = LiveRun(engine, decodes=True), LiveRun(engine, decodes=False)
    with closing(Store(workspace.path / "store")) as reader:
        for tick in range(60):
            second = 1_700_000_000 + 2 * tick - 500 * (chance.random() < 0.05)
            parts = [arrived(each, chance, second) for each in sources if chance.random() < 0.7]
            runs[chance.random() < 0.1].commit(parts)
            seen = everything(reader)
            assert seen == everything(engine._store)
            deferring += len(reader.database.deferred.batches()) > 2
            if chance.random() < 0.15:
                with engine._store.writing("a fold"):
                    pass
                assert not reader.database.deferred.batches()
                assert everything(reader) == seen
    assert deferring > 10
    runs[0].commit([arrived(sources[0], chance, 1_700_001_000)])
    assert not workspace.verify(rebuild=True).problems
    workspace.backup(tmp_path / "copy")
    with upriver.open(tmp_path / "copy") as copy:
        assert everything(engine_of(copy)._store) == everything(engine._store)


def test_a_steady_tick_changes_one_row(workspace):
    engine, source = engine_of(workspace), Source.of_collector("a", "tcp://a", "lineprotocol", "a")
    run, changes = LiveRun(engine, decodes=True), engine._store.database.connection.total_changes
    for tick in range(10):
        before = changes()
        run.commit([Arrived(source, [b"m x=1 %d000000000" % (1_700_000_000 + tick)], [tick])])
    assert changes() - before == 1


def hourly(folder, hours, header=lambda hour: "time,a,b"):
    folder.mkdir(exist_ok=True)
    for hour in hours:
        stamp = f"2024-01-{1 + hour // 24:02}T{hour % 24:02}"
        rows = "".join(f"{stamp}:{minute}:00Z,{hour}.5,{minute}.25\n" for minute in (10, 20))
        (folder / f"{hour:03}.csv").write_text(f"{header(hour)}\n{rows}")
    return folder


def test_erasing_a_file_spares_those_in_its_blob(workspace, tmp_path):
    folder, store = hourly(tmp_path / "in", range(5)), engine_of(workspace)._store
    reports = workspace.ingest(folder, "d").files
    [shared] = store.blobs.select("kind = 'raw'")
    [segment] = store.database.rows("SELECT first_byte, stop_byte FROM segments WHERE record = 3")
    frame = store.blobs.get(shared.id)[slice(*segment)]
    workspace.erase("002.csv", reason="a stray")
    [left] = store.blobs.select("kind = 'raw'")
    assert left.size == shared.size - len(frame)
    assert frame not in store.blobs.get(left.id)
    for hour in (0, 1, 3, 4):
        number = store.journal.record(reports[hour].record).number
        assert b"".join(store.journal.read(number)) == (folder / f"{hour:03}.csv").read_bytes()
    assert not workspace.verify(rebuild=True).problems


def test_the_outermost_files_tell_what_all_do(workspace, tmp_path, monkeypatch):
    chance, engine = random.Random(1), engine_of(workspace)
    headers = ["time,a,b", "time,b,a", "time,a,c"]
    hours, stored = chance.sample(range(45), 45), engine._store.headings
    for first in range(0, 45, 15):
        files = hourly(tmp_path / str(first), hours[first:][:15], lambda n: headers[n // 4 % 3])
        workspace.ingest(files, "d")
    with (files / f"{hours[-1]:03}.csv").open("a") as file:
        file.write("2024-03-01T00:00:00Z,1.5,2.5\n")
    workspace.ingest(files, "d")
    workspace.undo(2)

    def answers(few):
        monkeypatch.setattr(signatures, "_FEW_HEADINGS", few)
        for as_of in (1, 2, 3, 4, None):
            with engine.snapshot() as now:
                yield [channel.name for channel in now.at(as_of).channels("d")]
                yield stored.zones("d", as_of)
                for track in now.tracks("d").values():
                    yield stored.statements(track, as_of)
                    yield stored.latest_streams([track], as_of, live_first=True)

    assert [*answers(0)] == [*answers(1000)]
    assert len(signatures.outermost_files(engine._store.database.connection, [1, 2, 3], 5)) <= 6


def test_what_is_kept_of_a_small_file_fits_three_to_a_page(workspace, write):
    rows = "".join(f"2025-01-01T00:{n:02}:00Z,{20 + n / 100},{n % 7}.5\n" for n in range(60))
    workspace.ingest(write("time,temp,depth\n" + rows), "buoy")
    database = store_of(workspace).database
    [(size,)] = database.rows("SELECT length(details) + length(progress) FROM decodings")
    assert size < database.connection.pragma("page_size") / 3
