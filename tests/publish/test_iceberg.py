import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pyarrow as pa
import pytest
from helpers import at, table
from publishing import Iceberg, documented, queried, tick
from pyiceberg.catalog.rest import CreateTableRequest
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.table import CommitTableRequest
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update import snapshot as snapshots

import upriver
from upriver.clients.iceberg import IcebergError, IcebergKeys
from upriver.publish.iceberg import rewriting


@pytest.mark.filterwarnings("ignore::polars.exceptions.PerformanceWarning")
def test_the_manuals_table_is_read_by_another_engine(workspace, write, cli):
    workspace.ingest(write(table([1, 2, 3])), "d")
    (workspace.path / "upriver.toml").write_text(documented("[publish.lake]"))
    cli("publish", "lake")
    workspace.add_rules({"kind": "mask", "until": at(1)})
    assert cli("publish", "lake").out.startswith("1 row written")
    newest = max(workspace.path.glob("lake/upriver/all_values/metadata/*.json"))
    assert pl.scan_iceberg(str(newest)).sort("time").collect()["value"].to_list() == [None, 2, 3]


def test_a_sync_is_one_snapshot_and_only_touched_files_are_rewritten(iceberg, workspace, write):
    def state():
        iceberg.sync(workspace)
        with iceberg.table() as found:
            return len(found.snapshots()), {t.file.file_path for t in found.scan().plan_files()}

    tick(workspace, *(f"d x={n} {n}".encode() for n in range(30)), format="lineprotocol")
    _, first = state()
    workspace.ingest(write(table([1, 2])), "e")
    assert state()[0] == state()[0] == 2
    workspace.add_rules({"kind": "mask", "device": "e", "until": at(1)})
    count, files = state()
    assert count == 3 and first < files


def test_a_long_service_piles_up_neither_files_nor_metadata(iceberg, workspace, monkeypatch):
    monkeypatch.setattr(rewriting, "SMALL_FILES", 4)
    monkeypatch.setattr(rewriting, "MOST_MANIFESTS", 5)
    iceberg.sync(workspace)
    with iceberg.table() as found, found.transaction() as change:
        change.set_properties(
            {"history.expire.max-snapshot-age-ms": "0", "commit.manifest.min-count-to-merge": "3"}
        )
    for n in range(1, 13):  # Each round also revises the value before it.
        tick(workspace, f"d x=2 {n - 1}\nd x=1 {n}".encode(), format="lineprotocol")
        assert iceberg.sync(workspace).count == 2
    assert iceberg.rows() == queried(workspace)
    with iceberg.table() as found:
        assert len(found.snapshots()) == 1 and len(found.scan().plan_files()) < 8
        assert len(found.current_snapshot().manifests(found.io)) < 10
        assert files_on_disk(found) == files_of(found, found.current_snapshot())


def test_expiry_leaves_the_files_of_a_tagged_snapshot(iceberg, workspace, write):
    workspace.ingest(write(table([1, 2, 3])), "d")
    iceberg.sync(workspace)
    with iceberg.table() as found:
        tagged = found.current_snapshot().snapshot_id
        found.manage_snapshots().create_tag(tagged, "paper").commit()
        with found.transaction() as change:
            change.set_properties({"history.expire.max-snapshot-age-ms": "0"})
    for minute in (1, 2):
        workspace.add_rules({"kind": "mask", "until": at(minute)})
        iceberg.sync(workspace)
    with iceberg.table() as found:
        assert found.scan(snapshot_id=tagged).to_arrow()["value"].to_pylist() == [1, 2, 3]
        first, last = (files_of(found, snapshot) for snapshot in found.snapshots())
        assert files_on_disk(found) == first | last


def files_on_disk(table):
    found = Path(table.location().removeprefix("file://")).rglob("*")
    return {path.name for path in found if path.suffix in (".avro", ".parquet")}


def files_of(table, snapshot):
    paths = [snapshot.manifest_list, *(m.manifest_path for m in snapshot.manifests(table.io))]
    paths += [
        task.file.file_path for task in table.scan(snapshot_id=snapshot.snapshot_id).plan_files()
    ]
    return {Path(path).name for path in paths}


def test_a_rollback_or_a_strangers_rows_are_put_right(iceberg, workspace, write):
    workspace.ingest(write(table([1, 2])), "d")
    iceberg.sync(workspace)
    workspace.add_rules({"kind": "mask", "until": at(1)})
    iceberg.sync(workspace)
    with iceberg.table() as found:
        found.manage_snapshots().set_current_snapshot(found.snapshots()[0].snapshot_id).commit()
    iceberg.sync(workspace)
    assert iceberg.rows() == queried(workspace)
    with iceberg.table() as found:
        found.append(found.scan().to_arrow())
    iceberg.sync(workspace)
    assert iceberg.rows() == queried(workspace)


def test_compaction_by_others_costs_no_reload(iceberg, workspace, write, monkeypatch):
    workspace.ingest(write(table([1, 2])), "d")
    iceberg.sync(workspace)
    # pyiceberg cannot compact, so an empty append is labelled as a compaction is.
    totals = snapshots.update_snapshot_summaries
    with monkeypatch.context() as patch, iceberg.table() as found:
        patch.setattr(
            snapshots,
            "update_snapshot_summaries",
            lambda **given: totals(**given).model_copy(update={"operation": Operation.REPLACE}),
        )
        with found.transaction() as change:
            change.update_snapshot().fast_append().commit()
        found.maintenance.expire_snapshots().by_id(found.snapshots()[0].snapshot_id).commit()
    workspace.ingest(write(table([1, 2, 3])), "d")
    assert iceberg.sync(workspace).count == 1


def test_a_dropped_lineage_table_is_filled_again(iceberg, workspace, write):
    run = workspace.ingest(write(table([1])), "d").run
    iceberg.sync(workspace)
    with iceberg.table() as found:
        found.catalog.drop_table("upriver.all_values_lineage")
    iceberg.sync(workspace)
    assert [*iceberg.runs()] == [run]


def test_another_programs_table_is_never_written(iceberg, workspace):
    iceberg.sync(workspace)
    with iceberg.table() as found:
        found.catalog.create_table("upriver.meter", pa.schema([("rate", pa.float64())]))
    with pytest.raises(upriver.InputError, match="was not made by Upriver"):
        iceberg.sync(workspace, table="upriver.meter")


def test_a_catalog_in_postgresql(postgres, database, tmp_path, workspace, write):
    class Shared(Iceberg):
        keys = database.keys | {"type": "iceberg", "warehouse": str(tmp_path / "files")}

    workspace.ingest(write(table([1])), "d")
    (lake := Shared(tmp_path)).sync(workspace)
    assert lake.rows() == queried(workspace)
    assert not any(postgres.password in f.read_text() for f in tmp_path.rglob("*.metadata.json"))


@pytest.fixture
def rest(iceberg):
    """A stand-in REST catalog in front of an SQL one. It notes each request's authorization."""
    keys = IcebergKeys(url=iceberg.keys["url"], warehouse=iceberg.keys["warehouse"], table="a.b")
    seen = set()

    def answer(catalog, path, body):
        name = tuple(path[3::2])
        if path[2].startswith("config"):
            return json.dumps({"defaults": {}, "overrides": {}})
        if not name:
            catalog.create_namespace_if_not_exists(tuple(json.loads(body)["namespace"]))
            return body.decode()
        if len(name) == 1:
            asked = CreateTableRequest.model_validate({"location": None} | json.loads(body))
            name += (asked.name,)
            catalog.create_table(name, asked.table_schema, properties=asked.properties)
        elif body:
            asked = CommitTableRequest.model_validate_json(body)
            catalog.commit_table(catalog.load_table(name), asked.requirements, asked.updates)
        found = catalog.load_table(name)
        metadata = json.loads(found.metadata.model_dump_json())
        return json.dumps({"metadata-location": found.metadata_location, "metadata": metadata})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.add(self.headers["Authorization"])
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            with keys.connect(iceberg.folder, create=True) as catalog:
                try:
                    status, text = 200, answer(catalog, self.path.split("/"), body)
                except NoSuchTableError:
                    status, text = 404, '{"error": {"message": "", "type": "", "code": 404}}'
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", seen=seen)
        server.shutdown()


def test_a_rest_catalog(rest, iceberg, workspace, write, s3):
    (workspace.path / "token").write_text("sesame\n")
    workspace.ingest(write(table([1, 2])), "d")
    iceberg.sync(workspace, url=rest.url, token={"file": "token"})
    assert rest.seen == {"Bearer sesame"}
    rest.seen.clear()
    workspace.add_rules({"kind": "mask", "until": at(1)})
    iceberg.sync(workspace, **s3.keys() | {"url": rest.url, "sign_for": "s3tables"})
    assert all(f"/{s3.region}/s3tables/aws4_request" in header for header in rest.seen)
    assert iceberg.rows() == queried(workspace)


def test_a_missing_catalog_is_not_made_by_a_reader(tmp_path):
    keys = IcebergKeys(url="sqlite:///none.db", table="a.b")
    with pytest.raises(IcebergError, match="there is no catalog"), keys.connect(tmp_path):
        pass
    assert not [*tmp_path.iterdir()]


def test_a_lost_file_is_named_with_the_way_out(iceberg, workspace, write):
    workspace.ingest(write(table([1])), "d")
    iceberg.sync(workspace)
    for file in iceberg.folder.rglob("*.metadata.json"):
        file.unlink()
    with pytest.raises(IcebergError, match=r"has lost a file.*metadata\.json"):
        iceberg.sync(workspace)
    assert iceberg.sync(workspace, table="upriver.again").count == 1
