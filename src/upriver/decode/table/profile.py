"""What is known of a table before its cells are looked at. Whatever is left open is inferred."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, TypeVar

from upriver.decode.decoder import Origin
from upriver.decode.table.dates import DateOrder
from upriver.model.descriptions import FormatSettings
from upriver.model.meaning import Traits
from upriver.model.missing_codes import parse_code
from upriver.model.rules import matches

T = TypeVar("T")


@dataclass(frozen=True)
class Profile:
    """Parts of a layout, as a user gave them, a header declared them, or a maker writes them.

    The fields mean what the options of the same names do. A mapping's keys are columns' names or
    globs, and the first that fits a column counts.
    """

    separator: str | None = None  # one character; a space stands for any run of blanks
    header_rows: Sequence[int] | None = None  # lines, from 1; empty if there is no header
    first_row: int | None = None
    columns: Sequence[str] | None = None
    time_column: Sequence[str] | None = None
    time_format: str | None = None
    date_order: DateOrder | None = None
    start: int | None = None  # as written, for times that lack a date or a year
    timezone: str | None = None
    decimal: Literal[".", ","] | None = None
    wide: bool | None = None
    channel_column: str | None = None
    value_column: str | None = None
    unit_column: str | None = None
    device_column: str | None = None
    ignore_column: Sequence[str] | None = None
    keep_rows: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # the cells of rows to keep
    units: Mapping[str, str] = field(default_factory=dict)
    missing: Mapping[str, Sequence[float]] = field(default_factory=dict)  # All that fit count.
    multipliers: Mapping[str, float] = field(default_factory=dict)
    offsets: Mapping[str, float] = field(default_factory=dict)  # added after multiplying
    traits: Mapping[str, Traits] = field(default_factory=dict)
    serial: str | None = None  # of the instrument
    origins: Mapping[str, Origin] = field(default_factory=dict)  # of the fields that are set

    @classmethod
    def given(cls, settings: FormatSettings) -> Self:
        """Returns the parts that options and rules give."""
        names = {each.name for each in fields(cls)} - {"missing"}
        parts = {name: value for name in names if (value := getattr(settings, name, None))}
        if settings.header_rows:
            parts["header_rows"] = [line for line in settings.header_rows if line]
        missing: dict[str, list[float]] = {}
        for channel, code in filter(None, map(parse_code, settings.missing or ())):
            missing.setdefault(channel or "*", []).append(code)
        return cls(**parts, missing=missing, start=settings.start_date).known_as("given")

    def known_as(self, origin: Origin) -> Self:
        """Returns this profile with one origin for all its parts."""
        return replace(self, origins=dict.fromkeys(_parts(self), origin))

    def over(self, weaker: "Profile") -> Self:
        """Returns this profile, with another's parts wherever it has none."""
        own, other = _parts(self), _parts(weaker)
        parts = other | own
        for name in own.keys() & other.keys():
            if isinstance(own[name], Mapping):
                rest = {key: value for key, value in other[name].items() if key not in own[name]}
                parts[name] = {**own[name], **rest}
        for key in self.missing.keys() & weaker.missing.keys():
            parts["missing"][key] = [*self.missing[key], *weaker.missing[key]]
        return replace(self, **parts, origins={**weaker.origins, **self.origins})

    def renamed(self, columns: Sequence[str] | None) -> Self:
        """Returns this profile for the same columns under other names."""
        if not (columns and self.columns):
            return self
        new = dict(zip(self.columns, columns, strict=False))
        parts: dict[str, Any] = {}
        for part in ("units", "missing", "multipliers", "offsets", "traits"):
            entries = reversed(getattr(self, part).items())
            parts[part] = {new[n]: its for key, its in entries for n in new if matches([key], n)}
        for part in ("time_column", "ignore_column"):
            parts[part] = [new.get(name, name) for name in getattr(self, part) or ()] or None
        return replace(self, **parts)

    def is_given(self, part: str) -> bool:
        return self.origins.get(part) == "given"


def _parts(profile: Profile) -> dict[str, Any]:
    """Returns the fields that are set."""
    parts = {name: value for name, value in vars(profile).items() if value not in (None, {})}
    parts.pop("origins", None)
    return parts


UNKNOWN = Profile()


def all_for(name: str, by_pattern: Mapping[str, T]) -> list[T]:
    """Returns the entries of one of a profile's mappings that fit a column, the first first."""
    return [value for pattern, value in by_pattern.items() if matches([pattern], name)]
