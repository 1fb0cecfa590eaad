"""The `upriver publish` command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import fail_on, show, show_json
from upriver.model.errors import InputError, UpriverError

if TYPE_CHECKING:
    from upriver.publish.syncing import Synced, SyncingPublisher

commands = Commands()


@commands.command()
def publish(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="An entry [publish.NAME] of upriver.toml.")],
    as_json: AsJson = False,
) -> None:
    """Bring one destination up to date."""
    from upriver.api.status.components import Component
    from upriver.engine.folder import STORE, find
    from upriver.service.once import housekeeping

    with housekeeping(folder := find(context.obj.workspace), name, context.obj.author):
        publisher, author = publisher_named(context, name)
        try:
            synced = publisher.sync_once(name, author)
        finally:  # Its notes tell how it went. This says that it needs no service.
            Component(name, "publisher", "running").save(folder / STORE, is_single_run=True)
    report_sync(synced, as_json)


def publisher_named(context: typer.Context, name: str) -> tuple["SyncingPublisher[Any]", str]:
    """Returns a publisher of upriver.toml, and the author of any changes that it makes."""
    from upriver.api.status.sync_notes import note_failed_start
    from upriver.publish.syncing import SyncingPublisher
    from upriver.service.settings import Settings

    with opened(context, progress=False) as workspace:
        try:
            settings = Settings(workspace.path, [name])
        except UpriverError:
            note_failed_start(workspace.path, name)
            raise
    settings.require_kind(name, "publisher")
    publisher = settings.publishers[name]
    if not isinstance(publisher, SyncingPublisher):
        raise InputError(f"{name} does not work in turns; `upriver serve --only {name}` runs it")
    return publisher, workspace.author


def report_sync(synced: "Synced", as_json: bool) -> None:
    if as_json:
        show_json(synced)
    else:
        show(synced.summary)
    fail_on(synced.problems)
