"""The HTTP server, as one more component of the service."""

import asyncio
import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import APIRouter, FastAPI

from upriver.model.endpoints import Endpoint
from upriver.model.errors import InputError
from upriver.service.service import Service
from upriver.service.settings import HTTP
from upriver.web import monitoring, signalk
from upriver.workspace.components import Component

log = logging.getLogger(__name__)

ROUTES: list[Callable[[Service], APIRouter]] = [monitoring.routes, signalk.routes]


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The service handles them.


def add_server(service: Service) -> Endpoint:
    """Takes the port at once, so that a clash stops the service from starting. Returns it."""
    app = FastAPI(openapi_url=None)
    for routes in ROUTES:
        app.include_router(routes(service))
    listener = _listen(Endpoint(service.settings.serve.host, service.settings.serve.port))
    component = Component(HTTP, HTTP)

    async def serve() -> None:
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
        server = _Server(config)
        serving = asyncio.ensure_future(server.serve([listener.dup()]))
        component.report("running")
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await serving

    service.add(component, serve)
    return Endpoint(*listener.getsockname()[:2])


def _listen(address: Endpoint) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {address}: {error.strerror}; try another --port"
        ) from None
