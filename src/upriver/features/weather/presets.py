"""The tables of weather stations' programs, as presets for the collectors of databases."""

from typing import Any

import polars as pl

from upriver.decode.decoder import Block
from upriver.features.weather.stations import (
    AWSX_MISSING,
    AWSX_SPEEDS,
    STATION_TABLES,
    WEEWX_SYSTEM,
    WEEWX_SYSTEMS,
    awsx_speed_unit,
    vivad_unit,
)
from upriver.model.descriptions import FormatSettings
from upriver.model.table_presets import TablePreset
from upriver.model.times import parse_time

_AWSXD_CONVERTS_FROM = parse_time("2013-05-21T19:55:27Z")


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


def _convert_early_speeds(
    block: Block, cells: dict[str, pl.Series], settings: FormatSettings
) -> None:
    """Converts the speeds that awsxd stored as the station sent them.

    It did so until May 2013, in columns of integers. Its upgrade made those columns floats, and
    had owners divide the rows by hand, which leaves fractions.
    """
    speeds = [column for column in block.columns if column.channel in AWSX_SPEEDS]
    if not speeds or settings.is_unchecked:  # Its owner may have written rules that do the same.
        return
    are_whole = pl.all_horizontal((column.value % 1 == 0).fill_null(True) for column in speeds)
    are_floats = pl.any_horizontal(
        cells[column.channel].str.contains(".", literal=True).fill_null(False) for column in speeds
    )
    is_early = (block.written < _AWSXD_CONVERTS_FROM).fill_null(False)
    is_as_sent = pl.select(are_whole & (~are_floats | pl.lit(is_early))).to_series()
    size, doubt = awsx_speed_unit(settings)
    for column in speeds:
        column.value = (column.value * size).round(6).zip_with(is_as_sent, column.value)
        if doubt:
            column.words = pl.select(pl.when(is_as_sent).then(pl.lit(doubt))).to_series()


AWSXD = _preset("awsxd", missing=AWSX_MISSING, adjust=_convert_early_speeds)
OSOD = _preset("osod")
VIVAD = _preset("vivad", unit_of=vivad_unit)
WEEWX = _preset("weewx", has_own_format=True, system_column=WEEWX_SYSTEM, systems=WEEWX_SYSTEMS)
