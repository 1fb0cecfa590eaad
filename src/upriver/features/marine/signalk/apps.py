"""Hosts web apps on a port of their own.

To a browser another port is another origin, so an app's scripts can neither open the admin's pages
nor send them requests. This port has only the apps and Signal K, and a token may only read.
"""

import secrets
from functools import partial
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.requests import HTTPConnection
from fastapi.responses import RedirectResponse
from starlette.staticfiles import StaticFiles

from upriver.clients.endpoints import Endpoint
from upriver.features.marine.signalk import access_requests, signing_in
from upriver.features.marine.signalk.access_requests import PENDING
from upriver.features.marine.signalk.packages import WebApp, read_apps
from upriver.features.marine.signalk.reader import BoundedReader
from upriver.features.marine.signalk.settings import SignalKSettings
from upriver.model.errors import InputError, UpriverError
from upriver.model.tokens import ADMIN, READ, Holder
from upriver.web.access.permissions import Permissions
from upriver.web.access.sessions import SIGN_IN, SIGN_OUT
from upriver.web.pages import assets
from upriver.web.pages.rendering import page, page_router
from upriver.web.pages.signing_in import fields_from_own_page, own_path
from upriver.web.refusals import Refusal
from upriver.web.server import HttpServer

# Charts and weather come from the internet, over HTTPS. Code comes only from the packages.
_POLICY = (
    "default-src 'self' data: blob: https:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline' https:; object-src 'none'; base-uri 'self'; "
    "connect-src 'self' ws://{host} wss://{host} data: blob: https:; "
    "form-action 'self'; frame-ancestors 'self'"
)
_REFRESH_SECONDS = 2


class AppPermissions(Permissions):
    """Lets a request do no more than read, and knows only the apps' own cookie."""

    most_scopes = frozenset([READ])
    has_challenge = False

    def token_in_cookies(self, browser: HTTPConnection) -> str | None:
        return browser.cookies.get(signing_in.app_cookie(browser))

    async def of_token(self, token: str) -> Holder | None:
        if (holder := await super().of_token(token)) and ADMIN in holder.scopes:
            raise signing_in.admin_refusal()
        return holder


def add_site(
    server: HttpServer, settings: SignalKSettings, signalk: APIRouter, saving: BoundedReader
) -> None:
    """Serves the apps with Signal K on their port, and leads there from the server's own."""
    folder, serve = server.service.settings.folder, server.service.settings.serve
    apps = read_apps(folder, settings.apps)
    port = settings.apps_port
    if port is None:
        port = serve.port and serve.port + 1
    try:
        site = server.add_site("apps", Endpoint(serve.host, port), AppPermissions(serve, folder))
    except InputError as error:
        raise InputError(f"[signalk]: `apps_port`: {error.details.cause}") from None
    site.app.state.hosts_apps = True
    for router in (signalk, assets.routes(), _pages(apps, saving), _files(apps)):
        site.app.include_router(router)

    async def lead_there(request: Request) -> Response:
        return RedirectResponse(request.url.replace(port=site.address.port))

    router = APIRouter()
    for app in apps:
        router.add_api_route(app.path, lead_there, response_model=None)
    server.include(router)


def _files(apps: list[WebApp]) -> APIRouter:
    async def send(files: StaticFiles, request: Request) -> Response:
        reply = await files.get_response(request.path_params["file"] or "index.html", request.scope)
        reply.headers["Content-Security-Policy"] = _POLICY.format(host=request.headers["host"])
        reply.headers["Cache-Control"] = "no-cache"  # so that an updated app is seen at once
        return reply

    router = APIRouter()
    for app in apps:
        files = StaticFiles(directory=app.files, html=True)
        router.add_route(app.path + "{file:path}", partial(send, files), name=app.name)
    return router


def _pages(apps: list[WebApp], saving: BoundedReader) -> APIRouter:
    """Returns the list of apps, and their sign-in page. InstrumentPanel has no form of its own."""
    router = page_router()

    def form(request: Request, target: str, status: int = 200, **shown: object) -> Response:
        return page(
            request,
            "app_sign_in",
            status,
            next=target,
            **{"problem": None, "waiting": None} | shown,
        )

    def signed_in(request: Request, token: str, target: str) -> Response:
        reply = RedirectResponse(own_path(target), 303)
        signing_in.remember(request, reply, token)
        return reply

    @router.get("/")
    async def launcher(request: Request) -> Response:
        return page(request, "app_list", apps=apps, holder=request.state.holder)

    @router.get("/admin/")
    async def where_apps_link_to_sign_in() -> Response:
        return RedirectResponse(SIGN_IN)

    @router.get(SIGN_IN)
    async def ask(request: Request, next: str = "/", asked: str = "") -> Response:
        if not asked:
            return form(request, next)
        try:
            found, token = await saving.call(lambda engine: access_requests.outcome(engine, asked))
        except UpriverError as error:
            return form(request, next, 400, problem=str(error))
        if token:
            return signed_in(request, token, next)
        if found.state != PENDING:
            return form(request, next, 403, problem="the request was denied")
        reply = form(request, next, waiting=found)
        reply.headers["Refresh"] = str(_REFRESH_SECONDS)
        return reply

    @router.post(SIGN_IN)
    async def sign_in(request: Request) -> Response:
        fields = await fields_from_own_page(request)
        target = fields.get("next", "/")
        try:
            if "token" in fields:
                return signed_in(
                    request, await signing_in.checked_token(request, fields["token"]), target
                )
            about = {"clientId": secrets.token_hex(3), "description": fields.get("name")}
            asked = await signing_in.ask_for_access(saving, request, about)
        except Refusal as refusal:
            return form(request, target, 400, problem=refusal.detail)
        except UpriverError as error:
            return form(request, target, 400, problem=str(error))
        return RedirectResponse(f"{SIGN_IN}?{urlencode({'asked': asked, 'next': target})}", 303)

    @router.post(SIGN_OUT)
    async def sign_out(request: Request) -> Response:
        await fields_from_own_page(request)
        reply = RedirectResponse("/", 303)
        reply.delete_cookie(signing_in.app_cookie(request))
        return reply

    return router
