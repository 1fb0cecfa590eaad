"""Refuses a request, in the form that its sender can read."""

from dataclasses import asdict
from typing import Any, Self
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response

from upriver.model.errors import ErrorDetails
from upriver.web.access.sessions import SIGN_IN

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
    """A refused request, with its status and reason. The guard or a route may raise it."""

    def __init__(self, status: int, reason: str, **facts: object) -> None:
        super().__init__(status, reason, _HEADERS.get(status))
        self.facts = facts  # further keys of the reply

    @classmethod
    def of(cls, status: int, details: ErrorDetails, **facts: object) -> Self:
        """Returns the refusal for an error. One with a code or a setting is also sent as data."""
        if details.code or details.setting:
            facts["details"] = asdict(details)
        return cls(status, details.worded(_as_parameter), **facts)


def _as_parameter(setting: str, value: Any) -> str:
    if value is None:
        return f"`{setting}`"
    if isinstance(value, dict) and all(isinstance(each, str) for each in value.values()):
        value = [f"{key}={each}" for key, each in value.items()]
    if isinstance(value, list):
        return " and ".join(_as_parameter(setting, each) for each in value)
    return f"`{setting}={'true' if value is True else value}`"


async def answer(connection: HTTPConnection, refusal: Exception) -> Response:
    """Returns the reply for a refusal: JSON, or for a browser the way to sign in."""
    assert isinstance(refusal, Refusal)
    if refusal.status_code == 401 and is_a_visit(connection):
        query = connection.scope["query_string"].decode("latin_1")
        wanted = quote(connection.scope["path"]) + (f"?{query}" if query else "")
        return RedirectResponse(f"{SIGN_IN}?next={quote(wanted)}", 303)
    body = {"error": refusal.detail, **refusal.facts}
    if connection.scope["path"].startswith("/api/v2/"):
        code = _INFLUX_CODES.get(refusal.status_code, "invalid")
        body = {"code": code, "message": refusal.detail}
    # A page's script handles a 401 itself. A challenge would make the browser ask for a password.
    headers = None if "x-requested-with" in connection.headers else refusal.headers
    return JSONResponse(body, refusal.status_code, headers)


def is_a_visit(connection: HTTPConnection) -> bool:
    """Tells whether a browser is asking for a page."""
    # Java's client also accepts HTML first, but not as browsers spell it.
    accepted = connection.headers.get("accept", "")
    is_get = connection.scope.get("method") == "GET"
    return is_get and accepted.startswith("text/html,application/xhtml+xml")
