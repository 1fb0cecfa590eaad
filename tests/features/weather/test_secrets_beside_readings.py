"""Removing a station's password never takes a reading with it."""

import gzip
import io
import json
import random
from datetime import datetime
from urllib.parse import quote

import openpyxl
import polars as pl
import pytest

import upriver
from upriver.decode.secrets import Cleaner

TIMES = [f"2024-06-01 0{hour}:00:00" for hour in range(6)]
TEMPERATURES = [20.5 + hour for hour in range(6)]
ROWS = list(zip(TIMES, TEMPERATURES, strict=True))
HALVES = ("Zq7Hunter", "Wk9Falcon")
NOTES = [
    "/up?dateutc=now&PASSWORD={}",
    "updateweatherstation mac={}",
    "PASSKEY={}&dateutc=now",
    "ID=K&PASSWORD={}&dateutc=now",
]


def table(rows, dice):
    separator, quotes = dice.choice(",;\t"), dice.choice(["", '"'])
    return "".join(separator.join(f"{quotes}{c}{quotes}" for c in row) + "\n" for row in rows)


def form_in_a_cell(secret, dice):
    note, at = dice.choice(NOTES).format(secret), dice.randrange(6)
    rows = [[t, note if n == at else "ok", v, "R&D"] for n, (t, v) in enumerate(ROWS)]
    return table([["time", "note", "tempf", "site"], *rows], dice)


def column(secret, dice):
    rows = [["dateutc", "tempf"], *map(list, ROWS)]
    name, at = dice.choice(["PASSKEY", "PASSWORD", "passkey"]), dice.randrange(3)
    for number, row in enumerate(rows):
        row.insert(at, secret if number else name)
    return table(rows, dice)


def json_lines(secret, dice):
    held = dice.choice(
        [
            {"PASSKEY": secret},
            {"PASSWORD": [secret]},
            {"url": dice.choice(NOTES).format(secret)},
            {"body": json.dumps({"PASSKEY": secret})},
        ]
    )
    rows = [{"dateutc": time, "tempf": value} for time, value in ROWS]
    for index in dice.sample(range(6), 2):
        rows[index] = held | rows[index]
    return "".join(json.dumps(row) + "\n" for row in rows)


def forms(secret, dice):
    lines = []
    for time, value in ROWS:
        fields = [f"dateutc={quote(time)}", f"tempf={value}"]
        fields.insert(dice.randrange(3), f"PASSWORD={secret}")
        lines.append("&".join(fields) + "\n")
    return "".join(lines)


def encoded_in_a_cell(secret, dice):
    note = "/fwd?u=" + quote(f"w.php?ID=K&PASSWORD={quote(secret)}&dateutc=now", safe="")
    return table([["time", "note", "tempf"], *([t, note, v] for t, v in ROWS)], dice)


def outcome(folder, content):
    """Returns a file's readings and warnings, or None if it is refused, and all that is stored."""
    folder.mkdir()
    (folder / "file").write_bytes(content)
    with upriver.init(folder / "w") as workspace:
        try:
            result = workspace.ingest(folder / "file", "d", timezone="UTC")
        except upriver.InputError as error:
            if "station passwords" in str(error):
                assert workspace.commit_number() == 0
                return None, [], b""
            return [], error.result.warnings, workspace.raw(1)
        readings = workspace.query("d").select("channel", "time", "value", pl.col("^text$")).rows()
        return readings, result.warnings, workspace.raw(1)


@pytest.mark.parametrize("make", [form_in_a_cell, column, json_lines, forms, encoded_in_a_cell])
@pytest.mark.parametrize("seed", range(12))
def test_the_secret_goes_and_the_readings_stay_or_the_file_is_refused(tmp_path, make, seed):
    dice = random.Random(f"{make.__name__} {seed}")
    joint = dice.choice(["", ",", ",", ";", " ", "=", "%26", "|"])
    encoding, pack = dice.choice(["utf_8", "utf_8_sig", "utf_16"]), dice.choice([bytes, gzip.compress])  # fmt: skip
    text, harmless = (make(word, random.Random(seed)) for word in (joint.join(HALVES), "word"))
    readings, warnings, raw = outcome(tmp_path / "secret", pack(text.encode(encoding)))
    if readings is None:
        assert joint in (",", ";") and make in (form_in_a_cell, column) and '"' not in text
        return
    assert not any(half in raw.decode(encoding) + str(readings) for half in HALVES)
    assert any("passwords were removed" in warning for warning in warnings)
    assert readings == outcome(tmp_path / "harmless", harmless.encode(encoding))[0]
    if (make, encoding) != (forms, "utf_16"):  # Forms are not decoded from UTF-16.
        assert [row[2] for row in readings if row[0] == "tempf"] == TEMPERATURES


@pytest.mark.parametrize(
    "text",
    [
        "time,note,t\n2024-06-01 00:00,/up?dateutc=now&PASSWORD=a,b,21.5\n",
        "2024-06-01 00:00,/up?dateutc=now&PASSWORD=a,21.5,60\n",
        "PASSKEY,dateutc,t\na,b,2024-06-01 00:00,21.5\n",
    ],
)
def test_a_secret_with_no_clear_end_is_refused(tmp_path, text):
    assert outcome(tmp_path / "a", text.encode())[0] is None


@pytest.mark.parametrize("compression", ["uncompressed", "snappy", "zstd"])
@pytest.mark.parametrize("cell", [{"req": "ID=K&dateutc=now&PASSKEY=AB0"}, {"PASSKEY": "AB0"}])
def test_a_parquet_file_is_refused_or_kept_whole(tmp_path, compression, cell):
    def parquet(cell):
        rows = [{"time": datetime.fromisoformat(t), "tempf": v} | cell for t, v in ROWS]
        pl.DataFrame(rows).write_parquet(buffer := io.BytesIO(), compression=compression)
        return buffer.getvalue()

    assert outcome(tmp_path / "a", parquet(cell))[0] is None
    harmless = parquet({"note": "changed the password"})
    assert outcome(tmp_path / "b", harmless)[1:] == ([], harmless)


@pytest.mark.parametrize("encoding", ["utf_8", "utf_16"])
@pytest.mark.parametrize(
    "text",
    [
        "time,note,t\r\n2024-06-01 00:00,new PASSKEY and password,1\r\n",
        "dateutc,mac,t\n2024-06-01 00:00,aa:bb,1\n",
        '{"time": "2024-06-01T00:00Z", "password": "changed", "t": 1}\n',
    ],
)
def test_a_file_without_secrets_keeps_every_byte(tmp_path, text, encoding):
    assert outcome(tmp_path / "a", text.encode(encoding))[1:] == ([], text.encode(encoding))


def test_passwords_cannot_name_devices(workspace, write):
    path = write("PASSKEY,dateutc,t\nAB,2024-06-01 00:00,1\nCD,2024-06-01 00:00,2\n")
    with pytest.raises(upriver.InputError, match="cannot name devices"):
        workspace.ingest(path, "d", timezone="UTC", device_column="PASSKEY")


@pytest.mark.parametrize("format", ["undecoded", "modbus", "wunderground"])
@pytest.mark.parametrize("start", [b"\x08\x01\x12\x1c", b"\x82\xa3req\xbc"])
def test_a_live_binary_message_is_kept_whole(format, start):
    message, cleaner = start + b"ID=K&dateutc=now&PASSKEY=AB0\xa1t5", Cleaner(format, is_live=True)
    assert cleaner.clean_messages([message]) == [message]
    assert cleaner.may_have_left_secrets


def test_a_live_table_keeps_its_readings():
    cleaner = Cleaner("csv", is_live=True)
    cleaner.clean_messages([b"dateutc,PASSKEY,note,t"])
    row = b"2024-06-01 00:00,%b,/up?dateutc=now&PASSWORD=%b,21.5"
    assert cleaner.clean_messages([row % (b"AB", b"S")]) == [row % (b"xx", b"x")]


@pytest.mark.parametrize(
    "text",
    [
        'time,note,t\n2024-06-01 00:00,"{""u"":""/up?PASSWORD=%s"",""a"":1}",2\n',
        '"TOA5","s","CR6","1","o","p","1","t"\n"TIMESTAMP","RECORD","PASSKEY","T"\n'
        '"TS","RN","","C"\n"","","Smp","Smp"\n"2024-06-01 00:00:00",1,"%s",2.5\n',
    ],
)
def test_only_the_secret_changes(tmp_path, text):
    assert outcome(tmp_path / "a", (text % "hush").encode())[2] == (text % "xxxxxxxx").encode()


@pytest.mark.parametrize("name", ["PASSKEY", "PASSWORD"])
def test_a_workbook_with_a_column_of_secrets_is_refused(tmp_path, name):
    book = openpyxl.Workbook()
    book.active.append(["dateutc", name, "tempf"])
    book.active.append([TIMES[0], "hush", 50])
    book.save(buffer := io.BytesIO())
    assert outcome(tmp_path / "a", buffer.getvalue())[0] is None
