"""The client, against a local stand-in that follows PASTA's documented protocol."""

import base64
import csv
import hashlib
import logging
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from helpers import at
from lxml import etree
from servers import free_port

from upriver.features.edi import pasta

KEY = "k3y/with+signs"
BASIC = "Basic " + base64.b64encode(b"uid=ana,o=EDI,dc=edirepository,dc=org:k3y word").decode()
SESSION = "auth-token=dWlk+/9=-c2ln=="
PREFERRED = ("YYYY-MM-DDThh:mm:ssZ", "YYYY-MM-DDThh:mm:ss.sssZ")
REPORT = '<qr:qualityReport xmlns="eml://ecoinformatics.org/qualityReport" xmlns:qr="eml://ecoinformatics.org/qualityReport"><datasetReport>{}</datasetReport><entityReport><entityName>data.csv</entityName>{}</entityReport></qr:qualityReport>'


def check(name, holds, otherwise="error"):
    return f"<qualityCheck><identifier>{name}</identifier><status>{'valid' if holds else otherwise}</status></qualityCheck>"


class StandIn:
    """Whatever it works out is ready only at the third time of asking."""

    def __init__(self, schema):
        self.schema, self.answers, self.asked, self.changes = schema, {}, {}, []
        self.revisions, self.refusal, self.outages = {}, None, {}

    def answer(self, verb, path, query, headers, body):
        if "Authorization" in headers:
            is_known = headers["Authorization"] == BASIC
            return (200, "edi") if is_known else (401, "User or password is not correct")
        if query.get("key") != [KEY] and headers["Cookie"] != SESSION:
            return (401, f"bad key {query['key'][0]}") if "key" in query else (403, "anonymous")
        if self.outages.get(kind := path.partition("/")[0]):
            self.outages[kind] -= 1
            return 503, "busy"
        if verb == "GET" and query.get("filter") == ["newest"]:
            return (200, str(self.revisions[path])) if path in self.revisions else (404, "")
        if verb == "GET":
            self.asked[path] = self.asked.get(path, 0) + 1
            return (
                (200, self.answers[path])
                if path in self.answers and self.asked[path] > 2
                else (404, "")
            )
        self.changes.append(f"{verb} {path}")
        if path == "reservations/eml/edi":
            return 201, "7"
        if headers["Content-Type"] != "application/xml":
            return 415, ""
        eml, transaction = etree.fromstring(body), f"job_{len(self.changes)}"
        report, (scope, number, revision) = self.judge(eml), eml.get("packageId").split(".")
        series = f"eml/{scope}/{number}"
        if path == "evaluate/eml":
            self.answers[f"evaluate/report/eml/{transaction}"] = report
        elif self.refusal or (verb, path) != (
            ("PUT", series) if series in self.revisions else ("POST", "eml")
        ):
            self.answers[f"error/eml/{transaction}"] = self.refusal or "wrong verb"
        else:
            self.revisions[series] = int(revision)
            self.answers[f"report/{series}/{revision}"] = report
            self.answers[f"doi/{series}/{revision}"] = f"doi:10.0311/{number}.{revision}\n"
        return 202, transaction

    def judge(self, eml):
        whole = check("schemaValid", self.schema.validate(eml)) + check(
            "keywordPresent", eml.xpath("//keyword"), "warn"
        )
        entities = "".join(check("dateTimeFormatString", tag.text in PREFERRED, "warn") for tag in eml.iter("formatString"))  # fmt: skip
        for physical in eml.iter("physical"):
            reply = httpx.get(physical.findtext(".//url"), trust_env=False)
            entities += check("urlReturnsData", reply.status_code == 200)
            entities += check(
                "integrityChecksum",
                hashlib.md5(reply.content).hexdigest() == physical.findtext("authentication"),
            )
            if fields := physical.xpath("../attributeList/attribute"):
                entities += check(
                    "fieldCount",
                    {len(row) for row in csv.reader(reply.text.splitlines())} == {len(fields)},
                )
        return REPORT.format(whole, entities)


class Requests(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, text = self.server.edi.answer(
            self.command,
            url.path.removeprefix("/package/"),
            parse_qs(url.query),
            self.headers,
            body,
        )
        self.send_response(status)
        if self.headers["Authorization"] == BASIC:
            self.send_header("Set-Cookie", SESSION)
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


class Files(SimpleHTTPRequestHandler):
    log_message = Requests.log_message


@pytest.fixture
def listen():
    servers = []

    def start(handler, edi=None):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.edi = edi
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def edi(listen, schema, monkeypatch):
    """Stand-ins take the place of both real servers. This is staging's."""
    staging, production = StandIn(schema), StandIn(schema)
    staging.production = production
    for name, stand_in in (("staging", staging), ("production", production)):
        monkeypatch.setitem(pasta.SERVERS, name, listen(Requests, stand_in) + "/package")
    monkeypatch.setattr(pasta, "POLL_SECONDS", 0)
    monkeypatch.setenv("EDI_API_KEY", KEY)
    monkeypatch.delenv("EDI_USER", raising=False)
    return staging


@pytest.fixture
def release(lake, describe, listen):
    url = listen(partial(Files, directory=lake.path / "packages"))

    def build(revision, *replacements, path=""):
        describe(f'url = "{url}{path}"', ("edi.7.1", f"edi.7.{revision}"), *replacements)
        return lake.archive(replace=True).folder

    return build


def test_reserve_evaluate_upload_and_revise_on_staging_with_the_key_unseen(
    edi, release, cli, lake, caplog
):
    caplog.set_level(logging.DEBUG)
    assert cli("archive", "reserve").out == "edi.7.1\n"
    draft = release(1, ('keywords = ["temperature"]', ""))
    assert "warning: keywordPresent" in cli("archive", "evaluate", draft).err
    assert cli("archive", "upload", release(1)).out == "doi:10.0311/7.1\n"
    second = release(2)
    for _ in range(2):
        assert cli("archive", "upload", second, "--json").json["doi"] == "doi:10.0311/7.2"
    evaluate = "POST evaluate/eml"
    assert edi.changes == [
        "POST reservations/eml/edi",
        evaluate,
        evaluate,
        "POST eml",
        evaluate,
        "PUT eml/edi/7",
    ]
    assert edi.production.changes == []
    assert "key=(hidden)" in caplog.text
    assert "k3y" not in caplog.text
    assert not any(b"k3y" in path.read_bytes() for path in lake.path.glob("packages/*/*"))


def test_what_is_published_cannot_be_built_again_but_a_staged_draft_can(release, cli):
    cli("archive", "upload", release(1))
    folder = release(1)
    assert "build edi.7.2" in cli("archive", "upload", folder, code=1).err
    cli("archive", "upload", folder, "--server", "production")
    assert "has been uploaded" in cli("archive", "build", "--replace", code=1).err


def test_a_package_with_errors_is_not_uploaded(edi, release, cli):
    folder = release(1, path="/elsewhere")
    assert "error: data.csv: urlReturnsData" in cli("archive", "evaluate", folder, code=1).err
    assert "nothing was uploaded" in cli("archive", "upload", folder, code=1).err
    assert "POST eml" not in edi.changes


def test_a_failed_upload_can_be_repeated_and_an_interrupted_one_carries_on(edi, release, cli):
    folder, edi.refusal = release(1), "the disk is full"
    assert "the disk is full" in cli("archive", "upload", folder, code=1).err
    edi.refusal, edi.outages = None, {"report": 7}
    assert "503" in cli("archive", "upload", folder, code=1).err
    assert cli("archive", "upload", folder).out == "doi:10.0311/7.1\n"
    assert edi.changes.count("POST eml") == 2


@pytest.mark.parametrize("fate", ["lost", "published", "at work"])
def test_a_kill_while_the_upload_is_sent_neither_hides_nor_doubles_it(
    fate, edi, release, cli, lake, monkeypatch
):
    folder, send = release(1), httpx.Client.request

    def killed(client, method, url, **options):
        answer = None if (url, fate) == ("eml", "lost") else send(client, method, url, **options)
        if url == "eml":
            raise KeyboardInterrupt
        return answer

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(httpx.Client, "request", killed)
        lake.archive_upload(folder, server="production")
    assert "has been uploaded" in cli("archive", "build", "--replace", code=1).err
    upload, server = (
        partial(cli, "archive", "upload", folder, "--server", "production"),
        edi.production,
    )
    if fate == "at work":
        done, server.revisions, server.refusal = server.revisions, {}, "it is being processed"
        assert "an earlier upload" in upload(code=1).err
        server.revisions = done
    assert upload().out == "doi:10.0311/7.1\n"
    assert server.changes.count("POST eml") == 1 + (fate == "at work")


def test_refusals_name_their_cause_and_never_the_key(lake, cli, monkeypatch):
    assert "needs a `url`" in cli("archive", "evaluate", lake.archive().folder, code=1).err
    for server, message in (
        (f"http://127.0.0.1:{free_port()}", "cannot reach"),
        ("http://me:pw@127.0.0.1", "plain https"),
        ("prod", "plain https"),
    ):
        said = cli("archive", "reserve", "--server", server, code=1).err
        assert message in said
        assert "k3y" not in said
    monkeypatch.setenv("EDI_API_KEY", "k3y-revoked")
    assert (
        "401 to POST reservations/eml/edi: bad key (hidden); check EDI_API_KEY"
        in cli("archive", "reserve", code=1).err
    )
    monkeypatch.delenv("EDI_API_KEY")
    assert "EDI_API_KEY is empty or not set" in cli("archive", "reserve", code=1).err


def test_a_user_signs_in_with_a_password(release, cli, monkeypatch):
    monkeypatch.delenv("EDI_API_KEY")
    monkeypatch.setenv("EDI_USER", "ana")
    monkeypatch.setenv("EDI_PASSWORD", "k3y mistyped")
    assert "is not correct; check EDI_USER" in cli("archive", "reserve", code=1).err
    monkeypatch.setenv("EDI_PASSWORD", "k3y word")
    assert cli("archive", "upload", release(1)).out == "doi:10.0311/7.1\n"


def test_times_are_cut_to_the_millisecond_and_rows_stay_apart(release, lake, write):
    def build(revision, fraction):
        lake.ingest(write(f"time,temp\n{at(9)[:-1]}.{fraction}Z,{revision}\n"), "lake")
        folder = lake.path / release(revision)
        assert lake.archive_evaluate(folder).findings == []
        assert "cut to the millisecond" in (folder / "eml.xml").read_text()
        return [*csv.DictReader((folder / "data.csv").read_text().splitlines())]

    cut, last = at(9)[:-1] + ".123Z", build(1, 123456789)[-1]
    assert (last["time"], "nanosecond" in last) == (cut, False)
    assert [(row["time"], row["nanosecond"], row["temp"]) for row in build(2, 123999999)[-2:]] == [
        (cut, "456789", "1"),
        (cut, "999999", "2"),
    ]
