"""Opening and closing a workspace."""

from __future__ import annotations

from pathlib import Path
from typing import Self

from upriver.engine.engine import Engine
from upriver.engine.folder import PathName
from upriver.model.progress import Progress


class BaseWorkspace:
    """Holds the engine that every group of methods works on."""

    def __init__(self, path: PathName | None = None, *, author: str | None = None) -> None:
        """Opens the workspace in a folder; without one, the nearest from here upward."""
        self._engine = Engine(path, author, spares_backup=True)

    def close(self) -> None:
        """Closes the workspace. Every change is already on the disk."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def path(self) -> Path:
        """The workspace's folder."""
        return self._engine.path

    @property
    def author(self) -> str:
        """Who makes the changes. By default `UPRIVER_AUTHOR`, or else the login."""
        return self._engine.author

    @author.setter
    def author(self, name: str) -> None:
        self._engine.author = name

    @property
    def progress(self) -> Progress:
        """A function of (task, done, total) that long work calls as it goes."""
        return self._engine.progress

    @progress.setter
    def progress(self, report: Progress) -> None:
        self._engine.progress = report
