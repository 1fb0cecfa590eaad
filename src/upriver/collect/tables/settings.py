"""Which table to follow, and which of its columns name a row."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from upriver.collect.polling import Interval, PollSettings
from upriver.features.weather.stations import STATION_TABLES
from upriver.model.errors import InputError, nearest_or_all
from upriver.model.rules import Name, Names, listed
from upriver.model.times import SECOND

PRESETS: dict[str, dict[str, Any]] = {
    name: {
        "table": table.name,
        "time_column": table.time,
        "device_column": table.station,
        "channel_column": table.long and table.long[0],
        "value_column": table.long and table.long[1],
        "format": "weewx" if name == "weewx" else "sql",
    }
    for name, table in STATION_TABLES.items()
} | {
    "rriv": {
        "table": "meter",
        "time_column": "measured_at",
        "device_column": "serial_number",
        "rule_tables": ("calibration", "correction_control"),
    }
}


class TableSettings(PollSettings):
    every: Interval = 10 * SECOND
    format: Literal["sql", "weewx"] = "sql"
    preset: str | None = None
    table: Name
    time_column: Name
    device_column: Name | None = None
    channel_column: Name | None = None
    value_column: Name | None = None
    columns: Names | None = None
    deleted: Literal["keep", "withdraw"] = "keep"
    rule_tables: Annotated[tuple[Name, ...], BeforeValidator(listed)] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, keys: dict[str, Any]) -> dict[str, Any]:
        if "timezone" in keys:
            raise InputError(
                "the zone of a table's times is a rule, so that it can be corrected later; add a "
                "`decode` rule with `timezone`, and this collector's name as its `collector`"
            )
        preset = keys.get("preset", "weewx" if keys.get("format") == "weewx" else None)
        if preset is not None:
            if str(preset) not in PRESETS:
                hint = nearest_or_all(str(preset), PRESETS)
                raise InputError(f"there is no preset {preset!r}{hint}")
            keys = PRESETS[preset] | keys | {"preset": preset}
        # Rows that name no device of their own go to `device`.
        return (
            {"device": keys.get("table") or "table"} | keys if keys.get("device_column") else keys
        )

    @model_validator(mode="after")
    def _has_distinct_roles(self) -> Self:
        if (self.channel_column is None) != (self.value_column is None):
            raise InputError("a long table needs both `channel_column` and `value_column`")
        if self.preset == "weewx" and (self.format != "weewx" or self.channel_column):
            raise InputError('the preset "weewx" reads a wide table, in the format "weewx"')
        named = [self.time_column, self.device_column, self.channel_column, self.value_column]
        if len({name.casefold() for name in named if name}) < len([*filter(None, named)]):
            raise InputError(
                "one column cannot be more than one of time, device, channel and value"
            )
        return self

    def purpose(self) -> str:
        roles = {"time_column", "device_column", "channel_column", "value_column"}
        return self.fingerprint(include={"url", "device", "preset", "table", *roles})
