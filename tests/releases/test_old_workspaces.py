"""Workspaces that release 0.1.0 wrote answer as they did, and their files and rules carry on."""

import pytest
from helpers import at, column, moments, table
from releases import corrections, logger_files, peers
from releases.answers import differences, last_old_commit, wrong_answers
from releases.carrying_on import grow_files, grow_pond, release_again

import upriver
from upriver.engine.meaning.channels import merged_order

WORKSPACES = [
    *((name, "workspace") for name in ("files", "corrections", "large", "live")),
    *((name, "workspace") for name in ("collectors", "copies", "git", "hazards")),
    *(("relay", name) for name in ("vessel", "shore", "subscriber")),
    ("large", "repaired"),
]


def assert_nothing_to_do(workspace):
    """In these workspaces the upgrade only adds to what is said about values, and leaves no work."""
    changed = workspace.diff_rows(last_old_commit(workspace))
    is_curve = changed["channel"] == "rating_curve"  # It has no `stages`, so it is now suspect.
    assert set(changed.filter(is_curve)["flag"]) <= {3}
    assert changed.filter(~is_curve & changed["flag"].ne_missing(changed["flag_before"])).is_empty()
    for name in ("value", "text"):
        assert changed[name].equals(changed[f"{name}_before"], check_names=False)
    assert workspace.run().commit is None


@pytest.mark.parametrize(("fixture", "name"), WORKSPACES)
def test_it_answers_as_it_did_and_has_nothing_to_do(release, fixture, name):
    old = release(fixture)
    workspace = old.open(name)
    assert wrong_answers(workspace, old.expected[name], last_old_commit(workspace)) == []
    assert_nothing_to_do(workspace)
    assert workspace.verify(rebuild=True).problems == []
    workspace.compact()
    past = [call for call in old.expected[name] if "as_of" in call["options"]]
    assert wrong_answers(workspace, past) == []


def test_blobs_are_read_from_storage(release, s3_server):
    old = release("large")
    peers.fill_bucket(s3_server.endpoint, old.folder / "storage-0-1-0")
    old.move(old.expected["s3"], s3_server.endpoint, "stored")
    workspace = old.open("stored")
    assert wrong_answers(workspace, old.expected["stored"], last_old_commit(workspace)) == []
    assert_nothing_to_do(workspace)
    assert workspace.verify(rebuild=True).problems == []


def test_files_go_on_from_where_they_were_cut(release, tmp_path):
    old = release("files")
    workspace = old.open()
    workspace.run()
    reports = grow_files(workspace, tmp_path)
    assert wrong_answers(workspace, old.expected["grown"]) == []
    assert {device: report.new_bytes for device, report in reports.items()} == {
        device: len(file.whole) - len(file.beginning)
        for device, file in logger_files.GROWING.items()
    }
    # A file that was decoded again from its start would give the same values, but count them all.
    counts = {device: report.readings for device, report in reports.items()}
    assert [*differences(old.expected["readings"], counts)] == []

    assert moments(workspace.query("toa5"))[-2:] == ["2024-11-03 06:30:00", "2024-11-03 07:10:00"]
    assert moments(workspace.query("undated"))[-1] == "2024-01-02 00:02:00"
    assert column(workspace, "toa5", "level") == [1, 2, 3, 4, 5.5, 6]
    assert column(workspace, "new_header", "b") == [10, 20, 30]
    assert column(workspace, "tob1", "level") == [0.5, 1.5, 2.5, 3.5]
    assert column(workspace, "nmea2000", "navigation.log") == [123456]
    assert column(workspace, "modbus", "pulses") == [None, 4, 5]
    assert column(workspace, "soil", "note", "text") == ["one\ntwo\nthree"]
    assert column(workspace, "vessels.urn:mrn:imo:mmsi:211000001", "name", "text") == ["PUFFIN"]
    assert workspace.verify(rebuild=True).problems == []


def test_a_file_that_the_release_read_grows_without_the_newer_questions(release, write):
    workspace = release("files").open()
    more = "".join(f"{at(minute)},-99\n" for minute in range(3, 9)).encode()
    grown = write(logger_files.GROWING["csv"].whole + more)
    workspace.ingest(grown, "csv")
    assert column(workspace, "csv", "x") == [1, 25, 3, *[-99] * 6]
    with pytest.raises(upriver.InputError, match="looks like a missing-value code"):
        workspace.ingest(grown, "another")


def test_a_file_past_the_survey_goes_on(release, write):
    workspace = release("large").open()
    [report] = workspace.ingest(write(workspace.raw(1) + b"2\n1714600001,3\n"), "long").files
    assert (report.new_bytes, report.readings) == (15, 2)
    found = column(workspace, "long", "x")
    assert (len(found), found[-2:]) == (20_002, [12, 3])


def test_files_that_were_only_stored_are_read_by_the_next_run(release):
    workspace = release("unfinished").open()
    assert (column(workspace, "first", "x"), workspace.hazard_events()) == ([1, 2, 3], [])
    workspace.run()
    assert column(workspace, "first", "x") == [1, 2, 3, 4]
    assert column(workspace, "buoy", "RECORD") == [0, 1]
    assert [event.event for event in workspace.hazard_events()] == ["quake"]


def test_questions_are_still_open_and_their_answers_work(release, write):
    workspace = release("files").open()
    waiting = {report.file: report for report in workspace.status().undecoded}
    assert waiting.keys() == logger_files.QUESTIONS.keys()
    for device, (content, answer) in logger_files.QUESTIONS.items():
        assert waiting[device].error
        workspace.ingest(write(content, device), device, **answer)
        assert column(workspace, device, "x") == [1, 2]
    assert moments(workspace.query("no_zone"))[0] == "2024-01-01 05:00:00"
    assert moments(workspace.query("two_date_orders"))[0] == "2024-02-01 00:00:00"
    assert workspace.status().undecoded == []


def test_the_command_line_says_what_settles_an_old_question(release):
    said = release("files").cli("status").out
    for option in ("--timezone", "--date-order", "--columns", "--start"):
        assert option in said


def test_a_zone_rule_reaches_a_file_that_waited_for_one(release):
    workspace = release("files").open()
    workspace.add_rules({"kind": "device", "device": "no_zone", "timezone": "UTC+01:00"})
    assert moments(workspace.query("no_zone"))[0] == "2023-12-31 23:00:00"


def test_lines_that_were_skipped_are_still_counted(release):
    skipped = {r.file: r.skipped for r in release("files").open().status().partly_decoded}
    assert [(each.count, each.positions) for each in skipped["csv"]] == [(1, [3])]
    assert [(each.count, each.positions) for each in skipped["nmea0183"]] == [(1, [3]), (1, [8])]


def test_a_new_row_is_corrected_and_the_old_ones_are_left_alone(release, tmp_path):
    old = release("corrections")
    workspace = old.open()
    # Steps that went by other names in the stored plans would have every value worked out again.
    assert grow_pond(workspace, tmp_path) <= old.expected["computed"]
    # A formula's value now says why its input is flagged, too.
    fuller = "was 'checked is flagged', is 'checked is flagged; "
    others = [it for it in wrong_answers(workspace, old.expected["grown"]) if fuller not in it]
    # And each flow of the rating curve, which has no `stages`, is suspect.
    flows = sum(value > 0 for value in column(workspace, "pond", "rating_curve"))
    doubts = ["was 2, is 3", "was None, is 'the rating curve has no range of stages'"]
    assert sorted(each.rpartition("]: ")[2] for each in others) == sorted(doubts * flows)
    assert column(workspace, "pond", "linear")[-1] == 25
    assert workspace.verify(rebuild=True).problems == []


def test_old_rules_are_known_again_and_give_the_same_rows(release):
    workspace = release("corrections").open()
    before = workspace.commit_number()
    assert workspace.add_rules(corrections.RULES).commit is None
    workspace.run("pond", decode=True)
    assert workspace.diff_rows(before).is_empty()


def test_old_commits_can_be_undone_and_an_undone_file_brought_back(release, write):
    workspace = release("corrections").open()
    [revocation] = (e for e in workspace.log() if any(r["note"] == "a slip" for r in e["rules"]))
    workspace.undo(revocation["commit"])
    assert set(column(workspace, "pond", "cut")) == {None}
    assert column(workspace, "undone", "x") == [1, 2]
    workspace.ingest(write(table({5: 6})), "undone")
    assert column(workspace, "undone", "x") == [1, 2, 6]


def test_an_imported_log_is_known_again_and_may_grow(release, write):
    workspace = release("corrections").open()
    for device, (log, entry, options) in corrections.LOGS.items():
        for text, added in ((log, 0), (log + entry, 1 if entry else 0)):
            change = workspace.import_rules(write(text, device), device, timezone="UTC", **options)
            assert (len(change.added), change.revised, change.revoked) == (added, [], []), device
    assert column(workspace, "calibrated", "rate", start=at(7), until=at(9)) == [16, 27]


def test_the_next_data_package_is_compared_with_the_old_one(release, tmp_path):
    old = release("corrections")
    workspace = old.open()
    with pytest.raises(upriver.InputError, match="uploaded"):
        workspace.archive(replace=True)
    grow_pond(workspace, tmp_path)
    changes = release_again(workspace).split("\n\n")
    # Release 0.1.0 had no qualifiers, and left out the rules of a formula's input.
    changes.remove("Columns added: judged_qualifiers.")
    [doubted] = (each for each in changes if each.startswith("rating_curve_flag: 10 values"))
    changes.remove(doubted)
    *others, decode, clock = changes
    assert '"decode", "device": "air"' in decode and '"clock", "device": "air"' in clock
    assert others == old.expected["changes"].split("\n\n")


def test_channels_with_several_sources_keep_the_order_that_the_release_gave_them():
    assert merged_order([["rudder", "position", "rudder", "wind"]]) == [
        "rudder",
        "wind",
        "position",
    ]
