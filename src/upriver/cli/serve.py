"""The `upriver serve` command."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.terminal import say
from upriver.cli.upkeep import ClusterAddress
from upriver.service.memory import keep_small

if TYPE_CHECKING:
    from upriver.service.service import Service
    from upriver.service.settings import Settings

commands = Commands()

Port = Annotated[int | None, Option(help="Default: 3000. 0 takes a free one.")]


@commands.command()
def serve(
    context: typer.Context,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1.")] = None,
    port: Port = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="One collector or publisher, `store` or `http`. Repeatable."),
    ] = None,
    cluster: ClusterAddress = None,
) -> None:
    """Serve the pages, and collect and publish live data. upriver.toml says how."""
    keep_small()
    from upriver.service.settings import Settings
    from upriver.workspace import engine_of

    with opened(context, progress=False) as workspace:
        engine_of(workspace).prepare_to_write()
        settings = Settings(workspace.path, only or (), host=host, port=port, cluster=cluster)
    settings.check_alert_urls()
    run_service(settings, workspace.author)


def run_service(
    settings: Settings, author: str, extend: Callable[[Service], None] = lambda _: None
) -> None:
    """Runs a service until it is stopped. `extend` may add components before it starts."""
    import asyncio
    import gc

    from upriver.service.imports import import_in_turns
    from upriver.service.service import Service
    from upriver.service.settings import HTTP

    async def run() -> None:
        service = Service(settings, author)
        extend(service)
        where = ""
        if HTTP in service.names:
            from upriver.web.server import add_server

            where = f" at http://{add_server(service)}"
        # Libraries' objects never become garbage, and going through them would stall a tick.
        gc.freeze()
        await service.run(lambda: say(f"Serving {', '.join(service.names)}{where}"))

    import_in_turns()
    asyncio.run(run())
