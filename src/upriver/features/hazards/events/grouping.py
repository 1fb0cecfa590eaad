"""Groups layers into events. The grouping is not stored, so the order of arrival cannot matter."""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field

from upriver.engine.snapshot import Snapshot
from upriver.features.hazards.events.inputs import ASH, EARTHQUAKE, FLOOD, IMPACT, LAYER
from upriver.model.errors import NotFoundError, nearest
from upriver.model.products import Product
from upriver.model.times import MINUTE

_SAME_QUAKE = 5  # degrees between two epicentres; an early one can be far out


@dataclass
class Event:
    """One earthquake, flood or eruption, with every version of its layer."""

    id: str
    layers: list[Product]  # its versions, oldest first
    impacts: dict[int | None, Product] = field(default_factory=dict)  # by layer
    receded: int | None = None  # when a reply first showed no flood

    @property
    def standing(self) -> list[Product]:
        """The layers that have not been withdrawn."""
        return [layer for layer in self.layers if not layer.withdrawn]

    @property
    def current(self) -> Product:
        return max(self.standing, key=precedence)

    def made_of(self, layer: Product) -> list[Product]:
        """Returns the products of one version: its layer, and its impact if it has one."""
        return [layer, *filter(None, [self.impacts.get(layer.id)])]


def precedence(layer: Product) -> tuple[bool, str, int, int, int, int]:
    """Returns the sort key by which the greatest of an event's layers is the current one.

    Data-informed beats initial, then the greatest id wins, then the last to be issued.
    """
    source = layer.facts["source_type"]  # Only grids have one.
    return (source == "corrected", (source and layer.event) or "", *_issue(layer), layer.id)


def events(snapshot: Snapshot, as_of: int | None = None) -> list[Event]:
    """Lists the events, the latest first."""
    products = snapshot.products()
    if as_of is not None:
        made = (p for p in products if p.commit <= as_of)
        products = [p._replace(withdrawn=None) if (p.withdrawn or 0) > as_of else p for p in made]
    layers = [p for p in products if p.kind == LAYER and p.event]
    impacts = {p.parent: p for p in products if p.kind == IMPACT}
    dry, groups = defaultdict(list), defaultdict(list)
    for layer in layers:
        facts = layer.facts
        if facts["important"]:
            # A flood's id is only its hour, which the feeds of all regions share.
            feed = facts["device"] if facts["hazard"] == FLOOD else None
            groups[facts["hazard"], _identity(layer), feed].append(layer)
        elif not layer.withdrawn:
            dry[facts["device"]].append(_issue(layer))
    for issues in dry.values():
        issues.sort()

    found: dict[str, Event] = {}
    for (hazard, _, feed), members in groups.items():
        event = Event("", members, impacts)
        if event.standing:
            name = event.standing[0].event or ""
            event.id = f"{name}_{feed or hazard}" if name in found else name
            found[event.id] = event
            issues = dry[feed]
            first_later = bisect_right(issues, _issue(event.current))
            if first_later < len(issues):
                event.receded = issues[first_later][0]
    paired = _paired(list(found.values()))
    return sorted(paired, key=lambda event: (event.current.facts["time"], event.id), reverse=True)


def find(snapshot: Snapshot, name: str) -> Event:
    """Finds an event by its id, or by the id of any of its grids."""
    known = events(snapshot)
    by_name = {layer.event or "": event for event in known for layer in event.standing}
    by_name |= {event.id: event for event in known}
    if name not in by_name:
        hint = nearest(name, by_name) or "; `upriver hazard list` shows them"
        raise NotFoundError(f"there is no event {name!r:.200}{hint}")
    return by_name[name]


def _identity(layer: Product) -> object:
    """Returns what the layers of one event have in common.

    An eruption's id will not do: it holds the zone, and one moment can be typed in several zones.
    """
    facts = layer.facts
    if facts["hazard"] == ASH:
        return facts["keywords"]["volcano_name"].casefold(), facts["time"] // MINUTE
    return layer.event


def _issue(layer: Product) -> tuple[int, int, int]:
    """Returns a sort key for when a layer was issued.

    Among an eruption's forms, the last one sent counts, whatever seconds it gives.
    """
    form = layer.facts["eruption"]
    return 0 if form else layer.facts["issued"], form, layer.record


def _paired(separate: list[Event]) -> list[Event]:
    """Merges each data-informed grid into the event of its earthquake.

    Such a grid has an id and an epicentre of its own, but the same time.
    """
    result, by_time = [], defaultdict[int, list[Event]](list)
    for event in sorted(separate, key=lambda event: (not _has_initial(event), event.id)):
        facts = event.current.facts
        if facts["hazard"] != EARTHQUAKE:
            result.append(event)
            continue
        peers = [] if _has_initial(event) else by_time[facts["time"]]
        distance, _, peer = min(
            ((_degrees_between(event, peer), peer.id, peer) for peer in peers),
            default=(math.inf, "", event),
        )
        if distance <= _SAME_QUAKE:
            peer.layers = sorted(peer.layers + event.layers, key=lambda layer: layer.id)
        else:
            by_time[facts["time"]].append(event)
            result.append(event)
    return result


def _has_initial(event: Event) -> bool:
    return any(layer.facts["source_type"] == "initial" for layer in event.standing)


def _degrees_between(*pair: Event) -> float:
    one, other = (event.current.facts["keywords"] for event in pair)
    north, east = (one[k] - other[k] for k in ("earthquake_latitude", "earthquake_longitude"))
    return math.hypot(north, (east + 180) % 360 - 180)
