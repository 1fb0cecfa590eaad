"""Random histories of deliveries and rules, held against the brute-force model."""

import os
import random

import polars as pl
import pytest
from helpers import START, at
from promises.model import ORDER, Model

import upriver
from upriver.engine import levels
from upriver.store import store
from upriver.store.rows import chunks, parquet

pytestmark = pytest.mark.slow

CHANNELS = ("a", "b", "sum")
DURATIONS = ("gap", "duration", "interval", "test_period", "glitch", "max_gap")


def random_rule(chance, records):
    start = chance.randrange(40)
    span = {"from": start, chance.choice(["until", "through"]): start + chance.randint(1, 15)}
    maybe_span = chance.choice([span, {}, {"from": start}])
    check = {"kind": "check", **maybe_span, **chance.choice([{}, {}, {"on": "sensor"}])}
    rule = chance.choice(
        [
            {"kind": "mask", **span},
            {"kind": "mask", "where": "b > 5", **maybe_span},
            {"kind": "mask", **({"record": chance.choice(records)} if records else span)},
            {"kind": "warmup", "gap": chance.randint(2, 6), "duration": 3, **maybe_span},
            {"kind": "counter", "max_per_hour": 60, "glitch": chance.choice([0, 2]), **maybe_span}
            | {"max_gap": chance.choice([2, 5])},
            {"kind": "low_cutoff", "cutoff": 2.5, "hold": chance.random() < 0.5, **maybe_span},
            {"kind": "drift", "offset": chance.choice([-3.0, 1.5]), **span},
            {"kind": "drift", "start_offset": 0.5, "offset": -1.0, "code": "fouled", **span},
            {"kind": "offset", "offset": 0.25, **maybe_span},
            {"kind": "qualifier", "code": chance.choice(["ICE", "estimated"]), **span},
            {"kind": "calibration", "equation": "linear", "m": 1.1, "b": 0.12, **span},
            {"kind": "calibration", "equation": "linear", "m": 0.9, "b": 1.0, "from": start},
            {"kind": "calibration", "equation": "linear", "m": 2, "b": 0, "unit": "m", **span},
            {"kind": "edit", "at": start, "value": 7.25, "device": "d"},
            {"kind": "flag", "flag": (n := chance.choice([1, 3, 4])), "overrule": n != 3, **span},
            {"kind": "order", "steps": chance.sample(ORDER, chance.randint(2, 10)), **maybe_span},
            {"kind": "formula", "expression": "value * 2", **span},
            {"kind": "formula", "expression": "a + b", "channel": "sum", **maybe_span}
            | {"tolerance": chance.choice([0, 2])},
            check | {"test": "gross_range", "fail_span": [1, 8]},
            check | {"test": "spike", "suspect_threshold": 1.01, "fail_threshold": 4.01},
            check | {"test": "rate_of_change", "threshold": 0.0301},
            check
            | {"test": "flat_line", "suspect_threshold": 2, "fail_threshold": 5, "tolerance": 1.51}
            | chance.choice([{}, {"interval": 1}]),
            check
            | {"test": "attenuated_signal", "suspect_threshold": 2.013, "fail_threshold": 0.713}
            | {"test_period": 7, "min_obs": 2},
        ]
    )
    is_formula = rule["kind"] == "formula"
    channel = chance.choice(["a", "a", "b"] if is_formula else ["a", "a", "b", "sum"])
    return {"channel": channel, **chance.choice([{"device": "d"}, {"device": "d"}, {}]), **rule}


def typed(rule):
    keys = dict(rule)
    lengths = [*DURATIONS, *(["tolerance"] if rule["kind"] == "formula" else [])]
    lengths += ["suspect_threshold", "fail_threshold"] if rule.get("test") == "flat_line" else []
    keys |= {key: at(rule[key]) for key in ("from", "until", "through", "at") if key in rule}
    return keys | {key: f"{rule[key]}m" for key in lengths if key in rule}


def observed(workspace, channel, as_of=None, device="d"):
    try:
        frame = workspace.query(device, channel, as_of=as_of, flags="site")
    except upriver.NotFoundError:
        return []
    qualifiers = pl.col("qualifiers" if "qualifiers" in frame else "code").replace("0", None)
    rows = frame.select("time", "value", "flag", qualifiers.fill_null("")).rows()
    return [((time.replace(tzinfo=None) - START).seconds // 60, *rest) for time, *rest in rows]


class History:
    def __init__(self, workspace, folder, chance):
        self.workspace, self.folder, self.chance = workspace, folder, chance
        self.files, self.readings, self.rules, self.excluded = {}, [], {}, set()
        self.reader = upriver.open(workspace.path)  # It has only what was stored to go by.
        self.lines, self.ingests, self.answers = {}, {}, {}
        self.cells = chance.choice([None, None, [-999, -999, -998, -1000, -980, -700, 4, None]])

    def deliver(self):
        """Starts a file, or adds to one: often a single row, sometimes late or disputed."""
        chance = self.chance
        name = chance.choice([*self.files, len(self.files)])
        if any(self.lines[record][0] == name for record in self.excluded):
            name = len(self.files)
        start = chance.randrange(45)
        minutes = [m for m in range(start, start + chance.choice([1, 1, 4, 20])) if m % 11 < 8]
        rows = [
            (
                m,
                *(
                    chance.choice(self.cells or [m % 9] * 6 + [4, 4, 9.5, None, -9999])
                    for _ in "ab"
                ),
            )
            for m in minutes or [start]
        ]
        text = "".join(f"{at(m)},{a},{b}\n".replace("None", "NAN") for m, a, b in rows)
        self.files[name] = self.files.get(name, f"File {name}\ntime,a,b\n") + text
        (path := self.folder / f"{name}.csv").write_text(self.files[name])
        result = self.workspace.ingest(path, "d", accept=["shared_times", "outlying_constant"])
        record = self.ingests[result.commit] = result.files[0].record
        self.lines[record] = (name, text)
        self.readings += [
            (c, m, v, record) for m, *vs in rows for c, v in zip("ab", vs, strict=True)
        ]

    def add_rule(self):
        rule = random_rule(self.chance, list(self.lines))
        try:
            change = self.workspace.add_rules(typed(rule), stack=True)
        except upriver.InputError as error:
            assert "overlap" in str(error)
        else:
            self.rules |= dict.fromkeys(change.added, rule)

    def revoke(self):
        if self.rules:
            self.workspace.revoke(rule := self.chance.choice(list(self.rules)))
            del self.rules[rule]

    def undo_an_ingest(self):
        if self.ingests:
            self.workspace.undo(commit := self.chance.choice(list(self.ingests)))
            self.excluded.add(self.ingests.pop(commit))

    def compact(self):
        self.workspace.compact()

    def run_again(self):
        change = (
            self.workspace.run("d", start=at(self.chance.randrange(40))) if self.lines else None
        )
        assert not (change and change.effects)

    def check(self):
        readings = [reading for reading in self.readings if reading[3] not in self.excluded]
        model = Model(readings, list(self.rules.values()))
        head = len(self.workspace.log())
        for channel in CHANNELS:
            found = self.answers[head, channel] = observed(self.reader, channel)
            assert found == [pytest.approx(row) for row in model.values(channel)], self.rules

    def check_traces(self):
        for channel in CHANNELS:
            rows = observed(self.workspace, channel)
            for minute, *_ in self.chance.sample(rows, min(len(rows), 3)):
                [trace] = self.workspace.trace("d", channel, at(minute))
                assert trace.reproduced
                assert [(minute, s.value, s.flag, s.qualifiers or "") for s in trace.values] == [
                    row for row in rows if row[0] == minute
                ]
                sent = [r[3] for r in self.readings if r[:2] == (channel, minute)]
                assert [d.record for d in trace.deliveries] == [
                    record for record in sent if record not in self.excluded
                ]
                for delivery in trace.deliveries:
                    assert delivery.raw.startswith(at(minute))
                    assert delivery.raw.encode() in self.workspace.raw(delivery.record)
                for earlier, later in zip(trace.steps, trace.steps[1:], strict=False):
                    assert earlier.after == later.before
                if trace.steps:
                    assert [s.value for s in trace.steps[-1].after] == [
                        s.value for s in trace.values
                    ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 24))))
def test_any_history_gives_the_values_of_one_run_and_keeps_its_past(
    seed, workspace, tmp_path, monkeypatch
):
    chance = random.Random(seed)
    if seed % 2:  # Tiny windows and pieces, so that every boundary between them is crossed.
        monkeypatch.setattr(levels, "WINDOW_ROWS", 7)
        monkeypatch.setattr(parquet, "ROW_GROUP", 5)
        monkeypatch.setattr(parquet, "SHARED_GROUP", 5)
        monkeypatch.setattr(chunks, "CHUNK_ROWS", 40)
        monkeypatch.setattr(store, "TAIL_COMMITS", 3)
    history = History(workspace, tmp_path, chance)
    moves = [history.deliver] * 6 + [history.add_rule] * 8
    moves += [history.revoke, history.undo_an_ingest, history.compact, history.run_again]
    for _ in range(28):
        chance.choice(moves)()
        history.check()

    history.check_traces()
    for _ in ("as it stands", "compacted"):
        with upriver.open(workspace.path) as fresh:
            for (commit, channel), answer in history.answers.items():
                assert observed(fresh, channel, as_of=commit) == answer
        workspace.compact()
    history.reader.close()
    assert workspace.verify(rebuild=True).problems == []
