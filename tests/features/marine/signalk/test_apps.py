"""The real KIP, Freeboard-SK and InstrumentPanel in Chromium, which can reach nothing else."""

import json
import re
import threading
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from browsing import button, chromium
from features.marine.signalk.support import Boat, ago, apps_url, delta
from playwright.sync_api import expect

import upriver

pytestmark = pytest.mark.browser

PACKAGES = Path(__file__).with_name("apps") / "node_modules"
DATA, DEPTH = "/signalk/v1/applicationData/user", "environment.depth.belowTransducer"
VALUES = {
    "navigation.position": {"latitude": 53.18, "longitude": 5.42},
    "navigation.speedOverGround": 3.1,
    DEPTH: 12.5,
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A boat under way, whose server needs tokens."""
    if len(apps := [str(path.parent) for path in PACKAGES.glob("*/*/package.json")]) < 3:
        pytest.skip("`make test` installs the apps")
    with upriver.init(tmp_path_factory.mktemp("apps") / "workspace") as workspace:
        tokens = {scope: workspace.add_token(scope, scope) for scope in ("admin", "read")}
        settings, moored = f"[signalk]\napps = {json.dumps(apps)}", threading.Event()
        with closing(Boat(workspace, settings, "require_tokens = true")) as boat, chromium() as browser:  # fmt: skip

            def sail():
                while not moored.wait(0.5):
                    boat.send_all([delta(VALUES)])

            boat.send_all(delta(VALUES, ago(seconds)) for seconds in (30, 20, 10))
            (sailing := threading.Thread(target=sail)).start()
            boat.browser, boat.tokens, boat.apps = browser, tokens, apps_url(boat.served)
            yield boat
            moored.set()
            sailing.join()


@pytest.fixture
def page(site):
    with site.browser.new_context(base_url=site.apps, reduced_motion="reduce") as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def sign_in(site, page, scope="read"):
    page.goto(f"{site.served.url if scope == 'admin' else ''}/sign-in")
    page.locator("[name=token]").fill(site.tokens[scope])
    button(page, "Sign in").click()


def saved(site, path, **body):
    headers = {"Authorization": f"Bearer {site.tokens['read']}"}
    reply = httpx.request(
        "POST" if body else "GET", site.apps + DATA + path, headers=headers, **body
    )
    return reply.raise_for_status().json()


def answered(page, part, method="GET"):
    return page.expect_response(lambda r: part in r.url and r.request.method == method)


def test_instrumentpanel_gets_access_and_saves_but_cannot_use_the_admins_session(site, page):
    """The admin is signed in, in the same browser."""
    admin = page.context.new_page()
    sign_in(site, admin, "admin")
    page.goto("/@signalk/instrumentpanel/")
    page.get_by_label("What is this device called?").fill("<b>Cockpit</b>")
    button(page, "Ask for access").click()
    expect(page.get_by_role("heading", name="Waiting for approval")).to_be_visible()
    admin.goto(f"{site.served.url}/apps")
    button(admin, "Let <b>Cockpit</b> read").click()
    expect(page.get_by_text("N 53.18000°")).to_be_visible()
    page.get_by_role("button", name="Close").last.click()  # its news
    page.locator("nav button").nth(1).click()
    page.locator("#settingsDropdown").click()
    page.get_by_role("menuitem", name=re.compile("Save")).click()
    with answered(page, f"{DATA}/instrumentpanel", "POST") as saving:
        button(page, "Save page layouts").click()
    assert saving.value.ok

    with page.expect_popup() as opened:
        page.evaluate("url => { window.other = window.open(url) }", f"{site.served.url}/history")
    expect(opened.value.get_by_role("heading", name="History")).to_be_visible()
    reach = """async url => [
        await fetch(`${url}/api/v1/series`, {credentials: "include"}).then(r => r.status, e => e.name),
        await (async () => window.other.document.title)().catch(e => e.name),
        (await fetch("/api/v1/series")).status,
        (await (await fetch("/skServer/loginStatus")).json()).username,
        document.cookie.includes("upriver"),
    ]"""
    assert page.evaluate(reach, site.served.url) == ["TypeError", "SecurityError", 404, "<b>Cockpit</b>", False]  # fmt: skip


def test_freeboard_finds_the_boat_and_its_track_and_saves_its_settings(site, page):
    sign_in(site, page)
    with answered(page, f"{DATA}/freeboard", "POST") as saving, answered(page, "self/track?timespan=1h&") as track:  # fmt: skip
        page.goto("/@signalk/freeboard-sk/?movemap=1&kiosk")
    assert saving.value.ok and "map" in saved(site, "/freeboard/1.0.0")
    assert track.value.json()["coordinates"][0][0] == [5.42, 53.18]
    expect(page.get_by_text("53.18000").first).to_be_visible()
    expect(page.get_by_text("Unsupported Server Version")).to_have_count(0)


def test_kip_logs_in_loads_its_dashboard_and_fills_a_chart_from_history(site, page):
    chart = {"datachartPath": f"self.{DEPTH}", "datachartSource": "default", "timeScale": "minute", "period": 5, "convertUnitTo": "m"}  # fmt: skip
    widget = {"type": "widget-data-chart", "uuid": "depth", "config": chart}
    tile = {"w": 12, "h": 12, "x": 0, "y": 0, "id": "depth", "selector": "widget-host2", "input": {"widgetProperties": widget}}  # fmt: skip
    devices = {"showNormalState": False, "showNominalState": False}
    notices = {"disableNotifications": False, "menuGrouping": True, "security": {}, "devices": devices, "sound": {"disableSound": True}}  # fmt: skip
    app = {"configVersion": 12, "dataSets": [], "unitDefaults": {}, "notificationConfig": notices, "splitShellEnabled": False}  # fmt: skip
    dashboards = [{"id": "one", "name": "Sailing", "configuration": [tile]}]
    saved(site, "/kip/11/default", json={"app": app, "theme": {"themeName": ""}, "dashboards": dashboards})  # fmt: skip
    login = {"configVersion": 12, "kipUUID": "tablet", "useSharedConfig": True, "sharedConfigName": "default", "loginName": "crew", "loginPassword": site.tokens["read"]}  # fmt: skip
    sign_in(site, page)
    page.evaluate("login => { localStorage.connectionConfig = login }", json.dumps(login))
    with answered(page, "history/values") as history, answered(page, f"{DATA}/kip", "POST") as saving:  # fmt: skip
        page.goto("/@mxtommy/kip/", wait_until="commit")
    assert history.value.json()["data"][0][1:] == [12.5] * 4
    assert saving.value.ok
    expect(page.get_by_text("Unknown Request Status")).to_have_count(0)
