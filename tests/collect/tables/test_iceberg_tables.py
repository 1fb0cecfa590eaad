"""RRIV's tables in Iceberg, written by pyiceberg."""

import json
import uuid
from datetime import datetime, timedelta
from types import SimpleNamespace

import pyarrow as pa
import pytest
from helpers import column
from tables import collect, follow

from upriver import UpriverError
from upriver.clients.iceberg import IcebergKeys
from upriver.collect.tables.iceberg_table import IcebergTable

START = datetime(2026, 8, 23)
METER = pa.schema(
    {
        "id": pa.uuid(),
        "serial_number": pa.string(),
        "rate": pa.decimal128(12, 6),
        "measured_at": pa.timestamp("us"),
    }
)


def rows(rates, serial="flow_0001"):
    """From {minute: rate}."""
    cells = [
        (
            uuid.uuid5(uuid.NAMESPACE_OID, f"{serial}{m}").bytes,
            serial,
            rate,
            START + timedelta(minutes=m),
        )
        for m, rate in rates.items()
    ]
    return pa.table([*zip(*cells, strict=True)], schema=METER)


def lake(workspace, lines="", **keys):
    url = f"sqlite:///{workspace.path}/catalog.db"
    follow(
        workspace,
        SimpleNamespace(settings=f'url = "iceberg+{url}"\n'),
        f'preset = "rriv"\ntable = "rriv.meter"\n{lines}',
    )
    return IcebergKeys(url=url, table="rriv.meter", **{"warehouse": "lake"} | keys).connect(
        workspace.path, create=True
    )


@pytest.fixture
def meter(workspace):
    with lake(workspace, 'rule_tables = []\ndeleted = "withdraw"') as catalog:
        catalog.create_namespace("rriv")
        yield catalog.create_table("rriv.meter", METER)


def test_appends_and_overwrites_are_read_in_turn(workspace, meter, tiny_pages):
    assert collect(workspace).count == 0
    meter.append(rows({m * 7 % 40: m * 7 % 40 for m in range(40)}))
    collect(workspace)
    assert column(workspace, "flow_0001", "rate") == [*range(40)]

    meter.append(rows({-5: 100}))
    appended = meter.current_snapshot().snapshot_id
    meter.overwrite(rows({3: 300}), "rate = 3 or rate = 4")
    meter.delete("rate = 100")
    collect(workspace)
    assert column(workspace, "flow_0001", "rate") == [0, 1, 2, 300, *range(5, 40)]
    late = next(raw for n in range(1, 40) if b"100.000000" in (raw := workspace.raw(n)))
    assert json.loads(late.splitlines()[0][5:])["snapshot"] == appended
    assert collect(workspace).count == 0


def test_only_the_times_that_a_snapshot_touches_are_read(workspace, meter, tiny_pages, monkeypatch):
    meter.append(rows(dict.fromkeys(range(30), 1)))
    collect(workspace)
    meter.append(rows({10: 2}, "flow_002"))
    read, chunks = [], IcebergTable.chunks
    monkeypatch.setattr(
        IcebergTable,
        "chunks",
        lambda *given: (read.append(len(c.cells)) or c for c in chunks(*given)),
    )
    collect(workspace)
    assert (column(workspace, "flow_002", "rate"), len(read)) == ([2], 1)
    assert read[0] <= 4


def test_a_rewritten_table_stores_only_what_differs(workspace, meter):
    meter.append(rows({0: 1, 1: 1}))
    collect(workspace)
    meter.overwrite(rows({0: 1, 1: 2}))
    assert collect(workspace).count == 1
    assert len(workspace.raw(2).splitlines()) == 2


def test_expired_snapshots_and_a_rollback_lose_nothing(workspace, meter):
    meter.append(rows({0: 1, 1: 1}))
    collect(workspace)
    meter.overwrite(rows({0: 2, 1: 1}))
    meter.append(rows({2: 3}))
    kept = meter.current_snapshot().snapshot_id
    meter.maintenance.expire_snapshots().by_ids(
        [s.snapshot_id for s in meter.snapshots()[:-1]]
    ).commit()
    collect(workspace)
    meter.refresh().append(rows({3: 4}))
    collect(workspace)
    assert column(workspace, "flow_0001", "rate") == [2, 1, 3, 4]
    meter.manage_snapshots().rollback_to_snapshot(kept).commit()
    collect(workspace)
    assert column(workspace, "flow_0001", "rate") == [2, 1, 3]


def test_meters_and_their_rules_on_s3(workspace, s3):
    access = {key: value for key, value in s3.keys().items() if key != "url"}
    lines = s3.toml().partition("\n")[2] + 'rule_tables = "correction_control"'
    with lake(workspace, lines, warehouse=s3.url, **access) as catalog:
        catalog.create_namespace("rriv")
        with pytest.raises(UpriverError, match=r"rriv\.meter.*does not exist"):
            collect(workspace)
        (meter := catalog.create_table("rriv.meter", METER)).append(
            first := rows({0: 1, 1: 5, 2: 6})
        )
        control = pa.table({"SERIAL_NUMBER": ["DEFAULT"], "LOW_CUTOFF": [2.0]})
        catalog.create_table("rriv.correction_control", control.schema).append(control)
        collect(workspace)
        assert column(workspace, "flow_0001", "rate") == [0, 5, 6]

        # The oldest row is pruned, and one turns out to be another meter's.
        meter.overwrite(first[1:].set_column(1, "serial_number", [["flow_0001", "flow_002"]]))
        collect(workspace)
    assert (column(workspace, "flow_0001", "rate"), column(workspace, "flow_002", "rate")) == (
        [0, 5],
        [6],
    )
