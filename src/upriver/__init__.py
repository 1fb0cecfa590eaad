"""Upriver keeps every raw byte, and derives every number from those bytes and dated rules."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from upriver.model.errors import InputError, NotFoundError, StoreError, UpriverError
from upriver.model.version import __version__

if TYPE_CHECKING:
    from upriver.workspace import Workspace

__all__ = [
    "InputError",
    "NotFoundError",
    "StoreError",
    "UpriverError",
    "__version__",
    "demo",
    "init",
    "open",
]

# The imports are inside the functions so that `upriver --help` loads no heavy library.


def open(path: str | PathLike[str] | None = None, *, author: str | None = None) -> Workspace:
    """Opens the workspace in a folder; without one, the nearest from here upward."""
    from upriver.workspace import Workspace

    return Workspace(path, author=author)


def init(path: str | PathLike[str] = ".", *, author: str | None = None) -> Workspace:
    """Creates a workspace and opens it. One that exists already is left as it is."""
    from upriver.engine import folder
    from upriver.workspace import Workspace

    return Workspace(folder.create(path), author=author)


def demo(path: str | PathLike[str] = "demo") -> Workspace:
    """Creates a workspace of simulated data, with some corrections, and opens it."""
    from upriver.features.demo import create_demo

    return create_demo(path)
