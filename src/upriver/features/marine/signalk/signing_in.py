"""Signing in and asking for access, as signalk-server's clients do them."""

import asyncio
import json
import logging
from base64 import urlsafe_b64encode
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.requests import HTTPConnection
from fastapi.responses import JSONResponse

from upriver.features.marine.signalk import access_requests
from upriver.features.marine.signalk.access_requests import PENDING
from upriver.features.marine.signalk.identity import is_on_apps_port
from upriver.features.marine.signalk.reader import BoundedReader, answering, parse_object
from upriver.model.errors import InputError, NotFoundError
from upriver.model.times import format_time
from upriver.model.tokens import ADMIN, READ
from upriver.web.access.limits import short_body
from upriver.web.access.permissions import Permissions
from upriver.web.refusals import Refusal

log = logging.getLogger(__name__)

LOCAL_USER = ""  # whoever needs no token. No token can have this name.
LONGEST_BODY = 10 * 2**10
_COOKIE_SECONDS = 400 * 24 * 3600  # the longest that browsers keep one
_POLL_SECONDS = 1.0
# KIP reads a token's middle part as JSON, and takes one without `exp` to last.
_JWT_PARTS = b".".join(
    urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=")
    for part in ({"typ": "JWT"}, {"iss": "upriver"})
).decode()


def routes(saving: BoundedReader) -> APIRouter:
    async def login_status(request: Request) -> Response:
        user = user_of(request)
        status: dict[str, Any] = {
            "status": "notLoggedIn" if user is None else "loggedIn",
            "readOnlyAccess": READ in request.app.state.permissions.without_token(request.headers),
            "authenticationRequired": request.state.needs_token,
            "allowNewUserRegistration": False,
            "allowDeviceAccessRequests": True,
        }
        if user is not None:
            level = "admin" if ADMIN in request.state.scopes else "readwrite"
            status |= {"userLevel": level, "username": user or "local"}
        return JSONResponse(status)

    async def login(request: Request) -> Response:
        password = parse_object(await short_body(request, LONGEST_BODY, "a login")).get("password")
        try:
            token = await checked_token(request, password if isinstance(password, str) else "")
        except Refusal as refusal:  # Without the challenge that makes a browser ask by itself.
            return JSONResponse({"message": refusal.detail}, refusal.status_code)
        reply = JSONResponse({"token": as_jwt(token)})
        if is_on_apps_port(request):
            remember(request, reply, token)
        return reply

    async def logout(request: Request) -> Response:
        reply = JSONResponse("Logout OK")
        reply.delete_cookie(app_cookie(request))
        return reply

    async def ask(request: Request) -> Response:
        asked = parse_object(await short_body(request, LONGEST_BODY, "a request for access"))
        return JSONResponse(await _reply(saving, await ask_for_access(saving, request, asked)), 202)

    async def poll(request: Request) -> Response:
        return JSONResponse(await _reply(saving, request.path_params["id"]))

    router = APIRouter()
    for method, path, handler in (
        ("GET", "/skServer/loginStatus", login_status),
        ("POST", "/signalk/v1/auth/login", login),
        ("PUT", "/signalk/v1/auth/logout", logout),
        ("POST", "/signalk/v1/access/requests", ask),
        ("GET", "/signalk/v1/requests/{id}", poll),
    ):
        router.add_api_route(path, answering(handler), methods=[method], response_model=None)
    return router


def admin_routes(saving: BoundedReader) -> APIRouter:
    """Returns the routes that list and answer requests. The apps' port does not have them."""

    async def waiting(request: Request) -> Response:
        if ADMIN not in request.state.scopes:
            raise Refusal(403, f"this needs a token with the scope `{ADMIN}`")
        rows = (await saving.call(access_requests.waiting)).cast({"time": int}).rows()
        names = ("accessIdentifier", "accessDescription", "ip")
        return JSONResponse(
            [dict(zip(names, row, strict=True), date=format_time(time)) for *row, time in rows]
        )

    async def answer(request: Request) -> Response:
        client, verdict = request.path_params["client"], request.path_params["verdict"]
        if verdict == "approved":
            name = await saving.call(lambda engine: access_requests.approve(engine, client))
            return JSONResponse({"name": name})
        if verdict != "denied":
            raise InputError("the answer must be `approved` or `denied`")
        await saving.call(lambda engine: access_requests.deny(engine, client))
        return JSONResponse({})

    router = APIRouter(prefix="/skServer/security/access/requests")
    router.add_api_route("", answering(waiting), response_model=None)
    router.add_api_route(
        "/{client:path}/{verdict}", answering(answer), methods=["PUT"], response_model=None
    )
    return router


def user_of(request: Request) -> str | None:
    """Returns whose settings a request may use, or None if nobody is signed in."""
    if holder := request.state.holder:
        return str(holder.name)
    return None if request.state.needs_token else LOCAL_USER


async def checked_token(request: Request, given: str) -> str:
    """Returns a token that an app may keep, or raises a Refusal."""
    permissions: Permissions = request.app.state.permissions
    token = given.strip().rpartition(".")[2]
    holder = await permissions.of_token(token) if token.isascii() else None
    if not holder:
        raise Refusal(401, "the password must be a token of this server, and this is none")
    if holder.scopes != {READ}:
        raise admin_refusal()
    return token


def admin_refusal() -> Refusal:
    return Refusal(
        403,
        "an app keeps the token that it is given, so it needs one with the scope `read` and "
        "no other; `upriver token add NAME --scope read` makes one",
    )


def as_jwt(token: str) -> str:
    """Returns a token in the three parts of a JSON Web Token, which clients expect."""
    return f"{_JWT_PARTS}.{token}"


def app_cookie(request: HTTPConnection) -> str:
    """Returns the cookie's name. It holds the port, since browsers share cookies between ports."""
    return f"upriver_app_{(request.scope.get('server') or ('', 0))[1]}"


def remember(request: Request, reply: Response, token: str) -> None:
    """Keeps a browser signed in to the apps, also when the service restarts."""
    has_tls = request.url.scheme == "https" or request.headers.get("origin", "").startswith(
        "https:"
    )
    reply.set_cookie(
        app_cookie(request), token, _COOKIE_SECONDS, secure=has_tls, httponly=True, samesite="lax"
    )


async def ask_for_access(saving: BoundedReader, sender: HTTPConnection, asked: object) -> str:
    """Stores a request for access, and returns its id."""
    if not isinstance(asked, dict):
        raise InputError("a request for access is an object with `clientId` and `description`")
    client, description = asked.get("clientId"), asked.get("description")
    address = sender.client.host if sender.client else ""
    request_id = await saving.call(
        lambda engine: access_requests.ask(engine, client, description, address)
    )
    log.warning("%r at %s asks for access; see `upriver access list`", description, address)
    return request_id


async def answer_to(saving: BoundedReader, request_id: str) -> dict[str, Any]:
    """Waits for an admin's answer to a request, and returns the reply."""
    with suppress(NotFoundError):
        while (reply := await _reply(saving, request_id))["state"] == PENDING:
            await asyncio.sleep(_POLL_SECONDS)
        return reply
    return {"state": "COMPLETED", "statusCode": 400, "message": "the request has expired"}


async def _reply(saving: BoundedReader, request_id: str) -> dict[str, Any]:
    request, token = await saving.call(lambda engine: access_requests.outcome(engine, request_id))
    reply = {"requestId": request_id, "href": f"/signalk/v1/requests/{request_id}"}
    if request.state == PENDING:
        return reply | {"state": PENDING, "statusCode": 202}
    granted = {"permission": request.state} | ({"token": as_jwt(token)} if token else {})
    return reply | {"state": "COMPLETED", "statusCode": 200, "accessRequest": granted}
