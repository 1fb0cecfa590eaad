import pytest
from collecting import collector

GROUP = {"slave": 1, "function": 3, "address": 0, "count": 1}


@pytest.mark.parametrize(
    ("url", "keys", "complaint"),
    [
        ("can://", {}, "url.*needs a channel"),
        ("can://can0", {"interface": "soketcan"}, "`interface`.*nearest is 'socketcan'"),
        ("modbus+tcp://localhost", {"groups": []}, "groups.*at least 1"),
        ("modbus+tcp://localhost", {"groups": [GROUP | {"count": 126}]}, "`count`.*at most 125"),
        (
            "modbus+tcp://localhost",
            {"groups": [GROUP | {"function": 1, "count": 2001}]},
            "`count`.*at most 2000",
        ),
        ("modbus+tcp://localhost", {"groups": [GROUP | {"function": 6}]}, "function.*1, 2, 3 or 4"),
        (
            "modbus+tcp://localhost",
            {"groups": [GROUP | {"address": 65535, "count": 2}]},
            "`address`",
        ),
        (
            "modbus+tcp://localhost",
            {"groups": [GROUP | {"interval": 0}]},
            "interval.*greater than 0",
        ),
        ("modbus+rtu:///dev/ttyS0", {"groups": [GROUP | {"slave": 0}]}, "`slave` is from 1 to 247"),
    ],
)
def test_a_wrong_setting_is_named(url, keys, complaint):
    with pytest.raises(ValueError, match=f"(?s){complaint}"):
        collector(url, **keys)
