"""What each publisher kept back at its last sync, and why."""

from contextlib import suppress
from pathlib import Path

from upriver.engine.folder import read_settings
from upriver.model.errors import InputError
from upriver.store import Store

_PURPOSE = "withheld"


def save_withheld(store: Store, publisher: str, reasons: list[str]) -> None:
    if reasons != _saved(store, publisher):
        store.bookmarks.put(f"{_PURPOSE} by {publisher}", _PURPOSE, reasons)


def read_withheld(store: Store, folder: Path) -> dict[str, list[str]]:
    """For each publisher that `upriver.toml` still has, if it kept anything back."""
    with suppress(InputError):  # Broken settings must not hide the rest of the status.
        names = read_settings(folder).get("publish", {})
        return {name: reasons for name in names if (reasons := _saved(store, name))}
    return {}


def _saved(store: Store, publisher: str) -> list[str]:
    return store.bookmarks.get(f"{_PURPOSE} by {publisher}", _PURPOSE) or []
