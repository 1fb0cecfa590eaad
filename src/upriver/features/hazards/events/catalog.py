"""What the stored ComCat details say: which grids are one earthquake's, and which one counts."""

from collections.abc import Iterable

from upriver.engine.snapshot import Snapshot
from upriver.model.commits import Json
from upriver.model.products import Product

LISTING = "listing"  # the fact that a detail gives instead of a layer
DELETED, UNLISTED = -1, 0  # the ranks below those of the grids that stand


class EventCatalog:
    """The latest listing of each event. A listing knows a grid by its URL or its SHA-256."""

    def __init__(self, snapshot: Snapshot, products: Iterable[Product]) -> None:
        self._snapshot = snapshot
        self._by_id: dict[str, Json] = {}
        self._id_by_grid: dict[str, str] = {}
        details = (p for p in products if LISTING in p.facts and not p.withdrawn)
        for detail in sorted(details, key=lambda p: (p.facts[LISTING]["updated"], p.record)):
            listing = detail.facts[LISTING]
            self._by_id |= dict.fromkeys(listing["ids"], listing)
            for grid in (*listing["grids"], *listing["deleted_grids"]):
                self._id_by_grid |= dict.fromkeys(grid, listing["id"])

    def find(self, layer: Product) -> tuple[Json, int] | None:
        """Returns the listing of a grid's event, and the grid's rank. The highest is preferred."""
        if not (self._by_id and layer.facts["source_type"]):  # Only grids have one.
            return None
        record = self._snapshot.record(layer.record)
        keys = (record.url, record.stream_sha256.hex())
        name = next((self._id_by_grid[key] for key in keys if key in self._id_by_grid), layer.event)
        if not (listing := self._by_id.get(name or "")):
            return None
        ranks = [n for n, grid in enumerate(listing["grids"], 1) if set(keys) & set(grid)]
        was_deleted = any(set(keys) & set(grid) for grid in listing["deleted_grids"])
        return listing, max(ranks, default=DELETED if was_deleted else UNLISTED)
