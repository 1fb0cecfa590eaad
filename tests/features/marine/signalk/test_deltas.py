"""Rows as JSON text."""

import json

import numpy as np

from upriver.engine.feed import Fresh
from upriver.features.marine.deltas import deltas, entries_of, json_values
from upriver.features.marine.nng.mapped import mapped_messages
from upriver.model.notes import Note, number_of
from upriver.model.readings import JSON_MARK, Track
from upriver.model.records import Stream
from upriver.model.rows import Rows
from upriver.model.times import parse_time

BOAT = "vessels.urn:mrn:imo:mmsi:234567890"
UUID = "05a2ce62-6c52-4ce9-bb4f-07bb47cfa348"
ENGINE = Stream(1, BOAT, "CAT 3512", True, "tcp://127.0.0.1:5020", "modbus", None, 0, 0)
TIME = "2010-01-07T07:18:44Z"


def fresh(path, record=1, **columns):
    rows = Rows.of(np.array([parse_time(TIME)]), record=record, **columns)
    return Fresh(Track(BOAT, path), rows, ENGINE, [UUID])


def test_the_values_of_one_record_are_one_mapped_message():
    found = [
        fresh("propulsion.0.revolutions", value=16.341667),
        fresh("propulsion.0.revolutions", record=2, value=17.0),
        fresh("propulsion.0.boostPressure", value=45500.0),
    ]
    values = [
        {"path": "propulsion.0.revolutions", "value": 16.341667, "uuid": UUID},
        {"path": "propulsion.0.boostPressure", "value": 45500, "uuid": UUID},
    ]
    source = {"label": "CAT 3512", "type": "MODBUS", "src": "tcp://127.0.0.1:5020", "uuid": UUID}
    expected = {
        "context": BOAT,
        "origin": BOAT,
        "updates": [{"source": source, "timestamp": TIME, "values": values}],
    }
    first, _ = mapped_messages(found)
    assert first == json.dumps(expected, separators=(",", ":"))


def test_a_value_that_gosk_cannot_read_takes_no_other_with_it():
    texts = {"name": "Aal", "communication.callsignVhf": "PD1", "on": JSON_MARK + "true", "position": JSON_MARK + '{"latitude":1}', "current": JSON_MARK + '{"drift":1}'}  # fmt: skip
    messages = mapped_messages(fresh(path, text=text) for path, text in texts.items())
    assert [[(v["path"], v["value"]) for v in json.loads(m)["updates"][0]["values"]] for m in messages] == [
        [("", {"name": "Aal"}), ("communication.callsignVhf", "PD1"), ("position", {"latitude": 1})],
        [("current", {"drift": 1})],
        [("on", True)],
    ]  # fmt: skip


def test_failed_and_missing_values_are_null_and_text_stays_text():
    nan, tricky = np.nan, '"},{"path":"x\n'
    rows = Rows.of(
        np.arange(8),
        value=np.array([1e22, 2.5, nan, np.inf, nan, nan, nan, nan]),
        text=np.array([None] * 4 + [tricky, "", JSON_MARK + "[1]", JSON_MARK + "[2]"], object),
        flag=np.array([3, 4, 9, 2, 2, 2, 1, 4], np.int8),
    )
    expected = [1e22, None, None, None, tricky, "", [1], None]
    assert [json.loads(value) for value in json_values(rows)] == expected


def test_a_limit_is_null_and_another_qualified_value_is_not():
    notes = [number_of(Note(qualifiers=frozenset([word]))) for word in ("<", "censored", "ICE")]
    rows = Rows.of(np.arange(3), value=np.ones(3), note=np.array(notes, np.int32))
    assert json_values(rows) == ["null", "null", "1"]


def test_a_call_sign_is_merged_into_the_root_and_the_source_is_cleaned():
    [text] = deltas([entries_of(fresh("communication.callsignVhf", text="PD1"))])
    [update] = json.loads(text)["updates"]
    assert update["$source"] == "CAT_3512"
    value = {"communication": {"callsignVhf": "PD1"}}
    assert update["values"] == [{"path": "", "value": value, "uuid": UUID}]
