"""Rules that describe devices, channels, files and clocks, rather than changing values."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictInt,
    ValidationInfo,
    model_validator,
)

from upriver import registries
from upriver.model.errors import InputError
from upriver.model.keys import Keys
from upriver.model.mappings import RegisterMapping, SignalMapping
from upriver.model.meaning import Kind
from upriver.model.registry import Registry
from upriver.model.rules import (
    Name,
    Names,
    Number,
    Offset,
    Rule,
    SeriesRule,
    Time,
    WrittenTime,
    Zone,
    is_glob,
    listed,
)
from upriver.model.spans import ALWAYS

_KEY_CHECKS = Registry[Callable[[str], str]](registries.CHANNEL_KEY_CHECKS)


def _checked_by_feature(value: str, info: ValidationInfo) -> str:
    """Has the feature that reads a key check its value. Without the feature, any value passes."""
    key = info.field_name or ""
    return _KEY_CHECKS[key](value) if key in _KEY_CHECKS else value


class DeviceRule(Rule):
    """A rule that describes a device: its name, place and zone."""

    kind: Literal["device"]
    name: str | None = None
    description: str | None = None
    latitude: Annotated[Number, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[Number, Field(ge=-180, le=180)] | None = None
    elevation: Number | None = None
    timezone: Zone | None = None
    retired: Time | None = None
    winddb_id: Name | None = None
    pollrate: Annotated[StrictInt, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _zone_is_undated(self) -> Self:
        if self.timezone and self.span != ALWAYS:
            raise InputError("a zone for a period belongs in a `decode` rule")
        return self


class ChannelRule(SeriesRule):
    """A rule that describes or renames channels."""

    kind: Literal["channel"]
    name: str | None = None
    description: str | None = None
    unit: str | None = None
    convert_to: Name | None = None
    convert: bool | None = None
    value_kind: Kind | None = None
    angle: bool | None = None
    ends_interval: bool | None = None
    winddb: Annotated[str, AfterValidator(_checked_by_feature)] | None = None
    missing: Annotated[tuple[Number, ...], BeforeValidator(listed)] | None = None
    rename: Name | None = None

    @model_validator(mode="after")
    def _renames_one_channel(self) -> Self:
        if self.rename and (not self.channel or len(self.channel) > 1 or is_glob(self.channel[0])):
            raise InputError("`rename` needs one `channel`, named in full")
        return self

    @model_validator(mode="after")
    def _converts_always_or_never(self) -> Self:
        if self.convert is not None and self.span != ALWAYS:
            raise InputError("`convert` has no range; for a period's own unit, give `convert_to`")
        return self


class FormatSettings(Keys):
    """What a file cannot say about itself. Whatever is left out is read from its content."""

    format: Name | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    time_column: Names | None = None
    device_column: Name | None = None
    columns: tuple[str, ...] | None = None
    arrays: dict[str, tuple[str, ...]] | None = None
    missing: Names | None = None
    start_date: WrittenTime | None = None
    wind_unit: Literal["km/h", "knots", "m/s"] | None = None
    registers: tuple[RegisterMapping, ...] | None = None
    dbc: str | None = None
    signals: tuple[SignalMapping, ...] | None = None


class FileRule(Rule):
    """A rule about how streams are read.

    It selects by record, or by the time as written, since a clock that is set back shows one hour
    twice.
    """

    start: WrittenTime | None = Field(None, alias="from")
    until: WrittenTime | None = None
    through: WrittenTime | None = None
    record: Names | None = None
    collector: Name | None = None


class DecodeRule(FileRule, FormatSettings):
    """A rule that gives a stream's format settings or zone, or leaves records out."""

    kind: Literal["decode"]
    timezone: Zone | None = None
    default_timezone: Zone | None = None
    ask_timezone: tuple[Zone, ...] = ()  # sets earlier undated zones aside, and offers these
    station: Names | None = None  # that the device's files may name
    ask_station: tuple[Name, Name] | None = None  # a file's own, and that of the device's others
    exclude: bool = False

    @model_validator(mode="after")
    def _selects_what_it_can(self) -> Self:
        asks = self.ask_timezone or self.ask_station
        of_whole_files = self.exclude or self.default_timezone or self.station or asks
        if self.span != ALWAYS and (self.settings() or of_whole_files):
            raise InputError("only `timezone` can apply to a period; select files with `record`")
        if self.exclude and not self.record:
            raise InputError("`exclude` needs the `record` to leave out")
        return self

    def settings(self) -> dict[str, object]:
        return self.model_dump(include=set(FormatSettings.model_fields), exclude_none=True)


class ClockRule(FileRule):
    """A rule that corrects a logger's clock.

    `offset` is added to the clock's time. With `end_offset` it grows evenly over the range.
    """

    kind: Literal["clock"]
    offset: Offset = 0
    end_offset: Offset | None = None
    from_line: Annotated[int, Field(ge=1)] | None = None
    through_line: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.end_offset is None and not self.offset:
            raise InputError('give the `offset` to add to the clock\'s time, such as "-1h"')
        if self.end_offset is not None and (self.start is None or self.end in (None, self.start)):
            raise InputError("`end_offset` needs `from`, and a later `until` or `through`")
        if (self.from_line or self.through_line) and not self.record:
            raise InputError("`from_line` and `through_line` need the file's `record`")
        return self
