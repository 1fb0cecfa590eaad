"""Everything that is fuzzed. A target may refuse its input with InputError, and in no other way."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from fuzz import makers, parsers, seeds, station
from fuzz.decoders import as_parcel, as_workbook, check_file, check_messages, with_checksums
from upriver.decode.formats import FORMATS
from upriver.decode.messages import MessageDecoder
from upriver.features.hazards.analysis import convert_earthquake
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError


class Target(NamedTuple):
    parse: Callable[[bytes], object]
    seeds: tuple[bytes, ...]  # The first must not be refused, and must give a decoder readings.
    samples: str | None = None  # real files in the data folder

    def run(self, data: bytes) -> None:
        with suppress(InputError):
            self.parse(data)


def _format(
    name: str,
    *starts: bytes,
    samples: str | None = None,
    wrap: Callable[[bytes], bytes] = bytes,
    **keys: object,
) -> dict[str, Target]:
    def parse(data: bytes) -> int:
        settings = FormatSettings.model_validate({"start_date": "2024-05-01", **keys})
        data, live = wrap(data), 0
        if issubclass(FORMATS[name], MessageDecoder):
            live = check_messages(name, settings, [*data.split(b"\n"), data])
        return check_file(name, settings, data) + live

    return {name: Target(parse, starts, samples)}


_REGISTERS = [{"path": "a", "expression": "deltas[0] / timedeltas[0] + registers[0]"}]

TARGETS = {
    **_format("csv", *seeds.TABLES, *seeds.ODD_TABLES, samples="[cw]*/*.csv"),
    **_format("toa5", seeds.TOA5, samples="loggers/*/*.dat"),
    **_format("hobo", seeds.TABLE, samples="loggers/hobo/*"),
    **_format("exo", seeds.TABLE, samples="loggers/exo/*"),
    **_format("minidot", seeds.TABLE, samples="loggers/minidot/*"),
    **_format("rriv", seeds.RRIV),
    **_format("cnv", seeds.CNV),
    **_format("ndbc", seeds.NDBC),
    **_format("li8100", seeds.LI8100),
    **_format("hydrolab", seeds.HYDROLAB),
    **_format("array", seeds.ARRAYS, samples="loggers/campbell/array*"),
    **_format("tob1", seeds.TOB1, samples="loggers/campbell/tob1_bench.dat"),
    **_format("weatherlink", makers.WEATHERLINK),
    **_format("smet", makers.SMET),
    **_format("nead", makers.NEAD),
    **_format("icartt", makers.ICARTT),
    **_format("tomst", makers.TOMST),
    **_format("minilog", makers.MINILOG),
    **_format("tob3", makers.TOB3),
    **_format("netcdf", makers.NETCDF),
    **_format("xls", makers.XLS),
    **_format("rsk", makers.rsk()),
    **_format("spreadsheetml", makers.XML_ROWS, wrap=makers.as_xml_workbook),
    **_format("ods", makers.ODS_ROWS, wrap=makers.as_ods),
    **_format("text", seeds.TEXT_MESSAGES),
    **_format("jsonl", seeds.JSON_LINES),
    **_format("json", seeds.JSON_DOCUMENT, *seeds.JSON_SHAPES),
    **_format("html", seeds.WEB_PAGE),
    **_format(
        "pairs",
        b"2024-03-01 10:00:00 pond,temp=21.5 C,hum=40%\n2024-03-01 10:01:00 pond,temp=2,v=1.5, 2\n",
    ),
    **_format(
        "dia",
        b"[IDT;*DIF*;A;;20240301]\n[W3H]\nPAR;Q\nEHD;E;m3/s\nLOC;A\n[RKS]\n"
        b"TYD;20240301;0000;20240301;0010;10;min\n[WRD]\n1,5/0:2/25:\n"
        b"[RKS]\nTYD;20240302;0000;20240302;0000\n[WRD]\n20240302;0000;3/0:\n",
    ),
    **_format(
        "ideam",
        b"VALORES MEDIOS DIARIOS DE NIVELES (Cms)  NACIONAL AMBIENTAL\nANO 2016 ESTACION : 12\n"
        b"          DIA     " + b"  ENERO *" * 12 + b"\n           01        12.5 8\n 8 : EST.\n",
    ),
    **_format("paragraphs", b"Date: 2024-03-01\nTime: 10:00\nTemp: 21.5 C\nHum: 40%\n----\n" * 4),
    **_format("transposed", b"site,2024-03-01,2024-03-02,2024-03-03\nrain,1,2.5,\nsun,5,6,7\n"),
    **_format("parquet", seeds.PARQUET),
    **_format("xlsx", seeds.SHEET, as_workbook(seeds.SHEET), wrap=as_workbook),
    **_format("xle", seeds.XLE),
    **_format("sql", *seeds.SQL),
    **_format("weewx", *seeds.SQL),
    **_format("awsx", seeds.AWSX, samples="weather/awsx*", wrap=with_checksums),
    **_format("ecowitt", seeds.UPLOAD, samples="weather/ecowitt*"),
    **_format("wunderground", seeds.UPLOAD),
    **_format("nmea0183", *seeds.NMEA0183, samples="marine/nmea0183/*", wrap=with_checksums),
    **_format(
        "nmea2000", seeds.NMEA2000, makers.IKONVERT, makers.ACTISENSE, samples="marine/nmea2000/*"
    ),
    **_format("can", seeds.CAN, dbc=seeds.DBC),
    **_format("modbus", *seeds.MODBUS, registers=_REGISTERS),
    **_format("signalk", seeds.DELTA),
    **_format("lorawan", *seeds.UPLINKS),
    **_format("lineprotocol", seeds.POINTS),
    **_format("relay", seeds.PARCEL, as_parcel(seeds.PARCEL), wrap=as_parcel),
    "zip": Target(parsers.zip_file, (as_workbook(b"").replace(b"[Content", b"[Members"),)),
    "shakemap": Target(convert_earthquake, (seeds.GRID,)),
    "flood": Target(parsers.flood, seeds.FLOODS),
    "comcat": Target(parsers.comcat, (seeds.COMCAT_DETAIL,)),
    "keywords": Target(parsers.keywords, (seeds.SIDECAR,)),
    "expression": Target(parsers.expression, seeds.EXPRESSIONS),
    "time": Target(parsers.time, seeds.TIMES),
    "duration": Target(parsers.duration, (b"-1h30.5min", b"600", b"1w")),
    "rule_file": Target(parsers.rule_file, (seeds.RULE, *seeds.manual("toml", "[[rule]]"))),
    "rule_import": Target(parsers.rule_import, seeds.RULE_IMPORTS, "loggers/*/*maintenance*"),
    "visit_sheet": Target(station.sheet, station.VISIT_SHEETS),
    "rating_sheet": Target(station.sheet, station.RATING_SHEETS, "hydrometry/*gaugings.csv"),
    "usgs_rating": Target(station.sheet, station.USGS_RATINGS),
    "pattern": Target(station.pattern, station.PATTERNS),
    "time_format": Target(station.time_format, station.TIME_FORMATS),
    "git_rules": Target(station.rules_in_git, (station.RULES_IN_GIT,)),
    "manifest": Target(station.manifest, (station.MANIFEST,)),
    "r_fragment": Target(parsers.r_fragment, seeds.R_FRAGMENTS),
    "settings": Target(parsers.settings, (b"[serve]\n", *seeds.manual("toml", "url = "))),
    "subscription": Target(parsers.subscription, (seeds.SUBSCRIPTION,)),
    "signalk_query": Target(parsers.signalk_query, seeds.QUERIES),
    "nng": Target(parsers.nng_message, (seeds.PAGE, seeds.RAW_MESSAGE)),
    "ftp": Target(parsers.ftp_commands, (seeds.FTP,)),
    "winddb": Target(parsers.winddb_configuration, (seeds.WINDDB,)),
    "git": Target(parsers.edited_sheet, seeds.EDITED),
}
