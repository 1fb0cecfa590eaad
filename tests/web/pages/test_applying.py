"""What a preview or a dialog shows is what its button does, whatever happens in between."""

import pytest
from browsing import button, drawn, place_on_chart, undo
from features.hazards.made import geotiff
from helpers import at, column, table
from playwright.sync_api import expect


def drift(device, reason):
    span = {"from": at(0), "through": at(2)}
    return {
        "kind": "drift",
        "device": device,
        "channel": ["x"],
        "offset": 2,
        "reason": reason,
    } | span


@pytest.fixture
def previewed(site, visit, write):
    """Fills in the drift from `drift` on a new device's page, and previews it."""

    def preview(device, *rules):
        site.workspace.ingest(write(table([10] * 3)), device)
        site.workspace.add_rules(rules)
        page = visit(site.url, f"/series?device={device}&zone=UTC")
        drawn(page)
        button(page, "Fix a range").click()
        form = page.locator("#fix")
        form.get_by_text("Drift", exact=True).click()
        form.get_by_label("From", exact=True).fill("2024-01-01T00:00")
        form.get_by_label("Through", exact=True).fill("2024-01-01T00:02")
        form.get_by_role("spinbutton", name="Add at the end").fill("2")
        form.get_by_label("Why?").fill("fouling")
        button(page, "Preview").click()
        return page, form

    return preview


def lose_next_reply(page, pattern):
    def lose(route):
        route.fetch()
        route.abort()

    page.route(pattern, lose, times=1)


def forget_lost_reply(visit):
    visit.problems.remove("Failed to load resource: net::ERR_FAILED")


def test_a_drift_in_force_is_applied_again_only_if_stacking_is_chosen(site, visit, previewed):
    page, form = previewed("again", drift("again", "fouling"))
    expect(form).to_contain_text("No row will change. That rule is already in force.")
    assert button(page, "Apply").is_disabled()
    form.get_by_label("Why?").fill("biofouling")
    assert button(page, "Apply").is_disabled() and "No row" not in form.inner_text()
    stack = form.get_by_label("Apply it anyway")
    assert stack.is_hidden()

    button(page, "Preview").click()
    expect(form).to_contain_text("(by tester: fouling) already makes this correction")
    visit.expect_refusal(400)
    assert button(page, "Apply").is_disabled() and "--" not in form.inner_text()
    stack.check()
    expect(form).to_contain_text("2 rows will change")
    assert column(site.workspace, "again", "x") == [10, 11, 12]
    button(page, "Apply").click()
    expect(page.locator("#toast")).to_contain_text("2 rows changed")
    assert column(site.workspace, "again", "x") == [10, 12, 14]


def test_a_lost_reply_and_a_double_click_save_once(site, visit, previewed):
    page, form = previewed("lost")
    lose_next_reply(page, "**/api/v1/rules?*")
    button(page, "Apply").dblclick()
    expect(form).to_contain_text("may have been saved")
    expect(form).to_contain_text("already in force")
    expect(page.locator("#rules")).to_contain_text("fouling")
    assert button(page, "Apply").is_disabled()
    assert column(site.workspace, "lost", "x") == [10, 11, 12]
    forget_lost_reply(visit)


def test_another_persons_change_brings_a_new_preview(site, visit, previewed):
    page, form = previewed("shared")
    expect(form).to_contain_text("2 rows will change")
    site.workspace.add_rules({"kind": "mask", "device": "shared", "from": at(2)})
    button(page, "Apply").click()
    expect(form).to_contain_text("1 row will change")
    expect(form).to_contain_text("by tester")
    visit.expect_refusal(409)
    assert column(site.workspace, "shared", "x") == [10, 10, None]
    button(page, "Apply").click()
    expect(page.locator("#toast")).to_contain_text("1 row changed")


def test_the_undo_dialog_previews_again(site, visit, write):
    workspace = site.workspace
    workspace.ingest(write(table([10] * 3)), "dialog")
    commit = workspace.add_rules(drift("dialog", "fouling")).commit
    page = visit(site.url, f"/history/{commit}")
    button(page, "Undo").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("2 rows will change")
    workspace.add_rules({"kind": "mask", "device": "dialog", "from": at(2)})
    undo(page)
    expect(dialog).to_contain_text("1 row will change")
    visit.expect_refusal(409)
    assert column(workspace, "dialog", "x") == [10, 11, None]

    lose_next_reply(page, "**/undo?*")
    undo(page)
    expect(dialog).to_contain_text("leaves nothing to undo")
    assert button(dialog, "Undo").is_disabled()
    assert column(workspace, "dialog", "x") == [10, 10, None]
    forget_lost_reply(visit)
    visit.expect_refusal(400)


def test_the_undo_dialog_names_the_event_that_goes(site, visit, write):
    workspace, raster = site.workspace, write(geotiff([[20, 0.5]], 99.5, 1.5))
    form = {"volcano_name": "Merapi", "alert_level": "siaga"}
    wrong, right = (
        workspace.add_ash(raster, form | {"event_time": f"2017-02-{day} 19:04Z"})
        for day in (12, 21)
    )
    page = visit(site.url, f"/history/{wrong.commit}")
    button(page, "Undo").click()
    dialog, said = page.get_by_role("dialog"), f"Event {wrong.files[0].event} is withdrawn."
    expect(dialog).to_contain_text(said.replace(" is ", " will be "))
    assert "No row will change" not in dialog.inner_text()
    undo(page)
    page.get_by_role("link", name="undone").first.click()
    expect(page.locator("main")).to_contain_text(said)
    assert [event.event for event in workspace.hazard_events()] == [right.files[0].event]


@pytest.mark.parametrize(("line", "left"), [(3, 9), (5, 2)])
def test_one_of_two_readings_in_a_file_is_masked(site, visit, write, line, left):
    device = f"set_back_{line}"
    rows = [(0, 1), (1, 2), (2, 3), (1, 9)]
    file = write("time,x\n" + "".join(f"{at(minute)},{value}\n" for minute, value in rows))
    site.workspace.ingest(file, device)
    page = visit(site.url, f"/series?device={device}")
    drawn(page)
    page.mouse.click(*place_on_chart(page, 0.5, 0.9))
    button(page.locator(".steps li", has_text=f"line {line}"), "Mask this one").click()
    page.get_by_role("dialog").get_by_label("Why?").fill("the clock was set back")
    button(page, "Mask").click()
    expect(page.locator("#rules")).to_contain_text("set back")
    values = site.workspace.query(device).drop_nulls("value").select("value", "flag").rows()
    assert values == [(1, 2), (left, 2), (3, 2)]
