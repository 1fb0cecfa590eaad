"""Makes hazard products as their files arrive, in a child process that runs while there is work.

The service itself then stays small and quick, and survives a file that crashes a library.
"""

import asyncio
import logging
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from upriver.api.status.components import Component
from upriver.clients.waits import within
from upriver.engine.engine import Engine
from upriver.engine.thread import EngineThread
from upriver.features.hazards.events import work
from upriver.features.hazards.events.inputs import inputs_version
from upriver.model.backoff import Backoff
from upriver.model.errors import UpriverError
from upriver.service.service import Service
from upriver.service.settings import STORE

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.25  # the least time between two looks for work
_RESCAN_SECONDS = 60  # An exposure file can come back without any commit.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60  # seconds, after a failure
_STOP_SECONDS = 2
_MOST_TRIES = 3
_BOOKMARK = "hazard work"


def add_task(service: Service) -> None:
    """Has a service make hazard products. Work left over at a stop is found again later."""

    async def run() -> None:
        thread = EngineThread("hazards", service.settings.folder, service.author)
        try:
            await _follow(service, thread)
        finally:
            await thread.close()

    service.add_output(Component("hazards", STORE), run)


async def _follow(service: Service, thread: EngineThread) -> None:
    """Starts the child process whenever a commit or a rescan shows that jobs are waiting."""

    changed, component = service.recorder.changed, service.recorder.component
    seen: object = None
    scanned, backoff = 0.0, Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
    while True:
        changed.clear()
        try:
            now = await thread.read(inputs_version)
            if now and (now != seen or time.monotonic() - scanned >= _RESCAN_SECONDS):
                if await thread.read(work.waiting):
                    await _work_in_a_process(service.settings.folder, service.author)
                seen, scanned = now, time.monotonic()
        except (UpriverError, OSError) as error:
            component.warning = f"hazard files are waiting: {error}"
            await asyncio.sleep(backoff.next_pause())
        else:
            component.warning = None
            backoff.reset()
            await asyncio.sleep(LOOK_SECONDS)
            await within(_RESCAN_SECONDS, changed)


async def _work_in_a_process(folder: Path, author: str) -> None:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, str(folder), author),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the service, which then ends this.
    )
    try:
        output, _ = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _STOP_SECONDS)
            process.kill()
        await process.wait()
    if process.returncode:
        cause = output.decode(errors="replace").strip()
        raise UpriverError(cause or f"their process ended with status {process.returncode}")


def do_waiting_jobs(engine: Engine) -> None:
    """Does every waiting job, and gives up on one that keeps crashing the process.

    Each try is counted before it starts, since a crash leaves no other trace.
    """
    for job in work.each_waiting(engine):
        tries = engine.bookmarks.get(_BOOKMARK, job.key) or 0
        engine.bookmarks.put(_BOOKMARK, job.key, tries + 1)
        try:
            if tries < _MOST_TRIES:
                made = job.make(engine)
            else:
                cause = f"the work on it was cut short {tries} times, perhaps for lack of memory"
                made = job.refuse(engine, cause)
            done = work.commit_result(engine, job, made)
        except (UpriverError, SystemExit):  # Neither is the file's fault.
            engine.bookmarks.put(_BOOKMARK, job.key, tries)
            raise
        engine.bookmarks.put(_BOOKMARK, job.key, 0)
        for cause in work.causes([done]):
            log.warning("hazards: %s", cause)


def main(folder: str, author: str) -> int:
    """Runs the child process. It tells the service of an error on standard output."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rasterio").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("hazards: stopped; the rest will wait"))
    try:
        with Engine(folder, author) as engine:
            do_waiting_jobs(engine)
    except UpriverError as error:
        with suppress(BrokenPipeError):  # The service may have been killed meanwhile.
            os.write(sys.stdout.fileno(), f"{error}\n".encode(errors="replace"))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
