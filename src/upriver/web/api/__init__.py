"""`/api/v1`: the Python API over HTTP, described by OpenAPI."""

from collections.abc import Callable
from functools import cache
from typing import Any

from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi

from upriver import registries
from upriver.model.registry import Hooks
from upriver.model.version import __version__
from upriver.web.api import rules
from upriver.web.api.routing import PREFIX, describe_problems
from upriver.web.workspaces import Workspaces

_ROUTES = Hooks[Callable[[Workspaces], APIRouter]](registries.API_ROUTES)


def routes(workspaces: Workspaces) -> APIRouter:
    router = APIRouter()
    for group in _ROUTES:
        router.include_router(group(workspaces))

    @router.get(f"{PREFIX}/openapi.json", include_in_schema=False)
    @cache
    def description() -> dict[str, Any]:
        document = get_openapi(title="Upriver", version=__version__, routes=router.routes)
        rules.describe_rules(document)
        describe_problems(document)
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{"token": []}, {}]}

    return router
