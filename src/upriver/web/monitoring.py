"""`/health`, and `/metrics` in Prometheus' text format."""

import shutil
from collections.abc import Iterator

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from upriver.service.service import Service


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/health")
    async def health() -> Response:
        """503 only when nothing can be stored. A feed that is down makes it `degraded`."""
        failing = [name for name, part in service.components.items() if part.state == "failing"]
        if service.recorder.component.state == "failing":
            return JSONResponse({"status": "failing"}, 503)
        return JSONResponse({"status": "degraded" if failing else "ok"})

    @router.get("/metrics")
    async def metrics() -> Response:
        return PlainTextResponse("".join(_metrics(service)), media_type="text/plain; version=0.0.4")

    return router


def _metrics(service: Service) -> Iterator[str]:
    recorder = service.recorder
    parts = {
        f'{{component="{_label(n)}",kind="{c.kind}"}}': c for n, c in service.components.items()
    }
    families: dict[str, tuple[str, dict[str, float]]] = {
        "component_up": (
            "1 unless it is failing",
            {k: c.state != "failing" for k, c in parts.items()},
        ),
        "component_restarts_total": (
            "Restarts after a failure",
            {k: c.restarts for k, c in parts.items()},
        ),
        "component_messages_total": (
            "Collected or published",
            {k: c.messages for k, c in parts.items()},
        ),
        "component_lost_total": (
            "Messages or datagrams that a collector had no room for",
            {k: c.lost for k, c in parts.items()},
        ),
        "messages_stored_total": ("Messages made durable", {"": recorder.stored}),
        "messages_waiting": ("Messages waiting for the next tick", {"": recorder.waiting}),
        "commits_total": ("Ticks that stored something", {"": recorder.commits}),
        "commit_seconds_total": ("Time spent in those ticks", {"": recorder.seconds}),
        "disk_free_bytes": (
            "Room left for the store",
            {"": shutil.disk_usage(service.store_folder).free},
        ),
    }
    for name, (meaning, samples) in families.items():
        yield f"# HELP upriver_{name} {meaning}.\n"
        yield f"# TYPE upriver_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        yield from (f"upriver_{name}{labels} {value + 0}\n" for labels, value in samples.items())


def _label(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
