"""What each publisher kept back at its last sync, and why."""

from contextlib import suppress

from upriver.engine.engine import Engine
from upriver.engine.folder import read_settings
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import InputError

_PURPOSE = "withheld"


def save_withheld(engine: Engine, publisher: str, reasons: list[str]) -> None:
    if reasons != (engine.bookmarks.get(*_bookmark(publisher)) or []):
        engine.bookmarks.put(*_bookmark(publisher), reasons)


def read_withheld(snapshot: Snapshot) -> dict[str, list[str]]:
    """Returns what each publisher kept back, for those that are still in the settings."""
    with suppress(InputError):  # Broken settings must not hide the rest of the status.
        names = read_settings(snapshot.path).get("publish", {})
        return {name: found for name in names if (found := snapshot.bookmark(*_bookmark(name)))}
    return {}


def _bookmark(publisher: str) -> tuple[str, str]:
    return f"{_PURPOSE} by {publisher}", _PURPOSE
