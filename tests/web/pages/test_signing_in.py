import re

import httpx
import pytest
from browsing import button, drawn, in_both_browsers, signed_in, undo
from helpers import ROOT, table
from playwright.sync_api import expect
from servers import TlsProxy

SETTINGS = '[serve]\nrequire_tokens = true\nallowed_origins = ["http://friend.test", "*"]\n'
RULE = [{"kind": "device", "device": "any", "name": "Any"}]


@pytest.fixture
def client(site):
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60) as opened:
        yield opened


def sign_in(client, token, origin=None, **fields):
    origin = origin or str(client.base_url)
    return client.post("/sign-in", data={"token": token, **fields}, headers={"Origin": origin})


def test_a_link_leads_through_signing_in_and_changes_bear_the_tokens_name(site, visit, write):
    commit = site.workspace.ingest(write(table([1, 2])), "d").commit
    page = visit(site.url, f"/history/{commit}?x=a%20b")
    page.get_by_label("Token").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not known here")
    visit.expect_refusal(400)
    page.get_by_label("Token").fill(site.tokens["ana"])
    button(page, "Sign in").click()
    page.wait_for_url(f"/history/{commit}?x=a%20b")
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert site.tokens["ana"] not in cookie["value"]
    for headers in ({}, {"X-Page-Key": "guessed"}):  # Another port gets only the cookie.
        headers |= {"Origin": site.url, "Cookie": f"{cookie['name']}={cookie['value']}"}
        assert httpx.post(f"{site.url}/api/v1/rules", json=RULE, headers=headers, trust_env=False).status_code == 401  # fmt: skip
        assert httpx.get(f"{site.url}/api/v1/rules", headers=headers, trust_env=False).status_code == 401  # fmt: skip

    button(page, "Undo").click()
    undo(page)
    expect(page).to_have_url("/history")
    assert site.workspace.log(1)[0]["author"] == "ana"

    page.get_by_role("link", name="ana", exact=True).click()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert (
        httpx.get(site.url, cookies={cookie["name"]: cookie["value"]}, trust_env=False).status_code
        == 401
    )


@in_both_browsers
def test_signing_in_and_changing_behind_the_manuals_tls_proxy(site, visit, write, tmp_path):
    commit = site.workspace.ingest(write(table([1, 2])), f"via_{visit.browser_name}").commit
    [block] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/reference/http.md").read_text(), re.S)
    with TlsProxy(tmp_path, re.sub(r"http://[\d.:]+", site.url, block)) as proxy:
        path = f"/history/{commit}"
        page = signed_in(visit, proxy.url, site.tokens["ana"], path, ignore_https_errors=True)
        [cookie] = page.context.cookies()
        assert cookie["secure"] and cookie["httpOnly"]
        button(page, "Undo").click()
        undo(page)
        page.wait_for_url(f"{proxy.url}/history")
        assert site.workspace.log(1)[0]["author"] == "ana"
        page.get_by_role("link", name="ana", exact=True).click()
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert page.url.startswith(proxy.url)
        page.close()


def test_a_reader_is_offered_no_changes_and_a_revoked_one_is_signed_out(site, visit, write):
    site.workspace.ingest(write(table([1, 2])), "seen")
    [rule] = site.workspace.add_rules({"kind": "flag", "flag": 3, "device": "seen"}).added
    page = visit(site.url, "/history")
    page.get_by_label("Token").fill(site.workspace.add_token("guest", "read"))
    button(page, "Sign in").click()
    expect(page.locator(".entry").first).to_be_visible()
    assert (
        page.locator("main button").count() == page.get_by_role("link", name="Upload").count() == 0
    )
    for path in ("/rules", f"/rules/{rule}"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("flag as suspect")
        assert not re.search(
            "Edit|Revoke$|End it|Add a rule|Preview", page.inner_text("main"), re.M
        )
    page.goto("/series?device=seen")
    drawn(page)
    assert page.get_by_role("button", name="Fix").count() == page.get_by_text("Revoke").count() == 0
    site.workspace.revoke_token("guest")
    expect(page.get_by_label("Token")).to_be_visible()
    visit.expect_refusal(401)


def test_a_pass_opens_one_path_once_and_needs_the_page_key(site, client):
    def opens(path, cookies):
        headers = {"Accept": "text/html,application/xhtml+xml"}
        text = httpx.get(site.url + path, headers=headers, cookies=cookies, trust_env=False).text
        return "opening.js" not in text and ">ana<" in text

    def ask(key):
        headers = {"Origin": site.url, "X-Page-Key": key}
        return client.post("/sign-in/pass?path=/rules", headers=headers).cookies

    sign_in(client, site.tokens["ana"], page_key="secret", next="/history?page=1")
    held = dict(client.cookies)
    assert [opens(path, held) for path in ("/rules", "/history", "/history")] == [
        False,
        True,
        False,
    ]
    assert opens("/rules", held | dict(ask("secret")))
    assert not ask("guessed")


@in_both_browsers
def test_links_and_downloads_open_until_the_page_key_is_lost(site, visit, write):
    path = write(table([1, 2]))
    record = site.workspace.ingest(path, f"linked_{visit.browser_name}").files[0].record
    page = signed_in(visit, site.url, site.tokens["ana"], f"/records/{record}#main")
    expect(raw := page.get_by_role("link", name="Raw bytes")).to_be_visible()
    assert page.url.endswith("#main")
    if visit.browser_name == "chromium":  # Firefox's driver does not tell of downloads.
        with page.expect_download() as download:
            raw.click()
        assert download.value.path().read_bytes() == path.read_bytes()
    page.evaluate("localStorage.clear()")
    page.get_by_role("link", name="History", exact=True).first.click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_without_scripts_a_browser_only_reads(site, client):
    sign_in(client, site.tokens["ana"], page_key="none")
    headers = {"Origin": site.url, "X-Page-Key": "none"}
    assert client.get("/api/v1/rules").status_code == 200
    assert client.post("/api/v1/rules", json=RULE, headers=headers).status_code == 401


def test_only_our_own_pages_and_links_can_use_the_cookie(site, client):
    assert sign_in(client, site.tokens["ana"]).status_code == 303

    def status(method, **headers):
        return client.request(method, "/api/v1/rules", json=RULE, headers=headers).status_code

    foreign = {"Sec-Fetch-Site": "same-site"}
    assert status("POST", Origin=site.url) == status("GET") == 200
    assert status("GET", **foreign, **{"Sec-Fetch-Dest": "document"}) == 200
    assert status("GET", **foreign, **{"Sec-Fetch-Dest": "script"}) == 401
    assert status("POST") == status("POST", Origin="http://friend.test") == 401
    assert status("GET", Origin="http://other.test") == 401
    assert status("POST", Origin="http://other.test") == status("POST", Origin="null") == 403
    assert client.post("/sign-out", headers={"Origin": "http://other.test"}).status_code == 403
    assert status("GET") == 200


def test_what_signing_in_refuses(site, client):
    assert sign_in(client, site.tokens["ana"], "http://other.test").status_code == 403
    assert sign_in(client, "", name="root").status_code == 400
    assert sign_in(client, "x" * 100_000).status_code == 413
    assert not client.cookies
    for target in ("//other.test", "/\\other.test", "http://other.test", "/\t/other.test", ""):
        assert sign_in(client, site.tokens["reader"], next=target).headers["location"] == "/"
    assert client.get("/upload").status_code == client.get("/rules/new").status_code == 403
    assert (
        client.post(
            "/api/v1/chart/preview?device=d", json=RULE, headers={"Origin": site.url}
        ).status_code
        == 403
    )


def test_a_stated_name_counts_for_nothing_where_tokens_are_needed(site, client):
    client.cookies.set("upriver_name", "mallory")
    assert client.get("/").status_code == 401
    reply = sign_in(client, site.tokens["ana"], site.url.replace("http:", "https:"))
    assert "Secure" in reply.headers["set-cookie"]
    sign_in(client, site.tokens["ana"])
    assert "mallory" not in client.get("/").text
