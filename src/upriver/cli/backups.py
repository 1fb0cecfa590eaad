"""The `upriver backups` commands, and `upriver restore`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import fail_on, progress_bar, show, show_json, show_table
from upriver.model.progress import silent
from upriver.model.wording import megabytes

if TYPE_CHECKING:
    from upriver.api.backups.restoring import ListedBackup

commands = Commands()
backups = commands.group("backups", "Make, list and verify the scheduled backups.")

Name = Annotated[str | None, Argument(help="An entry [backup.NAME]. Default: all.")]


@backups.command()
def make(context: typer.Context, name: Name = None, as_json: AsJson = False) -> None:
    """Make a backup now. `serve`, `collect` and `publish` make those that are due."""
    with opened(context) as workspace:
        result = workspace.make_backups(name)
    if as_json:
        show_json(result)
    for made in () if as_json else result.made:
        sent = f"sent {megabytes(made.sent_bytes)} of {megabytes(made.total_bytes)}"
        outcome = sent if made.is_new else "nothing has changed since"
        show(f"{made.name}: backup {made.number} holds commit {made.commit}; {outcome}")
    fail_on(result.problems)


@backups.command("list")
def list_backups(context: typer.Context, name: Name = None, as_json: AsJson = False) -> None:
    """List the backups that are kept."""
    with opened(context) as workspace:
        found = workspace.backups(name)
    if as_json:
        show_json(found)
    for entry, listed in () if as_json else found.items():
        show(f"{entry}:" if listed else f"{entry}: none yet")
        _show_series(listed)


@backups.command()
def verify(context: typer.Context, name: Name = None, as_json: AsJson = False) -> None:
    """Read every backup, and test that the newest can be restored."""
    with opened(context) as workspace:
        result = workspace.verify_backups(name)
    if as_json:
        show_json(result)
    for entry, numbers in () if as_json else result.sound.items():
        show(f"{entry}: these backups are whole: {', '.join(map(str, numbers)) or 'none'}")
    fail_on(result.problems)


@commands.command()
def restore(
    context: typer.Context,
    source: Annotated[str, Argument(help="A folder of backups, s3://BUCKET/PREFIX, or a copy.")],
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Default: that of -C, or this one.")
    ] = None,
    number: Annotated[int | None, Option(min=1, help="Default: the newest backup.")] = None,
    only_list: Annotated[bool, Option("--list", help="List the backups instead.")] = False,
    endpoint: Annotated[str | None, Option(metavar="URL", help="Of an S3 server.")] = None,
    region: Annotated[str | None, Option(help="Of the S3 bucket.")] = None,
    allow_http: Annotated[bool, Option("--allow-http", help="For that server.")] = False,
    instance_role: Annotated[bool, Option("--instance-role", help="In place of keys.")] = False,
) -> None:
    """Make a workspace from a backup, and check it."""
    from upriver.api.backups import restoring

    keys = {"endpoint": endpoint, "region": region}
    flags = {"allow_http": allow_http, "instance_role": instance_role}
    if only_list:
        _show_series(restoring.list_series(restoring.open_series(source, keys | flags)))
        return
    target = folder or context.obj.workspace or Path()
    with progress_bar() if sys.stderr.isatty() else nullcontext(silent) as progress:
        commit = restoring.restore(source, target, number, keys | flags, progress)
    show(f"Restored commit {commit} to {target}, and verified it.")


def _show_series(listed: "list[ListedBackup]") -> None:
    rows = [(b.number, b.time, b.commit, round(b.total_bytes / 1e6, 1), b.version) for b in listed]
    if rows:
        show_table(["number", "made", "commit", "MB", "version"], rows)
