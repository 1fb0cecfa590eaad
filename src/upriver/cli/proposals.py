"""The `upriver proposals` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, DryRun, From, Reason, Through, Until
from upriver.cli.reports import report_change, rule_text, show_effects, show_outcome
from upriver.cli.rules import OfDevice, Stack, keys_in
from upriver.cli.terminal import show, show_json, show_table, warn
from upriver.cli.wording import with_flags

commands = Commands()
proposals = commands.group("proposals", "List, show, accept and reject proposed rules.")

Id = Annotated[int, Argument(metavar="ID")]


@proposals.command("list")
def list_proposals(
    context: typer.Context,
    device: OfDevice = None,
    decided: Annotated[bool, Option("--all", help="Also those that were decided.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the proposals that wait."""
    with opened(context) as workspace:
        listed = workspace.proposals(device, decided=decided)
    if as_json:
        show_json(listed)
        return
    if not listed:
        show("There are no proposals." if decided else "No proposal waits.")
        return
    heads = ["id", "author", *(["state", "reviewer", "reason"] if decided else [])]
    rows = (
        [
            *(getattr(each, head) for head in heads),
            rule_text(each.rules[0]) if len(each.rules) == 1 else each.summary,
        ]
        for each in listed
    )
    show_table([*heads, "proposes"], rows)


@proposals.command("show")
def show_proposal(context: typer.Context, number: Id, as_json: AsJson = False) -> None:
    """Show a proposal, and what it would do to today's data."""
    with opened(context) as workspace:
        found = workspace.proposal(number)
    warn(found.warnings)
    if as_json:
        show_json(found)
        return
    show(f"Proposal {found.id} by {found.author}, {found.time[:19]}Z: {found.summary}")
    lines = [*map(rule_text, found.rules), *(f"revokes rule {rule}" for rule in found.revokes)]
    for line in filter(None, [*lines, found.evidence]):
        show(f"  {line}")
    if found.problem:
        show(f"It cannot be accepted as it is: {with_flags(found.problem)}")
    elif found.state == "open":
        show_effects(found.effects)
    else:
        by = f" by {found.reviewer}" if found.reviewer else ""
        why = f": {found.reason}" if found.reason else ""
        show(f"{found.state.capitalize()}{by} in commit {found.commit}{why}")
        for rule in found.adjusted or ():
            show(f"  as {rule_text(rule)}")


@proposals.command(context_settings={"ignore_unknown_options": True})
def accept(
    context: typer.Context,
    number: Id,
    words: Annotated[list[str] | None, Argument(metavar="[FILE | --KEY VALUE...]")] = None,
    start: From = None,
    until: Until = None,
    through: Through = None,
    offset: Annotated[float | None, Option(help="The size of a drift or an offset.")] = None,
    reason: Reason = None,
    stack: Stack = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Apply a proposal. Give keys to adjust its one rule, or a file of rules to take instead."""
    from upriver.api.rules.toml_files import read_rules

    words, given = (
        words or [],
        {"from": start, "until": until, "through": through, "offset": offset},
    )
    keys: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    is_file = len(words) == 1 and not words[0].startswith("--")
    if is_file and (keys or not Path(words[0]).is_file()):
        raise typer.BadParameter("give one proposal, and either a rules file or keys to adjust")
    adjust = (
        [rule.keys for rule in read_rules(Path(words[0]))] if is_file else keys | keys_in(words)
    )
    with opened(context) as workspace:
        change = workspace.accept(
            number, adjust=adjust, reason=reason, stack=stack, dry_run=dry_run
        )
    report_change(change, as_json)


@proposals.command()
def reject(
    context: typer.Context,
    number: Id,
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Turn a proposal down. What Upriver suggested is not suggested again."""
    with opened(context) as workspace:
        change = workspace.reject(number, reason=reason, dry_run=dry_run)
    if as_json:
        show_json(change)
    else:
        show_outcome(change)


@proposals.command()
def withdraw(
    context: typer.Context,
    number: Id,
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take back a proposal of your own."""
    with opened(context) as workspace:
        change = workspace.withdraw(number, reason=reason, dry_run=dry_run)
    if as_json:
        show_json(change)
    else:
        show_outcome(change)
