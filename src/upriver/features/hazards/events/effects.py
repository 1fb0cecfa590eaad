"""What a commit does to the hazard events that were there before it."""

from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.snapshot import Snapshot
from upriver.features.hazards.events import grouping, work
from upriver.features.hazards.events.grouping import Event
from upriver.features.hazards.events.inputs import inputs, inputs_version
from upriver.model.products import EventEffect, Outcome

# Each outcome's words once it has happened, and in a preview.
_WORDS: dict[Outcome, tuple[str, str]] = {
    "withdrawn": ("is withdrawn", "will be withdrawn"),
    "restored": ("is brought back", "will be brought back"),
    "reverted": ("goes back to version", "will go back to version"),
    "version_withdrawn": ("loses a version, and keeps", "will lose a version, and keep"),
    "renamed": ("takes the id", "will take the id"),
    "reopened": ("is no longer marked as receded", "will no longer be marked as receded"),
    "converted": ("is converted again,", "will be converted again,"),
}


def event_effects(snapshot: Snapshot, commit: int) -> list[EventEffect]:
    """Lists what a commit does to earlier events. The commit may still be open."""
    products = snapshot.products()
    if not products or not (
        any(product.withdrawn == commit for product in products)
        or _changes_withdrawals(snapshot, commit)
    ):
        return []
    before, after = (grouping.events(snapshot, number) for number in (commit - 1, commit))
    by_layer = {layer.id: event for event in after for layer in event.standing}
    found = []
    for old in before:
        left = [by_layer[layer.id] for layer in old.standing if layer.id in by_layer]
        for outcome, rest in _differences(old, next(iter(left), None)):
            found.append(_effect("event", old.id, outcome, rest))
    return found


def new_conversions(snapshot: Snapshot, before: Rulebook) -> list[EventEffect]:
    """Lists the files that need a new layer because the rules have changed since `before`."""
    if inputs_version(snapshot) is None:
        return []
    sources = [job.source for job in work.waiting(snapshot) if not job.layer]
    earlier = {source.recipe for source in inputs(snapshot, before, [s.stream.id for s in sources])}
    names = [source.stream.name for source in sources if source.recipe not in earlier]
    rest = "by the service or `upriver run`"
    return [_effect("the hazard file", name, "converted", rest) for name in names]


def _effect(noun: str, name: str, outcome: Outcome, rest: str) -> EventEffect:
    summary, forecast = (f"{noun} {name} {words} {rest}".rstrip() for words in _WORDS[outcome])
    return EventEffect(name, outcome, summary, forecast)


def _changes_withdrawals(snapshot: Snapshot, commit: int) -> bool:
    for written in snapshot.revisions_between(commit - 1, commit):
        revisions = snapshot.revisions(written.id) if written.revision > 1 else [written]
        if any((each.body or {}).get("kind") == "withdrawal" for each in revisions):
            return True
    return False


def _differences(old: Event, new: Event | None) -> list[tuple[Outcome, str]]:
    if new is None or (new.withdrawals and not old.withdrawals):
        return [("withdrawn", "")]
    found: list[tuple[Outcome, str]] = []
    if old.withdrawals and not new.withdrawals:
        found.append(("restored", ""))
    # Without the dry reply between them, a flood goes on as the next one. That is no way back.
    if new.current.id != old.current.id and new.current.id in {each.id for each in old.layers}:
        version = new.layers.index(new.current) + 1
        found.append(("reverted", f"{version}{_new_figure(old, new)}"))
    elif len(new.standing) < len(old.standing):
        found.append(("version_withdrawn", "its current one"))
    if new.id != old.id:
        found.append(("renamed", new.id))
    if old.receded and not new.receded:
        found.append(("reopened", ""))
    return found


def _new_figure(old: Event, new: Event) -> str:
    """Words how the number of people affected changes, if it does."""
    before, after = (
        "an unknown number" if count is None else f"{count:,.0f}"
        for count in (event.figures(event.current).get("total_affected") for event in (old, new))
    )
    return "" if before == after else f", and the people affected from {before} to {after}"
