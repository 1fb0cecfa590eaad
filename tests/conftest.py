import os

import pytest
from helpers import DATA, Cli
from hypothesis import HealthCheck, settings

import upriver

settings.register_profile(
    "seeded",
    derandomize=not os.environ.get("EXAMPLES"),
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real files, which are read in place."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no sample data in {DATA}")
    return DATA


@pytest.fixture
def workspace(tmp_path):
    with upriver.init(tmp_path / "workspace", author="tester") as opened:
        yield opened


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def cli(workspace, monkeypatch, capfdbinary):
    return Cli(workspace.path, monkeypatch, capfdbinary)
