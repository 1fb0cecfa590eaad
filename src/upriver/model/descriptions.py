"""Rules that describe devices, channels, files and clocks, rather than changing values."""

import codecs
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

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
from upriver.model.labels import KeyLabel, labelled, rare
from upriver.model.mappings import RegisterMapping, SignalMapping
from upriver.model.meaning import Kind
from upriver.model.registry import Registry
from upriver.model.rules import (
    Duration,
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
    matches,
)
from upriver.model.spans import ALWAYS
from upriver.model.times import HOUR

_KEY_CHECKS = Registry[Callable[[str], str]](registries.CHANNEL_KEY_CHECKS)

SEPARATOR_NAMES = {"\t": "tab", " ": "space"}
_CHARACTER_SETS = re.compile(r"utf-(8|16.*)|(cp|iso8859-)\d+|(mac-|euc_|gb|koi8-).+|shift_jis|big5")

Doubt = Literal[
    "skipped_rows", "shared_times", "outlying_constant", "numeric_names", "single_readings",
    "nothing_read", "unfinished_line", "arrival_time", "second_table", "times_go_back",
    "future_times", "unknown_pause", "numbers_as_text", "unscaled", "side_by_side",
]  # fmt: skip


def _separator(text: str) -> str:
    named = {name: mark for mark, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
    if not re.fullmatch(r"[\t !#-*,/:-@^_|~]", mark := named.get(text.lower(), text)):
        raise InputError(f"{text!r} is not a separator: one sign such as ; or |, tab, or space")
    return mark


def _encoding(text: str) -> str:
    try:
        name = codecs.lookup(text).name
    except (LookupError, ValueError):
        name = ""
    if not _CHARACTER_SETS.fullmatch(name):
        raise InputError(f"{text!r} is not an encoding such as utf-8, cp1250 or shift_jis")
    return name


def _pattern(text: str) -> str:
    # It uses a private part of `re`, so nothing but patterns may depend on it.
    from upriver.model.backtracking import repeats_a_choice

    text = re.sub(r"\(\?<(?=\w)", "(?P<", text)  # as other languages spell a name
    try:
        has_names, may_hang = bool(re.compile(text).groupindex), repeats_a_choice(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"{text!r} is not a regular expression: {error}") from None
    if not has_names:
        raise InputError(f"{text!r} names no value, as (?P<temp>[-0-9.]+) does")
    if may_hang:
        raise InputError(
            f"{text!r} repeats a group that can match in several ways, so a garbled line could "
            "take for ever; write )*+ for )* and )++ for )+, which never go back"
        )
    return text


_Pattern = Annotated[str, AfterValidator(_pattern)]


def _headers(value: object) -> object:
    """Takes one list of names for a list of one."""
    is_one = isinstance(value, list | tuple) and any(isinstance(each, str) for each in value)
    return [value] if is_one else value


def _checked_by_feature(value: str, info: ValidationInfo) -> str:
    """Has the feature that reads a key check its value. Without the feature, any value passes."""
    key = info.field_name or ""
    return _KEY_CHECKS[key](value) if key in _KEY_CHECKS else value


@labelled(
    "Device details",
    "Gives a device its name, position and time zone.",
    latitude=KeyLabel("Latitude", "In degrees. South is negative."),
    longitude=KeyLabel("Longitude", "In degrees. West is negative."),
    elevation="Elevation in metres",
    timezone=KeyLabel("Time zone", "For times that you type, and files that state none."),
    retired=rare("Retired at"),
    winddb_id=rare("Station id in winddb"),
    pollrate=rare("Seconds between reports in winddb"),
    code=None,
)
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


@labelled(
    "Channel details",
    "Gives a channel a readable name, and says what its numbers mean.",
    name="Name to show",
    unit=KeyLabel("Unit of the readings", "Says what the logger wrote. It converts nothing."),
    convert_to="Convert to the unit",
    convert=rare("Convert readings in other units"),
    value_kind=rare("Each value is a"),
    angle=rare("It is a direction"),
    ends_interval=rare("A time ends its interval"),
    priority=rare("Sources, the best first", "For tracks and Signal K, which show one at a time."),
    priority_timeout=rare("Silence before the next source takes over"),
    winddb=rare("Measurement in winddb"),
    missing=rare("Numbers that mean missing"),
    rename=rare("Move the readings to the channel", control="channel"),
    code=None,
)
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
    priority: Names | None = None
    priority_timeout: Annotated[Duration, Field(gt=0, le=HOUR)] | None = None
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

    @model_validator(mode="after")
    def _ranks_all_sources_always(self) -> Self:
        if self.priority_timeout and not self.priority:
            raise InputError("`priority_timeout` needs a `priority`")
        if self.priority and (self.span != ALWAYS or self.source is not None):
            raise InputError("`priority` has no range and no `source`; mask a source for a period")
        return self

    def place_of(self, source: str) -> int:
        """Returns a source's place in `priority`, or the next. `gps` stands for `gps.GP` too."""
        names = self.priority or ()
        fitting = (n for n, name in enumerate(names) if matches([name, f"{name}.*"], source))
        return next(fitting, len(names))


@labelled(
    format="Format",
    encoding=rare("Text encoding"),
    separator=rare("Sign between columns"),
    header_rows=rare("Lines of the header"),
    first_row=rare("First line of data"),
    later_columns=None,
    tables=None,
    pattern=rare("Pattern of a line’s values"),
    rows_path=rare("Where the rows are in the JSON"),
    time_format=rare("Pattern of the times"),
    force_timezone=rare("Time zone, whatever the file says"),
    wide=rare("Each channel has a column"),
    channel_column=rare("Column of channel names"),
    value_column=rare("Column of values"),
    unit_column=rare("Column of units"),
    ignore_column=rare("Columns to ignore"),
    keep_rows=rare("Keep only rows with", parts=("Column", "Value")),
    units=rare("Units of columns", parts=("Column", "Unit")),
    multipliers=rare("Multipliers", parts=("Column", "Multiply by")),
    accept=rare("Accept in spite of"),
    date_order=KeyLabel(
        "Order of dates", choices={"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}
    ),
    decimal=rare("Decimal mark", choices={".": "Point", ",": "Comma"}),
    time_column=rare("Columns of the time"),
    device_column=rare("Column of device names"),
    columns=rare("Names of the columns"),
    arrays=rare("Columns of each array", parts=("Array", "Column")),
    missing=rare("Words or numbers that mean missing"),
    start_date=rare("The log starts on"),
    wind_unit=rare("Unit of wind speeds"),
    registers=rare("Modbus registers"),
    dbc=rare("CAN database", control="lines"),
    signals=rare("CAN signals"),
)
class FormatSettings(Keys):
    """What a file cannot say about itself. Whatever is left out is read from its content."""

    # True only for a stream that release 0.1.0 read, which must not begin to ask questions.
    is_unchecked: ClassVar[bool] = False

    format: Name | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    header_rows: (
        Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(listed)] | None
    ) = None
    first_row: Annotated[int, Field(ge=1)] | None = None
    rows_path: Name | None = None
    time_format: Name | None = None
    force_timezone: Zone | None = None
    wide: bool | None = None
    channel_column: Name | None = None
    value_column: Name | None = None
    unit_column: Name | None = None
    ignore_column: Names | None = None
    keep_rows: dict[str, Names] | None = None
    units: dict[str, str] | None = None
    multipliers: dict[str, Number] | None = None
    accept: Annotated[tuple[Doubt, ...], BeforeValidator(listed)] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    time_column: Names | None = None
    device_column: Name | None = None
    columns: tuple[str, ...] | None = None
    later_columns: Annotated[tuple[tuple[str, ...], ...], BeforeValidator(_headers)] | None = None
    arrays: dict[str, tuple[str, ...]] | None = None
    tables: dict[str, tuple[str, ...]] | None = None
    pattern: Annotated[tuple[_Pattern, ...], BeforeValidator(listed)] | None = None
    missing: Names | None = None
    start_date: WrittenTime | None = None
    wind_unit: Literal["km/h", "mph", "knots", "m/s"] | None = None
    registers: tuple[RegisterMapping, ...] | None = None
    dbc: str | None = None
    signals: tuple[SignalMapping, ...] | None = None

    def accepts(self, doubt: Doubt) -> bool:
        """Tells whether a result is to be taken in spite of a doubt about it."""
        return doubt in (self.accept or ()) or (self.is_unchecked and doubt != "unfinished_line")

    def accepting(self, *doubts: Doubt) -> Self:
        """Returns these settings with some more doubts accepted."""
        return self.model_copy(update={"accept": (*(self.accept or ()), *doubts)})


class UncheckedSettings(FormatSettings):
    """The settings of a stream that release 0.1.0 read."""

    is_unchecked = True


def merged_settings(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keys of two `decode` rules as one's. Answers add up, and other keys replace."""
    merged = {**earlier, **later}
    if earlier.get("tables") and later.get("tables"):
        merged["tables"] = earlier["tables"] | later["tables"]
    if earlier.get("later_columns") and later.get("later_columns"):
        headers = (*earlier["later_columns"], *later["later_columns"])
        merged["later_columns"] = tuple({len(names): names for names in headers}.values())
    for key in ("accept", "missing"):
        if earlier.get(key) and later.get(key):
            both = [each for keys in (earlier, later) for each in as_list(keys[key])]
            merged[key] = tuple(dict.fromkeys(both))
    return merged


def as_list(value: Any) -> list[Any]:
    return [*value] if isinstance(value, list | tuple) else [value]


@labelled(
    record=rare("Only the file", "Its record’s number or id."),
    collector=rare("Only from the collector"),
    code=None,
)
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


@labelled(
    "File reading",
    "Says how to read a device’s files, or leaves some out.",
    timezone="Time zone of the clock",
    default_timezone=rare("Time zone, if a file suggests none"),
    ask_timezone=rare("Time zones to choose from"),
    station=rare("Stations that the files may name"),
    ask_station=rare("Stations in question", parts=("The file’s", "The device’s")),
    ask_units=None,
    exclude=rare("Leave the file out"),
)
class DecodeRule(FileRule, FormatSettings):
    """A rule that gives a stream's format settings or zone, or leaves records out."""

    kind: Literal["decode"]
    timezone: Zone | None = None
    default_timezone: Zone | None = None
    ask_timezone: tuple[Zone, ...] = ()  # sets earlier undated zones aside, and offers these
    station: Names | None = None  # that the device's files may name
    ask_station: tuple[Name, Name] | None = None  # a file's own, and that of the device's others
    # By column, a file's own unit and the one that was given for the file before.
    ask_units: dict[str, tuple[str, str]] = Field(default_factory=dict)
    exclude: bool = False

    @model_validator(mode="after")
    def _selects_what_it_can(self) -> Self:
        asks = self.ask_timezone or self.ask_station or self.ask_units
        of_whole_files = self.exclude or self.default_timezone or self.station or asks
        if self.span != ALWAYS and (self.settings() or of_whole_files):
            raise InputError("only `timezone` can apply to a period; select files with `record`")
        if self.exclude and not self.record:
            raise InputError("`exclude` needs the `record` to leave out")
        return self

    def settings(self) -> dict[str, object]:
        return self.model_dump(include=set(FormatSettings.model_fields), exclude_none=True)


@labelled(
    "Clock error",
    "Moves readings in time, where a logger’s clock was wrong.",
    offset=KeyLabel("Add to the clock’s time", "If the clock was an hour ahead, enter -1h."),
    end_offset=KeyLabel("Add by the end", "For a clock that ran fast or slow."),
    boot=rare("Boot of this computer", "Corrects the times at which its messages arrived."),
    from_line=rare("From the line"),
    through_line=rare("Through the line"),
)
class ClockRule(FileRule):
    """A rule that corrects a logger's clock, or with `boot` that of this computer.

    `offset` is added to the clock's time. With `end_offset` it grows evenly over the range.
    """

    kind: Literal["clock"]
    boot: Name | None = None  # in which the messages arrived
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
        if self.boot and (self.device or self.collector or self.record or self.end_offset):
            raise InputError("with `boot`, give only a range and one `offset`, for all collectors")
        return self
