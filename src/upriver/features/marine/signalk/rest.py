"""Discovery, and the tree as it is now or was at some time."""

from fastapi import APIRouter, Request

from upriver.engine.feed import Feed
from upriver.features.marine.deltas import as_json
from upriver.features.marine.signalk.identity import WORKS_LIKE, server_name
from upriver.features.marine.signalk.parameters import required_time
from upriver.features.marine.signalk.present import Present
from upriver.features.marine.signalk.reader import BoundedReader, answering
from upriver.features.marine.signalk.state import all_contexts
from upriver.features.marine.signalk.tree import TreeBranch, build_tree
from upriver.model.errors import InputError
from upriver.model.spans import END
from upriver.model.times import format_time


def routes(present: Present, past: BoundedReader) -> APIRouter:
    async def read_branch(request: Request, reader: BoundedReader, until: int) -> str:
        own = await present.identity.own()
        branch = TreeBranch.at(request.path_params.get("path", ""), own)
        values = await present.latest(branch, until, reader)
        if until != END and not values:
            raise InputError(f"there are no values for that at {format_time(until - 1)} or before")

        def build(feed: Feed) -> str:
            # A context's identifiers can be asked for without any of its values.
            contexts = all_contexts(feed.snapshot) if len(branch.keys) > 2 else []
            named = filter(branch.has_context, contexts)
            return as_json(branch.of(build_tree(values, own, named)))

        return await reader.read(build)

    async def discovery(request: Request) -> str:
        http = str(request.base_url) + "signalk/v1/"
        endpoint = {
            "version": WORKS_LIKE,
            "signalk-http": f"{http}api/",
            "signalk-ws": f"ws{http.removeprefix('http')}stream",
        }
        server = {"id": server_name(request), "version": WORKS_LIKE}
        return as_json({"endpoints": {"v1": endpoint}, "server": server})

    async def features(request: Request) -> str:
        only_disabled = request.query_params.get("enabled") in ("false", "0")
        return as_json({"apis": [] if only_disabled else ["history"], "plugins": []})

    async def api(request: Request) -> str:
        return await read_branch(request, present.reader, END)

    async def snapshot(request: Request) -> str:
        return await read_branch(request, past, required_time(request, "time") + 1)

    router = APIRouter()
    for handler, paths in (
        (discovery, ("", "/")),
        (features, ("/v2/features",)),
        (api, ("/v1/api", "/v1/api/{path:path}")),
        (snapshot, ("/v1/snapshot", "/v1/snapshot/{path:path}")),
    ):
        for path in paths:
            router.add_api_route(f"/signalk{path}", answering(handler), response_model=None)
    return router
