"""Commands that approve values, reopen them, and list what is approved and held."""

from __future__ import annotations

from dataclasses import astuple
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, AsOf, DryRun, Through, Until
from upriver.cli.reports import report_change, show_effects, show_outcome
from upriver.cli.terminal import show, show_json, show_table, warn

if TYPE_CHECKING:
    from upriver.engine.approvals.holding import HeldChange

commands = Commands()

Device = Annotated[str, Argument(metavar="DEVICE", help="A device or a site.")]
AnyDevice = Annotated[str | None, Argument(metavar="[DEVICE]")]
Channels = Annotated[list[str] | None, Argument(metavar="[CHANNEL]...", help="Default: all.")]
From = Annotated[str, Option("--from", metavar="TIME", help="Start of the range.")]
NeededReason = Annotated[str, Option(help="Why. The log keeps it, with your name.")]

_LATEST_COMMITS = 5


@commands.command()
def approve(
    context: typer.Context,
    device: Device,
    start: From,
    reason: NeededReason,
    channels: Channels = None,
    until: Until = None,
    through: Through = None,
    as_of: AsOf = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Keep a range's values as they are, until it is reopened."""
    with opened(context) as workspace:
        result = workspace.approve(
            device, *channels or (), start=start, until=until, through=through, reason=reason,
            as_of=as_of, dry_run=dry_run,
        )  # fmt: skip
    warn(result.warnings)
    if as_json:
        show_json(result)
        return
    if result.series:
        show_table(["channel", "rows", "suspect", "failed", "missing"], map(astuple, result.series))
    if result.effects:
        show_effects(result.effects)
    show_outcome(result)


@commands.command()
def reopen(
    context: typer.Context,
    device: Device,
    start: From,
    reason: NeededReason,
    channels: Channels = None,
    until: Until = None,
    through: Through = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Let an approved range change again. What was held there is applied."""
    with opened(context) as workspace:
        change = workspace.reopen(
            device, *channels or (), start=start, until=until, through=through, reason=reason,
            dry_run=dry_run,
        )  # fmt: skip
    report_change(change, as_json)


@commands.command()
def approvals(
    context: typer.Context, device: AnyDevice = None, as_of: AsOf = None, as_json: AsJson = False
) -> None:
    """List the approved ranges."""
    with opened(context) as workspace:
        listed = workspace.approvals(device, as_of=as_of)
        waiting = [] if as_of or as_json else workspace.held(device)
    if as_json:
        show_json(listed)
        return
    rows = []
    for each in listed:
        left_out = f" except {', '.join(each.reopened)}" if each.reopened else ""
        channels = ", ".join(each.channels or ["all"]) + left_out
        rows.append(
            (each.id, each.device, channels, each.start, each.until, each.author, each.reason)
        )
    show_table(["id", "device", "channels", "from", "until", "by", "reason"], rows)
    if waiting:
        show("\nHeld until they are reopened:")
        _show_held(waiting)


@commands.command()
def held(
    context: typer.Context,
    device: AnyDevice = None,
    channels: Channels = None,
    as_json: AsJson = False,
) -> None:
    """List the changes that approvals hold back, and their effects."""
    with opened(context) as workspace:
        listed = workspace.held(device, *channels or ())
    if as_json:
        show_json(listed)
    elif listed:
        _show_held(listed)
    else:
        show("Nothing is held.")


def _show_held(listed: list[HeldChange]) -> None:
    rows = (
        (h.approval, h.device, h.channel, h.start, h.through, _outcome(h), _commits(h.commits))
        for h in listed
    )
    show_table(["approval", "device", "channel", "from", "through", "would be", "commits"], rows)


def _outcome(held: HeldChange) -> str:
    effect = held.effect
    counts = {"changed": effect.rows_changed - effect.made_null, "added": effect.rows_added}
    counts |= {"removed": effect.rows_removed, "made null": effect.made_null}
    parts = [f"{count:,} {verb}" for verb, count in counts.items() if count]
    parts += [f"by up to {effect.largest_change:.6g}"] if effect.largest_change else []
    parts += [f"{key} {old} to {new}" for key, (old, new) in held.meaning.items()]
    return "unknown: the approved values are damaged" if held.is_lost else ", ".join(parts)


def _commits(commits: list[int]) -> str:
    earlier = ["..."] if len(commits) > _LATEST_COMMITS else []
    return ", ".join([*earlier, *map(str, commits[-_LATEST_COMMITS:])])
