"""RRIV's worked example: its control table, its two calibrations and their 22-second hole."""

import pytest
from helpers import column

CONTROL = """
[[rule]]
kind = "low_cutoff"
channel = "rate"
cutoff = 0.009

[[rule]]
kind = "low_cutoff"
device = "flow_0001"
channel = "rate"
cutoff = 0.003

[[rule]]
kind = "warmup"
channel = "rate"
from = 2026-08-24T15:00:00Z
gap = "600s"
duration = "600s"
"""
CALIBRATIONS = """\
+----+---------------+------------------+---------------------+-------------------------+-------------------------+
| ID | SERIAL_NUMBER | CALIBRATION_TYPE | PARAMETERS | START_DATE | END_DATE |
|----+---------------+------------------+---------------------+-------------------------+-------------------------|
| 1 | flow_0001 | linear | {"m":1.1, "b":0.12} | 2025-08-23 07:14:05.398 | 2026-08-23 07:14:05.398 |
| 2 | flow_0001 | linear | {"m":0.9, "b":0.33} | 2026-08-23 07:14:27.857 | NULL |
+----+---------------+------------------+---------------------+-------------------------+-------------------------+
"""
METER = """measured_at,rate
2025-01-01 00:00:00,1.0
2026-08-23 07:14:00,1.0
2026-08-23 07:14:10,1.0
2026-08-23 07:14:30,1.0
2026-08-23 07:15:00,0.005
2026-08-23 07:16:00,0.002
2026-08-24 14:55:00,1.0
2026-08-24 15:01:00,1.0
2026-08-24 15:06:00,1.0
"""


@pytest.fixture(autouse=True)
def meters(workspace, write):
    for device in ("flow_0001", "flow_002"):
        workspace.ingest(write(METER), device, timezone="UTC")
    workspace.add_rules(write(CONTROL, "control.toml"))
    return workspace.import_rules(write(CALIBRATIONS, "calibration.txt"), "flow_0001")


def test_values(workspace, meters):
    assert workspace.query("flow_0001").select("value", "reason").rows() == [
        (1, None),
        (pytest.approx(1.22), None),
        (None, "uncalibrated"),
        (pytest.approx(1.23), None),
        (pytest.approx(0.3345), None),
        (0, "low_cutoff"),
        (pytest.approx(1.23), None),
        (None, "warmup"),
        (pytest.approx(1.23), None),
    ]
    assert meters.effects[0].uncalibrated == 1
    assert column(workspace, "flow_002", "rate")[4:6] == [0, 0]


def test_a_third_calibration_leaves_the_past_readable_and_can_be_revoked(workspace, meters):
    third = {
        "kind": "calibration",
        "device": "flow_0001",
        "equation": "linear",
        "m": 0.8,
        "b": 0.22,
    }
    change = workspace.add_rules(third | {"from": "2026-08-24 15:05"})
    assert column(workspace, "flow_0001", "rate")[-1] == pytest.approx(1.02)
    assert column(workspace, "flow_0001", "rate", as_of=meters.commit)[-1] == pytest.approx(1.23)
    assert workspace.log()[0]["run"]["devices"][0]["values"] == 1
    workspace.revoke(*change.added)
    assert column(workspace, "flow_0001", "rate")[-1] == pytest.approx(1.23)


def test_overlapping_calibrations_are_refused(workspace):
    rule = {"kind": "calibration", "device": "flow_0001", "equation": "linear", "m": 1, "b": 0}
    with pytest.raises(ValueError, match="overlap from 2026-01-01T00:00:00Z"):
        workspace.add_rules(rule | {"from": "2026-01-01"})


def test_lineage_of_an_hours_run(workspace):
    change = workspace.run(start="2026-08-24 15:00", until="2026-08-24 16:00")
    assert change.effects == []
    run = workspace.log()[0]["run"]
    assert (run["id"], run["steps"]) == (change.run, ["warmup", "low_cutoff", "calibration"])
    assert run["range"]["prelude"] == "2026-08-24T14:40:00Z"
    cutoffs = {
        device["device"]: [r["rule"]["cutoff"] for r in device["rules"] if "cutoff" in r["rule"]]
        for device in run["devices"]
    }
    assert cutoffs == {"flow_0001": [0.003], "flow_002": [0.009]}
    assert run["devices"][0]["rules"][-1]["rule"]["m"] == 0.9
    assert [len(source["sha256"]) for source in run["inputs"]] == [64, 64]
