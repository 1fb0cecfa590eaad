import json

import pytest
from decode.messages.support import from_file, live

from upriver.decode.formats import detect

VESSEL = "vessels.urn:mrn:imo:mmsi:234567890"


def delta(values, context=VESSEL, **update):
    entries = [{"path": path, "value": value, "uuid": "05a2ce62"} for path, value in values.items()]
    return json.dumps({"context": context, "updates": [update | {"values": entries}]})


@pytest.mark.parametrize(
    ("update", "source"),
    [
        (
            {"source": {"label": "CAT 3512", "type": "MODBUS", "src": "tcp://127.0.0.1:5020"}},
            "CAT 3512",
        ),
        (
            {"source": {"label": "CAT 3512", "type": "modbus", "uuid": "1", "transferUuid": "2"}},
            "CAT 3512",
        ),
        ({"source": {"label": "n2k", "src": "115"}}, "n2k.115"),
        ({"source": {"label": "gps", "talker": "GP"}, "$source": "gps.GP"}, "gps.GP"),
    ],
)
def test_a_delta_in_each_dialect(update, source):
    message = delta(
        {"propulsion.0.boostPressure": 45500}, timestamp="2010-01-07T07:18:44Z", **update
    )
    for decoded in (live("signalk", [message]), from_file(detect(message.encode()), message)):
        assert [row[2:] for row in decoded.rows] == [
            (VESSEL, "propulsion.0.boostPressure", source, 45500)
        ]
        assert decoded.times == ["2010-01-07T07:18:44Z"]


def test_values_of_every_type():
    values = {"a": None, "b": True, "c": {"latitude": 1.5}, "d": [1], "e": "text"}
    root = {"": {"name": "Aava", "communication": {"callsignVhf": "OJ1"}}}
    decoded = live(
        "signalk", [delta(values | root | {"f": float("nan"), "g": "\ud800", "h": 10**400})]
    )
    assert decoded.values == values | {
        "name": "Aava",
        "communication.callsignVhf": "OJ1",
        "f": None,
        "g": "?",
        "h": None,
    }
    assert set(decoded.times) == {"2024-05-01T12:00:00Z"}


def test_the_hello_names_the_own_vessel():
    hello = json.dumps({"name": "server", "self": VESSEL, "roles": ["master"]})
    decoded = live(
        "signalk",
        [
            hello,
            delta({"a": 1}),
            f"[{delta({'a': 1}, 'vessels.self')},{delta({'a': 1}, 'atons.x')}]",
        ],
        cuts=[1],
    )
    assert ([row.device for row in decoded.rows], decoded.rejects) == (["", "", "atons.x"], {})


@pytest.mark.parametrize(
    "bad",
    [
        "{",
        "7",
        '{"updates":3}',
        delta({"a": 1}, timestamp="soon"),
        delta({"": 1}),
        '{"a":' * 5000,
        delta({"a": json.loads("[" * 200 + "]" * 200)}),
    ],
    ids=range(7),
)
def test_a_bad_delta_costs_only_itself(bad):
    decoded = live("signalk", [bad, delta({"a": 1})])
    assert ([row.position for row in decoded.rows], list(decoded.rejects.values())) == ([2], [[1]])
