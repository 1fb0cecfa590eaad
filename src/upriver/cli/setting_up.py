"""The commands that help to set a gateway up: `check` and `try`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import cell_text, fail_on, say, show, show_json
from upriver.cli.wording import as_flag

if TYPE_CHECKING:
    from upriver.api.connections import ArrivedRecord

commands = Commands()

_SHOWN_READINGS = 12


@commands.command()
def check(context: typer.Context, as_json: AsJson = False) -> None:
    """Check upriver.toml and its secrets. It connects to nothing."""
    from upriver.engine.folder import SETTINGS, find
    from upriver.model.errors import InputError
    from upriver.service.checking import check_settings
    from upriver.service.settings import Settings
    from upriver.web.access.permissions import Permissions

    checked = check_settings(folder := find(context.obj.workspace))
    if not checked.problems:
        try:
            Permissions(Settings(folder).serve, folder)
        except InputError as error:
            checked.problems.append(str(error))
    if as_json:
        show_json(checked)
    elif not checked.problems:
        show(f"{SETTINGS} is in order.")
        for table, names in checked.entries.items():
            show(f"  {table}: {', '.join(names)}")
    fail_on(checked.problems)


@commands.command("try")
def try_collector(
    context: typer.Context,
    name: Annotated[str, Argument(help="An entry [collect.NAME] of upriver.toml.")],
    seconds: Annotated[float, Option(min=0, help="The longest that it waits.")] = 30,
    count: Annotated[int, Option(min=1, max=100, help="How many messages are enough.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show what arrives on one connection, and how it would be read. Nothing is stored."""
    import asyncio

    from upriver.service import trial

    with opened(context, progress=False) as workspace:
        path, author = workspace.path, workspace.author
    say(f"Trying {name} for up to {seconds:g} s. Nothing is stored.")
    tried = asyncio.run(trial.try_collector(path, name, author, seconds, count))
    if as_json:
        show_json(tried)
    for arrived in () if as_json else tried.arrivals:
        _show_arrival(arrived)
    if tried.warning and not as_json:
        say(f"warning: {tried.warning}")
    fail_on(tried.problems)


def _show_arrival(arrived: "ArrivedRecord") -> None:
    about = [f"{arrived.arrival[:19]}Z", arrived.name, arrived.format and f"as {arrived.format}"]
    show("  ".join(filter(None, about)))
    for line in arrived.text.splitlines():
        show(f"  | {line}")
    for each in arrived.readings[:_SHOWN_READINGS]:
        value = " ".join(filter(None, (cell_text(each.value) or "null", each.unit)))
        show(f"  {each.device} {each.channel} = {value} at {each.time}")
    if (more := len(arrived.readings) - _SHOWN_READINGS) > 0:
        show(f"  and {more} more channels")
    if cause := arrived.cause:
        outcome = "partly skipped" if arrived.readings else "no readings"
        advice = " (in a `decode` rule)" if cause.setting and cause.advice else ""
        show(f"  {outcome}: {cause.worded(as_flag)}{advice}")
