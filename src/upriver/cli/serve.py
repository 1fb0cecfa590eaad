"""`upriver serve`"""

from typing import Annotated

import typer
from typer import Option

from upriver.cli.app import opened, say
from upriver.service.memory import keep_small

commands = typer.Typer()


@commands.command()
def serve(
    context: typer.Context,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(help="Default: 3000. 0 takes a free one.")] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="One collector or publisher, `store` or `http`. Repeatable."),
    ] = None,
) -> None:
    """Collect, store, correct and publish live data, as upriver.toml says."""
    keep_small()
    import asyncio
    import gc

    from upriver.service.service import Service
    from upriver.service.settings import HTTP, Settings

    with opened(context, progress=False) as workspace:
        settings = Settings(workspace.path, only or (), host=host, port=port)

    async def run() -> None:
        service = Service(settings, workspace.author)
        where = ""
        if HTTP in service.names:
            from upriver.web.server import add_server

            where = f" at http://{add_server(service)}"
        # Libraries' objects never become garbage, and going through them would stall a tick.
        gc.freeze()
        await service.run(lambda: say(f"Serving {', '.join(service.names)}{where}"))

    asyncio.run(run())
