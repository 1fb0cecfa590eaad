"""Cuts the power in a recorded scenario, and judges what is left."""

import logging
import os
import re
import tempfile
import time
import traceback
from bisect import bisect_left
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import dataclass, field
from itertools import count, cycle
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest import mock

from power.disk import (
    ALL_LOST,
    FATES,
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
        self.scenario, self.site = scenario, site
        self._take(disk)
        with self._booted(disk.left(0)):
            self.uncut = [scenario.observe(site)]
        for step, place in zip(scenario.steps, self._ends, strict=True):
            with self._booted(disk.left(place)):
                self.uncut.append(scenario.observe(site))
                if step.promise:
                    step.promise(site)
            changed = _differences(*self.uncut[-2:])
            assert bool(changed) == step.is_seen, f"{step.name} changed {changed or 'nothing'}"

    def _take(self, disk):
        self.disk, self._ends, syncs = disk, disk.places(Acknowledged), disk.places(Sync)
        # Before and after each sync, and after each acknowledgement.
        self.points = sorted({*syncs, *(place + 1 for place in syncs + self._ends)})

    def without_syncs(self, pattern):
        """Returns the trial as it would be if no path that matches were ever synced."""
        other = copy(self)
        other._take(self.disk.without_syncs(re.compile(pattern).fullmatch))
        return other

    def run(self, most, seed, *, stops_at_loss=False, at_every_point=False):
        """Makes cuts until they have left `most` different states, or no new one comes.

        With `at_every_point`, it goes on until each point has had a cut too.
        """
        outcome, random, checked, repeats = Outcome(), Random(seed), set(), 0
        for cut in self._cuts(random):
            is_covered = not at_every_point or len(outcome.points) == len(self.points)
            if (len(outcome.states) >= most and is_covered) or repeats > len(FATES) * len(
                self.points
            ):
                break
            tree = self.disk.left(*cut, random)
            state = _identity(tree)
            repeats = repeats + 1 if state in outcome.states else 0
            outcome.states.add(state)
            outcome.points.add(cut.point)
            if (case := (state, self._steps_done(cut))) not in checked:
                checked.add(case)
                if loss := self.loss(cut, tree):
                    outcome.losses.append((loss, tree))
                    if stops_at_loss:
                        break
        return outcome

    def _cuts(self, random):
        """The first lose all after each step. Then each round visits every point, with a new fate."""
        yield from (Cut(place + 1, ALL_LOST) for place in self._ends)
        fates = {point: cycle(random.sample(FATES, len(FATES))) for point in self.points}
        while True:
            for point in random.sample(self.points, len(self.points)):
                yield Cut(point, next(fates[point]))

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
        return bisect_left(self._ends, cut.point)

    @contextmanager
    def _booted(self, tree):
        write_tree(tree, self.site.disk)
        name, began = os.urandom(8).hex(), time.monotonic_ns()
        new_boot = mock.patch.multiple(
            ComputerClock, boot=lambda _: name, uptime=lambda _: time.monotonic_ns() - began
        )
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
