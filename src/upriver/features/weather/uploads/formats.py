"""What home weather stations upload: the forms of Weather Underground and of Ecowitt."""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import parse_qsl

from upriver.decode.decoder import Output
from upriver.decode.message_parts import (
    BYTE_ORDER_MARK,
    BadMessage,
    ReadingBatch,
    as_value,
    decimal,
    mostly,
    rfc3339,
)
from upriver.decode.messages import MessageDecoder
from upriver.features.weather.uploads.secrets import UPLOAD_MARK, StationSecrets
from upriver.model.meaning import Kind, Traits
from upriver.model.readings import Track

MOST_FIELDS = 500
_LOGGED_UPLOAD = re.compile(rb"[?&]dateutc=\S* HTTP/\d")
_ABOUT_THE_UPLOAD = re.compile(
    r"id|action|dateutc|(software|station)type|model|freq|realtime|rtfreq", re.I
)
_TIME = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)[ T+](\d\d?): ?(\d\d?): ?(\d\d?)Z?", re.A)
_UNITS = (
    (r"\w*temp(in|feels|\d*)f|dew(pt|point)\w*f|(windchill|heatindex)f|tf_(ch\d+|co2)", "°F"),
    (r"w?bgt|(soil|soil_ec_)temp\d+", "°F"),
    (r"(indoor)?humidity(in|\d*)|humi_co2|(soilmoisture|soilhum|leafwetness)(_ch)?\d*", "%"),
    (r"soil_ec_hum\d+", "%"),
    (r"soil_ec\d+", "µS/cm"),
    (r"(depth|air|thi)_ch\d+", "mm"),
    (r"wind(gust)?dir(_(avg)?\d+m)?", "°"),
    (r"wind(speed|spd|gust)mph(_(avg)?\d+m)?|maxdailygust", "mph"),
    (r"(abs)?barom(rel|abs)?in|vpd", "inHg"),
    (r"rainratein|rrain_piezo", "in/h"),
    (r"\w*rainin|([ehdwmy]|last24h)rain_piezo", "in"),
    (r"solarradiation", "W/m²"),
    (r"visibility", "nmi"),
    (r"lightning", "km"),
    (r"pm(1|4|25|10)(_(ch\d+|avg|24h|co2|in|aqin))*|aqpm(2\.5|10)", "µg/m³"),
    (r"co2(_?in)?(_24h)?(_aqin)?", "ppm"),
    (r"(wh(40|68|80|85|90)|wn20|bgt|console_)batt|ws\d\dcap_volt", "V"),
    (r"(soil|soil_ec_|tf_|leaf_|lds)batt\d+", "V"),
    (r"runtime|interval", "s"),
)
_TRAITS = {
    r"(event|daily|weekly|monthly|yearly|total)rainin|[edwmy]rain_piezo": Traits(Kind.COUNTER),
    # These sum up a window that overlaps the last upload's, so they must never be added up.
    r"(hourly|last24h)?rainin|(h|last24h)rain_piezo": Traits(Kind.SAMPLE),
    r"lightning_(num|day)|runtime": Traits(Kind.COUNTER),
    r"wind(gust)?dir(_(avg)?\d+m)?": Traits(is_direction=True, is_signed=False),
}


class Wunderground(MessageDecoder):
    """The decoder of forms, from a request's query or body. Channels keep their names and units."""

    version = 2

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        is_forms = mostly(head, lambda line: UPLOAD_MARK in line and b"&" in line)
        return is_forms or bool(_LOGGED_UPLOAD.search(head))

    @classmethod
    def traits(cls, channel: str) -> Traits | None:
        known = (said for names, said in _TRAITS.items() if re.fullmatch(names, channel, re.I))
        return next(known, None)

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        return ReadingBatch().read_each(self._read_one, messages, first, arrivals)

    def _read_one(
        self, batch: ReadingBatch, position: int, message: bytes, arrival: int | None
    ) -> None:
        fields = self._fields(message)
        time = _time(fields.get("dateutc", ""), arrival)
        if "hourlyrainin" in fields:
            is_ambient = fields.get("stationtype", "").startswith("AMBWeather")
            self.memory.setdefault("is_ambient", is_ambient)
        for name, text in fields.items():
            if name and not _ABOUT_THE_UPLOAD.fullmatch(name):
                number = decimal(text)
                is_text = number is None and text.strip("-") and not _unit(name)
                value = as_value(text) if is_text else number
                batch.rows.append((position, time, Track("", name), value))

    def unit(self, channel: str) -> str | None:
        # Ambient Weather sends a rate under the name of Ecowitt's total for the hour.
        is_rate = channel == "hourlyrainin" and self.memory.get("is_ambient")
        return "in/h" if is_rate else _unit(channel)

    def show(self, message: bytes) -> str:
        # An earlier release may have stored the passwords.
        return super().show(StationSecrets("wunderground", is_live=True).clean(message))

    def _fields(self, message: bytes) -> dict[str, str]:
        if message.count(b"&") >= MOST_FIELDS:
            raise BadMessage(f"more than {MOST_FIELDS} fields")
        # A line of a web server's log has the path before the form, and more after it.
        form = self.show(message.removeprefix(BYTE_ORDER_MARK).rpartition(b"?")[2])
        named = (pair for pair in form.partition(" HTTP/")[0].split("&") if "=" in pair)
        pairs = parse_qsl("&".join(named), keep_blank_values=True)
        if "=" not in form:
            raise BadMessage("not a form")
        return {name.strip(): text.strip() for name, text in pairs}


class Ecowitt(Wunderground):
    """The decoder of Ecowitt's forms, which are read as Weather Underground's are."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return b"stationtype=" in head and super().recognises(head)


def _time(text: str, arrival: int | None) -> int:
    if text.lower() in ("", "now"):
        if arrival is None:
            raise BadMessage("no time in `dateutc`")
        return arrival
    if not (parts := _TIME.fullmatch(text)):
        raise BadMessage("an unreadable time")
    return rfc3339("{}-{:0>2}-{:0>2}T{:0>2}:{:0>2}:{:0>2}".format(*parts.groups()))


@lru_cache(1024)
def _unit(channel: str) -> str | None:
    known = (unit for names, unit in _UNITS if re.fullmatch(names, channel[:64], re.I))
    return next(known, None)
