"""Brings stored values up to date, recomputing only what a change can reach."""

from collections.abc import Iterator, Mapping, Sequence

from upriver.correct.plan import Plan, changed_spans
from upriver.engine import levels
from upriver.engine.evaluation import Evaluation
from upriver.engine.lineage import Lineage
from upriver.engine.planner import Planner
from upriver.model.bundles import Bundle
from upriver.model.commits import Commit
from upriver.model.graphs import inputs_first
from upriver.model.progress import Progress
from upriver.model.readings import Track
from upriver.model.rows import NO_ROWS, Rows, differing_span
from upriver.model.spans import END, Span, common, union, within
from upriver.store import Store
from upriver.store.catalog import StoredPlan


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
        self._updated: set[Track] = set()

    def run(self, tracks: Sequence[Track], again: Mapping[str, Span], progress: Progress) -> None:
        """Updates these tracks. The devices' ranges in `again` are recomputed regardless.

        Tracks that are known to have no rules may be left out.
        """
        for number, spans in self._new_readings.items():
            self._commit.changes[number] += spans
        for done, track in enumerate(tracks):
            progress("Applying rules", done, len(tracks))
            for each in inputs_first(track, self._corrected_inputs, self._updated):
                self._update(each, again)

    def _corrected_inputs(self, track: Track) -> Iterator[Track]:
        self._store.catalog.track_id(track)  # Channels are listed in the order of their numbers.
        for use in self._planner.plan(track).uses:
            for link in use.links.values():
                if link and link.level == "corrected":
                    yield from link.tracks

    def _update(self, track: Track, again: Mapping[str, Span]) -> None:
        store, commit = self._store, self._commit
        number, plan = store.catalog.track_id(track), self._planner.plan(track)
        before = store.catalog.plan(number)
        after = StoredPlan(commit.id, plan.cover, plan.signature if plan.cover else {})
        new_readings = union(self._new_readings.get(number, ()))
        dirty = [*new_readings, *self._changed_inputs(plan)]
        dirty += [again[track.device]] if track.device in again else []
        if before[1:] != after[1:]:
            store.catalog.save_plan(number, after)
            # With no rules there is no signature, and nothing can differ outside the cover.
            dirty += (
                changed_spans(before.steps, after.steps)
                if before.cover and after.cover
                else [*before.cover, *after.cover]
            )
        if self._lineage:
            self._lineage.note_readings(track, new_readings)

        stored = union([*before.cover, *after.cover])
        if stored and dirty:
            evaluation = Evaluation(store, track, plan)
            affected = union(map(evaluation.affected_by, union(dirty)))
            wanted = common(affected, stored)
            self._recompute(track, number, plan, evaluation, wanted)

    def _changed_inputs(self, plan: Plan) -> list[Span]:
        changed = []
        for use in plan.uses:
            tolerance = use.step.input_tolerance
            for link in filter(None, use.links.values()):
                for track in link.tracks:
                    number = self._store.catalog.track_id(track)
                    source = (
                        self._commit.changes if link.level == "corrected" else self._new_readings
                    )
                    near = [span.widen(tolerance, tolerance) for span in source.get(number, ())]
                    if not use.step.reaches:
                        near = [part for span in near for part in within(use.spans, span)]
                    changed += near
        return changed

    def _recompute(
        self, track: Track, number: int, plan: Plan, evaluation: Evaluation, wanted: list[Span]
    ) -> None:
        if not wanted:
            return
        store, cover = self._store, plan.cover
        whole = wanted[0].hull(wanted[-1])
        needs_everything = any(use.step.look_back.time >= END for use in plan.uses)
        sized_by = evaluation.sized_by()
        for window in [whole] if needs_everything else list(levels.windows(store, sized_by, whole)):
            if not (parts := within(wanted, window)):
                continue
            span, new = parts[0].hull(parts[-1]), NO_ROWS
            if covered := within(cover, span):
                new, context = evaluation.values(covered[0].hull(covered[-1]))
                new = new.only(covered)
                if self._lineage:
                    self._lineage.note_values(track, plan, new, context)
            old = store.chunks.read("corrected", number, span)
            for part in parts:
                self._replace(number, old.between(part), new.between(part))

    def _replace(self, track: int, old: Rows, new: Rows) -> None:
        if changed := differing_span(old, new):
            if len(old.between(changed)):
                self._store.chunks.withdraw("corrected", track, changed, self._commit.id)
            added = Bundle.of_one(track, new.between(changed))
            self._store.chunks.add("corrected", added, self._commit.id)
            self._commit.changes[track].append(changed)
