"""Templates into replies, under one content security policy, and errors as pages."""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from upriver.model.errors import UpriverError
from upriver.model.version import __version__
from upriver.store.tokens import ADMIN, INGEST, READ
from upriver.web.api.routing import explained, status_of
from upriver.web.pages import wording
from upriver.web.refusals import Refusal

# Plotly and the maps write styles into the page. No inline script runs.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def page(request: Request, template: str, status: int = 200, **context: object) -> Response:
    state = request.state
    query = request.scope["query_string"].decode("latin_1")
    text = (
        _templates()
        .get_template(f"{template}.html")
        .render(
            here=request.scope["path"] + (f"?{query}" if query else ""),
            author=state.author,
            needs_token=state.needs_token,
            may_read=READ in state.scopes,
            may_change=ADMIN in state.scopes,
            may_ingest=INGEST in state.scopes,
            **context,
        )
    )
    return HTMLResponse(text, status, _HEADERS)


def require(request: Request, scope: str) -> None:
    """For a page that is of no use without it."""
    if scope not in request.state.scopes:
        raise Refusal(403, f"this needs a token with the scope `{scope}`")


def page_router() -> APIRouter:
    """Its routes may raise any UpriverError or Refusal."""
    return APIRouter(route_class=_Route)


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def explaining(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                status, message = 400, explained(error)
            except Refusal as refusal:
                status, message = refusal.status_code, refusal.detail
            except UpriverError as error:
                status, message = status_of(error), str(error)
            return page(request, "error", status, code=status, message=message)

        return explaining


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(wording.FILTERS)
    templates.globals.update(link=wording.link, version=__version__)
    return templates
