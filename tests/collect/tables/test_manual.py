import tomllib

import pytest
from manual import blocks, page

from upriver.collect.tables.sql import SqlSettings
from upriver.model.keys import keys_of
from upriver.model.table_presets import PRESETS
from upriver.service.settings import Settings

COLLECTORS = [text for text in blocks("databases.md", "toml") if text.startswith("[collect")]


@pytest.mark.parametrize("text", COLLECTORS)
def test_example_settings_are_accepted(workspace, monkeypatch, text):
    monkeypatch.setenv("CATALOG_TOKEN", "dummy")
    (workspace.path / "upriver.toml").write_text(text)
    assert Settings(workspace.path).collectors.keys() == tomllib.loads(text)["collect"].keys()


def test_every_key_and_preset_is_documented():
    names = {*keys_of(SqlSettings), *PRESETS} - {"format"}  # which follows from the preset
    assert {name for name in names if f"`{name}`" not in page("databases.md")} == set()
