"""An ingest says how many readings were added, already held, moved, changed and removed."""

import random

import pytest
from helpers import TOA5_HEADER, table, toa5_rows

from upriver import ReadingCounts
from upriver.store.rows.slices import ChunkSlices


def test_an_overlap_with_equal_values_adds_nothing(workspace, write, cli):
    workspace.ingest(write(table(range(48)), "two_days.csv"), "d")
    overlap = write(table({minute: minute for minute in range(10, 34)}), "overlap.csv")
    said = cli("ingest", overlap, "--device", "d").out
    assert "  24 readings already held\n" in said
    assert said.endswith("d: overlap.csv, 24 readings already held.\n")
    assert workspace.ingest(overlap, "d").counts == ReadingCounts(already_held=24)


def test_a_grown_file_in_another_zone_moves_what_was_stored(workspace, write):
    workspace.ingest(write(TOA5_HEADER + toa5_rows(0, 100)), "d", timezone="UTC")
    grown = write(TOA5_HEADER + toa5_rows(0, 110))
    same = workspace.ingest(grown, "d", dry_run=True)
    assert same.counts == ReadingCounts(added=30, already_held=300)
    result = workspace.ingest(grown, "d", timezone="UTC+01:00")
    assert result.counts == ReadingCounts(added=30, moved=300)
    assert result.summary == "d: data.csv, 30 readings added, 300 moved"
    older = workspace.ingest(write(TOA5_HEADER + toa5_rows(0, 100)), "d")
    assert older.counts == ReadingCounts(already_held=300)


@pytest.mark.parametrize("ending", ["\n", ""], ids=["whole line", "unterminated"])
def test_a_grown_files_stored_readings_are_counted_among_other_files(workspace, write, ending):
    def ingest(rows, name="data.csv"):
        text = table({minute: minute for minute in rows}).rstrip() + ending
        counts = workspace.ingest(write(text, name), "d").counts
        workspace.compact()
        return counts

    ingest(range(0, 40, 2))
    assert ingest(range(0, 60, 2)) == ReadingCounts(added=10, already_held=20)
    assert ingest(range(51, 63), "card.csv") == ReadingCounts(added=8, already_held=4)
    assert ingest(range(0, 70, 2)) == ReadingCounts(added=3, already_held=32)
    assert ingest(range(0, 70, 2)) == ReadingCounts(already_held=35)
    # An older copy's unterminated line was completed by a later part, which it lacks.
    assert ingest(range(0, 60, 2)) == ReadingCounts(already_held=30 if ending else 29)


def test_counting_a_file_that_is_held_reads_no_chunk(workspace, write, monkeypatch):
    workspace.ingest(file := write(table(range(48))), "d")
    workspace.compact()
    monkeypatch.setattr(ChunkSlices, "history", None)
    assert workspace.ingest(file, "d").counts == ReadingCounts(already_held=48)


def test_other_options_change_or_remove_readings(workspace, write):
    file = write("time,a,b\n2024-01-01T00:00Z,0,5\n2024-01-01T01:00Z,2,6\n")
    workspace.ingest(file, "d")
    result = workspace.ingest(file, "d", multipliers={"a": 10}, ignore_column="b")
    assert result.counts == ReadingCounts(already_held=1, changed=1, removed=2)


def test_a_later_point_of_line_protocol_changes_the_earlier(workspace, write):
    workspace.ingest(write("m x=1 1700000000000000000\n", "a.lp"), "d")
    later = write("m x=2 1700000000000000000\nm x=3 1700000060000000000\n", "b.lp")
    assert workspace.ingest(later, "d").counts == ReadingCounts(added=1, changed=1)


def test_a_zone_that_a_hobo_file_overrules_changes_nothing(workspace, data):
    file = data / "loggers/hobo/u23_hoboware.csv"
    total = workspace.ingest(file, "d").counts.added
    ignored = workspace.ingest(file, "d", timezone="UTC+03:00")
    assert ignored.counts == ReadingCounts(already_held=total) and ignored.files[0].states_zone
    assert "states its own zone" in ignored.warnings[0]
    assert workspace.ingest(file, "d", force_timezone="UTC+03:00").counts == ReadingCounts(
        moved=total
    )


@pytest.mark.parametrize("seed", range(4))
def test_batches_are_counted_as_a_set_of_readings_would_be(workspace, write, seed):
    chance, held = random.Random(seed), set()
    for batch in range(4):
        files, expected = [], []
        for number in range(chance.randint(1, 3)):
            start = chance.randrange(60)
            minutes = sorted(chance.sample(range(start, start + 25), 12))
            rows = {
                minute: chance.choice([minute, minute, -minute - 1, None]) for minute in minutes
            }
            files.append(write(table(rows), f"{batch}-{number}.csv"))
            known = len(held & rows.items())
            expected.append(ReadingCounts(added=len(rows) - known, already_held=known))
            held |= rows.items()
        assert [report.counts for report in workspace.ingest(files, "d").files] == expected
        if batch == 1:
            workspace.compact()
