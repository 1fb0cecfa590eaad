"""An error is data, and each front end words it in its own terms."""

import ast
import json
import pickle
import re
from pathlib import Path

import pytest

import upriver
from upriver.api.history.undoing import undone_commits
from upriver.cli.wording import as_flag
from upriver.collect.wording import as_rule_command
from upriver.model.errors import ConcurrentChangeError, FormError, InputError
from upriver.web.pages.wording import cause
from upriver.web.refusals import Refusal
from upriver.workspace import engine_of

SOURCE = Path(upriver.__file__).parent
AMBIGUOUS = "time (UTC),x\n01/02/2024 10:00,1\n02/02/2024 10:00,2\n"
CAUSE = "are ambiguous: one could be 2024-02-01 (dmy) or 2024-01-02 (mdy)"


def sentences(path):
    """Yields a module's strings of several words, without docstrings. A value in one is X."""
    nodes = [*ast.walk(ast.parse(path.read_text()))]
    left_out = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        text = ""
        if isinstance(node, ast.JoinedStr):
            left_out.update(node.values)
            text = "".join(p.value if isinstance(p, ast.Constant) else "X" for p in node.values)
        elif isinstance(node, ast.Constant) and node not in left_out:
            text = str(node.value)
        if " " in text:
            yield text


def test_only_the_command_line_spells_a_flag():
    """A whole command in backticks is right wherever it is shown, so that may have flags."""
    modules = [
        path
        for path in SOURCE.rglob("*.py")
        if not {"cli", "cli.py"} & {*path.relative_to(SOURCE).parts}
    ]
    found = [
        (path.name, text)
        for path in modules
        for text in sentences(path)
        if re.search(r"(?<![\w-])--[a-z]", re.sub(r"`(upriver|git) [^`]*`", "", text))
    ]
    assert len(modules) > 100 and found == []


def test_each_front_end_words_a_stored_question_in_its_own_terms(workspace, write, cli):
    with pytest.raises(upriver.InputError) as raised:
        workspace.ingest(write(AMBIGUOUS, "a.csv"), "d")
    assert raised.value.details.code == "ambiguous_date_order"

    [report] = workspace.status().undecoded
    details = report.details
    assert (details.file, details.setting) == ("a.csv", "date_order")
    assert details.choices == ["dmy", "mdy"]
    assert report.error.endswith(
        f"{CAUSE}; say which with `date_order='dmy'` or `date_order='mdy'`"
    )

    flags = f"{CAUSE}; say which with --date-order dmy or --date-order mdy"
    assert flags in cli("status").out
    [shown] = json.loads(cli("status", "--json").out)["undecoded"]
    assert shown["error"].endswith(flags) and shown["details"]["setting"] == "date_order"
    assert flags in cli("ingest", write(AMBIGUOUS, "a.csv"), "--device", "d", code=1).err

    assert as_rule_command(details, {"collector": "the ftp"}).endswith(
        "`upriver rules add decode --collector 'the ftp'`"
    )
    assert Refusal.of(400, details).detail.endswith("`date_order=dmy` or `date_order=mdy`")
    assert cause(details).endswith(CAUSE) and "a.csv" not in cause(details)


def test_text_from_a_file_is_never_taken_for_advice(workspace, write, cli):
    name = "time {timezone} --start"
    path = write(AMBIGUOUS.replace("time (UTC)", name))
    said = cli("ingest", path, "--device", "d", code=1).err
    [report] = workspace.status().undecoded
    assert name in said and name in report.error and name in cause(report.details)
    assert report.details.setting == "date_order"


def test_the_cause_of_skipped_rows_is_data_too(workspace, write, cli):
    path = write("115,2024,60,2350,1\n" * 9 + "116,7,2024,60,2350\n")
    said = cli("ingest", path, "--device", "d", "--timezone", "UTC").out
    assert "give one with --array 116=year,day,..." in said
    [[skipped]] = (report.skipped for report in workspace.status().partly_decoded)
    assert skipped.details.setting == "arrays" and "`arrays={'116':" in skipped.cause


def test_a_refused_option_keeps_the_advice_of_its_cause(workspace, write):
    workspace.ingest(write("time,x\n2024-03-10 02:30,1\n"), "d", timezone="UTC-05:00")
    with pytest.raises(upriver.InputError, match="readings would be lost") as raised:
        workspace.add_rules({"kind": "decode", "record": "1", "timezone": "America/New_York"})
    advice = "try --timezone UTC-05:00 or --timezone UTC-04:00"
    assert raised.value.details.worded(as_flag).endswith(advice)


def test_undone_commits_are_known_without_reading_their_notes(workspace, write):
    stored = workspace.ingest(write("time,x\n2024-01-01T00:00Z,1\n"), "d").commit
    rule = {"kind": "device", "device": "d"}
    added = workspace.add_rules(rule | {"name": "a"})
    revised = workspace.add_rules(rule | {"id": added.added[0], "name": "b"}).commit
    undone = {commit: workspace.undo(commit).commit for commit in (revised, added.commit, stored)}
    with engine_of(workspace).snapshot() as snapshot:
        # The rule's latest revision is the second undo, which hides the first.
        assert undone_commits(snapshot) == {n: undone[n] for n in (added.commit, stored)}


def test_an_error_passes_between_processes_whole(workspace, write):
    with pytest.raises(InputError) as raised:
        workspace.ingest(write("time,x\n2025-01-01 00:00,1\n"), "buoy")
    for error in (raised.value, FormError({"from": "it is no time"}), ConcurrentChangeError()):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.details) == (type(error), str(error), error.details)
    assert pickle.loads(pickle.dumps(raised.value)).result.files[0].details.code == "no_zone"
