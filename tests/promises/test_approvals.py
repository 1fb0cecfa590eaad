"""Approved values do not change until someone reopens them, in random histories and races."""

import os
import random

import pytest
from helpers import at, store_of
from promises.model import Model
from promises.test_histories import CHANNELS, History, observed, random_rule, typed
from promises.test_races import Steps, station, twin  # noqa: F401

import upriver
from upriver.engine import committing, levels
from upriver.engine.summaries import cache
from upriver.store import store
from upriver.store.rows import chunks, parquet

pytestmark = pytest.mark.slow

STATISTICS = ["mean", "trapezoid", "max", "count", "coverage"]


def random_range(chance):
    start = chance.randrange(0, 45, chance.choice([1, 5]))
    return range(start, start + chance.choice([1, 5, 10, 13, 30]))


def ends(minutes):
    return {"start": at(minutes.start), "until": at(minutes.stop)}


def names_an_approved_time(rule, approved):
    """Follows the manual: a device's own rule is refused for its first or its last instant."""
    last = [rule["until"] - 1] if "until" in rule else []
    named = [rule[key] for key in ("from", "through", "at") if key in rule] + last
    return "device" in rule and any((rule["channel"], minute) in approved for minute in named)


class Approving(History):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.approved, self.periods, self.traces, self.reopened = {}, {}, {}, None

    def model(self):
        readings = [reading for reading in self.readings if reading[3] not in self.excluded]
        return Model(readings, list(self.rules.values()), self.approved)

    def choose(self):
        present = [name for name in CHANNELS if observed(self.workspace, name)]
        channels = self.chance.sample(present, self.chance.randint(0, min(len(present), 2)))
        minutes = random_range(self.chance)
        return channels, minutes, [(c, m) for c in channels or CHANNELS for m in minutes]

    def approve(self):
        (channels, minutes, cells), model = self.choose(), self.model()
        rows = {(c, m): [row for row in model.values(c) if row[0] == m] for c, m in cells}
        if not any(rows.values()):
            return
        change = self.workspace.approve("d", *channels, **ends(minutes), reason="checked")
        assert not (change.effects or change.held)
        assert sum(each.rows for each in change.series) == sum(
            len(found) for cell, found in rows.items() if cell not in self.approved
        )
        self.approved = rows | self.approved
        self.reopened = None if change.commit else self.reopened

    def reopen(self):
        channels, minutes, cells = self.choose()
        if not self.approved.keys() & cells:
            return
        options = {**ends(minutes), "reason": "a late file"}
        preview = self.workspace.reopen("d", *channels, **options, dry_run=True)
        with self.workspace.as_previewed(preview.preview):
            change = self.workspace.reopen("d", *channels, **options)
        assert change.effects == self.workspace.diff(change.commit - 1).effects
        self.reopened = change.commit, self.approved
        self.approved = {cell: rows for cell, rows in self.approved.items() if cell not in cells}

    def undo_reopening(self):
        if self.reopened:
            (commit, self.approved), self.reopened = self.reopened, None
            self.workspace.undo(commit)

    def add_rule(self):
        rule = random_rule(self.chance, list(self.lines))
        rule.pop("unit", None)  # The model knows no units.
        try:
            change = self.workspace.add_rules(typed(rule), stack=True)
        except upriver.InputError as error:
            if error.details.code == "approved":
                assert names_an_approved_time(rule, self.approved)
            else:
                assert "overlap" in str(error)
        else:
            assert not (change.added and names_an_approved_time(rule, self.approved))
            if change.commit:
                assert change.effects == self.workspace.diff(change.commit - 1).effects
            self.rules |= dict.fromkeys(change.added, rule)

    def prune(self):
        if self.lines:
            self.workspace.prune(self.workspace.commit_number())
            self.answers.clear()

    def check(self):
        model, head = self.model(), self.workspace.commit_number()
        for channel in CHANNELS:
            found = self.answers[head, channel] = observed(self.reader, channel)
            assert found == [pytest.approx(row) for row in model.values(channel)], self.rules
            self.check_held(model, channel)
            if any(row for row in found if (channel, row[0]) in self.approved):
                self.check_unchanged(channel, found)
        self.traces = {cell: it for cell, it in self.traces.items() if cell in self.approved}
        self.periods = {key: it for key, it in self.periods.items() if self.is_approved(*key)}

    def is_approved(self, channel, start):
        return all((channel, minute) in self.approved for minute in range(start, start + 5))

    def check_held(self, model, channel):
        """Every time at which the model differs is in a held range. Reasons may add others."""
        held = [each for each in self.reader.held() if each.channel == channel]
        derived = model.derived(channel)
        for (name, minute), rows in self.approved.items():
            now = [pytest.approx(row) for row in derived if row[0] == minute]
            if name == channel and rows != now:
                assert any(each.start <= at(minute) <= each.through for each in held)
        gained = sum(each.effect.rows_added - each.effect.rows_removed for each in held)
        would_be = sum((channel, row[0]) in self.approved for row in derived)
        assert gained == would_be - len(model.kept(channel))

    def check_unchanged(self, channel, found):
        """Aggregates and traces stay as they were first seen."""
        approved = [row[0] for row in found if (channel, row[0]) in self.approved]
        frame = self.reader.query("d", channel, approved=True)
        assert [time.hour * 60 + time.minute for time in frame["time"]] == approved
        assert set(frame["approval"]) == {"approved"}

        frame = self.reader.query("d", channel, every="5m", agg=STATISTICS)
        store_of(self.reader).summaries.clear()
        assert self.reader.query("d", channel, every="5m", agg=STATISTICS).equals(frame)
        for time, status, *row in frame.select("time", "approval", *STATISTICS, "flag").rows():
            key = channel, time.hour * 60 + time.minute
            assert (status == "approved") == self.is_approved(*key)
            if status == "approved":
                assert self.periods.setdefault(key, row) == row

        [trace] = self.reader.trace("d", channel, at(approved[0]))
        assert trace.reproduced and trace.approval
        assert self.traces.setdefault((channel, approved[0]), trace) == trace


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 4))))
def test_any_history_leaves_approved_values_alone(seed, workspace, tmp_path, monkeypatch):
    chance = random.Random(seed)
    if seed % 2:  # Tiny windows and pieces, and summaries of even a few rows.
        monkeypatch.setattr(levels, "WINDOW_ROWS", 7)
        monkeypatch.setattr(parquet, "ROW_GROUP", 5)
        monkeypatch.setattr(chunks, "CHUNK_ROWS", 40)
        monkeypatch.setattr(store, "TAIL_COMMITS", 3)
        monkeypatch.setattr(cache, "FEWEST_ROWS", 2)
        monkeypatch.setattr(cache, "_ROWS_AN_ENTRY", 1)
    history = Approving(workspace, tmp_path, chance)
    history.deliver(), history.deliver()
    moves = [history.deliver] * 5 + [history.add_rule] * 8 + [history.approve] * 4
    moves += [history.reopen, history.reopen, history.undo_reopening, history.revoke]
    moves += [history.undo_an_ingest, history.compact, history.run_again, history.prune]
    for _ in range(28):
        chance.choice(moves)()
        history.check()

    workspace.compact()
    for (commit, channel), answer in history.answers.items():
        assert observed(history.reader, channel, as_of=commit) == answer
    history.reader.close()
    assert workspace.verify(rebuild=True).problems == []


def outcome(step, racer):
    """Returns what a step says that it did and held, in terms that hold in either workspace."""
    try:
        change = step(racer)
    except (upriver.InputError, upriver.NotFoundError):
        return "refused"
    held = [(each.channel, each.start, each.rows) for each in getattr(change, "held", ())]
    return sorted(held), getattr(change, "series", None)


def held_on(racer):
    return sorted((each.channel, each.start, each.rows) for each in racer.workspace.held())


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 3))))
def test_approvals_that_race_give_what_taking_turns_gives(
    seed, station, twin, meanwhile, tmp_path, monkeypatch  # noqa: F811
):  # fmt: skip
    chance = random.Random(seed)
    steps = Steps(chance, tmp_path, twin)

    def review(verb):
        channels, minutes = chance.choice([(), ("a",)]), random_range(chance)
        options = {**ends(minutes), "reason": "reviewed"}
        return lambda racer: getattr(racer.workspace, verb)("d", *channels, **options)

    def interfere(others):
        with upriver.open(station.path) as connection:
            own, station.workspace = station.workspace, connection
            for step in others:
                assert outcome(step, station) == outcome(step, twin)
            station.workspace = own

    for racer in (station, twin):
        racer.tick(*((name, minute, minute % 9) for minute in range(0, 44, 2) for name in "ab"))
        racer.workspace.add_rules({"kind": "formula", "channel": "sum", "expression": "a + b"})
    approval, reopening = (lambda: review("approve")), (lambda: review("reopen"))
    changes = [approval, approval, reopening, reopening, steps.rule, steps.file, steps.run]
    others = [steps.tick] * 6 + [steps.file, steps.compaction, approval, reopening]
    for change in [approval, *chance.choices(changes, k=6)]:
        monkeypatch.setattr(committing, "FRESH_SECONDS", chance.choice([-1, 60]))
        for _ in range(chance.randint(1, 3)):
            meanwhile.append(lambda some=chance.choice(others)(): interfere([some]))  # noqa: B008
        said = outcome(step := change(), station)
        meanwhile.clear()
        assert said == outcome(step, twin)
        assert station.values() == twin.values() and held_on(station) == held_on(twin)
    assert station.workspace.verify(rebuild=True).problems == []
