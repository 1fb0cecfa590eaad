"""DSC: positions and distress alerts from other stations' radios."""

from upriver.decode.message_parts import BadMessage, as_json
from upriver.features.marine.decode import paths
from upriver.features.marine.decode.fields import Fields
from upriver.features.marine.decode.paths import Pairs
from upriver.features.marine.decode.targets import context
from upriver.model.commits import Json

_DISTRESS = b"12"
_NATURES = {
    b"00": "fire", b"01": "flooding", b"02": "collision", b"03": "grounding", b"04": "listing",
    b"05": "sinking", b"06": "adrift", b"07": "undesignated", b"08": "abandon", b"09": "piracy",
    b"10": "mob", b"12": "epirb",
}  # fmt: skip


def read_dsc(talker: str, f: Fields, memory: Json, now: int) -> Pairs:
    form, caller, category, subject, _, place, _, casualty, relayed = (f + [b""] * 9)[:9]
    values = [("navigation.position", _position(place))]
    if _DISTRESS in (form, category):
        # A relay or an acknowledgement names the ship in distress in fields of its own.
        if casualty:
            caller, subject = casualty, relayed or subject
        nature = _NATURES.get(subject, "unassigned")
        alert = {
            "state": "emergency",
            "method": ["visual", "sound"],
            "message": f"DSC distress alert: {nature}",
        }
        values.append((f"notifications.{nature}", as_json(alert)))
    elif subject != b"21":
        raise BadMessage("DSC calls with neither a position nor a distress alert are not decoded")
    if len(caller) < 9 or not caller.isdigit():
        raise ValueError(caller)
    return paths.on_tracks(context("vessels", int(caller[:9])), talker, values)


def _position(digits: bytes) -> str | None:
    """Reads a position from a quadrant, ddmm and dddmm. All nines mean unknown."""
    if len(digits) != 10 or not digits.isdigit() or (quadrant := int(digits[:1])) > 3:
        return None
    latitude = int(digits[1:3]) + int(digits[3:5]) / 60
    longitude = int(digits[5:8]) + int(digits[8:]) / 60
    return paths.position(
        -latitude if quadrant & 2 else latitude, -longitude if quadrant & 1 else longitude
    )
