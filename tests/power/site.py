"""What a scenario is made of, and the site where it plays."""

import asyncio
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from unittest import mock

import tomli_w
from helpers import column, store_of

import upriver
from upriver.model.files import write_durably
from upriver.service.service import Service
from upriver.service.settings import HTTP, Settings
from upriver.workspace import engine_of

# So that a few hundred rows make files of their own, as some thousands do in real use.
SMALL_BLOBS = {
    f"upriver.store.{module}.LARGEST_INLINE": 256
    for module in ("blobs", "store", "copies", "remote.moving")
}


class Site:
    """A `disk` that loses power, with a workspace on it, and a folder `outside` that does not."""

    def __init__(self, folder):
        self.folder, self.disk, self.outside = folder, folder / "disk", folder / "outside"
        self.path = self.disk / "workspace"
        self._open, self._workspaces, self._address = ExitStack(), {}, None

    def open(self, name):
        if name not in self._workspaces:
            opened = upriver.open(self.disk / name, author="tester")
            self._workspaces[name] = self._open.enter_context(opened)
        return self._workspaces[name]

    @property
    def workspace(self):
        return self.open("workspace")

    def close(self):
        self._workspaces, self._address = {}, None
        self._open.close()

    def init(self, **settings):
        upriver.init(self.path, author="tester").close()
        if settings:
            self.configure(**settings)

    def configure(self, **settings):
        write_durably(self.path / "upriver.toml", tomli_w.dumps(settings).encode())

    def file(self, name, text):
        (self.outside / name).parent.mkdir(exist_ok=True)
        (self.outside / name).write_text(text)
        return self.outside / name

    def ingest(self, device, text):
        return self.workspace.ingest(self.file(f"{device}.csv", text), device)

    def publish(self, name="out"):
        return Settings(self.path).publishers[name].sync_once(name, "tester")

    @property
    def is_served(self):
        return self._address is not None

    def serve(self, *parts, ready=lambda service: True):
        """Starts the service unless it runs, and returns its address if it has one."""
        if not self.is_served:
            self._address = self._open.enter_context(_serving(self.path, parts, ready))
        return self._address


@contextmanager
def _serving(path, parts, ready):
    started, interval = Future(), sys.getswitchinterval()

    async def run():
        service, address = Service(Settings(path, parts, port=0), "tester"), ""
        if HTTP in parts:
            from upriver.web.server import add_server

            address = str(add_server(service))
        running = asyncio.create_task(service.run())
        while not (await asyncio.wait([running], timeout=0.005))[0] and not ready(service):
            pass
        started.set_result((asyncio.get_running_loop(), service, address))
        await running

    (thread := threading.Thread(target=lambda: asyncio.run(run()), daemon=True)).start()
    loop, service, address = started.result(60)
    try:
        yield address
    finally:
        loop.call_soon_threadsafe(service.stopping.set)
        thread.join()
        sys.setswitchinterval(interval)


@dataclass
class Step:
    """Something that a user or a sender does. It is acknowledged when `do` returns."""

    name: str
    do: Callable
    promise: Callable | None = None  # asserts the right values, once it is done
    is_seen: bool = True  # whether it changes what the scenario observes
    may_repeat: bool = True  # whether doing it twice is the same as doing it once


def verify(workspace):
    problems = workspace.verify().problems
    assert not problems, problems


def contents(workspace, *, history=False):
    """Verifies a workspace, and returns its commits, rules, raw files and values."""
    verify(workspace)
    with engine_of(workspace).snapshot() as snapshot:
        files = [stream for stream in snapshot.streams() if not stream.format]
        raw = [
            (stream.name, b"".join(snapshot.raw(record.number)))
            for stream in files
            for record in snapshot.records_of(stream.id)
            if not snapshot.is_erased(record.number)
        ]
        rules = sorted(str(rule.body["kind"]) for rule in snapshot.rules.stored.values())
    log = [(entry["commit"], entry["action"]) for entry in workspace.log()]
    past = [values(workspace, as_of=commit) for commit, _ in log] if history else None
    return {"log": log, "rules": rules, "raw": raw, "values": values(workspace), "past": past}


def values(workspace, **options):
    found = {}
    for device in store_of(workspace).catalog.devices():
        try:
            found[device] = workspace.query(device, **options).write_csv()
        except upriver.UpriverError as error:
            found[device] = type(error).__name__
    return found


def has(device, channel, expected, name="workspace"):
    """Returns the promise that a channel has just these values."""

    def promise(site):
        assert column(site.open(name), device, channel) == [*expected]

    return promise


@dataclass
class Scenario:
    """Some steps, of which a cut must keep those that were acknowledged.

    `observe` checks the site, and returns what users see, in parts. While a step is under way,
    each part must be wholly as it was before, or wholly as it will be after.
    """

    name: str
    prepare: Callable
    steps: list[Step]
    observe: Callable = lambda site: {"workspace": contents(site.workspace)}
    patches: dict = field(default_factory=dict)
    journalled: tuple = ()  # as in `Disk`

    def __post_init__(self):
        self.steps = [*self.steps, Step("close", Site.close, is_seen=False)]

    @contextmanager
    def patched(self):
        with ExitStack() as stack:
            for name, value in self.patches.items():
                stack.enter_context(mock.patch(name, value))
            yield
