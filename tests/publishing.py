"""Each destination as its users see it, so that one suite can hold all of them to `query`."""

import json
import shutil
import tomllib
from contextlib import closing, contextmanager

import duckdb
import polars as pl
import pytest
import tomli_w
from helpers import store_of
from manual import blocks

from upriver.clients.iceberg import IcebergKeys
from upriver.engine.engine import Engine
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.service.settings import Settings

SHOWN = "device, channel, source, value, text, is_json, flag, reason"


def documented(first_line):
    """The block of the manual that starts with this line."""
    [block] = [text for text in blocks("publishing.md") if text.startswith(first_line)]
    return block


def duck():
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return closing(duckdb.connect(config=offline))


def queried(workspace, as_of=None, devices=None):
    """Rows of (nanoseconds, ordinal, the columns shown), in the order of `in_order`."""
    rows = []
    for device in devices or store_of(workspace).catalog.devices():
        frame = workspace.query(device, as_of=as_of)
        absent = [pl.lit(None).alias(n) for n in SHOWN.split(", ") if n not in frame.columns]
        ordinal = pl.int_range(pl.len()).over("time", "channel", "source")
        frame = frame.with_columns(*absent, pl.col("time").dt.epoch("ns"))
        rows += frame.select("time", ordinal, *SHOWN.split(", ")).rows()
    return in_order(rows)


def in_order(rows):
    return sorted(rows, key=lambda row: (row[2], row[3], row[4] or "", row[0], row[1]))


def tick(workspace, *messages, format="signalk", device="d", collector="in"):
    """Live commits, as the service makes them: one for each message."""
    with Engine(workspace.path, "tester") as engine:
        run = LiveRun(engine, decodes=True)
        source = Source(collector, "tcp://127.0.0.1:1", format, device, None)
        for message in messages:
            run.commit([Arrived(source, [message], [1_700_000_000_123_456_789])])
            engine.flush_if_due()
        assert run.fault is None


def delta(time, source="a", **values):
    listed = [{"path": path, "value": value} for path, value in values.items()]
    update = {"$source": source, "timestamp": time, "values": listed}
    return json.dumps({"updates": [update]}).encode()


class Destination:
    keys: dict

    def toml(self, name="out", **keys):
        return tomli_w.dumps({"publish": {name: self.keys | keys}})

    def sync(self, workspace, name="out", stopping=None, **keys):
        (workspace.path / "upriver.toml").write_text(self.toml(name, **keys))
        return Settings(workspace.path).publishers[name].sync_once(name, "tester", stopping)

    def rows(self, **choices):
        return in_order(self.select(SHOWN, **choices))


class Postgres(Destination):
    def __init__(self, database):
        self.database, self.execute = database, database.execute
        self.keys = {"type": "postgresql", **tomllib.loads(database.settings)}

    def select(self, columns, view="all_values"):
        exact = "(extract(epoch FROM time) * 1000000000)::bigint + nanosecond"
        columns = columns.replace("lineage", "lineage::text")
        return self.execute(f"SELECT {exact}, ordinal, {columns} FROM upriver.{view}")

    def runs(self):
        return dict(self.execute("SELECT id::text, attributes FROM upriver.lineage"))

    def empty(self):
        self.execute("TRUNCATE upriver.series_values")

    def drop(self):
        self.execute("DROP SCHEMA upriver CASCADE")

    def back_up(self):
        tables = ["workspaces", "series", "series_values", "lineage", "device_lineage"]
        self.execute("DROP SCHEMA IF EXISTS kept CASCADE; CREATE SCHEMA kept")
        self.execute("".join(f"CREATE TABLE kept.{t} AS TABLE upriver.{t};" for t in tables))
        return lambda: self.execute(
            f"TRUNCATE upriver.{', upriver.'.join(tables)};"
            + "".join(f"INSERT INTO upriver.{t} TABLE kept.{t};" for t in tables)
        )

    @contextmanager
    def down(self):
        self.database.stop()
        try:
            yield
        finally:
            self.database.start()


class InFolder(Destination):
    def __init__(self, folder, s3=None):
        self.folder, self.s3 = folder, s3

    def drop(self):
        shutil.rmtree(self.folder)

    def back_up(self):
        shutil.rmtree(kept := self.folder.with_name("kept"), ignore_errors=True)
        shutil.copytree(self.folder, kept)
        return lambda: (self.drop(), shutil.copytree(kept, self.folder))

    @contextmanager
    def down(self):
        if self.s3:
            with self.s3.down():
                yield
            return
        self.folder.mkdir(exist_ok=True)
        aside = self.folder.rename(self.folder.with_name("aside"))
        self.folder.write_text("")
        try:
            yield
        finally:
            self.folder.unlink()
            aside.rename(self.folder)


class Archive(InFolder):
    @property
    def keys(self):
        return {
            "type": "parquet",
            **(self.s3.keys("a/b") if self.s3 else {"url": str(self.folder)}),
        }

    def select(self, columns, run=None):
        if self.s3:
            for name in (bucket := self.s3.open("a/b")).names():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).write_bytes(bucket.get(name))
        if not (self.files() and any(self.folder.glob("_steps/*"))):
            return []
        with duck() as database:
            database.execute("SET VARIABLE archive = ?", [str(self.folder)])
            database.execute(documented("-- The served values"))
            database.execute("SET VARIABLE run = ?", [run])
            exact = "epoch_us(time) * 1000 + nanosecond"
            return database.execute(f"SELECT {exact}, ordinal, {columns} FROM served").fetchall()

    def files(self):
        return sorted(self.folder.rglob("*.parquet"))

    def runs(self):
        steps = [json.loads(f.read_text()) for f in sorted(self.folder.glob("_steps/*.json"))]
        return {s["run"]: json.loads((self.folder / s["lineage"]).read_text()) for s in steps if s["run"]}  # fmt: skip

    def empty(self):
        for file in self.files():
            file.unlink()


class Iceberg(InFolder):
    @property
    def keys(self):
        keys = {"type": "iceberg", "warehouse": str(self.folder / "files")}
        if self.s3:
            keys |= self.s3.keys("files") | {"warehouse": f"{self.s3.url}/files"}
        return keys | {"url": f"sqlite:///{self.folder}/catalog.db"}

    @contextmanager
    def table(self, name="upriver.all_values"):
        keys = {key: value for key, value in self.keys.items() if key != "type"}
        with IcebergKeys(**keys, table=name).connect(self.folder) as catalog:
            yield catalog.load_table(name)

    def select(self, columns):
        with self.table() as table:
            frame = pl.DataFrame(table.scan().to_arrow())
        exact = pl.col("time").dt.epoch("ns") + pl.col("nanosecond")
        return frame.select(exact, "ordinal", *columns.split(", ")).rows()

    def runs(self):
        with self.table("upriver.all_values_lineage") as table:
            rows = table.scan().to_arrow().to_pylist()
        assert len({row["id"] for row in rows}) == len(rows)
        return {row["id"]: json.loads(row["attributes"]) for row in rows}

    def empty(self):
        if self.rows():
            with self.table() as table:
                table.delete()


@pytest.fixture
def small_parts(monkeypatch):
    """So that every boundary between windows, batches, files and transactions is crossed."""
    sizes = {
        "engine.levels.WINDOW_ROWS": 24,
        "store.store.TAIL_COMMITS": 4,
        "store.history.TICKS_PER_PACK": 3,
        "publish.copies.replacements.BATCH_ROWS": 20,
        "publish.postgres.loading.LOADED_AT_ONCE": 30,
        "publish.postgres.loading.COMMITS_AT_ONCE": 5,
        "publish.parquet.archiving.TICKS_AT_ONCE": 3,
        "publish.parquet.files.FILE_ROWS": 25,
        "publish.iceberg.loading.LOADED_AT_ONCE": 30,
        "publish.iceberg.loading.COMMITS_AT_ONCE": 5,
        "publish.iceberg.rewriting.FILE_ROWS": 60,
        "publish.iceberg.rewriting.SMALL_FILES": 3,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(f"upriver.{name}", size)
