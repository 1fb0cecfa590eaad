"""What a transaction and a snapshot guarantee, whatever their caller leaves out."""

from contextlib import suppress

import pytest
from helpers import at, column, table

import upriver
from upriver.correct.kinds import parse_rule
from upriver.workspace import engine_of

MASK = {"kind": "mask", "device": "d", "until": at(1)}
DRIFT = {"kind": "drift", "device": "d", "from": at(0), "through": at(1), "offset": 2}
CALIBRATION = {"kind": "calibration", "device": "d", "equation": "linear", "m": 2, "b": 0}


@pytest.fixture
def engine(workspace, write):
    workspace.ingest(write(table([1, 1])), "d")
    return engine_of(workspace)


def test_a_rule_that_was_only_written_is_applied(engine, workspace):
    with engine.transaction("rules add") as transaction:
        transaction.write_rule(parse_rule(MASK).body())
        transaction.summary = "a mask"
    assert column(workspace, "d", "x") == [None, 1]


@pytest.mark.parametrize("derives", [False, True])
@pytest.mark.parametrize(("rule", "cause"), [(DRIFT, "twice"), (CALIBRATION, "overlap")])
def test_no_rule_is_committed_unvalidated(rule, cause, derives, engine, workspace):
    head = workspace.add_rules(rule).commit
    with pytest.raises(upriver.InputError, match=cause), engine.transaction("t") as transaction:
        transaction.write_rule(parse_rule(rule | {"reason": "again"}).body())
        if derives:
            transaction.derive()
        transaction.summary = "the same again"
    assert workspace.commit_number() == head


def test_a_savepoint_takes_back_only_its_own_rules(engine, workspace):
    with engine.transaction("rules add") as transaction:
        kept = transaction.write_rule(parse_rule(MASK).body())
        with suppress(KeyError), transaction.savepoint():
            transaction.write_rule(parse_rule(CALIBRATION).body())
            raise KeyError
        transaction.summary = "a mask"
    assert (transaction.change.added, column(workspace, "d", "x")) == ([kept], [None, 1])
    assert workspace.verify(rebuild=True).problems == []


def test_a_snapshot_has_the_rows_of_its_commit_however_late_it_reads_them(engine, write):
    with upriver.open(engine.path) as other:
        other.ingest(write(table({2: 1}), "b.csv"), "d")
        with engine.snapshot() as snapshot:
            other.ingest(write(table({3: 1}), "c.csv"), "d")
            [track] = snapshot.tracks("d").values()
            assert (snapshot.number, len(snapshot.rows(track, "corrected"))) == (2, 3)
