"""Joins the parts of the Signal K server, and adds them to the HTTP server."""

from fastapi import APIRouter

from upriver.clients.endpoints import is_loopback
from upriver.features.marine.signalk import (
    announcing,
    app_data,
    history,
    rest,
    signing_in,
    stream,
    track,
)
from upriver.features.marine.signalk.hub import Hub
from upriver.features.marine.signalk.identity import Identity
from upriver.features.marine.signalk.notifications import Notifications
from upriver.features.marine.signalk.present import Present
from upriver.features.marine.signalk.priorities import Priorities
from upriver.features.marine.signalk.reader import BoundedReader
from upriver.features.marine.signalk.settings import SignalKSettings
from upriver.web.server import HttpServer

MOST_WAITING_FOR_PRESENT, MOST_WAITING_FOR_PAST, MOST_WAITING_TO_SAVE = 256, 32, 32


def add_signalk(server: HttpServer) -> None:
    service = server.service
    settings = service.settings.table("signalk", SignalKSettings)
    # Each reader has its own thread, so a long query delays neither the stream nor the tree.
    now = BoundedReader(service.publisher_context("signalk-present"), MOST_WAITING_FOR_PRESENT)
    past = BoundedReader(service.publisher_context("signalk-history"), MOST_WAITING_FOR_PAST)
    saving = BoundedReader(service.publisher_context("signalk-saving"), MOST_WAITING_TO_SAVE)
    identity = Identity(settings, service, now)
    present = Present(identity, Priorities(), Notifications(service, identity), now)
    hub = Hub(service.publisher_context("signalk-stream"), present)

    router = APIRouter()
    router.include_router(track.routes(identity, past))
    router.include_router(rest.routes(present, past))
    router.include_router(stream.routes(present, hub, saving, service))
    router.include_router(history.routes(identity, past))
    router.include_router(signing_in.routes(saving))
    router.include_router(app_data.routes(saving))
    server.include(router)
    server.include(signing_in.admin_routes(saving))
    if settings.apps:
        from upriver.features.marine.signalk import apps  # It loads the pages.

        apps.add_site(server, settings, router, saving)
    if settings.announce and not is_loopback(service.settings.serve.host):
        announcing.add_task(service, identity, server.address)
