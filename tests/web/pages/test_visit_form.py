"""The form for a field visit, on a phone, and the routes behind it."""

import httpx
import pytest
from browsing import button, flaws
from playwright.sync_api import expect
from visiting import HALFWAY, SHEET, give_sonde, value_at

pytestmark = [pytest.mark.server, pytest.mark.browser]

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}


def test_a_visit_is_typed_kept_previewed_and_saved(site, visit, tmp_path):
    sonde = give_sonde(site.workspace, tmp_path)
    sonde.add_visit("sonde", "2025-06-01 09:00", "2025-06-01 10:00", {"cond": {}})
    page = visit(site.url, "/visit", **PHONE)
    page.get_by_role("link", name="sonde").click()
    page.get_by_label("Started", exact=True).fill("2025-06-11T10:00")
    page.get_by_label("Finished", exact=True).fill("2025-06-11T11:00")
    row = page.locator("[data-channel^=cond]")
    row.get_by_role("checkbox").check()
    for field, number in zip(
        row.get_by_role("spinbutton").all(), (480, 502, 500, 504, 250, 245, 1000, 970), strict=False
    ):
        field.fill(str(number))
    row.get_by_label("Correct by").select_option("percent")
    page.get_by_label("Notes").last.fill("<b>algae</b>")

    page.reload()
    expect(row.get_by_label("Monitor in 2")).to_have_value("970")
    assert flaws(page) == []
    button(page, "Preview").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("fouling +18, drift +5 at 250 and +30 at 1,000, graded good")
    assert value_at(sonde, "cond", HALFWAY) == 600
    button(page, "Save").click()
    expect(page.locator("#saved")).to_contain_text("241 rows changed")
    assert value_at(sonde, "cond", HALFWAY) == pytest.approx(620.0647, abs=5e-5)
    page.reload()
    expect(page.get_by_label("Started", exact=True)).to_have_value("")

    with httpx.Client(
        base_url=f"{site.url}/api/v1", params={"device": "sonde"}, trust_env=False
    ) as api:
        assert api.get("/visits").json()[1]["notes"] == "<b>algae</b>"
        assert api.get("/residuals").json()[1]["residual"] == 96
        rows = api.get("/values", params={"channel": "cond", "min_grade": "good"}).json()
        assert {row["grade"] for row in rows} == {"excellent", "good"}


def test_a_site_asks_for_the_unit_that_its_instrument_shows(site, visit, tmp_path):
    workspace = give_sonde(site.workspace, tmp_path, "spare")
    workspace.add_rules([
        {"kind": "deployment", "site": "creek", "device": "spare", "channel": "warmth (degF)"},
        {"kind": "channel", "device": "creek", "convert_to": "degC"},
    ])  # fmt: skip
    workspace.add_visit("creek", "2025-06-01 09:00", "2025-06-01 10:00", {"warmth": {}})
    page = visit(site.url, "/visit?device=creek", **PHONE)
    page.get_by_label("Started", exact=True).fill("2025-06-11T10:00")
    page.get_by_label("Finished", exact=True).fill("2025-06-11T11:00")
    page.locator("[data-channel]").get_by_role("checkbox").check()
    page.locator("[name=dirty]").fill("68")
    page.locator("[name=clean]").fill("68.9")
    button(page, "Preview").click()
    expect(page.get_by_label("Unit of these readings")).to_be_focused()
    page.get_by_label("Unit of these readings").select_option("degF")
    button(page, "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text("fouling +0.5")


def test_readings_that_look_like_a_slip_are_saved_once_confirmed(site, visit, tmp_path):
    workspace = give_sonde(site.workspace, tmp_path, "rinsed")
    workspace.add_visit("rinsed", "2025-06-01 09:00", "2025-06-01 10:00", {"cond": {}})
    page = visit(site.url, "/visit?device=rinsed", **PHONE)
    page.get_by_label("Started", exact=True).fill("2025-06-11T10:00")
    page.get_by_label("Finished", exact=True).fill("2025-06-11T11:00")
    row = page.locator("[data-channel^=cond]")
    row.get_by_role("checkbox").check()
    row.locator("[name=dirty]").fill("2")
    row.locator("[name=clean]").fill("12")
    button(page, "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text("the monitor read 2")
    visit.expect_refusal(400)
    button(page, "It is right, so preview it").click()
    button(page, "Save").click()
    expect(page.locator("#saved")).to_be_visible()
    assert value_at(workspace, "cond", HALFWAY, device="rinsed") == 605


def test_a_sheet_is_imported_edited_and_imported_again(site, visit, tmp_path):
    workspace = give_sonde(site.workspace, tmp_path, "probe")
    for sheet, expected in ((SHEET, 620.0647), (SHEET.replace("480,500", "498,500"), 608.6207)):
        page = visit(site.url, "/rules?device=probe", **PHONE)
        page.get_by_role("link", name="Import a sheet").click()
        content = (sheet + "cond,2025-06-20 09:00,soon\n").encode()
        file = {"name": "visits.csv", "mimeType": "text/csv", "buffer": content}
        page.locator("[name=files]").set_input_files(file)
        expect(page.locator(".file")).to_contain_text("end is 'soon'")
        button(page, "Import").click()
        expect(page.locator("#stored")).to_contain_text("rows changed")
        assert value_at(workspace, "cond", HALFWAY, device="probe") == pytest.approx(expected)


def test_a_sheet_whose_rows_name_their_devices_needs_none(site, visit, tmp_path):
    workspace = give_sonde(site.workspace, tmp_path, "spare")
    heading, *rows = SHEET.splitlines()
    content = "\n".join([f"device,{heading}", *(f"spare,{row}" for row in rows)]).encode()
    page = visit(site.url, "/upload", **PHONE)
    file = {"name": "round.csv", "mimeType": "text/csv", "buffer": content}
    page.locator("[name=files]").set_input_files(file)
    assert flaws(page) == []
    page.get_by_role("button", name="rows name their devices").click()
    button(page, "More options").click()
    for option in ("timezone", "date_order", "channel", "replaces", "stack", "extend"):
        expect(page.locator(f"[data-option={option}]")).to_be_visible()
    button(page, "Import").click()
    expect(page.locator("#stored")).to_contain_text("rows changed")
    assert value_at(workspace, "cond", HALFWAY, device="spare") == pytest.approx(620.0647)


def test_a_file_that_is_not_recognised_can_be_tried_as_a_sheet(site, visit):
    page = visit(site.url, "/upload?device=stray")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"time,x\n2025-06-01T00:00Z,1\n"}
    page.locator("[name=files]").set_input_files(file)
    button(page, "Import it as a field sheet or log instead").click()
    expect(page.locator(".file")).to_contain_text("Cannot be read")
    visit.expect_refusal(400)
    button(page, "Store it as readings instead").click()
    expect(button(page, "Store 1 reading")).to_be_enabled()
