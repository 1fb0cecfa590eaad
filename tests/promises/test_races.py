"""Changes that race with live data and with each other, at seeded points.

A twin workspace does the same things one after the other, in the order of their commits.
"""

import os
import random
from contextlib import closing, suppress

import pytest
from helpers import at, column, store_of, table
from promises.test_histories import CHANNELS, observed, random_rule, typed

import upriver
from upriver.engine import catching_up, committing, levels, whole_series
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.times import MINUTE, parse_time
from upriver.store import Store, blobs, store
from upriver.store.rows import chunks, compaction, parquet
from upriver.workspace import engine_of

START = parse_time(at(0))
DOUBLE = {
    "kind": "calibration",
    "device": "d",
    "channel": "a",
    "equation": "linear",
    "m": 2,
    "b": 0,
}


class Station:
    """A workspace with a live feed, on connections of its own."""

    def __init__(self, path):
        self.path, self.workspace = path, upriver.init(path)
        self._live = upriver.open(path)
        self._run = LiveRun(engine_of(self._live), decodes=True)
        self._source = Source("feed", "tcp://test", "lineprotocol", "d", None)

    def close(self):
        self._live.close()
        self.workspace.close()

    def tick(self, *readings):
        lines = [f"d {name}={value} {START + m * MINUTE}".encode() for name, m, value in readings]
        self._run.commit([Arrived(self._source, lines, [START] * len(lines))])
        assert self._run.fault is None
        engine_of(self._live).flush_if_due()

    def values(self, as_of=None):
        return [observed(self.workspace, name, as_of) for name in (*CHANNELS, "c")]


@pytest.fixture
def station(tmp_path):
    with closing(Station(tmp_path / "station")) as opened:
        yield opened


@pytest.fixture
def twin(tmp_path):
    with closing(Station(tmp_path / "twin")) as opened:
        yield opened


def outcome(step, station):
    """Returns what a step says that it did, in terms that hold in either workspace."""
    try:
        change = step(station)
    except upriver.InputError:
        return "refused"
    effects = getattr(change, "effects", ())
    # The largest change may have been in a row that live data has since replaced.
    return sorted(repr(vars(e) | {"largest_change": 0, "largest_change_at": 0}) for e in effects)


class Steps:
    """Makes random steps, each a function of a station."""

    def __init__(self, chance, folder, twin):
        self.chance, self.folder, self.twin, self.files = chance, folder, twin, 0

    def tick(self):
        chance, start = self.chance, self.chance.randrange(0, 45, 2)
        readings = [
            (name, minute, chance.choice([minute % 9] * 6 + [4, 9.5, -999, -998]))
            for minute in range(start, start + chance.choice([1, 1, 12]), 2)
            for name in chance.choice(["a", "ab", "ab"])
        ]
        return lambda station: station.tick(*readings)

    def file(self):
        # Odd minutes, since the record that was numbered first is the earlier in a dispute.
        self.files += 1
        start, path = self.chance.randrange(1, 45, 2), self.folder / f"{self.files}.csv"
        rows = "".join(f"{at(m)[:-1]},{m % 7},{m % 5}\n" for m in range(start, start + 24, 2))
        path.write_text(f"File {self.files}\ntime,a,b\n{rows}")
        return lambda station: station.workspace.ingest(path, "d", timezone="UTC") and None

    def rule(self):
        rule = typed(random_rule(self.chance, []))
        return lambda station: station.workspace.add_rules(rule, stack=True)

    def reading_rule(self):
        """Makes a rule under which the live stream is decoded again."""
        start = self.chance.randrange(40)
        span = {"device": "d", "from": at(start), "until": at(start + 15)}
        rule = self.chance.choice(
            [
                {"kind": "channel", "channel": "b", "rename": "c"},
                {"kind": "clock", "offset": "2m", "from": at(0)[:-1], "until": at(99)[:-1]},
            ]
        )
        return lambda station: station.workspace.add_rules(span | rule, stack=True) and None

    def revocation(self):
        def ids(station):
            rules = station.workspace.rules()
            return [rule["id"] for rule in rules.to_dicts() if rule["kind"] != "decode"]

        if not (count := len(ids(self.twin))):
            return self.rule()
        place = self.chance.randrange(count)
        return lambda station: station.workspace.revoke(ids(station)[place])

    def run(self):
        return lambda station: station.workspace.run(decode=True) and None

    def compaction(self):
        return lambda station: station.workspace.compact()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 4))))
def test_any_race_gives_what_taking_turns_gives(
    seed, station, twin, meanwhile, tmp_path, monkeypatch
):
    chance = random.Random(seed)
    steps, answers = Steps(chance, tmp_path, twin), {}
    if seed % 2:  # Tiny chunks, each in a file, which are soon flushed and merged.
        monkeypatch.setattr(levels, "WINDOW_ROWS", 7)
        monkeypatch.setattr(parquet, "ROW_GROUP", 5)
        monkeypatch.setattr(parquet, "SHARED_GROUP", 5)
        monkeypatch.setattr(chunks, "CHUNK_ROWS", 20)
        monkeypatch.setattr(store, "TAIL_COMMITS", 3)
        monkeypatch.setattr(compaction, "MERGE_WHEN", 3)
        monkeypatch.setattr(blobs, "LARGEST_INLINE", 600)

    def interfere(others):
        with upriver.open(station.path) as connection:
            own, station.workspace = station.workspace, connection
            for step in others:
                assert outcome(step, station) == outcome(step, twin)
            answers[connection.commit_number()] = twin.values()
            station.workspace = own

    first = steps.tick()
    first(station), first(twin)
    changes = [steps.rule] * 5 + [steps.file, steps.reading_rule, steps.revocation, steps.run]
    others = [steps.tick] * 12 + [steps.file, steps.file, steps.compaction, steps.rule]
    for _ in range(7):
        monkeypatch.setattr(committing, "FRESH_SECONDS", chance.choice([-1, 60]))
        for _ in range(chance.randint(1, 4)):
            some = [make() for make in chance.choices(others, k=chance.randint(1, 2))]
            meanwhile.append(lambda some=some: interfere(some))
        change = chance.choice(changes)()
        said = outcome(change, station)
        pending, meanwhile[:] = meanwhile[:], []
        assert said == outcome(change, twin)
        assert station.values() == twin.values()
        if pending:  # The live run goes on from what the change left.
            pending[0]()

    for commit, answer in answers.items():
        assert station.values(commit) == answer
    assert station.workspace.verify(rebuild=True).problems == []
    assert not [*station.path.glob("store/draft-*")]


@pytest.mark.parametrize("is_slow", [False, True])
def test_live_data_never_makes_a_change_start_over(is_slow, station, meanwhile, monkeypatch):
    monkeypatch.setattr(committing, "FRESH_SECONDS", -1 if is_slow else 60)
    monkeypatch.setattr("upriver.engine.engine.Engine.repeating", lambda _, attempt: attempt())
    station.tick(("a", 0, 1))
    minutes = iter(range(1, 99))
    rename = {"kind": "channel", "device": "d", "channel": "a", "rename": "c"}
    whole = {
        "kind": "check",
        "test": "attenuated_signal",
        "suspect_threshold": 2,
        "fail_threshold": 1,
    }
    for rule in (whole, DOUBLE, rename):
        meanwhile[:] = [lambda: station.tick(("a", next(minutes), 1))] * 9
        change = station.workspace.add_rules(rule)
        assert change.commit == station.workspace.commit_number()
        assert len(meanwhile) == (5 if is_slow else 8)
    assert column(station.workspace, "d", "c") == [2] * next(minutes)
    assert station.workspace.verify(rebuild=True).problems == []


def test_a_change_to_a_fleet_catches_up_without_the_lock_while_it_gains(
    station, meanwhile, monkeypatch
):
    monkeypatch.setattr(committing, "FRESH_SECONDS", -1)
    monkeypatch.setattr(catching_up, "FEW_TRACKS", 2)

    def tick(series):
        station.tick(*((f"x{n}", 9 - series, 1) for n in range(series)))

    tick(8)
    meanwhile += [lambda n=n: tick(n) for n in (7, 6, 5, 4, 3, 2, 1)] + [pytest.fail]
    station.workspace.add_rules(DOUBLE | {"channel": "*"})
    assert meanwhile.pop() is pytest.fail and not meanwhile
    assert column(station.workspace, "d", "x0") == [2] * 8


def test_a_draft_keeps_the_rows_whose_deletion_it_took_back(workspace):
    engine, database = engine_of(workspace), store_of(workspace).database
    engine.citations.add("archive", "old", 0)
    with engine.transaction("run") as transaction:
        database.run("UPDATE citations SET commit_id = 1")
        database.run("INSERT INTO citations VALUES ('archive', 'new', 1)")
        with suppress(KeyError), transaction.savepoint():
            database.run("DELETE FROM citations")
            raise KeyError
        transaction.summary = "two citations"
    assert engine.citations.all() == [("archive", "new", 1), ("archive", "old", 1)]


def test_messages_that_a_service_decodes_meanwhile_are_left_to_it(station, meanwhile, write):
    def store_a_message():
        line = f"d a=1 {START + next(minutes) * MINUTE}".encode()
        LiveRun(engine_of(other), decodes=False).commit([Arrived(source, [line], [START])])

    def decode_and_store_another():
        station._run.commit([])
        store_a_message()

    minutes, source = iter(range(99)), Source("apart", "tcp://test", "lineprotocol", "d", None)
    with upriver.open(station.path) as other:
        store_a_message()
        decode_and_store_another()
        meanwhile += [decode_and_store_another] * 9
        station.workspace.ingest(write(table([1])), "e")
    assert len(meanwhile) == 7  # It started over once.
    meanwhile.clear()
    station.workspace.run()
    assert column(station.workspace, "d", "a") == [1] * 4
    assert station.workspace.verify(rebuild=True).problems == []


def test_what_was_previewed_is_what_happens_while_data_arrives(station, meanwhile):
    workspace = station.workspace
    station.tick(("a", 0, 1), ("a", 1, 1))
    closed = {"kind": "formula", "channel": "a", "expression": "2 * value", "until": at(5)}
    preview = workspace.add_rules(closed, dry_run=True)

    meanwhile.append(lambda: station.tick(("a", 2, 1)))  # It would be a third row changed.
    with (
        pytest.raises(upriver.InputError, match="new preview"),
        workspace.as_previewed(preview.preview),
    ):
        workspace.add_rules(closed)
    assert column(workspace, "d", "a") == [1, 1, 1]

    preview = workspace.add_rules(closed, dry_run=True)
    meanwhile.append(lambda: station.tick(("a", 9, 1)))
    with workspace.as_previewed(preview.preview):
        assert workspace.add_rules(closed).effects == preview.effects
    assert column(workspace, "d", "a") == [2, 2, 2, 1]

    # A rule that reaches new readings is saved with them, and the result counts them.
    for rule in (DOUBLE | {"until": at(5)}, {"kind": "flag", "flag": 3, "from": at(0)}):
        preview = workspace.add_rules(rule, dry_run=True)
        rows = len(column(workspace, "d", "a"))
        meanwhile.append(lambda minute=10 + rows: station.tick(("a", minute, 1)))
        with workspace.as_previewed(preview.preview):
            change = workspace.add_rules(rule)
        assert change.effects == workspace.diff(change.commit - 1).effects


def test_a_change_is_validated_against_the_one_that_overtook_it(station, meanwhile):
    station.tick(("a", 0, 1))
    with upriver.open(station.path) as other:
        meanwhile.append(lambda: other.add_rules(DOUBLE | {"m": 3}))
        with pytest.raises(upriver.InputError, match="overlap"):
            station.workspace.add_rules(iter([DOUBLE]))
    assert column(station.workspace, "d", "a") == [3]


def test_a_file_that_two_store_at_once_is_stored_once(workspace, meanwhile, write):
    path = write(table([1, 2]))
    with upriver.open(workspace.path) as other:
        meanwhile.append(lambda: other.ingest(path, "d"))
        assert workspace.ingest(path, "d").commit is None
    assert len(workspace.log()) == 1


def test_an_erasure_takes_in_what_was_added_to_its_file_meanwhile(workspace, meanwhile, write):
    workspace.ingest(write(table([1]), "a.csv"), "d")
    with upriver.open(workspace.path) as other:
        meanwhile.append(lambda: other.ingest(write(table([1, 2]), "a.csv"), "d"))
        assert len(workspace.erase("a.csv", reason="not ours").records) == 2
    assert workspace.series().is_empty() and workspace.verify(rebuild=True).problems == []


def test_a_block_that_cannot_be_repeated_is_refused_whole(workspace, meanwhile, write):
    workspace.ingest(write(table([1, 2])), "d")
    with upriver.open(workspace.path) as other:
        meanwhile.append(lambda: other.add_rules({"kind": "mask", "until": at(1)}))
        with (
            pytest.raises(upriver.StoreError, match="try again"),
            engine_of(workspace).transaction("rules add") as transaction,
        ):
            transaction.write_rule({"kind": "mask"})
            transaction.summary = "a mask"
    assert column(workspace, "d", "x") == [None, 2]


def test_a_change_that_keeps_being_overtaken_gets_the_lock_in_the_end(workspace, meanwhile):
    with upriver.open(workspace.path) as other:
        meanwhile += [
            lambda n=n: other.add_rules({"kind": "mask", "device": f"e{n}"}) for n in range(9)
        ]
        assert workspace.add_rules(DOUBLE).commit == 6
    assert len(meanwhile) == 4


def test_a_preview_needs_no_write_lock(workspace, write):
    workspace.ingest(write(table([1, 2], "a")), "d")
    with closing(Store(workspace.path / "store")) as other, other.database.writing():
        assert workspace.add_rules(DOUBLE, dry_run=True).effects[0].values_changed == 2
        assert workspace.undo(1, dry_run=True).effects[0].rows_removed == 2
        assert workspace.ingest(write(table([3]), "e.csv"), "e", dry_run=True).files[0].readings
    assert len(workspace.log()) == 1


def test_a_merge_keeps_what_is_withdrawn_while_it_works(station, monkeypatch):
    station.workspace.add_rules(DOUBLE)
    for minute in range(3):
        station.tick(("a", minute, 1))
        store_of(station.workspace).flush()
    merge, late = compaction.merge, [("a", 1, 4)]

    def merge_and_interfere(*given):
        merge(*given)
        if "corrected" in given and late:
            station.tick(late.pop())

    monkeypatch.setattr(compaction, "merge", merge_and_interfere)
    station.workspace.compact()
    assert not late and column(station.workspace, "d", "a") == [2, 8, 2]
    assert station.workspace.verify(rebuild=True).problems == []


def test_ticks_under_a_check_of_the_whole_series_do_not_spoil_a_change(
    station, meanwhile, monkeypatch
):
    monkeypatch.setattr(whole_series, "UNTALLIED_ROWS", 2)
    check = {"test": "attenuated_signal", "suspect_threshold": 3, "fail_threshold": 1}
    station.workspace.add_rules({"kind": "check", **check})
    station.tick(*(("a", minute, 4 * (minute % 2)) for minute in range(20)))
    meanwhile += [lambda: station.tick(("a", 20, 2)), pytest.fail]
    station.workspace.add_rules(DOUBLE)
    meanwhile.clear()
    station.tick(("a", 21, 2))
    assert set(column(station.workspace, "d", "a", "flag")) == {1}
    assert station.workspace.verify(rebuild=True).problems == []
