"""Brings stored values up to date, recomputing only what a change can reach."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import reduce

from upriver.correct.checks.variation import judges_whole_series
from upriver.correct.plan import Use
from upriver.correct.runner import uncorrected
from upriver.engine import levels
from upriver.engine.comparing import Compared, Effect, effect_of
from upriver.engine.evaluation import Computed, Evaluation
from upriver.engine.lineage import Lineage
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.replanning import Replanned, Replanning
from upriver.engine.whole_series import WholeSeries
from upriver.model.bundles import Bundle
from upriver.model.commits import Commit
from upriver.model.graphs import inputs_first
from upriver.model.progress import Progress
from upriver.model.readings import Track
from upriver.model.rows import NO_ROWS, Rows, differing_span
from upriver.model.spans import Span, common, union, within, without
from upriver.store import Store

_UNCHANGED = Replanned([], [])


class Derivation:
    """One commit's update of values, with each track after its inputs."""

    def __init__(
        self,
        store: Store,
        planner: Planner,
        commit: Commit,
        new_readings: Mapping[int, list[Span]],
        lineage: Lineage | None,
    ) -> None:
        self._store, self._commit, self._lineage = store, commit, lineage
        self._planner = planner
        self._new_readings = new_readings
        self.compared: dict[int, Compared] = {}  # by track

    def run(
        self,
        tracks: Sequence[Track],
        again: Mapping[str, Span],
        progress: Progress,
        planned: Container[str] = (),
        appended: Container[int] = (),
    ) -> None:
        """Updates these tracks. The devices' ranges in `again` are recomputed regardless.

        Tracks that are known to have no rules may be left out. The stored plans of the devices in
        `planned` are known to be up to date, and the new readings of the tracks in `appended`
        have their values.
        """
        for number, spans in self._new_readings.items():
            self._commit.changes[number] += spans
        seen: set[Track] = set()
        ordered = [each for t in tracks for each in inputs_first(t, self._corrected_inputs, seen)]
        replanned = self._replan([t for t in ordered if t.device not in planned], again)
        for done, track in enumerate(ordered):
            progress("Applying rules", done, len(ordered))
            number = self._store.catalog.track_id(track)
            dirty = [] if number in appended else union(self._new_readings.get(number, ()))
            if self._lineage:
                self._lineage.note_readings(track, dirty)
            dirty += [again[track.device]] if track.device in again else []
            self._update(track, number, dirty, replanned.get(number, _UNCHANGED))

    def _corrected_inputs(self, track: Track) -> Iterator[Track]:
        self._store.catalog.track_id(track)  # Channels are listed in the order of their numbers.
        for use in self._planner.outline(track):
            for link in filter(None, use.links.values()):
                yield from link.corrected_tracks

    def _replan(self, tracks: list[Track], wholly: Container[str]) -> dict[int, Replanned]:
        by_device, found = defaultdict(list), dict[int, Replanned]()
        for track in tracks:
            by_device[track.device].append(track)
        replanning = Replanning(self._store, self._planner, self._commit.id)
        for device, own in by_device.items():
            found |= replanning.update(device, own, device in wholly)
        return found

    def _update(self, track: Track, number: int, dirty: list[Span], replanned: Replanned) -> None:
        if not (dirty := union([*dirty, *self._changed_inputs(track), *replanned.changed])):
            return
        evaluation = Evaluation(self._store, track, self._planner)
        if any(judges_whole_series(use.step) for use in self._planner.outline(track)):
            series = WholeSeries(self._store, self._planner, track, self._commit.id)
            evaluation, judged_anew = series.settle(dirty)
            dirty = union([*dirty, *judged_anew])
        affected = union([*map(evaluation.affected_by, dirty), *evaluation.refitted_by(dirty)])
        cover = self._store.plans.cover(number, affected[0].hull(affected[-1]))
        if wanted := union([*common(affected, cover), *replanned.uncovered]):
            # A change of rules reports its effect, which is cheapest to find as values are made.
            is_untouched = not self._commit.changes.get(number)
            if (
                replanned.changed
                and is_untouched
                and not self._planner.rulebook.renames(track.device)
            ):
                self.compared[number] = Compared([], Effect(*track[:2]))
            self._recompute(track, number, cover, evaluation, wanted)

    def _changed_inputs(self, track: Track) -> list[Span]:
        outline = self._planner.outline(track)
        if not (anywhere := [span for use in outline for span in self._near_changes(use)]):
            return []
        changed = [span for use in outline if use.step.reaches for span in self._near_changes(use)]
        for use in self._planner.plan(track, reduce(Span.hull, anywhere)).uses:
            changed += [
                part for span in self._near_changes(use) for part in within(use.spans, span)
            ]
        return changed

    def _near_changes(self, use: Use) -> Iterator[Span]:
        """Yields the ranges in which a step would find other inputs than before."""
        for link in filter(None, use.links.values()):
            tolerance, number = use.step.input_tolerance, self._store.catalog.track_id
            changes = [self._commit.changes.get(number(t), ()) for t in link.corrected_tracks]
            if link.level == "decoded":
                changes += [self._new_readings.get(number(t), ()) for t in link.tracks]
            yield from (span.widen(tolerance, tolerance) for spans in changes for span in spans)

    def _recompute(
        self,
        track: Track,
        number: int,
        cover: list[Span],
        evaluation: Evaluation,
        wanted: list[Span],
    ) -> None:
        store, whole = self._store, wanted[0].hull(wanted[-1])
        windows = levels.windows(store, evaluation.sized_by(), whole)
        for window in [whole] if evaluation.needs_everything else list(windows):
            if not (parts := common([window], wanted)):
                continue
            span, new = parts[0].hull(parts[-1]), NO_ROWS
            old = store.chunks.read("corrected", number, span)
            if covered := common([span], cover):
                computed = evaluation.values(covered[0].hull(covered[-1]))
                new = computed.rows.only(covered)
                if self._lineage:
                    self._lineage.note_values(track, computed.plan, new, computed.context)
                if number in self.compared and common(parts, cover) == parts:
                    self._compare(track, number, old, computed, parts)
            self._replace(number, old, new, parts)

    def _compare(
        self, track: Track, number: int, stored: Rows, new: Computed, parts: list[Span]
    ) -> None:
        """Adds the effect in some ranges, given the values that were stored there."""
        span, (spans, effect) = parts[0].hull(parts[-1]), self.compared[number]
        old = stored.only(parts)
        if bare := without(parts, self._store.plans.cover(number, span, self._commit.id - 1)):
            readings = new.readings.only(bare)
            old = Rows.merged([old, uncorrected(readings[readings.record != 0])])
        effect.count_in(effect_of(track, old, new.rows.only(parts)), 1)
        spans += parts

    def _replace(self, track: int, old: Rows, new: Rows, parts: list[Span]) -> None:
        """Stores the new rows in place of the old, where they differ within some ranges."""
        chunks, commit, changed = self._store.chunks, self._commit, []
        for part in parts:
            before = old.between(part)
            if span := differing_span(before, new.between(part)):
                changed.append(span)
                if len(before.between(span)):
                    chunks.withdraw("corrected", track, span, commit.id)
        if changed:
            chunks.add("corrected", Bundle.of_one(track, new.only(changed)), commit.id)
            commit.changes[track] += changed
