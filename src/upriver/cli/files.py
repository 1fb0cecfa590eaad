"""The `upriver files` commands."""

from typing import Annotated, Any

import typer
from typer import Argument

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, DryRun, Reason
from upriver.cli.read_options import with_read_options
from upriver.cli.reports import report_files, show_layout, show_skipped
from upriver.cli.terminal import show, show_json, show_table
from upriver.cli.wording import with_flags

commands = Commands()
files = commands.group("files", "See how files were read, and put that right.")

_NAMED = "A stored file's name, or one of its records."
File = Annotated[str, Argument(metavar="FILE", help=_NAMED)]
Files = Annotated[list[str], Argument(metavar="FILE...", help=_NAMED)]


@files.command("list")
def list_files(
    context: typer.Context,
    device: Annotated[str | None, Argument(metavar="[DEVICE]")] = None,
    as_json: AsJson = False,
) -> None:
    """List the stored files, the last to arrive first."""
    with opened(context) as workspace:
        found = workspace.files(device)
    if as_json:
        show_json(found)
        return
    rows = ((f.file, f.device, f.state, f.first, f.last, f.record) for f in found)
    show_table(["file", "device", "state", "first", "last", "record"], rows)


@files.command("show")
def show_file(context: typer.Context, file: File, as_json: AsJson = False) -> None:
    """Show how a file is read, with its first rows."""
    with opened(context) as workspace:
        found = workspace.file(file)
    if as_json:
        show_json(found)
        return
    because = f" ({found.reason})" if found.reason else ""
    show(f"{found.file} of {found.device}: {found.state}{because}, record {found.record}")
    if found.first:
        show(f"  {found.format}, {found.first} to {found.last}, in {', '.join(found.zones)}")
    if found.error:
        show(f"  {with_flags(found.error)}")
    show_skipped(found)
    if found.layout:
        show_layout(found.layout)


@files.command()
@with_read_options
def reread(
    context: typer.Context,
    file: File,
    *,
    options: dict[str, Any],
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Read a stored file with other options."""
    with opened(context) as workspace:
        result = workspace.reread_file(file, reason=reason, dry_run=dry_run, **options)
    report_files(result, as_json)


@files.command()
@with_read_options
def move(
    context: typer.Context,
    file: File,
    device: Annotated[str, Argument(metavar="DEVICE", help="The device that it is from.")],
    *,
    options: dict[str, Any],
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Give a file to another device."""
    with opened(context) as workspace:
        result = workspace.move_file(file, device, reason=reason, dry_run=dry_run, **options)
    report_files(result, as_json)


@files.command("leave-out")
def leave_out(
    context: typer.Context,
    names: Files,
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take files' readings away. Their bytes stay."""
    with opened(context) as workspace:
        result = workspace.leave_out(*names, reason=reason, dry_run=dry_run)
    report_files(result, as_json)


@files.command("bring-back")
def bring_back(
    context: typer.Context,
    names: Files,
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Read files again that were left out."""
    with opened(context) as workspace:
        result = workspace.bring_back(*names, reason=reason, dry_run=dry_run)
    report_files(result, as_json)
