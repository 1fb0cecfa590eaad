"""A change that names its dry run is made as that showed it, once, or not at all."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import at, column, table


class Request:
    def __init__(self, site, path, method="POST", **body):
        self.send = lambda **query: site.http.request(
            method, f"/api/v1/{path}", params=query, **body
        )

    def preview(self, **query):
        return self.send(dry_run=True, **query).raise_for_status().json()["preview"]


@pytest.fixture
def device(local, write, request):
    name = request.node.name.replace("[", "_").replace("]", "")
    local.workspace.ingest(write(table([10] * 3)), name)
    return name


def drift(site, device, **keys):
    rule = {"kind": "drift", "device": device, "channel": "x", "from": at(0), "through": at(2)}
    return Request(site, "rules", json=[rule | {"offset": 2, "reason": "fouling"} | keys])


def test_a_preview_is_applied_once_and_its_reason_may_come_last(local, device):
    token = drift(local, device, reason=None).preview()
    requests = [drift(local, device, reason=f"try {n}") for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda request: request.send(preview=token), requests))
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
    assert column(local.workspace, device, "x") == [10, 11, 12]


def test_a_preview_of_no_change_saves_none(local, device):
    drift(local, device).send()
    token = drift(local, device).preview()
    assert drift(local, device, reason="reworded").send(preview=token).is_client_error
    assert column(local.workspace, device, "x") == [10, 11, 12]


def test_a_repeated_drift_is_refused_and_stacks_once_if_asked(local, device):
    [rule] = drift(local, device).send().json()["added"]
    again = drift(local, device, reason="algae")
    refusal = again.send().json()
    assert (refusal["in_force"], refusal["can_stack"]) == (rule, True)
    assert f"rule {rule}" in refusal["error"] and "--" not in refusal["error"]
    token = again.preview(stack=True)
    assert again.send(preview=token, stack=True).status_code == 200
    assert drift(local, device, reason="slime").send(preview=token, stack=True).status_code == 409
    assert column(local.workspace, device, "x") == [10, 12, 14]


@pytest.mark.parametrize("between", ["edit", "rule", "file"])
def test_what_differs_from_the_preview_is_refused(local, device, write, between):
    workspace, token = local.workspace, drift(local, device).preview()
    if between == "rule":
        workspace.add_rules({"kind": "mask", "device": device, "from": at(2)})
    if between == "file":
        workspace.ingest(write(f"time,x\n{at(1).replace('01:00', '01:30')},10\n"), device)
    request = drift(local, device, offset=3 if between == "edit" else 2)
    assert request.send(preview=token).status_code == 409
    assert not workspace.rules(device).filter(kind="drift", device=device).height
    assert request.send(preview=request.preview()).status_code == 200


def test_another_devices_file_does_not_outdate_a_preview(local, device, write):
    token = drift(local, device).preview()
    assert local.workspace.ingest(
        write("time,x\n2024-01-01 00:00,1\n"), "far", timezone="UTC"
    ).added
    assert drift(local, device).send(preview=token).status_code == 200


@pytest.mark.parametrize(("end", "status"), [({}, 200), ({"through": at(9)}, 409)])
def test_live_readings_outdate_only_a_preview_of_the_past(local, end, status):
    device = f"live_{status}"

    def send(minute):
        line = f"{device} x=1 {1704067200 + 60 * minute}"
        local.http.post("/write?db=d&precision=s", content=line).raise_for_status()

    send(0)
    request = Request(local, "rules", json=[{"kind": "mask", "device": device} | end])
    token = request.preview()
    send(1)
    assert request.send(preview=token).status_code == status


def test_an_undo_and_a_revocation_are_held_to_their_previews(local, device, write):
    change = drift(local, device).send().json()
    undo = Request(local, f"commits/{change['commit']}/undo")
    revoke = Request(local, f"rules/{change['added'][0]}", "DELETE")
    assert revoke.send(preview=undo.preview()).status_code == 409
    token = undo.preview()
    undone = undo.send(preview=token).json()["commit"]
    local.workspace.undo(undone)
    again = undo.send(preview=token)
    assert again.status_code == 409 and f"commit {undone} by" in again.json()["error"]
    assert column(local.workspace, device, "x") == [10, 11, 12]
    assert revoke.send(preview=revoke.preview(), reason="wrong").status_code == 200


def test_an_upload_is_held_to_its_preview(local):
    def upload(value):
        files = {"files": ("a.csv", f"time,x\n2024-01-01 00:00,{value}\n")}
        return Request(local, "uploads", files=files, data={"device": "held", "timezone": "UTC"})

    token = upload(1).preview()
    local.http.post("/write?db=d", content="elsewhere x=1").raise_for_status()
    assert [upload(n).send(preview=token).status_code for n in (2, 1, 1)] == [409, 200, 409]
    assert column(local.workspace, "held", "x") == [1]


@pytest.mark.parametrize("token", ["", "null", "1-2-3"])
def test_a_token_that_is_none_is_refused(local, device, token):
    assert drift(local, device).send(preview=token).status_code == 400


def test_an_erasure_and_a_prune_need_their_previews(local, device):
    [record] = local.workspace.log(1)[0]["records"]
    erase = Request(local, "erase", json={"records": [record["record"]], "reason": "not ours"})
    prune = Request(local, "prune")
    for refused in (erase.send(), prune.send(before=1)):
        assert refused.status_code == 400 and "dry run first" in refused.json()["error"]
    token = erase.preview()
    assert column(local.workspace, device, "x") == [10] * 3
    assert erase.send(preview=token).json()["records"][0]["record"] == record["record"]
    assert local.workspace.query(device).is_empty()
    assert local.http.get(f"/api/v1/records/{record['record']}/raw").status_code == 410
    assert prune.send(before=2, preview=prune.preview(before=1)).status_code == 409
    assert prune.send(before=1, preview=prune.preview(before=1)).json()["before"] == 1
