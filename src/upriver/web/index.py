"""`/`, the address that `serve` prints: where to go from there."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from upriver.service.service import Service

_TEXT = """\
Upriver

GET        /health                         ok, degraded or failing
GET        /metrics                        For Prometheus
GET        /signalk                        Signal K: discovery
GET        /signalk/v1/api                 Signal K: the latest values
GET        /signalk/v2/api/history/values  Signal K: past values
WebSocket  /signalk/v1/stream              Signal K: live values
WebSocket  /signalk/v1/playback            Signal K: replay
GET        /ping                           For InfluxDB clients
POST       /write                          Line protocol, as InfluxDB 1
POST       /api/v2/write                   Line protocol, as InfluxDB 2
POST       /ingest/chirpstack              LoRaWAN webhook
POST       /ingest/things-stack            LoRaWAN webhook
"""


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    async def index() -> Response:
        return PlainTextResponse(_TEXT)

    return router
