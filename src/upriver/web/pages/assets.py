"""Styles and scripts. They hold no data, so the sign-in page can load them without a token."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from upriver.web.access.sessions import STATIC
from upriver.web.refusals import Refusal

_PLOTLY = "plotly.min.js"
_OWN = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class _Asset(NamedTuple):
    compressed: bytes
    tag: str


def routes() -> APIRouter:
    router = APIRouter()

    @router.get(STATIC + "{name}")
    def asset(request: Request, name: str) -> Response:
        if name != _PLOTLY and name not in _OWN:
            raise Refusal(404, "there is no such file")
        body, tag = _load(name)
        headers = {"ETag": tag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
        if request.headers.get("if-none-match") == tag:
            return Response(None, 304, headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            headers["Content-Encoding"] = "gzip"
        else:
            body = gzip.decompress(body)
        return Response(body, headers=headers, media_type=_TYPES[Path(name).suffix])

    return router


@cache
def _load(name: str) -> _Asset:
    data = (_OWN.get(name) or files("plotly") / "package_data" / _PLOTLY).read_bytes()
    return _Asset(gzip.compress(data, 6), f'W/"{hashlib.sha256(data).hexdigest()[:20]}"')
