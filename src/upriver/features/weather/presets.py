"""The tables of weather stations' programs, as presets for the collectors of databases."""

from typing import Any

from upriver.features.weather.stations import (
    AWSX_MISSING,
    STATION_TABLES,
    WEEWX_SYSTEM,
    WEEWX_SYSTEMS,
    vivad_unit,
)
from upriver.model.table_presets import TablePreset


def _preset(program: str, **particulars: Any) -> TablePreset:
    table = STATION_TABLES[program]
    channel_column, value_column = table.long or (None, None)
    keys = {
        "table": table.name,
        "time_column": table.time,
        "device_column": table.station,
        "channel_column": channel_column,
        "value_column": value_column,
    }
    particulars.setdefault("unit_of", table.units.get)
    return TablePreset(keys, channels=table.units.keys(), **particulars)


AWSXD = _preset("awsxd", missing=AWSX_MISSING)
OSOD = _preset("osod")
VIVAD = _preset("vivad", unit_of=vivad_unit)
WEEWX = _preset("weewx", has_own_format=True, system_column=WEEWX_SYSTEM, systems=WEEWX_SYSTEMS)
