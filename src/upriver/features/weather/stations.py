"""The databases that weather stations' own programs keep, and the units of what is in them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from upriver.model.descriptions import FormatSettings
from upriver.model.meaning import Kind, Traits


class StationTable(NamedTuple):
    """The table in which a station's program keeps its readings."""

    name: str
    time: str  # the column that dates a row: Unix seconds, unless `is_timestamp`
    station: str | None  # the column that names the station; None if the table has only one
    units: Mapping[str, str | None]  # by channel; see `weewx_unit` for WeeWX
    is_timestamp: bool = False  # a MySQL TIMESTAMP, which only UNIX_TIMESTAMP() reads exactly
    # For a table with a row for each reading: the columns with its channel and its value.
    long: tuple[str, str] | None = None


# In the order of a packet's fields. Speeds are as awsxd stores them; a packet names no unit.
AWSX_UNITS = {
    "sms_counter": None,
    "sample_interval": "min",
    "wind_avg": "m/s",
    "air_pressure": "hPa",
    "wind_min": "m/s",
    "wind_max": "m/s",
    "wind_daily_max": "m/s",
    "leaf_wetness": None,
    "wind_dir": "°",
    "wind_stability": None,  # from 0, steady, to 15
    "sun_radiation": "W/m²",
    "temp_avg": "°C",
    "temp_daily_min": "°C",
    "temp_daily_max": "°C",
    "soil_temp": "°C",
    "rainfall": "mm",
    "rainfall_daily": "mm",
    "soil_moisture": "kPa",
    "dewpoint": "°C",
    "humidity": "%",
    "humidity_daily_min": "%",
    "humidity_daily_max": "%",
    "power_supply": None,  # text: E for external, B for battery
    "battery_voltage": "V",
}
AWSX_TRAITS = {
    "sms_counter": Traits(Kind.COUNTER),
    "wind_avg": Traits(Kind.MEAN),
    "wind_min": Traits(Kind.MINIMUM),
    "wind_max": Traits(Kind.MAXIMUM),
    "wind_dir": Traits(Kind.MEAN, is_direction=True, is_signed=False),
    "temp_avg": Traits(Kind.MEAN),
    "rainfall": Traits(Kind.TOTAL),
    "rainfall_daily": Traits(Kind.COUNTER),
    "power_supply": Traits(Kind.STATE),
}
AWSX_MISSING = {"wind_dir": -1.0}
AWSX_SPEEDS = {channel for channel, unit in AWSX_UNITS.items() if unit == "m/s"}
_METRES_A_SECOND = {"km/h": 1 / 3.6, "mph": 0.44704, "knots": 1852 / 3600, "m/s": 1.0}


class SpeedUnit(NamedTuple):
    """The size of the unit that an AWS-X is set to, and the words that flag a speed if unknown."""

    metres_a_second: float
    doubt: str


def awsx_speed_unit(settings: FormatSettings) -> SpeedUnit:
    """Returns the unit that a rule gives, or else km/h, which is awsxd's default."""
    is_settled = settings.wind_unit or settings.is_unchecked
    size = _METRES_A_SECOND[settings.wind_unit or "km/h"]
    return SpeedUnit(size, "" if is_settled else "uncertain unit")


_OSOD_UNITS = {
    "airtemp_avg": "°C",
    "airpressure": "hPa",
    "humidity": "%",
    "windspeed_avg": "m/s",
    "wind_dir": "°",
    "windspeed_max": "m/s",
    "windspeed_min": "m/s",
}
_VIVAD_UNITS = {
    "AVG_WIND": "m/s",
    "GUST_WIND": "m/s",
    "WIND_DIRECTION": "°",
    "AIR_TEMP": "°C",
    "AIR_HUMIDITY": "%",
    "AIR_PRESSURE": "hPa",
    "VISIBILITY": "m",
    "WATER_TEMP": "°C",
    "WATER_LEVEL": "cm",
}

STATION_TABLES = {
    # The time of arrival, since stations' own clocks (`tstamp`) can be years out.
    "awsxd": StationTable("awsx", "create_stamp", "station", AWSX_UNITS, is_timestamp=True),
    # It has no key, so a repeated poll is a repeated row. `instance` may be null.
    "osod": StationTable("osod", "sample_tstamp", "instance", _OSOD_UNITS),
    # Its values are text.
    "vivad": StationTable(
        "vivad_samples",
        "sample_tstamp",
        "station_name",
        _VIVAD_UNITS,
        long=("sample_type", "sample_value"),
    ),
    # The time ends the row's interval. Users add columns of their own.
    "weewx": StationTable("archive", "dateTime", None, {}),
}


def vivad_unit(sample_type: str) -> str | None:
    if sample_type.startswith("WATER_CURRENT_"):
        return "°" if sample_type.endswith("_DIR") else "knot"
    return _VIVAD_UNITS.get(sample_type)


WEEWX_SYSTEM = "usUnits"  # the column that says which of these a row is in
WEEWX_SYSTEMS = {1: "US", 16: "METRIC", 17: "METRICWX"}

# Each unit that differs between systems: its zero and its size, in the METRICWX unit.
WEEWX_SCALES = {
    "°F": (32, 5 / 9),
    "inHg": (0, 33.86388),
    "mph": (0, 0.44704),
    "km/h": (0, 1 / 3.6),
    "in": (0, 25.4),
    "in/h": (0, 25.4),
    "cm": (0, 10),
    "cm/h": (0, 10),
    "mi": (0, 1.609344),
    "ft": (0, 0.3048),
}

# Columns, and their unit in each system, or in all three.
_WEEWX_UNITS = (
    (
        r"(app|extra|heating|in|leaf|out|soil)Temp\d*|(inD|d)ewpoint\d*|(heatindex|humidex)\d*"
        r"|windchill|outWetbulb|THSW",
        ("°F", "°C", "°C"),
    ),
    (r"altimeter|barometer|pressure", ("inHg", "hPa", "hPa")),
    (r"windSpeed(10)?|windGust", ("mph", "km/h", "m/s")),
    (r"rain(24)?|(hour|day|month|year|storm|total)Rain|ET|hail|snow(Depth)?", ("in", "cm", "mm")),
    (r"(rain|hail|snow)Rate", ("in/h", "cm/h", "mm/h")),
    (r"windrun|lightning_distance", ("mi", "km", "km")),
    (r"cloudbase", ("ft", "m", "m")),
    (r"windDir(10)?|windGustDir", "°"),
    (r"(in|out)Humidity|extraHumid\d+|rxCheckPercent|snowMoisture|cloudcover", "%"),
    (r"radiation|maxSolarRad", "W/m²"),
    (r"(consBattery|heating|reference|supply)Voltage", "V"),
    (r"co2?|nh3|o3|pb|so2", "ppm"),
    (r"no2|pm(1_0|2_5|10_0)", "µg/m³"),
    (r"soilMoist\d+", "cbar"),
    (r"illuminance", "lux"),
    (r"noise", "dB"),
    (r"(rain|sunshine|daySunshine)Dur", "s"),
    (r"interval", "min"),
)


def weewx_unit(column: str, system: int) -> str | None:
    """Returns a column's unit in one of WEEWX_SYSTEMS.

    Counts, codes and users' columns have none.
    """
    for columns, unit in _WEEWX_UNITS:
        if re.fullmatch(columns, column):
            return unit if isinstance(unit, str) else unit[list(WEEWX_SYSTEMS).index(system)]
    return None


# How WeeWX makes a row from the packets of its interval. It takes the mean of all other columns.
_WEEWX_TRAITS = {
    r"rain|ET|hail|snow|windrun|lightning_strike_count|(rain|sunshine)Dur": Traits(Kind.TOTAL),
    r"(day|week|month|year|storm|total)(Rain|ET)|daySunshineDur": Traits(Kind.COUNTER),
    r"windGust": Traits(Kind.MAXIMUM),
    r"windDir(10)?|windGustDir": Traits(Kind.MEAN, is_direction=True, is_signed=False),
    r"\w*[bB]atteryStatus\d*": Traits(Kind.STATE),
    r"hourRain|rain24|wind(Speed2|Speed10|Gust10)|consBatteryVoltage|interval": Traits(Kind.SAMPLE),
}


def weewx_traits(column: str) -> Traits:
    fitting = (traits for names, traits in _WEEWX_TRAITS.items() if re.fullmatch(names, column))
    return next(fitting, Traits(Kind.MEAN))
