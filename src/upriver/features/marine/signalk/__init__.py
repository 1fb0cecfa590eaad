"""Signal K: discovery, the tree, the stream, playback and history."""

from fastapi import APIRouter

from upriver.features.marine.signalk import history, rest, stream
from upriver.features.marine.signalk.identity import Identity, SignalKSettings
from upriver.features.marine.signalk.reader import BoundedReader
from upriver.service.service import Service

MOST_WAITING_FOR_PRESENT, MOST_WAITING_FOR_PAST = 256, 32


def routes(service: Service) -> APIRouter:
    # Each reader has its own thread, so a long query delays neither the stream nor the tree.
    present = BoundedReader(service.publisher_context("signalk-present"), MOST_WAITING_FOR_PRESENT)
    past = BoundedReader(service.publisher_context("signalk-history"), MOST_WAITING_FOR_PAST)
    identity = Identity(service.settings.table("signalk", SignalKSettings), service, present)
    router = APIRouter()
    router.include_router(rest.routes(identity, present, past))
    router.include_router(stream.routes(identity, present, service))
    router.include_router(history.routes(identity, past))
    return router
