"""`erase` and `prune` find what their user means, and say what is left to do."""

import json
import zipfile

import polars as pl
import pytest
from helpers import at, table

import upriver

NAME = "Jürgen Müller"
LOG = f"time,x,note\n{at(5)},1,{NAME}\n"
SPELT = {
    "utf16.csv": LOG.encode("utf-16"),
    "windows.csv": LOG.encode("cp1252"),
    "skipped.csv": f"time,x\n{at(5)},1\n{at(6)},1\n{at(7)},1\nby {NAME}\n".encode("utf-16"),
    "escaped.jsonl": json.dumps({"time": at(5), "x": 1, NAME: 2}).encode() + b"\n",
}


@pytest.mark.parametrize("name", SPELT)
def test_a_text_is_found_however_its_file_spells_it(name, workspace, write, tmp_path):
    workspace.ingest(write(table([1, 2])), "a")
    (tmp_path / name).write_bytes(SPELT[name])
    workspace.ingest(tmp_path / name, "b")
    assert [r.name for r in workspace.erase(containing=NAME, reason="private").records] == [name]


@pytest.mark.parametrize("state", ["recent", "compacted", "undone"])
def test_a_text_is_found_in_a_packed_file(state, workspace, write, tmp_path):
    workspace.ingest(write(table([1, 2])), "a")
    path, notes = tmp_path / "packed.parquet", ["a", NAME * 20, "z"]
    frame = pl.DataFrame({"time": [at(1), at(2), at(3)], "note": notes})
    frame.write_parquet(path, statistics=False)
    assert (NAME * 5).encode() not in path.read_bytes()
    workspace.ingest(path, "b")
    if state == "undone":
        workspace.undo(2)
    if state != "recent":
        workspace.compact()
    erased = workspace.erase(containing=NAME * 5, reason="private")
    assert [record.name for record in erased.records] == [path.name]


def test_a_text_that_a_rule_also_holds_is_reported(workspace, write):
    workspace.ingest(write(f"time,x,note\n{at(0)},1,{NAME}\n"), "a")
    workspace.add_rules({"kind": "mask", "device": "a", "reason": f"ask {NAME}"})
    copies = workspace.erase(containing=NAME, reason="private", dry_run=True).copies
    assert "the same text in the history of rule 1" in copies


def zipped(path, *values):
    with zipfile.ZipFile(path, "w") as archive:
        for value in values:
            archive.writestr(f"{value}.csv", f"time,x\n{at(value)},{value}\n")
    return path


def test_a_zip_file_is_erased_by_its_name(workspace, tmp_path):
    workspace.ingest(zipped(tmp_path / "kept.zip", 1), "a")
    workspace.ingest(wrong := zipped(tmp_path / "wrong.zip", 2, 3), "a")
    assert len(workspace.erase([str(wrong)], reason="not ours").records) == 2
    assert workspace.query("a")["value"].to_list() == [1]
    assert workspace.erase(["wrong.zip"], reason="not ours").records == []


def test_two_zip_files_of_one_name_are_not_taken_for_one(workspace, tmp_path):
    for value in (1, 2):
        workspace.ingest(zipped(tmp_path / "data.zip", value), "a")
    with pytest.raises(upriver.InputError, match=r"several zip files are called data\.zip"):
        workspace.erase(["data.zip"], reason="not ours")


def test_status_warns_until_an_erasure_is_finished(workspace, write, monkeypatch):
    workspace.ingest(write(table([1, 2]), "wrong.csv"), "a")
    with monkeypatch.context() as patch:
        patch.setattr("upriver.engine.removal.purging.remove_leftovers", lambda *_: False)
        with pytest.raises(upriver.StoreError, match="not finished"):
            workspace.erase(["wrong.csv"], reason="not ours")
    [warning] = workspace.status().unfinished
    assert "commit 2" in warning
    copies = workspace.erase(["wrong.csv"], reason="not ours").copies
    assert copies[0].endswith("/wrong.csv")
    assert copies[1].startswith("backups")
    assert workspace.status().unfinished == []


def test_a_commit_is_kept_and_released_without_naming_another(workspace, write):
    workspace.ingest(write(table([1, 2])), "a")
    workspace.add_rules({"kind": "offset", "device": "a", "offset": 1})
    workspace.undo(2)
    assert workspace.prune(keep=[2]).summary == "kept commit 2 from pruning"
    assert workspace.query("a", as_of=1).height == 2
    assert workspace.prune(3).rows == 0
    assert workspace.prune(release=[2]).rows == 2
    with pytest.raises(upriver.StoreError, match="pruned"):
        workspace.query("a", as_of=2)


def test_objects_cannot_be_pruned_without_storage(workspace):
    with pytest.raises(upriver.InputError, match=r"has no \[storage\]"):
        workspace.prune(objects=True)
