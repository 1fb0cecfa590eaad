"""The `upriver collect` command."""

from typing import Annotated

import typer

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import fail_on, show, show_json

commands = Commands()


@commands.command()
def collect(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="An entry [collect.NAME] of upriver.toml.")],
    as_json: AsJson = False,
) -> None:
    """Take in what is new in one folder, repository or database."""
    import asyncio

    from upriver.model.wording import plural
    from upriver.service.once import collect_once, housekeeping

    with (
        opened(context, progress=False) as workspace,
        housekeeping(workspace.path, name, workspace.author),
    ):
        collected = asyncio.run(collect_once(workspace.path, name, workspace.author))
    if as_json:
        show_json(collected)
    else:
        show(f"{name}: {plural(collected.count, 'new record')}")
    fail_on(collected.problems)
