"""Discovery, and the tree as it is now or was at some time."""

from functools import partial

from fastapi import APIRouter, Request

from upriver.engine.feed import Feed
from upriver.features.marine.deltas import as_json
from upriver.features.marine.signalk.identity import SERVER, SPECIFICATION, Identity
from upriver.features.marine.signalk.parameters import required_time
from upriver.features.marine.signalk.reader import BoundedReader, answering
from upriver.features.marine.signalk.state import all_contexts, latest_values
from upriver.features.marine.signalk.tree import TreeBranch, build_tree
from upriver.model.errors import InputError
from upriver.model.spans import END
from upriver.model.times import format_time
from upriver.model.version import __version__


def routes(identity: Identity, present: BoundedReader, past: BoundedReader) -> APIRouter:
    def read_branch(path: str, own: str, until: int, feed: Feed) -> str:
        branch = TreeBranch.at(path, own)
        values = latest_values(feed, branch, own, identity.most_contexts, until)
        if until != END and not values:
            raise InputError(f"there are no values for that at {format_time(until - 1)} or before")
        # A context's identifiers can be asked for without any of its values.
        contexts = all_contexts(feed.snapshot) if len(branch.keys) > 2 else []
        named = filter(branch.has_context, contexts)
        return as_json(branch.of(build_tree(values, own, named)))

    async def discovery(request: Request) -> str:
        http = str(request.base_url) + "signalk/v1/"
        endpoint = {
            "version": SPECIFICATION,
            "signalk-http": f"{http}api/",
            "signalk-ws": f"ws{http.removeprefix('http')}stream",
        }
        server = {"id": SERVER, "version": __version__}
        return as_json({"endpoints": {"v1": endpoint}, "server": server})

    async def api(request: Request) -> str:
        path = request.path_params.get("path", "")
        return await present.read(partial(read_branch, path, await identity.own(), END))

    async def snapshot(request: Request) -> str:
        path, time = request.path_params.get("path", ""), required_time(request, "time")
        return await past.read(partial(read_branch, path, await identity.own(), time + 1))

    router = APIRouter()
    for handler, paths in (
        (discovery, ("", "/")),
        (api, ("/v1/api", "/v1/api/{path:path}")),
        (snapshot, ("/v1/snapshot", "/v1/snapshot/{path:path}")),
    ):
        for path in paths:
            router.add_api_route(f"/signalk{path}", answering(handler), response_model=None)
    return router
