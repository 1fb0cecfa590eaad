"""Davis weather stations' archives, as the WeatherLink program and weatherlink.com export them."""

from upriver.decode.table.layout import Header, Label
from upriver.decode.table.profile import Profile, all_for
from upriver.decode.table.text import TextTable
from upriver.model.meaning import Kind, Traits

# A record is written when its interval ends. The first name that fits counts.
_KINDS = {
    Kind.STATE: ["Hi Dir", "High Wind Direction", "Wind Tx"],
    Kind.MAXIMUM: ["Hi *", "High *", "Inside High *", "Rain Rate"],
    Kind.MINIMUM: ["Low *", "Inside Low *"],
    Kind.TOTAL: ["Rain", "ET", "Wind Run", "Solar Energy", "UV Dose", "* D-D", "* Degree Days"],
    Kind.MEAN: ["Wind Speed", "Avg Wind Speed", "Solar Rad", "Solar Rad.", "UV", "UV Index"],
}
_TRAITS = {name: Traits(kind, "end") for kind, names in _KINDS.items() for name in names}


class WeatherLink(TextTable):
    """Reads a WeatherLink export. Only the website's names its units, as in `Rain - mm`."""

    signature = (
        r"^ *Date\s+Time\s+Out\s+Temp\s+Temp\s"
        r'|^\W{0,4}Date & Time"?[,;\t].*\b(Barometer|High Temp|Wind Run) - '
    )
    takes_older_files = False
    profile = Profile(units={"Out Hum": "%", "In Hum": "%", "ISS Recept": "%", "Arc. Int.": "min"})

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        labels = super().label(header)
        for label in labels:
            name, _, unit = label.channel.partition(" - ")
            label.unit, label.traits = unit or label.unit, next(iter(all_for(name, _TRAITS)), None)
        return labels
