"""Git's size limits, lowered: a real file of that size takes Git many seconds."""

import pytest
from dropping import streams
from helpers import TOA5_HEADER, toa5_rows
from lakes import BRANCH, processed, raw

from upriver.clients.git import Repository
from upriver.features.git import collector as git
from upriver.features.git.publish.edits import parsing

LIMIT = 5000


@pytest.fixture(autouse=True)
def nothing_larger_is_read(monkeypatch):
    read = Repository.read

    def bounded(self, blob):
        data = read(self, blob)
        assert len(data) <= LIMIT
        return data

    monkeypatch.setattr(Repository, "read", bounded)
    monkeypatch.setattr(git, "LARGEST_FILE", LIMIT)
    monkeypatch.setattr(parsing, "LARGEST_FILE", LIMIT)


def test_a_large_file_is_not_collected_and_the_others_are(lake, workspace, cli):
    small, large = (TOA5_HEADER + toa5_rows(0, stop) for stop in (3, 300))
    logger = lake.clone("logger", "raw")
    for content in (small, large):
        logger.save(content, raw())
    logger.push()
    url = f"git+file://{lake.folder}/raw.git"
    settings = f'[collect.lake]\nurl = "{url}"\nbranch = "{BRANCH}"\ndevice = "lake"\n'
    (workspace.path / "upriver.toml").write_text(settings)
    assert "larger than 512 MiB; check it out" in cli("collect", "lake", code=1).err
    assert streams(workspace) == [small.encode()]


def test_a_large_edited_file_is_refused_and_left_as_it_is(lake, gateway):
    ada = lake.clone()
    ada.publish({1: {"temp": "9." + "5" * LIMIT}})
    edited = lake.read(processed())
    assert "larger than the limit" in gateway.log(1).attempt().problems[0]
    assert (lake.read(processed()), len(gateway.edits())) == (edited, 0)
