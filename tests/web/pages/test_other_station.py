"""The Upload page asks about a file from another station."""

from helpers import column
from playwright.sync_api import expect
from serving import Served


def test_the_upload_page_asks_whether_it_is_the_same_place(workspace, data, tmp_path, visit):
    faults = data / "faults" / "values"
    workspace.ingest(faults / "upper.dat", "creek", timezone="UTC")
    served = Served(workspace.path, (), tmp_path / "serve.log")
    try:
        page = visit(served.url, "/upload")
        page.locator("[name=device]").fill("creek")
        page.locator("[name=files]").set_input_files(faults / "lower.dat")
        expect(page.locator("#found")).to_contain_text("from the station LowerCreek")
        page.get_by_label("Is this the same place?").fill("LowerCreek")
        page.keyboard.press("Enter")
        with page.expect_response(lambda reply: reply.request.method == "POST"):
            page.get_by_role("button", name="Store 8 readings").click()
        served.stop()
    finally:
        served.kill()
    assert column(workspace, "creek", "Temp") == [8] * 4 + [19] * 4
