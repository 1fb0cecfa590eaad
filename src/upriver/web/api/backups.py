"""Routes that list, make and verify the scheduled backups."""

from fastapi import APIRouter, Request

from upriver.api.backups.entries import BackupsMade, BackupsVerified
from upriver.api.backups.restoring import ListedBackup
from upriver.web.api.routing import api_router
from upriver.web.workspaces import Workspaces


def routes(workspaces: Workspaces) -> APIRouter:
    router = api_router("backups")

    @router.get("/backups")
    async def list_backups(
        request: Request, name: str | None = None
    ) -> dict[str, list[ListedBackup]]:
        """Gives the backups that are kept, by entry."""
        return await workspaces.call(request, lambda w: w.backups(name))

    @router.post("/backups")
    async def make_backups(request: Request, name: str | None = None) -> BackupsMade:
        """Makes one entry's backup now, or all."""
        return await workspaces.call(request, lambda w: w.make_backups(name))

    @router.post("/backups/verify")
    async def verify_backups(request: Request, name: str | None = None) -> BackupsVerified:
        """Reads every backup, and tests that the newest can be restored."""
        return await workspaces.call(request, lambda w: w.verify_backups(name))

    return router
