"""The page of AIS targets, and Signal K's rows in the list of endpoints."""

from pathlib import Path

from fastapi import APIRouter, Request, Response

from upriver.web.pages.kits import ListedEndpoint, PageKit
from upriver.web.pages.paging import ListPage, PageNumber, has_words
from upriver.web.pages.rendering import page, page_router
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace

_TARGETS_PATH = "/targets"
_TARGETS_ON_A_PAGE = 120

KIT = PageKit(
    Path(__file__).parent,
    endpoints=[
        ListedEndpoint("Signal K: discovery", "GET", "/signalk", True),
        ListedEndpoint("Signal K: the latest values", "GET", "/signalk/v1/api", True),
        ListedEndpoint("Signal K: past values", "GET", "/signalk/v2/api/history/values", False),
        ListedEndpoint("Signal K: live values", "WebSocket", "/signalk/v1/stream", False),
        ListedEndpoint("Signal K: replay", "WebSocket", "/signalk/v1/playback", False),
    ],
    passing_devices_page=_TARGETS_PATH,
)


def routes(workspaces: Workspaces) -> APIRouter:
    router = page_router()

    @router.get(_TARGETS_PATH)
    async def targets(request: Request, q: str = "", number: PageNumber = 1) -> Response:
        names = await workspaces.call(request, Workspace.ais_targets)
        matching = sorted(name for name in names if has_words(name, q))
        return page(request, "targets", sheet=ListPage(matching, _TARGETS_ON_A_PAGE, number), q=q)

    return router
