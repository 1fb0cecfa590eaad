"""The NMEA 2000 messages about the own vessel, and the Signal K paths of their fields."""

from collections.abc import Callable

from upriver.decode.message_parts import BadMessage, as_json
from upriver.features.marine.decode import paths
from upriver.features.marine.decode.equipment_pgns import EQUIPMENT_PGNS
from upriver.features.marine.decode.paths import Values
from upriver.features.marine.decode.pgn_fields import PgnMessage

_NORTHS = {0: "True", 1: "Magnetic"}
_GNSS_TYPES = dict(enumerate((
    "GPS", "GLONASS", "Combined GPS/GLONASS", "GPS+SBAS/WAAS", "GPS+SBAS/WAAS+GLONASS", "Chayka",
    "Integrated", "Surveyed", "Galileo",
)))  # fmt: skip
_INTEGRITY = {0: "no Integrity checking", 1: "Safe", 2: "Caution", 3: "Unsafe"}
_WINDS = {
    0: ("directionTrue", "speedOverGround"),
    1: ("directionMagnetic", "speedOverGround"),
    2: ("angleApparent", "speedApparent"),
    3: ("angleTrueWater", "speedTrue"),
    4: ("angleTrueWater", "speedTrue"),
}
_BOAT_REFERENCED = 3
_TEMPERATURES = dict(enumerate((
    "environment.water.temperature", "environment.outside.temperature",
    "environment.inside.temperature", "environment.inside.engineRoom.temperature",
    "environment.inside.mainCabin.temperature", "tanks.liveWell.{}.temperature",
    "tanks.baitWell.{}.temperature", "environment.inside.refrigerator.temperature",
    "environment.inside.heating.temperature", "environment.outside.dewPointTemperature",
    "environment.outside.apparentWindChillTemperature",
    "environment.outside.theoreticalWindChillTemperature",
    "environment.outside.heatIndexTemperature", "environment.inside.freezer.temperature",
    "propulsion.{}.exhaustTemperature",
)))  # fmt: skip
_HUMIDITIES = {0: "environment.inside.relativeHumidity", 1: "environment.outside.humidity"}
_PRESSURES = {0: "environment.outside.pressure"}
_PLACES = {130312: _TEMPERATURES, 130313: _HUMIDITIES, 130314: _PRESSURES, 130316: _TEMPERATURES}
_INSIDE = "environment.inside"


def _from_north(path: str, m: PgnMessage, field: str, reference: str) -> Values:
    north = _NORTHS.get(m.code(reference))
    return [(path + north, m.number(field))] if north else ()


def _heading(m: PgnMessage) -> Values:
    errors = m.under(
        "navigation", {"magneticDeviation": "deviation", "magneticVariation": "variation"}
    )
    return [*_from_north("navigation.heading", m, "heading", "reference"), *errors]


def _course(m: PgnMessage) -> Values:
    course = _from_north("navigation.courseOverGround", m, "cog", "cogReference")
    return [*course, ("navigation.speedOverGround", m.number("sog"))]


def _current(m: PgnMessage, reference: str) -> Values:
    north = _NORTHS.get(m.code(reference))
    parts = ({f"set{north}": m.number("set")} if north else {}) | {"drift": m.number("drift")}
    return [("environment.current", paths.composite(parts))]


def _speed(m: PgnMessage) -> Values:
    through_water = m.number("speedWaterReferenced")
    sensor = None if through_water is None else m.text("speedWaterReferencedType")
    return (
        ("navigation.speedThroughWater", through_water),
        ("navigation.speedThroughWaterReferenceType", sensor),
        ("navigation.speedOverGround", m.number("speedGroundReferenced")),
    )


def _fix(m: PgnMessage) -> Values:
    figures = {
        "antennaAltitude": "altitude", "satellites": "numberOfSvs", "horizontalDilution": "hdop",
        "positionDilution": "pdop", "geoidalSeparation": "geoidalSeparation",
        "differentialAge": "ageOfDgnssCorrections", "differentialReference": "referenceStationId",
    }  # fmt: skip
    return [
        ("navigation.position", m.position() if m.code("method") != 0 else None),
        ("navigation.datetime", m.datetime()),
        ("navigation.gnss.type", _GNSS_TYPES.get(m.code("gnssType"))),
        ("navigation.gnss.methodQuality", paths.FIX_QUALITIES.get(m.code("method"))),
        ("navigation.gnss.integrity", _INTEGRITY.get(m.code("integrity"))),
        *m.under("navigation.gnss", figures),
    ]


def _satellites(m: PgnMessage) -> Values:
    names = {"elevation": "elevation", "azimuth": "azimuth", "SNR": "snr"}
    seen = [
        {"id": one.code("prn")} | {name: one.number(field) for name, field in names.items()}
        for one in m.group()
        if one.code("prn") >= 0
    ]
    view = as_json({"count": m.code("satsInView"), "satellites": seen})
    return [("navigation.gnss.satellitesInView", view if m.code("satsInView") >= 0 else None)]


def _wind(m: PgnMessage) -> Values:
    if m.code("reference") not in _WINDS:
        return ()
    (angle_name, speed_name), angle = _WINDS[m.code("reference")], m.number("windAngle")
    if angle is not None and angle_name.startswith("angle"):
        angle = paths.signed(angle)
    return (
        (f"environment.wind.{angle_name}", angle),
        (f"environment.wind.{speed_name}", m.number("windSpeed")),
    )


def _sensor_path(known: dict[int, str], place: int, instance: int, quantity: str = "") -> str:
    """Returns the path of a sensor, with `{}` where the schema has room for its instance."""
    path = known.get(place, f"sensors.source{place}.{{}}.{quantity}")
    zone, _, name = path.rpartition(".")
    return f"{zone}.{{}}.{name}" if instance and zone == _INSIDE else path


def _sensor_reading(
    m: PgnMessage, known: dict[int, str], source: str, field: str, quantity: str
) -> Values:
    """Reads a value whose place is a code."""
    instance = max(m.code("instance"), 0)
    path = _sensor_path(known, m.code(source), instance, quantity)
    return [(path.format(instance), m.number(field))]


def source_suffix(pgn: int, m: PgnMessage) -> str:
    """Returns what keeps apart two things that one sender reports on the same path."""
    if pgn == 130306 and m.code("reference") == _BOAT_REFERENCED:
        return ".boat"
    if pgn in _PLACES and (instance := m.code("instance")) > 0:
        return (
            "" if "{}" in _sensor_path(_PLACES[pgn], m.code("source"), instance) else f".{instance}"
        )
    return ""


def _weather(m: PgnMessage) -> Values:
    return [
        *_sensor_reading(m, _TEMPERATURES, "temperatureSource", "temperature", "temperature"),
        *_sensor_reading(m, _HUMIDITIES, "humiditySource", "humidity", "humidity"),
        ("environment.outside.pressure", m.number("atmosphericPressure")),
    ]


def _waypoint(m: PgnMessage) -> Values:
    m.recalled["course"] = "Rhumbline" if m.code("calculationType") == 1 else "GreatCircle"
    course, north = f"navigation.course{m.recalled['course']}", "courseBearingReference"
    return [
        *_from_north(f"{course}.bearingTrack", m, "bearingOriginToDestinationWaypoint", north),
        *_from_north(
            f"{course}.nextPoint.bearing", m, "bearingPositionToDestinationWaypoint", north
        ),
        (f"{course}.nextPoint.position", m.position("destinationLatitude", "destinationLongitude")),
        (f"{course}.nextPoint.distance", m.number("distanceToWaypoint")),
        (f"{course}.nextPoint.velocityMadeGood", m.number("waypointClosingVelocity")),
    ]


def _route(m: PgnMessage) -> Values:
    """Reads the route's name and its points around the boat. Only 129284 says how it is sailed."""
    if "course" not in m.recalled:
        raise BadMessage("a route before its sender's first PGN 129284")
    course = f"navigation.course{m.recalled['course']}"
    values = [(f"{course}.activeRoute.name", m.text("routeName") or None)]
    for name, point in zip(("previous", "next", "following"), m.group(), strict=False):
        values.append((f"{course}.{name}Point.name", point.text("wpName") or None))
        if name != "next":  # Its position comes in 129284.
            position = point.position("wpLatitude", "wpLongitude")
            values.append((f"{course}.{name}Point.position", position))
    return values


def _rudder(m: PgnMessage) -> Values:
    return [
        ("steering.rudderAngle", m.number("position")),
        ("steering.rudderAngleTarget", m.number("angleOrder")),
    ]


PGNS: dict[int, Callable[[PgnMessage], Values]] = {
    **EQUIPMENT_PGNS,
    126992: lambda m: [("navigation.datetime", m.datetime())],
    127237: lambda m: _from_north(
        "steering.autopilot.target.heading", m, "headingToSteerCourse", "headingReference"
    ),
    127245: _rudder,
    127250: _heading,
    127251: lambda m: [("navigation.rateOfTurn", m.number("rate"))],
    127257: lambda m: [
        (
            "navigation.attitude",
            paths.composite({axis: m.number(axis) for axis in ("roll", "pitch", "yaw")}),
        )
    ],
    127258: lambda m: [("navigation.magneticVariation", m.number("variation"))],
    128259: _speed,
    128267: lambda m: paths.depths(m.number("depth"), m.number("offset")),
    128275: lambda m: m.under("navigation", {"log": "log", "trip.log": "tripLog"}),
    129025: lambda m: [("navigation.position", m.position())],
    129026: _course,
    129029: _fix,
    129033: lambda m: [("navigation.datetime", m.datetime())],
    129283: lambda m: [("navigation.courseRhumbline.crossTrackError", m.number("xte"))],
    129284: _waypoint,
    129285: _route,
    129291: lambda m: _current(m, "setReference"),
    129539: lambda m: [("navigation.gnss.horizontalDilution", m.number("hdop"))],
    129540: _satellites,
    130306: _wind,
    130310: lambda m: m.under(
        "environment",
        {
            "water.temperature": "waterTemperature",
            "outside.pressure": "atmosphericPressure",
            "outside.temperature": "outsideAmbientAirTemperature",
        },
    ),
    130311: _weather,
    130312: lambda m: _sensor_reading(
        m, _TEMPERATURES, "source", "actualTemperature", "temperature"
    ),
    130313: lambda m: _sensor_reading(m, _HUMIDITIES, "source", "actualHumidity", "humidity"),
    130314: lambda m: _sensor_reading(m, _PRESSURES, "source", "pressure", "pressure"),
    130316: lambda m: _sensor_reading(m, _TEMPERATURES, "source", "temperature", "temperature"),
    130577: lambda m: [*_course(m), *_current(m, "cogReference")],
}
