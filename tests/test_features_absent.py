"""The core runs without its features, and each feature without the others."""

import ast
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import httpx
import polars as pl
import pytest
from helpers import UPRIVER, at, table
from serving import Served

import upriver

PACKAGE = Path(upriver.__file__).parent
FEATURES = sorted(path.parent.name for path in PACKAGE.glob("features/*/__init__.py"))

LOAD_EVERY_ENTRY = """
import pkgutil
from upriver import registries

def load(entries):
    for entry in entries.values() if isinstance(entries, dict) else entries:
        pkgutil.resolve_name(f"upriver.{entry}") if isinstance(entry, str) else load(entry)

load(entries for name, entries in vars(registries).items() if name.isupper())
print(registries.__file__)
"""


def copy_without(features, folder):
    """Copies the package, less these features' folders and their lines in the registries."""
    copy = shutil.copytree(PACKAGE, folder / "upriver")
    lines = (copy / "registries.py").read_text().splitlines(keepends=True)
    for feature in features:
        shutil.rmtree(copy / "features" / feature)
        lines = [line for line in lines if f'"features.{feature}.' not in line]
    (copy / "registries.py").write_text("".join(lines))
    return folder


def run(command, source):
    """Returns the output of a command that imports Upriver from the folder `source`."""
    environment = os.environ | {"PYTHONPATH": str(source)}
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, env=environment, cwd=source
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def load_every_entry(source):
    loaded = run([sys.executable, "-c", LOAD_EVERY_ENTRY], source)
    assert Path(loaded.strip()) == source / "upriver" / "registries.py"


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return copy_without(FEATURES, tmp_path_factory.mktemp("core"))


@pytest.fixture
def core_cli(core, tmp_path):
    """Runs commands of the bare core, in a workspace that has three readings."""

    def command(*words):
        return run([*UPRIVER, "-C", tmp_path / "workspace", *words], core)

    (file := tmp_path / "well.csv").write_text(table([1.5, 2.5, 3.5], "level"))
    command("init")
    command("ingest", file, "--device", "well")
    return command


def test_every_registry_entry_resolves():
    load_every_entry(PACKAGE.parent)


@pytest.mark.parametrize("feature", FEATURES)
def test_the_rest_loads_without_one_feature(feature, tmp_path):
    load_every_entry(copy_without([feature], tmp_path))


def test_the_core_loads_without_any_feature(core):
    assert FEATURES and not list(core.glob("upriver/features/*/*.py"))
    load_every_entry(core)
    shown = run([*UPRIVER, "--help"], core)
    assert "ingest" in shown and "hazard" not in shown


def test_the_core_publishes_corrects_traces_and_undoes(core_cli, tmp_path):
    def values():
        return [row["value"] for row in json.loads(core_cli("query", "well", "--json"))]

    settings = '[publish.archive]\ntype = "parquet"\nurl = "archive"\n'
    (tmp_path / "workspace/upriver.toml").write_text(settings)
    core_cli("publish", "archive")
    published = pl.read_parquet(list((tmp_path / "workspace/archive").rglob("*.parquet")))
    assert published["value"].to_list() == [1.5, 2.5, 3.5]

    core_cli("rules", "add", "mask", "--device", "well", "--from", at(1), "--through", at(1))
    assert values() == [1.5, None, 3.5]
    trace = core_cli("trace", "well", "level", at(1))
    assert f"{at(1)},2.5" in trace and "mask" in trace
    core_cli("undo", 2)
    assert values() == [1.5, 2.5, 3.5]

    assert "level" in core_cli("series")
    assert "well: 1 channel" in core_cli("status")
    assert "Nothing changed" in core_cli("run")
    assert "All 3 values equal" in core_cli("verify", "--rebuild")
    core_cli("backup", tmp_path / "backup")
    with upriver.open(tmp_path / "backup") as backup:
        assert backup.query("well")["value"].to_list() == [1.5, 2.5, 3.5]


def test_the_core_serves_its_pages_and_api(core, core_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(core))
    served = Served(tmp_path / "workspace", (), tmp_path / "serve.log")
    try:
        with httpx.Client(base_url=served.url, trust_env=False, timeout=60) as http:

            def get(path):
                return http.get(path).raise_for_status().text

            for path in ("/", "/series?device=well", "/history", "/history/1", "/records/1"):
                assert "well" in get(path), path
            for path in ("/upload", "/checks", "/endpoints", "/sign-in"):
                assert "Overview" in get(path) and "Hazards" not in get(path), path
            assert "/api/v1/values" in json.loads(get("/api/v1/openapi.json"))["paths"]
            assert "2.5" in get("/api/v1/values?device=well")
            assert json.loads(get("/api/v1/status"))["commit"] == 1
            for path in ("/hazards", "/signalk", "/static/hazards.css"):
                assert http.get(path).status_code == 404, path
        served.stop()
    finally:
        served.kill()


def test_no_two_templates_or_static_files_share_a_name():
    for kind in ("templates", "static"):
        names = [path.name for path in PACKAGE.glob(f"**/{kind}/*")]
        assert names and [name for name in names if names.count(name) > 1] == []


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef):
                places[node.name].append(str(path.relative_to(PACKAGE)))
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
