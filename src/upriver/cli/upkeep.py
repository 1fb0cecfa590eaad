"""Commands that keep a workspace in good order."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.cli.alerts import show_problem
from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, DryRun, From, Until
from upriver.cli.reports import report_change, show_skipped
from upriver.cli.terminal import fail_on, say, show, show_json
from upriver.cli.wording import with_flags
from upriver.model.wording import first_few, plural

if TYPE_CHECKING:
    from upriver.api.problems.problem import OpenProblem
    from upriver.api.status.components import Component
    from upriver.api.status.status import Status

commands = Commands()

_LISTED, _MOST_PROBLEMS = 5, 50

ClusterAddress = Annotated[
    str | None, Option(metavar="ADDRESS", help="Decode and correct on this Dask cluster.")
]


@commands.command()
def run(
    context: typer.Context,
    device: Annotated[str | None, Option(help="Compute this device's values again.")] = None,
    start: From = None,
    until: Until = None,
    decode: Annotated[
        bool, Option("--decode", help="Also decode the device's records again.")
    ] = False,
    cluster: ClusterAddress = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Do pending work, or compute a range again."""
    with opened(context) as workspace:
        change = workspace.run(
            device, start=start, until=until, decode=decode, cluster=cluster, dry_run=dry_run
        )
    report_change(change, as_json)


@commands.command()
def status(
    context: typer.Context,
    as_json: AsJson = False,
    exit_zero: Annotated[
        bool, Option("--exit-zero", help="Exit with 0 even if a problem needs attention.")
    ] = False,
) -> None:
    """Show what needs attention, such as gaps and unread files."""
    with opened(context) as workspace:
        found = workspace.status()
    if as_json:
        show_json(found)
    else:
        _show_status(found)
        _show_problems([problem for problem in found.problems if problem.level != "notice"])
    if found.needs_attention and not exit_zero:
        raise typer.Exit(1)


def _show_problems(problems: "list[OpenProblem]") -> None:
    if problems:
        show("\nProblems:")
    for problem in problems[:_MOST_PROBLEMS]:
        show_problem(problem)
    if len(problems) > _MOST_PROBLEMS:
        show(f"and {len(problems) - _MOST_PROBLEMS} more; `upriver alerts list` shows all")


def _show_status(found: "Status") -> None:
    show(f"At commit {found.commit}." + ("" if found.commit else " `upriver ingest` adds data."))
    if found.blocked:
        show(f"warning: {found.blocked}")
    for erasure in found.unfinished:
        show(f"warning: {erasure}")
    if found.disk.is_low:
        days = found.disk.days_left
        left = "" if days is None else f", about {days:.0f} days at this rate"
        show(f"warning: the disk is filling: {found.disk.free_bytes / 1e6:,.0f} MB are free{left}")
    if storage := found.storage:
        moved, waiting = storage.moved_bytes / 1e6, storage.waiting_bytes / 1e6
        show(f"{moved:,.1f} MB are in {storage.url}, and {waiting:,.1f} MB wait to move there")
    for part in found.service:
        _show_component(part)
    for device in found.devices:
        seconds = device.lag_seconds or 0
        lag = _duration(abs(seconds)) + (" ahead" if seconds < 0 else " ago")
        channels = plural(device.channels, "channel")
        show(f"{device.device}: {channels}, latest reading {device.last} ({lag})")
        for gap in sorted(device.gaps, key=lambda gap: -gap.seconds)[:_LISTED]:
            which = gap.channels[0] if len(gap.channels) == 1 else f"{len(gap.channels)} channels"
            show(f"  gap of {_duration(gap.seconds)} in {which}, {gap.after} to {gap.before}")
        if device.gap_count > _LISTED:
            show(f"  and {device.gap_count - _LISTED} shorter gaps")
        for conflict in device.conflicts[:_LISTED]:
            show(
                f"  conflict in {conflict.channel} at {conflict.times} times, "
                f"{conflict.first} to {conflict.last}"
            )
        if len(device.conflicts) > _LISTED:
            show(f"  and conflicts in {len(device.conflicts) - _LISTED} more channels")
        if device.conflicts:
            show("  `upriver conflicts list` shows which files disagree, and how to settle that")
        for channel, units in device.mixed_units.items():
            show(f"  {channel} has different units in different files: {', '.join(units)}")
    if found.ais_targets:
        show(f"and {found.ais_targets} AIS targets")
    if awaited := found.awaited:
        show(f"rules name devices that have no data yet: {first_few(awaited, _LISTED)}")
    for report in found.undecoded:
        show(f"undecoded record {report.record}: {with_flags(report.error or '')}")
    shown = {p.name for p in found.service if p.state != "stopped" and (p.error or p.warning)}
    for publisher, problems in found.sync_problems.items():
        for problem in () if publisher in shown else problems:
            show(f"publisher {publisher}: {problem}")
    for publisher, reasons in found.withheld.items():
        for reason in reasons:
            show(f"publisher {publisher}: {reason}")
    for report in found.partly_decoded:
        show(f"{report.file}:")
        show_skipped(report)
    for refused in found.hazards.refused:
        what = f"analysis of {refused.event}" if refused.event else f"file {refused.file}"
        show(f"refused {what} (record {refused.record}): {with_flags(refused.error)}")
    if found.hazards.waiting:
        show(f"{found.hazards.waiting} products are waiting for `upriver run` or `serve`")
    if found.pending:
        show(f"{len(found.pending)} stored files are waiting for `upriver run`")


def _show_component(part: "Component") -> None:
    name = part.name if part.name == part.kind else f"{part.kind} {part.name}"
    facts = [f"{part.state} ({part.error})" if part.error else part.state]
    if part.messages:
        is_behind = part.age_seconds > 1 and part.state != "stopped"
        age = f" as of {part.age_seconds} s ago" if is_behind else ""
        facts.append(f"{plural(part.messages, 'message')}{age}, the last at {part.last_message}")
    if part.lost:
        facts.append(f"{part.lost} lost")
    if part.restarts:
        facts.append(f"restarted {plural(part.restarts, 'time')}")
    show(f"{name}: {', '.join(facts)}")
    if part.warning:
        show(f"  warning: {part.warning}")


def _duration(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60))
    unit, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("s", 1))
    amount = seconds / size
    return f"{amount:,.{1 if amount < 10 else 0}f}".removesuffix(".0") + f" {unit}"


@commands.command()
def verify(
    context: typer.Context,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Also compare with a run from scratch.")
    ] = False,
    repair: Annotated[
        bool, Option("--repair", help="Rebuild damaged chunks from the raw data.")
    ] = False,
    backup: Annotated[
        Path | None,
        Option("--from", metavar="BACKUP", help="With --repair, first put back what this has."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check every checksum, and repair what is damaged."""
    with opened(context) as workspace:
        result = workspace.verify(rebuild=rebuild, repair=repair, backup=backup)
    if not as_json:
        for repair_made in result.repairs:
            show(repair_made)
    if as_json:
        show_json(result)
    elif not result.problems:
        compared = ""
        if result.rebuilt_rows is not None:
            compared = f" All {result.rebuilt_rows} values equal a run from scratch."
        if result.rebuilt_products:
            compared += f" So do {result.rebuilt_products} products."
        show(f"Verified at commit {result.commit}.{compared}")
    for warning in (*result.lost, *result.unfinished, *result.skipped):
        say(f"warning: {warning}")
    fail_on(result.problems)


@commands.command()
def backup(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="DIR")],
    thin: Annotated[bool, Option("--thin", help="Leave out what has moved to storage.")] = False,
) -> None:
    """Copy the workspace into a new folder. It may be in use meanwhile."""
    with opened(context) as workspace:
        commit = workspace.backup(folder, thin=thin)
    needs = ", but needs the same storage" if thin else ""
    show(f"Copied commit {commit} to {folder}, which is a workspace of its own{needs}.")


@commands.command()
def compact(context: typer.Context) -> None:
    """Merge small chunks now. This also happens by itself, and changes no answer."""
    with opened(context) as workspace:
        workspace.compact()
    show("Compacted.")
