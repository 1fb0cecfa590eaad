"""Batching changes nothing, and no damage to a message costs more than that message."""

import json
import random

from decode.messages.support import from_file, live, sentence
from hypothesis import given
from hypothesis import strategies as st

from upriver.decode.checksums import are_regular
from upriver.decode.formats import FORMATS

CUTS = st.lists(st.integers(0, 10**6), max_size=30)


@given(
    st.lists(
        st.sampled_from(
            ['m a="', '"', '",b=1 5', "m x=1 7", "\n", "\n", "\r\n", "\\", "# precision=s\n"]
        ),
        max_size=25,
    ),
    CUTS,
)
def test_line_protocol_files_in_any_pieces(parts, cuts):
    assert from_file("lineprotocol", "".join(parts), cuts) == from_file(
        "lineprotocol", "".join(parts)
    )


def test_checksums_of_a_batch():
    chance = random.Random(1)
    bodies = [
        "".join(chance.choices("GP,1.$*", [9, 9, 9, 9, 9, 1, 1], k=chance.randrange(1, 20)))
        for _ in range(500)
    ]
    good = [sentence(body) for body in bodies]
    lines = [chance.choice([line, line, line[:-1], line[1:], line[:-1] + "g", ""]) for line in good]
    expected = [
        line == whole and not {"$", "*"} & set(body)
        for line, whole, body in zip(lines, good, bodies, strict=True)
    ]
    assert are_regular([line.encode() for line in lines]) == expected


KEYS = st.sampled_from(["updates", "values", "path", "value", "source", "label", "context", "timestamp", "self", "id", "data", "deviceInfo", "devEui", "rxInfo", "rssi", "object", "end_device_ids", "uplink_message"])  # fmt: skip
TREES = st.recursive(st.none() | st.floats() | st.integers() | st.text(max_size=3), lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4), max_leaves=8)  # fmt: skip


@given(TREES, st.binary(max_size=30))
def test_any_message_in_any_format(tree, noise):
    wrapped = [
        tree,
        {"updates": [tree]},
        {"updates": [{"source": tree, "values": [{"path": "a", "value": tree}]}]},
        {"deviceInfo": {"devEui": "0" * 16}, "rxInfo": tree, "object": tree, "data": tree},
    ]
    messages = [noise, *map(json.dumps, wrapped)]
    for name in ("nmea0183", "nmea2000", "modbus", "can", "signalk", "lineprotocol", "lorawan"):
        if name in FORMATS:  # The first five belong to a feature.
            assert live(name, messages, range(5)) == live(name, messages)
