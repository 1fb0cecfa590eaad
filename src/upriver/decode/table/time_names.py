"""What columns' names say about times, in the languages that files come in."""

import re
from collections.abc import Mapping, Sequence

from upriver.decode.table.clock import Part
from upriver.decode.table.dates import DateOrder
from upriver.model import times

Sample = Mapping[str, Sequence[str]]
"""The first cells of each column, by its name."""

TIME_NAME = re.compile(
    r"time(?!t[er])|date|stamp|epoch|unix|zeit|datum|fecha|heure|tid\b|tijd|\bhora\b|czas|tarih|tanggal|"
    r"waktu|дата|время|时间|日時|日期|時刻|年月|일시|날짜|yymm|aaaamm|jjjjmm|mmddyy|ddmmyy|"
    r"(^|[^a-z])(ts|t|dt|utc|year|yy|yyyy)$|_at$|s since \d",
    re.I,
)
PLAIN_TIME_NAME = re.compile(
    r"(obs\w*?|valid|sample|measurement)?[ _]?(date|time|date[ _]?time|timestamp|epoch)([ _]?utc)?"
    r"|ts|t|dt|(measured|observed|recorded|created)_at",
    re.I,
)
PERHAPS_TIME_NAME = re.compile(r"x|from|start|begin|at|when|moment", re.I)  # if it has Unix times
# The time of something that a reading tells of, of an extreme in its period, and of something that
# was done with it. A duration is no time at all.
TOLD_EVENT = re.compile(
    r"storm|sunrise|sunset|moon|(^|[\W_])last[_ ]?(rain|strike|lightning)", re.I
)
EXTREME = re.compile(
    r"max|minim|gust|peak|racha|rajada|rafale|raffica|böe|"
    r"(?<![a-z\d:(\[])(t?min|tmx|tmn|hi|high|low?)(?![a-z])",
    re.I,
)
OTHER_EVENT = re.compile(r"receiv|creat|upload|modif|updat|deploy|ingest|insert", re.I)
DURATION = re.compile(
    r"elapsed|durat|dur[ée]e|dauer|(up|run)[ _]?time|sunshine|day(light|.?length)", re.I
)

HOUR_WORDS = (
    "hour|stunde|heure|hora|ora|uur|klo|tunti|timme|godzina|hodina|saat|jam|час|時|时|小时|시"
)
TIME_OF_DAY_WORDS = f"time|zeit|uhr|tid|tijd|aika|czas|время|時刻|时间|{HOUR_WORDS}"
PART_NAMES: dict[Part, str] = {
    "year": r"years?|yr|yyyy|yy|jahr|ann[ée]e|an|a[ñn]o|anno|jaar|år|vuosi|rok|y\u0131l|tahun|год|"
    r"agno|anio|年|년|year_rtm",
    "month": r"months?|mn?th|mon?|mm|monat|mois|m[eê]s|mese|maand|m[åa]n[ae]d|kk|kuukausi|"
    r"miesi[ąa]c|měsíc|ay|bulan|месяц|月|월",
    "day": r"days?|dd|dy|tag|dom|jour|d[ií]a|giorno|dag|pv|päivä|dzie[ńn]|den|gün|hari|день|日|일",
    "day_of_year": r"doy|jday|yday|ddd|day ?_?of ?_?(the )?year|julian[ _]?(day|date)?|"
    r"days?|day_rtm",
    "minute": r"minut[eoa]?s?|minuut|mins?|mn|mi|mm|分|분",
    "second": r"seconds?|se[gk]und[eo]s?|secs?|ss|秒|time \(fract\. sec\)",
    "millisecond": r"ms|msec|millis(econds?)?",
    "nanosecond": r"nanoseconds?|nsecs?",
}
SIX_DIGITS = re.compile("mmddyy(?!y)|ddmmyy(?!y)|(?<!y)yymmdd", re.I)
_ZONE = re.compile(
    r"(?:(?<![a-z])|(?<=date)|(?<=time)|(?<=stamp))"
    r"(utc|gmt)( ?(?P<sign>[-+−\u2013]) ?(?P<hours>\d\d?)"
    r"(:?(?P<minutes>\d\d)|[.,](?P<tenths>\d\d?))?(?!\d)|(?![a-z]))(?=(?P<rest>.{0,9}))",
    re.I,
)
_NOT_UTC = re.compile(r"local|lokal|\bnot\b|offset|ahead|behind|\b(bst|[cm]es?t|lst)\b", re.I)
_ORDER_HINTS: dict[DateOrder, str] = {
    "ymd": r"yy?.?mm?.?dd?\b",
    "dmy": r"(\bdd?.mm?m?.y|tt.mm.jj|jj.mm.aa)",
    "mdy": r"\bmm?.dd?.y",
}


def hinted_order(label: str, example: str) -> DateOrder | None:
    """Returns the order of dates that a heading or unit such as `Date (MM/DD/YYYY)` states.

    It says nothing about an `example` with other marks, which another program has rewritten.
    """
    for order, hint in _ORDER_HINTS.items():
        if stated := re.search(hint, label, re.I):
            marks = set(re.findall("[-/.]", stated[0]))
            written = re.match(r"\d+([-/.])", example)
            return None if marks and written and written[1] not in marks else order
    return None


def stated_zone(label: str) -> str | None:
    """Returns the zone that a heading such as `Date Time, GMT-05:00` or `time_utc` states.

    It is None unless every word about zones is explained by that one.
    """
    zones = {_zone_of(match) for match in _ZONE.finditer(label)}
    is_relative = zones == {"UTC"} and _NOT_UTC.search(label)
    return zones.pop() if len(zones) == 1 and not is_relative else None


def _zone_of(match: re.Match[str]) -> str | None:
    if not match["sign"]:
        return None if re.match(r"[ _]*([-+−\u2013±]|plus|minus) ?\d", match["rest"]) else "UTC"
    minutes = match["minutes"] or f"{round(float('0.' + (match['tenths'] or '0')) * 60):02}"
    sign = "+" if match["sign"] == "+" else "-"
    return times.zone_name(f"UTC{sign}{match['hours']}:{minutes}")


def abbreviated_zone(label: str) -> str | None:
    """Returns the zone that a heading names by an abbreviation such as EST."""
    words = re.findall("[A-Z]+", label.upper())
    zones = {times.ABBREVIATIONS[word] for word in words if word in times.ABBREVIATIONS}
    return zones.pop() if len(zones) == 1 else None
