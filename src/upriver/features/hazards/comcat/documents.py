"""ComCat's GeoJSON: a feed of summaries, and an event's detail with its ShakeMaps."""

from codecs import BOM_UTF8
from typing import Annotated, Self

from pydantic import Base64Bytes, BaseModel, BeforeValidator, Field, ValidationError

from upriver.model.commits import Json
from upriver.model.errors import InputError
from upriver.model.times import LATEST, MILLISECOND

_GRID = "download/grid.xml"

EventId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")]
Milliseconds = Annotated[int, Field(ge=0, lt=LATEST // MILLISECOND)]
_MayBeEmpty = BeforeValidator(lambda table: table or {})  # The server writes an empty one as [].


class _Document(BaseModel):
    @classmethod
    def parse(cls, data: bytes) -> Self:
        try:
            return cls.model_validate_json(data.removeprefix(BOM_UTF8))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "its text"
            raise InputError(f"this is not ComCat's GeoJSON: {place}: {first['msg']}") from None


class ProductContent(BaseModel):
    """A file of a product."""

    url: str = ""
    length: int | None = None
    sha256: Base64Bytes | None = None


class ShakeMap(BaseModel):
    """One version of a network's ShakeMap, or the notice that deletes it."""

    source: str
    code: str
    status: str
    updated: int = Field(alias="updateTime")
    weight: int = Field(0, alias="preferredWeight")
    contents: Annotated[dict[str, ProductContent], _MayBeEmpty] = {}

    @property
    def grid(self) -> ProductContent | None:
        return self.contents.get(_GRID)

    @property
    def is_deletion(self) -> bool:
        return self.status.upper() == "DELETE"


class _Products(BaseModel):
    shakemap: list[ShakeMap] = []


class _Properties(BaseModel):
    updated: Milliseconds
    mag: float | None = None
    status: str | None = None
    ids: str | None = None  # These two are lists, with a comma around each item.
    types: str | None = None
    products: Annotated[_Products, _MayBeEmpty] = _Products()  # only in a detail


class _Point(BaseModel):
    coordinates: list[float | None] = []


class Quake(_Document):
    """An event, as a summary or in detail."""

    id: EventId
    properties: _Properties
    geometry: _Point | None = None

    @property
    def ids(self) -> list[str]:
        """Every network's id for it. Any of them can become the preferred one."""
        return sorted({self.id, *filter(None, (self.properties.ids or "").split(","))})

    @property
    def has_shakemap(self) -> bool:
        return "shakemap" in (self.properties.types or "").split(",")

    @property
    def is_deleted(self) -> bool:
        return (self.properties.status or "").lower() == "deleted"

    def shakemaps(self) -> tuple[list[ShakeMap], list[ShakeMap]]:
        """Returns the versions that stand, the preferred one last, and those that were deleted.

        Weights rank only each map's latest version: an earlier one can weigh more.
        """
        versions = sorted(self.properties.products.shakemap, key=lambda each: each.updated)
        latest = {(each.source, each.code): each for each in versions}
        standing, deleted = list[ShakeMap](), list[ShakeMap]()
        for each in versions:
            (deleted if latest[each.source, each.code].is_deletion else standing).append(each)

        def preference(each: ShakeMap) -> tuple[bool, int]:
            is_latest = latest[each.source, each.code] is each
            return is_latest, each.weight if is_latest else 0

        return sorted(standing, key=preference), deleted

    def listing(self) -> Json:
        """Returns all that a detail says about which grids count."""

        def grids(versions: list[ShakeMap]) -> list[list[str]]:
            found = (each.grid for each in versions if each.grid)
            return [[grid.url, *([grid.sha256.hex()] if grid.sha256 else [])] for grid in found]

        standing, deleted = self.shakemaps()
        return {
            "id": self.id,
            "ids": self.ids,
            "is_deleted": self.is_deleted,
            "grids": grids(standing),
            "deleted_grids": grids(deleted),
        }


class SummaryFeed(_Document):
    """A summary feed, or the answer to a search."""

    features: list[Quake]
