"""The `upriver access` commands."""

from typing import Annotated

import typer
from typer import Argument

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import say, show_json, show_table

commands = Commands()
access = commands.group("access", "Answer Signal K devices that ask for access.")

Client = Annotated[str, Argument(help="As `access list` shows it.")]


@access.command("list")
def list_requests(context: typer.Context, as_json: AsJson = False) -> None:
    """List the requests that wait for an answer."""
    with opened(context) as workspace:
        requests = workspace.access_requests()
    requests = requests.with_columns(requests["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    if as_json:
        show_json(requests.to_dicts())
    else:
        show_table(requests.columns, requests.rows())


@access.command()
def approve(context: typer.Context, client: Client) -> None:
    """Give a client a token that may read, and save its own settings."""
    with opened(context) as workspace:
        name = workspace.approve_access(client)
    say(f"Approved. Its token is called {name!r}; `upriver token revoke` withdraws it.")


@access.command()
def deny(context: typer.Context, client: Client) -> None:
    """Refuse a client's request."""
    with opened(context) as workspace:
        workspace.deny_access(client)
    say(f"Denied {client}.")
