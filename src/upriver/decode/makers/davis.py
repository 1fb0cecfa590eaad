"""Davis weather stations' archives, as the WeatherLink program and weatherlink.com export them."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from upriver.decode.table.found import FoundTable, usual_width
from upriver.decode.table.layout import Header, Label
from upriver.decode.table.profile import Profile, all_for
from upriver.decode.table.text import TextTable
from upriver.model.meaning import Kind, Traits

_LOWER_HALVES = r"^[ \xa0]*Date\s+Time\s+Out\s+Temp\s+Temp\s"  # of names that take two lines
# A record is written when its interval ends. The first name that fits counts.
_KINDS = {
    Kind.STATE: ["Hi Dir", "High Wind Direction", "Wind Tx"],
    Kind.MAXIMUM: ["Hi *", "High *", "Inside High *", "Rain Rate"],
    Kind.MINIMUM: ["Low *", "Inside Low *"],
    Kind.TOTAL: ["Rain", "ET", "Wind Run", "Solar Energy", "UV Dose", "* D-D", "* Degree Days"],
    Kind.MEAN: ["Wind Speed", "Avg Wind Speed", "Solar Rad", "Solar Rad.", "UV", "UV Index"],
}
_UNITS = {"Out Hum": "%", "In Hum": "%", "ISS Recept": "%", "Arc. Int.": "min"}
_TRAITS = {name: Traits(kind, "end") for kind, names in _KINDS.items() for name in names}


class WeatherLink(TextTable):
    """Reads a WeatherLink export. Only the website's names its units, as in `Rain - mm`."""

    signature = _LOWER_HALVES + r'|^\W{0,4}Date & Time"?[,;\t].*\b(Barometer|High Temp|Wind Run) - '

    @classmethod
    def tables(cls, lines: list[str], known: Profile) -> Iterator[tuple[FoundTable, Header | None]]:
        below = next((n for n, line in enumerate(lines[:40]) if re.match(_LOWER_HALVES, line)), 0)
        names = _joined(lines[below - 1], lines[below]) if below else []
        for found, header in super().tables(lines, known):
            if not names or known.header_rows is not None:
                yield found, header
            elif header and len(header.names) == len(names):
                update = {"joined": names, "groups": [], "lines": [below, below + 1]}
                yield found, header.model_copy(update=update)
            elif usual_width(found.data) == len(names):
                yield found, Header(names=names, lines=[below, below + 1])
            else:
                yield found, None  # The lower halves alone would mislead.

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        labels = super().label(header)
        for label in labels:
            name, _, unit = label.channel.partition(" - ")
            label.unit = unit or _UNITS.get(name, label.unit)
            label.traits = next(iter(all_for(name, _TRAITS)), None)
        return labels


def _joined(upper: str, lower: str) -> list[str]:
    """Returns the names on two lines. Their halves stand near each other, but are seldom flush."""
    if "\t" in lower:
        above, below = (line.rstrip().split("\t") for line in (upper, lower))
        if len(above) != len(below):
            return []
        return [" ".join(f"{a} {b}".split()) for a, b in zip(above, below, strict=True)]
    halves = [*re.finditer(r"\S+( \d+(?!\S))?", lower)]  # `Temp 1` is one.
    ends, names = [half.end() for half in halves[:-1]], [[half[0]] for half in halves]
    for word in re.finditer(r"\S+", upper):
        names[bisect_right(ends, word.start())].insert(-1, word[0])
    return [" ".join(words) for words in names]
