"""Hazard events with their maps, and the ash form."""

from pathlib import Path

from fastapi import APIRouter, Request, Response

from upriver.api.status.status import product_status
from upriver.features.hazards.events.work import MAKE, RECALCULATE
from upriver.features.hazards.web.api import ASH_PATH, Event, Version
from upriver.web.pages.devices import zone_choices
from upriver.web.pages.kits import ActionStyle, PageKit, Tab
from upriver.web.pages.paging import ListPage, PageNumber
from upriver.web.pages.rendering import page, page_router
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace, engine_of

_LISTED = 30
_ICON = "hazards.svg#volcano"


# These two import late, since Jinja's sandbox is needed only where there are events.
def _people(amount: float | None) -> str:
    """Rounds a number of people as the report does."""
    from upriver.features.hazards.analysis.templating import round_up_people

    return round_up_people(amount)


def _band(fatalities: float) -> str:
    """Gives the range that holds a number of fatalities, as the report does."""
    from upriver.features.hazards.analysis.templating import fatality_band

    return fatality_band(fatalities)


KIT = PageKit(
    Path(__file__).parent,
    filters={"people": _people, "band": _band},
    tabs=[Tab("/hazards", "Hazards", _ICON)],
    actions={MAKE: ActionStyle(_ICON, "Event "), RECALCULATE: ActionStyle(_ICON)},
    products_page="/hazards",
    sender_page=ASH_PATH,
)


def routes(workspaces: Workspaces) -> APIRouter:
    router = page_router()

    @router.get("/hazards")
    async def events(request: Request, number: PageNumber = 1) -> Response:
        def read(workspace: Workspace) -> dict[str, object]:
            with engine_of(workspace).snapshot() as snapshot:
                sheet = ListPage(workspace.hazard_events(), _LISTED, number)
                return {"sheet": sheet, "work": product_status(snapshot)}

        return page(request, "hazards", 200, **await workspaces.call(request, read))

    @router.get("/hazards/{event}")
    async def event(request: Request, event: Event, version: Version = None) -> Response:
        def read(workspace: Workspace) -> dict[str, object]:
            detail = workspace.hazard_event(event, version)
            classes = workspace.hazard_map(event, detail.version)
            # Only now, since a missing extra has been explained above.
            from upriver.features.hazards.web.maps import draw_map

            return {"event": detail, "legend": classes["legend"], "map": draw_map(classes, detail)}

        return page(request, "hazard", 200, **await workspaces.call(request, read))

    @router.get(ASH_PATH)
    async def ash_form(request: Request) -> Response:
        """Shows the form at the address that it is sent to, so one scope covers both."""
        volcanoes = await workspaces.call(request, Workspace.volcanoes)
        return page(request, "ash", volcanoes=volcanoes, zones=zone_choices())

    return router
