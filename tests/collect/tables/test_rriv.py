"""RRIV's worked example, from its tables in PostgreSQL."""

import json

import pytest
from helpers import column
from servers import wait_for
from tables import collect, follow

SCHEMA = """
CREATE TABLE meter (id uuid DEFAULT gen_random_uuid(), serial_number varchar, rate numeric(12, 6), length numeric(12, 6), measured_at timestamp NOT NULL);
CREATE TABLE calibration (id serial PRIMARY KEY, serial_number varchar, calibration_type varchar(18), parameters json, start_date timestamp, end_date timestamp);
CREATE TABLE correction_control (serial_number varchar, warmup_prelude_seconds int, low_cutoff float);
INSERT INTO correction_control VALUES ('DEFAULT', 600, 0.009), ('flow_0001', 600, NULL);
INSERT INTO calibration (serial_number, calibration_type, parameters, start_date, end_date) VALUES
    ('flow_0001', 'LINEAR', '{"m":1.1, "b":0.12}', '2025-08-23 07:14:05.398', '2026-08-23 07:14:05.398'),
    ('flow_0001', 'linear', '{"m":0.9, "b":0.33}', '2026-08-23 07:14:27.857', NULL);
INSERT INTO meter (serial_number, rate, length, measured_at)
    SELECT serial, rate, 2, ('2026-08-23 ' || at)::timestamp FROM (VALUES ('flow_0001'), ('flow_002')) s(serial),
    (VALUES ('07:00', 1), ('07:08', 1), ('07:14', 1), ('07:14:10', 1), ('07:15', 1), ('07:16', 0.005), ('07:20', 1)) r(at, rate);
"""
NEW_CUTOFF = "UPDATE correction_control SET low_cutoff = 0.003 WHERE serial_number = 'flow_0001'"
CLOSE = "UPDATE calibration SET end_date = '2026-08-23 07:18' WHERE id = 2"
ADD = "INSERT INTO calibration (serial_number, calibration_type, parameters, start_date, end_date) VALUES (%s, %s, %s, %s, %s)"
THIRD = ("flow_0001", "linear", '{"m": 0.8, "b": 0.22}', "2026-08-23 07:18", None)

# Two rows of warm-up, the first calibration, the hole between the two, and the second.
AT_FIRST = [None, None, 1.22, None, 1.23, 0, 1.23]


@pytest.fixture(autouse=True)
def meters(workspace, postgres):
    postgres.execute(SCHEMA)
    follow(workspace, postgres, 'preset = "rriv"\nevery = "100ms"')


def rates(workspace, device="flow_0001", **options):
    return [v and round(v, 9) for v in column(workspace, device, "rate", **options)]


def test_from_postgresql_to_postgresql(workspace, postgres, serve):
    with (workspace.path / "upriver.toml").open("a") as settings:
        settings.write(
            f'[publish.serving]\ntype = "postgresql"\nevery = "100ms"\n{postgres.settings}'
        )
    served = serve(workspace)

    def published(device="flow_0001"):
        if postgres.execute("SELECT to_regclass('upriver.all_values')") == [(None,)]:
            return []
        found = postgres.execute(
            "SELECT value FROM upriver.all_values WHERE device = %s AND channel = 'rate' ORDER BY time",
            [device],
        )
        return [v and round(v, 9) for (v,) in found]

    wait_for(lambda: published() == AT_FIRST, "the first values")
    first = workspace.status().commit
    postgres.execute(NEW_CUTOFF)
    wait_for(lambda: published()[5] == 0.3345, "the new cutoff")
    postgres.execute(CLOSE)
    postgres.execute(ADD, THIRD)
    wait_for(lambda: published()[6] == 1.02, "the new calibration")
    assert published("flow_002") == [None, None, 1, 1, 1, 0, 1]

    # A late row moves the restart back, and with it the end of the warm-up.
    postgres.execute(
        "INSERT INTO meter (serial_number, rate, measured_at) VALUES ('flow_0001', 1, '2026-08-23 06:55')"
    )
    wait_for(
        lambda: published() == [None, None, 1.22, 1.22, None, 1.23, 0.3345, 1.02], "the late row"
    )
    served.stop()

    assert rates(workspace, as_of=first) == AT_FIRST
    [(lineage,)] = postgres.execute(
        """SELECT d.attributes FROM upriver.served_values v JOIN upriver.device_lineage d
           ON (d.group_lineage, d.serial_number) = (v.lineage, v.device)
           WHERE device = 'flow_0001' AND channel = 'rate' ORDER BY time DESC LIMIT 1"""
    )
    assert '"m": 0.8' in json.dumps(lineage)


def test_rows_are_revised_and_revoked_with_a_history(workspace, postgres):
    collect(workspace)
    assert (rates(workspace), workspace.series()["device"].unique().sort().to_list()) == (
        AT_FIRST,
        ["flow_0001", "flow_002"],
    )
    head = workspace.status().commit
    assert (collect(workspace).count, workspace.status().commit) == (0, head)

    postgres.execute(f"{CLOSE}; DELETE FROM correction_control WHERE serial_number = 'DEFAULT'")
    collect(workspace)
    assert rates(workspace)[-2:] == [0.3345, None]
    changes = workspace.rules(history=True).filter(revision=2)
    assert changes.select("kind", "revoked").rows() == [
        ("calibration", False),
        ("warmup", True),
        ("low_cutoff", True),
    ]
    [record] = workspace.log()[1]["records"]
    assert b'"2026-08-23 07:18:00"' in workspace.raw(record["record"])


def test_a_bad_row_keeps_its_rule_and_the_others_go_ahead(workspace, postgres):
    collect(workspace)
    postgres.execute(f"""{NEW_CUTOFF}; UPDATE calibration SET parameters = '{{"m": 5}}' WHERE id = 2;
        INSERT INTO correction_control VALUES ('DEFAULT', 0, 5), ('flow_*', 0, 5)""")
    postgres.execute(
        ADD,
        ("flow_0001", "linear", '{"m": 0, "b": 0}', "2026-01-01", "2026-02-01"),
        ("flow_002", "PARABOLIC", '{"a": 1, "b": 1, "c": 1}', "2026-08-23 07:18", None),
    )
    assert collect(workspace, problems=4).problems == [
        "calibration, id 2: the rule needs `b`",
        "calibration, id 3: its period overlaps that of id 1",
        "correction_control, serial_number DEFAULT: it is there twice",
        "correction_control, serial_number flow_*: the serial number 'flow_*' would select several devices",
    ]
    assert rates(workspace) == [*AT_FIRST[:5], 0.3345, 1.23]
    assert rates(workspace, "flow_002") == [None, None, 1, 1, 1, 0, 3]

    postgres.execute("DROP TABLE calibration; DROP TABLE correction_control")
    assert "its rules stay as they were" in collect(workspace, problems=2).problems[0]
    assert rates(workspace)[-1] == 1.23


def test_everything_waits_for_the_zone(workspace):
    workspace.revoke(1)
    problems = collect(workspace, problems=3).problems
    assert "no zone" in problems[0] and "no `decode` rule gives the collector one" in problems[1]
    workspace.add_rules({"kind": "decode", "collector": "db", "timezone": "America/Los_Angeles"})
    assert rates(workspace, start="2026-08-23T14:00Z") == AT_FIRST
    assert collect(workspace).count == 0


def test_another_zone_moves_the_calibrations_of_the_latest_table_with_the_rows(workspace, postgres):
    for keys in ('{"m":1.1, "b":0.12}', '{"m":5, "b":0}', '{"m":1.1, "b":0.12}'):
        postgres.execute(f"UPDATE calibration SET parameters = '{keys}' WHERE id = 1")
        collect(workspace)
    zone = workspace.add_rules({"kind": "decode", "collector": "db", "timezone": "UTC-07:00"})
    assert rates(workspace, start="2026-08-23T14:00Z") == AT_FIRST
    workspace.revoke(*zone.added)
    assert rates(workspace, until="2026-08-23T08:00Z") == AT_FIRST


def test_a_meter_whose_clock_is_corrected_does_not_leave_its_old_rows(workspace, postgres):
    collect(workspace)
    postgres.execute(
        "UPDATE meter SET measured_at = measured_at + '1 day', rate = 2 WHERE serial_number = 'flow_002'"
    )
    collect(workspace)
    assert rates(workspace, "flow_002") == [None, None, 2, 2, 2, 2, 2]


def test_a_control_table_imported_from_a_file_is_taken_over(workspace, postgres, write):
    exported = write(
        "SERIAL_NUMBER;WARMUP_PRELUDE_SECONDS;LOW_CUTOFF\nDEFAULT;600;0,009\nflow_0001;600;NULL\n"
    )
    assert len(workspace.import_rules(exported).added) == 3
    collect(workspace)
    postgres.execute("UPDATE correction_control SET low_cutoff = 0.001")
    collect(workspace)
    assert rates(workspace, "flow_002")[5] == 0.005
