"""The one middleware that every request and WebSocket passes, whatever its route."""

import asyncio
from contextlib import suppress
from functools import partial

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from upriver.model.tokens import READ
from upriver.service.settings import ServeSettings
from upriver.web.access.limits import LimitedBody, check_head
from upriver.web.access.opening import dropping_pass, opening_page
from upriver.web.access.permissions import Permissions, asks_who, scope_needed, take_token
from upriver.web.access.sessions import pass_cookie, session_key, stated_name
from upriver.web.access.sites import OriginPolicy
from upriver.web.refusals import Refusal, answer, is_a_visit

_RECHECK_SECONDS = 1.0
_POLICY_VIOLATION = 1008


class Guard:
    """Middleware that checks each request's origin, size and token.

    A route finds all that its caller may do in `request.state.scopes`, and the holder of the
    caller's token, if there is one, in `request.state.holder`.

    `request.state.author` is the name of the caller's token, the name given on the sign-in page
    where no token is needed (`needs_token`), or None.
    """

    def __init__(self, app: ASGIApp, settings: ServeSettings, permissions: Permissions) -> None:
        self._app, self._settings, self._permissions = app, settings, permissions
        self._origins = OriginPolicy(settings)
        # Outside the check of tokens: a preflight has none, and a page should see why it failed.
        self._with_cors = CORSMiddleware(
            partial(_answering_refusals, self._admit),
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Retry-After", "ETag"],
        )
        self._reply_headers = {"X-Content-Type-Options": "nosniff"}
        if not self._origins.any_may_read:  # For browsers that do not say who is asking.
            self._reply_headers["Cross-Origin-Resource-Policy"] = "same-origin"
            self._reply_headers["X-Frame-Options"] = "SAMEORIGIN"

    async def __call__(self, request: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message.setdefault("headers", [])
                headers = MutableHeaders(scope=message)
                headers.update(self._reply_headers)
                if not self._permissions.has_challenge:
                    del headers["WWW-Authenticate"]
            await send(message)

        if request["type"] == "lifespan":
            await self._app(request, receive, send)
            return
        await _answering_refusals(self._screen, request, receive, send_marked)

    async def _screen(self, request: Scope, receive: Receive, send: Send) -> None:
        check_head(request)
        self._origins.check(Headers(scope=request))
        await self._with_cors(request, receive, send)

    async def _admit(self, request: Scope, receive: Receive, send: Send) -> None:
        token, needed = take_token(request), scope_needed(request)
        headers = Headers(scope=request)
        of_anyone = self._permissions.without_token(headers)
        needs_token, author = self._permissions.needs_token(headers), None
        matters = needed or asks_who(request)
        if not token and "cookie" in headers and self._origins.trusts_cookies(request):
            browser = HTTPConnection(request)
            token = self._permissions.token_in_cookies(browser)
            author = None if needs_token else stated_name(browser)
            if is_a_visit(browser) and matters:
                if token and pass_cookie(browser) in browser.cookies:
                    send = dropping_pass(browser, send)
                elif not token and self._permissions.sessions.needs_passes(session_key(browser)):
                    await opening_page()(request, receive, send)
                    return
        holder = await self._permissions.of_token(token) if token and matters else None
        scopes = of_anyone | holder.scopes if holder else of_anyone
        scopes &= self._permissions.most_scopes
        if needed and needed not in self._permissions.most_scopes:
            raise Refusal(403, f"nothing has the scope `{needed}` at this port")
        if self._origins.is_from_other_site(headers):
            scopes &= {READ}
            only_reads = needed == READ and request.get("method", "GET") in ("GET", "HEAD")
            if needed and not only_reads:
                raise Refusal(403, "pages of that origin may only read; see `allowed_origins`")
        if needed and needed not in scopes:
            if holder and not is_a_visit(HTTPConnection(request)):
                raise Refusal(403, f"the token lacks the scope `{needed}`")
            raise Refusal(401, f"this needs a valid token with the scope `{needed}`")
        request.setdefault("state", {}).update(
            scopes=scopes,
            holder=holder,
            author=holder.name if holder else author,
            needs_token=needs_token,
        )

        if request["type"] == "http":
            with suppress(ClientDisconnect):
                await self._app(request, LimitedBody(request, receive, self._settings), send)
        elif token and not scopes <= of_anyone:
            await self._until_revoked(token, request, receive, send)
        else:
            await self._app(request, receive, send)

    async def _until_revoked(
        self, token: str, request: Scope, receive: Receive, send: Send
    ) -> None:
        route = asyncio.ensure_future(self._app(request, receive, send))
        try:
            with suppress(Refusal):  # A token that cannot be checked counts no longer.
                while await self._permissions.of_token(token):
                    await asyncio.wait([route], timeout=_RECHECK_SECONDS)
                    if route.done():
                        break
            if route.done():
                route.result()
                return
        finally:
            route.cancel()
            await asyncio.wait([route])
        with suppress(RuntimeError):  # The route may have closed it on its way out.
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})


async def _answering_refusals(app: ASGIApp, request: Scope, receive: Receive, send: Send) -> None:
    try:
        await app(request, receive, send)
    except Refusal as refusal:
        response = await answer(HTTPConnection(request), refusal)
        await response(request, receive, send)
