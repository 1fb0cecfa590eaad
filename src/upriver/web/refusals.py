"""Saying no to a request, in the form that its sender can read."""

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

RETRY_SECONDS = 5

_HEADERS = {
    401: {"WWW-Authenticate": 'Basic realm="Upriver"'},
    408: {"Connection": "close"},
    503: {"Retry-After": str(RETRY_SECONDS)},
}
_INFLUX_CODES = {
    401: "unauthorized",
    403: "forbidden",
    413: "request too large",
    415: "unsupported media type",
    503: "unavailable",
}


class Refusal(HTTPException):
    """A route may raise it too."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(status, reason, _HEADERS.get(status))


async def answer(connection: HTTPConnection, refusal: Exception) -> Response:
    assert isinstance(refusal, Refusal)
    body = {"error": refusal.detail}
    if connection.scope["path"].startswith("/api/v2/"):
        code = _INFLUX_CODES.get(refusal.status_code, "invalid")
        body = {"code": code, "message": refusal.detail}
    return JSONResponse(body, refusal.status_code, refusal.headers)
