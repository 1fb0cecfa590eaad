"""The pages on gateways and archives show settings that work."""

import re

from helpers import ROOT, table

from upriver.service.settings import Settings


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf_8")


def test_the_examples_are_accepted(workspace, write, monkeypatch):
    monkeypatch.setenv("LOGGER_PASSWORD", "thermocline")
    *entries, description = re.findall(
        r"```toml\n(.*?)```", page("file-collectors.md") + page("archive.md"), re.S
    )
    (workspace.path / "upriver.toml").write_text("".join(entries))
    assert list(Settings(workspace.path).collectors) == ["logger", "drop", "lake"]
    workspace.ingest(write(table([1])), "bvr")
    assert workspace.archive(write(description, "archive.toml")).rows == 1
