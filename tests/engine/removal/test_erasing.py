"""An erasure leaves nothing of its records, and everything else."""

import io
from itertools import count

import pytest
from engine.removal.searching import places_with
from helpers import at, column, ingest_via, store_of, table
from publishing import delta, tick

import upriver
from upriver.api.ingest.delivery import Via
from upriver.engine.engine import Engine
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.store.removal import shrinking

MARKER, NUMBER = "Xq7vZp2Kw9", 7351902468
COLLECTED = Via("drop", "log.csv", "folder:///in/log.csv", is_automatic=True)


def lines(minutes, note="fine", x=1):
    return "".join(f"{at(minute)},{x},{note}\n" for minute in minutes)


def log(*parts):
    return "time,x,note\n" + "".join(parts)


def traces_left(workspace, *others):
    return [places_with(text, workspace.path, *others) for text in (MARKER, str(NUMBER))]


def assert_gone(workspace):
    assert traces_left(workspace) == [[], []]
    result = workspace.verify(rebuild=True)
    assert (result.problems, result.unfinished) == ([], [])
    workspace.status()


@pytest.fixture
def mixed(workspace, write):
    """Commit 2 stores a file that should not be there, between two that should."""
    workspace.ingest(write(log(lines(range(3))), "before.csv"), "a")
    workspace.ingest(write(log(lines(range(3, 6), MARKER, NUMBER)), "wrong.csv"), "a")
    workspace.ingest(write(log(lines(range(6, 9))), "after.csv"), "a")
    assert all(traces_left(workspace))
    return workspace


@pytest.mark.parametrize("state", ["recent", "compacted", "undone", "decoded again"])
def test_a_file_goes_from_every_commit_and_every_file(state, mixed, write):
    mixed.ingest(write(table([5]), "other.csv"), "b")
    copy = {"kind": "formula", "device": "b", "channel": "copy", "expression": "a.x"}
    mixed.revoke(*mixed.add_rules(copy | {"channel": "former"}).added)
    mixed.add_rules([copy, {"kind": "formula", "device": "a", "channel": "y", "expression": "x"}])
    if state == "undone":
        mixed.undo(2)
    if state == "decoded again":
        mixed.add_rules({"kind": "clock", "record": mixed.log()[-2]["records"][0]["record"], "offset": "1d"})  # fmt: skip
    if state != "recent":
        mixed.compact()
    mixed.status()
    head = mixed.commit_number()

    done = mixed.erase("wrong.csv", reason="not ours")
    assert_gone(mixed)
    assert [(each.number, each.name) for each in done.records] == [(2, "wrong.csv")]
    assert column(mixed, "a", "y") == column(mixed, "b", "copy") == [1] * 6
    assert [len(column(mixed, "a", "x", as_of=n)) for n in range(1, head + 1)] == [3, 3] + [6] * (head - 2)  # fmt: skip
    assert column(mixed, "b", "former", as_of=5) == [1] * 6
    assert mixed.trace("a", "y", at(7), as_of=7)[0].reproduced


def test_who_and_why_stay(mixed):
    record = mixed.commit(2)["records"][0]["record"]
    assert mixed.erase(record, reason="not ours").commit == 4
    [entry] = mixed.log(1)
    assert (entry["author"], entry["summary"]) == (
        "tester",
        "erased 1 record of wrong.csv: not ours",
    )
    for read in (lambda: mixed.raw(record), lambda: mixed.trace(2)):
        with pytest.raises(upriver.InputError, match=r"commit 4, by tester on .*: not ours"):
            read()
    with pytest.raises(upriver.InputError, match="cannot be undone"):
        mixed.undo(4)
    with pytest.raises(upriver.InputError, match="nothing to undo"):
        mixed.undo(2)
    assert mixed.erase([record, "wrong.csv"], reason="again").commit is None


def test_a_dry_run_changes_nothing_and_names_the_copies(mixed, write):
    mixed.ingest(write(log(lines(range(3, 6), MARKER, NUMBER)), "twin.csv"), "b")
    (mixed.path / "upriver.toml").write_text('[publish.lake]\ntype = "parquet"\nurl = "out"\n')
    preview = mixed.erase(2, reason="not ours", dry_run=True)
    assert [(each.channel, each.rows_removed) for each in preview.effects] == [
        ("x", 3),
        ("note", 3),
    ]
    for named in ("wrong.csv", "4 (b, ", "backups", "parquet publisher lake"):
        assert any(named in copy for copy in preview.copies)
    assert MARKER.encode() in mixed.raw(2) and mixed.commit_number() == 4
    mixed.erase(2, reason="not ours")
    assert column(mixed, "b", "x") == [NUMBER] * 3


def test_values_that_it_only_touched_are_refused_in_the_past_and_right_now(mixed, write):
    mixed.add_rules({"kind": "check", "channel": "x", "test": "spike", "fail_threshold": 5})
    mixed.ingest(write(log(lines([90, 91, 92])), "far.csv"), "a")
    mixed.erase(2, reason="not ours")
    assert_gone(mixed)
    assert column(mixed, "a", "x", "flag") == [2, *[1] * 7, 2]
    with pytest.raises(upriver.StoreError, match="may have come from erased data"):
        mixed.query("a", "x", as_of=5)
    assert len(mixed.query("a", "x", as_of=5, start=at(60))) == 3
    assert len(mixed.query("a", "x", as_of=5, level="decoded")) == 9


def test_a_past_value_that_another_file_also_gave_is_refused_and_not_left_out(mixed, write):
    mixed.ingest(write(log(lines([4])), "right.csv"), "a")
    formula = {"kind": "formula", "device": "a", "channel": "y", "expression": "x"}
    mixed.revoke(*mixed.add_rules(formula).added)
    mixed.erase(2, reason="not ours")
    assert_gone(mixed)
    with pytest.raises(upriver.StoreError, match="a y from 2024-01-01T00:04:00Z through"):
        mixed.query("a", "y", as_of=5)


def test_names_from_its_header_and_its_rows_go_too(workspace, write, another):
    content = f"time,who,{MARKER}\n,,{MARKER}s\n{at(0)},{MARKER}a,1\n"
    workspace.add_rules({"kind": "check", "test": "gross_range", "fail_span": [0, 9]})
    other, path = another("workspace"), write(content)
    other.ingest(path, "a", device_column="who")
    workspace.erase("data.csv", reason="personal")
    assert_gone(workspace)
    assert workspace.series().is_empty() and len(workspace.rules()) == 1
    other.ingest(path, "a", device_column="who")
    assert column(workspace, f"{MARKER}a", MARKER) == [1]


def test_a_file_that_was_undone_and_pruned_first(workspace, write):
    workspace.ingest(write(table([NUMBER], MARKER)), "a")
    workspace.prune(workspace.undo(1).commit)
    workspace.erase(1, reason="personal")
    assert_gone(workspace)


def test_a_file_that_could_not_be_read(workspace, write):
    with pytest.raises(upriver.InputError):
        workspace.ingest(write(f"dear {MARKER},\nhow are you?\n", "letter.txt"), "a")
    workspace.erase(containing=MARKER, reason="a letter")
    assert_gone(workspace)
    assert workspace.status().undecoded == []


def test_a_part_of_a_grown_file_takes_the_later_ones_and_leaves_the_earlier(workspace, write):
    parts = [lines([0]), lines([1], MARKER, NUMBER), lines([2])]
    for stop in (1, 2, 3):
        ingest_via(workspace, write(log(*parts[:stop])), "a", COLLECTED)
    done = workspace.erase(2, reason="a name")
    assert [each.number for each in done.records] == [2, 3] and "1 later part" in done.warnings[0]
    assert_gone(workspace)
    assert column(workspace, "a", "x") == column(workspace, "a", "x", as_of=3) == [1]

    for again in (parts[:2], parts, [*parts, lines([3])]):
        with pytest.raises(upriver.InputError, match="not stored, since commit 4, by tester"):
            ingest_via(workspace, write(log(*again)), "a", COLLECTED)
    cleaned = ingest_via(workspace, write(log(parts[0], parts[2])), "a", COLLECTED)
    assert cleaned.files[0].new_bytes == len(parts[2])
    assert column(workspace, "a", "x") == [1, 1]
    assert_gone(workspace)


def test_only_naming_the_file_itself_stores_it_again(mixed, write, tmp_path):
    mixed.erase(2, reason="not ours")
    content = (tmp_path / "wrong.csv").read_text()
    write(content, "card/renamed.csv")
    with pytest.raises(upriver.InputError, match="not stored"):
        mixed.ingest(tmp_path / "card", "a")
    write(log(lines([20])), "card/new.csv")
    done = mixed.ingest(tmp_path / "card", "a")
    assert len(done.files) == 1 and "renamed.csv: it is not stored" in done.warnings[0]
    assert_gone(mixed)
    mixed.ingest(tmp_path / "wrong.csv", "a")
    ingest_via(mixed, write(content + lines([21])), "a", COLLECTED)
    assert len(column(mixed, "a", "x")) == 11


def test_generations_of_one_name_must_be_told_apart(workspace, write):
    for x in (1, 2):
        workspace.ingest(write(table({x: x})), "a")
    with pytest.raises(upriver.InputError, match=r"2 files are called data.csv; .* 1 \(a"):
        workspace.erase("data.csv", reason="which?")
    workspace.erase(1, reason="the first")
    assert column(workspace, "a", "x") == [2]


def test_rules_imported_from_it_go_and_an_earlier_version_comes_back(workspace, write):
    header = "Site;TIMESTAMP_start;TIMESTAMP_end;start_parameter;end_parameter;flag;update_value;adjustment_code;notes\n"  # fmt: skip

    def entry(minute, value, note):
        moment = f"2023-12-31 19:0{minute}:00 EST"
        return f"50;{moment};{moment};x;NA;6;{value};NA;{note}\n"

    workspace.ingest(write(table([1, 1, 1])), "a")
    workspace.import_rules(write(header + entry(0, 5, "fine"), "log.csv"), "a")
    wrong = header + entry(0, NUMBER, MARKER) + entry(1, NUMBER, MARKER)
    workspace.import_rules(write(wrong, "log.csv"), "a")
    assert column(workspace, "a", "x") == [NUMBER, NUMBER, 1]
    done = workspace.erase(3, reason="a name")
    assert (len(done.revised), len(done.revoked)) == (1, 1)
    assert_gone(workspace)
    assert column(workspace, "a", "x") == column(workspace, "a", "x", as_of=2) == [5, 1, 1]
    workspace.import_rules(write(header + entry(0, 6, "fine"), "log.csv"), "a")
    assert column(workspace, "a", "x") == [6, 1, 1]


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("lineprotocol", lambda n, x, text: f'd x={x},note="{text}" {n + 1}000'),
        ("csv", lambda n, x, text: f"{at(n)},{x},{text}"),
        ("jsonl", lambda n, x, text: f'{{"time": "{at(n)}", "x": {x}, "note": "{text}"}}'),
    ],
)
def test_a_live_message_with_a_password(format, message, is_packed, workspace):
    said = [message(0, 1, "ok"), message(1, NUMBER, MARKER), message(2, 3, "ok")]
    said = ["time,x,note"] * (format == "csv") + said
    tick(workspace, *(text.encode() for text in said), format=format)
    if is_packed:
        workspace.compact()
    with pytest.raises(upriver.InputError, match="must not hold the text"):
        workspace.erase(containing=MARKER, reason=f"held {MARKER}")
    assert len(workspace.erase(containing=MARKER, reason="a password").records) == 1
    assert_gone(workspace)
    assert column(workspace, "d", "x") == [1, 3]
    assert workspace.trace("d", "x", workspace.query("d")["time"][-1])[0].deliveries[0].raw == said[-1]  # fmt: skip


def test_ticks_go_on_while_a_message_of_their_stream_is_erased(workspace):
    sent = count(1)
    with Engine(workspace.path, "tester") as engine:
        run, source = (
            LiveRun(engine, decodes=True),
            Source("in", "udp://", "lineprotocol", "d", None),
        )

        def send(note="ok"):
            run.commit([Arrived(source, [f'd x=1,note="{note}" {next(sent)}'.encode()], [1])])

        def meanwhile(*_):
            assert engine.writer() is None
            send()

        for note in ("ok", MARKER, "ok"):
            send(note)
        workspace.progress = meanwhile
        workspace.erase(2, reason="a password")
        workspace.progress = lambda *_: None
        send()
        assert run.fault is None
    assert len(column(workspace, "d", "x")) == next(sent) - 2 > 5
    assert_gone(workspace)


def test_a_message_that_was_only_rejected(workspace):
    tick(workspace, delta(at(0), x=1), f'{{"password": "{MARKER}"'.encode(), delta(at(1), x=2))
    workspace.erase(2, reason="a password")
    assert_gone(workspace)
    assert len(workspace.query("d")) == 2


def test_an_open_query_is_told(mixed, many_chunks, write):
    mixed.ingest(write(log(lines(range(10, 300)))), "a")
    next(batches := mixed.query_batches("a"))
    mixed.erase(2, reason="not ours")
    with pytest.raises(upriver.StoreError, match="erased during this read"):
        next(batches)


def test_it_says_so_if_a_reader_keeps_it_from_finishing(mixed, another, monkeypatch):
    monkeypatch.setattr(shrinking, "READERS_SECONDS", 0)
    with store_of(reader := another("workspace")).reading():
        reader.series()
        with pytest.raises(upriver.StoreError, match="not finished: another program"):
            mixed.erase(2, reason="not ours")
    assert "interrupted" in mixed.verify().unfinished[0]
    assert mixed.erase(2, reason="not ours").finishes == [4]
    assert_gone(mixed)


@pytest.mark.slow
def test_it_may_be_killed_after_any_write(many_chunks, mixed, tmp_path, killed):
    mixed.add_rules({"kind": "formula", "device": "a", "channel": "y", "expression": "x"})
    for writes in count():
        mixed.backup(folder := tmp_path / str(writes))
        with upriver.open(folder) as copy:
            was_killed = killed(lambda: copy.erase(2, reason="not ours"), writes)
        with upriver.open(folder) as copy:
            assert copy.verify().problems == []
            assert len(column(copy, "a", "y")) == (6 if copy.commit_number() > 4 else 9)
            copy.erase(2, reason="not ours")
            assert traces_left(copy) == [[], []]
        if not was_killed:
            break
    assert writes > 6


def test_the_command_shows_and_asks_first(mixed, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    refused = cli("erase", 2, "--reason", "not ours", code=1)
    assert "record 2: wrong.csv of a" in refused.out and "backups" in refused.out
    assert "there is no record or file" in cli("erase", 9, "--reason", "r", "--yes", code=1).err
    assert mixed.commit_number() == 3
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Commit 4: erased 1 record" in cli("erase", 2, "--reason", "not ours").out
    assert_gone(mixed)
