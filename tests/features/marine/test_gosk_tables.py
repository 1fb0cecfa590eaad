import base64
import json
from uuid import UUID

import pytest
from helpers import at, table
from publishing import (
    Postgres,
    delta,
    small_parts,  # noqa: F401
    tick,
)

import upriver
from upriver.clients.databases import DatabaseError
from upriver.features.marine import gosk_records as gosk


@pytest.fixture
def database(postgres):
    return Postgres(postgres)


@pytest.mark.usefixtures("small_parts")
def test_gosks_tables_are_linked_by_uuid(database, workspace, write, monkeypatch):
    monkeypatch.setattr(gosk, "RECORDS_AT_ONCE", 4)
    monkeypatch.setattr(gosk, "LARGEST_RECORD", 100)
    messages = [delta(at(n), speed=n, position={"latitude": 1.5}) for n in range(9)]
    tick(workspace, *messages[:5], collector="GPS")
    database.sync(workspace, gosk=True)
    small = workspace.ingest(write(table([1])), "file").files[0].record
    large = workspace.ingest(write(table(range(50), "y"), "large.csv"), "file").files[0].record
    tick(workspace, *messages[5:], collector="GPS")
    workspace.add_rules({"kind": "mask", "channel": "speed", "where": "value < 3"})
    linked = """SELECT collector, raw.nanosecond, raw.value, context, source, mapped.value
                FROM upriver.key_value_data mapped JOIN upriver.raw_data raw USING (uuid)
                WHERE path = 'speed' ORDER BY mapped.time"""
    source = {"label": "GPS", "type": "SIGNALK", "src": "tcp://127.0.0.1:1"}
    for harm in ("SELECT", "TRUNCATE upriver.raw_data", "TRUNCATE upriver.series_values"):
        database.execute(harm)
        database.sync(workspace, gosk=True)
        assert database.execute(linked) == [
            ("GPS", 789, base64.b64encode(messages[n]).decode(), "d", source, n)
            for n in range(3, 9)
        ]
    raw = {r[0]: r[1:] for r in database.execute("SELECT uuid, value, extra_info FROM upriver.raw_data")}  # fmt: skip
    assert len(raw) == 11
    assert base64.b64decode(raw[UUID(small)][0]) == workspace.raw(small)
    assert json.loads(raw[UUID(large)][1])["omitted_bytes"] == len(workspace.raw(large))
    positions = "SELECT value FROM upriver.key_value_data WHERE path = 'position'"
    assert database.execute(positions) == [({"latitude": 1.5},)] * 9


def test_a_file_that_is_committed_after_later_messages_is_not_missed(database, workspace, write):
    def tick_and_sync(task, *_):
        if task == "Applying rules":
            workspace.progress = lambda *_: None
            with upriver.open(workspace.path) as other:
                tick(other, delta(at(0), x=1))
                database.sync(other, gosk=True)
            assert database.execute(count) == [(1,)]

    count, workspace.progress = "SELECT count(*) FROM upriver.raw_data", tick_and_sync
    workspace.ingest(write(table([1])), "file")
    database.sync(workspace, gosk=True)
    assert workspace.raw(1).startswith(b"time") and database.execute(count) == [(2,)]


def test_tables_that_gosk_made_keep_their_rows(database, workspace):
    database.execute(
        """CREATE TABLE raw_data (time timestamptz NOT NULL, collector text NOT NULL, extra_info text NOT NULL, value text NOT NULL);
           CREATE TABLE key_value_data (time timestamptz NOT NULL, context text, source json NOT NULL, path text NOT NULL, value json NOT NULL);
           INSERT INTO raw_data VALUES (now(), 'old', '', '');
           INSERT INTO key_value_data VALUES ('2024-01-01Z', 'd', '{}', 'x', '5')"""
    )
    tick(workspace, delta(at(0), x=1))
    database.sync(workspace, gosk=True, schema="public")
    assert database.execute("SELECT collector FROM raw_data ORDER BY 1") == [("in",), ("old",)]
    workspace.add_rules({"kind": "mask", "until": at(1)})
    database.sync(workspace, gosk=True, schema="public")
    assert database.execute("SELECT value FROM key_value_data") == [(5,)]


def test_a_dropped_table_is_named_unless_it_is_no_longer_wanted(database, workspace, write):
    workspace.ingest(write(table([1])), "d")
    database.sync(workspace, gosk=True)
    database.execute("DROP TABLE upriver.key_value_data")
    with pytest.raises(DatabaseError, match="has lost key_value_data; restore"):
        database.sync(workspace, gosk=True)
    database.sync(workspace, device="other")
    assert database.execute("SELECT count(*) FROM upriver.series_values") == [(0,)]


def test_records_of_many_devices_are_published_only_by_their_own_name(database, workspace, write):
    fleet = write(f"time,meter,x\n{at(0)},a,1\n{at(0)},b,2\n")
    workspace.ingest(fleet, "fleet", device_column="meter")
    for chosen, records in ((["a"], 0), (["a", "fleet"], 1)):
        database.sync(workspace, gosk=True, device=chosen)
        assert database.execute("SELECT count(*) FROM upriver.raw_data") == [(records,)]


MAPPED = """CREATE TABLE {0} (time timestamptz NOT NULL, connector text NOT NULL, context text, path text NOT NULL,
                value jsonb NOT NULL, uuid uuid NOT NULL, type text NOT NULL, origin text NOT NULL, transfer_uuid uuid);
            CREATE UNIQUE INDEX ON {0} (time, origin, context, path, connector);"""
SPLIT = """ALTER TABLE mapped_data RENAME TO mapped_data_matching_context;
            CREATE TABLE mapped_data_other_context AS TABLE mapped_data_matching_context WITH NO DATA;
            CREATE VIEW mapped_data AS SELECT * FROM mapped_data_matching_context UNION ALL SELECT * FROM mapped_data_other_context"""  # fmt: skip
SHIP = "vessels.urn:mrn:imo:mmsi:244000001"


@pytest.mark.parametrize("split", ["never", "before", "meanwhile"])
def test_the_tables_of_a_gosk_since_2022(database, workspace, data, split):
    def sync(**keys):
        database.sync(workspace, gosk=True, schema="public", **keys)
        return database.execute("SELECT context, origin, connector, type, path, value FROM mapped_data ORDER BY path, time")  # fmt: skip

    database.execute((data / "faults/clients/gosk_raw_data.sql").read_text() + MAPPED.format("mapped_data"))  # fmt: skip
    database.execute(
        f"""INSERT INTO raw_data VALUES ('{at(0)}', 'in', 'a'), ('{at(0)}', 'in', 'b');
            INSERT INTO mapped_data VALUES ('{at(0)}', 'in', 'd', 'x', '9', gen_random_uuid(), 'csv', 'd')"""
    )
    database.execute(SPLIT if split == "before" else "SELECT")
    messages = [delta(at(n), x=n) for n in range(4)] + [delta(at(3), x=4, y="a\0")]
    messages.append(json.dumps(json.loads(delta(at(0), name="Aal")) | {"context": SHIP}).encode())
    tick(workspace, *messages)
    gosks, own = ("d", "d", "in", "csv", "x", 9), ("d", "in", "signalk")
    name, text = (SHIP, *own, "name", {"name": "Aal"}), ("d", *own, "y", "a\ufffd")
    assert sync() == [name, gosks, *(("d", *own, "x", n) for n in (1, 2, 4)), text]

    database.execute(SPLIT if split == "meanwhile" else "SELECT")
    workspace.add_rules([{"kind": "mask", "channel": "x", "until": at(2)}, {"kind": "check", "channel": "x", "test": "gross_range", "fail_span": [0, 2.5]}])  # fmt: skip
    assert sync() == [name, gosks, ("d", *own, "x", 2), text]
    if split == "before":
        assert database.execute("SELECT context FROM mapped_data_other_context") == [(SHIP,)]
    assert sync(device="d", channel="y") == [gosks, text]
    linked = "SELECT raw.value, raw.type FROM raw_data raw JOIN mapped_data USING (uuid)"
    assert database.execute(linked) == [(messages[4], "signalk")]
    assert database.execute("SELECT count(*) FROM raw_data") == [(8,)]


def test_a_gosk_that_stores_only_raw_data_gains_the_other_table(database, workspace, data):
    database.execute((data / "faults/clients/gosk_raw_data.sql").read_text())
    tick(workspace, delta(at(0), x=1))
    database.sync(workspace, gosk=True, schema="public")
    assert database.execute("SELECT path, value FROM mapped_data") == [("x", 1)]
