"""The pages: templates, one stylesheet, and small scripts that use `/api/v1`."""

from collections.abc import Callable

from fastapi import APIRouter

from upriver import registries
from upriver.model.registry import Hooks
from upriver.web.pages import assets, signing_in
from upriver.web.workspaces import Workspaces

_PAGES = Hooks[Callable[[Workspaces], APIRouter]](registries.PAGES)


def routes(workspaces: Workspaces) -> APIRouter:
    router = APIRouter()
    router.include_router(assets.routes())
    router.include_router(signing_in.routes())
    for pages in _PAGES:
        router.include_router(pages(workspaces))
    return router
