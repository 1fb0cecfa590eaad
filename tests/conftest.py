import gc
import os
import shutil
import subprocess
from collections import defaultdict
from types import SimpleNamespace

import pytest
from helpers import DATA, Cli
from hypothesis import HealthCheck, settings
from scaling import give_storage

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


def mark_later_seeds(items):
    """Marks the later half of each test's seeds as `thorough`, unless EXAMPLES asks for them."""
    seeds, seeded = defaultdict(dict), []
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "seed" in parameters and "EXAMPLES" not in os.environ:
            own = seeds[item.function]
            seeded.append((item, own.setdefault(parameters["seed"], len(own))))
    for item, place in seeded:
        if place >= len(seeds[item.function]) / 2:
            item.add_marker("thorough")


def pytest_collection_finish():
    gc.freeze()  # Each full collection would go through all the tests and libraries again.


@pytest.fixture(scope="session")
def data():
    """The folder of real files, which are read in place."""
    if not DATA.is_dir():
        pytest.skip(f"no sample data in {DATA}")
    return DATA


@pytest.fixture
def workspace(tmp_path):
    with upriver.init(tmp_path / "workspace", author="tester") as opened:
        yield opened


@pytest.fixture
def shared(workspace, tmp_path):
    """A folder as the workspace's storage."""
    give_storage(workspace, 'url = "../shared"')
    return tmp_path / "shared"


@pytest.fixture(scope="session")
def made_demo(tmp_path_factory):
    with upriver.demo(tmp_path_factory.mktemp("made") / "demo") as made:
        return made.path


@pytest.fixture
def demo(made_demo, tmp_path):
    """A copy, since making one takes seconds."""
    with upriver.open(shutil.copytree(made_demo, tmp_path / "demo"), author="demo") as opened:
        yield opened


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 300 kB."""
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=300k", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs privileges")

    def resize(size):
        subprocess.run(["mount", "-o", f"remount,size={size}", folder], check=True)

    yield SimpleNamespace(folder=folder, resize=resize)
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def computer():
    """Clocks that the test moves, in place of the real ones."""
    from gateway import Computer

    from upriver.model.computer_clock import replaced_by

    with replaced_by(clock := Computer()):
        yield clock


@pytest.fixture
def cli(workspace, monkeypatch, capfdbinary):
    return Cli(workspace.path, monkeypatch, capfdbinary)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Tests skip what a machine lacks. CI lacks nothing, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture
def another(tmp_path):
    """`another(name)` opens a workspace, and makes it first if need be."""
    opened = []

    def open_workspace(name):
        path = tmp_path / name
        opened.append(upriver.open(path) if path.exists() else upriver.init(path))
        return opened[-1]

    yield open_workspace
    for workspace in opened:
        workspace.close()


SERVER_FIXTURES = {"broker", "guarded", "local", "mariadb", "postgres", "s3", "serve", "site"}


def pytest_collection_modifyitems(items):
    """Marks tests by the fixtures that they use. One that starts a server itself says so."""
    mark_later_seeds(items)
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        used = {*item.fixturenames, *(name for name in parameters if isinstance(name, str))}
        if "browser" in used:
            item.add_marker(pytest.mark.browser)
        if used & SERVER_FIXTURES:
            item.add_marker(pytest.mark.server)


@pytest.fixture
def meanwhile(monkeypatch):
    """A list of things to do, one each time that a draft is ready to be committed."""
    from upriver.store.drafting.grafting import PendingCommit

    waiting, finish, is_busy = [], PendingCommit.finish, []

    def finish_and_interfere(draft):
        finish(draft)
        if waiting and not is_busy:
            is_busy.append(True)
            waiting.pop(0)()
            is_busy.clear()

    monkeypatch.setattr(PendingCommit, "finish", finish_and_interfere)
    monkeypatch.setattr("upriver.store.drafting.staging.Staging.give_way", lambda *_, **__: None)
    return waiting
