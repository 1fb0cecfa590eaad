"""The `upriver alerts` commands."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson
from upriver.cli.terminal import fail_on, show, show_json

if TYPE_CHECKING:
    from upriver.api.alerts.alerter import AlertsSent
    from upriver.api.problems.problem import OpenProblem

commands = Commands()
alerts = commands.group("alerts", "List and acknowledge problems, and send alerts.")


@alerts.command("list")
def list_problems(context: typer.Context, as_json: AsJson = False) -> None:
    """List what needs attention now, each with its id."""
    with opened(context) as workspace:
        problems = workspace.problems()
    _show_all(problems, as_json)
    if not (problems or as_json):
        show("Nothing needs attention.")


@alerts.command()
def acknowledge(
    context: typer.Context,
    ids: Annotated[list[str], Argument(metavar="ID...", help="Such as stale:buoy, or 'gap:*'.")],
    reason: Annotated[str | None, Option(help="What is being done about it.")] = None,
    undo: Annotated[bool, Option("--undo", help="Take the acknowledgement back.")] = False,
    as_json: AsJson = False,
) -> None:
    """Mark problems as known, until they end."""
    with opened(context) as workspace:
        chosen = (
            workspace.unacknowledge(*ids) if undo else workspace.acknowledge(*ids, reason=reason)
        )
    _show_all(chosen, as_json)


@alerts.command()
def test(
    context: typer.Context,
    name: Annotated[str | None, Argument(help="An entry [alert.NAME]. Default: all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send a test message, and ping the heartbeat."""
    with opened(context) as workspace:
        _report(workspace.send_test_alert(name), as_json)


@alerts.command()
def send(context: typer.Context, as_json: AsJson = False) -> None:
    """Send the alerts that are due. `serve`, `collect` and `publish` do this themselves."""
    with opened(context) as workspace:
        _report(workspace.send_alerts(), as_json)


def show_problem(problem: "OpenProblem") -> None:
    known = problem.acknowledged
    state = f"acknowledged by {known.author}" if known else problem.level
    reason = f" ({known.reason})" if known and known.reason else ""
    show(f"{state}{reason}: {problem.summary} [{problem.id}]")


def _show_all(problems: "list[OpenProblem]", as_json: bool) -> None:
    if as_json:
        show_json(problems)
    for problem in () if as_json else problems:
        show_problem(problem)


def _report(report: "AlertsSent", as_json: bool) -> None:
    if as_json:
        show_json(report)
    for line in () if as_json else report.sent:
        show(f"Sent to {line}")
    fail_on(report.failures)
