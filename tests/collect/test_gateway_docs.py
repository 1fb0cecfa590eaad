"""The pages on gateways and archives show settings that work, and every key."""

import re

import pytest
from helpers import ROOT, table

from upriver.collect.folder import FolderSettings
from upriver.collect.ftp import FtpSettings
from upriver.collect.git import GitSettings
from upriver.model.keys import keys_of
from upriver.service.settings import Settings
from upriver.workspace.archive.description import Description, Party


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf_8")


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("gateways.md", (FolderSettings, FtpSettings, GitSettings)),
        ("archive.md", (Description, Party)),
    ],
)
def test_every_key_is_documented(name, kinds):
    assert [key for kind in kinds for key in keys_of(kind) if f"`{key}`" not in page(name)] == []


def test_the_examples_are_accepted(workspace, write, monkeypatch):
    monkeypatch.setenv("LOGGER_PASSWORD", "thermocline")
    rules, *entries, description = re.findall(
        r"```toml\n(.*?)```", page("gateways.md") + page("archive.md"), re.S
    )
    (workspace.path / "upriver.toml").write_text("".join(entries))
    assert list(Settings(workspace.path).collectors) == ["logger", "drop", "lake"]
    workspace.add_rules(write(rules, "rules.toml"))
    workspace.ingest(write(table([1])), "bvr")
    assert workspace.archive(write(description, "archive.toml")).rows == 1
