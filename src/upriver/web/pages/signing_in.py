"""Signing in with a token or, where none is needed, saying who you are."""

import re
from urllib.parse import parse_qsl, quote, urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from upriver.model.tokens import READ
from upriver.web.access import sessions
from upriver.web.access.limits import short_body
from upriver.web.access.permissions import Permissions
from upriver.web.access.sessions import (
    NAME_COOKIE,
    SIGN_IN,
    SIGN_OUT,
    pass_cookie,
    session_cookie,
    session_key,
)
from upriver.web.access.sites import is_from_own_page
from upriver.web.pages.kits import sender_page
from upriver.web.pages.rendering import page, page_router
from upriver.web.refusals import Refusal

_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
_LONGEST_FORM = 32 * 2**10


def routes() -> APIRouter:
    router = page_router()

    @router.get(SIGN_IN)
    async def ask(request: Request, next: str = "/") -> Response:
        return _form(request, next)

    @router.post(SIGN_IN)
    async def sign_in(request: Request) -> Response:
        fields = await fields_from_own_page(request)
        permissions: Permissions = request.app.state.permissions
        target = fields.get("next", "/")
        reply = RedirectResponse(own_path(target), 303)
        if not request.state.needs_token:
            if not sessions.is_name(name := fields.get("name", "").strip()):
                return _form(
                    request, target, f"Give a name of up to {sessions.LONGEST_NAME} letters."
                )
            _set_cookie(request, reply, NAME_COOKIE, quote(name, safe=""))
            return reply
        if not (holder := await permissions.of_token(token := fields.get("token", "").strip())):
            return _form(request, target, "That token is not known here. It may have been revoked.")
        if READ not in holder.scopes | permissions.without_token(request.headers):
            reply = RedirectResponse(sender_page() or SIGN_IN, 303)  # The others need `read`.
        permissions.sessions.close(request)
        key = permissions.sessions.open(token, fields.get("page_key", ""))
        _set_cookie(request, reply, session_cookie(request), key)
        if permissions.sessions.needs_passes(key):
            _give_pass(request, reply, key, urlsplit(reply.headers["location"]).path)
        return reply

    @router.post(sessions.ASK_FOR_PASS)
    async def ask_for_pass(request: Request, path: str = "/") -> Response:
        await fields_from_own_page(request)
        reply = Response(status_code=204)
        if request.app.state.permissions.sessions.has_page_key(request):
            _give_pass(request, reply, session_key(request), path)
        else:  # The browser has lost its page key, and must sign in again.
            reply.delete_cookie(session_cookie(request))
        return reply

    @router.post(SIGN_OUT)
    async def sign_out(request: Request) -> Response:
        await fields_from_own_page(request)
        request.app.state.permissions.sessions.close(request)
        reply = RedirectResponse("/", 303)
        for name in (NAME_COOKIE, session_cookie(request)):
            reply.delete_cookie(name)
        return reply

    return router


def _form(request: Request, target: str, problem: str | None = None) -> Response:
    # A script puts the browser's own key in its place. Without scripts, nothing can be changed.
    shown = {"next": target, "problem": problem, "page_key": sessions.NO_SCRIPTS}
    return page(request, "sign_in", 400 if problem else 200, **shown)


def own_path(target: str) -> str:
    """Returns where to go after signing in, which must be on this server."""
    return target if _OWN_PATH.fullmatch(target) else "/"


async def fields_from_own_page(request: Request) -> dict[str, str]:
    """Reads a small form, and refuses one that another site's page sent."""
    if not is_from_own_page(request.headers):
        raise Refusal(403, "this form must be sent from this server's own page")
    body = await short_body(request, _LONGEST_FORM, "the form")
    return dict(parse_qsl(body.decode(errors="replace")))


def _give_pass(request: Request, reply: Response, key: str, path: str) -> None:
    given = request.app.state.permissions.sessions.new_pass(key, path)
    _set_cookie(request, reply, pass_cookie(request), given, sessions.PASS_SECONDS)


def _set_cookie(
    request: Request,
    reply: Response,
    name: str,
    value: str,
    age: int = sessions.LIFETIME_SECONDS,
) -> None:
    # Behind a proxy the request is plain HTTP, and only the browser's Origin tells of TLS.
    has_tls = request.headers["origin"].startswith("https:")
    reply.set_cookie(name, value, age, secure=has_tls, httponly=True, samesite="lax")
