"""`/api/v1` on a real server gives what the Python API gives."""

import io
import json
import tomllib

import polars as pl
import pytest
from helpers import at, table

API = "/api/v1"


def upload(site, text, name="readings.csv", token=None, **fields):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    files = {"files": (name, text)}
    return site.http.post(f"{API}/uploads", files=files, data=fields, headers=headers)


def get(site, path, **parameters):
    reply = site.http.get(API + path, params=parameters)
    assert reply.status_code == 200, reply.text
    return reply.json()


def numbers(site, device, **parameters):
    return [row["value"] for row in get(site, "/values", device=device, **parameters)]


def mask(device, **keys):
    return {"kind": "mask", "device": device, "from": at(1), "until": at(2), **keys}


def test_upload_fix_trace_and_undo(local):
    stored = upload(local, table([1, 2, 3]), device="pond/1 & 2").json()
    assert (stored["files"][0]["file"], stored["files"][0]["readings"]) == ("readings.csv", 3)
    device = "pond/1 & 2"
    assert [(s["channel"], s["count"]) for s in get(local, "/series", device=device)] == [("x", 3)]
    [listed] = [entry for entry in get(local, "/devices") if entry["device"] == device]
    assert (listed["channels"], listed["count"]) == (["x"], 3)

    rule = mask(device, reason="<b>in air</b>")
    preview = local.http.post(f"{API}/rules?dry_run=true", json=[rule]).json()
    assert (preview["commit"], preview["effects"][0]["made_null"]) == (None, 1)
    assert numbers(local, device) == [1, 2, 3]
    change = local.http.post(f"{API}/rules", json=[rule]).json()
    assert numbers(local, device) == [1, None, 3]
    assert numbers(local, device, as_of=stored["commit"]) == [1, 2, 3]
    assert numbers(local, device, level="decoded") == [1, 2, 3]

    [trace] = get(local, "/trace", device=device, channel="x", time=at(1))
    assert trace["steps"][-1]["rule"]["id"] == change["added"][0]
    record = trace["deliveries"][0]["record"]
    assert local.http.get(f"{API}/records/{record}/raw").text == table([1, 2, 3])
    assert len(get(local, f"/records/{record}/trace", limit=2)) == 2

    entry = get(local, f"/commits/{change['commit']}")
    assert get(local, f"/runs/{change['run']}") == entry["run"]
    assert get(local, "/commits", before=change["commit"] + 1, limit=1) == [entry]
    between = {"before": change["commit"] - 1, "after": change["commit"]}
    assert get(local, "/diff", **between)["effects"] == change["effects"]
    [row] = get(local, "/diff/rows", **between)
    assert (row["value_before"], row["value"]) == (2, None)
    exported = local.http.get(f"{API}/rules/export", params={"device": device}).text
    assert tomllib.loads(exported)["rule"][-1]["reason"] == "<b>in air</b>"

    assert local.http.post(f"{API}/commits/{change['commit']}/undo").json()["revoked"]
    assert numbers(local, device) == [1, 2, 3]
    assert [r["revoked"] for r in get(local, f"/rules/{change['added'][0]}")] == [False, True]


def test_revoking_and_running_again(local):
    upload(local, table([1, 2, 3]), device="again")
    [rule] = local.http.post(f"{API}/rules", json=[mask("again")]).json()["added"]
    assert local.http.post(f"{API}/runs?device=again").json()["effects"] == []
    assert local.http.delete(f"{API}/rules/{rule}?reason=wrong day").json()["revoked"] == [rule]
    assert numbers(local, "again") == [1, 2, 3]
    assert get(local, "/rules", device="again") == []
    assert get(local, "/rules", device="again", history=True)[-1]["reason"] == "wrong day"


def test_a_question_about_the_zone_is_asked_before_anything_is_stored(local):
    text, before = "time,x\n2024-01-01 12:00,1\n", local.workspace.commit_number()
    [asked] = upload(local, text, device="zoneless", dry_run=True).json()["files"]
    assert asked["error"].startswith("readings.csv") and "zone" in asked["error"]
    assert local.workspace.commit_number() == before
    upload(local, text, device="zoneless", timezone="UTC-05:00")
    assert get(local, "/values", device="zoneless")[0]["time"] == "2024-01-01T17:00:00Z"


def test_an_upload_takes_dry_run_in_the_address_like_other_changes(local):
    files = {"files": ("a.csv", table([1]))}
    reply = local.http.post(f"{API}/uploads?dry_run=true", files=files, data={"device": "tried"})
    assert (reply.json()["commit"], reply.json()["files"][0]["readings"]) == (None, 1)


def test_a_wrong_route_method_or_content_type_is_refused_like_anything_else(local):
    assert "nothing at this address" in local.http.get(f"{API}/nope").json()["error"]
    reply = local.http.post(f"{API}/devices")
    assert "GET" in reply.headers["allow"] and reply.json() == {"error": "this takes no POST"}
    as_form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = local.http.post(f"{API}/rules", content="[]", headers=as_form)
    assert "application/json" in reply.json()["error"]


def test_an_uploads_name_is_never_a_path(local):
    reply = upload(local, table([4]), name="..\\..\\a/../b.csv", device="named").json()
    [record] = get(local, f"/commits/{reply['commit']}")["records"]
    assert (record["name"], record["url"]) == ("b.csv", "upload:b.csv")
    assert upload(local, table([4]), name="a/..", device="named").status_code == 400


def test_a_log_is_imported(local):
    upload(local, table([1, 2]), device="logged")
    log = 'serial_number,calibration_type,parameters,start_date,end_date\nlogged,linear,"{""m"":2,""b"":1}",2000-01-01T00:00Z,\n'
    reply = local.http.post(f"{API}/rules/import", files={"file": ("calibration.csv", log)})
    assert reply.json()["imported"] == 1, reply.text
    assert numbers(local, "logged") == [3, 5]


@pytest.mark.parametrize("options", [{}, {"wide": True}, {"every": "2m"}])
def test_pages_add_up_to_the_whole_while_the_data_changes(local, options):
    device = f"paged{''.join(options)}"
    upload(local, table(range(11)), device=device)
    upload(local, table(range(11), "y"), device=device)
    whole = get(local, "/values", device=device, **options)
    reply = local.http.get(f"{API}/values", params={"device": device, "limit": 3, **options})
    pages = [reply.json()]
    upload(local, table(range(20), "y"), device=device)
    local.http.post(f"{API}/rules", json=[{"kind": "mask", "device": device, "from": at(0)}])
    while "next" in reply.links:
        reply = local.http.get(reply.links["next"]["url"])
        pages.append(reply.json())
    assert len(pages) > 2 and max(map(len, pages)) <= 4
    rows, key = [row for page in pages for row in page], lambda r: (r["time"], r.get("channel"))
    assert [row["time"] for row in rows] == [row["time"] for row in whole]
    assert sorted(rows, key=key) == sorted(whole, key=key)


def test_several_statistics_with_empty_periods_come_in_pages(local):
    upload(local, table({0: 1, 1: 3, 2: 8, 3: 4, 9: 5}), device="periods")
    options = {"every": "2m", "anchor": "00:01", "keep_empty": True, "min_coverage": "60%"}
    options |= {"device": "periods", "agg": ["min,time_of_max", "count"], "limit": 4}
    first = local.http.get(f"{API}/values", params=options)
    rows = first.json() + local.http.get(first.links["next"]["url"]).json()
    assert [(r["time"], r["min"], r["time_of_max"], r["count"], r["flag"]) for r in rows] == [
        (at(-1), None, None, 1, 9),
        (at(1), 3, at(2), 2, 2),
        *((at(minute), None, None, count, 9) for minute, count in [(3, 1), (5, 0), (7, 0), (9, 1)]),
    ]


def test_a_stream_longer_than_one_read_is_whole_in_each_format(local, tmp_path):
    from upriver.engine.levels import WINDOW_ROWS

    count = 2 * WINDOW_ROWS + 1000
    frame = pl.select(time=pl.int_range(count) + 1_600_000_000, x=pl.int_range(count) % 977)
    frame.write_csv(tmp_path / "long.csv")
    local.workspace.ingest(tmp_path / "long.csv", "streamed")
    assert len([*local.workspace.query_batches("streamed")]) > 1
    reply = local.http.get(f"{API}/values?device=streamed&format=parquet", timeout=120)
    assert pl.read_parquet(io.BytesIO(reply.content)).equals(local.workspace.query("streamed"))
    reply = local.http.get(f"{API}/values?device=streamed&format=csv&wide=true", timeout=120)
    assert pl.read_csv(reply.content)["x"].to_list() == frame["x"].to_list()
    assert int(reply.headers["Upriver-Commit"]) >= 1


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "said"),
    [
        ("GET", "/values?device=nowhere", None, 404, "nowhere"),
        ("GET", "/values", None, 400, "`device`"),
        ("GET", "/values?device=known&from=soon", None, 400, "is not a time"),
        ("GET", "/values?device=known&asof=1", None, 400, "no parameter 'asof'"),
        ("GET", "/commits/999999", None, 404, "no commit"),
        ("GET", "/runs/none", None, 404, "no run"),
        ("GET", "/records/none/raw", None, 404, "no record"),
        ("POST", "/rules?dryrun=true", json.dumps([mask("known")]), 400, "no parameter"),
        ("POST", "/rules", "[{", 400, "not valid JSON"),
        ("POST", "/rules", '[{"kind": "mask", "devcie": "known"}]', 400, "'device'"),
        ("POST", "/rules", json.dumps([mask("known", reason="\ud800")]), 400, ""),
        ("POST", "/rules", '[{"kind": "decode", "dbc_file": "upriver.toml"}]', 400, "unknown key"),
    ],
)
def test_refusals_name_their_cause_and_change_nothing(local, method, path, body, status, said):
    upload(local, table([1, 2]), device="known")
    headers = {"Content-Type": "application/json"}
    reply = local.http.request(method, API + path, content=body, headers=headers)
    assert reply.status_code == status and said in reply.json()["error"]
    assert numbers(local, "known") == [1, 2]


def test_json_has_a_lower_limit_than_other_bodies(local):
    head = f"POST {API}/rules HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with local.connect(f"{head}Content-Length: {2**21 + 1}\r\n\r\n".encode()) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_scopes_apply_and_the_author_is_the_token(guarded):
    def headers(name):
        return {"Authorization": f"Bearer {guarded.tokens[name]}"}

    long = table(range(500))
    assert len(long) > 4096  # Its `max_body` is not the limit of an upload.
    assert upload(guarded, long, device="held").status_code == 401
    assert upload(guarded, long, device="held", token=guarded.tokens["read"]).status_code == 403
    assert upload(guarded, long, device="held", token=guarded.tokens["admin"]).status_code == 200
    for name, status in [("read", 403), ("ingest", 403), ("admin", 200)]:
        reply = guarded.http.post(f"{API}/rules", json=[mask("held")], headers=headers(name))
        assert reply.status_code == status
    assert guarded.http.get(f"{API}/rules").status_code == 401
    [rule] = guarded.http.get(f"{API}/rules?device=held", headers=headers("read")).json()
    assert rule["author"] == "admin"


def test_a_long_answer_is_streamed_or_refused(local, tmp_path):
    seconds = pl.int_range(260_000)
    frame = pl.select(time=seconds + 1_600_000_000, **dict.fromkeys("abcd", seconds % 7))
    frame.write_csv(tmp_path / "large.csv")
    commit = local.workspace.ingest(tmp_path / "large.csv", "large").commit
    reply = local.http.get(f"{API}/diff/rows?before={commit - 1}", timeout=120)
    assert reply.status_code == 400 and "over 1,000,000 rows" in reply.json()["error"]
    reply = local.http.get(f"{API}/values?device=large&every=1s&format=parquet", timeout=120)
    periods = pl.read_parquet(reply.content)
    assert periods.height == periods.n_unique(["time", "channel"]) == 1_040_000
