import base64
import json
import struct

import pytest
from decode.messages.support import from_file, live
from helpers import column

from upriver.decode.formats import detect
from upriver.model.errors import InputError
from upriver.model.expressions import Expression

EXAMPLE = "AQAEyOwAAgABjnA="
DBC = """VERSION ""
BU_: ECU
BO_ 291 Tank: 3 ECU
 SG_ Level : 0|8@1+ (0.5,0) [0|100] "%" ECU
 SG_ Heat : 15|16@0- (0.1,0) [0|0] "degC" ECU
BO_ 2364540158 EEC1: 8 ECU
 SG_ EngineSpeed : 24|16@1+ (0.125,0) [0|8031.875] "rpm" ECU
BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","ExtendedCAN","reserved","J1939PG";
BA_DEF_DEF_ "VFrameFormat" "StandardCAN";
BA_ "VFrameFormat" BO_ 2364540158 3;
"""
SPEED = {
    "message": "EEC1",
    "signal": "EngineSpeed",
    "path": "propulsion.main.revolutions",
    "expression": "value / 60",
}


def read(address, *words, slave=1, function=3):
    return struct.pack(f">BHHH{len(words)}H", slave, function, address, len(words), *words)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("to_uint16(1, 2)", 258), ("to_int16(0xFFFE)", -2), ("to_uint32(0xFFFF, 0xFFFF)", 2**32 - 1),
        ("to_int32(0xFFFF, 0xFFFE)", -2), ("to_float32(0xC2F7, 0)", -123.5),
        ("is_missing(to_float32(0x7FC0, 0))", 1), ("bit_and(12, 10)", 8), ("bit_or(12, 10)", 14),
        ("bit_xor(12, 10)", 6), ("bit_not(1)", 65534), ("has_bits(7, 5)", 1), ("has_bits(6, 5)", 0),
        ("is_bit_set(0x8000, 15) and not is_bit_set(0x8000, 14)", 1), ("between(2, 1, 2)", 1),
        ("copy_sign(3, -1)", -3), ("current_to_ratio(8000)", 0.25), ("pressure_to_height(8232, 840)", 1),
        ("shaft_power(-10, 5) / pi", 100), ("height_to_volume(1.25, 0.25, [0.5, 1, 2], [1, 2, 6])", 4),
        ("height_to_volume(0.4, 0, [0.5, 1], [1, 2])", 0), ("height_to_volume(9, 0, [0.5, 1], [1, 2])", 2),
        ("is_missing(height_to_volume(sqrt(-1), 0, [0, 1], [0, 2]))", 1),
    ],
)  # fmt: skip
def test_functions(text, result):
    assert Expression(text).evaluate({}, 1).tolist() == [pytest.approx(result)]


def test_a_raw_message_of_gosk():
    registers = [
        {
            "function": 4,
            "path": "fuel.used",
            "expression": "to_uint32(registers[51436], registers[51437])",
        }
    ]
    assert live("modbus", [base64.b64decode(EXAMPLE)], registers=registers).values == {
        "fuel.used": 102000
    }


def test_a_mapping_applies_to_the_reads_that_hold_its_addresses():
    registers = [
        {"path": "sum", "expression": "registers[10] + registers[11]"},
        {"path": "other", "slave": 2, "expression": "1 / registers[10]"},
        {"path": "pump", "expression": "coils[10] == 1"},
    ]
    reads = [
        read(9, 0, 1, 2),
        read(10, 5),
        read(10, 0, slave=2),
        read(10, 0xFF00, 0, function=1),
        read(10, 1, 2)[:-1],
    ]
    decoded = live("modbus", reads, registers=registers)
    assert [(row.position, row.channel, row.value) for row in decoded.rows] == [
        (1, "sum", 3),
        (3, "other", None),
        (4, "pump", True),
    ]
    assert list(decoded.rejects.values()) == [[2], [5]]


@pytest.mark.parametrize("cuts", [(), (1, 2)])
def test_a_counter_wraps(cuts):
    registers = [{"path": "rate", "expression": "deltas[0] / timedeltas[0] * 1000"}]
    decoded = live(
        "modbus", [read(0, 65530), read(0, 65535), read(0, 2)], cuts, registers=registers
    )
    assert [row.value for row in decoded.rows] == [None, 5, 3]


def test_fixing_a_register_map_decodes_its_history_again(workspace, write):
    def rule(expression):
        return {
            "kind": "decode",
            "device": "tug",
            "format": "modbus",
            "registers": [{"path": "fuel", "expression": expression}],
        }

    raw = json.dumps(
        {"collector": "CAT 3512", "timestamp": "2022-02-09T12:03:57.431272983Z", "value": EXAMPLE}
    )
    number = workspace.add_rules(rule("registers[51437]")).added[0]
    workspace.ingest(write(raw + "\n", "raw.jsonl"), "tug")
    assert column(workspace, "tug", "fuel") == [36464]
    workspace.add_rules(rule("to_uint32(registers[51436], registers[51437])") | {"id": number})
    assert column(workspace, "tug", "fuel") == [102000]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("regs[1]", "may hold only"), ("registers[70000]", "not an address"), ("value", "not an address"),
        ("3", "reads no address"), ("coils[1] + registers[1]", "mixes"), ("toUInt32(registers[1], 0)", "to_uint32"),
        ("height_to_volume(registers[1], 0, [1, 1], [1, 2])", "rising"), ("height_to_volume(registers[1])", "rising"),
    ],
)  # fmt: skip
def test_a_wrong_register_map_is_refused(workspace, expression, message):
    with pytest.raises(InputError, match=message):
        workspace.add_rules(
            {"kind": "decode", "registers": [{"path": "x", "expression": expression}]}
        )


def test_without_a_signal_map_every_signal_is_a_channel():
    frames = [
        '{"id":291,"data":"64ff9c"}',
        '{"id":291,"data":"ff0001"}',
        '{"id":291,"data":"64ff9c","extended":true}',
        '{"id":291,"data":"64"}',
        "can0 123#R",
    ]
    decoded = live("can", frames, dbc=DBC)
    assert [(row.channel, row.value) for row in decoded.rows] == [
        ("Tank.Level", 50),
        ("Tank.Heat", -10),
        ("Tank.Heat", 0.1),
    ]
    assert list(decoded.rejects.values()) == [[2], [3], [4], [5]]
    assert decoded.rejects["a request for Tank, which holds no data"] == [5]


@pytest.mark.parametrize(
    "line",
    [
        "(1700000000.250000) can0 18F00401#000000E02E000000",
        " (1700000000.250000)  can0  18F00401   [8]  00 00 00 E0 2E 00 00 00",
    ],
)
def test_j1939_matches_whatever_the_priority_and_sender(line):
    assert detect(line.encode()) == "can"
    decoded = from_file("can", line, dbc=DBC, signals=[SPEED])
    assert (decoded.values, decoded.rows[0].source, decoded.times) == (
        {SPEED["path"]: 25},
        "1",
        ["2023-11-14T22:13:20.250Z"],
    )


def test_nmea_2000_from_a_live_bus():
    frames = ["200effffffffffff", "2101210a014f3801", "2200ffffffffffff"]
    messages = [json.dumps({"id": 0x19F51373, "data": data, "extended": True}) for data in frames]
    decoded = live("nmea2000", messages, cuts=(1, 2))
    assert (decoded.values, decoded.rows[0].source) == (
        {"navigation.log": 17441025, "navigation.trip.log": 79951},
        "115",
    )
    assert not live("nmea2000", [messages[0], messages[2]]).rows


def test_a_rule_keeps_the_text_of_its_dbc_file(workspace, write):
    def rules(signal, file="engine.dbc"):
        entry = f'{{ message = "EEC1", signal = "{signal}", path = "rpm" }}'
        return write(
            f'[[rule]]\nkind = "decode"\ndbc_file = "{file}"\nsignals = [{entry}]\n',
            "rules/can.toml",
        )

    dbc, log = (
        write(DBC, "rules/engine.dbc"),
        write("(1700000000.25) can0 0CF004FE#000000E02E000000\n", "can.log"),
    )
    with pytest.raises(InputError, match="dbc_file"):
        workspace.ingest(log, "tug")
    with pytest.raises(InputError, match=r"line 3: .*nearest is 'EEC1.EngineSpeed'"):
        workspace.add_rules(rules("EngineSped"))
    with pytest.raises(InputError, match="cannot read"):
        workspace.add_rules(rules("EngineSpeed", "none.dbc"))
    workspace.add_rules(rules("EngineSpeed"))
    dbc.unlink()
    assert column(workspace, "tug", "rpm") == [1500]
    assert not workspace.add_rules(write(workspace.export_rules(), "exported.toml")).added
