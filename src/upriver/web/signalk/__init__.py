"""Signal K: discovery, the tree, the stream, playback and history."""

from fastapi import APIRouter

from upriver.service.service import Service
from upriver.web.signalk import history, rest, stream
from upriver.web.signalk.identity import Identity, SignalKSettings
from upriver.web.signalk.reader import Reader


def routes(service: Service) -> APIRouter:
    # Each outlet has its own thread, so a long query delays neither the stream nor the tree.
    present = Reader(service.outlet("signalk-present"), most_waiting=256)
    past = Reader(service.outlet("signalk-history"), most_waiting=32)
    identity = Identity(service.settings.table("signalk", SignalKSettings), service, present)
    router = APIRouter()
    router.include_router(rest.routes(identity, present, past))
    router.include_router(stream.routes(identity, present, service))
    router.include_router(history.routes(identity, past))
    return router
