import base64
import json

from decode.messages.support import from_file, live

from upriver.decode.formats import detect

RRIV = base64.b64encode(bytes.fromhex("00000000689620120789FF9C")).decode()
CHIRPSTACK = {
    "time": "2025-08-08T16:05:00.123456789+00:00",
    "deviceInfo": {"devEui": "A84041000181C0DE"},
    "data": RRIV,
    "rxInfo": [{"rssi": -110, "snr": -3.5}, {"rssi": -80}],
}
THINGS_STACK = {
    "end_device_ids": {"device_id": "well", "dev_eui": "A84041000181C0DE"},
    "received_at": "2025-08-08T16:05:00Z",
    "uplink_message": {
        "f_cnt": 7,
        "frm_payload": "AQID",
        "decoded_payload": {"soil": {"moisture": 31}, "open": True, "mode": "eco"},
        "settings": {"frequency": "868100000", "data_rate": {"lora": {"spreading_factor": 7}}},
    },
}


def test_an_rriv_payload_has_its_own_time():
    decoded = live("lorawan", [json.dumps(CHIRPSTACK)], columns=["level"])
    assert decoded.values == {
        "level": 19.29,
        "value_2": -1,
        "radio.rssi": -80,
        "radio.snr": 0,
        "radio.gateways": 2,
        "radio.frame_count": 0,
    }
    assert (decoded.times[0], decoded.times[-1]) == (
        "2025-08-08T16:04:34Z",
        "2025-08-08T16:05:00.123456789Z",
    )
    assert {row.device for row in decoded.rows} == {"a84041000181c0de"}


def test_another_payload_is_read_as_the_server_decoded_it():
    message = json.dumps(THINGS_STACK)
    assert from_file(detect(message.encode()), message).values == {
        "soil.moisture": 31,
        "open": True,
        "mode": "eco",
        "radio.frame_count": 7,
        "radio.frequency": 868.1e6,
        "radio.spreading_factor": 7,
    }
    lookalike = live(
        "lorawan", [json.dumps(CHIRPSTACK | {"time": "2027-01-01T00:00:00Z", "object": {"t": 3}})]
    )
    assert lookalike.values["t"] == 3 and "value_1" not in lookalike.values


def test_other_events_are_no_error_but_an_unread_payload_is_counted():
    events = [
        {"deviceInfo": CHIRPSTACK["deviceInfo"], "devAddr": "00189440"},
        {"deviceInfo": CHIRPSTACK["deviceInfo"], "margin": 6, "batteryLevel": 75},
        {"end_device_ids": THINGS_STACK["end_device_ids"], "join_accept": {}},
        CHIRPSTACK | {"data": "AQID"},
        {"temperature": 3},
    ]
    decoded = live("lorawan", map(json.dumps, events))
    assert ({row.position for row in decoded.rows}, list(decoded.rejects.values())) == (
        {4},
        [[4], [5]],
    )


def test_an_abp_device_is_named_by_its_ids(data):
    uplinks = (data / "faults/clients/lorawan_uplinks.jsonl").read_text().splitlines()
    for lines in (uplinks, uplinks[2:]):
        text = "\n".join(lines) + "\n"
        decoded = from_file(detect(text.encode()), text)
        assert (decoded.rows[-1].device, decoded.values["t"], decoded.rejects) == ("abp-node", 2, {})  # fmt: skip

    def device(**ids):
        decoded = live("lorawan", [json.dumps(THINGS_STACK | {"end_device_ids": ids})])
        return decoded.rows[0].device if decoded.rows else None

    farm, lake = ({"application_ids": {"application_id": name}} for name in ("farm", "lake"))
    assert device(device_id="well", **farm) == "farm.well"
    assert device(device_id="well", dev_eui="0" * 16, **lake) == "lake.well"
    assert device(device_id="well", dev_eui="A840") is device(**farm) is None
