"""Commands that take data out of a workspace for good."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from typer import Argument, Option

from upriver.cli.app import opened
from upriver.cli.groups import Commands
from upriver.cli.options import AsJson, DryRun
from upriver.cli.reports import show_effects, show_outcome
from upriver.cli.terminal import fail_on, show, show_json, show_table, warn
from upriver.model.wording import megabytes

if TYPE_CHECKING:
    from upriver.api.erasing import Erased
    from upriver.api.pruning import Pruned
    from upriver.engine.change import Change
    from upriver.engine.removal.pruning import UnusedObjects

commands = Commands()

_LISTED = 10

C = TypeVar("C", bound="Change")

Yes = Annotated[bool, Option("--yes", "-y", help="Do it without showing it first and asking.")]
Commits = list[int] | None


@commands.command()
def prune(
    context: typer.Context,
    before: Annotated[
        str | None, Option(metavar="COMMIT|TIME", help="The first commit that stays readable.")
    ] = None,
    keep: Annotated[Commits, Option(metavar="COMMIT", help="Keep this earlier one too.")] = None,
    release: Annotated[
        Commits, Option(metavar="COMMIT", help="Stop keeping one for --keep or an archive.")
    ] = None,
    objects: Annotated[
        bool, Option("--objects", help="Also delete the objects in storage that nothing needs.")
    ] = False,
    grace: Annotated[
        str, Option(metavar="DURATION", help="How long an object must have been found unused.")
    ] = "7d",
    forget: Annotated[
        list[str] | None, Option(metavar="ID", help="A backup or a copy that no longer exists.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Free the space of values that were superseded before a commit. Raw data stays."""
    with opened(context) as workspace:
        attempt = partial(
            workspace.prune, before, keep=keep or (), release=release or (), objects=objects,
            grace=grace, forget=forget or (),
        )  # fmt: skip
        preview = None
        if not (yes or dry_run):
            preview = _confirmed(attempt(dry_run=True), _show_pruned, "Prune", as_json)
        with workspace.as_previewed(preview):
            result = attempt(dry_run=dry_run)
    warn(result.warnings)
    (show_json if as_json else _show_pruned)(result)


@commands.command()
def erase(
    context: typer.Context,
    reason: Annotated[str, Option(help="Why. The log keeps it, with your name.")],
    records: Annotated[
        list[str] | None,
        Argument(metavar="[ID|FILE]...", help="A record's id or number, or a stored file's name."),
    ] = None,
    containing: Annotated[
        str | None, Option(metavar="TEXT", help="Every file and message that holds this text.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Remove a file or a message for good, with all that it gave."""
    names, preview = records or [], None
    with opened(context) as workspace:
        if not (yes or dry_run):
            shown = workspace.erase(names, reason=reason, containing=containing, dry_run=True)
            preview = _confirmed(shown, _show_erased, "Erase", as_json)
            if containing:  # More such messages may have come, which nobody has seen.
                names, containing = [each.record for each in shown.records], None
                preview = None
        with workspace.as_previewed(preview):
            result = workspace.erase(names, reason=reason, containing=containing, dry_run=dry_run)
    warn(result.warnings)
    (show_json if as_json else _show_erased)(result)


def _confirmed(preview: C, show_it: Callable[[C], None], verb: str, as_json: bool) -> str | None:
    """Shows a dry run and asks. Returns its token, or exits if the answer is not yes."""
    if as_json:
        raise typer.BadParameter("--json cannot ask; add --dry-run or --yes")
    show_it(preview)
    warn(preview.warnings)
    try:
        is_agreed = typer.confirm(f"{verb}? This cannot be undone.", err=True)
    except typer.Abort:
        is_agreed = False
    if not is_agreed:
        fail_on(["nothing was changed; answer yes, or give --yes"])
    return preview.preview


def _show_pruned(result: Pruned) -> None:
    if result.before:
        verbs = ("would go", "about") if result.dry_run else ("went", "which frees")
        size = megabytes(result.freed_bytes)
        show(f"{result.rows:,} superseded rows {verbs[0]}, {verbs[1]} {size}.")
        show(f"Values can be read as of commit {result.before} and later.")
    for kept in result.kept:
        show(f"Commit {kept.commit} is kept for {' and '.join(kept.cited_by)}.")
    if result.objects:
        _show_objects(result.objects, result.dry_run)
    if result.summary:
        show_outcome(result)


def _show_objects(found: UnusedObjects, dry_run: bool) -> None:
    verb, size = "would go" if dry_run else "went", megabytes(found.deleted_bytes)
    show(f"{found.deleted:,} objects {verb} from {found.url}, {size}.")
    if found.waiting_bytes:
        show(f"{megabytes(found.waiting_bytes)} have not been unused for --grace yet.")
    if found.unowned_bytes:
        show(f"{megabytes(found.unowned_bytes)} stay, since it is not known who else needs them.")
    if found.others:
        show_table(
            ["also used by", "kind", "place", "since", "stays for it"],
            ((o.id, o.kind, o.place, o.since, megabytes(o.held_bytes)) for o in found.others),
        )
    if dry_run:
        show("A copy of this folder is known only once an upriver command has opened it.")


def _show_erased(result: Erased) -> None:
    for commit in result.finishes:
        verb = "would be" if result.dry_run else "is now"
        show(f"The interrupted erasure of commit {commit} {verb} finished.")
    for each in result.records[:_LISTED]:
        show(f"record {each.number}: {each.name} of {each.device}, {each.bytes:,} bytes")
    if len(result.records) > _LISTED:
        show(f"and {len(result.records) - _LISTED:,} more")
    if result.records:
        show_effects(result.effects)
    if rules := sorted(result.revoked + result.revised):
        show(f"Rules taken back: {', '.join(map(str, rules))}.")
    if result.products:
        show(f"Products removed: {result.products}.")
    if result.copies:
        show("Out of its reach:")
    for copy in result.copies:
        show(f"  {copy}")
    if result.summary or not result.finishes:
        show_outcome(result)
