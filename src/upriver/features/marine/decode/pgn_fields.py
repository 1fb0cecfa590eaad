"""The fields of an NMEA 2000 message, as the nmea2000 library has unpacked them."""

from collections.abc import Mapping
from typing import Any

from upriver.decode.message_parts import Value
from upriver.features.marine.decode import paths
from upriver.model.commits import Json
from upriver.model.times import DAY, LATEST


class PgnMessage:
    """A message's fields, by canboat's names. One that is absent or unavailable gives None."""

    def __init__(self, fields: Mapping[str, Any], recalled: Json) -> None:
        self._fields = fields
        self.recalled = recalled  # from the sender's earlier messages

    def raw(self, name: str) -> Any:
        return self._fields[name].raw_value if name in self._fields else None

    def number(self, name: str) -> float | None:
        value = self.raw(name)
        # The library's scaling leaves noise in the last bits.
        return float(f"{value:.13g}") if isinstance(value, int | float) else None

    def code(self, name: str) -> int:
        value = self.raw(name)
        return value if isinstance(value, int) else -1

    def text(self, name: str) -> str | None:
        value = self._fields[name].value if name in self._fields else None
        return value if isinstance(value, str) else None

    def group(self) -> list["PgnMessage"]:
        """Returns the repetitions of the message's repeating fields."""
        listed = self._fields.get("##list##")
        return [PgnMessage(fields, self.recalled) for fields in listed.value] if listed else []

    def position(self, latitude: str = "latitude", longitude: str = "longitude") -> str | None:
        return paths.position(self.number(latitude), self.number(longitude))

    def datetime(self, date: str = "date", time: str = "time") -> str | None:
        days, seconds = self.number(date), self.number(time)
        if days is None or seconds is None or not 0 <= seconds <= 86401 or days * DAY >= LATEST:
            return None
        return paths.datetime_text(int(days) * DAY + round(seconds * 10**4) * 10**5)

    def under(self, prefix: str, names: Mapping[str, str]) -> list[tuple[str, Value]]:
        """Returns numeric fields as paths under a prefix. `names` maps endings to fields."""
        return [(f"{prefix}.{end}", self.number(field)) for end, field in names.items()]
