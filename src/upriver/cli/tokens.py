"""The `upriver token` commands."""

from typing import Annotated

import typer
from typer import Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import say, show, show_json, show_table

commands = Commands()
token = commands.group("token", "Add, list and revoke tokens for the HTTP server.")


@token.command()
def add(
    context: typer.Context,
    name: str,
    scope: Annotated[list[str], Option(metavar="read|ingest|propose|admin", help="Repeatable.")],
) -> None:
    """Make a token and print it, this once."""
    with opened(context) as workspace:
        show(workspace.add_token(name, *scope))
    say("Keep this token now: it cannot be shown again.")


@token.command("list")
def list_tokens(context: typer.Context, as_json: AsJson = False) -> None:
    """List the tokens' names and scopes."""
    with opened(context) as workspace:
        tokens = workspace.tokens()
    tokens = tokens.with_columns(tokens["created"].dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    if as_json:
        show_json(tokens.to_dicts())
    else:
        show_table(tokens.columns, tokens.with_columns(tokens["scopes"].list.join(" ")).rows())


@token.command()
def revoke(context: typer.Context, name: str) -> None:
    """Revoke a token, also for a running service."""
    with opened(context) as workspace:
        workspace.revoke_token(name)
    say(f"Revoked {name}.")
