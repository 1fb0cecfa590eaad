"""The Upload page shows how a table is read, and lets each question be answered."""

from browsing import button
from helpers import at, column, table
from playwright.sync_api import expect


def choose(visit, site, path):
    page = visit(site.url, "/upload")
    page.get_by_role("link", name="Say who you are").click()
    page.get_by_label("Name").fill("Zoë")
    button(page, "Continue").click()
    page.get_by_label("Which device").fill("pond")
    page.get_by_label("Drop files here").set_input_files(path)
    return page


def test_a_doubtful_table_is_shown_as_read_and_a_likely_answer_settles_it(site, visit, write):
    page = choose(visit, site, write(table([4.5, -99, 5.5, -99, -99], "<b>x</b>")))
    expect(page.get_by_label("Those numbers are measurements")).to_be_visible()
    expect(page.locator(".rows-read")).to_contain_text(f"<b>x</b>2{at(0)}4.5")
    expect(page.get_by_role("row", name="header rows")).to_contain_text("1inferred")
    expect(button(page, "Store")).to_be_disabled()
    button(page, "Use <b>x</b>=-99").click()
    button(page, "Store 5 readings").click()
    expect(page.get_by_role("link", name="See the data")).to_be_visible()
    assert column(site.workspace, "pond", "<b>x</b>") == [4.5, None, 5.5, None, None]


def test_a_part_of_the_layout_can_be_changed(site, visit, write):
    page = choose(visit, site, write(table([1, 2])))
    page.get_by_text("How it is read").click()
    page.get_by_label("Change the columns").click()
    page.get_by_label("What are the columns called").fill('time, "Temp, °C"')
    button(page, "Check again").click()
    button(page, "Store 2 readings").click()
    expect(page.get_by_role("link", name="See the data")).to_be_visible()
    assert column(site.workspace, "pond", "Temp, °C") == [1, 2]
