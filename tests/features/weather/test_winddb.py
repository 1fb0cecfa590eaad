"""`upriver winddb` on real SQLite files and a real MariaDB."""

import asyncio
import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from features.weather.stations import AWSX, add_osod, add_vivad, execute, files, index, samples
from helpers import UPRIVER, Cli
from servers import free_port, wait_for

from upriver.features.weather.winddb import daemon
from upriver.features.weather.winddb.cli import main
from upriver.features.weather.winddb.configuration import Configuration
from upriver.features.weather.winddb.export import Exporter
from upriver.features.weather.winddb.registry import StationRegistry
from upriver.features.weather.winddb.tree import Tree
from upriver.model.file_batches import FileBatch

OUT = Path("out")


@pytest.fixture
def now():
    return int(time.time())


@pytest.fixture
def winddb(tmp_path, monkeypatch, capfdbinary):
    """Runs in a folder with no workspace. `winddb.add(handler, *ids)` lists stations."""
    monkeypatch.chdir(tmp_path)
    OUT.mkdir()
    configure()
    cli = Cli(tmp_path, monkeypatch, capfdbinary)

    def run(*words, code=0):
        return cli("winddb", "-o", OUT, *words, code=code)

    run.add = lambda handler, *names: [run("add", name, "--handler", handler) for name in names]
    return run


def configure(**sections):
    Path("winddb.conf").write_text(json.dumps(sections))


def keys_for(mariadb):
    address = {"host": mariadb.host, "port": mariadb.port, "db": mariadb.name}
    return address | {"user": mariadb.user, "pass": mariadb.password}


def test_the_files_are_winddbs_to_the_byte(winddb, now):
    place = ["--lat", "57.39", "--lon", "11.92", "--pollrate", "60"]
    winddb("add", "onsala", "--handler", "osod", "--name", "Råö", *place)
    add_osod(("onsala", now - 120, 3), ("onsala", now - 60, 3.5), ("onsala", now - 60, 3.5))
    add_osod(("onsala", now - 181 * 60, 1), ("other", now, 2), (None, now, 2))
    assert winddb("-i", "0", "-c", "$on_wind").err == ""

    latest = f'{{\n"samples": [\n{{\n"tstamp": {now - 60},\n"svalue": 3.5\n}}\n],\n"sample_type": [\n"wspeed",\n"avg"\n]\n}}'
    assert (OUT / "onsala/wspeed/avg/latest.json").read_text() == latest
    assert samples(OUT, "onsala") == [(now - 60, 3.5), (now - 120, 3.0)]
    assert '"svalue": 270.0' in (OUT / "onsala/wdir/avg/samples.json").read_text()
    caps = "wspeed/max wspeed/avg wspeed/min wdir/avg airtemp/avg humidity/avg airpressure/avg"
    entry = {"id": "onsala", "friendlyname": "Råö", "pollrate": 60, "pos_lat": 57.39, "pos_lon": 11.92}  # fmt: skip
    entry |= {"description": None, "caps": [cap.split("/") for cap in caps.split()]}
    assert list(index(OUT).values()) == [entry]
    assert r'"R\u00e5\u00f6"' in (OUT / "index.json").read_text()
    assert len(files(OUT)) == 2 + 7 * 4
    for path in OUT.rglob("*.json"):
        assert path.with_suffix(".jsonp").read_text() == f"$on_wind({path.read_text()});"
    winddb("-a", "200")
    assert len(samples(OUT, "onsala")) == 3
    assert (OUT / "index.json").read_text().startswith('[\n  {\n    "id"')
    assert (OUT / "index.jsonp").read_text().startswith("callback([")


def test_vivad_is_newest_first_and_claims_what_was_ever_stored(winddb, now):
    winddb.add("vivad", "Vinga Väst", "empty")
    add_vivad(*(("Vinga Väst", now - age, "AVG_WIND", f"{age}.5") for age in (30, 10, 20)))
    add_vivad(("Vinga Väst", 1000, "VISIBILITY", "2000"), ("Vinga Väst", now, "WATER_TEMP", "x"))
    assert winddb().err == "warning: 'empty': no samples in 180 minutes\n"
    assert samples(OUT, "Vinga Väst") == [(now - 10, 10.5), (now - 20, 20.5), (now - 30, 30.5)]
    latest = json.loads((OUT / "Vinga Väst/wspeed/avg/latest.json").read_text())
    assert latest["samples"] == [{"tstamp": now - 10, "svalue": 10.5}]
    assert index(OUT)["Vinga Väst"]["caps"] == [["wspeed", "avg"], ["visibility", "avg"]]
    assert index(OUT)["empty"]["caps"] == []
    assert len(files(OUT)) == 2 + 4


def test_awsxd_goes_by_arrival_and_outlasts_its_server(winddb, now, mariadb):
    mariadb.execute(AWSX)
    insert = "INSERT INTO awsx (station, create_stamp, wind_avg) VALUES (%s, FROM_UNIXTIME(%s), %s)"
    mariadb.execute(insert, ("Vitemölla", now - 600, 4.1), ("VITEMÖLLA", now, 6.3), ("x", now, 1))
    mariadb.execute(insert, ("Vitemölla", now - 20_000, 1))
    mariadb.execute("UPDATE awsx SET wind_dir = -1, create_stamp = create_stamp WHERE wind_avg > 6")
    configure(awsxd=keys_for(mariadb))
    winddb.add("awsxd", "vitemölla")
    winddb.add("osod", "onsala")
    add_osod(("onsala", now, 1))
    assert winddb().err == ""
    assert samples(OUT, "vitemölla") == [(now, 6.3), (now - 600, 4.1)]
    assert samples(OUT, "vitemölla", "wdir/stddev")[0] == (now, 1)
    assert samples(OUT, "vitemölla", "wdir/avg") == [(now - 600, 140)]
    assert len(index(OUT)["vitemölla"]["caps"]) == 8

    for fault in ({"pass": "not-the-password"}, {"port": free_port()}):
        configure(awsxd=keys_for(mariadb) | fault)
        add_osod(("onsala", now, 2))
        said = winddb("-a", "5", code=1).err
        assert said.startswith("error: 'vitemölla': the database")
        assert "not-the-password" not in said and mariadb.password not in said
        assert (now, 2) in samples(OUT, "onsala")
        assert samples(OUT, "vitemölla") == [(now, 6.3)]
        assert len(index(OUT)["vitemölla"]["caps"]) == 8


def test_weewx_in_each_unit_system_and_on_mysql(winddb, now, data, mariadb):
    shutil.copyfile(data / "weather/weewx3_two_records.sdb", "weewx.sdb")
    columns = "dateTime, usUnits, `interval`, windSpeed, outTemp, barometer"
    rows = [
        (now, 1, 5, 10, 50, 30),
        (now - 300, 16, 5, 36, 10, 1000),
        (now - 600, 17, 5, 3, 9, 999),
    ]
    execute("weewx.sdb", f"INSERT INTO archive ({columns}) VALUES (?, ?, ?, ?, ?, ?)", *rows)
    mariadb.execute(f"CREATE TABLE archive ({' int,'.join(columns.split(','))} real)")
    mariadb.execute("INSERT INTO archive VALUES (%s, %s, %s, %s, %s, %s)", *rows[:2])
    secret = {"pass": {"env": "TEST_DATABASE_PASSWORD"}}
    configure(weewx={"stations": {"roof": keys_for(mariadb) | secret}})
    winddb.add("weewx", "garden", "roof")
    assert winddb().err == ""
    assert samples(OUT, "garden") == [(now, 4.4704), (now - 300, 10), (now - 600, 3)]
    assert [value for _, value in samples(OUT, "garden", "airtemp/avg")] == [10, 10, 9]
    assert samples(OUT, "garden", "airpressure/avg")[0] == (now, 1015.9164)
    assert samples(OUT, "garden", "wdir/avg") == []
    assert samples(OUT, "roof") == samples(OUT, "garden")[:2]


def test_only_what_changed_is_replaced_and_a_reader_keeps_a_whole_file(winddb, now):
    winddb.add("osod", "a", "b")
    add_osod(("a", now - 60, 1), ("b", now - 60, 1))
    winddb()
    before, path = files(OUT), OUT / "a/wspeed/avg/samples.json"
    winddb()
    assert files(OUT) == before
    with path.open() as reader:
        old = path.read_text()
        execute("osod.db", "UPDATE osod SET windspeed_avg = 2 WHERE instance = 'a'")
        winddb()
        assert reader.read() == old != path.read_text()
    changed = {str(Path(name).parent) for name, _ in files(OUT).items() - before.items()}
    assert changed == {"a/wspeed/avg"}


def test_silent_and_removed_stations_lose_their_files(winddb, now):
    winddb.add("osod", "silent", "removed", "kept")
    add_osod(("silent", now - 3600, 1), ("removed", now, 1), ("kept", now, 1))
    winddb()
    (OUT / "removed/photo.jpg").write_text("not ours")
    winddb("remove", "removed")
    winddb("-a", "30")
    assert list(index(OUT)) == ["kept", "silent"]
    assert not (OUT / "silent").exists()
    assert [name for name in files(OUT) if name.startswith("removed")] == ["removed/photo.jpg"]


def test_selection(winddb, now):
    winddb.add("osod", "a", "b", "c")
    add_osod(*((name, now, 1) for name in "abc"))
    winddb("-gsc")
    assert [path.name for path in OUT.iterdir()] == ["c"]
    winddb("-s", "a", "-s", "b")
    assert list(index(OUT)) == ["a", "b"]
    assert samples(OUT, "c")
    assert "no station 'aa'; the nearest is 'a'" in winddb("-s", "aa", code=1).err
    assert list(index(OUT)) == ["a", "b"]


def test_bad_rows_and_dead_sources_cost_only_themselves(winddb, now):
    winddb.add("osod", "null", "bad", "blocked")
    winddb.add("vivad", "dead")
    add_vivad(("dead", now, "AVG_WIND", "1"))
    add_osod(("null", now, None), ("null", now - 1, 2), ("bad", now - 1, 3), ("blocked", now, 1))
    assert winddb().err == "warning: 'null': windspeed_avg is null in 1 row, left out\n"
    assert (samples(OUT, "null"), len(samples(OUT, "null", "wdir/avg"))) == ([(now - 1, 2)], 2)

    add_osod(("bad", now, "calm"), ("bad", now, 9e999), ("bad", "noon", 1), ("bad", now + 10**6, 1))
    execute("osod.db", "UPDATE osod SET humidity = CAST(x'ff' AS text) WHERE windspeed_avg = 3")
    Path("vivad.db").write_text("not a database, " * 20)
    shutil.rmtree(OUT / "blocked")
    (OUT / "blocked").write_text("")
    errors = [line for line in winddb(code=1).err.splitlines() if line.startswith("error")]
    assert sorted(errors)[:4] == [
        "error: 'bad': humidity is not a number in 1 row, left out",
        "error: 'bad': sample_tstamp is more than a day ahead in 1 row, left out",
        "error: 'bad': sample_tstamp is not a number in 1 row, left out",
        "error: 'bad': windspeed_avg is not a number in 2 rows, left out",
    ]
    assert [line.split("'")[1] for line in sorted(errors)[4:]] == ["blocked", "dead"]
    assert samples(OUT, "bad") == [(now - 1, 3)]
    assert index(OUT)["dead"]["caps"] == [["wspeed", "avg"]]


@pytest.mark.parametrize("name", ["../escaped", "..", "a/../../b", "a\\b", "", "index.json", "a\0b", "x" * 256, None])  # fmt: skip
def test_an_id_cannot_leave_the_folder(name, winddb, now):
    winddb.add("osod", "good")
    add_osod((name, now, 1), ("good", now, 1))
    if name is not None:
        assert "name of a folder" in winddb("add", name, "--handler", "osod", code=1).err
    execute("wind.db", "INSERT INTO stations (id, handler) VALUES (?, 'osod')", [name])
    assert "name of a folder" in winddb(code=1).err
    assert list(index(OUT)) == ["good"]
    assert {path.parts[1] for path in Path().rglob("*.json")} == {"good", "index.json"}


def test_what_is_refused_and_what_only_warns(winddb):
    for name in ("alert(1);f", "a.b", "1a", "", "function", "f\n"):
        assert "not a JavaScript identifier" in winddb("-c", name, code=1).err
    assert "not a folder" in winddb("-o", "absent", code=1).err
    assert "no configuration file" in winddb("-x", "absent", code=1).err
    Path("winddb.conf").write_text('{"osod": {"db": "a"}\n"vivad": {}}')
    assert "line 2: this is not JSON: Expecting ','" in winddb(code=1).err
    assert files(OUT) == {}

    configure(osod={"bd": "x"}, awsxd={"pass": ["hunter2"]})
    winddb.add("osod", "a")
    execute("wind.db", "UPDATE stations SET handler = 'osodd'")
    said = winddb().err
    assert "'bd' is ignored" in said and "'osodd' is no handler; the nearest is 'osod'" in said
    assert index(OUT) == {}
    winddb.add("awsxd", "b")
    said = winddb(code=1).err
    assert "'b': winddb.conf: awsxd: `pass`" in said and "hunter2" not in said


def test_stations_are_added_listed_and_removed(winddb):
    winddb("add", "a'; --", "--handler", "osod", "-f", "own.db")
    assert "--replace" in winddb("-f", "own.db", "add", "a'; --", "--handler", "osod", code=1).err
    winddb("-f", "own.db", "add", "a'; --", "--handler", "weewx", "--lon", "-74.2", "--replace")
    [entry] = winddb("list", "-f", "own.db", "--json").json
    assert (entry["id"], entry["handler"], entry["pos_lon"]) == ("a'; --", "weewx", -74.2)
    assert "nearest is 'vivad'" in winddb("add", "b", "--handler", "viva", code=1).err
    winddb("remove", "a'; --", "-f", "own.db")
    winddb("remove", "a'; --", "-f", "own.db", code=1)
    assert len(winddb("list", "-f", "own.db").out.splitlines()) == 1
    assert "there is no wind.db" in winddb("list", code=1).err


def test_a_change_to_a_station_keeps_what_is_not_given(winddb):
    winddb("add", "a", "--handler", "osod", "--name", "Råö", "--lat", "57.4", "--pollrate", "60")
    assert "Changed a" in winddb("add", "a", "--handler", "osod", "--lon", "0", "--replace").err
    [entry] = winddb("list", "--json").json
    assert list(entry.values()) == ["a", "Råö", 60, 57.4, 0, None, "osod"]


def test_the_wrong_list_of_stations_removes_nothing(winddb, now):
    assert "no list of stations in wind.db" in winddb().err
    winddb.add("osod", "a")
    add_osod(("a", now, 1))
    winddb()
    before, source = files(OUT), Path("osod.db").read_bytes()
    Path("empty.db").touch()
    for name in ("wnd.db", "empty.db", "osod.db"):
        assert name in winddb("-f", name, code=1).err
        assert files(OUT) == before
    assert Path("osod.db").read_bytes() == source and not Path("wnd.db").exists()


def test_an_empty_number_in_the_list_is_null(winddb):
    winddb.add("osod", "a")
    add_osod(("a", 0, 1))
    execute("wind.db", "UPDATE stations SET pollrate = '', position_lat = '', position_lon = ''")
    winddb()
    assert [index(OUT)["a"][key] for key in ("pollrate", "pos_lat", "pos_lon")] == [None] * 3


def test_text_in_the_list_never_reaches_apps_as_a_number(winddb):
    winddb.add("osod", "a")
    add_osod(("a", 0, 1))
    typed = "pollrate = '5 min', position_lat = '57,3', position_lon = '11°55E'"
    execute("wind.db", f"UPDATE stations SET {typed}")
    warnings = winddb().err
    assert "pollrate is '5 min'" in warnings and "pos_lon is '11°55E'" in warnings
    assert [index(OUT)["a"][key] for key in ("pollrate", "pos_lat", "pos_lon")] == [None, 57.3, None]  # fmt: skip


def test_the_program_finds_its_files_beside_the_script(winddb, now, tmp_path, monkeypatch):
    winddb.add("osod", "a")
    add_osod(("a", now, 1), path=OUT / "osod.db")
    monkeypatch.chdir(OUT)
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "winddb.py"), "-s", "a"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert samples(Path(), "a") == [(now, 1)]


def test_the_daemon_exports_the_station_that_is_named(winddb, now, mariadb):
    mariadb.execute(AWSX)
    insert = (
        "INSERT INTO awsx (station, create_stamp, wind_avg) VALUES ('m', FROM_UNIXTIME(%s), %s)"
    )
    mariadb.execute(insert, (now - 9, 1))
    configure(awsxd=keys_for(mariadb))
    winddb.add("osod", "a", "b")
    winddb.add("awsxd", "m")
    add_osod(("a", now - 9, 1), ("b", now - 9, 1))
    log, port = Path("log"), free_port()
    with log.open("w") as messages:
        process = subprocess.Popen([*UPRIVER, "winddb", "-do", OUT, "--port", str(port)], stderr=messages)  # fmt: skip

    def send(line):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(line)

    def expect(station, *values):
        send(f"{station}\r\n".encode())
        wait_for(lambda: tuple(value for _, value in samples(OUT, station)) == values, values)

    try:
        wait_for(lambda: f"Listening on 127.0.0.1:{port}" in log.read_text(), "the daemon")
        with socket.create_connection(("127.0.0.1", port)):  # It never says anything.
            for junk in (b"nobody\n", b"\xff\n", b"x" * 5000, b""):
                send(junk)
            add_osod(("b", now - 8, 2), ("a", now - 8, 2))
            expect("a", 2, 1)
            assert len(samples(OUT, "b")) == 1
            expect("b", 2, 1)
            mariadb.execute(insert, (now, 2))
            expect("m", 2, 1)
            execute("osod.db", "DELETE FROM osod WHERE windspeed_avg = 1")
            execute("osod.db", "VACUUM")  # which renumbers the rows
            add_osod(("a", now, 3))
            expect("a", 3, 2)
            process.send_signal(signal.SIGTERM)
            assert process.wait(20) == 0
    finally:
        process.kill()
        process.wait()
    assert "'nobody' is not one of the stations" in log.read_text()
    assert "Traceback" not in log.read_text()


def test_the_daemon_notices_silence_and_new_stations_unasked(winddb, now, monkeypatch):
    monkeypatch.setattr(daemon, "ROUND_SECONDS", 0.02)
    winddb.add("osod", "a")
    add_osod(("a", now, 1), ("b", now + 7200, 1))
    exporter = Exporter(StationRegistry(Path("wind.db")), Configuration(Path("winddb.conf")), Tree(OUT), minutes=60)  # fmt: skip
    reports = [exporter.export()]
    assert samples(OUT, "a")
    winddb.add("osod", "b")
    monkeypatch.setattr(time, "time_ns", lambda: (now + 7200) * 10**9)

    async def watch():
        run = daemon.Daemon(exporter, reports.append, reports[0]).run(
            daemon.listen(0), lambda: None
        )
        running = asyncio.ensure_future(run)
        await asyncio.to_thread(wait_for, lambda: len(reports) > 3, "three rounds")
        running.cancel()

    asyncio.run(watch())
    assert (list(index(OUT)), samples(OUT, "a"), len(samples(OUT, "b"))) == (["a", "b"], [], 1)
    assert [w for report in reports for w in report.warnings] == ["'a': no samples in 60 minutes"]


@pytest.mark.parametrize("indent", [0, 2, 16])
def test_samples_are_laid_out_as_json_dumps_would(tmp_path, indent):
    samples = [(1_700_000_600, 1e-07), (1_700_000_300, -12.5), (1_700_000_000, 270)]
    with FileBatch() as batch:
        Tree(tmp_path, indent=indent).write_station("pier", {"wspeed/avg": samples}, batch)
    rows = [{"tstamp": time, "svalue": value} for time, value in samples]
    for name, shown in (("samples.json", rows), ("latest.json", rows[:1])):
        wanted = json.dumps({"samples": shown, "sample_type": ["wspeed", "avg"]}, indent=indent)
        assert (tmp_path / "pier/wspeed/avg" / name).read_text() == wanted
