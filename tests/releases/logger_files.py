"""Invented files of each format. A fixture holds their beginnings, and tests bring the rest."""

import base64
import json
import struct
from functools import reduce
from operator import xor
from typing import NamedTuple

CUT = b"<cut>"
NEW_YORK = {"timezone": "America/New_York"}
UTC = {"timezone": "UTC"}


class Growing(NamedTuple):
    """A file's bytes, with CUT where the release stopped reading, and the options of `ingest`."""

    marked: bytes
    options: dict | None = None

    @property
    def beginning(self):
        return self.marked.partition(CUT)[0]

    @property
    def whole(self):
        return self.marked.replace(CUT, b"")


def checked(text, start="$", end="\r\n"):
    """An NMEA sentence or tag block, with its checksum."""
    return f"{start}{text}*{reduce(xor, text.encode()):02X}{end}".encode()


def cut_at(place, data):
    return data[:place] + CUT + data[place:]


def _campbell(kind, *rows):
    first = [kind, "Pond", "CR6", "12", "OS", "P", "1", "T"]
    return "".join('"' + '","'.join(row) + '"\r\n' for row in (first, *rows)).encode()


def _toa5(*names):
    count = len(names)
    return _campbell("TOA5", ["TIMESTAMP", *names], ["TS", *["m"] * count], ["", *["Smp"] * count])


def _lines(*documents):
    return b"".join(json.dumps(each).encode() + b"\n" for each in documents)


def fix(second):
    return checked(
        f"GPRMC,1200{second:02},A,5812.{second:02},N,01106.00,E,5.8,224.4,010524,1.0,W,A"
    )


def _ais_fragments():
    from pyais.encode import encode_dict

    ship = {"type": 5, "mmsi": 211000001, "shipname": "PUFFIN", "destination": "LERWICK"}
    return [
        checked(f"AIVDM,2,{part},1,A,{','.join(sentence.partition('*')[0].split(',')[5:])}", "!")
        for part, sentence in enumerate(encode_dict(ship), 1)
    ]


def _nmea0183():
    """At the cut, an AIS message, a tag group, a GSV series and a SeaTalk position are half there."""
    first, second = _ais_fragments()
    return b"".join(
        [
            fix(0),
            checked("SDDPT,7.1,0.5"),
            b"$SDDPT,9.9,0.5*00\r\n",
            fix(1),
            checked("GPGSV,2,1,05,01,40,083,46,02,17,308,41,12,07,344,39,14,22,228,45"),
            checked("STALK,50,02,3A,B0,04"),
            checked("g:1-2-7,c:1714564802", "\\", "\\") + first,
            cut_at(9, checked("SDDPT,7.25,0.5")),
            checked("g:2-2-7", "\\", "\\") + second,
            checked("GPGSV,2,2,05,15,10,100,30"),
            checked("STALK,51,02,0B,58,82"),
            fix(3),
        ]
    )


def _fast_packet():
    """PGN 128275, a log of 123,456 m and a trip of 789 m, in three frames."""
    data = struct.pack("<HIII", 19844, 0, 123456, 789)
    frames = [b"\x20\x0e" + data[:6], b"\x21" + data[6:13], b"\x22" + data[13:] + b"\xff" * 6]
    lines = [f"(1714564800.{n}) can0 19F51301#{f.hex()}\n".encode() for n, f in enumerate(frames)]
    depth = b"(1714564799.0) can0 0DF50B01#00BC0200000000FF\n"
    return depth + lines[0] + cut_at(20, lines[1]) + lines[2]


def _modbus(second, word):
    value = base64.b64encode(struct.pack(">BHHHH", 1, 3, 0, 1, word)).decode()
    return {"timestamp": f"2024-05-01T12:00:{second:02}Z", "value": value}


def _delta(second, depth):
    values = [{"path": "environment.depth.belowKeel", "value": depth}]
    update = {"$source": "sounder", "timestamp": f"2024-05-01T12:00:{second:02}Z", "values": values}
    return {"context": "vessels.urn:mrn:imo:mmsi:211000002", "updates": [update]}


def uplink(count, eui="00000000000000a1"):
    return {
        "deduplicationId": f"uplink-{count}",
        "time": f"2024-05-01T12:00:{count:02}Z",
        "deviceInfo": {"devEui": eui},
        "fCnt": count,
        "object": {"moisture": count},
        "rxInfo": [{"rssi": -80, "snr": 1}],
    }


def _awsx(minute):
    fields = "0001,10,4,560,0,7,29,0,140,1,0,12.0,9.0,12.0,102.0,0.0,0.0,200,12.0,100.0,100.0,100.0,B,13.0,"
    return checked(f"DPTAW,2024/05/01,12:{minute:02},Mast,{fields}")


def _forms(start):
    return b"".join(
        f"{start}&dateutc=2024-05-01+12%3A0{n}%3A00&tempf=7{'<cut>' * (n == 2)}{n}.5\n".encode()
        for n in range(4)
    )


def _tob1():
    header = _campbell("TOB1", ["SECONDS", "NANOSECONDS", "level"], ["", "", "m"], ["", "", "Smp"], ["ULONG", "ULONG", "IEEE4"])  # fmt: skip
    return header + cut_at(
        30, b"".join(struct.pack("<IIf", 10**9 + n, 0, n + 0.5) for n in range(4))
    )


GROWING = {
    # The cut is in the second pass of the hour that is repeated.
    "toa5": Growing(
        _toa5("level")
        + b'"2024-11-03 00:50:00",1\r\n"2024-11-03 01:10:00",2\r\n"2024-11-03 01:50:00",3\r\n'
        + b'"2024-11-03 01:10:00",4\r\n"2024-11-03 01:30:00",5<cut>.5\r\n"2024-11-03 02:10:00",6\r\n',
        NEW_YORK,
    ),
    "new_header": Growing(
        _toa5("a", "b")
        + b'"2024-01-01 00:00:00",1,10\r\n'
        + _toa5("b", "a")
        + b'"2024-01-01 00:01:00",20,2\r\n"2024-01-01 00:02:00",3<cut>0,3\r\n',
        UTC,
    ),
    "tob1": Growing(_tob1(), UTC),
    "csv": Growing(b"time,x\n2024-01-01T00:00Z,1\nnever,0\n2024-01-01T00:01Z,2<cut>5\n2024-01-01T00:02Z,3\n"),
    "utf_16": Growing(cut_at(151, "Datum;T [°C]\n13.01.2024 10:00;1,5\n13.01.2024 11:00;2,5\n13.01.2024 12:00;3,5\n".encode("utf_16")), UTC),
    "undated": Growing(b"time,x\n23:58:00,1\n23:59:00,2\n00:01:00,3\n00:0<cut>2:00,4\n", UTC | {"start": "2024-01-01"}),
    "headless": Growing(b"2024-01-01T00:00Z,1,2\n2024-01-01T00:01Z,3,<cut>4\n", {"columns": ["time", "a", "b"]}),
    "long": Growing(b"epoch,station,channel,value,unit\n1714564800,north,t,1,K\n1714564800,south,t,2,K\n1714564860,north,t,3<cut>3,K\n", {"device_column": "station"}),
    "array": Growing(b"115,2024,60,2340,1.5\n115,2024,60,2350,2.5\n115,2024,60,24<cut>00,3.5\n", UTC | {"arrays": {"115": ["year", "day", "hhmm", "level"]}}),
    "hobo": Growing('"Plot Title: Pond"\n"#","Date Time, GMT-05:00","Temp, °C (LGR S/N: 12, SEN S/N: 12)"\n1,01/13/24 10:00:00 AM,1.5\n2,01/13/24 11:00:00 AM,2.<cut>5\n3,01/13/24 12:00:00 PM,3.5\n'.encode()),
    "exo": Growing(b"KOR Export File\n,,,SENSOR SERIAL NUMBER:,20A1,20A2\nDate (MM/DD/YYYY),Time (HH:mm:ss),Time (Fract. Sec),Site Name,Temp C,Temp C\n1/13/2024,10:00:00,0,Pond,1.5,1.6\n1/13/2024,10:15:00,0,Pond,2<cut>.5,2.6\n", UTC | {"format": "exo"}),
    "minidot": Growing(b"7450-000001\nOS REV: 2.35 Sensor Cal: 1\nTime (sec),  BV (Volts),  T (deg C),  DO (mg/l),  Q ()\n1714564800,3.5,10.5,9.1,0.9\n1714565400,3.5,10.6,9<cut>.2,0.9\n", {"format": "minidot"}),
    "cnv": Growing(b"* Sea-Bird SBE37\n# name 0 = tv290C: T [ITS-90, deg C]\n# name 1 = timeS: Time\n# start_time = Jun 13 2024 23:00:00 [header]\n*END*\n 1.5 0\n 2.5 10\n 3.<cut>5 20\n", UTC),
    "rriv": Growing(b"type,site,logger,deployment,deployed_at,uuid,time.s,time.h,battery.V,t\nraw,a,b,c,1714564000,00AB,1714564800.5,2024-05-01 12:00:00,3.7,1.5\nsummary,a,b,c,1714564000,00AB,1714564860.50,2024-05-01 12:01:00,3.7,2<cut>.5\n"),
    "jsonl": Growing(b'{"time":"2024-01-01T00:00Z","a":1,"b":{"c":"on"}}\n{"time":"2024-01-01T00:01Z","a":2}\n{"time":"2024-01-01T00:02Z",<cut>"a":3}\n'),
    "nmea0183": Growing(_nmea0183()),
    "nmea2000": Growing(_fast_packet()),
    "can": Growing(b"(1714564800.5) can0 123#0A0B0C\n(1714564801.5) can0 123#14<cut>0B0C\n", {"format": "can"}),
    "modbus": Growing(_lines(_modbus(0, 65530), _modbus(1, 65534)) + cut_at(9, _lines(_modbus(2, 3))), {"format": "modbus"}),
    "signalk": Growing(_lines({"name": "boat", "version": "1.0.0", "roles": ["master"], "self": "vessels.urn:mrn:imo:mmsi:211000002"}, _delta(0, 4)) + cut_at(30, _lines(_delta(1, 5))), {"format": "signalk"}),
    "lorawan": Growing(_lines(uplink(1)) + cut_at(30, _lines(uplink(2)))),
    # The cut is in a text that spans three lines.
    "lineprotocol": Growing(b'# precision=s\nsoil x=1 1714564800\nsoil note="one\ntwo\nth<cut>ree" 1714564801\nsoil x=2 1714564802\n', {"format": "lineprotocol"}),
    "awsx": Growing(_awsx(0) + cut_at(40, _awsx(1)), UTC),
    "ecowitt": Growing(_forms("stationtype=GW1000"), {"format": "ecowitt"}),
    "wunderground": Growing(_forms("ID=garden&action=updateraw"), {"format": "wunderground"}),
}  # fmt: skip

# Formats that are read whole.
DOCUMENTS = {
    "xle": b"<Body_xle><Ch1_data_header><Identification>L</Identification><Unit>m</Unit></Ch1_data_header><Data><Log><Date>2024/01/13</Date><Time>10:00:00</Time><ms>0</ms><ch1>1.5</ch1></Log></Data></Body_xle>",
    "json": b'{"feeds":[{"time":"2024-01-01T00:00:00Z","a":1},{"time":"2024-01-01T00:01:00Z","a":2}]}',
    "html": b"<html><table><tr><th>time<th>t<tr><td>2024-01-13 10:00<td>1.5<tr><td>2024-01-13 11:00<td>2.5</table>",
}

# Files that give no readings until the options answer a question.
QUESTIONS = {
    "no_zone": (b"time,x\n2024-01-01 00:00,1\n2024-01-01 00:01,2\n", {"timezone": "UTC-05:00"}),
    "two_date_orders": (b"time (UTC),x\n01/02/2024 00:00,1\n01/02/2024 00:01,2\n", {"date_order": "dmy"}),
    "no_header": (b"2024-01-01T00:00Z,1\n2024-01-01T00:01Z,2\n", {"columns": ["time", "x"]}),
    "no_date": (b"time (UTC),x\n10:00:00,1\n10:01:00,2\n", {"start": "2024-01-01"}),
    "skipped_hour": (b"time,x\n2024-03-10 01:30,1\n2024-03-10 02:30,2\n", {"timezone": "UTC-05:00"}),
}  # fmt: skip

# The rules without which two of the growing files give nothing.
MAPS = [
    {
        "kind": "decode",
        "device": "can",
        "dbc": 'VERSION ""\nBU_: E\nBO_ 291 Tank: 3 E\n SG_ Level : 0|8@1+ (0.5,0) [0|100] "%" E\n',
        "signals": [{"message": "Tank", "signal": "Level", "path": "tanks.fuel.0.currentLevel", "expression": "value / 100"}],
    },
    {
        "kind": "decode",
        "device": "modbus",
        "registers": [{"function": 3, "path": "pulses", "expression": "deltas[0]", "unit": "count"}],
    },
]  # fmt: skip
