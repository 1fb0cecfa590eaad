"""Routes for reviewing a device's values."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from upriver.web.api.routing import api_router
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace


def routes(workspaces: Workspaces) -> APIRouter:
    router = api_router("review")

    @router.get("/suggestions")
    async def list_suggestions(
        request: Request,
        device: str,
        channel: Annotated[list[str] | None, Query()] = None,
        start: Annotated[str | None, Query(alias="from")] = None,
        until: str | None = None,
    ) -> list[dict[str, Any]]:
        """Gives rules for what seems wrong, best first, each with its evidence."""

        def suggested(workspace: Workspace) -> list[dict[str, Any]]:
            return workspace.suggest(device, *channel or (), start=start, until=until)

        return await workspaces.call(request, suggested)

    return router
