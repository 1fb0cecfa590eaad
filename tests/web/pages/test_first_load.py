"""Charts on a workspace that has only files, where no live data draws them a second time."""

import pytest
from browsing import PHONE, drawn, place_on_chart
from helpers import at
from playwright.sync_api import expect

MISFITS = """() => [...document.querySelectorAll(".plot")].filter((slot) => {
  const [place, chart] = [slot, slot.querySelector("svg")].map((n) => n.getBoundingClientRect());
  return Math.abs(place.height - chart.height) > 1 || Math.abs(place.width - chart.width) > 1;
}).length"""


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize("view", ["", "&overlay=yes"])
def test_each_chart_fills_its_own_place(site, visit, write, screen, view):
    rows = "".join(f"{at(n)},{n},{10 + n},{20 + n}\n" for n in range(5))
    site.workspace.ingest(write(f"time,a,b,c\n{rows}"), "three")
    site.workspace.add_rules({"kind": "channel", "device": "three", "channel": ["a", "b"], "unit": "m"})  # fmt: skip
    page = visit(site.url, f"/series?device=three{view}", **screen)
    drawn(page)
    assert page.evaluate(MISFITS) == 0
    page.locator(".glass").last.scroll_into_view_if_needed()
    page.mouse.click(*place_on_chart(page, 0.5, panel=-1))
    expect(page.locator("#trace .figure")).to_have_text("22")

    page.set_viewport_size(page.viewport_size | {"height": 500})
    for _ in range(3):
        page.evaluate("new Promise(requestAnimationFrame)")
    assert page.evaluate(MISFITS) == 0
