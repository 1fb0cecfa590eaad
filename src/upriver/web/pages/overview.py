"""The first page: every device, and what needs attention."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import APIRouter, Query, Request, Response

from upriver.service.reporting import elsewhere
from upriver.service.service import Service
from upriver.service.settings import HTTP, STORE
from upriver.web.pages.rendering import page, page_router
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace
from upriver.workspace.status.components import Component

T = TypeVar("T")
PageNumber = Annotated[int, Query(alias="page", ge=1)]

_CARDS, _NAMES = 24, 120


@dataclass
class Sheet(Generic[T]):
    """One page of a long list."""

    every: Sequence[T]
    size: int
    number: int

    def __post_init__(self) -> None:
        self.pages = max(-(-len(self.every) // self.size), 1)
        self.number = min(self.number, self.pages)
        self.shown = self.every[(self.number - 1) * self.size :][: self.size]


def routes(service: Service, workspaces: Workspaces) -> APIRouter:
    router = page_router()
    expected = [
        Component(name, kind)
        for name, kind in service.settings.kinds.items()
        if name not in (HTTP, *service.names)
    ]

    @router.get("/")
    async def overview(request: Request, q: str = "", number: PageNumber = 1) -> Response:
        found = await workspaces.call(request, Workspace.overview)
        others = await asyncio.to_thread(elsewhere, service.store_folder, expected)
        parts = [*service.components.values(), *others]
        matching = [d for d in found.devices if _holds(f"{d.device} {d.name or ''}", q)]
        return page(
            request,
            "overview",
            overview=found,
            troubled=[part for part in parts if not part.is_up or part.warning],
            connections=[part for part in parts if part.name not in (HTTP, STORE)],
            sheet=Sheet(matching, _CARDS, number),
            q=q,
        )

    @router.get("/targets")
    async def targets(request: Request, q: str = "", number: PageNumber = 1) -> Response:
        names = await workspaces.call(request, Workspace.ais_targets)
        matching = sorted(name for name in names if _holds(name, q))
        return page(request, "targets", sheet=Sheet(matching, _NAMES, number), q=q)

    @router.get("/checks")
    async def checks(request: Request) -> Response:
        return page(request, "checks", found=await workspaces.call(request, Workspace.status))

    @router.get("/endpoints")
    async def endpoints(request: Request) -> Response:
        return page(request, "endpoints")

    return router


def _holds(text: str, words: str) -> bool:
    return all(word in text.casefold() for word in words.casefold().split())
