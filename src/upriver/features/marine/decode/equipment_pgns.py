"""The NMEA 2000 messages about engines, tanks, batteries, switches and AC power."""

from collections.abc import Callable, Mapping

from upriver.decode.message_parts import FALSE, TRUE, Value
from upriver.features.marine.decode import paths
from upriver.features.marine.decode.paths import Values
from upriver.features.marine.decode.pgn_fields import PgnMessage

_TANKS = dict(
    enumerate(("fuel", "freshWater", "wasteWater", "liveWell", "lubrication", "blackWater"))
)
# By field, from the lowest bit: the end of each alarm's path, and its message.
_ENGINE_ALARMS = {
    "discreteStatus1": {
        "checkEngine": "Check {} Engine",
        "overTemperature": "{} Engine Over Temperature",
        "lowOilPressure": "{} Engine Low Oil Pressure",
        "lowOilLevel": "{} Engine Low Oil Level",
        "lowFuelPressure": "{} Engine Low Fuel Pressure",
        "lowSystemVoltage": "{} Low System Voltage",
        "lowCoolantLevel": "{} Engine Low Coolant Level",
        "waterFlow": "{} Engine Water Flow",
        "waterInFuel": "{} Water in Fuel",
        "chargeIndicator": "{} Engine Charge Indicator",
        "preheatIndicator": "{} Preheat Indicator",
        "highBoostPressure": "{} Engine High Boost Pressure",
        "revLimitExceeded": "{} Engine Rev Limit Exceeded",
        "eGRSystem": "{} Engine EGR System",
        "throttlePositionSensor": "{} Engine Throttle Position Sensor",
        "emergencyStopMode": "{} Engine Emergency Stop Mode",
    },
    "discreteStatus2": {
        "warningLevel1": "{} Engine Warning Level 1",
        "warningLevel2": "{} Engine Warning Level 2",
        "powerReduction": "{} Engine Power Reduction",
        "maintenanceNeeded": "{} Engine Maintenance Needed",
        "commError": "{} Engine Comm Error",
        "subOrSecondaryThrottle": "{} Engine Sub or Secondary Throttle",
        "neutralStartProtect": "{} Neutral Start Protect",
        "shuttingDown": "{} Engine Shutting Down",
    },
}
_NO_STATUS = (-1, 0xFFFF)
_ENGINE_FIGURES = {
    "oilPressure": "oilPressure",
    "oilTemperature": "oilTemperature",
    "temperature": "temperature",
    "alternatorVoltage": "alternatorPotential",
    "fuel.rate": "fuelRate",
    "runTime": "totalEngineHours",
    "fuel.pressure": "fuelPressure",
    "coolantPressure": "coolantPressure",
    "engineLoad": "engineLoad",
    "engineTorque": "engineTorque",
}
_SWITCHES_IN_A_BANK = 28
_PHASES = {0: "A", 1: "B", 2: "C"}
_AC_FIGURES = (
    "voltage", "current", "frequency", "breakerSize", "realPower", "reactivePower", "powerFactor",
)  # fmt: skip


def _engine_name(m: PgnMessage) -> str:
    return {0: "port", 1: "starboard"}.get(m.code("instance"), str(m.code("instance")))


def _engine(names: Mapping[str, str]) -> Callable[[PgnMessage], Values]:
    return lambda m: m.under(f"propulsion.{_engine_name(m)}", names)


def _engine_condition(m: PgnMessage) -> Values:
    engine = _engine_name(m)
    values = m.under(f"propulsion.{engine}", _ENGINE_FIGURES)
    for field, alarms in _ENGINE_ALARMS.items():
        if (status := m.code(field)) in _NO_STATUS:
            continue
        for bit, (name, words) in enumerate(alarms.items()):
            is_raised = bool(status >> bit & 1)
            message = words.format(engine.capitalize()) + ("" if is_raised else " is Normal")
            path = f"notifications.propulsion.{engine}.{name}"
            values.append((path, paths.alarm(is_raised, message)))
    return values


def _battery(m: PgnMessage) -> str:
    return f"electrical.batteries.{max(m.code('instance'), 0)}"


def _battery_setup(m: PgnMessage) -> Values:
    labels = ("batteryType", "nominalVoltage", "chemistry")
    texts = {name: m.text(name) for name in labels}
    equalizes = {0: FALSE, 1: TRUE}.get(m.code("supportsEqualization"))
    figures = ("temperatureCoefficient", "peukertExponent", "chargeEfficiencyFactor")
    return [
        *(
            (f"{_battery(m)}.{name}", text if name == "nominalVoltage" else text and text.lower())
            for name, text in texts.items()
        ),
        (f"{_battery(m)}.supportsEqualization", equalizes),
        *m.under(
            _battery(m), {"capacity.nominalCharge": "capacity"} | {name: name for name in figures}
        ),
    ]


def _tank(m: PgnMessage) -> Values:
    tank = f"tanks.{_TANKS.get(m.code('type'), 'other')}.{max(m.code('instance'), 0)}"
    return m.under(tank, {"currentLevel": "level", "capacity": "capacity"})


def _switches(m: PgnMessage) -> Values:
    """Reads a bank's switches that are on or off. The others are absent, or report an error."""
    bank, values = max(m.code("instance"), 0), list[tuple[str, Value]]()
    for number in range(1, _SWITCHES_IN_A_BANK + 1):
        if (state := m.code(f"indicator{number}")) in (0, 1):
            switch = f"electrical.switches.bank.{bank}.{number}"
            values += [(f"{switch}.state", float(state)), (f"{switch}.order", float(number))]
    return values


def _ac_lines(group: str, label: str) -> Callable[[PgnMessage], Values]:
    def read(m: PgnMessage) -> Values:
        values = list[tuple[str, Value]]()
        for line in m.group():
            phase = _PHASES.get(line.code("line"), "A")  # A single phase may go unnumbered.
            prefix = f"electrical.{group}.{max(m.code('instance'), 0)}.{phase}"
            values.append((f"{prefix}.{label}", line.text(label)))
            values += line.under(prefix, {name: name for name in _AC_FIGURES})
        return values

    return read


EQUIPMENT_PGNS: dict[int, Callable[[PgnMessage], Values]] = {
    127488: _engine(
        {"revolutions": "speed", "boostPressure": "boostPressure", "drive.trimState": "tiltTrim"}
    ),
    127489: _engine_condition,
    127493: _engine(
        {"transmission.oilPressure": "oilPressure", "transmission.oilTemperature": "oilTemperature"}
    ),
    127501: _switches,
    127503: _ac_lines("ac", "acceptability"),
    127504: _ac_lines("inverters", "waveform"),
    127505: _tank,
    127506: lambda m: m.under(
        f"{_battery(m)}.capacity",
        {
            "stateOfCharge": "stateOfCharge",
            "stateOfHealth": "stateOfHealth",
            "timeRemaining": "timeRemaining",
            "remainingCharge": "remainingCapacity",
        },
    ),
    127508: lambda m: m.under(
        _battery(m), {name: name for name in ("voltage", "current", "temperature")}
    ),
    127513: _battery_setup,
}
