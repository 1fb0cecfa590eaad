"""Cuts the power in a recorded scenario, and judges what is left."""

import logging
import os
import tempfile
import traceback
from bisect import bisect_left
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest import mock

from power.disk import (
    ALL_LOST,
    FIXED_FATES,
    RANDOM_FATES,
    Acknowledged,
    Fate,
    Sync,
    checksums,
    write_tree,
)
from power.recording import Recorder
from power.site import Site

from upriver.model.computer_clock import ComputerClock

_MEMORY = "/dev/shm"  # where a sync costs nothing
_BARREN_ROUNDS = len(FIXED_FATES + RANDOM_FATES)


class Cut(NamedTuple):
    point: int  # how many events came before it
    fate: Fate


@dataclass
class Outcome:
    """What the cuts of one scenario showed."""

    states: set = field(default_factory=set)
    points: set = field(default_factory=set)
    losses: list = field(default_factory=list)  # each with the tree that its cut left


@contextmanager
def trials():
    """Gives a function that makes the `Trial` of a scenario."""
    with (
        tempfile.TemporaryDirectory(dir=_MEMORY if os.access(_MEMORY, os.W_OK) else None) as sites,
        tempfile.TemporaryDirectory() as records,
        closing(Recorder(Path(records, "calls"))) as recorder,
    ):
        numbers = count()

        def trial(scenario, disabled=()):
            site = Site(Path(sites).resolve() / str(next(numbers)))
            for folder in (site.disk, site.outside):
                folder.mkdir(parents=True)
            with scenario.patched(), closing(site):
                scenario.prepare(site)
            return Trial(scenario, site, recorder.record(scenario, site, disabled))

        yield trial


class Trial:
    """A recorded scenario, and what it gave after each step when nothing was cut."""

    def __init__(self, scenario, site, disk):
        self.scenario, self.site, self.disk = scenario, site, disk
        with self._booted(disk.left(0)):
            self.uncut = [scenario.observe(site)]
        for step, place in zip(scenario.steps, disk.places(Acknowledged), strict=True):
            with self._booted(disk.left(place)):
                self.uncut.append(scenario.observe(site))
                if step.promise:
                    step.promise(site)
            changed = _differences(*self.uncut[-2:])
            assert bool(changed) == step.is_seen, f"{step.name} changed {changed or 'nothing'}"

    def points(self):
        """Lists the points before and after each sync, and after each acknowledgement."""
        syncs, ends = self.disk.places(Sync), self.disk.places(Acknowledged)
        return sorted({*syncs, *(place + 1 for place in syncs + ends)})

    def after_each_step(self, fates=(ALL_LOST,)):
        return [Cut(place + 1, fate) for fate in fates for place in self.disk.places(Acknowledged)]

    def run(self, most, seed):
        """Makes cuts that leave `most` different states, or as many as can be found.

        The first lose all after each step. Then each round visits every point, with another fate.
        """
        outcome, random, checked = Outcome(), Random(seed), set()
        points, fates = self.points(), FIXED_FATES + RANDOM_FATES
        turns = {point: random.sample(fates, len(fates)) for point in points}
        cuts, barren = self.after_each_step(), 0
        for turn in count():
            before = len(outcome.states)
            for cut in cuts:
                if len(outcome.states) >= most:
                    return outcome
                tree = self.disk.left(*cut, random)
                state = _identity(tree)
                outcome.states.add(state)
                outcome.points.add(cut.point)
                if (case := (state, self._steps_done(cut))) not in checked:
                    checked.add(case)
                    if loss := self.loss(cut, tree):
                        outcome.losses.append((loss, tree))
            barren = 0 if len(outcome.states) > before else barren + 1
            if barren == _BARREN_ROUNDS:
                return outcome
            random.shuffle(points)
            cuts = [Cut(point, turns[point][turn % len(fates)]) for point in points]

    def loss(self, cut, tree):
        """Says what is wrong with the tree that a cut left, if anything is."""
        done = self._steps_done(cut)
        try:
            with self._booted(tree):
                self._judge(done)
        except Exception:
            last = self.disk.events[cut.point - 1]
            return (
                f"{self.scenario.name}, {done} steps done, {cut.fate.name} after event "
                f"{cut.point} ({type(last).__name__} {last.path}):\n{traceback.format_exc(-3)}"
            )
        return None

    def _judge(self, done):
        steps, observe, site = self.scenario.steps, self.scenario.observe, self.site
        seen, before, after = observe(site), self.uncut[done], self.uncut[min(done + 1, len(steps))]
        lost = _differences(before, seen)
        wrong = {part: lost[part] for part in lost.keys() & _differences(after, seen).keys()}
        assert not wrong, f"lost or half done: {wrong}"

        if done < len(steps) and seen == after and not steps[done].may_repeat:
            done += 1
        for step in steps[done : done + 1]:
            step.do(site)
            wrong = _differences(self.uncut[done + 1], observe(site))
            assert not wrong, f"wrong after carrying on with {step.name}: {wrong}"

    def _steps_done(self, cut):
        return bisect_left(self.disk.places(Acknowledged), cut.point)

    @contextmanager
    def _booted(self, tree):
        write_tree(tree, self.site.disk)
        new_boot = mock.patch.object(ComputerClock, "boot", return_value=os.urandom(8).hex())
        logging.disable(logging.WARNING)
        try:
            with self.scenario.patched(), new_boot, closing(self.site):
                yield
        finally:
            logging.disable(logging.NOTSET)


def _identity(tree):
    """Tells states apart, but not by the scratch files that no later process reads."""
    lasting = {
        path: content
        for path, content in tree.items()
        if not (path.endswith("store/writer") or "store/draft-" in path)
    }
    return hash(frozenset(checksums(lasting).items()))


def _differences(expected, seen):
    """Describes each part that differs."""

    def described(one, other):
        if isinstance(one, dict) and isinstance(other, dict):
            return _differences(one, other)
        return f"{other!r:.200} in place of {one!r:.200}"

    return {
        part: described(expected.get(part), seen.get(part))
        for part in expected.keys() | seen.keys()
        if expected.get(part) != seen.get(part)
    }
