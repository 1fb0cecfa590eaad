"""What each store format's release wrote opens whole. Never write these fixtures again."""

import json
import tarfile

import pytest
from helpers import table
from releases.make import HERE, answers

import upriver

RELEASED_FORMATS = [1]


@pytest.mark.parametrize("version", RELEASED_FORMATS)
def test_a_workspace_of_each_format_opens_whole_and_goes_on(version, tmp_path, write):
    with tarfile.open(HERE / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    expected = json.loads((HERE / f"format-{version}.json").read_text())
    with upriver.open(tmp_path / "old") as workspace:
        assert answers(workspace, expected["commits"]) == expected["answers"]
        workspace.run()
        workspace.ingest(write(table({5: 6})), "meter")
        workspace.compact()
        assert workspace.query("meter")["value"].to_list() == [None, 2, 3, None, 5, 6]
        assert workspace.verify(rebuild=True).problems == []
        assert answers(workspace, expected["commits"])["values"] == expected["answers"]["values"]
