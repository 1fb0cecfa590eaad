"""A logger sends files to a gateway: a real service and store, and Python's FTP client."""

import asyncio
import ftplib
import io
import shlex
import ssl
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from dropping import PASSWORD, logged_in, set_zone, streams
from helpers import TOA5_HEADER, column, toa5_rows
from hypothesis import given
from hypothesis import strategies as st
from servers import free_port, program, wait_for

import upriver
from upriver.collect.inbox import Inbox, Limits
from upriver.model.errors import StoreError
from upriver.service.recorder import Recorder
from upriver.service.service import Service
from upriver.service.settings import Settings


def settings(port, more="", scheme="ftp"):
    return f"""[collect.logger]
url = "{scheme}://127.0.0.1:{port}"
device = "lake"
username = "cr6"
password = {{ env = "LOGGER_PASSWORD" }}
{more}"""


def whole(stop, first=0):
    return (TOA5_HEADER + toa5_rows(first, stop)).encode()


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("LOGGER_PASSWORD", PASSWORD)


@contextmanager
def gateway(workspace, more="", context=None):
    """The service on a thread, and a logger that has logged in."""
    port, made = free_port(), []
    (workspace.path / "upriver.toml").write_text(settings(port, more, "ftps" if context else "ftp"))
    set_zone(workspace)

    checked = Settings(workspace.path, ["logger", "store"])

    async def run():
        service = Service(checked, "tester")
        made.extend([service, asyncio.get_running_loop()])
        await service.run()

    (thread := threading.Thread(target=asyncio.run, args=[run()])).start()
    try:
        with logged_in(port, context) as logger:
            logger.port, logger.state = port, made[0].components["logger"]
            logger.folder = workspace.path / "ftp" / "lake"
            yield logger
    finally:
        made[1].call_soon_threadsafe(made[0].stopping.set)
        thread.join()


@pytest.fixture
def logger(workspace):
    with gateway(workspace) as connected:
        yield connected


@pytest.fixture
def tls(workspace):
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(
        [program("openssl"), *certify.split()], cwd=workspace.path, check=True, capture_output=True
    )
    return 'cert_file = "cert.pem"\nkey_file = "key.pem"', ssl.create_default_context(
        cafile=workspace.path / "cert.pem"
    )


def records(workspace):
    frame = workspace.query("lake", "temp")
    assert set(frame["flag"]) == {2}, "no value is disputed"
    assert frame["value"].to_list() == [round(10 + n % 977 / 1000, 3) for n in range(frame.height)]
    return frame.height


def arrived(logger, size):
    """A reset discards what the server has not read. It answers commands in turn with reading."""
    for _ in range(2 + size // 4096):
        logger.client.voidcmd("NOOP")


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("passive", [False, True])
def test_appends_and_overwrites_continue_one_stream_byte_for_byte(passive, secure, workspace, tls):
    with gateway(workspace, *(tls if secure else ())) as logger:
        client = logger.client
        client.set_pasv(passive)
        with pytest.raises(ftplib.error_perm, match="550"):
            client.size("t.dat")
        logger.send("APPE t.dat", whole(5))
        assert records(workspace) == 5
        client.storlines("APPE t.dat", io.BytesIO(toa5_rows(5, 9).encode()))
        assert client.size("t.dat") == len(whole(9)), "SIZE works in ASCII mode too"
        logger.send("STOR t.dat", whole(3000))
        assert client.nlst() == ["t.dat"]
        assert (streams(workspace), records(workspace)) == ([whole(3000)], 3000)


def test_ftps_refuses_a_login_in_the_clear_and_takes_a_client_that_just_hangs_up(workspace, tls):
    with gateway(workspace, *tls) as logger:
        with pytest.raises(ftplib.error_perm, match="TLS required"), logged_in(logger.port):
            pass
        logger.start("STOR t.dat", whole(2000)).close()
        assert logger.client.voidresp().startswith("226")
        assert streams(workspace) == [whole(2000)]


def test_a_restarted_file_is_a_new_stream_and_the_old_bytes_stay(logger, workspace):
    logger.send("STOR t.dat", whole(5))
    logger.send("STOR t.dat", TOA5_HEADER)
    logger.send("APPE t.dat", toa5_rows(5, 8))
    logger.send("STOR t.dat", toa5_rows(8, 12))
    assert streams(workspace) == [whole(5), whole(8, 5), toa5_rows(8, 12).encode()]
    assert records(workspace) == 12


def test_a_repeated_header_may_bring_other_columns(logger, workspace):
    wider = (
        TOA5_HEADER.replace('"temp"', '"ph","temp"')
        .replace('"degC"', '"","degC"')
        .replace('"Smp"', '"Smp","Smp"')
    )
    sent = [whole(2), whole(4, 2), (wider + '"2024-01-01 00:04:00",0,7.5,10.004,1.04\r\n').encode()]
    for upload in sent:
        logger.send("APPE t.dat", upload)
    assert streams(workspace) == [b"".join(sent)]
    assert (records(workspace), column(workspace, "lake", "ph")) == (5, [7.5])


def test_rows_wider_than_the_old_header_do_not_land_under_wrong_names(logger, workspace):
    logger.send("APPE t.dat", whole(3))
    logger.send("APPE t.dat", '"2024-01-01 00:03:00",0,7.5,10.003,1.03\r\n')
    assert records(workspace) == 3
    assert b"7.5,10.003" in streams(workspace)[0]


def test_a_broken_append_keeps_its_whole_lines_and_the_resend_adds_the_rest(logger, workspace):
    logger.send("APPE t.dat", whole(3))
    line = logger.start("APPE t.dat", toa5_rows(3, 6)[:-3])
    arrived(logger, 200)
    assert logger.reset(line).startswith("426")
    assert streams(workspace) == [whole(5)]
    logger.send("APPE t.dat", toa5_rows(3, 9))
    assert (streams(workspace), records(workspace)) == ([whole(9)], 9)


def test_half_a_header_does_not_make_the_file_exist(logger):
    line = logger.start("APPE t.dat", TOA5_HEADER[:-20])
    arrived(logger, 200)
    assert logger.reset(line).startswith("426")
    assert logger.client.nlst() == []


def test_a_broken_overwrite_starts_no_stream_and_a_hung_one_does_not_undo_the_next(
    logger, workspace
):
    logger.send("STOR t.dat", whole(20))
    line = logger.start("STOR t.dat", whole(9))
    arrived(logger, 600)
    logger.reset(line)
    line = logger.start("STOR t.dat", whole(12))
    with logged_in(logger.port) as again:
        again.send("STOR t.dat", whole(30))
        logger.reset(line)
        again.send("APPE t.dat", toa5_rows(30, 31))
    assert streams(workspace) == [whole(31)]


def test_a_binary_file_stays_in_step_after_a_cut(logger, workspace, data, tmp_path):
    table = (data / "loggers/campbell/tob1_bench.dat").read_bytes()
    header = b"\r\n".join([*table.split(b"\r\n")[:5], b""])
    logger.send("APPE t.dat", table[: len(header) + 501])
    logger.send("APPE t.dat", table[len(header) :])
    assert streams(workspace) == [table]
    assert column(workspace, "lake", "RECORD") == list(range(5351, 5412))


@given(
    st.lists(
        st.tuples(st.integers(0, 6), st.floats(0, 1), st.sampled_from(["whole", "cut", "reset"])),
        max_size=8,
    )
)
def test_however_uploads_break_the_file_ends_with_each_row_and_nothing_else(
    tmp_path_factory, attempts
):
    inbox = Inbox(
        tmp_path_factory.mktemp("ftp") / "lake",
        Limits(10**6, 10**6, 10**18),
        lambda *_: None,
        set(),
    )
    target = inbox.root / "t.dat"
    target.write_bytes(whole(1))
    sent = logged = 1
    for more, share, end in [*attempts, (1, 1, "whole")]:
        logged += more
        rows = toa5_rows(sent, logged).encode()
        upload = inbox.begin(target, appends=True)
        upload.write(rows if end == "whole" else rows[: int(share * len(rows))])
        inbox.accept(upload, is_whole=end != "reset")
        upload.close()
        sent = logged if end == "whole" else sent
    assert b"".join(dict.fromkeys(target.read_bytes().splitlines(keepends=True))) == whole(logged)


def test_a_cut_line_is_completed_by_a_resume_or_by_the_latest_rows(logger, workspace):
    logger.send("APPE t.dat", whole(3)[:-5])
    logger.send("APPE t.dat", whole(6)[logger.client.size("t.dat") : -5])
    logger.send("APPE t.dat", whole(8, 4))
    assert (streams(workspace), records(workspace)) == ([whole(6) + whole(8, 4)], 8)


def test_a_clean_close_in_mid_line_gives_no_cut_value(logger, workspace):
    header = TOA5_HEADER.encode()
    logger.send(
        "APPE t.dat", header + b'"2024-01-01 00:00:00",0,1,7\r\n"2024-01-01 00:01:00",1,1,12'
    )
    assert workspace.query("lake", "level")["value"].to_list() == [7]
    assert workspace.verify(rebuild=True).problems == []
    logger.send("APPE t.dat", b"3.5\r\n")
    assert workspace.query("lake", "level")["value"].to_list() == [7, 123.5]


def test_a_refusing_store_gives_no_success_and_leaves_the_file_as_it_was(
    logger, workspace, monkeypatch
):
    async def refuse(*_):
        raise StoreError("the disk is full")

    logger.send("APPE t.dat", whole(3))
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "deliver", refuse)
        for command in ("APPE t.dat", "STOR t.dat", "STOR new.dat"):
            with pytest.raises(ftplib.error_temp, match="451"):
                logger.send(command, toa5_rows(3, 5))
        wait_for(lambda: logger.state.warning == "refused new.dat: the disk is full", "a warning")
    assert [path.read_bytes() for path in logger.folder.parent.rglob("*") if path.is_file()] == [
        whole(3)
    ]
    logger.send("APPE t.dat", toa5_rows(3, 5))
    assert (streams(workspace), logger.state.warning) == ([whole(5)], None)


def test_a_full_disk_refuses_an_upload_until_there_is_room(small_disk):
    small_disk.resize("3m")
    with upriver.init(small_disk.folder / "w") as workspace, gateway(workspace) as logger:
        logger.send("APPE t.dat", whole(3))
        with pytest.raises((ftplib.error_temp, ConnectionError)):
            logger.send("APPE t.dat", toa5_rows(3, 50000))
        small_disk.resize("50m")
        with logged_in(logger.port) as again:
            again.send("APPE t.dat", toa5_rows(3, 50000))
        assert streams(workspace) == [whole(50000)]


@pytest.mark.parametrize("command", ["STOR", "DELE", "RNTO"])
def test_bytes_that_are_not_stored_yet_are_stored_before_they_go(command, logger, workspace):
    logger.send("STOR new.tmp", whole(6, 3))
    (logger.folder / "t.dat").write_bytes(whole(3))
    if command == "STOR":
        logger.send("STOR t.dat", whole(6, 3))
    else:
        logger.client.delete("t.dat") if command == "DELE" else logger.client.rename(
            "new.tmp", "t.dat"
        )
    assert records(workspace) == 6


def test_what_was_acknowledged_outlives_a_kill_and_a_torn_append_is_mended(workspace, serve):
    set_zone(workspace)
    served = serve(workspace, settings(port := free_port()))
    with logged_in(port) as logger:
        logger.send("APPE t.dat", whole(40))
        served.kill()
    assert streams(workspace) == [whole(40)]
    with (workspace.path / "ftp/lake/t.dat").open("ab") as file:
        file.write(toa5_rows(40, 45).encode()[:-4])
    served = serve(workspace)
    with logged_in(port) as logger:
        assert records(workspace) == 44
        logger.send("APPE t.dat", toa5_rows(40, 50))
    served.stop()
    assert streams(workspace) == [whole(50)]
    assert PASSWORD not in served.messages


def test_limits_on_an_upload_on_a_growing_file_and_on_old_copies(workspace):
    with gateway(workspace, "max_upload = 2000\nmax_file = 1000") as logger:
        with pytest.raises(ftplib.error_perm, match="552"):
            logger.send("STOR t.dat", whole(60))
        logger.send("APPE t.dat", whole(10))
        logger.send("APPE t.dat", toa5_rows(10, 30))
        assert logger.client.nlst() == []
        logger.send("APPE t.dat", whole(35, 30))
    with gateway(workspace, 'keep = "1s"') as logger:
        wait_for(lambda: not logger.client.nlst(), "the copy to go")
    assert (streams(workspace), records(workspace)) == ([whole(30), whole(35, 30)], 35)


def test_files_that_came_before_their_zone_are_read_once_it_is_given(logger, workspace):
    workspace.revoke(1)
    logger.send("APPE t.dat", whole(3))
    assert "zone" in logger.state.warning
    set_zone(workspace)
    wait_for(lambda: logger.state.warning is None, "the warning to go")
    logger.send("APPE t.dat", toa5_rows(3, 4))
    assert (records(workspace), logger.state.warning) == (4, None)


@pytest.mark.parametrize(
    ("text", "advice", "option"),
    [
        ("time,a\n2024-01-02 10:00,1", "--timezone UTC-05:00", None),
        ("time,a\n01/02/2024 10:00Z,1", "--date-order dmy", None),
        ("time,a\n10:00:00Z,1", "--start-date DATE", "--start-date 2024-01-02"),
        ("2024-01-02 10:00Z,1,2", """--columns '["time", "a", "b"]'""", None),
    ],
)
def test_the_advice_about_a_collected_file_can_be_followed(
    logger, workspace, cli, text, advice, option
):
    workspace.revoke(1)
    logger.send("STOR t.csv", f"{text}\n")
    [report] = workspace.status().undecoded
    assert report.error == logger.state.warning and advice in report.error
    follow(cli, report.error, option or advice)
    assert workspace.query("lake", "a")["value"].to_list() == [1]
    wait_for(lambda: logger.state.warning is None, "the warning to go")


def test_the_advice_about_a_collected_array_can_be_followed(logger, workspace, cli):
    logger.send("STOR t.dat", "115,2024,60,2350,1\n" * 9 + "116,7,2024,60,2350\n")
    [[skipped]] = (report.skipped for report in workspace.status().partly_decoded)
    assert """--arrays '{116 = ["year", "day", "..."]}'""" in skipped.cause
    follow(cli, skipped.cause, """--arrays '{116 = ["a", "year", "day", "hhmm"]}'""")
    assert workspace.query("lake", "a")["value"].to_list() == [7]


def test_a_rule_that_leaves_a_collected_file_unread_gives_the_same_advice(logger, workspace):
    logger.send("STOR t.csv", "time,a\n10:00:00,1\n")
    [warning] = workspace.add_rules({"kind": "decode", "timezone": "UTC-05:00"}).warnings
    assert "--start-date" in warning and warning == workspace.status().undecoded[0].error


def follow(cli, advice, option):
    cli(*shlex.split(f"{advice.partition('`upriver ')[2].partition('`')[0]} {option}"))


def test_a_file_that_cannot_be_decoded_is_acknowledged_kept_and_reported(logger, workspace):
    assert logger.send("STOR notes.txt", "changed the battery\n").startswith("226")
    assert streams(workspace) == [b"changed the battery\n"]
    assert "notes.txt" in logger.state.warning


def test_the_logger_stays_in_its_folder_and_reads_nothing(logger, workspace, tmp_path):
    here = Path.cwd()
    logger.send("STOR ../../deep/er/t.dat", whole(1))
    logger.client.cwd("deep")
    assert (logger.client.nlst("er"), Path.cwd()) == (["t.dat"], here)
    (logger.folder / "out").symlink_to(tmp_path)
    for command in ("STOR /out/t.dat", "STOR /deep", "RETR er/t.dat", "STOR a\0b", "STOR a\x1bb"):
        with pytest.raises(ftplib.error_perm):
            logger.client.voidcmd(command)
    assert not (tmp_path / "t.dat").exists()


def test_a_wrong_password_is_refused(logger, monkeypatch):
    monkeypatch.setattr("pyftpdlib.handlers.FTPHandler.auth_failed_timeout", 0.01)
    for login in ({"password": "guess"}, {"username": "anonymous"}):
        with pytest.raises(ftplib.error_perm, match="530"), logged_in(logger.port, **login):
            pass
    wait_for(lambda: "wrong user name or password" in (logger.state.warning or ""), "a warning")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('password = { env = "LOGGER_PASSWORD" }', "", "needs `password`"),
        ('{ env = "LOGGER_PASSWORD" }', '"hunter2"', "say where the secret is"),
        ("LOGGER_PASSWORD", "UNSET_PASSWORD", "empty or not set"),
        ("ftp://", "ftp://cr6:hunter2@", "must not hold"),
        ("ftp://", "ftps://", "needs `cert_file`"),
        (
            'url = "ftp://',
            'cert_file = "upriver.toml"\nurl = "ftps://',
            "a certificate and its key",
        ),
        ('"lake"', '".."', "a folder of their own"),
    ],
)
def test_settings_that_cannot_work_are_refused(old, new, message, workspace):
    (workspace.path / "upriver.toml").write_text(settings(2121).replace(old, new))
    with pytest.raises(upriver.InputError, match=message) as refusal:
        Settings(workspace.path)
    assert "hunter2" not in str(refusal.value)
