import time
from contextlib import closing
from functools import partial

import apsw
import numpy as np
import pytest
from helpers import TOA5_HEADER, column, store_of, table, toa5_rows
from hypothesis import given
from hypothesis import strategies as st

import upriver
from upriver.model.bundles import Bundle
from upriver.model.rows import Rows
from upriver.model.spans import ALWAYS
from upriver.store import Store, history, migrations
from upriver.store.rows import parquet

numbers = st.floats(allow_nan=False, allow_infinity=False) | st.decimals(
    -(10**6), 10**6, places=4
).map(float)


@given(st.lists(st.lists(st.none() | numbers, min_size=1), min_size=1, max_size=4))
def test_a_chunk_gives_every_number_back_exactly(tracks):
    parts = [Rows.of(np.arange(len(v)), value=np.array(v, float) + 0.0) for v in tracks]
    bundle = Bundle.merged([Bundle.of_one(*each) for each in enumerate(parts)])
    data, [decimals] = parquet.encode([bundle])
    group, firsts = parquet.read_group(data, 0), bundle.edges[:-1]
    for values, *place in zip(tracks, firsts, bundle.counts, decimals, strict=True):
        assert group.read_slice(*place, ALWAYS).cells() == values
    backwards = group.read_slices(firsts[::-1], bundle.counts[::-1], decimals[::-1])
    assert backwards.cells() == [value for values in tracks[::-1] for value in values]


def contents(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not path.name.endswith(("-wal", "-shm"))
    }


def test_a_workspace_from_a_newer_version_is_refused_untouched(workspace):
    workspace.close()
    connection = apsw.Connection(str(workspace.path / "store/upriver.db"))
    connection.pragma("user_version", len(migrations.MIGRATIONS) + 1)
    connection.close()
    before = contents(workspace.path)
    with pytest.raises(upriver.StoreError, match="newer Upriver"):
        upriver.open(workspace.path)
    assert contents(workspace.path) == before


def test_a_migration_happens_whole_or_not_at_all(workspace, write, monkeypatch):
    workspace.ingest(write(table([1])), "d")
    steps = [
        *migrations.MIGRATIONS,
        lambda connection: connection.execute("CREATE TABLE later (x)"),
    ]
    monkeypatch.setattr(migrations, "MIGRATIONS", [*steps, lambda connection: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        upriver.open(workspace.path)
    assert store_of(workspace).database.one("PRAGMA user_version") == len(steps) - 1
    monkeypatch.setattr(migrations, "MIGRATIONS", steps)
    with upriver.open(workspace.path) as upgraded:
        assert store_of(upgraded).database.rows("SELECT * FROM later") == []
        assert column(upgraded, "d", "x") == [1]


def test_a_grown_file_costs_only_its_new_bytes(workspace, write):
    old, new = TOA5_HEADER + toa5_rows(0, 20_000), toa5_rows(20_000, 20_006)
    workspace.add_rules({"kind": "check", "test": "spike", "channel": "temp", "fail_threshold": 1})
    workspace.ingest(write(old), "d", timezone="UTC")
    [report] = workspace.ingest(write(old + new, "renamed.dat"), "d").files
    assert (report.readings, workspace.raw(report.record)) == (18, new.encode())
    assert workspace.log()[0]["run"]["devices"][0]["values"] == 7
    for again in (old, old + new):
        assert workspace.ingest(write(again), "d", timezone="UTC").commit is None


def test_a_file_rewritten_in_the_middle_is_kept_as_a_new_stream(workspace, write):
    workspace.ingest(write(table([1, 2, 3])), "d")
    workspace.ingest(write(table([1, 5, 3, 4])), "d")
    assert workspace.query("d").select("value", "flag").rows() == [
        (1, 2),
        (2, 3),
        (5, 3),
        (3, 2),
        (4, 2),
    ]


def test_small_commits_and_tiny_series_do_not_become_many_files(workspace, write):
    names = ",".join(f"c{n}" for n in range(300))
    for day in range(1, 20):
        workspace.ingest(write(f"time,{names}\n2024-01-{day:02}T00:00Z{',1' * 300}\n"), "d")
        workspace.compact()
    assert (
        store_of(workspace).database.one("SELECT count(*) FROM blobs WHERE kind = 'decoded'") == 1
    )
    assert not (workspace.path / "store/chunks").exists()
    assert column(workspace, "d", "c7", as_of=5) == [1] * 5


def test_a_series_without_rules_is_not_copied(workspace, write):
    workspace.ingest(write(table(range(100))), "d")
    workspace.add_rules({"kind": "mask", "device": "d", "until": "2024-01-01 00:03"})
    workspace.compact()
    assert (
        store_of(workspace).database.one("SELECT sum(rows) FROM pieces WHERE level = 'corrected'")
        == 3
    )


@pytest.mark.parametrize("folder", ["raw", "chunks"])
def test_damage_is_found_and_named(folder, workspace, write):
    workspace.ingest(write(table(np.random.default_rng(0).random(30_000))), "d")
    workspace.compact()
    [path] = (workspace.path / "store" / folder).iterdir()
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    [problem] = workspace.verify().problems
    assert path.name in problem
    with pytest.raises(upriver.StoreError, match=path.name):
        workspace.raw(1) if folder == "raw" else workspace.query("d")
    with pytest.raises(upriver.StoreError, match=path.name):
        workspace.backup(workspace.path.parent / "copy")
    assert not (workspace.path.parent / "copy").exists()


def test_a_rebuild_notices_values_that_the_rules_do_not_give(workspace, write):
    workspace.ingest(write(table([1, 2])), "d")
    workspace.add_rules({"kind": "low_cutoff", "cutoff": 1.5})
    store_of(workspace).database.run("UPDATE rules SET body = replace(body, '1.5', '0.5')")
    assert workspace.verify().problems == []
    assert "differs from a run from scratch" in workspace.verify(rebuild=True).problems[0]
    assert not workspace.trace("d", "x", "2024-01-01")[0].reproduced
    assert column(workspace, "d", "x", as_of=2) == [0, 2]


def test_a_restored_backup_issues_no_id_twice(workspace, write, tmp_path):
    workspace.backup(tmp_path / "copy")
    with upriver.open(tmp_path / "copy") as copy:
        ids = {w.ingest(write(table([1])), "d").files[0].record for w in (workspace, copy)}
    assert len(ids) == 2


@pytest.mark.parametrize("packs", [False, True])
@pytest.mark.parametrize(
    ("clock", "found"),
    [
        # Far ahead for three commits, and then put right.
        ([1, 2, 9000, 9001, 9002, 6, 7, 8], {1: 1, 5: 2, 6: 6, 7: 7, 10_000: 8}),
        # Set back, to before the first commit or among the others, and then put right.
        ([1, 2, 3, 4, 5, -9000, 7, 8], {0: 0, 2: 2, 4: 4, 6: 6, 7: 7}),
        ([1, 2, 3, 4, 5, 2.5, 7, 8], {3: 3, 4: 4, 6: 6, 7: 7}),
    ],
)
def test_a_time_names_its_commit_though_the_clock_was_wrong(
    tmp_path, monkeypatch, clock, found, packs
):
    def instant(hour):
        return int((480_000 + hour) * 3600) * 10**9

    monkeypatch.setattr(history, "TICKS_PER_PACK", 2 if packs else 100)
    with closing(Store(tmp_path, create=True)) as store:
        for hour in clock:
            monkeypatch.setattr(time, "time_ns", partial(instant, hour))
            with store.committing(history.TICK, "tester") as commit:
                commit.summary = "live"
            store.flush()
        assert {hour: store.history.commit_at(instant(hour)) for hour in found} == found


@pytest.mark.parametrize("as_format_1", [False, True])
def test_calibrated_numbers_come_back_bit_for_bit_from_a_dictionary(as_format_1):
    logged = np.random.default_rng(0).integers(0, 2000, 40_000) / 1000
    value = np.where(logged < 0.01, np.nan, np.sqrt(logged))
    groups = [Bundle.of_one(1, Rows.of(np.arange(len(value)), value=value))]
    data, [[decimals]] = parquet.encode(groups, as_format_1=as_format_1)
    rows = parquet.read_group(data, 0).read_slice(0, len(value), decimals, ALWAYS)
    assert np.array_equal(rows.value, value, equal_nan=True)
    assert (len(data) < 2.5 * len(value)) is not as_format_1


def test_a_disk_that_fills_inside_a_savepoint_is_named_as_the_cause(workspace):
    database = store_of(workspace).database
    database.connection.pragma("max_page_count", database.connection.pragma("page_count"))
    refusal = pytest.raises(upriver.StoreError, match="Free some space")
    with refusal, database.writing(), database.savepoint():
        database.run("INSERT INTO runs VALUES ('large', zeroblob(1000000))")
