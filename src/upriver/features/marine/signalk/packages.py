"""The unpacked npm packages of the web apps that `[signalk]` lists."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from upriver.model.errors import InputError
from upriver.model.files import expand_home

_NAME = re.compile(r"(@[\w-][\w.-]*/)?[\w-][\w.-]*", re.A)


class WebApp(NamedTuple):
    """A web app. It is served at its package's name, where it expects to be."""

    name: str
    title: str
    version: str
    files: Path

    @property
    def path(self) -> str:
        return f"/{self.name}/"


def read_apps(workspace: Path, folders: Sequence[str]) -> list[WebApp]:
    """Reads each package's description. A relative folder is inside the workspace."""
    apps = [_read_app(workspace / expand_home(folder)) for folder in folders]
    names = [app.name for app in apps]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"[signalk]: `apps` has {twice} twice")
    return apps


def _read_app(folder: Path) -> WebApp:
    try:
        about = json.loads((folder / "package.json").read_bytes())
        name, title = about["name"], about.get("signalk", {}).get("displayName")
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"[signalk]: {folder} is not an unpacked package: it needs a package.json with a name"
        ) from None
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(f"[signalk]: {name!r} in {folder} is not a package's name")
    # Only `public` is served, so a folder that also holds other things gives none of them away.
    if not (folder / "public" / "index.html").is_file():
        raise InputError(f"[signalk]: {name} is not a web app: {folder} has no public/index.html")
    return WebApp(name, str(title or name), str(about.get("version", "")), folder / "public")
