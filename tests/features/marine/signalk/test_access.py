"""Signing in, asking for access, apps' settings, and the port that apps are served on."""

import base64
import json
from contextlib import closing

import httpx
import pytest
from features.marine.signalk.support import Boat, ago, apps_url, delta
from servers import free_port, wait_for

import upriver
from upriver.features.marine.signalk import access_requests as requests
from upriver.workspace import engine_of

LOGIN, ASK = "/signalk/v1/auth/login", "/signalk/v1/access/requests"
WAITING, DATA = "/skServer/security/access/requests", "/signalk/v1/applicationData"
APP, TREE = "/@crew/dial/", "/signalk/v1/api/self"


def package(folder, name="@crew/dial"):
    (folder / "public").mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"name": name}))
    (folder / "public/index.html").write_text("<h1>Dial</h1>")
    (folder / "public/outside").symlink_to(folder / "package.json")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with upriver.init(tmp_path_factory.mktemp("site") / "workspace") as workspace:
        package(workspace.path / "dial")
        scopes = {"ana": "admin", "tablet": "read", "phone": "read", "gateway": "ingest"}
        tokens = {name: workspace.add_token(name, scope) for name, scope in scopes.items()}
        tokens["logger"] = workspace.add_token("logger", "read", "ingest")
        with closing(
            Boat(workspace, '[signalk]\napps = ["dial"]', "require_tokens = true")
        ) as boat:
            boat.tokens, boat.main, boat.apps = tokens, boat.served.url, apps_url(boat.served)
            yield boat
            boat.served.stop()


def send(method, url, token=None, **options):
    """Without `verify`, each plain request would first load the certificates."""
    headers = {"Authorization": f"JWT {token}"} if token else {}
    return httpx.request(
        method, url, headers=headers | options.pop("headers", {}), verify=False, **options
    )


def test_a_login_gives_a_token_that_kip_can_read_until_it_is_revoked(site):
    secret = site.workspace.add_token("guest", "read")
    assert send("GET", f"{site.main}/signalk").status_code == 200
    assert send("GET", f"{site.main}/skServer/loginStatus").json()["status"] == "notLoggedIn"
    token = send("POST", site.main + LOGIN, json={"username": "x", "password": secret}).json()["token"]  # fmt: skip
    middle = token.split(".")[1]
    assert "exp" not in json.loads(base64.b64decode(middle + "==", validate=False))
    status = send("GET", f"{site.main}/skServer/loginStatus", token).json()
    assert (status["status"], status["username"], status["userLevel"]) == ("loggedIn", "guest", "readwrite")  # fmt: skip
    with site.listen(f"subscribe=none&token={token}") as client:
        assert client.hello["name"] == "upriver"
    site.workspace.revoke_token("guest")
    assert send("GET", site.main + TREE, token).status_code == 401


@pytest.mark.parametrize(
    ("who", "status"), [("ana", 403), ("gateway", 403), ("logger", 403), ("nobody", 401)]
)
def test_no_other_token_signs_an_app_in(site, who, status):
    for url in (site.main, site.apps):
        reply = send("POST", url + LOGIN, json={"password": site.tokens.get(who, "wr\xf6ng")})
        assert reply.status_code == status
        assert not {"set-cookie", "www-authenticate"} & reply.headers.keys()
    assert send("POST", site.main + LOGIN, content="[").status_code == 400


def test_a_device_asks_and_an_admin_approves_reading_only(site):
    asked = {"clientId": "esp/1", "description": "tablet", "permissions": "admin"}
    reply = send("POST", site.main + ASK, json=asked)
    href = site.main + reply.json()["href"]
    assert (reply.status_code, send("GET", href).json()["state"]) == (202, "PENDING")
    assert send("POST", site.main + ASK, json=asked).status_code == 400

    admin, reader = site.tokens["ana"], site.tokens["tablet"]
    assert send("GET", site.main + WAITING, reader).status_code == 403
    assert send("PUT", f"{site.main}{WAITING}/esp/1/approved", reader).status_code == 403
    [listed] = send("GET", site.main + WAITING, admin).json()
    assert (listed["accessIdentifier"], listed["ip"]) == ("esp/1", "127.0.0.1")
    assert send("PUT", f"{site.main}{WAITING}/esp/1/approved", admin).json() == {"name": "tablet 2"}

    granted = send("GET", href).json()["accessRequest"]
    assert granted == send("GET", href).json()["accessRequest"]
    assert send("GET", site.main + TREE, granted["token"]).status_code == 200
    assert site.workspace.tokens().filter(name="tablet 2")["scopes"].to_list() == [["read"]]
    assert send("GET", f"{href}0").status_code == 404


def test_a_stranger_does_not_get_the_settings_of_a_revoked_token_by_its_name(site):
    saved = f"{site.main}{DATA}/user/kip/1"
    send("POST", saved, site.workspace.add_token("skipper", "read"), json={"home": "Oban"})
    site.workspace.revoke_token("skipper")
    asked = send("POST", site.main + ASK, json={"clientId": "x", "description": "skipper"}).json()
    site.workspace.approve_access("x")
    token = send("GET", site.main + asked["href"]).json()["accessRequest"]["token"]
    assert send("GET", saved, token).json() == {}


def test_kip_asks_over_the_stream(site):
    with site.listen(f"subscribe=none&token={site.tokens['phone']}") as client:
        for verdict, answer in (("DENIED", site.workspace.deny_access), ("APPROVED", site.workspace.approve_access)):  # fmt: skip
            asked = {"clientId": "kip", "description": "KIP"}
            client.socket.send(json.dumps({"requestId": "r", "accessRequest": asked}))
            assert client.message() == {"requestId": "r", "state": "PENDING", "statusCode": 202}
            answer("kip")
            reply = client.message()
            assert (reply["requestId"], reply["accessRequest"]["permission"]) == ("r", verdict)
            assert ("token" in reply["accessRequest"]) == (verdict == "APPROVED")


def test_requests_are_answered_by_command_hold_no_secret_and_are_limited(
    workspace, cli, monkeypatch
):
    engine = engine_of(workspace)
    monkeypatch.setattr(requests, "MOST_PENDING", 2)
    first, _ = (requests.ask(engine, name, f"{name} sensor", "10.0.0.9") for name in ("a", "b"))
    with pytest.raises(upriver.UpriverError, match="limit"):
        requests.ask(engine, "c", "c", "")
    with pytest.raises(upriver.InputError, match="printable"):
        requests.ask(engine, "c", "\x1b[2J", "")
    assert [row["client"] for row in cli("access", "list", "--json").json] == ["a", "b"]
    assert "'a sensor'" in cli("access", "approve", "a").err
    cli("access", "deny", "b")
    assert "is not waiting" in cli("access", "approve", "b", code=1).err
    stored, token = requests.outcome(engine, first)
    assert engine.tokens.holder_of(token).name == "a sensor"
    assert token not in repr(stored) and first not in repr(requests._all(engine))

    monkeypatch.setattr(requests, "_ANSWER_LIFE", 0)
    with pytest.raises(upriver.NotFoundError, match="expired"):
        requests.outcome(engine, first)
    requests.ask(engine, "c", "c", "")
    assert len(requests._all(engine)) == 1


def test_each_user_has_settings_that_are_set_patched_and_backed_up(site, tmp_path, serve):
    def data(path, who="tablet", status=200, scope="user", **body):
        reply = send("POST" if body else "GET", f"{site.main}{DATA}/{scope}/kip{path}", site.tokens.get(who), **body)  # fmt: skip
        assert reply.status_code == status, reply.text
        return reply.json()

    assert data("/11/?keys=true") == []
    data("/11/default", status=404)
    data("/11/default", json={"app": {"night": False}, "pages": [1]})
    data("/11.0/default/pages/1", json=2)
    data("/11", json=[{"op": "replace", "path": "/default/app/night", "value": True}])
    saved = {"default": {"app": {"night": True}, "pages": [1, 2]}}
    assert (data("/11.0.0"), data(""), data("/11/default/app/night")) == (saved, ["11.0.0"], True)
    assert data("/11", "phone") == {}

    for patch in ([{"op": "remove", "path": "/default/app"}, {"op": "remove", "path": "/x"}], [1], [{"op": "add"}], [{"op": "add", "path": 1, "value": 1}]):  # fmt: skip
        data("/11", status=400, json=patch)
    data("/11/x", status=400, content="NaN")
    data("/11/x", status=413, json="x" * 2**21)
    data("/new", status=400)
    data("/11", None, 401)
    data("/11/shared", status=403, scope="global", json=1)
    data("/11/shared", "ana", scope="global", json=1)
    assert (data("/11"), data("/11", "phone", scope="global")) == (saved, {"shared": 1})

    site.workspace.backup(tmp_path / "copy")
    with upriver.open(tmp_path / "copy") as copy:
        url = serve(copy, '[serve]\nallowed_origins = ["*"]').url
    assert send("GET", f"{url}{DATA}/user/kip/11", site.tokens["tablet"]).json() == saved
    stranger = {"Origin": "https://example.org"}
    assert send("POST", f"{url}{DATA}/user/kip/11/x", headers=stranger, json=1).status_code == 403


def test_the_apps_port_has_only_the_apps_files_and_reading(site):
    reader, admin = site.tokens["tablet"], site.tokens["ana"]
    assert send("GET", site.main + APP, reader).headers["location"] == site.apps + APP
    page = send("GET", site.apps + APP, reader)
    assert page.text == "<h1>Dial</h1>"
    assert "connect-src 'self' ws://127.0.0.1:" in page.headers["content-security-policy"]
    for path in (
        f"{APP}outside",
        f"{APP}%2e%2e/package.json",
        "/api/v1/series",
        "/history",
        WAITING,
    ):
        assert send("GET", site.apps + path, reader).status_code == 404, path
    assert send("GET", site.apps + TREE, admin).status_code == 403
    assert send("POST", f"{site.apps}/write?db=d", site.tokens["gateway"]).status_code == 403
    unknown = send("GET", site.apps + APP)
    assert (unknown.status_code, unknown.headers.get("www-authenticate")) == (401, None)


def test_the_two_ports_do_not_honour_each_others_cookies(site):
    with httpx.Client() as admin, httpx.Client() as crew:
        admin.post(f"{site.main}/sign-in", data={"token": site.tokens["ana"]}, headers={"Origin": site.main})  # fmt: skip
        crew.post(site.apps + LOGIN, json={"password": site.tokens["tablet"]})
        statuses = [c.get(url + TREE).status_code for c in (admin, crew) for url in (site.main, site.apps)]  # fmt: skip
        assert statuses == [200, 401, 401, 200]
        assert admin.get(site.main + TREE, headers={"Origin": site.apps}).status_code == 403
        crew.put(f"{site.apps}/signalk/v1/auth/logout")
        assert crew.get(site.apps + TREE).status_code == 401


def test_a_dashboard_is_not_sent_last_weeks_depth_at_either_port(site):
    site.send_all([delta({"depth": 3}, ago(10**6)), delta({"speed": 2}, ago(60))])
    token = site.tokens["tablet"]
    wait_for(lambda: "speed" in send("GET", f"{site.main}/signalk/v1/api/vessels/self", token).text, "them")  # fmt: skip
    pages = [(url, url, [2]) for url in (site.apps, site.main)]
    for url, origin, expected in (*pages, (site.main, None, [3, 2])):
        with site.listen(f"token={token}", at=url, origin=origin) as client:
            assert client.values(len(expected)) == expected


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('[signalk]\napps = ["missing"]', "is not an unpacked package"),
        ('[signalk]\napps = ["odd"]', "is not a package's name"),
        ('[signalk]\napps = ["dial", "dial"]', "twice"),
        ('[signalk]\napps = ["dial"]\napps_port = PORT\n[serve]\nallowed_origins = ["http://localhost:PORT"]', "act as an admin"),
    ],
)  # fmt: skip
def test_wrong_settings_are_refused_at_the_start(workspace, cli, settings, words):
    package(workspace.path / "dial")
    package(workspace.path / "odd", "../{x}")
    (workspace.path / "upriver.toml").write_text(settings.replace("PORT", str(free_port())))
    assert words in cli("serve", "--port", 0, code=1).err


def test_one_address_cannot_crowd_out_the_others_requests(workspace):
    engine = engine_of(workspace)
    for number in range(requests.MOST_FROM_ONE_ADDRESS):
        requests.ask(engine, str(number), "sensor", "10.0.0.9")
    with pytest.raises(upriver.UpriverError, match=r"from 10\.0\.0\.9"):
        requests.ask(engine, "one more", "sensor", "10.0.0.9")
    requests.ask(engine, "plotter", "plotter", "10.0.0.7")
    assert requests.waiting(engine)["client"][-1] == "plotter"
