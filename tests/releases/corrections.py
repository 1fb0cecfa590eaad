"""Invented rules of every kind, logs for every importer, and the tables that they apply to."""

import json

from helpers import at

RAMP = [*range(1, 13)]
CHANNELS = {
    "masked": RAMP,
    "warm": RAMP,
    "rain": [10, 10.5, 0.3, 0.4, 12, 0.5, 0.45, 0.6, 500, 500.2, 500.3, 500.4],
    "cut": RAMP,
    "drifting": RAMP,
    "edited": RAMP,
    "judged": RAMP,
    "ordered": RAMP,
    "coded": [1, -9999, 7999, "NAN", *RAMP[4:]],
    "old_name": RAMP,
    "checked": [1, 2, 30, 4, 5, 5, 5, 5, 5, 5, 20, 5],
    "lat": [58, 58, 80, *[58] * 9],
    "lon": [11] * 12,
}
EQUATIONS = {
    "linear": {"m": 2, "b": 1, "unit": "m", "from": at(2)},
    "parabolic": {"a": 1, "b": 2, "c": 3, "until": at(6)},
    "polynomial": {"coefficients": [1, 0, 0, 2]},
    "piecewise_linear": {"points": [[0, 0], [4, 8], [8, 10]]},
    "lookup": {"points": [[2, 20], [11, 110]], "outside": "null"},
    "steinhart_hart": {"a": 0.001, "b": 0.0002, "c": 1e-7},
    "rating_curve": {"c": 2, "e": 1.5, "beta": 2, "shift": 0.5},
}
CHECKS = {
    "gross_range": {"fail_span": [0, 25], "suspect_span": [0, 15], "on": "sensor", "name": "span"},
    "climatology": {"config": [{"tspan": [1, 3], "period": "month", "vspan": [2, 10], "fspan": [0, 25], "zspan": [0, 2]}], "depth": 1, "timezone": "UTC"},
    "spike": {"suspect_threshold": 5, "fail_threshold": 20, "method": "average"},
    "rate_of_change": {"threshold": 0.1, "fail_threshold": 0.4},
    "flat_line": {"suspect_threshold": 120, "fail_threshold": 240, "tolerance": 0.1, "interval": 60},
    "attenuated_signal": {"suspect_threshold": 1, "fail_threshold": 0.1, "test_period": 180, "min_obs": 2, "check_type": "range"},
    "location": {"latitude": "lat", "longitude": "lon", "bbox": [10, 57, 12, 59], "range_max": 1000, "tolerance": "1m"},
}  # fmt: skip


def table_of(columns, rows):
    lines = ([at(n), *(str(cells[n]) for cells in columns.values())] for n in range(rows))
    return "".join(",".join(line) + "\n" for line in (["time", *columns], *lines)).encode()


def pond(rows):
    return table_of(CHANNELS | dict.fromkeys(EQUATIONS, RAMP), rows)


def _on(channel, kind, **keys):
    return {"kind": kind, "device": "pond", "channel": channel, **keys}


RULES = [
    _on("masked", "mask", reason="on deck; rinsed", code="1", **{"from": at(1), "through": at(2)}),
    _on("masked", "mask", where="checked > 15", tolerance="1s"),
    _on("warm", "warmup", gap="10m", duration="2m", reason="cold start"),
    _on("rain", "counter", max_per_hour=300, glitch="1m", max_gap="1d", resets_at="12:00", timezone="UTC"),
    _on("cut", "low_cutoff", cutoff=3, hold=False),
    _on("drifting", "drift", offset=1, **{"from": at(0), "until": at(4)}),
    _on("drifting", "drift", percent=10, **{"from": at(4), "until": at(8)}),
    _on("drifting", "drift", points=[[0, 1], [10, 12]], **{"from": at(8), "until": at(20)}),
    _on("edited", "edit", at=[at(1), at(1.5)], value=[7, 8], reason="read by hand"),
    _on("edited", "edit", at=at(3), value=""),
    _on("edited", "edit", at=at(4), delete=True),
    _on("judged", "flag", flag="suspect", where="judged > 8", reason="fouled", code="5"),
    _on("judged", "flag", flag="good", until=at(2)),
    _on("ordered", "low_cutoff", cutoff=5),
    _on("ordered", "calibration", equation="linear", m=2, b=0),
    _on("ordered", "order", steps=["calibration", "low_cutoff"]),
    _on("sum", "formula", expression="masked + checked + air.x", tolerance="5m", unit="m"),
    _on("root", "formula", expression="sqrt(decoded(warm) - 3)"),
    _on("coded", "channel", missing=[7999], name="Coded", description="With codes", unit="degC", angle=False, ends_interval=True, winddb="none", **{"from": at(2)}),
    _on("old_name", "channel", rename="new_name"),
    *(_on(name, "calibration", equation=name, **keys) for name, keys in EQUATIONS.items()),
    *(_on("checked", "check", test=name, **keys) for name, keys in CHECKS.items()),
    {"kind": "device", "device": "pond", "name": "Pond", "description": "Invented", "latitude": 58, "longitude": 11, "elevation": 3, "timezone": "Europe/Oslo", "retired": at(999), "winddb_id": "pond", "pollrate": 60},
    {"kind": "clock", "device": "air", "offset": "1m", "end_offset": "2m", "from": "2024-01-01 00:00", "until": "2024-01-01 01:00"},
]  # fmt: skip

_SPIKE = {"streams": {"a": {"qartod": {"gross_range_test": {"fail_span": [0, 9]}}}}}
# For each device, a log, the entry that is later added to it, and the options of `import_rules`.
LOGS = {
    "maintained": (
        "TIMESTAMP_start,TIMESTAMP_end,start_parameter,end_parameter,flag,update_value,adjustment_code,notes\n"
        "2024-01-01 00:01,2024-01-01 00:02,a,rate,1,NA,NA,cleaned\n"
        '2024-01-01 00:05,2024-01-01 00:05,a,a,6,NA,"d[Time, maintenance_cols] + 1",offset\n'
        "2024-01-01 00:06,2024-01-01 00:06,a,a,5,NA,NA,doubtful\n",
        "2024-01-01 00:08,2024-01-01 00:08,a,a,2,NA,NA,fault\n",
        {"settle": "1m"},
    ),
    "numbered": ("TIMESTAMP_start,TIMESTAMP_end,colnumber,flag\n2024-01-01 00:01,2024-01-01 00:02,c(2:3),1\n", "2024-01-01 00:08,2024-01-01 00:08,2,5\n", {}),
    "drifted": ("start,end,gap,column\n2024-01-01 00:00,2024-01-01 00:04,-0.2,a\n", "2024-01-01 00:05,2024-01-01 00:09,0.4,a\n", {}),
    "calibrated": (
        'serial_number|calibration_type|parameters|start_date|end_date\ncalibrated|linear|{"m":2,"b":0}|2024-01-01 00:00|\n',
        'calibrated|linear|{"m":3,"b":0}|2024-01-01 00:08|\n',
        {},
    ),
    "controlled": ("serial_number,low_cutoff,warmup_prelude_seconds\ncontrolled,4,120\n", "", {}),
    "qartod": (json.dumps(_SPIKE), "", {}),
}  # fmt: skip
