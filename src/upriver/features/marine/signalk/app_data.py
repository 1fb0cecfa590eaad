"""`applicationData`: the settings that apps save on the server. Backups hold them."""

import json
import re
from functools import partial
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from upriver.engine.engine import Engine
from upriver.features.marine.deltas import as_json
from upriver.features.marine.signalk.access_requests import settings_bookmark
from upriver.features.marine.signalk.reader import BoundedReader, answering, parse_json
from upriver.features.marine.signalk.signing_in import user_of
from upriver.model.errors import InputError, NotFoundError
from upriver.model.extras import require_extra
from upriver.web.access.limits import short_body

LARGEST_DOCUMENT, MOST_DOCUMENTS, DEEPEST_KEYS = 2 * 2**20, 32, 32
_PREFIX = "/signalk/v1/applicationData"
_APP = re.compile(r"[^/\\]{1,29}")
_VERSION = re.compile(r"(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?", re.A)
_OPERATIONS = ("add", "remove", "replace", "move", "test")  # `copy` could double it each time.


class SettingsPlace(NamedTuple):
    """A place in the document that one user, or everyone, keeps for a version of an app."""

    bookmark: str
    page: str
    keys: list[str]


def routes(saving: BoundedReader) -> APIRouter:
    async def handle(request: Request) -> str | Response:
        scope, app = request.path_params["scope"], request.path_params["app"]
        if scope not in ("user", "global"):
            raise NotFoundError("settings are under `user` or `global`")
        if not _APP.fullmatch(app):
            raise InputError("an app's id has up to 29 characters, and no slash")
        bookmark = "signalk settings"
        if scope == "user":
            if (user := user_of(request)) is None:
                return JSONResponse({"message": "sign in to use your settings"}, 401)
            bookmark = settings_bookmark(user)
        version, _, inner = request.path_params.get("rest", "").partition("/")
        if not version and request.method == "GET":
            return await saving.call(partial(_versions, bookmark, app))
        place = SettingsPlace(
            bookmark, f"{app}/{_full_version(version)}", re.findall(r"[^/.]+", inner)
        )
        if request.method == "GET":
            only_keys = request.query_params.get("keys") == "true"
            return await saving.call(partial(_read, place, only_keys))
        body = await short_body(request, LARGEST_DOCUMENT, "an app's settings")
        return await saving.call(partial(_write, place, body))

    router = APIRouter(prefix=_PREFIX)
    for path in ("/{scope}/{app}", "/{scope}/{app}/{rest:path}"):
        router.add_api_route(path, answering(handle), methods=["GET", "POST"], response_model=None)
    return router


def _full_version(text: str) -> str:
    """Returns a version with three numbers, so that `11` and `11.0.0` are one."""
    if not (version := _VERSION.search(text)):
        raise InputError("an app's version is a number such as 1.2.0")
    return ".".join(str(int(number)) for number in version.groups("0"))


def _versions(bookmark: str, app: str, engine: Engine) -> str:
    pages = (page.split("/") for page in engine.bookmarks.page_names(bookmark, ""))
    if not (versions := [version for name, version in pages if name == app]):
        raise NotFoundError(f"{app} has saved nothing")
    return as_json(versions)


def _document(engine: Engine, place: SettingsPlace) -> Any:
    pages = engine.bookmarks.pages(place.bookmark, "", [place.page])
    return json.loads(pages.get(place.page, b"{}"))


def _members(node: Any) -> dict[str, Any]:
    if isinstance(node, list):
        return {str(index): item for index, item in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _read(place: SettingsPlace, only_keys: bool, engine: Engine) -> str:
    node = _document(engine, place)
    for key in place.keys:
        if key not in (members := _members(node)):
            raise NotFoundError(f"nothing is saved at {'/'.join(place.keys)}")
        node = members[key]
    if only_keys and not isinstance(node, dict | list):
        raise NotFoundError("what is saved there has no keys")
    return as_json([*_members(node)] if only_keys else node)


def _write(place: SettingsPlace, body: bytes, engine: Engine) -> str:
    """Sets a place to a value. At the root, a list is a JSON Patch."""
    if len(place.keys) > DEEPEST_KEYS:
        raise InputError(f"the limit is {DEEPEST_KEYS} keys in the path")
    value, document = parse_json(body), _document(engine, place)
    try:
        if isinstance(value, list) and not place.keys:
            document = _patched(document, value)
        else:
            document = _with_value(document, place.keys, value)
        text = as_json(document).encode()
    except (ValueError, RecursionError):
        raise InputError("the settings are nested too deeply, or hold no valid number") from None
    if len(text) > LARGEST_DOCUMENT:
        raise InputError(f"an app's settings are limited to {LARGEST_DOCUMENT:,} bytes")
    if len({place.page, *engine.bookmarks.page_names(place.bookmark, "")}) > MOST_DOCUMENTS:
        raise InputError(f"a user has settings for at most {MOST_DOCUMENTS} apps and versions")
    engine.bookmarks.put(place.bookmark, "", None, {place.page: text})
    return as_json("ApplicationData saved")


def _with_value(node: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    key, members = keys[0], _members(node)
    changed = members | {key: _with_value(members.get(key), keys[1:], value)}
    if not isinstance(node, list):
        return changed
    if key not in members and key != str(len(node)):
        raise InputError(f"the list there has no item {key!r}")
    return [*changed.values()]


def _patched(document: Any, patch: list[Any]) -> Any:
    require_extra("marine", "jsonpatch")
    import jsonpatch

    if not all(isinstance(step, dict) and step.get("op") in _OPERATIONS for step in patch):
        raise InputError(f"each step of a patch has an `op`: {', '.join(_OPERATIONS)}")
    try:
        return jsonpatch.apply_patch(document, patch, in_place=True)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, KeyError):
        raise InputError("the patch does not fit what is saved; nothing was changed") from None
