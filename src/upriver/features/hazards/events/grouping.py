"""Groups layers into events. The grouping is not stored, so the order of arrival cannot matter."""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field

from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.features.hazards.events.catalog import DELETED, UNLISTED, EventCatalog
from upriver.features.hazards.events.inputs import ASH, EARTHQUAKE, FLOOD, IMPACT, LAYER
from upriver.features.hazards.rules import WithdrawalRule
from upriver.model.commits import Json
from upriver.model.errors import NotFoundError, nearest
from upriver.model.products import Product
from upriver.model.rules import Revision
from upriver.model.times import DAY, MINUTE

_SAME_QUAKE = 5  # degrees between two epicentres; an early one can be far out
_SAME_FLOOD = 2 * DAY  # between two replies; after longer, nobody knows that it stayed wet


@dataclass
class Event:
    """One earthquake, flood or eruption, with every version of its layer."""

    id: str
    layers: list[Product]  # its versions, oldest first
    impacts: dict[int | None, Product] = field(default_factory=dict)  # by layer
    receded: int | None = None  # when a reply first showed no flood
    listing: Json = field(default_factory=dict)  # ComCat's latest, if it has the event
    ranks: dict[int, int] = field(default_factory=dict)  # in that listing, by layer
    aliases: list[str] = field(default_factory=list)  # the ids of a flood's later hours
    withdrawals: list[Revision[WithdrawalRule]] = field(default_factory=list)

    @property
    def standing(self) -> list[Product]:
        """The layers that have not been withdrawn."""
        return [layer for layer in self.layers if not layer.withdrawn]

    @property
    def current(self) -> Product:
        return max(self.standing, key=self.precedence)

    @property
    def deleted(self) -> int | None:
        """When ComCat showed that the event, or each of its ShakeMaps, had been deleted."""
        is_deleted = self.listing.get("is_deleted") or self.ranks.get(self.current.id) == DELETED
        return self.listing["updated"] if is_deleted else None

    @property
    def lacks_preferred_grid(self) -> bool:
        return 0 <= self.ranks.get(self.current.id, UNLISTED) < len(self.listing.get("grids", ()))

    def precedence(self, layer: Product) -> tuple[bool, int, str, int, int, int, int]:
        """Returns the sort key by which the greatest of the layers is the current one.

        Data-informed beats initial. Then comes ComCat's choice, the greatest id, the last issued.
        """
        source, rank = layer.facts["source_type"], self.ranks.get(layer.id, UNLISTED)
        name = (source and layer.event) or ""  # Only grids have a source type.
        return (source == "corrected", rank, name, *_issue(layer), layer.id)

    def figures(self, layer: Product) -> Json:
        """Returns the headline figures of one version, or nothing if it has no analysis."""
        impact = self.impacts.get(layer.id)
        return impact.facts if impact else {}

    def made_of(self, layer: Product) -> list[Product]:
        """Returns the products of one version: its layer, and its impact if it has one."""
        return [layer, *filter(None, [self.impacts.get(layer.id)])]


def events(snapshot: Snapshot, as_of: int | None = None) -> list[Event]:
    """Lists the events, the latest first, with those that a rule withdraws."""
    products = snapshot.products()
    if as_of is not None:
        made = (p for p in products if p.commit <= as_of)
        products = [p._replace(withdrawn=None) if (p.withdrawn or 0) > as_of else p for p in made]
    layers = [p for p in products if p.kind == LAYER and p.event]
    impacts = {p.parent: p for p in products if p.kind == IMPACT}
    dry, groups = defaultdict(list), defaultdict(list)
    catalog, listings, ranks = (
        EventCatalog(snapshot, products),
        dict[object, Json](),
        dict[int, int](),
    )
    for layer in layers:
        facts = layer.facts
        if listed := catalog.find(layer):
            listing, ranks[layer.id] = listed
            listings[listing["id"]] = listing
            groups[EARTHQUAKE, listing["id"], None].append(layer)
        elif facts["important"]:
            # A flood's id is only its hour, which the feeds of all regions share.
            feed = facts["device"] if facts["hazard"] == FLOOD else None
            groups[facts["hazard"], _identity(layer), feed].append(layer)
        elif not layer.withdrawn:
            dry[facts["device"]].append(_issue(layer))
    for issues in dry.values():
        issues.sort()

    found: dict[str, Event] = {}
    for (hazard, identity, feed), members in groups.items():
        event = Event("", members, impacts, None, listings.get(identity, {}), ranks)
        if event.standing:
            name = event.listing.get("id") or event.standing[0].event or ""
            event.id = f"{name}_{feed or hazard}" if name in found else name
            found[event.id] = event
            issues = dry[feed]
            first_later = bisect_right(issues, _issue(event.current))
            if first_later < len(issues):
                event.receded = issues[first_later][0]
    whole = _joined_floods(_paired(list(found.values())))
    for entry in _rules(snapshot, as_of).of_kind(WithdrawalRule):
        for event in whole:
            if _is_named(event, entry.rule):
                event.withdrawals.append(entry)
    return sorted(whole, key=lambda event: (event.current.facts["time"], event.id), reverse=True)


def find(snapshot: Snapshot, name: str) -> Event:
    """Finds an event by its id, by the id of any of its grids or hours, or by any id in ComCat."""
    known = events(snapshot)
    by_name = {layer.event or "": event for event in known for layer in event.standing}
    by_name |= {alias: event for event in known for alias in event.listing.get("ids", ())}
    by_name |= {name: event for event in known for name in (event.id, *event.aliases)}
    if name not in by_name:
        raise NotFoundError(f"there is no event {name!r:.200}{nearest(name, by_name)}")
    return by_name[name]


def _rules(snapshot: Snapshot, as_of: int | None) -> Rulebook:
    is_open = isinstance(snapshot, Transaction) and as_of == snapshot.id
    return snapshot.rules if is_open else snapshot.at(as_of).rules


def _is_named(event: Event, rule: WithdrawalRule) -> bool:
    """Tells whether a rule means this event, whichever of its ids the event now goes by."""
    layers = [layer for layer in event.layers if rule.selects_device(layer.facts["device"])]
    ids = (event.id, *event.aliases, *event.listing.get("ids", ()))
    return bool(layers) and rule.event in (*ids, *(layer.event for layer in layers))


def _joined_floods(separate: list[Event]) -> list[Event]:
    """Merges each hour of a flood into the hour before, unless the feed was dry between them."""
    result = [event for event in separate if event.current.facts["hazard"] != FLOOD]
    hours = (event for event in separate if event.current.facts["hazard"] == FLOOD)
    latest: dict[str, tuple[Event, int]] = {}  # each feed's flood, and when it was last reported
    for hour in sorted(hours, key=lambda event: _issue(event.current)):
        feed, issued = hour.current.facts["device"], hour.current.facts["issued"]
        flood, reported = latest.get(feed, (None, 0))
        if flood and flood.receded == hour.receded and issued - reported <= _SAME_FLOOD:
            flood.layers += hour.layers
            flood.aliases.append(hour.id)
        else:
            result.append(flood := hour)
        latest[feed] = flood, issued
    for flood in result:
        flood.layers.sort(key=lambda layer: layer.id)
    return result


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
