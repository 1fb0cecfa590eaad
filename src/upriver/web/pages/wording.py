"""The templates' filters for numbers, times and names."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup

from upriver.api.status.overview import Latest
from upriver.model import times
from upriver.model.errors import ErrorDetails, details_of
from upriver.model.readings import Flag
from upriver.model.rules import as_typed
from upriver.model.wording import plural
from upriver.web.file_words import plain_cause
from upriver.web.pages.display_units import nautical
from upriver.web.pages.kits import action_style
from upriver.web.rule_words import moment, word_rule
from upriver.web.wording import capitalized, channel_title, number, outcome, sentence

SYMBOLS = {
    "degc": "°C", "deg c": "°C", "degf": "°F", "deg f": "°F", "deg": "°", "degree": "°",
    "knot": "kn", "us/cm": "µS/cm",
    "m^3/s": "m³/s", "m3/s": "m³/s", "ft^3/s": "ft³/s", "ft3/s": "ft³/s",
}  # fmt: skip
_POSITION = re.compile(r'\{"latitude": ?(-?\d+\.?\d*), ?"longitude": ?(-?\d+\.?\d*)[,}]')


def link(path: str, **query: object) -> str:
    """Returns an address with a query. Empty values are left out, and `start` stands for `from`."""
    given = {"from" if k == "start" else k: v for k, v in query.items() if v not in (None, "")}
    return path + (f"?{urlencode(given, doseq=True, safe=':')}" if given else "")


def around(start: str, end: str) -> dict[str, str]:
    """Returns a chart's range that shows this one with some of what lies on each side."""
    first, last = times.parse_time(start), times.parse_time(end)
    margin = max(last - first, times.HOUR)
    earliest, latest = (
        times.parse_time(f"{y}-01-01Z") for y in (times.FIRST_YEAR, times.LAST_YEAR)
    )
    ends = max(first - margin, earliest), min(last + margin, latest)
    return dict(zip(("start", "through"), map(times.format_time, ends), strict=True))


def when(time: str, zone: str | None = None) -> Markup:
    """Shows a time in a zone, or for a script to put into the reader's. A logger's has none."""
    if zone and time.endswith("Z"):
        return Markup('<span title="{}">{}</span>').format(time, moment(time, zone))
    text = time[:16].replace("T", " ")
    if not time.endswith("Z"):
        return Markup("<span>{}</span>").format(text)
    return Markup('<time datetime="{}">{} UTC</time>').format(time, text)


def duration(seconds: float) -> str:
    return times.rough_duration(round(seconds * times.SECOND))


def ago(seconds: float) -> str:
    if seconds < -60:
        return f"{duration(-seconds)} ahead"
    return "just now" if seconds < 5 else f"{duration(seconds)} ago"


def words(text: str) -> str:
    """Writes a position as people do. Other text stays as it is."""
    if not (found := _POSITION.match(text)):
        return text
    north, east = map(float, found.groups())
    return f"{abs(north):.4f}°\xa0{'NS'[north < 0]} {abs(east):.4f}°\xa0{'EW'[east < 0]}"


def unit(name: str | None) -> str:
    return SYMBOLS.get((name or "").casefold(), name or "")


def unit_after(name: str | None, title: str) -> str:
    """Returns the unit to write after a title: none if it has it already, as `stage (ft)` does."""
    own = map(unit, re.findall(r"[(\[]\s*(.*?)\s*[)\]]", title))
    return "" if unit(name) in own else unit(name)


def flag_name(flag: int | str) -> str:
    return Flag(int(flag)).name.lower().replace("_", " ")


FLAG_NAMES = {flag.value: flag_name(flag) for flag in Flag}


def sparkline(latest: Latest) -> str:
    """Returns an SVG path in a box of 100 by 100. A lone point is a stroke of no length."""
    values = [value for value in latest.values if value is not None]
    low, high = min(values, default=0), max(values, default=0)
    steps, pen_is_down = [], False
    for place, value in zip(latest.places, latest.values, strict=True):
        if value is not None:
            height = (value / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5
            point = f"{100 * place:.1f} {100 - 100 * height:.0f}"
            steps.append(f"L{point}" if pen_is_down else f"M{point}h0")
        pen_is_down = value is not None
    return "".join(steps)


def cause(error: ErrorDetails | dict[str, Any] | str) -> str:
    """Returns a file's error without the file's name or any advice."""
    error = ErrorDetails(**error) if isinstance(error, dict) else error
    details = details_of(error) if isinstance(error, str) else error
    return plain_cause(replace(details, file=None))


def breakable(name: str) -> Markup:
    """Lets a long dotted name wrap at its dots, and between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=[.:_])(?=\D)|(?<=[a-z]{3})(?=[A-Z])", name))


def headline(entry: Mapping[str, Any]) -> str:
    """Turns a commit's summary, written to stand beside its action in the log, into a heading."""
    # An undo quotes the other commit with its action, which is the name of a command.
    summary = re.sub(r"(undid commit \d+ \()[a-z -]+: ", r"\1", entry["summary"])
    if entry["action"] == "ingest":
        return f"Stored for {summary}"
    if style := action_style(entry["action"]):
        summary = style.prefix + summary
    return capitalized(summary)


def segment(name: str) -> str:
    return quote(name, safe="")


def count(amount: float | None) -> str:
    return "unknown" if amount is None else f"{amount:,.0f}"


FILTERS: dict[str, Callable[..., object]] = {
    function.__name__: function
    for function in (
        as_typed, channel_title, unit_after,
        ago, around, breakable, cause, count, duration, flag_name, headline, nautical, number,
        outcome, plural, segment, sentence, sparkline, unit, when, word_rule, words,
    )
}  # fmt: skip
