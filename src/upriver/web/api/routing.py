"""What the API's routes share: the prefix, the form of errors, and common parameters."""

import inspect
from collections.abc import Callable, Coroutine
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException

from upriver.engine.previews import OutdatedPreviewError
from upriver.engine.validation.stacking import NeedsStack
from upriver.model.errors import ErrorDetails, NotFoundError, StoreError, UpriverError
from upriver.web.refusals import Refusal, answer
from upriver.web.rule_words import in_plain_words, labels_in

PREFIX = "/api/v1"
LARGEST_NUMBER = 2**53
_SCHEMAS = "#/components/schemas/{model}"
_MANY_PARAMETERS = 10

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

Number = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]
Device = Annotated[str, Query(min_length=1, examples=["simulated_buoy"])]
AsOf = Annotated[str | None, Query(description="A commit's number, or a time.")]
From = Annotated[
    str | None, Query(alias="from", description="Without a zone, a time is in the device's.")
]
Previewed = Annotated[
    str | None, Query(description="A dry run's `preview`. If the change now differs: 409.")
]
Propose = Annotated[bool, Query(description="Only store a proposal, which changes no value.")]
Stack = Annotated[bool, Query(description="Apply it although it looks like a slip or repeat.")]
Until = Annotated[str | None, Query(description="The end of the range, left out.")]


@dataclass
class Problem:
    """The body of a refusal."""

    error: str
    details: ErrorDetails | None = None  # for an error that has a code
    wording: str | None = None  # for the pages' scripts: the error without keys or commands
    # These two come when a rule would repeat or spoil what another does.
    in_force: int | None = None  # the rule that already makes it
    can_stack: bool = False  # whether `stack=true` would allow it


class ExplainingRoute(APIRoute):
    """A route that turns whatever is wrong with a request into a Refusal."""

    def get_route_handler(self) -> Handler:
        has_many = len(self.dependant.query_params) >= _MANY_PARAMETERS
        handle = self._handler_of_given() if has_many else super().get_route_handler()

        async def explaining(request: Request) -> Response:
            try:
                self.check(request)
                return await handle(request)
            except RequestValidationError as error:
                refusal = Refusal(400, _explained(error))
            except HTTPException as error:
                refusal = Refusal(error.status_code, error.detail)
            except UnicodeEncodeError:  # JSON can spell half of a surrogate pair.
                refusal = Refusal(400, "the request holds text that is not valid Unicode")
            except NeedsStack as error:
                can_stack = any(field.alias == "stack" for field in self.dependant.query_params)
                details = replace(error.details, advice=None)  # `can_stack` stands for it.
                refusal = Refusal.of(400, details, in_force=error.in_force, can_stack=can_stack)
            except UpriverError as error:
                refusal = Refusal.of(_status_of(error), error.details)
            if "x-requested-with" in request.headers:
                self.add_wording(request, refusal)
            return await self.refuse(request, refusal)

        return explaining

    def _handler_of_given(self) -> Handler:
        """Returns a handler that leaves a parameter which was not given to Python's own default.

        FastAPI inspects each one's type at every request, which costs as much as a short query.
        """
        parameters = inspect.signature(self.endpoint).parameters.values()
        optional = {p.name for p in parameters if isinstance(p.default, str | int | None)}

        @lru_cache(16)
        def handler_for(given: frozenset[str]) -> Handler:
            route, fields = copy(self), self.dependant.query_params
            route.dependant = copy(self.dependant)
            route.dependant.query_params = [
                field for field in fields if field.alias in given or field.name not in optional
            ]
            return APIRoute.get_route_handler(route)

        return lambda request: handler_for(frozenset(request.query_params))(request)

    def add_wording(self, request: Request, refusal: Refusal) -> None:
        """Words a refusal for a page's script. A route notes the rules that it was sent."""
        labels = labels_in(getattr(request.state, "rules", ()))
        refusal.facts["wording"] = in_plain_words(refusal.detail, labels)

    async def refuse(self, request: Request, refusal: Refusal) -> Response:
        return await answer(request, refusal)

    def check(self, request: Request) -> None:
        """Refuses unknown parameters, so that a misspelt `dry_run` cannot pass for its default."""
        known = [field.alias for field in self.dependant.query_params]
        for name in request.query_params.keys() - known:
            hint = f"; there are {', '.join(known)}" if known else ""
            raise Refusal(400, f"there is no parameter {name!r}{hint}")


def api_router(tag: str, route_class: type[ExplainingRoute] = ExplainingRoute) -> APIRouter:
    """Returns a router whose routes may raise any UpriverError, and take their functions' names."""
    # By reference, since FastAPI would build a `model` afresh for every route, at megabytes in all.
    content = {"application/json": {"schema": {"$ref": _SCHEMAS.format(model="Problem")}}}
    refused: dict[str, Any] = {"content": content, "description": "Refused, with the cause"}
    return APIRouter(
        prefix=PREFIX,
        tags=[tag],
        route_class=route_class,
        responses={"4XX": refused, 503: refused | {"description": "The store is failing"}},
        generate_unique_id_function=lambda route: route.name,
    )


def describe_problems(document: dict[str, Any]) -> None:
    """Adds the body of a refusal to an OpenAPI document."""
    schema = TypeAdapter(Problem).json_schema(ref_template=_SCHEMAS, mode="serialization")
    document["components"]["schemas"] |= schema.pop("$defs") | {"Problem": schema}


def _status_of(error: UpriverError) -> int:
    if isinstance(error, OutdatedPreviewError):
        return 409
    if error.details.code in ("pruned", "erased"):
        return 410
    return (
        404 if isinstance(error, NotFoundError) else 503 if isinstance(error, StoreError) else 400
    )


def _explained(error: RequestValidationError) -> str:
    problem = error.errors()[0]
    where, *path = problem["loc"]
    if problem["type"] == "json_invalid":
        return f"the body is not valid JSON: {problem['ctx']['error']}"
    if where == "body" and not path and isinstance(problem["input"], bytes):
        return "the body must be sent with `Content-Type: application/json`"
    place = f"`{'.'.join(map(str, path))}`" if path else f"the {where}"
    return f"{place}: {problem['msg']}"
