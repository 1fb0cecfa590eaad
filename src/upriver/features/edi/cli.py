"""The `upriver archive` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, AsOf, From, Through, Until
from upriver.cli.terminal import say, show, show_json, warn

if TYPE_CHECKING:
    from upriver.features.edi.pasta import PackageEvaluation

commands = Commands()
archive = commands.group("archive", "Build a citable data package, and send it to EDI.")

DescriptionFile = Annotated[Path | None, Argument(help="Default: the workspace's archive.toml.")]
PackageFolder = Annotated[Path, Argument(help="A folder that `archive build` made.")]
Server = Annotated[
    str,
    Option(
        metavar="staging|production|URL", help="It needs EDI_API_KEY, or EDI_USER and EDI_PASSWORD."
    ),
]


@archive.command()
def init(
    context: typer.Context,
    devices: Annotated[list[str], Argument(metavar="DEVICE... [FILE.toml]")],
) -> None:
    """Write a description of a package, for you to fill in. Default: archive.toml."""
    file = devices.pop() if len(devices) > 1 and devices[-1].lower().endswith(".toml") else None
    with opened(context) as workspace:
        say(f"Fill in {workspace.archive_init(devices, file)}, then run `upriver archive build`.")


@archive.command()
def build(
    context: typer.Context,
    file: DescriptionFile = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The folder of releases. Default: the workspace's packages."),
    ] = None,
    start: From = None,
    until: Until = None,
    through: Through = None,
    as_of: AsOf = None,
    replace: Annotated[bool, Option("--replace", help="Build a draft again.")] = False,
    approve: Annotated[bool, Option("--approve", help="Approve the values that it packs.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a package. It has the tables, their EML, the rules, and what changed since the last."""
    with opened(context) as workspace:
        built = workspace.archive(
            file,
            output=output,
            start=start,
            until=until,
            through=through,
            as_of=as_of,
            replace=replace,
            approve=approve,
        )
    if as_json:
        show_json(built)
        return
    period = f"{built.first} through {built.last}"
    show(f"{built.folder}: {built.rows:,} rows, {period}, as of commit {built.commit}")
    show(built.changes.replace("\n\n", "\n  "))
    warn(built.warnings)
    if built.provisional:
        show("Its values are provisional, and may yet change in this workspace.")
        show("To keep them as they are packed, build it again with --approve --replace.")


@archive.command()
def reserve(
    context: typer.Context, scope: Annotated[str, Argument()] = "edi", server: Server = "staging"
) -> None:
    """Reserve the id of a new package at EDI, and print it."""
    with opened(context) as workspace:
        show(workspace.archive_reserve(scope, server=server))


@archive.command()
def evaluate(
    context: typer.Context,
    package: PackageFolder,
    server: Server = "staging",
    as_json: AsJson = False,
) -> None:
    """Have EDI check a package, without publishing it."""
    with opened(context) as workspace:
        _report(workspace.archive_evaluate(package, server=server), as_json)


@archive.command()
def upload(
    context: typer.Context,
    package: PackageFolder,
    server: Server = "staging",
    as_json: AsJson = False,
) -> None:
    """Publish a package or its revision at EDI, and print the DOI."""
    with opened(context) as workspace:
        _report(workspace.archive_upload(package, server=server), as_json)


def _report(result: "PackageEvaluation", as_json: bool) -> None:
    for finding in result.findings:
        say(f"{'error' if finding in result.errors else 'warning'}: {finding}")
    outcome = "is published" if result.doi else "has errors" if result.errors else "passes"
    say(f"{result.package} {outcome} at {result.server}.")
    if as_json:
        show_json(result)
    elif result.doi:
        show(result.doi)
    raise typer.Exit(1 if result.errors else 0)
