"""`/health`, and `/metrics` in Prometheus' text format."""

import asyncio
import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from upriver.api.status.blockage import blockage
from upriver.api.status.components import Component
from upriver.model.tokens import READ
from upriver.service.reporting import other_components
from upriver.service.service import Service
from upriver.service.settings import HTTP, STORE


async def all_components(service: Service) -> list[Component]:
    """Returns this process's components, and those that other processes should be serving."""
    expected = [
        Component(name, kind)
        for name, kind in service.settings.kinds.items()
        if name not in (HTTP, *service.names)
    ]
    others = expected and await asyncio.to_thread(other_components, service.store_folder, expected)
    return [*service.components.values(), *others]


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/health")
    async def health(request: Request) -> Response:
        """Answers 503 only when the store is down. A feed that is down makes it `degraded`."""
        own = service.recorder.component  # Every process has one, whether or not it serves `store`.
        parts = [own, *(part for part in await all_components(service) if part is not own)]
        if any(part.name == STORE and not part.is_up for part in parts):
            return JSONResponse({"status": "failing"}, 503)
        if blocked := blockage(service.recorder.writer(), parts):
            if READ not in request.state.scopes:
                blocked = replace(blocked, process=None, author=None)
            about = asdict(blocked) | {"problem": str(blocked)}
            return JSONResponse({"status": "degraded", "blocked": about})
        is_well = all(part.is_up and not part.warning for part in parts)
        return JSONResponse({"status": "ok" if is_well else "degraded"})

    @router.get("/metrics")
    async def metrics() -> Response:
        text = "".join(_metrics(service, await all_components(service)))
        return PlainTextResponse(text, media_type="text/plain; version=0.0.4")

    return router


def _metrics(service: Service, components: list[Component]) -> Iterator[str]:
    recorder = service.recorder
    parts = {f'{{component="{_label(c.name)}",kind="{c.kind}"}}': c for c in components}
    families: dict[str, tuple[str, dict[str, float]]] = {
        "component_up": (
            "1 unless it is failing or stopped",
            {k: c.is_up for k, c in parts.items()},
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
