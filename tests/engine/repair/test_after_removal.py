"""A repair makes chunks again byte for byte, also after files were undone, erased and pruned."""

from random import Random

import pytest
from engine.repair.harming import blobs_of, harm
from helpers import at, column, store_of, table

import upriver
from upriver.model.errors import LostHistoryError

SPIKES = {"kind": "check", "test": "spike", "device": "d", "suspect_threshold": 5}


@pytest.fixture
def ingest(workspace, write):
    def ingest_values(values):
        name = f"{workspace.commit_number()}.csv"
        return workspace.ingest(write(table(values), name), "d", accept=["shared_times"])

    return ingest_values


def assert_repaired_whole(workspace, *commits):
    before = [workspace.query("d", as_of=commit).rows() for commit in commits]
    workspace.compact()
    for blob in blobs_of(workspace):
        harm(workspace, blob, Random(0))
    with upriver.open(workspace.path) as fresh:
        result = fresh.verify(repair=True)
        assert result.repairs and (result.lost, result.problems) == ([], [])
        assert [fresh.query("d", as_of=commit).rows() for commit in commits] == before


@pytest.mark.parametrize("wrong", [{1: 50}, {3: 50}], ids=["rival", "neighbour"])
@pytest.mark.parametrize("is_undone", [False, True])
def test_values_that_an_erased_file_once_changed(workspace, ingest, wrong, is_undone):
    ingest([1, 2, 3])
    kept = workspace.add_rules(SPIKES).commit
    mistake = ingest(wrong)
    if is_undone:
        workspace.undo(mistake.commit)
    workspace.erase([mistake.files[0].record], reason="another river")
    workspace.prune(workspace.commit_number(), keep=[kept])
    assert_repaired_whole(workspace, kept)


def test_a_file_whose_later_part_was_erased(workspace, ingest):
    ingest([1, 2])
    workspace.erase([ingest([1, 2, 3]).files[0].record], reason="a slip")
    assert_repaired_whole(workspace, 1)


def test_a_late_file_that_starts_earlier_and_overlaps(workspace, ingest):
    ingest({2: 2, 3: 3})
    store_of(workspace).flush()
    ingest({1: 1, 2: 2.5})
    assert_repaired_whole(workspace, 1, 2)


@pytest.mark.parametrize("since", ["undone", "parted"])
def test_an_erasure_reaches_what_was_a_neighbour_only_for_a_time(workspace, ingest, since):
    first = ingest({0: 1, 1: 2})
    workspace.add_rules(SPIKES)
    mistake = ingest({9: 50})
    assert column(workspace, "d", "x", "flag", through=at(1)) == [2, 3]
    workspace.undo(first.commit) if since == "undone" else ingest({5: 2, 6: 2})
    workspace.erase([mistake.files[0].record], reason="another river")
    with pytest.raises(LostHistoryError, match="may have come from erased data"):
        workspace.query("d", start=at(1), through=at(1), as_of=mistake.commit)


def test_values_that_were_merged_before_an_erasure_gave_them_back(workspace, ingest):
    ingest({8: 8})
    kept = workspace.add_rules(
        {"kind": "offset", "device": "d", "channel": "x", "offset": 1}
    ).commit
    mistake = ingest({6: 6, 7: 7, 8: 8.5})
    workspace.compact()
    workspace.prune(workspace.commit_number(), keep=[kept])
    workspace.compact()
    workspace.erase([mistake.files[0].record], reason="another river")
    assert_repaired_whole(workspace, kept)


def test_a_value_that_an_erased_neighbour_gave_and_a_later_one_left_alone(workspace, ingest):
    ingest({9: 9, 10: 10, 11: 11})
    workspace.add_rules(SPIKES | {"suspect_threshold": 0.1})
    mistake = ingest({2: 2, 3: 3})
    ingest({1: 1})
    workspace.erase([mistake.files[0].record], reason="another river")
    workspace.prune(workspace.commit_number(), keep=[mistake.commit])
    assert_repaired_whole(workspace, mistake.commit)


def test_a_file_that_was_undone_and_pruned_before_it_was_erased(workspace, ingest):
    ingest({9: 9, 10: 10, 11: 11})
    workspace.add_rules(SPIKES)
    mistake = ingest({12: 12})
    workspace.undo(mistake.commit)
    kept = ingest({1: 1}).commit
    workspace.prune(kept, keep=[2])
    workspace.compact()
    workspace.erase([mistake.files[0].record], reason="another river")
    assert_repaired_whole(workspace, 2, kept)


def test_values_in_conflict_whose_later_file_has_the_lower_number(workspace, ingest):
    ingest({1: 1.5, 2: 2})
    ingest({1: 1, 3: 3})
    workspace.add_rules(SPIKES)
    assert_repaired_whole(workspace, 2, 3)
