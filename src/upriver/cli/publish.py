"""`upriver publish`"""

from typing import Annotated

import typer

from upriver.cli.app import AsJson, opened, say, show, show_json
from upriver.model.errors import InputError

commands = typer.Typer()


@commands.command()
def publish(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="An entry [publish.NAME] of upriver.toml.")],
    as_json: AsJson = False,
) -> None:
    """Bring one destination up to date, and exit."""
    from upriver.publish.syncing import SyncingPublisher
    from upriver.service.settings import Settings

    with opened(context, progress=False) as workspace:
        publisher = Settings(workspace.path, [name]).publishers.get(name)
    if not isinstance(publisher, SyncingPublisher):
        raise InputError(f"{name} does not work in turns; `upriver serve --only {name}` runs it")
    synced = publisher.take_turn(name, workspace.author)
    show_json(synced) if as_json else show(synced.summary)
    for problem in synced.problems:
        say(f"error: {problem}")
    raise typer.Exit(1 if synced.problems else 0)
