"""Takes an older release's workspace to this one's format, and brings its values up to date.

The migration and the commit with the new values are one transaction. Until that ends, the older
release still opens the workspace. Afterwards, earlier commits read as before.
"""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from upriver.correct.calibration import RatingCurve
from upriver.correct.edit import Edit
from upriver.correct.formula import FormulaRule
from upriver.correct.step import Step
from upriver.correct.verdict import Verdict
from upriver.engine import levels
from upriver.engine.committing import under_lock
from upriver.engine.comparing import Effect
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.processing import LocalExecutor, Processing, selected_devices
from upriver.engine.streams.decoding import StreamDecoding, is_current
from upriver.engine.streams.intake import Decoded, Intake
from upriver.engine.streams.logger_tables import part_mixed_tables
from upriver.engine.streams.marking import mark_track
from upriver.engine.transaction import Transaction
from upriver.engine.upgrading.unit_upgrade import rules_for_upgrade
from upriver.engine.upgrading.upgrade_renames import Digests, Renames
from upriver.engine.validation.overruled_failures import is_aimed_at_failures, overruling_form
from upriver.model.bundles import Bundle
from upriver.model.commits import UPGRADE, Json
from upriver.model.errors import StoreError, UpriverError
from upriver.model.progress import Progress
from upriver.model.records import Stream
from upriver.model.rows import CONTENT, Rows
from upriver.model.spans import ALWAYS, Span
from upriver.model.wording import plural
from upriver.store import Store
from upriver.store.database import CANNOT_WRITE
from upriver.store.migrations.older_release import remove_caches, require_no_service
from upriver.store.removal.shrinking import make_shrinkable

log = logging.getLogger(__name__)

_NAMED_SERIES = 3
_QUIET_SECONDS = 3
_SECONDS_BETWEEN_LINES = 10


def upgrade(store: Store, author: str) -> None:
    """Upgrades a store, unless another process has.

    If damage or an outage of storage stops the commit, the store is only migrated, so that it can
    be repaired and go on collecting. The next to open it tries the commit again.
    """
    database, progress = store.database, _LoggedProgress()
    if database.is_outdated:
        require_no_service(store.folder)
        remove_caches(store.folder)
    try:
        if renames := _commit(store, author, progress, []):
            _commit(store, author, progress, renames)
    except UpriverError as error:
        if error.details.code == CANNOT_WRITE and database.is_outdated:
            raise StoreError(
                f"the workspace was not upgraded, so the earlier release still opens it: {error}",
                code=CANNOT_WRITE,
            ) from error
        log.warning("the values are still those of the earlier release: %s", error)
    if database.is_outdated:
        with database.writing():
            database.migrate()
    progress("Writing the catalog afresh", 0, 0)
    make_shrinkable(store)


class _LoggedProgress:
    """Tells of a long upgrade in the log. Nobody asked for it, so nobody shows its progress."""

    def __init__(self) -> None:
        self._next_line = time.monotonic() + _QUIET_SECONDS
        self._has_spoken = False

    def __call__(self, task: str, done: int, total: int) -> None:
        if (now := time.monotonic()) < self._next_line:
            return
        if not self._has_spoken:
            log.warning("upgrading the workspace, which is done once; it is safe to interrupt")
        self._next_line, self._has_spoken = now + _SECONDS_BETWEEN_LINES, True
        log.warning("upgrade: %s%s", task, f", {done / total:.0%}" if total else "")


def _commit(store: Store, author: str, progress: Progress, renames: list[Json]) -> list[Json]:
    """Makes the upgrade's commit. If it finds that rules need renames, it only returns those."""
    with under_lock(store, UPGRADE, author, progress=progress) as transaction:
        if not store.history.awaits_upgrade():
            return []
        of_failures = _keep_overruling(transaction)
        kept = [*rules_for_upgrade(store, transaction.rules)]
        of_units, of_names = ([*map(transaction.write_rule, some)] for some in (kept, renames))
        part_mixed_tables(transaction)
        notes, upgrader = [*transaction.change.warnings], Upgrader()
        run = transaction.derive(pending=False, executor=upgrader)
        found = Renames(store, transaction.rules_before, upgrader.before, upgrader.after)
        if not renames and (needed := [*found.rules()]):
            return needed
        for rules, does in (
            (of_units, "keep the units that earlier rules expect"),
            (of_names, "take earlier rules to their channels' new names"),
            (of_failures, "go on making failed values suspect"),
            (found.stranded(), "are about channels that are gone, so revise them"),
            (_curves(transaction.rules), "give suspect flows until you add their `stages`"),
        ):
            notes += [f"rules {rules} {does}"] if rules else []
        effects = upgrader.effects(run)
        transaction.summary = "; ".join([_summary(effects), *notes])
    if effects or notes:
        number = transaction.id
        log.warning("%s; compare commits %d and %d", transaction.summary, number - 1, number)
    return []


def _keep_overruling(transaction: Transaction) -> list[int]:
    """Gives `overrule` to the suspect flags that are aimed at failed values, and lists them."""
    before, revised = transaction.at(transaction.id - 1), []
    for entry in [*transaction.rules_before.of_kind(Verdict)]:
        if (rule := overruling_form(entry.rule)) and is_aimed_at_failures(before, rule):
            was = transaction.rules_before.stored[entry.id]
            transaction.write_rule(rule.body(), rule=was.id, origin=was.origin, author=was.author)
            revised.append(was.id)
    return revised


def _curves(rulebook: Rulebook) -> list[int]:
    return [entry.id for entry in rulebook.of_kind(Step) if isinstance(entry.rule, RatingCurve)]


def _summary(effects: list[Effect]) -> str:
    if not effects:
        return "upgraded to store format 2, which changed no value"
    rows = sum(each.rows_changed + each.rows_added + each.rows_removed for each in effects)
    names = [f"{each.device} {each.channel}" for each in effects[:_NAMED_SERIES]]
    more = len(effects) - len(names)
    series = ", ".join(names) + (f" and {more:,} more series" if more else "")
    return f"upgraded to store format 2, which changed {plural(rows, 'row')} of {series}"


class Upgrader(LocalExecutor):
    """Does the work that this release's fixes call for, and stores only what differs."""

    def __init__(self) -> None:
        self.before, self.after = Digests(), Digests()  # of the streams that it read again

    def decode(self, run: Processing, streams: list[int], restart: Collection[int]) -> None:
        store = run.store
        outdated = []
        for number in store.catalog.streams_to_decode(is_current):
            if not (known := store.catalog.decoding(number)):
                continue  # It was only stored, and waits for a run.
            if known.error:
                streams = [*streams, number]
            elif not is_current(known.decoder):
                stream = store.journal.stream(number)
                outdated.append(stream._replace(last_record=known.through_record))
        stored = _look_through(run, {stream.id for stream in outdated})
        for stream, progress in _sharing_progress(outdated, run.progress):
            if (found := _read_again(run, stream, stored[stream.id], progress)) is None:
                streams = [*streams, stream.id]
            else:
                self.before.update(stored[stream.id])
                self.after.update(found)
        super().decode(run, sorted(set(streams)), restart)

        store.coded_tracks.add(run.decoded.codes.with_codes, run.decoded.codes.with_near)
        for track in store.coded_tracks.with_both():
            if marked := mark_track(store, run.commit.id, track, [ALWAYS]):
                run.decoded.dirty[track] += marked

    def derive(self, run: Processing, devices: list[str], again: Mapping[str, Span]) -> None:
        """Plans every track anew, and recomputes the devices with steps that now work otherwise."""
        steps = (entry.rule for entry in run.rulebook.of_kind(Step))
        changed = filter(_works_otherwise, steps)
        again = dict.fromkeys(selected_devices(run.store, changed), ALWAYS)
        super().derive(run, sorted({*devices, *run.store.catalog.devices()}), again)


def _works_otherwise(step: Step) -> bool:
    if isinstance(step, Verdict) and step.spares_failures:
        return True
    return bool(step.code) or isinstance(step, Edit | FormulaRule | RatingCurve)


def _sharing_progress(streams: list[Stream], whole: Progress) -> Iterator[tuple[Stream, Progress]]:
    """Gives each stream a progress that counts the bytes of all."""

    def report(before: int, task: str, done: int, total: int) -> None:
        whole("Decoding the raw data again", before + done, size)

    size, before = sum(stream.size for stream in streams), 0
    for stream in streams:
        yield stream, partial(report, before)
        before += stream.size


def _look_through(run: Processing, streams: set[int]) -> dict[int, Digests]:
    """Reads the readings once. Notes their codes, and returns the digests of some streams'."""
    store, digests = run.store, {stream: Digests() for stream in streams}
    wanted = {extent.track for stream in streams for extent in store.catalog.extents_from(stream)}
    for track, rows in _all_readings(run, wanted):
        run.decoded.codes.look_at(Bundle.of_one(track, rows))
        for stream, own in rows.split(rows.stream) if track in wanted else ():
            if stream in digests:
                digests[stream][track] += _digest(own)
    return digests


def _all_readings(run: Processing, also_text: set[int]) -> Iterator[tuple[int, Rows]]:
    store = run.store
    tracks = [
        n for device in store.catalog.devices() for n in store.catalog.tracks(device).values()
    ]
    for done, track in enumerate(tracks):
        run.progress("Looking through the readings", done, len(tracks))
        if track in also_text or store.chunks.has_numbers(track):
            for window in levels.windows(store, [track]):
                if len(rows := store.chunks.read("decoded", track, window)):
                    yield track, rows


def _digest(rows: Rows) -> int:
    numbers = [name for name in (*CONTENT, "repeats") if name != "text"]
    columns = [pl.Series(name, np.ascontiguousarray(rows.columns[name])) for name in numbers]
    text = pl.Series("text", rows.text.tolist() if rows.has_text else [None], pl.String)
    frame = pl.DataFrame(columns).with_columns(text if rows.has_text else pl.lit(text).first())
    return int((frame.hash_rows().to_numpy() >> 24).sum())  # The shift keeps the sum from wrapping.


class _NotReadToEnd(Exception):
    pass


def _read_again(
    run: Processing, stream: Stream, stored: Digests, progress: Progress
) -> Digests | None:
    """Decodes a stream again, and replaces the readings of the tracks on which they differ.

    Returns the new digests, or None, with nothing changed, if it cannot be read to its end.
    """
    store, decoded = run.store, run.decoded
    decoding = StreamDecoding(store, run.rulebook, stream, run.commit.id, decoded)
    extents = store.catalog.extents_from(stream.id)
    comparing = _SelectiveIntake(run, stream, set())
    with suppress(_NotReadToEnd):
        with store.database.savepoint():
            if not decoding.read_afresh(comparing, progress):
                raise _NotReadToEnd
        found = comparing.digests
        if differing := {n for n in {*stored, *found} if stored[n] != found[n]}:
            withdrawing = Intake(store, run.rulebook, stream, run.commit.id, decoded)
            for extent in extents:
                if extent.track in differing:
                    withdrawing.withdraw(extent.track, extent.span, 0)
            decoding.read_afresh(_SelectiveIntake(run, stream, differing), progress)
        return found
    store.catalog.forget()
    store.headings.forget()
    return None


class _SelectiveIntake(Intake):
    """An intake that records all that a stream gives, but stores the rows of only some tracks."""

    def __init__(self, run: Processing, stream: Stream, tracks: set[int]) -> None:
        super().__init__(run.store, run.rulebook, stream, run.commit.id, Decoded())
        self._run, self._chosen = run, tracks
        self.digests = Digests()

    def withdraw(self, track: int, span: Span, position: int) -> None:
        pass

    def _add_rows(self, bundle: Bundle) -> None:
        for track, rows in bundle:
            self.digests[track] += _digest(rows)
            if track in self._chosen:
                self._run.decoded.dirty[track].append(rows.span)
                self._run.decoded.codes.look_at(own := Bundle.of_one(track, rows))
                super()._add_rows(own)
