"""GSV: the satellites in view, four to a sentence."""

from upriver.decode.message_parts import BadMessage, as_json, make_room
from upriver.features.marine.decode.fields import Fields, number
from upriver.features.marine.decode.paths import DEGREE, Pairs, on_tracks
from upriver.model.commits import Json

_SYSTEMS = {
    "GP": "GPS", "GL": "GLONASS", "GA": "GALILEO", "GB": "BEIDOU", "BD": "BEIDOU", "GQ": "QZSS",
    "GI": "NAVIC",
}  # fmt: skip


def read_gsv(talker: str, f: Fields, memory: Json, now: int) -> Pairs:
    total, part, count = int(f[0]), int(f[1]), int(f[2] or 0)
    if not 1 <= part <= total <= 32:
        raise ValueError(f)
    # A field left over after the groups of four is version 4.10's signal id.
    satellites = [
        [int(f[at]), number(f[at + 1], DEGREE), number(f[at + 2], DEGREE), number(f[at + 3])]
        for at in range(3, min(len(f) - 3, 19), 4)
        if f[at]
    ]
    waiting = memory.setdefault("satellites", {})
    _, expected, earlier = waiting.pop(talker, (now, None, []))
    if part > 1:
        if expected != [total, part]:
            raise BadMessage("a GSV sentence without those before it")
        satellites = earlier + satellites
    if part < total:
        make_room(waiting, 16)
        waiting[talker] = [now, [total, part + 1], satellites]
        return ()
    named = [
        {"id": prn, "elevation": elevation, "azimuth": azimuth, "SNR": strength}
        for prn, elevation, azimuth, strength in satellites
    ]
    view: Json = {"count": count, "satellites": named}
    if talker in _SYSTEMS:
        view["gnss"] = _SYSTEMS[talker]
    return on_tracks("", talker, [("navigation.gnss.satellitesInView", as_json(view))])
