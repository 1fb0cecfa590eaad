"""What every verb shares: the open store, the author, and how times and commits are named."""

import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from upriver.correct.kinds import parse_rule
from upriver.engine import folder
from upriver.engine.advice import refusals
from upriver.engine.comparing import Effect
from upriver.engine.folder import PathName
from upriver.engine.previews import PreviewToken
from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.events.effects import EventEffect, event_effects, new_conversions
from upriver.features.marine.vessels import SELF, only_vessel
from upriver.model import times
from upriver.model.commits import Commit
from upriver.model.errors import InputError, StoreError, UpriverError
from upriver.model.progress import Progress, silent
from upriver.model.spans import BEGINNING, END, Span
from upriver.model.times import TimeLike
from upriver.store import Store

if TYPE_CHECKING:
    from upriver.engine.processing import LocalExecutor

CommitLike = int | TimeLike


@dataclass
class Change:
    """What a verb did, or on a dry run what it would do."""

    commit: int | None = None  # None if nothing was committed
    run: str | None = None
    dry_run: bool = False
    summary: str = ""
    added: list[int] = field(default_factory=list)  # rule ids
    revised: list[int] = field(default_factory=list)
    revoked: list[int] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    events: list[EventEffect] = field(default_factory=list)  # hazard events
    warnings: list[str] = field(default_factory=list)
    preview: str | None = None  # of a dry run: the token that `as_previewed` takes

    def note_commit(self, commit: Commit) -> None:
        self.summary = commit.summary
        if commit.summary and not self.dry_run:
            self.commit, self.run = commit.id, commit.run


class Verbs:
    def __init__(self, path: PathName | None = None, *, author: str | None = None) -> None:
        self.path = folder.find(path)
        self.author = author or os.environ.get("UPRIVER_AUTHOR") or _login()
        self.progress: Progress = silent
        self.moves_out = True  # to storage, after each change; a service does that by itself
        self.most_rows: int | None = None  # of an answer that cannot be given in pieces
        self._previewed: PreviewToken | None = None
        self._store = Store(self.path / folder.STORE)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def commit_number(self, as_of: CommitLike | None = None, device: str | None = None) -> int:
        """The commit that `as_of` means, or the latest. A time is read in the device's zone."""
        with self._store.reading():
            zone = Rulebook(self._store).zone_of(self.device_name(device)) if device else None
            number = self._commit_number(as_of, zone)
            return self._store.history.head() if number is None else number

    def device_name(self, name: str) -> str:
        """`self` and `vessels.self` stand for the own vessel, unless a device is called that."""
        if name not in SELF:
            return name
        with self._store.reading():
            recorded = {stream.device for stream in self._store.journal.streams()}
            if name in recorded or name in self._store.catalog.devices():
                return name
        return folder.named_vessel(self.path) or only_vessel(recorded) or name

    @contextmanager
    def as_previewed(self, preview: str | None) -> Iterator[None]:
        """Refuses the change inside unless it is the one whose dry run gave this `preview`."""
        self._previewed = None if preview is None else PreviewToken.parse(preview)
        try:
            yield
        finally:
            self._previewed = None

    @contextmanager
    def _changing(self, action: str, change: Change) -> Iterator[tuple[Commit, Rulebook]]:
        """A commit, and the rules as it finds them."""
        store, previewed = self._store, self._previewed
        with store.committing(action, self.author, keep=not change.dry_run) as commit:
            if previewed:
                previewed.check_rules(store)
            before = Rulebook(store)
            yield commit, before
            if previewed:
                previewed.check_outcome(store, commit, before, change)
            if change.dry_run:
                change.preview = str(PreviewToken.of(store, commit, change))
            change.note_commit(commit)
        if self.moves_out and not change.dry_run:
            try:
                self._store.move_out(self.progress)
            except StoreError as error:
                change.warnings.append(f"new data stays on this disk for now: {error}")

    def _apply_rules(
        self, commit: Commit, before: Rulebook, change: Change, *, check_names: bool = True
    ) -> None:
        """Applies the rules that the commit has written, checks them, and measures the effect."""
        # Here and below, so that a command that only reads does not load the pipeline.
        from upriver.engine.processing import process
        from upriver.engine.rule_checks import doubts, refuse_conflicts, refuse_mixing
        from upriver.features.marine.register_maps import unread_entries

        store, written = self._store, [*change.added, *change.revised]
        revisions = store.history.rules_between(commit.id - 1, commit.id)
        refuse_mixing(
            store, before, (parse_rule(r.body) for r in revisions if r.body and "rename" in r.body)
        )
        with self._labour(change) as labour:
            processed = process(
                store, commit, before, pending=False, progress=self.progress, labour=labour
            )
        if written and commit.action != "undo":  # An answer may be taken back.
            processed.refuse_losses()
        refuse_conflicts(store, processed.rulebook, written)
        checked = written if check_names else ()
        collectors = self._collectors()
        devices = {name: str(keys.get("device", "")) for name, keys in collectors.items()}
        for rule, doubt in (
            *doubts(store, processed.rulebook, checked, devices),
            *unread_entries(processed.rulebook, checked, collectors),
        ):
            change.warnings.append(f"rule {rule}: {doubt}")
        change.warnings += refusals(store, processed.decoded.readings)
        self.progress("Comparing", 0, 0)
        change.effects = labour.effects(processed)
        change.events = event_effects(store, commit.id) + new_conversions(store, before)

    def _collectors(self) -> dict[str, dict[str, Any]]:
        """Each one's keys. Faults in the settings are for the service to report."""
        try:
            entries = folder.read_settings(self.path).get("collect", {})
        except UpriverError:
            return {}
        return {name: keys for name, keys in entries.items() if isinstance(keys, dict)}

    @contextmanager
    def _labour(self, change: Change) -> Iterator["LocalExecutor"]:
        """That of the cluster in the settings, if there is one and it is up."""
        from upriver.engine.processing import LocalExecutor

        with ExitStack() as stack:
            labour = LocalExecutor()
            try:
                serve = folder.read_settings(self.path).get("serve", {})
                if "cluster" in serve and not change.dry_run:
                    from upriver.engine.cluster.client import Cluster
                    from upriver.engine.cluster.executor import ClusterExecutor

                    delegation = ClusterExecutor(self._store, self.progress)
                    workers = stack.enter_context(closing(Cluster(str(serve["cluster"]))))
                    workers.require_workers()
                    labour = stack.enter_context(delegation.within_commit(workers))
            except UpriverError as error:
                change.warnings.append(f"the values were computed on this machine: {error}")
            yield labour

    def _commit_number(self, as_of: CommitLike | None, zone: str | None = None) -> int | None:
        """A commit by its number, or the last one made by some time."""
        if as_of is None:
            return None
        if isinstance(as_of, int) or (isinstance(as_of, str) and as_of.strip().isdecimal()):
            return int(as_of) and self._store.history.existing(int(as_of))
        return self._store.history.commit_at(times.parse_time(as_of, zone, end_of_day=True))


@dataclass
class Allowance:
    """Counts the rows that one answer holds in memory, and refuses it once they are too many."""

    most: int | None
    advice: str
    held: int = 0

    def hold(self, rows: pl.DataFrame) -> pl.DataFrame:
        self.held += rows.height
        if self.most is not None and self.held > self.most:
            raise InputError(f"the answer would have over {self.most:,} rows; {self.advice}")
        return rows


def store_of(workspace: Verbs) -> Store:
    """For publishers and pages, which read more than the public verbs give."""
    return workspace._store


def typed_span(
    start: TimeLike | None, until: TimeLike | None, through: TimeLike | None, zone: str | None
) -> Span:
    if until is not None and through is not None:
        raise InputError("give `until` or `through`, not both")
    stop = END if until is None else times.parse_time(until, zone)
    stop = stop if through is None else times.parse_time(through, zone, end_of_day=True) + 1
    span = Span(BEGINNING if start is None else times.parse_time(start, zone), stop)
    if span.stop < span.start:
        raise InputError(f"the range ends ({until or through}) before it starts ({start})")
    return span


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user, who has no name
        return "unknown"
