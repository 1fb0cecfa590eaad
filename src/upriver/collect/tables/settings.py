"""Which table to follow, and which of its columns name a row."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from upriver.collect.polling import Interval, PollSettings
from upriver.model.errors import InputError, nearest_or_all
from upriver.model.rules import Name, Names, listed
from upriver.model.table_presets import PRESETS, SQL_FORMAT, is_table_format, preset_named
from upriver.model.times import SECOND


def _table_format(name: str) -> str:
    if not is_table_format(name):
        known = [SQL_FORMAT, *(own for own in PRESETS if PRESETS[own].has_own_format)]
        raise InputError(f"a table's format is {' or '.join(map(repr, known))}, not {name!r}")
    return name


class TableSettings(PollSettings):
    """The settings of any collector that follows a table."""

    every: Interval = 10 * SECOND
    format: Annotated[str, AfterValidator(_table_format)] = SQL_FORMAT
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
        format = str(keys.get("format", ""))
        preset = keys.get("preset", format if preset_named(format).has_own_format else None)
        if preset is not None:
            if str(preset) not in PRESETS:
                hint = nearest_or_all(str(preset), PRESETS)
                raise InputError(f"there is no preset {preset!r}{hint}")
            format = preset if PRESETS[preset].has_own_format else SQL_FORMAT
            keys = {"format": format, **PRESETS[preset].keys, **keys, "preset": preset}
        # Rows that name no device of their own go to `device`.
        if keys.get("device_column"):
            return {"device": keys.get("table") or "table"} | keys
        return keys

    @model_validator(mode="after")
    def _has_distinct_roles(self) -> Self:
        if (self.channel_column is None) != (self.value_column is None):
            raise InputError("a long table needs both `channel_column` and `value_column`")
        name = self.preset
        if preset_named(name).has_own_format and (self.format != name or self.channel_column):
            raise InputError(f'the preset "{name}" reads a wide table, in the format "{name}"')
        named = [self.time_column, self.device_column, self.channel_column, self.value_column]
        if len({name.casefold() for name in named if name}) < len([*filter(None, named)]):
            raise InputError(
                "one column cannot be more than one of time, device, channel and value"
            )
        return self

    def purpose(self) -> str:
        roles = {"time_column", "device_column", "channel_column", "value_column"}
        return self.fingerprint(include={"url", "device", "preset", "table", *roles})
