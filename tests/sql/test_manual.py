import re
import tomllib

import pytest
from helpers import ROOT

from upriver.collect.tables.settings import PRESETS
from upriver.collect.tables.sql import SqlSettings
from upriver.model.keys import keys_of
from upriver.service.settings import Settings

PAGE = (ROOT / "docs/databases.md").read_text(encoding="utf_8")


@pytest.mark.parametrize("text", re.findall(r"```toml\n(\[collect.*?)```", PAGE, re.S))
def test_example_settings_are_accepted(workspace, monkeypatch, text):
    monkeypatch.setenv("CATALOG_TOKEN", "dummy")
    (workspace.path / "upriver.toml").write_text(text)
    assert Settings(workspace.path).collectors.keys() == tomllib.loads(text)["collect"].keys()


def test_every_key_and_preset_is_documented():
    names = {*keys_of(SqlSettings), *PRESETS} - {"format"}  # which follows from the preset
    assert {name for name in names if f"`{name}`" not in PAGE} == set()
