"""Workers are refused when their source differs, even under the same version number."""

import shutil
from pathlib import Path

import pytest

import upriver
from upriver.engine.cluster import client


@pytest.mark.parametrize("changed", ["engine/deriving.py", "features/__init__.py"])
def test_any_source_that_makes_values_counts(changed, tmp_path, monkeypatch):
    original, copy = Path(upriver.__file__).parent, tmp_path / "upriver"
    shutil.copytree(original, copy, ignore=shutil.ignore_patterns("__pycache__"))
    own = client.program()
    monkeypatch.setattr(client, "__file__", str(copy / "engine/cluster/client.py"))
    uncached = client.program.__wrapped__
    assert uncached() == own
    with (copy / changed).open("a") as file:
        file.write("# edited\n")
    assert uncached() != own
