"""LoRaWAN webhooks, with envelopes modelled on the servers' documentation."""

import base64
import json
import struct

import pytest
from serving import values

TIME = "2025-06-15T15:06:40Z"


def chirpstack(eui, counter, **more):
    uplink = {"fCnt": counter, "object": {"t": counter}, "rxInfo": [{"rssi": -80, "snr": 5}]}
    return {"deduplicationId": f"id-{counter}", "deviceInfo": {"devEui": eui}} | uplink | more


def things_stack(eui, second, **uplink):
    time = f"2025-06-15T15:07:{second:02}Z"
    return {"end_device_ids": {"dev_eui": eui}, "received_at": time, "uplink_message": uplink}


def post(site, server, *events):
    for event in events:
        assert site.http.post(f"/ingest/{server}", json=event).status_code == 204


def test_chirpstack_repeats_count_once_even_without_a_time(local):
    eui = "00000000000000a1"
    post(
        local,
        "chirpstack?event=up",
        chirpstack(eui, 1),
        chirpstack(eui, 1, dr=5),
        chirpstack(eui, 2),
    )
    assert values(local.workspace, eui, "t") == [1, 2]
    assert values(local.workspace, eui, "radio.rssi") == [-80, -80]


def test_things_stack_repeats_count_once_but_a_restarted_counter_counts(local):
    eui = "00000000000000A2"
    sessions = [{"session_key_id": "one"}] * 2 + [{"session_key_id": "two"}, {}, {}]
    for second, session in enumerate(sessions):
        post(local, "things-stack", things_stack(eui, second, decoded_payload={"t": 7}, **session))
    assert [time.second for time in values(local.workspace, eui.lower(), "t", "time")] == [
        0,
        2,
        3,
        4,
    ]


def test_an_rriv_payload_is_decoded_and_its_session_key_is_not_kept(local):
    eui, payload = "00000000000000a3", base64.b64encode(struct.pack(">qh", 1_750_000_000, 1234))
    event = things_stack(eui, 0, frm_payload=payload.decode(), app_s_key={"key": "C0FFEE"})
    post(local, "things-stack", event)
    [trace] = local.workspace.trace(eui, "value_1", TIME)
    event["uplink_message"]["app_s_key"] = None
    assert json.loads(local.workspace.raw(trace.deliveries[0].record)) == event
    assert values(local.workspace, eui, "value_1") == [12.34]


@pytest.mark.parametrize(
    ("server", "event"),
    [
        (
            "chirpstack?event=join",
            {"deduplicationId": "j", "deviceInfo": {"devEui": "00000000000000a4"}, "devAddr": "01"},
        ),
        (
            "chirpstack?event=status",
            {"deduplicationId": "j", "deviceInfo": {"devEui": "00000000000000a4"}, "margin": 6},
        ),
        ("things-stack", {"end_device_ids": {"dev_eui": "00000000000000A4"}, "join_accept": {}}),
    ],
)
def test_other_events_are_kept_and_give_no_readings(local, server, event):
    before = local.workspace.status().commit
    post(local, server, event)
    assert local.workspace.status().commit == before + 1
    assert "00000000000000a4" not in local.workspace.series()["device"]


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"\x0a\x24proto", 400), (b"[]", 400), (b"", 400), (b"[" * 10**5, 400), (b" " * 2**21, 413)],
    ids=range(5),
)
def test_what_is_not_an_event_is_refused(local, body, status):
    assert local.http.post("/ingest/chirpstack", content=body).status_code == status
