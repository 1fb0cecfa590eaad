"""Records how far a destination has come. The record is kept there, so it matches the data."""

from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from upriver import registries
from upriver.engine.feed import Feed, Selects
from upriver.engine.folder import read_settings
from upriver.model.errors import InputError
from upriver.model.times import format_time
from upriver.model.wording import plural
from upriver.publish.copies.differences import is_in_history
from upriver.publish.syncing import SyncContext, Synced

SELECTING = {"device", "channel", "approved"}  # the settings that choose what is published
_NOT_THE_ADDRESS = {*SELECTING, "every", "layout", *registries.POSTGRES_TABLES}


class SyncStopped(Exception):
    """Ends a sync early, and with it whatever the destination has not yet committed."""


def stop_if_asked(context: SyncContext) -> None:
    if context.stopping.is_set():
        raise SyncStopped


class Abandoned(NamedTuple):
    """Where a destination stood when a workspace with another history took it over."""

    entry: str
    head: tuple[int, int]


class Place(BaseModel):
    """Which workspace, entry and commit a destination holds the values of.

    It holds what `query` gives as of `commit`. At 0 it may hold anything.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    workspace: str
    entry: str  # its name in upriver.toml
    selection: str  # a digest of the settings that choose what is published
    commit: int = 0
    commit_time: int = 0
    abandoned: Abandoned | None = None

    @property
    def head(self) -> tuple[int, int]:
        return self.commit, self.commit_time

    def at(self, feed: Feed, commit: int) -> Self:
        """Returns this place moved to another commit."""
        with feed.open_snapshot() as snapshot:
            time = snapshot.commit(commit).time if commit else 0
        return self.model_copy(update={"commit": commit, "commit_time": time})


def workspace_id(feed: Feed) -> str:
    """Returns the time of the first commit, to the nanosecond. A backup has the same id."""
    with feed.open_snapshot() as snapshot:
        return format_time(snapshot.commit(1).time)


def latest_commit(feed: Feed) -> int:
    with feed.open_snapshot() as snapshot:
        return snapshot.number


def resume(context: SyncContext, selection: str, found: Place | None, destination: str) -> Place:
    """Returns where to go on from: the place that was found, or the start.

    Raises if the destination belongs to another workspace or entry.
    """
    start = Place(workspace=workspace_id(context.feed), entry=context.name, selection=selection)
    if found is None:
        return start
    if found.workspace != start.workspace:
        raise InputError(
            f"{destination} holds the values of another workspace, begun {found.workspace}; "
            "give each workspace its own"
        )
    if found.selection != selection and _is_rival(context, found.entry):
        raise InputError(
            f"[publish.{found.entry}] already writes to {destination}; "
            "list all the devices and channels in one entry, or give each entry its own"
        )
    with context.engine.snapshot():
        if is_in_history(context.feed, found.head):
            kept = found if found.selection == selection else start
            return kept.model_copy(update={"entry": context.name, "abandoned": found.abandoned})
        left = found.abandoned
        if left and left.entry == context.name and is_in_history(context.feed, left.head):
            raise InputError(
                f"a copy of this workspace has taken over {destination}, and the two would undo "
                f"each other's work; to take it back, give [publish.{context.name}] a new name"
            )
    return start.model_copy(update={"abandoned": Abandoned(found.entry, found.head)})


def _is_rival(context: SyncContext, other: str) -> bool:
    """Tells whether another entry has the same address, and so is not this one's old name."""
    entries = read_settings(context.engine.path).get("publish", {})
    ours, theirs = (
        {key: value for key, value in entries.get(name, {}).items() if key not in _NOT_THE_ADDRESS}
        for name in (context.name, other)
    )
    return other != context.name and other in entries and ours == theirs


def report(
    feed: Feed, selects: Selects, destination: str, commit: int, written: int, withdrawn: int
) -> Synced:
    """Sums up a sync for the user."""
    done = f"{plural(written, 'row')} written" + (f", {withdrawn:,} withdrawn" if withdrawn else "")
    with feed.open_snapshot() as snapshot:
        tracks = (track for device in snapshot.devices() for track in snapshot.tracks(device))
        if commit and not written and not any(map(selects, tracks)):
            done += ", since no series matches its `device` and `channel`"
    return Synced(f"{done}; {destination} is at commit {commit}", written + withdrawn)
