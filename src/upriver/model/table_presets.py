"""The tables that well-known programs keep, which a collector names with `preset`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from upriver import registries
from upriver.model.registry import Registry

SQL_FORMAT = "sql"


@dataclass(frozen=True)
class TablePreset:
    """What is known about one program's table."""

    keys: Mapping[str, Any]  # defaults for the collector's settings
    has_own_format: bool = False  # whether a format of the preset's name decodes its rows
    channels: Collection[str] = ()  # the only columns with readings; empty if any may have them
    unit_of: Callable[[str], str | None] = lambda _: None  # by channel
    missing: Mapping[str, float] = field(default_factory=dict)  # each channel's code for no reading
    # For a table whose rows each name their system of units: that column, and its known values.
    system_column: str | None = None
    systems: Collection[int] = ()
    # Changes a decoded block, given its rows' cells by column and the stream's settings.
    adjust: Callable[..., None] | None = None


PRESETS = Registry[TablePreset](registries.TABLE_PRESETS)

RRIV = TablePreset(
    {
        "table": "meter",
        "time_column": "measured_at",
        "device_column": "serial_number",
        "rule_tables": ("calibration", "correction_control"),
    }
)

_NO_PRESET = TablePreset({})


def preset_named(name: str | None) -> TablePreset:
    """Returns a preset. For None or an unknown name, returns one that knows nothing."""
    return PRESETS[name] if name and name in PRESETS else _NO_PRESET


def is_table_format(name: str) -> bool:
    """Tells whether a collector's format is one for the rows of a database."""
    return name == SQL_FORMAT or preset_named(name).has_own_format
