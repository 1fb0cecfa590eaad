"""What the API's routes share: the prefix, the form of errors, and common parameters."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from upriver.model.errors import NotFoundError, StoreError, UpriverError
from upriver.web.refusals import Refusal

PREFIX = "/api/v1"
LARGEST_NUMBER = 2**53

Number = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]
Device = Annotated[str, Query(min_length=1, examples=["simulated_buoy"])]
AsOf = Annotated[str | None, Query(description="A commit's number, or a time.")]
From = Annotated[
    str | None, Query(alias="from", description="Without a zone, a time is in the device's.")
]
Until = Annotated[str | None, Query(description="The end of the range, left out.")]


@dataclass
class Problem:
    error: str


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def explaining(request: Request) -> Response:
            try:
                self._refuse_unknown_parameters(request)
                return await handle(request)
            except RequestValidationError as error:
                raise Refusal(400, explained(error)) from None
            except HTTPException as error:
                raise Refusal(error.status_code, error.detail) from None
            except UnicodeEncodeError:  # JSON can spell half of a surrogate pair.
                raise Refusal(400, "the request holds text that is not valid Unicode") from None
            except UpriverError as error:
                raise Refusal(status_of(error), str(error)) from None

        return explaining

    def _refuse_unknown_parameters(self, request: Request) -> None:
        """A misspelt `dry_run` or `as_of` must not pass for its default."""
        known = [field.alias for field in self.dependant.query_params]
        for name in request.query_params.keys() - known:
            hint = f"; there are {', '.join(known)}" if known else ""
            raise Refusal(400, f"there is no parameter {name!r}{hint}")


def api_router(tag: str) -> APIRouter:
    """Its routes may raise any UpriverError. Each one's function name is its operation's id."""
    refused: dict[str, Any] = {"model": Problem, "description": "Refused, with the cause"}
    return APIRouter(
        prefix=PREFIX,
        tags=[tag],
        route_class=_Route,
        responses={"4XX": refused, 503: refused | {"description": "The store is failing"}},
        generate_unique_id_function=lambda route: route.name,
    )


def status_of(error: UpriverError) -> int:
    return (
        404 if isinstance(error, NotFoundError) else 503 if isinstance(error, StoreError) else 400
    )


def explained(error: RequestValidationError) -> str:
    problem = error.errors()[0]
    where, *path = problem["loc"]
    if problem["type"] == "json_invalid":
        return f"the body is not valid JSON: {problem['ctx']['error']}"
    if where == "body" and not path and isinstance(problem["input"], bytes):
        return "the body must be sent with `Content-Type: application/json`"
    place = f"`{'.'.join(map(str, path))}`" if path else f"the {where}"
    return f"{place}: {problem['msg']}"
