"""Commands that look at the past, and `undo`."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, AsOf, DryRun, Format, Output, Reason
from upriver.cli.reports import report_change, rule_text, show_effects
from upriver.cli.terminal import cell_text, say, show, show_json

if TYPE_CHECKING:
    from upriver.engine.tracing import State, Trace

commands = Commands()

_FLAGS = {1: "good", 2: "not evaluated", 3: "suspect", 4: "fail", 9: "missing"}
_LISTED = 5


@commands.command()
def trace(
    context: typer.Context,
    device: Annotated[str, Argument(metavar="DEVICE|ID", help="A device, or a record's id.")],
    channel: Annotated[str | None, Argument(metavar="[CHANNEL]")] = None,
    time: Annotated[str | None, Argument(metavar="[TIME]")] = None,
    as_of: AsOf = None,
    limit: Annotated[int | None, Option("-n", "--limit", min=1, help="Only the first.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a value's raw line, and what each rule did to it.

    With only a record's id, show every value that came from that record.
    """
    if channel is not None and time is None:
        raise typer.BadParameter("give DEVICE CHANNEL TIME, or only a record's ID")
    with opened(context) as workspace:
        traces = workspace.trace(device, channel, time, as_of=as_of, limit=limit)
    if as_json:
        show_json(traces)
        return
    if not traces:
        say(f"no value came from record {device}; `upriver status` may say why")
    for count, found in enumerate(traces):
        if count:
            show("")
        show_trace(found)


def show_trace(found: Trace) -> None:
    source = f" from {found.source}" if found.source else ""
    show(f"{found.device} {found.channel}{source} at {found.time}\n")
    for delivery in found.deliveries:
        show(f"raw      {delivery.file}, {delivery.place}")
        if delivery.topic:
            show(f"         topic {delivery.topic}")
        show(f"         {delivery.raw}")
        show(f"         record {delivery.record}, arrived {delivery.arrival[:19]}Z")
        if delivery.made_from:
            show(f"         made by its sender from record {delivery.made_from}")
        if delivery.corrected_arrival:
            show(f"clock    arrival {delivery.arrival[:19]}Z -> {delivery.corrected_arrival[:19]}Z")
        zones = ", ".join(delivery.zones)
        show(f"decoded  {_number(delivery.value)}  ({delivery.decoder}, written in {zones})")
        for rule in delivery.rules:
            show(f"         {_rule(rule)}")
    for step in found.steps:
        before, after = _states(step.before), _states(step.after)
        # A rating's shift comes before there is any discharge to change.
        show(step.kind if before == after == "null" else f"{step.kind:<8} {before} -> {after}")
        if step.rule:
            show(f"         {_rule(step.rule)}")
        if origin := (step.rule or {}).get("origin"):
            line = f", line {origin['line']}" if origin["line"] else ""
            record = f", record {origin['record']}" if origin["record"] else ""
            show(f"         from {origin['file']}{line}{record}")
        for name, value in step.inputs.items():
            show(f"         with {name} = {_number(value)}")
        for used in step.sources:
            show(f"         from {used.device} {used.channel} at {used.time}")
            for read in used.deliveries:
                show(f"           {read.file}, {read.place}: {read.raw}")
    for final in found.values:
        reason = f": {final.reason}" if final.reason else ""
        show(f"value    {_number(final.value)}  flag {final.flag} ({_FLAGS[final.flag]}){reason}")
        if final.qualifiers:
            show(f"         qualifiers: {final.qualifiers}")
        if final.grade:
            show(f"         grade: {final.grade}")
    show(f"         stored by commit {found.commit}, run {found.run}")
    if found.approval:
        show(f"         approved, by approval {found.approval}")
    if not found.reproduced:
        say(
            "warning: these steps give another value now; the stored one came from an older Upriver"
        )


def _number(value: float | str | None) -> str:
    return "null" if value is None else cell_text(value)


def _states(states: list[State]) -> str:
    texts = (
        _number(s.value) + ("" if s.flag in (2, 9) else f" [{_FLAGS[s.flag]}]") for s in states
    )
    return " and ".join(texts) or "no reading"


def _rule(rule: dict[str, Any], *leave_out: str) -> str:
    revision = f" (revision {rule['revision']})" if rule["revision"] > 1 else ""
    keys = (
        rule_text(rule["rule"], *(leave_out or ("kind", "device", "channel", "record")))
        if rule["rule"]
        else "revoked"
    )
    reviewer = f", accepted by {rule['reviewer']}" if "reviewer" in rule else ""
    return f"rule {rule['id']}{revision} by {rule['author']}{reviewer}: {keys}"


@commands.command()
def raw(
    context: typer.Context,
    record: Annotated[str, Argument(metavar="ID", help="A record's id or number.")],
    output: Output = None,
) -> None:
    """Write a record's bytes exactly as they arrived."""
    from upriver.cli.export import writing_to

    with (
        opened(context) as workspace,
        writing_to(output) as file,
        closing(workspace.raw_blocks(record)) as blocks,
    ):
        file.writelines(blocks)


@commands.command()
def log(
    context: typer.Context,
    limit: Annotated[int | None, Option("-n", "--limit", min=1, help="Only the latest.")] = None,
    as_json: AsJson = False,
) -> None:
    """List commits and their runs, newest first. --json has the whole lineage."""
    with opened(context) as workspace:
        commits = workspace.log(limit)
    if as_json:
        show_json(commits)
        return
    for commit in commits:
        doubt = " (the computer's clock was wrong)" * ("is_misdated" in commit)
        show(f"commit {commit['commit']}  {commit['time'][:19]}Z{doubt}  {commit['author']}")
        show(f"  {commit['action']}: {commit['summary']}")
        _show_contents(commit["records"], commit["rules"])
        if run := commit["run"]:
            span = (
                f", {run['range']['from']} to {run['range']['through'][:19]}Z"
                if run["range"]
                else ""
            )
            steps = f", steps: {', '.join(run['steps'])}" if run["steps"] else ""
            show(f"  run {run['id']}{span}{steps}")


def _show_contents(records: list[dict[str, Any]], rules: list[dict[str, Any]]) -> None:
    stored = [f"record {r['record']}: {r['name']}, {r['bytes']} bytes" for r in records]
    for lines in (stored, [_rule(rule, "record") for rule in rules]):
        for line in lines[:_LISTED]:
            show(f"  {line}")
        if len(lines) > _LISTED:
            show(f"  and {len(lines) - _LISTED} more")


@commands.command()
def diff(
    context: typer.Context,
    before: Annotated[str, Argument(metavar="A", help="A commit or a time.")],
    after: Annotated[str | None, Argument(metavar="[B]", help="Default: the latest.")] = None,
    rows: Annotated[bool, Option("--rows", help="List every row that differs.")] = False,
    format: Format = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two commits."""
    from upriver.cli.export import export

    with opened(context) as workspace:
        if rows or format or output:
            export([workspace.diff_rows(before, after)], "json" if as_json else format, output)
            return
        difference = workspace.diff(before, after)
    if as_json:
        show_json(difference)
        return
    show(f"From commit {difference.before} to commit {difference.after}:")
    _show_contents(difference.records, difference.rules)
    show_effects(difference.effects)


@commands.command()
def undo(
    context: typer.Context,
    commit: Annotated[int, Argument(metavar="COMMIT")],
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Reverse a commit with a new one. Its rules are put back, and its records left out."""
    with opened(context) as workspace:
        change = workspace.undo(commit, reason=reason, dry_run=dry_run)
    report_change(change, as_json)
