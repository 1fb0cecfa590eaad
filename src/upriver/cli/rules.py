"""The `upriver rules` commands."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import (
    AsJson,
    AsOf,
    DateOrder,
    DryRun,
    Output,
    Propose,
    Reason,
    Through,
    Until,
)
from upriver.cli.reports import report_change, rule_text
from upriver.cli.terminal import say, show, show_json, show_table
from upriver.cli.wording import with_flags
from upriver.model.documents import parse_toml
from upriver.model.errors import InputError

commands = Commands()
rules = commands.group("rules", "Mask, correct and check values, with dated rules.")

OfDevice = Annotated[str | None, Option(help="Only this device's rules, and the defaults.")]
Stack = Annotated[bool, Option("--stack", help="Apply it although it looks like a slip or repeat.")]

_key = partial(Option, rich_help_panel="Keys that most kinds of rule have")


@rules.command(context_settings={"ignore_unknown_options": True})
def add(
    context: typer.Context,
    words: Annotated[list[str] | None, Argument(metavar="FILE | KIND [--KEY VALUE]...")] = None,
    device: Annotated[str | None, _key(help="Default: every device.")] = None,
    channel: Annotated[list[str] | None, _key(help="A name or glob. Repeatable.")] = None,
    start: Annotated[str | None, _key("--from", metavar="TIME", help="Its start.")] = None,
    until: Annotated[str | None, _key(metavar="TIME", help="Its end, left out.")] = None,
    through: Annotated[str | None, _key(metavar="TIME", help="Its end, included.")] = None,
    reason: Annotated[str | None, _key(help="Why. Values and traces show it.")] = None,
    stack: Stack = False,
    propose: Propose = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Add one rule, or the rules in a TOML file.

    \b
    upriver rules add rules.toml
    upriver rules add mask --device buoy --from 2025-06-05 --until 2025-06-07
    upriver rules add check --test gross_range --channel t --fail-span "[0, 40]"

    Any other key of a rule is an option too. Without a file or a kind, it lists the kinds.
    """
    from upriver.correct.kinds import KINDS

    first, *rest = words or [""]
    common = {"device": device, "channel": channel, "from": start, "until": until}
    common |= {"through": through, "reason": reason}
    keys: dict[str, Any] = {key: value for key, value in common.items() if value}
    if not first:
        raise typer.BadParameter(f"give a rules file, or a kind: {', '.join(KINDS)}")
    if first.startswith("--"):
        given: Path | dict[str, Any] = keys | keys_in([first, *rest])
    elif keys or rest or (first in KINDS and not Path(first).exists()):
        if Path(first).is_file():
            raise typer.BadParameter("a rules file takes no other keys; put them in the file")
        given = {"kind": first} | keys | keys_in(rest)
    else:
        given = Path(first)
    with opened(context) as workspace:
        change = workspace.add_rules(given, stack=stack, propose=propose, dry_run=dry_run)
    report_change(change, as_json)


def keys_in(words: list[str]) -> dict[str, Any]:
    """Parses options as a rule's keys: `--fail-span "[0, 5]"` is `fail_span = [0, 5]`.

    Anything that is not a TOML value is text.
    """
    keys = {}
    while words:
        name, equals, text = words.pop(0).partition("=")
        if not name.startswith("--") or not (equals or words):
            raise typer.BadParameter(f"expected --KEY VALUE, not {name!r}")
        text = text if equals else words.pop(0)
        try:
            value = parse_toml(f"value = {text}")["value"]
        except InputError:
            value = text
        keys[name[2:].replace("-", "_")] = value
    return keys


@rules.command("list")
def list_rules(
    context: typer.Context,
    device: OfDevice = None,
    as_of: AsOf = None,
    history: Annotated[bool, Option("--all", help="Every revision, and revoked rules.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the rules in force."""
    with opened(context) as workspace:
        listed = workspace.rules(device, as_of=as_of, history=history).to_dicts()
    for row in listed:
        row["rule"] = json.loads(row["rule"])
    if as_json:
        show_json(listed)
        return
    reviewed = ["reviewer"] if any(row["reviewer"] for row in listed) else []
    heads = ["id", "commit", "author", *reviewed, "kind", "device"]
    show_table(
        [*heads, "rule"],
        (
            [
                *(row[head] for head in heads),
                f"revoked: {row['reason'] or 'no reason given'}"
                if row["revoked"]
                else rule_text(row["rule"], "kind", "device"),
            ]
            for row in listed
        ),
    )


@rules.command()
def end(
    context: typer.Context,
    rule: Annotated[int, Argument(metavar="ID")],
    until: Until = None,
    through: Through = None,
    stack: Stack = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """End a rule, such as a deployment, at a time. It still holds before that."""
    if (until is None) == (through is None):
        raise typer.BadParameter("give either --until or --through")
    with opened(context) as workspace:
        change = workspace.end_rule(
            rule, until=until, through=through, stack=stack, dry_run=dry_run
        )
    report_change(change, as_json)


@rules.command()
def revoke(
    context: typer.Context,
    ids: Annotated[list[int], Argument(metavar="ID...")],
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take rules out of force. They stay in the history."""
    with opened(context) as workspace:
        change = workspace.revoke(*ids, reason=reason, dry_run=dry_run)
    report_change(change, as_json)


@rules.command("import")
def import_rules(
    context: typer.Context,
    file: Annotated[Path, Argument(metavar="FILE")],
    device: Annotated[str | None, Option(help="The device that it is about.")] = None,
    names: Annotated[
        Path | None, Option(metavar="FILE", help="Logger columns and their published names.")
    ] = None,
    settle: Annotated[
        list[str] | None,
        Option(
            metavar="[GLOB=]DURATION", help="Also mask this long after maintenance. Repeatable."
        ),
    ] = None,
    channel: Annotated[
        str | None, Option(help="For a file that names none; a rating's stage.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="For times without one. Default: the device's.")
    ] = None,
    date_order: DateOrder = None,
    replaces: Annotated[
        str | None, Option(metavar="FILE", help="The imported file that this is a new version of.")
    ] = None,
    derives: Annotated[
        str, Option(metavar="CHANNEL", help="What a rating gives, and gaugings measure.")
    ] = "discharge",
    extend: Annotated[
        bool, Option("--extend", help="Continue a rating beyond its table, qualified.")
    ] = False,
    stack: Stack = False,
    propose: Propose = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Turn a field sheet, a log or a rating into rules.

    It also reads calibration tables and ioos_qc files.
    """
    lengths = {glob or "*": length for glob, _, length in (s.rpartition("=") for s in settle or ())}
    with opened(context) as workspace:
        result = workspace.import_rules(
            file, device, names=names, settle=lengths, channel=channel, timezone=timezone,
            date_order=date_order, replaces=replaces, derives=derives, extend=extend,
            stack=stack, propose=propose, dry_run=dry_run,
        )  # fmt: skip
    for entry in result.untranslated:
        say(f"not imported: {file}, line {entry.line}: {with_flags(entry.problem)}")
    if not as_json:
        show(f"{file}: {result.kind}, {result.imported} of {result.entries} entries imported.")
    report_change(result, as_json)


@rules.command()
def export(
    context: typer.Context, device: OfDevice = None, as_of: AsOf = None, output: Output = None
) -> None:
    """Write the rules in force as TOML that `rules add` reads."""
    from upriver.cli.export import writing_to

    with opened(context) as workspace, writing_to(output) as file:
        file.write(workspace.export_rules(device, as_of=as_of).encode())
