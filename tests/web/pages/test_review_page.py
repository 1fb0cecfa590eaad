"""The Review page, by keyboard, as its guide describes it."""

import polars as pl
import pytest
from browsing import PHONE, button, drawn, flaws, in_firefox_when_thorough, signed_in
from helpers import at, column, table
from playwright.sync_api import expect

SETTINGS = "[serve]\nrequire_tokens = true\n"
RAW = ["datetime", "temp", "cond", "ph", "do", "turb", "stage"]


def press(page, *keys):
    """Presses each key once the page has caught up with the one before."""
    for key in keys:
        page.locator("#review[aria-busy=false] > div > .card[aria-busy=false]:visible").wait_for()
        page.keyboard.press(key)


def opened(page, title):
    expect(page.locator("#item-title")).to_contain_text(title)
    page.locator("#item[aria-busy=false]").wait_for()


def masks(workspace, device, *minutes):
    for minute in minutes:
        rule = {"kind": "mask", "device": device, "from": at(minute), "through": at(minute)}
        workspace.add_rules(rule, propose=True)


def test_main_streets_raw_year_becomes_an_approved_table(site, visit, data, tmp_path):
    raw = pl.read_csv(data / "suggest/MainStreet2019.csv.gz", columns=RAW, infer_schema=False)
    raw.write_csv(tmp_path / "raw.csv")
    page = signed_in(visit, site.url, site.tokens["ana"], "/upload")
    page.get_by_label("Which device are they from?").fill("main_street")
    page.locator("[name=files]").set_input_files(tmp_path / "raw.csv")
    page.get_by_label("Which time zone").fill("UTC-07:00")
    button(page, "Check again").click()
    button(page, "Store").click()
    page.locator("#stored").wait_for()
    page.get_by_role("link", name="Review", exact=True).click()
    page.get_by_role("link", name="Review main_street").click()

    opened(page, "20 Aug 2019")
    expect(page.locator("#item .verdict")).to_contain_text("do: 907 blanked")
    assert flaws(page) == []
    press(page, "ArrowRight", "a", "a", "r", "Enter", "u")
    opened(page, "16 Aug 2019")
    press(page, "f", "a", "r")
    page.keyboard.type("a flood")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Drift ph 30 May").click()
    opened(page, "28 Jun 2019")
    press(page, "ArrowDown", "a")
    button(page, "Approve the period").click()
    expect(page.locator("#finish .verdict")).to_contain_text("You have not decided on")
    press(page, "a")
    page.keyboard.type("reviewed")
    page.keyboard.press("Enter")
    page.locator("#export").get_by_label("File").select_option("csv")
    with page.expect_download() as download:
        button(page, "Save the table").press("Enter")

    decided = site.workspace.proposals("main_street", decided=True)
    assert [each.state for each in decided] == ["accepted", "accepted", "withdrawn", "accepted", "rejected", "accepted"]  # fmt: skip
    assert (decided[4].reason, decided[5].adjusted[0]["offset"]) == ("a flood", -0.282)
    saved = pl.read_csv(download.value.path(), infer_schema_length=None)
    assert saved.height == raw.height and set(saved["do_approval"]) == {"approved"}

    def row(time):
        return saved.row(by_predicate=pl.col("time") == f"2019-{time}:00-07:00", named=True)

    assert (row("08-20T14:15")["do"], row("08-20T14:30")["do"] > 5) == (None, True)
    assert (row("08-16T00:00")["temp"], row("08-16T00:00")["temp_flag"]) == (0, 3)
    read = raw.row(by_predicate=pl.col("datetime") == "2019-06-28 12:30", named=True)
    assert row("06-28T12:30")["ph"] == pytest.approx(float(read["ph"]) - 0.282)
    page.goto("/series?device=main_street&channel=ph")
    drawn(page)
    expect(page.locator(".keys")).to_contain_text("Approved")


@in_firefox_when_thorough
def test_a_student_proposes_and_a_reviewer_decides(site, visit, write):
    workspace, device = site.workspace, f"pond_{visit.browser_name}"
    workspace.ingest(write(table([1, 2, 99, 4, 5])), device)
    workspace.add_rules({"kind": "check", "device": device, "test": "gross_range", "fail_span": [0, 9]})  # fmt: skip
    sam = f"sam_{visit.browser_name}"
    page = signed_in(visit, site.url, workspace.add_token(sam, "propose"), f"/series?device={device}")  # fmt: skip
    drawn(page)
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    button(page, "Fix a range").click()
    page.locator("#fix .own[aria-busy=false]").wait_for(state="attached")
    for end in ("From", "Through"):
        page.locator("#fix").get_by_label(end, exact=True).fill(at(0)[:16])
    page.locator("#fix").get_by_label("Why?").fill("still in the bucket")
    button(page, "Preview").click()
    button(page, "Propose").click()
    expect(page.locator("#toast")).to_contain_text("waits for a reviewer")
    page.goto(f"/review?device={device}")
    opened(page, f"by {sam}")
    expect(page.locator("[data-do=accept]")).to_be_hidden()
    expect(button(page, "Withdraw")).to_be_visible()
    press(page, "j", "a")
    expect(page.locator("#finish-title")).to_have_text("That is all")
    page.keyboard.press("u")
    expect(page.locator("#notice")).to_contain_text("taken back")
    assert [it.state for it in workspace.proposals(device, decided=True)] == ["open", "withdrawn"]
    press(page, "a")
    expect(page.locator("#finish-title")).to_have_text("That is all")
    workspace.author, own = sam, workspace.author
    slip = {"kind": "mask", "device": device, "from": at(4), "through": at(4)}
    [number] = workspace.add_rules(slip, propose=True).proposed
    workspace.author = own
    page.goto(f"/review?device={device}&proposal={number}")
    button(page, "Withdraw").click()
    page.locator("#finish[aria-busy=false]").wait_for()
    expect(page.locator("#notice")).to_contain_text(f"Proposal {number} is withdrawn")
    assert column(workspace, device, "x") == [1, 2, 99, 4, 5]

    page = signed_in(visit, site.url, site.tokens["ana"])
    waiting = page.locator(".concern", has_text=f"2 proposals by {sam} wait")
    waiting.get_by_role("link", name="Review").click()
    press(page, "a", "a")
    expect(page.locator("#finish-title")).to_contain_text("Approve 1 Jan 2024")
    assert column(workspace, device, "x") == [None, 2, None, 4, 5]
    page.goto("/history")
    expect(page.locator(".entry").first).to_contain_text(f"by {sam}, accepted by ana")


def test_what_could_not_be_saved_comes_back(site, visit, write):
    workspace = site.workspace
    workspace.ingest(write(table([1, 2, 3])), "raced")
    masks(workspace, "raced", 0, 1)
    page = signed_in(visit, site.url, site.tokens["ana"], "/review?device=raced")
    opened(page, "00:00")
    workspace.add_rules({"kind": "offset", "device": "raced", "offset": 1})
    press(page, "a")
    expect(page.locator("#notice")).to_contain_text("Mask was not saved")
    opened(page, "00:00")
    visit.expect_refusal(409)
    assert column(workspace, "raced", "x") == [2, 3, 4]


def test_a_held_change_on_a_phone(site, visit, write):
    workspace = site.workspace
    workspace.ingest(write(table([1, 2, 3])), "held")
    workspace.approve("held", start=at(0), through=at(2), reason="published")
    workspace.add_rules({"kind": "offset", "device": "held", "offset": 1})
    page = signed_in(visit, site.url, site.tokens["ana"], "/review?device=held", **PHONE)
    opened(page, "Held change")
    assert flaws(page) == []
    button(page, "Reopen").click()
    page.get_by_label("Why reopen it?").fill("a new survey")
    button(page, "Reopen").click()
    page.locator("#approve").get_by_label("Why?").fill("with the new survey")
    button(page, "Approve").click()
    expect(page.locator("#finish-title")).to_contain_text("is approved")
    assert column(workspace, "held", "x", approved=True) == [2, 3, 4]
