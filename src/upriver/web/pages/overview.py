"""The first page: every device, and what needs attention."""

from fastapi import APIRouter, Request, Response

from upriver.api.status.overview import DeviceOverview
from upriver.service.settings import HTTP, STORE
from upriver.web.monitoring import all_components
from upriver.web.pages.paging import ListPage, PageNumber, has_words
from upriver.web.pages.rendering import page, page_router
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace

_CARDS = 24


def routes(workspaces: Workspaces) -> APIRouter:
    router = page_router()

    @router.get("/")
    async def overview(request: Request, q: str = "", number: PageNumber = 1) -> Response:
        def sheet(devices: list[DeviceOverview]) -> ListPage[DeviceOverview]:
            matching = [d for d in devices if has_words(f"{d.device} {d.name or ''}", q)]
            return ListPage(matching, _CARDS, number)

        found = await workspaces.call(request, lambda w: w.overview(lambda d: sheet(d).shown))
        parts = await all_components(workspaces.service)
        return page(
            request,
            "overview",
            overview=found,
            troubled=[part for part in parts if not part.is_up or part.warning],
            connections=[part for part in parts if part.name not in (HTTP, STORE)],
            sheet=sheet(found.devices),
            q=q,
        )

    @router.get("/checks")
    async def checks(request: Request) -> Response:
        return page(request, "checks", found=await workspaces.call(request, Workspace.status))

    @router.get("/endpoints")
    async def endpoints(request: Request) -> Response:
        return page(request, "endpoints")

    return router
