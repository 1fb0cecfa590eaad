"""The pages of a history that was pruned and erased."""

import httpx
from helpers import table

LOG = (
    "Site;TIMESTAMP_start;TIMESTAMP_end;start_parameter;end_parameter;flag;update_value;adjustment_code;notes\n"
    "50;2023-12-31 19:00:00 EST;2023-12-31 19:00:00 EST;x;NA;6;7;NA;private\n"
)


def test_every_commit_still_has_its_page(workspace, write, serve, cli):
    workspace.ingest(write(table([1, 2])), "a")
    workspace.import_rules(write(LOG, "log.csv"), "a")
    workspace.ingest(write(table({5: 3}), "wrong.csv"), "a")
    workspace.erase(["log.csv", "wrong.csv"], reason="not ours")
    workspace.prune(4)
    assert workspace.rules(history=True).is_empty() and workspace.rules(as_of=2).is_empty()
    assert "private" not in cli("log").out
    url = serve(workspace).url

    def get(path):
        return httpx.get(url + path, trust_env=False, timeout=60)

    pages = [*map(get, ("/", "/history", *(f"/history/{n}" for n in range(1, 6))))]
    assert [page.status_code for page in pages] == [200] * 7
    assert "were pruned" in pages[3].text and "not ours" in pages[1].text
    assert not any("private" in page.text for page in pages[1:])
    assert get("/api/v1/values?device=a&as_of=1").status_code == 410
