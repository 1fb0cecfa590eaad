"""The general collector, against each kind of database."""

import json
import random
from collections import defaultdict
from datetime import datetime, timedelta

import pytest
from helpers import column, moments
from tables import collect, follow

from upriver import UpriverError

WIDE = 'table = "samples"\ntime_column = "at"\ndevice_column = "probe"\n'
ADD = "INSERT INTO samples VALUES (%s, %s, %s, %s, %s)"


def minute(number):
    return f"{datetime(2024, 1, 1) + timedelta(minutes=number):%Y-%m-%d %H:%M:%S}"


def create(database, *rows):
    stamp = "timestamp" if "postgres" in database.url else "datetime"
    database.execute(
        f"CREATE TABLE samples (id int PRIMARY KEY, probe varchar(20), at {stamp}, level double precision, note text)"
    )
    if rows:
        database.execute(ADD, *rows)


def test_new_late_and_changed_rows(workspace, database, cli):
    create(database, (1, "a", minute(1), 0.1 + 0.2, None), (2, "b", minute(1), 5, "tab\t\\N\n'é'"))
    follow(workspace, database, WIDE)
    assert cli("collect", "db").out == "db: 1 new record\n"
    first = workspace.log()[0]["commit"]
    assert column(workspace, "a", "level") == [0.1 + 0.2]
    assert workspace.series("b")["channel"].to_list() == ["level", "note"]
    [trace] = workspace.trace("b", "note", minute(1))
    assert trace.values[0].value == json.loads(trace.deliveries[0].raw)["note"] == "tab\t\\N\n'é'"

    head = workspace.status().commit
    assert (collect(workspace).count, workspace.status().commit) == (0, head)

    database.execute(ADD, (3, "a", minute(2), 2, None), (4, "a", minute(-99_999), -9999, None))
    database.execute("UPDATE samples SET level = 1 WHERE id = 1")
    database.execute("UPDATE samples SET level = NULL WHERE id = 2")
    collect(workspace)
    assert workspace.query("a", "level").select("value", "flag").rows() == [
        (None, 9),
        (1, 2),
        (2, 2),
    ]
    assert column(workspace, "b", "level") == [None]
    assert column(workspace, "b", "level", as_of=max(first, head)) == [5]
    assert [
        delivery.value for delivery in workspace.trace("a", "level", minute(1))[0].deliveries
    ] == [0.1 + 0.2, 1]
    cli("verify", "--rebuild")


@pytest.mark.parametrize("deleted", ["keep", "withdraw"])
def test_any_history_of_a_table_gives_its_rows(workspace, database, tiny_pages, deleted):
    create(database)
    follow(workspace, database, WIDE + f'deleted = "{deleted}"')
    workspace.add_rules({"kind": "low_cutoff", "device": "a", "cutoff": -1})
    chance, rows, expected = random.Random(7), {}, {}
    for turn in range(6):
        gone = chance.sample(sorted(rows), len(rows) // 4)
        edited = chance.sample(sorted(rows.keys() - gone), len(rows) // 5)
        rows = {
            n: (*row[:2], chance.randrange(4)) if n in edited else row
            for n, row in rows.items()
            if n not in gone
        }
        rows |= {
            100 * turn + n: (
                chance.choice("abc"),
                minute(chance.choice([9, chance.randrange(30)])),
                chance.randrange(4),
            )
            for n in range(25)
        }
        database.execute("DELETE FROM samples")
        database.execute(ADD, *((n, *row, None) for n, row in rows.items()))
        collect(workspace)

        present = defaultdict(set)
        for probe, at, level in rows.values():
            present[probe, at].add(level)
        expected = (expected if deleted == "keep" else {}) | present
        for probe in "abc":
            found = workspace.query(probe, "level")
            assert [*zip(moments(found), found["value"], found["flag"], strict=True)] == [
                (at, level, 3 if len(levels) > 1 else 2)
                for (its, at), levels in sorted(expected.items())
                for level in sorted(levels)
                if its == probe
            ]
    assert collect(workspace).count == 0


def test_a_row_that_moves_leaves_its_old_place_but_a_reused_id_does_not(workspace, database):
    create(
        database,
        (1, "a", minute(1), 1, None),
        (2, "a", minute(2), 2, None),
        (3, "a", minute(3), 3, None),
    )
    follow(workspace, database, WIDE)
    collect(workspace)
    database.execute(ADD, (4, "c", minute(1), 0, None))
    collect(workspace)
    database.execute("UPDATE samples SET at = %s WHERE id = 1", [minute(4)])
    database.execute("UPDATE samples SET probe = 'b' WHERE id = 2")
    database.execute("DELETE FROM samples WHERE id = 3")
    database.execute(ADD, (3, "a", minute(5), 5, None))
    collect(workspace)
    assert (column(workspace, "a", "level"), column(workspace, "b", "level")) == ([3, 1, 5], [2])

    database.execute("DELETE FROM samples")
    database.execute(ADD, (4, "c", minute(9), 0, None))
    collect(workspace)
    assert column(workspace, "c", "level") == [0, 0]


@pytest.mark.parametrize("added", [0, 40])
def test_times_that_are_only_written_differently_keep_their_readings(
    workspace, postgres, tiny_pages, added
):
    def add(numbers):
        for n in numbers:
            postgres.execute("INSERT INTO samples VALUES (gen_random_uuid(), 'a', %s, %s)", [minute(n), n])  # fmt: skip

    postgres.execute("CREATE TABLE samples (id uuid, probe text, at timestamp, level real)")
    add(range(20))
    follow(workspace, postgres, WIDE)
    collect(workspace)
    add(range(20, 20 + added))
    postgres.execute("ALTER TABLE samples ALTER at TYPE timestamptz USING at AT TIME ZONE 'UTC'")
    collect(workspace)
    assert column(workspace, "a", "level") == [*range(20 + added)]


def test_a_new_column_restates_only_the_rows_that_use_it(workspace, database):
    create(database, (1, "a", minute(1), 1, None), (2, "a", minute(2), 2, None))
    follow(workspace, database, WIDE)
    collect(workspace)
    database.execute("ALTER TABLE samples ADD salt int")
    assert collect(workspace).count == 0
    database.execute("UPDATE samples SET salt = 35 WHERE id = 2")
    collect(workspace)
    assert (column(workspace, "a", "salt"), len(workspace.raw(2).splitlines())) == ([35], 2)


def test_odd_names_stay_names(workspace, database):
    quote = "`" if "mysql" in database.url else '"'
    names = ["my table; --", "when %s?", "^a*$ :b"]
    database.execute(
        "CREATE TABLE {} ({} bigint, {} real)".format(*(quote + n + quote for n in names))
    )
    database.execute(
        f"INSERT INTO {quote}{names[0]}{quote} VALUES (1700000000123, 1.5), (NULL, 2), (7, 3)"
    )
    follow(
        workspace, database, f'device = "d"\ntable = "{names[0]}"\ntime_column = "WHEN %s?"', None
    )
    assert "is null are not read (1)" in collect(workspace, problems=1).problems[0]
    assert workspace.series("d").select("channel", "count").rows() == [(names[2], 1)]
    assert workspace.query("d")["time"][0].isoformat() == "2023-11-14T22:13:20.123000+00:00"
    assert [skipped.cause for skipped in workspace.status().partly_decoded[0].skipped] == [
        "no readable time"
    ]


def test_times_without_a_zone_wait_for_one(workspace, sqlite):
    stamps = [
        "2024-11-03 00:30",
        "2024-11-03 01:30",
        "2024-11-03T02:30:00.5",
        "2024-11-03 12:00+01:00",
        "20241103130000",
    ]
    create(sqlite, *((n, "a", stamp, n, None) for n, stamp in enumerate(stamps)))
    follow(workspace, sqlite, WIDE, zone=None)
    assert 'collector = "db"' in collect(workspace, problems=1).problems[0]
    assert column(workspace, "a", "level") == [3]

    workspace.add_rules({"kind": "decode", "collector": "db", "timezone": "America/New_York"})
    collect(workspace)
    assert [at[11:16] for at in moments(workspace.query("a", "level"))] == [
        "04:30",
        "07:30",
        "11:00",
        "18:00",
    ]
    sqlite.execute("UPDATE samples SET level = 4.5 WHERE level = 4")  # for a later connection
    collect(workspace)
    assert (
        workspace.status().partly_decoded[0].skipped[0].cause
        == "the time occurs twice in America/New_York"
    )
    workspace.add_rules(
        {
            "kind": "decode",
            "collector": "db",
            "timezone": "EDT",
            "from": "2024-11-03 01:00",
            "until": "2024-11-03 02:00",
        }
    )
    assert column(workspace, "a", "level") == [0, 1, 2, 3, 4.5]
    assert workspace.status().partly_decoded == []


@pytest.mark.parametrize(
    ("server", "types", "cells", "raw"),
    [
        ("postgres", "at timestamptz, big numeric, single real, ok boolean, image bytea", "'2024-01-01 01:00:00.000001+01', 12345678901234567890.123, 1013.2567, true, '\\x00ff'", ["2024-01-01 00:00:00.000001+00", "12345678901234567890.123", "1013.2567", "true", "\\x00ff"]),
        ("mariadb", "at timestamp(6), big decimal(30, 3), single float, ok bit, image blob", "'2024-01-01 00:00:00.000001', 12345678901234567890.123, 1013.2567, 1, x'00ff'", ["2024-01-01 00:00:00.000001+00", "12345678901234567890.123", "1013.2567", "1", "00FF"]),
    ],
)  # fmt: skip
def test_a_record_keeps_every_digit_whatever_the_servers_zone(
    workspace, request, server, types, cells, raw
):
    database = request.getfixturevalue(server)
    database.execute(f"CREATE TABLE samples ({types})")
    database.execute(f"INSERT INTO samples VALUES ({cells})")
    follow(workspace, database, 'device = "d"\ntable = "samples"\ntime_column = "at"', None)
    collect(workspace)
    assert dict(workspace.query("d").select("channel", "value").rows()) == {
        "big": 12345678901234567890.123,
        "single": 1013.2567,
        "ok": 1,
    }
    [trace] = workspace.trace("d", "ok", "2024-01-01T00:00:00.000001Z")
    assert [*json.loads(trace.deliveries[0].raw).values()] == raw


def test_a_long_view_with_only_some_columns(workspace, database):
    database.execute("CREATE TABLE t (at int, what varchar(9), amount varchar(9), secret text)")
    database.execute(
        "INSERT INTO t VALUES (1700000000, 'ph', '7.1', 'hush'), (1700000000, 'pump', 'on', 'hush')"
    )
    database.execute("CREATE VIEW v AS SELECT * FROM t")
    follow(
        workspace,
        database,
        'device = "d"\ntable = "v"\ntime_column = "at"\nchannel_column = "what"\nvalue_column = "amount"\ncolumns = "amount"\ndeleted = "withdraw"',
    )
    collect(workspace)
    assert b"hush" not in workspace.raw(1)
    assert workspace.trace("d", "pump", "2023-11-14T22:13:20Z")[0].values[0].value == "on"
    database.execute("DELETE FROM t WHERE what = 'pump'")
    collect(workspace)
    assert (column(workspace, "d", "ph"), len(workspace.query("d"))) == ([7.1], 1)


def test_a_file_that_disagrees_with_the_table_is_a_conflict(workspace, sqlite, write):
    create(sqlite, (1, "a", minute(1), 1, None), (2, "a", minute(2), 2, None))
    follow(workspace, sqlite, WIDE)
    collect(workspace)
    workspace.ingest(write(f"time,level\n{minute(1)}Z,1\n{minute(2)}Z,3\n"), "a")
    assert workspace.query("a").select("value", "flag").rows() == [(1, 2), (2, 3), (3, 3)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (WIDE.replace("samples", "sample"), "has no table 'sample'; the nearest is 'samples'"),
        (WIDE.replace("probe", "prob"), "has no column 'prob'; the nearest is 'probe'"),
        (WIDE + 'channel_column = "note"', "needs both"),
        (WIDE + 'timezone = "UTC"', "is a rule"),
        (WIDE.replace("probe", "AT"), "more than one of"),
        ('table = "samples"\ntime_column = "at"', "needs `device`"),
        ('preset = "rrivv"', "the nearest is 'rriv'"),
        (WIDE + 'format = "csv"', "a table's format is 'sql'"),
        ('device_column = "probe"', "needs `table`"),
    ],
)
def test_mistaken_settings(workspace, sqlite, keys, message):
    create(sqlite)
    follow(workspace, sqlite, keys)
    with pytest.raises(UpriverError, match=message):
        collect(workspace)


def test_a_withdrawn_row_takes_the_readings_of_a_dropped_column_with_it(workspace, sqlite):
    create(sqlite, (1, "a", minute(1), 1, "dry"), (2, "a", minute(2), 2, "wet"))
    follow(workspace, sqlite, WIDE + 'deleted = "withdraw"')
    collect(workspace)
    sqlite.execute("ALTER TABLE samples DROP COLUMN note")
    collect(workspace)
    assert column(workspace, "a", "note", "text") == ["dry", "wet"]
    sqlite.execute("DELETE FROM samples WHERE id = 1")
    collect(workspace)
    assert column(workspace, "a", "note", "text") == ["wet"]
    assert workspace.series("a")["channel"].to_list() == ["level", "note"]
