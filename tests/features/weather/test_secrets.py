"""Stations' passwords stay out of the store, whatever a log of uploads comes in."""

import bz2
import gzip
import io
import lzma
import socket
import sqlite3
import tarfile
import zipfile
import zlib
from contextlib import closing, suppress

import pyarrow as pa
import pytest
from helpers import TOA5_HEADER, toa5_rows
from servers import free_port, wait_for

import upriver
from upriver.api.ingest import cleaning, delivery
from upriver.decode.secrets import OVERLAP, may_hold_secrets

FORM = "ID=a&PASSWORD=hunter22&dateutc=2024-01-01+00:00:00&tempf={}"
LOG = "".join(f'::1 "GET /w.php?{FORM.format(n)} HTTP/1.1" 200\n' for n in range(3000)).encode()
OTHER_REQUESTS = b'::1 "GET /index.html HTTP/1.1" 200\n' * 9000


def stored(workspace, path):
    try:
        result = workspace.ingest(path, "d", timezone="UTC")
    except upriver.InputError as error:
        result = error.result
    return result.files[0], workspace.raw(result.files[0].record)


def zipped(content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr("notes.txt", "notes")
        archive.writestr("access.log", content)
    return buffer.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("access.log")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


DAMAGED = {
    "cut off": lambda: gzip.compress(LOG)[:-2000],
    "late upload": lambda: gzip.compress(OTHER_REQUESTS + LOG)[:-2000],
    "wrong checksum": lambda: gzip.compress(LOG)[:-8] + bytes(8),
    "bytes after it": lambda: gzip.compress(LOG) + b"rest",
    "second member": lambda: gzip.compress(OTHER_REQUESTS)[:-8] + bytes(8) + gzip.compress(LOG),
    "not compressed": lambda: gzip.compress(LOG, 0)[:-2000],
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_gzip_file_is_kept_without_its_passwords(workspace, write, damage):
    report, raw = stored(workspace, path := write(DAMAGED[damage](), "log.gz"))
    assert "damaged or cut short" in report.error
    content = zlib.decompressobj(31).decompress(raw)
    assert b"tempf=1500 " in content and b"hunter" not in content + raw
    assert stored(workspace, path)[0].new_bytes == 0


ARCHIVES = {
    "zip, cut off": lambda log: zipped(log)[:-300],
    "zip of a tar": lambda log: zipped(tarred(log)),
    "tar": tarred,
    "tar.gz of gzip": lambda log: gzip.compress(tarred(gzip.compress(log))),
    "gzip twice": lambda log: gzip.compress(gzip.compress(log)),
    "gzip twice, cut off": lambda log: gzip.compress(gzip.compress(log))[:-20],
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstandard": lambda log: pa.compress(log, "zstd", asbytes=True),
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_an_archive_is_refused_only_if_it_holds_passwords(workspace, write, kind):
    with pytest.raises(upriver.InputError, match=r"station passwords.*unpack"):
        workspace.ingest(write(ARCHIVES[kind](OTHER_REQUESTS + LOG), "logs"), "d")
    assert workspace.commit_number() == 0
    assert stored(workspace, write(ARCHIVES[kind](OTHER_REQUESTS), "logs"))[0].new_bytes


@pytest.mark.parametrize("inside", [bytes, gzip.compress, zipped], ids=["plain", "gzip", "zip"])
def test_a_zip_files_members_lose_their_passwords(workspace, write, inside):
    _, raw = stored(workspace, write(zipped(inside(LOG)), "logs"))
    assert b"tempf=" in raw and b"hunter" not in raw


def test_a_database_of_requests_is_refused(workspace, tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.db")) as database:
        database.executescript(f"CREATE TABLE log (url); INSERT INTO log VALUES ('{FORM}')")
    with pytest.raises(upriver.InputError, match="station passwords"):
        workspace.ingest(tmp_path / "log.db", "d")


LOGS = {
    "after NMEA": b"$IIMTW,15.2,C*15\n" * 20_000 + LOG,
    "after a table": (TOA5_HEADER + toa5_rows(0, 9000)).encode() + LOG,
    "in a page": b"<html><body>" + LOG.replace(b"&", b"&amp;"),
    "escaped in JSON": b'{"uri": "/w.php?%s"}\n' % FORM.replace("&", r"\u0026").encode(),
    "UTF-16": (OTHER_REQUESTS + LOG).decode().encode("utf_16"),
    "without dateutc": OTHER_REQUESTS + b"PASSKEY=hunter22&tempf=1\n",
    "cut in its first password": OTHER_REQUESTS + b'::1 "GET /w.php?ID=a&PASSWORD=hunter2',
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_log_that_looks_like_something_else_loses_its_passwords(workspace, write, kind):
    _, raw = stored(workspace, write(LOGS[kind], "log"))
    assert b"hunter" not in raw.replace(b"\0", b"")
    assert raw[:10] == LOGS[kind][:10] and raw.count(b"\n") == LOGS[kind].count(b"\n")


def test_other_data_keeps_its_bytes(workspace, write):
    points = b'air,mac=aa:bb,PASSKEY=7 dateutc="now",t=1 1704067200000000000\n'
    assert stored(workspace, write(points, "points"))[1] == points


def test_a_collector_of_another_format_stores_no_password(workspace, serve):
    port = free_port(socket.SOCK_DGRAM)
    entry = f'[collect.any]\nurl = "udp://127.0.0.1:{port}"\nformat = "undecoded"\ndevice = "d"\n'
    serve(workspace, entry)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:

        def first_record():
            sender.sendto(FORM.encode(), ("127.0.0.1", port))
            with suppress(upriver.NotFoundError):
                return workspace.raw(1)

        wait_for(first_record, "the message")
    assert workspace.raw(1) == FORM.replace("hunter22", "xxxxxxxx").encode()


@pytest.mark.parametrize("name", ["PASSKEY", "password", "pAsSwOrD", "MAC", "mac"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_password_is_seen_at_either_end_of_a_long_text(name, is_first):
    points, form = b"station,site=a rain=1.5 1700000000\n" * 2000, f"{name}=1&dateutc=now".encode()
    assert not may_hold_secrets([points])
    assert may_hold_secrets([form + points if is_first else points + form])


ROWS = b"2024-01-01T00:00Z,1\n" * 20_000  # longer than a file's head


@pytest.mark.parametrize(
    ("start", "rest"),
    [
        (ROWS, b"GET /?ID=a&PASSWORD=hunter22&dateutc=now&tempf=1\n"),
        (ROWS + b"GET /?ID=a&PASS", b"WORD=hunter22&dateutc=now&tempf=1\n"),
        (ROWS + b"time,PASSKEY\n" + ROWS.replace(b",1", b","), b"2024-01-01T00:01Z,hunter22\n"),
    ],
    ids=["in the new part", "across the join", "under an earlier header"],
)
def test_a_file_that_grows_a_password_is_stored_without_it(workspace, write, start, rest):
    for content in (start, start + rest):
        result = workspace.ingest(write(content), "d", run=False)
    kept = workspace.raw(result.files[0].record)
    assert kept and b"hunter22" not in kept and "passwords were removed" in result.warnings[0]


def test_what_a_file_gains_during_the_search_is_searched_too(workspace, write, monkeypatch):
    path, search = write(ROWS), delivery.screen_for_secrets

    def search_as_it_grows(*arguments):
        passed = search(*arguments)
        with path.open("ab") as file:
            file.write(b"time,PASSKEY\n" + ROWS.replace(b",1", b",hunter22"))
        return passed

    with monkeypatch.context() as patch:
        patch.setattr(delivery, "screen_for_secrets", search_as_it_grows)
        first = workspace.ingest(path, "d", run=False).files[0]
    assert workspace.raw(first.record) == ROWS
    kept = workspace.raw(workspace.ingest(path, "d", run=False).files[0].record)
    assert b"PASSKEY" in kept and b"hunter22" not in kept


def test_a_file_that_is_short_during_the_search_is_refused(workspace, write, monkeypatch):
    workspace.ingest(write(ROWS), "d", run=False)
    whole, search = ROWS + LOG, delivery.screen_for_secrets

    def search_as_it_is_copied_again(*arguments):
        path.write_bytes(ROWS)
        passed = search(*arguments)
        path.write_bytes(whole)
        return passed

    path = write(whole)
    monkeypatch.setattr(delivery, "screen_for_secrets", search_as_it_is_copied_again)
    with pytest.raises(upriver.InputError, match="rewritten"):
        workspace.ingest(path, "d", run=False)


def test_only_what_a_clear_file_has_gained_is_searched(workspace, write, monkeypatch):
    workspace.ingest(write(ROWS * 5), "d", run=False)
    searched = []
    monkeypatch.setattr(
        cleaning, "may_hold_secrets", lambda blocks: searched.append(sum(map(len, blocks)))
    )
    workspace.ingest(write(ROWS * 5 + ROWS[:20]), "d", run=False)
    assert searched[-1] == OVERLAP + 20 and sum(searched) < len(ROWS)
