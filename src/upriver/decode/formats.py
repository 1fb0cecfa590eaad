"""Every format, in the order in which they are asked whether a file is theirs."""

from upriver.decode.decoder import Decoder
from upriver.model.errors import InputError, nearest_or_all
from upriver.model.registry import Registry

_OWN = {
    "tob1": "tob1:Tob1",
    "parquet": "named_columns:Parquet",
    "weewx": "weewx:Weewx",
    "sql": "table_rows:TableRows",
    "xlsx": "xlsx:Workbook",
    "xle": "solinst:Solinst",
    "shakemap": "hazard_files:ShakeMap",
    "shakemap-corrected": "hazard_files:HazardFile",
    "ash": "hazard_files:AshFall",
    "awsx": "awsx:Awsx",
    "ecowitt": "uploads:Ecowitt",
    "wunderground": "uploads:Wunderground",
    "nmea0183": "marine.nmea0183:Nmea0183",
    "nmea2000": "marine.nmea2000:Nmea2000",
    "can": "marine.can:Can",
    "modbus": "marine.modbus:Modbus",
    "signalk": "marine.signalk:SignalK",
    "lorawan": "lorawan:LoRaWan",
    "lineprotocol": "lineprotocol.decoder:LineProtocol",
    "relay": "relay:Relay",
    "undecoded": "relay:Undecoded",
    "flood": "hazard_files:FloodReply",
    "json": "markup:JsonDocument",
    "html": "markup:WebPage",
    "jsonl": "named_columns:JsonLines",
    "toa5": "campbell:Toa5",
    "hobo": "hobo:Hobo",
    "exo": "exo:Exo",
    "minidot": "minidot:MiniDot",
    "cnv": "seabird:SeaBird",
    "rriv": "rriv:Rriv",
    "array": "campbell:MixedArrays",
    "csv": "table.text:TextTable",
}
FORMATS = Registry[type[Decoder]]("upriver.formats", _OWN, "upriver.decode")


def detect(head: bytes, file: str = "") -> str:
    """A grid.xml that holds nothing known, such as an error page, is a grid that went wrong."""
    found = next(name for name, decoder in FORMATS.items() if decoder.recognises(head))
    is_named_a_grid = file.lower().removesuffix(".gz").endswith("grid.xml")
    return "shakemap" if found == "csv" and is_named_a_grid else found


def decoder_for(name: str) -> type[Decoder]:
    if name not in FORMATS:
        hint = nearest_or_all(name, FORMATS)
        alike = sorted(repr(known) for known in FORMATS if known.startswith(name.casefold()))
        if name and len(alike) > 1:
            hint = f"; the nearest are {' and '.join(alike)}"
        raise InputError(f"there is no format {name!r}{hint}")
    return FORMATS[name]
