"""Every format, in the order in which they are asked whether a file is theirs."""

from upriver.decode.campbell import MixedArrays, Toa5
from upriver.decode.decoder import Decoder
from upriver.decode.exo import Exo
from upriver.decode.hazard_files import AshFall, FloodReply, HazardFile, ShakeMap
from upriver.decode.hobo import Hobo
from upriver.decode.lineprotocol import LineProtocol
from upriver.decode.lorawan import LoRaWan
from upriver.decode.marine.can import Can
from upriver.decode.marine.modbus import Modbus
from upriver.decode.marine.nmea0183 import Nmea0183
from upriver.decode.marine.nmea2000 import Nmea2000
from upriver.decode.marine.signalk import SignalK
from upriver.decode.minidot import MiniDot
from upriver.decode.named_columns import JsonLines, Parquet
from upriver.decode.relay import Relay, Undecoded
from upriver.decode.rriv import Rriv
from upriver.decode.solinst import Solinst
from upriver.decode.table.text import TextTable
from upriver.decode.table_rows import TableRows
from upriver.decode.tob1 import Tob1
from upriver.decode.weewx import Weewx
from upriver.decode.xlsx import Workbook
from upriver.model.errors import InputError, nearest

FORMATS: dict[str, type[Decoder]] = {
    "tob1": Tob1,
    "parquet": Parquet,
    "weewx": Weewx,
    "sql": TableRows,
    "xlsx": Workbook,
    "xle": Solinst,
    "shakemap": ShakeMap,
    "shakemap-corrected": HazardFile,
    "ash": AshFall,
    "nmea0183": Nmea0183,
    "nmea2000": Nmea2000,
    "can": Can,
    "modbus": Modbus,
    "signalk": SignalK,
    "lorawan": LoRaWan,
    "lineprotocol": LineProtocol,
    "relay": Relay,
    "undecoded": Undecoded,
    "flood": FloodReply,
    "jsonl": JsonLines,
    "toa5": Toa5,
    "hobo": Hobo,
    "exo": Exo,
    "minidot": MiniDot,
    "rriv": Rriv,
    "array": MixedArrays,
    "csv": TextTable,
}


def detect(head: bytes) -> str:
    return next(name for name, decoder in FORMATS.items() if decoder.recognises(head))


def decoder_for(name: str) -> type[Decoder]:
    if name not in FORMATS:
        hint = nearest(name, FORMATS) or f"; the formats are {', '.join(FORMATS)}"
        alike = sorted(repr(known) for known in FORMATS if known.startswith(name.casefold()))
        if name and len(alike) > 1:
            hint = f"; the nearest are {' and '.join(alike)}"
        raise InputError(f"there is no format {name!r}{hint}")
    return FORMATS[name]
