"""A workspace on disk: `upriver.toml`, and the store beside it."""

import tomllib
from os import PathLike
from pathlib import Path

from upriver.model.errors import InputError, NotFoundError
from upriver.model.text import read_text
from upriver.store import Store
from upriver.store.files import write_durably

SETTINGS = "upriver.toml"
STORE = "store"

PathName = str | PathLike[str]

_NEW_SETTINGS = b"""\
# This file marks an Upriver workspace. The data, rules and history are in the folder `store`.
# Copy it with `upriver backup`, which is safe while other commands run.
"""


def create(path: PathName) -> Path:
    folder = Path(path)
    if not (folder / SETTINGS).exists():
        Store(folder / STORE, create=True).close()
        write_durably(folder / SETTINGS, _NEW_SETTINGS)
    return folder


def find(path: PathName | None) -> Path:
    candidates = [Path.cwd(), *Path.cwd().parents] if path is None else [Path(path).absolute()]
    for folder in candidates:
        if (folder / SETTINGS).is_file():
            _check_settings(folder / SETTINGS)
            return folder
    where = "here or in any folder above" if path is None else f"in {path}"
    raise NotFoundError(f"there is no workspace {where}; `upriver init` creates one")


def _check_settings(path: Path) -> None:
    try:
        settings = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(error), file=str(path)) from None
    for key in settings:
        raise InputError(
            f"unknown setting {key!r}; rules go in with `upriver rules add`", file=str(path)
        )
