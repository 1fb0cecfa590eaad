"""Files that hold a hazard. They give no readings: layers are made of them in later commits."""

import re

from upriver.decode.decoder import Content, Decoder, Output
from upriver.decode.lines import narrowed

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GRID = re.compile(rb"\s*<.*?\bshakemap_grid\b", re.S)
_SECOND_DOCUMENT = re.compile(rb"\}\r?\n\{")
_FLOOD = re.compile(
    rb'\A\s*\{\s*"statusCode"|"type"\s*:\s*"(?:FeatureCollection|Topology)"'
    rb'|"features"\s*:\s*\[\s*\{\s*"geometry"'
)


class HazardFormat(Decoder):
    def feed(self, data: bytes) -> Output:
        return iter(())

    def excerpt(self, content: Content, position: int) -> str:
        return ""


class ShakeMapFormat(HazardFormat):
    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return bool(_GRID.match(narrowed(head[:4096])))

    @classmethod
    def claims_name(cls, file: str) -> bool:
        # A grid.xml that holds something else, such as an error page, is a grid that went wrong.
        return file.lower().removesuffix(".gz").endswith("grid.xml")


class FloodFormat(HazardFormat):
    @classmethod
    def recognises(cls, head: bytes) -> bool:
        text = narrowed(head)
        is_one_object = text.lstrip().startswith(b"{") and not _SECOND_DOCUMENT.search(text)
        return is_one_object and bool(_FLOOD.search(text))


class AshFormat(HazardFormat):
    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(_TIFF)
