"""AIS targets in Signal K's terms, whether NMEA 0183 or NMEA 2000 carried them."""

from upriver.decode.message_parts import FALSE, TRUE, as_json
from upriver.features.marine.decode.paths import Values

# The spellings are Signal K's.
STATES = {
    0: "motoring", 1: "anchored", 2: "not under command", 3: "restricted manouverability",
    4: "constrained by draft", 5: "moored", 6: "aground", 7: "fishing", 8: "sailing",
    9: "hazardous material high speed", 10: "hazardous material wing in ground",
    12: "pushing", 14: "ais-sart",
}  # fmt: skip
MANEUVERS = {0: "not available", 1: "not engaged", 2: "engaged"}


def _decade(first: int, name: str, *, dangerous_goods: bool) -> dict[int, str]:
    names = dict.fromkeys(range(first, first + 9), name)
    names |= {first + n: f"{name} hazard cat {letter}" for n, letter in enumerate("ABCD", 1)}
    if dangerous_goods:
        names[first + 1] = f"{name} carrying dangerous goods"
    return names | {first + 9: f"{name} (no additional information)"}


_SHIP_TYPES = {
    **_decade(20, "Wing In Ground", dangerous_goods=False),
    29: "Wing In Ground (no other information)",
    **dict(enumerate((
        "Fishing", "Towing", "Towing exceeds 200m or wider than 25m",
        "Engaged in dredging or underwater operations", "Engaged in diving operations",
        "Engaged in military operations", "Sailing", "Pleasure",
    ), 30)),
    **_decade(40, "High speed craft", dangerous_goods=True),
    **dict(enumerate((
        "Pilot vessel", "SAR", "Tug", "Port tender", "Anti-pollution", "Law enforcement", "Spare",
        "Spare #2", "Medical", "RR Resolution No.18",
    ), 50)),
    **_decade(60, "Passenger ship", dangerous_goods=False),
    **_decade(70, "Cargo ship", dangerous_goods=True),
    **_decade(80, "Tanker", dangerous_goods=True),
    **_decade(90, "Other", dangerous_goods=True),
}  # fmt: skip

_AID_TYPES = dict(enumerate((
    "Reference Point", "RACON", "Fixed Structure Off Shore", "Emergency Wreck Marking Buoy",
    "Light, Without Sectors", "Light, With Sectors", "Leading Light Front", "Leading Light Rear",
    *(f"Beacon, Cardinal {side}" for side in "NESW"),
    *(f"Beacon, {mark}" for mark in (
        "Port Hand", "Starboard Hand", "Preferred Channel Port Hand",
        "Preferred Channel Starboard Hand", "Isolated Danger", "Safe Water", "Special Mark",
    )),
    *(f"Cardinal Mark {side}" for side in "NESW"),
    "Port Hand Mark", "Starboard Hand Mark", "Preferred Channel Port Hand",
    "Preferred Channel Starboard Hand", "Isolated danger", "Safe Water", "Special Mark",
    "Light Vessel/LANBY/Rigs",
), 1))  # fmt: skip


def context(group: str, mmsi: int) -> str:
    return f"{group}.urn:mrn:imo:mmsi:{mmsi:09}"


def words(padded: str | None) -> str | None:
    """Returns AIS text without its padding, which starts at the first @."""
    return (padded or "").partition("@")[0].replace("\x1e", "").strip() or None


def _coded(code: int | None, names: dict[int, str]) -> str | None:
    return as_json({"id": int(code), "name": names[code]}) if code and code in names else None


def particulars(
    name: str | None = None,
    callsign: str | None = None,
    ship_type: int | None = None,
    imo: int | None = None,
    destination: str | None = None,
    draft: float | None = None,
) -> Values:
    """Returns a target's name and other static data. Zero means unknown."""
    return (
        ("name", words(name)),
        ("communication.callsignVhf", words(callsign)),
        ("design.aisShipType", _coded(ship_type, _SHIP_TYPES)),
        ("registrations.imo", f"IMO {int(imo)}" if imo else None),
        ("navigation.destination.commonName", words(destination)),
        ("design.draft", as_json({"current": draft}) if draft else None),
    )


def hull(
    length: float | None,
    beam: float | None,
    from_bow: float | None = None,
    from_starboard: float | None = None,
) -> Values:
    """Returns a target's dimensions and its antenna's place. Zero means unknown."""
    return (
        ("design.length", as_json({"overall": float(length)}) if length else None),
        ("design.beam", float(beam) if beam else None),
        ("sensors.ais.fromBow", float(from_bow) if from_bow else None),
        ("sensors.ais.fromCenter", beam / 2 - from_starboard if beam and from_starboard else None),
    )


def aid(kind: int | None, off_position: bool, virtual: bool) -> Values:
    """Returns the type and state of an aid to navigation."""
    return (
        ("atonType", _coded(kind, _AID_TYPES)),
        ("offPosition", TRUE if off_position else FALSE),
        ("virtual", TRUE if virtual else FALSE),
    )
