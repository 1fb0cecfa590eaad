"""Rows that an editor cannot have seen are never deleted in her name."""

import pytest
from helpers import TOA5_HEADER, at, table, toa5_rows
from lakes import BRANCH, as_csv, as_spreadsheet, offers, processed

from upriver.features.git.publish import versions
from upriver.features.git.publish.edits import origins

WAYS = ["squash by line", "squash", "rebase", "upload"]


def records(lake):
    return [int(cell) for cell in lake.column("RECORD")]


def stopped(gateway):
    edits = gateway.edits().height
    [problem] = gateway.attempt().problems
    assert gateway.edits().height == edits
    return problem


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("blank", [{}, {3: {"temp": ""}}], ids=["alone", "with a blank"])
def test_deleting_her_last_row_spares_the_rows_that_came_since(lake, how, blank):
    gateway = lake.gateway().log(24)
    gateway.sync()
    (ada := lake.clone()).edit({23: None} | blank)
    gateway.log(432).sync()
    ada.merge_request(how)
    assert [*offers(stopped(gateway)).values()] == [1, 433]
    ada.answer("Keep")
    for one in (gateway, lake.gateway("rebuilt")):
        one.sync()
        assert records(lake) == [*range(23), *range(24, 456)]
        assert lake.column("temp").count("") == len(blank)


@pytest.mark.parametrize(("how", "count"), [*zip(WAYS, [2, 3, 5, 6], strict=True), ("upload", 2)])
def test_one_answer_is_right_when_she_deleted_whole_deliveries(lake, gateway, how, count):
    for rows in (3, 2):
        gateway.log(rows).sync()
    (ada := lake.clone()).edit({3: {"temp": ""}} | dict.fromkeys(range(25 - count, 25)))
    for rows in (4, 7):
        gateway.log(rows).sync()
    ada.merge_request(how)
    [right] = [text for text, rows in offers(stopped(gateway)).items() if rows == count]
    ada.say(right)
    for one in (gateway, lake.gateway("rebuilt")):
        one.sync()
        assert records(lake) == [*range(25 - count), *range(25, 36)]
        assert lake.column("temp")[3] == ""


def test_she_may_name_any_commit_and_a_wrong_id_leaves_the_question(lake, gateway):
    for _ in range(8):
        gateway.log(1).sync()
    ada, start = lake.clone(), lake.tip()
    ada.edit(dict.fromkeys(range(20, 28)))
    gateway.log(5).sync()
    ada.merge_request("upload")
    ada.say(f"Edited {processed()} from {'0' * 10}")
    assert f"Edited {processed()} from COMMIT" in stopped(gateway)
    ada.say(f"Edited {processed()} from {start[:7]}")
    gateway.sync()
    assert records(lake) == [*range(20), *range(28, 33)]


def test_an_old_copy_without_edits_deletes_nothing(lake, gateway):
    old = lake.read(processed())
    gateway.log(9).sync()
    (ada := lake.clone()).save(old)
    ada.push()
    stopped(gateway)
    ada.answer("Keep")
    gateway.sync()
    assert records(lake) == [*range(29)] and gateway.edits().is_empty()


def edit_in_another_clone(lake, gateway):
    other = lake.clone("laptop")
    other.author = "Ada"
    other.publish({14: {"temp": "1"}})


def break_and_mend(lake, gateway):
    (bo := lake.clone("Bo")).save("<<<<<<< HEAD\n")
    bo.push()
    bo.revert("HEAD")


MEANWHILE = {
    "a mask where she blanked": lambda lake, g: g.rule("mask", channel="temp", until=at(4)),
    "the same deletion": lambda lake, g: lake.clone("Bo").publish({8: None}),
    "her own other edit": edit_in_another_clone,
    "a broken version": break_and_mend,
    "a correction": lambda lake, g: g.rule("formula", channel="level", expression="value + 1"),
}


@pytest.mark.parametrize("how", ["squash by line", "upload"])
@pytest.mark.parametrize("what", MEANWHILE)
def test_other_changes_since_her_copy_do_not_hide_its_age(lake, gateway, how, what):
    (ada := lake.clone()).edit({3: {"temp": ""}, 8: None, 19: {"level": "7"}})
    gateway.log(5).sync()
    MEANWHILE[what](lake, gateway)
    gateway.log(5).sync()
    expected = [row for row in lake.rows() if row["RECORD"] != "8"]
    expected[3]["temp"], expected[18]["level"] = "", "7"
    ada.merge_request(how)
    stopped(gateway)
    ada.answer("Keep")
    gateway.sync()
    assert lake.rows() == expected


@pytest.mark.parametrize("edit", [{4: {"temp": ""}}, {4: None}])
def test_a_squash_that_takes_new_rows_but_drops_late_ones(lake, edit):
    gateway = lake.gateway().receive(TOA5_HEADER + toa5_rows(0, 5) + toa5_rows(9, 30))
    gateway.sync()
    (ada := lake.clone()).edit(edit)
    gateway.receive(TOA5_HEADER + toa5_rows(5, 40), "download.dat").sync()
    ada.merge_request("squash by line")
    assert records(lake)[-1] == 39 and 5 not in records(lake)
    stopped(gateway)
    ada.answer("Keep")
    gateway.sync()
    assert records(lake) == [n for n in range(40) if edit.get(n, {}) is not None]


def test_a_row_that_she_typed_ahead_of_the_logger_is_not_one_that_she_saw(lake, gateway):
    ada = lake.clone()
    ada.save(as_csv([*ada.rows(), {"time": at(20), "RECORD": "20", "temp": "5", "level": "6"}]))
    gateway.log(9).sync()
    ada.merge_request("upload")
    stopped(gateway)
    ada.answer("Keep")
    gateway.sync()
    assert records(lake) == [*range(29)] and lake.column("temp")[20] == "5"


def test_a_copy_of_any_age_is_found_by_reading_few_versions(lake, gateway, monkeypatch):
    (ada := lake.clone()).edit({3: {"temp": ""}}, write=as_spreadsheet)
    for _ in range(45):
        gateway.log(1).sync()
    ada.merge_request("upload")
    monkeypatch.setattr(origins, "START_VERSIONS", 5)
    read, parse = set(), versions.read_sheet
    monkeypatch.setattr(versions, "read_sheet", lambda *given: read.add(given[0]) or parse(*given))
    ada.answer("Keep")
    gateway.sync()
    assert records(lake) == [*range(65)] and lake.column("temp")[3] == "" and len(read) < 25


def test_a_conflict_settled_with_a_still_older_copy(lake, gateway):
    old = lake.read(processed())
    gateway.log(5).sync()
    (ada := lake.clone()).edit({24: {"temp": "1"}})
    gateway.log(5).sync()
    ada.git("pull", "--no-rebase", "origin", BRANCH, check=False)
    ada.save(old, message="Settle the conflict")
    ada.push()
    stopped(gateway)
    ada.answer("Keep")
    gateway.sync()
    assert records(lake) == [*range(30)]


def test_one_answer_settles_one_question(lake, gateway):
    (bo := lake.clone("Bo")).edit({1: {"temp": "1"}})
    for rows in (5, 2):
        gateway.log(rows).sync()
    (ada := lake.clone()).publish({25: None, 26: None})
    bo.merge_request("upload")
    assert "as Ada left it" in stopped(gateway)
    ada.answer("Drop")
    assert "as Bo left it" in gateway.attempt().problems[0]
    bo.answer("Keep")
    gateway.sync()
    assert records(lake) == [*range(25)] and lake.column("temp")[1] == "1"


def test_an_upload_that_was_taken_back_uses_up_no_answer(lake, gateway):
    old = lake.read(processed())
    gateway.log(5).sync()
    (ada := lake.clone()).save(old.replace(b"10.001", b"1"))
    ada.git("revert", "--no-edit", "HEAD")
    ada.save(old.replace(b"10.002", b"2"))
    ada.push()
    ada.answer("Keep")
    gateway.sync()
    assert records(lake) == [*range(25)] and lake.column("temp")[1:3] == ["10.001", "2"]


def test_rows_that_a_revert_brings_back_still_follow_later_rules(lake, gateway):
    gateway.rule("formula", channel="level", expression="value + 1")
    gateway.sync()
    (ada := lake.clone()).edit({3: {"temp": ""}})
    gateway.log(5).sync()
    ada.merge_request("upload")
    upload = lake.tip()
    ada.answer("Keep")
    ada.revert(upload)
    gateway.rule("formula", channel="level", expression="value * 2")
    gateway.sync()
    assert gateway.edits().is_empty() and lake.column("level")[20] == "4.4"


def test_a_revert_that_was_overtaken_takes_back_only_the_added_row(lake, gateway):
    ada = lake.clone()
    commit = ada.save(lake.read(processed()) + f"{at(19)[:-3]}30Z,,1,\n".encode())
    ada.push()
    gateway.sync()
    ada.git("revert", "--no-edit", commit)
    gateway.log(5).sync()
    ada.merge_request("rebase")
    gateway.sync()
    assert records(lake) == [*range(25)] and gateway.edits().is_empty()


def test_rows_that_she_plainly_saw_are_deleted_without_a_question(lake):
    gateway = lake.gateway().receive(TOA5_HEADER + toa5_rows(0, 5) + toa5_rows(7, 12))
    gateway.sync()
    for first, stop in ((5, 7), (12, 15), (15, 20)):
        gateway.receive(TOA5_HEADER + toa5_rows(first, stop), f"{first}.dat").sync()
    ada = lake.clone()
    ada.publish(dict.fromkeys([0, 5, 6, 12, 13, 14, 18, 19]))
    ada.save(as_csv([*ada.rows(), {"time": at(50), "RECORD": "50"}]))
    ada.push()
    gateway.sync()
    ada.publish({12: None})
    gateway.sync()
    assert records(lake) == [1, 2, 3, 4, 7, 8, 9, 10, 11, 15, 16, 17]


def test_a_deletion_that_a_gateway_has_published_stands_without_an_answer(lake, gateway):
    """Release 0.1.0 did not ask here, so its histories have no answer."""
    gateway.log(2).sync()
    ada = lake.clone()
    ada.edit({20: None, 21: None})
    ada.git("commit", "--amend", "-m", f"Drop newer data from {processed()}")
    ada.push()
    gateway.log(1).sync()
    published = ada.pull().git("rev-parse", "HEAD")
    ada.git("reset", "--hard", "HEAD^")
    ada.git("commit", "--amend", "-m", "The sonde was out")
    ada.git("cherry-pick", published)
    ada.push("--force")
    (rebuilt := lake.gateway("rebuilt")).sync()
    assert records(lake) == [*range(20), 22] and rebuilt.edits()["author"].to_list() == ["Ada"]


def test_each_answer_names_a_reading_that_her_typed_row_replaces(lake):
    gateway = lake.gateway().receive(table([1, 2, 3], "t"))
    gateway.sync()
    ada = lake.clone()
    ada.save(as_csv([*ada.rows(), {"time": at(5), "t": "11.5"}, {"time": at(9), "t": "12"}]))
    gateway.receive(table([1, 2, 3, 4, 5, 10.39], "t")).sync()
    ada.merge_request("upload")
    replaced = (
        f"replacing 1 value that the edited copy did not have: t at {at(5)} from 10.39 to 11.5"
    )
    question = stopped(gateway)
    for rows in (0, 2):
        assert f"(deletes {rows} rows, adds 1 row and changes 1 value, {replaced})" in question
    ada.answer("Keep")
    assert replaced in gateway.sync()
    assert lake.column("t") == ["1", "2", "3", "4", "5", "11.5", "12"]


def test_an_answer_names_a_value_that_was_corrected_since_her_copy(lake, gateway):
    (ada := lake.clone()).edit({3: {"temp": "7"}})
    lake.clone("Bo").publish({3: {"temp": "8"}})
    gateway.log(5).sync()
    ada.merge_request("upload")
    replaced = f"did not have: temp at {at(3)} from 8 to 7"
    assert replaced in stopped(gateway).partition("If undoing")[0]
    ada.answer("Keep")
    assert replaced in gateway.sync()


def test_a_typed_row_says_so_when_it_replaces_a_reading_that_was_not_published_yet(lake, gateway):
    ada = lake.clone()
    ada.save(as_csv([*ada.rows(), {"time": at(20), "temp": "5"}]))
    ada.push()
    assert f"temp at {at(20)} from 10.02 to 5" in gateway.log(1).sync()
