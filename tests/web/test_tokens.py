"""Tokens: their commands, their forms, and what the server needs before it starts."""

import base64
import json
import socket

import pytest
from servers import free_port, wait_for
from serving import connect, values

import upriver
from upriver.service.settings import Settings


def test_a_token_is_shown_once_listed_and_revoked(cli, workspace):
    secret = cli("token", "add", "gateway", "--scope", "ingest", "--scope", "read").out.strip()
    assert secret.startswith("upriver_") and secret not in cli("token", "list").out
    assert "gateway  read ingest" in cli("token", "list").out
    [listed] = json.loads(cli("token", "list", "--json").out)
    assert (listed["name"], listed["scopes"]) == ("gateway", ["read", "ingest"])
    assert "revoke it first" in cli("token", "add", "gateway", "--scope", "read", code=1).err
    assert "not 'write'" in cli("token", "add", "b", "--scope", "write", code=1).err
    assert "the nearest is 'gateway'" in cli("token", "revoke", "gatewy", code=1).err
    with pytest.raises(upriver.InputError, match="scopes"):
        workspace.add_token("b")
    cli("token", "revoke", "gateway")
    assert workspace.tokens().is_empty() and cli("token", "list", "--json").out.strip() == "[]"


@pytest.mark.parametrize(
    ("method", "path", "statuses"),  # with no token, and with read, ingest and admin
    [
        ("GET", "/health", [200, 200, 200, 200]),
        ("HEAD", "/ping", [204, 204, 204, 204]),
        ("GET", "/metrics", [401, 200, 403, 200]),
        ("GET", "/future", [401, 404, 403, 404]),
        ("POST", "/write?db=d", [401, 403, 204, 204]),
        ("POST", "/api/v2/write?bucket=b", [401, 403, 204, 204]),
        ("POST", "/query", [401, 403, 400, 400]),
        ("GET", "/ingest/future", [401, 403, 404, 404]),
        ("PUT", "/future", [401, 403, 403, 404]),
        ("POST", "/health", [401, 403, 403, 405]),
    ],
)
def test_scopes(guarded, method, path, statuses):
    senders = [{}, *({"Authorization": f"Bearer {secret}"} for secret in guarded.tokens.values())]
    assert [guarded.http.request(method, path, headers=h).status_code for h in senders] == statuses


def test_each_form_of_token_works_and_none_is_stored_or_logged(guarded):
    def write_in_each_form(secret):
        basic = base64.b64encode(f"me:{secret}".encode()).decode()
        forms = [
            f"Bearer {secret}",
            f"token {secret}",
            f"Token me:{secret}",
            f"JWT {secret}",
            f"Basic {basic}",
        ]
        requests = [{"url": "/write?db=d", "headers": {"Authorization": form}} for form in forms]
        requests += [
            {"url": f"/write?db=d&u=me&{key}={secret}", "auth": ("root", "root")}
            for key in ("token", "p")
        ]
        return {
            guarded.http.post(content="forms x=1", **request).status_code for request in requests
        }

    secret = guarded.workspace.add_token("new", "ingest")
    assert write_in_each_form(secret) == {204}
    assert write_in_each_form(secret[:-1]) == {401}
    stored = guarded.stored_bytes()
    assert (
        b"forms" in stored and secret[:-1].encode() not in stored + guarded.served.messages.encode()
    )
    guarded.workspace.revoke_token("new")
    assert write_in_each_form(secret) == {401}
    assert len(values(guarded.workspace, "forms", "x")) == 7


@pytest.mark.parametrize(
    "header", [b"Basic a", b"Basic /w==", b"Basic \xff", b"Bearer", b"Bearer \xff", b"Digest x"]
)
def test_a_garbled_credential_is_none(guarded, header):
    reply = guarded.http.post("/api/v2/write?bucket=b", headers={"Authorization": header})
    assert (reply.status_code, reply.json()["code"]) == (401, "unauthorized")


def test_loopback_needs_no_token_unless_through_a_proxy(local):
    proxied = {"X-Forwarded-For": "127.0.0.1"}
    assert local.http.get("/metrics", auth=("root", "root")).status_code == 200
    assert local.http.get("/metrics", headers=proxied).status_code == 401
    assert (
        local.http.get("/metrics", headers=proxied, auth=("", local.tokens["read"])).status_code
        == 200
    )


def listener(url, more=""):
    return f'[collect.feed]\nurl = "{url}"\nformat = "lineprotocol"\ndevice = "d"\n{more}\n'


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('host = "0.0.0.0"', "upriver token add"),
        ('host = "::"\nopen_read = true', "upriver token add"),
        ("require_tokens = true", "upriver token add"),
        ('host = "0.0.0.0"\nrequire_tokens = false', "only on loopback"),
        ('allowed_hosts = ["http://boat"]', "without a scheme"),
        ('allowed_origins = ["null"]', "not an origin"),
        (listener("udp://0.0.0.0:1"), "`open_listeners`"),
        (listener("tcp://[::]:1", "listen = true"), "`open_listeners`"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_binds(
    settings, message, workspace, cli, monkeypatch
):
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it tried to bind"))
    (workspace.path / "upriver.toml").write_text(f"[serve]\n{settings}")
    assert message in cli("serve", code=1).err


def test_a_collector_that_is_named_may_be_open(workspace):
    settings = '[serve]\nopen_listeners = ["feed"]\n' + listener("udp://0.0.0.0:1")
    (workspace.path / "upriver.toml").write_text(settings)
    assert list(Settings(workspace.path).collectors) == ["feed"]  # This opens nothing.


def test_a_page_cannot_post_to_a_tcp_collector(serve, workspace):
    port = free_port()
    serve(
        workspace, listener(f"tcp://:{port}", "listen = true"), "--only", "feed", "--only", "store"
    )
    with connect(port) as page:
        page.settimeout(20)
        page.sendall(b"POST / HTTP/1.1\r\nContent-Length: 6\r\n\r\nm x=1\n")
        assert page.recv(1) == b""
    with connect(port) as feed:
        feed.sendall(b"m x=2\n")
        wait_for(lambda: values(workspace, "m", "x"), "the feed")
    assert values(workspace, "m", "x") == [2]
