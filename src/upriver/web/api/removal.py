"""Routes that take data out of a workspace for good. Each needs the token of its dry run."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Request

from upriver.api.erasing import Erased
from upriver.api.pruning import GRACE, Pruned
from upriver.model.errors import InputError
from upriver.web.api.routing import Previewed, api_router
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace

Commits = Annotated[list[int] | None, Query()]


def routes(workspaces: Workspaces) -> APIRouter:
    router = api_router("history")

    @router.post("/prune")
    async def prune(
        request: Request,
        before: Annotated[str | None, Query(description="A commit's number, or a time.")] = None,
        keep: Commits = None,
        release: Commits = None,
        objects: bool = False,
        grace: str = GRACE,
        forget: Annotated[list[str] | None, Query()] = None,
        dry_run: bool = False,
        preview: Previewed = None,
    ) -> Pruned:
        """Drops the superseded values before a commit. It needs `dry_run` or its `preview`."""
        _require_preview(dry_run, preview)

        def attempt(workspace: Workspace) -> Pruned:
            return workspace.prune(
                before, keep=keep or (), release=release or (), objects=objects, grace=grace,
                forget=forget or (), dry_run=dry_run,
            )  # fmt: skip

        return await workspaces.call(request, attempt, preview)

    @router.post("/erase")
    async def erase(
        request: Request,
        reason: Annotated[str, Body(examples=["a password"])],
        records: Annotated[list[str] | None, Body(description="Ids, or files' names.")] = None,
        containing: Annotated[str | None, Body()] = None,
        dry_run: bool = False,
        preview: Previewed = None,
    ) -> Erased:
        """Erases records and all that came from them. It needs `dry_run` or its `preview`."""
        _require_preview(dry_run, preview)
        return await workspaces.call(
            request,
            lambda w: w.erase(records or (), reason=reason, containing=containing, dry_run=dry_run),
            preview,
        )

    return router


def _require_preview(dry_run: bool, preview: str | None) -> None:
    if not (dry_run or preview):
        raise InputError("this cannot be undone, so make a dry run first and send its `preview`")
