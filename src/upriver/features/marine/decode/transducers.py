"""XDR: any number of transducers' readings, each with a type, a unit and a name."""

import re

from upriver.decode.message_parts import Value, as_json
from upriver.features.marine.decode.fields import Fields, kelvin, number
from upriver.features.marine.decode.paths import DEGREE, Values

# By type and unit: the path's last part, and the factor to SI.
_TRANSDUCERS = {
    b"AD": ("offsetAngle", DEGREE), b"PB": ("pressure", 1e5), b"PP": ("pressure", 1.0),
    b"HP": ("relativeHumidity", 0.01), b"UV": ("voltage", 1.0), b"IA": ("current", 1.0),
    b"TR": ("revolutions", 1 / 60), b"FH": ("frequency", 1.0), b"DM": ("distance", 1.0),
    b"VM": ("volume", 1.0), b"VP": ("currentLevel", 0.01), b"EP": ("currentLevel", 0.01),
    b"NN": ("force", 1.0), b"G": ("value", 1.0), b"S": ("state", 1.0),
}  # fmt: skip
_TRANSDUCER_PATHS = {
    (quantity, name): path
    for path, quantity, names in (
        ("environment.outside.temperature", "temperature", "AIRTEMP TEMPAIR AIR"),
        ("environment.outside.temperature", "temperature", "ENV_OUTAIR_T ENV_OUTSIDE_T"),
        ("environment.water.temperature", "temperature", "WATERTEMP WTHI WATER ENV_WATER_T"),
        ("environment.outside.pressure", "pressure", "BARO BAROMETER ENV_ATMOS_P"),
        ("environment.outside.humidity", "relativeHumidity", "HUMIDITY ENV_OUTSIDE_H"),
        ("steering.rudderAngle", "offsetAngle", "RUDDER"),
        ("roll", "offsetAngle", "HEEL ROLL"),
        ("pitch", "offsetAngle", "TRIM PTCH PITCH"),
        ("yaw", "offsetAngle", "YAW"),
    )
    for name in names.split()
}  # fmt: skip
# Groups are found by their shape, not by counting: some instruments send a type letter twice.
_TRANSDUCER = re.compile(rb"(?:^|,)([A-Z]),([-+]?(?:\d{1,15}(?:\.\d*)?|\.\d+)|),([A-Z]?),([^,]*)")


def read_xdr(f: Fields) -> Values:
    found: dict[str, Value] = {}
    groups = _TRANSDUCER.findall(b",".join(f))
    if not groups and any(f):
        raise ValueError(f)
    for kind, size, unit, label in groups:
        if not size:
            continue
        if kind == b"C" and unit in (b"C", b"F", b"K"):
            quantity, value = "temperature", kelvin(size, unit)
        elif known := _TRANSDUCERS.get(kind + unit):
            quantity, value = known[0], number(size, known[1])
        else:
            quantity, value = f"value{(kind + unit).decode()}", number(size)
        name = re.sub(r"\W+", "_", label.decode("latin_1"), flags=re.A).strip("_") or "unnamed"
        found[_TRANSDUCER_PATHS.get((quantity, name.upper()), f"sensors.{name}.{quantity}")] = value
    if attitude := {axis: found.pop(axis) for axis in ("roll", "pitch", "yaw") if axis in found}:
        found["navigation.attitude"] = as_json(attitude)
    return list(found.items())
