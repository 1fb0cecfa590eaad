"""The scope that a request needs, and the scopes that its token gives."""

import base64
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote_plus

from starlette.datastructures import Headers, QueryParams
from starlette.requests import HTTPConnection
from starlette.types import Scope

from upriver import registries
from upriver.clients.endpoints import is_loopback
from upriver.engine.engine import Engine
from upriver.engine.thread import EngineThread
from upriver.model.errors import InputError, StoreError
from upriver.model.registry import Hooks
from upriver.model.tokens import ADMIN, INGEST, PROPOSE, READ, SCOPES, Holder
from upriver.service.settings import ServeSettings
from upriver.web.access.sessions import ASK_FOR_PASS, SIGN_IN, SIGN_OUT, STATIC, Sessions
from upriver.web.refusals import Refusal

_TOKENLESS_PATHS = {
    p for paths in Hooks[tuple[str, ...]](registries.TOKENLESS_PATHS) for p in paths
}
_ROUTE_SCOPES = {
    route: scope
    for scopes in Hooks[Mapping[str, str | None]](registries.ROUTE_SCOPES)
    for route, scope in scopes.items()
}
_OPEN_PATHS = ("/health", "/ping")
_INFLUX_1_PATHS = ("/write", "/query")
_INFLUX_PATHS = (*_INFLUX_1_PATHS, "/api/v2/write", "/api/v3/write_lp")
_INGEST_PREFIX = "/ingest/"
# A POST to one of these only previews, proposes, or withdraws the sender's own proposal.
_PROPOSING_PATHS = tuple(
    f"/api/v1/{path}"
    for path in (
        "chart/preview",
        "review/preview",
        "review/propose",
        "suggestions",
        "proposals/*/withdraw",
    )
)
# And to one of these, if its query says so.
_RULE_PATHS = ("/api/v1/rules", "/api/v1/rules/import")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def scope_needed(request: Scope) -> str | None:
    """Returns the scope that a request needs, or None if anyone may send it."""
    path, method = request["path"], request.get("method")
    if route := _listed_route(request):
        return _ROUTE_SCOPES[route]
    if method in ("GET", "POST") and path in _TOKENLESS_PATHS:
        return None
    if path in (SIGN_IN, ASK_FOR_PASS, SIGN_OUT) or (method == "GET" and path.startswith(STATIC)):
        return None
    if path.startswith(_INGEST_PREFIX) or (method == "POST" and path in _INFLUX_PATHS):
        return INGEST
    if method in ("GET", "HEAD"):
        return None if path in _OPEN_PATHS else READ
    if method == "POST" and _only_proposes(request):
        return PROPOSE
    return READ if request["type"] == "websocket" else ADMIN


def _only_proposes(request: Scope) -> bool:
    if request["path"] not in _RULE_PATHS:
        return any(fnmatchcase(request["path"], path) for path in _PROPOSING_PATHS)
    query = QueryParams(request["query_string"])
    # Any other spelling, and a parameter that is given twice, needs `admin`.
    return any(query.getlist(name) in (["true"], ["True"]) for name in ("propose", "dry_run"))


def asks_who(request: Scope) -> bool:
    """Tells whether a route that anyone may use still wants to know whose token it was sent."""
    return request["path"] in (SIGN_IN, "/health") or bool(_listed_route(request))


def _listed_route(request: Scope) -> str | None:
    asked = f"{request.get('method')} {request['path']}"
    return next((route for route in _ROUTE_SCOPES if fnmatchcase(asked, route)), None)


def take_token(request: Scope) -> str | None:
    """Returns a request's token, and removes it so that no route can store it or link to it."""
    names = ("token", "p") if request["path"] in _INFLUX_1_PATHS else ("token",)
    in_query, kept = None, []
    for pair in request["query_string"].decode("latin_1").split("&"):
        name, _, value = pair.partition("=")
        if unquote_plus(name) in names:
            in_query = unquote_plus(value)
        else:
            kept.append(pair)
    in_header = _token_in(Headers(scope=request).get("authorization", ""))
    request["query_string"] = "&".join(kept).encode("latin_1")
    request["headers"] = [pair for pair in request["headers"] if pair[0] != b"authorization"]
    # The query comes first, since some clients send a default password beside it.
    token = in_query or in_header
    # Signal K's clients are given theirs as the last part of a JSON Web Token.
    return token and token.rpartition(".")[2]


def _token_in(authorization: str) -> str | None:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "basic":
        try:
            credentials = base64.b64decode(credentials).decode()
        except ValueError:
            return None
    elif scheme.lower() not in ("bearer", "token", "jwt"):
        return None
    return credentials.rpartition(":")[2].strip()  # InfluxDB also has `Token user:password`.


class Permissions:
    """Looks up what a request may do, with a token or without."""

    most_scopes = frozenset(SCOPES)  # that any request has at this port, whatever its token
    has_challenge = True  # whether a 401 makes a browser ask for a password

    def __init__(self, settings: ServeSettings, folder: Path) -> None:
        """Refuses settings under which the server must not start."""
        self._settings, self._folder = settings, folder
        self._thread = EngineThread("tokens", folder)
        self.sessions = Sessions()
        self._always_asks = settings.require_tokens or not is_loopback(settings.host)
        with Engine(folder) as engine:
            if self._always_asks and not engine.tokens.all():
                why = "`require_tokens`" if settings.require_tokens else f"host {settings.host}"
                raise InputError(
                    f"with {why} the server needs a token, and there is none; "
                    "`upriver token add NAME --scope read` makes one"
                )

    def needs_token(self, headers: Headers) -> bool:
        """Tells whether a request is trusted only as far as its token goes."""
        # What a proxy passes on is not from this machine, although it comes over loopback.
        is_proxied = any(name in headers for name in _PROXY_HEADERS)
        return self._always_asks or (is_proxied and self._settings.require_tokens is None)

    def without_token(self, headers: Headers) -> frozenset[str]:
        """Returns the scopes that a request has without any token."""
        if self.needs_token(headers):
            return frozenset([READ] if self._settings.open_read else [])
        return frozenset(SCOPES)

    def token_in_cookies(self, browser: HTTPConnection) -> str | None:
        """Returns the token that a browser has signed in with."""
        return self.sessions.token_of(browser)

    async def of_token(self, token: str) -> Holder | None:
        """Returns a token's holder.

        It is read each time, so other processes' changes count at once.
        """
        try:
            return await self._thread.call(lambda engine: engine.tokens.holder_of(token))
        except StoreError:
            raise Refusal(503, "the tokens cannot be read; try again later") from None

    async def close(self) -> None:
        """Closes the store. The next look-up opens it again."""
        thread, self._thread = self._thread, EngineThread("tokens", self._folder)
        await thread.close()
