"""The formats of hazard files. They give no readings: their layers are made in later commits."""

import re

from upriver.decode.decoder import Content, Decoder, Output
from upriver.decode.lines import without_padding

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GRID = re.compile(rb"\s*<.*?\bshakemap_grid\b", re.S)
_PRODUCTS = re.compile(rb'"products"\s*:\s*[{[]')
_OF_COMCAT = re.compile(rb'"ids"\s*:\s*",|"preferredWeight"\s*:')
_SECOND_DOCUMENT = re.compile(rb"\}\r?\n\{")
_FLOOD = re.compile(
    rb'\A\s*\{\s*"statusCode"|"type"\s*:\s*"(?:FeatureCollection|Topology)"'
    rb'|"features"\s*:\s*\[\s*\{\s*"geometry"'
)
# Services send stations' readings in the same envelopes, as objects that are no areas.
_OBJECTS = re.compile(rb"\[\s*\{")
_AREAS = re.compile(rb'Polygon"|"Topology"|"area_id"|"pkey"|"state"\s*:\s*(?:"?\d|null)')


class HazardFormat(Decoder):
    """A format that gives no readings. By itself, it stands for a data-informed ShakeMap grid."""

    def feed(self, data: bytes) -> Output:
        return iter(())

    def excerpt(self, content: Content, position: int) -> str:
        return ""


class ShakeMapFormat(HazardFormat):
    """A ShakeMap grid.xml."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return bool(_GRID.match(without_padding(head[:4096])))

    @classmethod
    def claims_name(cls, file: str) -> bool:
        """Claims any grid.xml, so that an error page under that name is refused as a bad grid."""
        return file.lower().removesuffix(".gz").endswith("grid.xml")


class ComCatFormat(HazardFormat):
    """An earthquake's detail from ComCat, which says which of its grids counts."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        is_object = without_padding(head).lstrip().startswith(b"{")
        return is_object and bool(_PRODUCTS.search(head) and _OF_COMCAT.search(head))


class FloodFormat(HazardFormat):
    """A PetaBencana reply, in GeoJSON or TopoJSON."""

    may_use_arrival = True

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        text = without_padding(head)
        is_one_object = text.lstrip().startswith(b"{") and not _SECOND_DOCUMENT.search(text)
        holds_rows = _OBJECTS.search(text) and not _AREAS.search(text)
        return is_one_object and bool(_FLOOD.search(text)) and not holds_rows


class AshFormat(HazardFormat):
    """A GeoTIFF of the thickness of an ash fall."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(_TIFF)
