"""The pages: templates, one stylesheet, and small scripts that use `/api/v1`."""

from fastapi import APIRouter

from upriver.features.hazards.web import pages as hazards
from upriver.service.service import Service
from upriver.web.pages import assets, devices, history, overview, signing_in
from upriver.web.workspaces import Workspaces


def routes(service: Service, workspaces: Workspaces) -> APIRouter:
    router = APIRouter()
    router.include_router(assets.routes())
    router.include_router(signing_in.routes())
    router.include_router(overview.routes(service, workspaces))
    router.include_router(devices.routes(workspaces))
    router.include_router(history.routes(workspaces))
    router.include_router(hazards.routes(workspaces))
    return router
