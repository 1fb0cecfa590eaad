"""The pages of AIS targets and of apps, and Signal K's rows in the list of endpoints."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from upriver.features.marine.signalk.packages import read_apps
from upriver.features.marine.signalk.settings import SignalKSettings
from upriver.model.tokens import ADMIN
from upriver.web.pages.kits import ListedEndpoint, PageKit
from upriver.web.pages.paging import ListPage, PageNumber, has_words
from upriver.web.pages.rendering import page, page_router
from upriver.web.pages.signing_in import fields_from_own_page
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace

_TARGETS_PATH, _APPS_PATH = "/targets", "/apps"
_TARGETS_ON_A_PAGE = 120

KIT = PageKit(
    Path(__file__).parent,
    endpoints=[
        ListedEndpoint("Signal K: apps, and devices that ask for access", "GET", _APPS_PATH, True),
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

    @router.get(_APPS_PATH)
    async def apps(request: Request) -> Response:
        settings, waiting = workspaces.service.settings, []
        if ADMIN in request.state.scopes:
            waiting = (await workspaces.call(request, Workspace.access_requests)).to_dicts()
        hosted = read_apps(settings.folder, settings.table("signalk", SignalKSettings).apps)
        return page(request, "apps", apps=hosted, requests=waiting)

    @router.post(_APPS_PATH)
    async def answer(request: Request) -> Response:
        fields = await fields_from_own_page(request)
        client = fields.get("client", "")
        if fields.get("answer") == "approve":
            await workspaces.call(request, lambda workspace: workspace.approve_access(client))
        else:
            await workspaces.call(request, lambda workspace: workspace.deny_access(client))
        return RedirectResponse(_APPS_PATH, 303)

    return router
