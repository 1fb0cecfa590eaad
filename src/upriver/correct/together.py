"""Runs like steps over the rows of many tracks at once, with the same results as one at a time."""

from collections.abc import Hashable, Sequence

import numpy as np

from upriver.correct.baseline import MissingCodes
from upriver.correct.calibration import Calibration, Uncalibrated
from upriver.correct.checks.check import Check
from upriver.correct.formula import FormulaRule
from upriver.correct.low_cutoff import LowCutoff
from upriver.correct.mask import Mask
from upriver.correct.offset import ConstantOffset
from upriver.correct.plan import Use
from upriver.correct.qualifier import Qualifier
from upriver.correct.samples import Samples
from upriver.correct.step import Scope, Step, TrackSteps
from upriver.correct.verdict import Verdict
from upriver.correct.warmup import Warmup
from upriver.model.bundles import Bundle
from upriver.model.spans import END

# These treat each row by itself, whatever its time.
_ROW_BY_ROW = (MissingCodes, Uncalibrated, LowCutoff, FormulaRule, Mask, Verdict, Qualifier)
# These use each track's own numbers, and share only the keys of a base class.
_BY_TRACK: dict[type[Step], type[Step]] = {
    Calibration: Calibration,
    Check: Check,
    ConstantOffset: Step,
}
_SELECTION = {"device", "channel", "source", "start", "until", "through"}


def likeness(chain: Sequence[Use]) -> Hashable | None:
    """Returns a key that is equal for chains that can run together, or None if one cannot."""
    keys = [_shared_keys(use.step) for use in chain]
    if None in keys or any(any(use.links.values()) for use in chain):
        return None
    # Steps compare their rules' ids, to let the later rule win.
    return *keys, *sorted(range(len(chain)), key=lambda place: chain[place].rule_id)


def _shared_keys(step: Step) -> Hashable | None:
    """Returns all that a step takes from itself, and not from each track's through `by_track`."""
    if base := next((base for kind, base in _BY_TRACK.items() if isinstance(step, kind)), None):
        names = base.model_fields.keys() - {"reason"}
    elif type(step) in (*_ROW_BY_ROW, Warmup) and not step.records:
        names = {*type(step).model_fields}
        if isinstance(step, Verdict):
            names.add("spares_failures")  # which depends on its range
    else:
        return None
    if step.look_back.time >= END:
        return None
    keys = (getattr(step, name) for name in sorted(names - _SELECTION))
    return type(step), step.look_back, step.look_ahead, *keys


def correct_together(readings: Bundle, chains: Sequence[Sequence[Use]]) -> Bundle:
    """Returns the values of each track's readings under its own chain.

    The chains have one likeness, and are in force for all the rows. No rows of a track
    are to be merged, or disagree.
    """
    # The tracks' own times would be taken for repeats.
    samples = Samples.of(readings.rows.replace(time=np.arange(len(readings))))
    samples.time = readings.rows.time
    with np.errstate(all="ignore"):
        for place, use in enumerate(chains[0]):
            tracks = TrackSteps([chain[place].step for chain in chains], readings.edges)
            inputs = dict.fromkeys(use.links)
            scope = Scope(samples, slice(0, len(readings)), use.rule_id, inputs, tracks)
            use.step.set_code(scope, use.step.apply(scope))
    return Bundle(samples.to_rows(), readings.tracks, readings.edges)
