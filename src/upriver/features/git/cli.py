"""The `upriver git` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.publish import publisher_named, report_sync
from upriver.model.errors import InputError
from upriver.model.files import local_path

commands = Commands()
git = commands.group("git", "Manage the files of a Git publisher.")

Name = Annotated[str, Argument(help="An entry [publish.NAME] of upriver.toml.")]


@git.command()
def rotate(
    context: typer.Context,
    name: Name,
    rows: Annotated[int | None, Option(min=0, help="Carry over the last N rows.")] = None,
    days: Annotated[int | None, Option(min=0, help="Carry over the last N days.")] = None,
    as_json: AsJson = False,
) -> None:
    """Sync, and start the next processed file."""
    carry = None if rows is None and days is None else (rows or 0, days or 0)
    _sync(context, name, as_json, rotate=True, carry=carry)


@git.command()
def retire(
    context: typer.Context,
    name: Name,
    folder: Annotated[Path, Argument(help="Where the copies go.")],
    keep: Annotated[int, Option(min=1, help="How many of the newest files stay.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Move older processed files to a folder. The copies are verified first."""
    _sync(context, name, as_json, archive=local_path(folder), keep=keep)


@git.command()
def take_over(context: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Publish this workspace's values where another's differ. Manual edits are kept."""
    _sync(context, name, as_json, take_over=True)


def _sync(context: typer.Context, name: str, as_json: bool, **options: Any) -> None:
    from upriver.features.git.publish.draft import SyncRequest
    from upriver.features.git.publish.publisher import GitPublisher

    publisher, author = publisher_named(context, name)
    if not isinstance(publisher, GitPublisher):
        raise InputError(f'{name} is not a publisher with type = "git"')
    publisher.request = SyncRequest(**options)
    report_sync(publisher.sync_once(name, author), as_json)
