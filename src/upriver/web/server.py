"""The HTTP server, as one more component of the service."""

import asyncio
import logging
import math
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException

from upriver import registries
from upriver.api.status.components import Component
from upriver.clients.endpoints import Endpoint
from upriver.clients.waits import within
from upriver.model.errors import InputError
from upriver.model.registry import Hooks
from upriver.model.times import SECOND
from upriver.service.service import Service
from upriver.service.settings import HTTP, ServeSettings
from upriver.web.access.guard import Guard
from upriver.web.access.limits import LONGEST_HEAD, LONGEST_WEBSOCKET_MESSAGE
from upriver.web.access.permissions import Permissions
from upriver.web.access.sites import OriginPolicy
from upriver.web.connections import protocols
from upriver.web.on_demand import RoutesOnDemand
from upriver.web.refusals import Refusal, answer, is_a_visit

log = logging.getLogger(__name__)

ROUTES = Hooks[Callable[[Service], APIRouter]](registries.ROUTES)
_PARTS = Hooks[Callable[["HttpServer"], None]](registries.SERVER_PARTS)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._stopping = asyncio.Event()

    def stop(self) -> None:
        self.should_exit = True
        self._stopping.set()

    async def main_loop(self) -> None:
        """Renews the `Date` header each second. uvicorn's own loop wakes ten times as often."""
        while not await self.on_tick(0):
            await within(1, self._stopping)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The service handles them.


@dataclass
class ServedPort:
    """What is served at one port."""

    settings: ServeSettings
    permissions: Permissions
    listener: socket.socket
    app: FastAPI

    @property
    def address(self) -> Endpoint:
        return Endpoint(*self.listener.getsockname()[:2])

    async def serve(self) -> None:
        guard = Guard(self.app, self.settings, self.permissions)
        server = _Server(_configuration(guard, self.settings))
        serving = asyncio.ensure_future(server.serve([self.listener.dup()]))
        try:
            await asyncio.shield(serving)
        finally:
            server.stop()
            await serving
            await self.permissions.close()


class HttpServer:
    """The server's own site, and any that features add beside it."""

    def __init__(self, service: Service) -> None:
        self.service, settings = service, service.settings.serve
        permissions = Permissions(settings, service.settings.folder)
        self.main = _site(settings, Endpoint(settings.host, settings.port), permissions)
        self.others: dict[str, ServedPort] = {}

    @property
    def address(self) -> Endpoint:
        return self.main.address

    @property
    def sites(self) -> list[ServedPort]:
        return [self.main, *self.others.values()]

    def include(self, router: APIRouter) -> None:
        self.main.app.include_router(router)

    def add_site(self, name: str, address: Endpoint, permissions: Permissions) -> ServedPort:
        """Listens on another port, for pages that must not share an origin with the admin's."""
        settings = self.main.settings
        site = _site(settings.model_copy(update={"allowed_origins": ()}), address, permissions)
        port = site.address.port
        if any(_is_at(origin, port, settings) for origin in settings.allowed_origins):
            site.listener.close()
            raise InputError(
                f"`allowed_origins` would let the {name} on port {port} act as an admin"
            )
        self.others[name] = site
        return site


def add_server(service: Service) -> Endpoint:
    """Adds the server to the service, and returns its address.

    The port is taken at once, so that a clash stops the service from starting.
    """
    server, component = HttpServer(service), Component(HTTP, HTTP)
    app, permissions = server.main.app, server.main.permissions

    async def serve() -> None:
        async with asyncio.TaskGroup() as sites:
            for site in server.sites:
                sites.create_task(site.serve())
            component.report("running")

    service.add(component, serve)
    try:
        for routes in ROUTES:
            server.include(routes(service))
        for add_part in _PARTS:
            add_part(server)
    except BaseException:
        for site in server.sites:
            site.listener.close()
        raise
    for name, site in server.others.items():
        log.warning("The %s are at http://%s", name, site.address)

    pages_and_api = _application(permissions)
    pages_and_api.state.map_tiles = service.settings.serve.map_tiles
    app.router.default = RoutesOnDemand(service, pages_and_api)
    return server.address


def _site(settings: ServeSettings, address: Endpoint, permissions: Permissions) -> ServedPort:
    return ServedPort(settings, permissions, _listen(address), _application(permissions))


def _is_at(origin: str, port: int, settings: ServeSettings) -> bool:
    """Tells whether an origin can be this machine's, at a port."""
    host = origin.partition("://")[2]
    return host.endswith(f":{port}") and OriginPolicy(settings).is_our_host(host)


def _application(permissions: Permissions) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers={Refusal: answer, HTTPException: _no_route})
    app.state.permissions, app.state.map_tiles = permissions, None
    return app


async def _no_route(request: Request, error: HTTPException) -> Response:
    """Answers the framework's own refusals in the same form as all others."""
    status = error.status_code
    causes = {404: "there is nothing at this address", 405: f"this takes no {request.method}"}
    message = causes.get(status, error.detail)
    if is_a_visit(request):
        from upriver.web.pages.rendering import page

        return page(request, "error", status, code=status, message=message)
    reply = await answer(request, Refusal(status, message))
    reply.headers.update(error.headers or {})
    return reply


def _configuration(guard: Guard, settings: ServeSettings) -> uvicorn.Config:
    http, websocket = protocols(settings)
    timeout = settings.client_timeout / SECOND
    return uvicorn.Config(
        guard,
        http=http,
        ws=websocket,
        h11_max_incomplete_event_size=LONGEST_HEAD,
        ws_max_size=LONGEST_WEBSOCKET_MESSAGE,
        ws_ping_interval=timeout,
        ws_ping_timeout=timeout,
        timeout_keep_alive=math.ceil(timeout),
        timeout_graceful_shutdown=2,
        log_config=None,
        access_log=False,  # A URL may hold a token.
        server_header=False,
    )


def _listen(address: Endpoint) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {address}: {error.strerror}", advice="try another {port}"
        ) from None
    # Connections inherit it. Without it each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
