"""Makes hazard products as their files arrive, in a process that lasts while there is work.

The service itself then stays small and quick, and outlives a file that crashes a library.
"""

import asyncio
import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from upriver.api.status.components import Component
from upriver.clients.waits import within
from upriver.features.hazards.events import work
from upriver.features.hazards.events.inputs import stamp
from upriver.model.errors import UpriverError
from upriver.store import Store

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.25
_RESCAN_SECONDS = 60  # An exposure file can come back without any commit.
_LONGEST_PAUSE = 60
_STOP_SECONDS = 2
_MOST_TRIES = 3
_BOOKMARK = "hazard work"


async def run(folder: Path, author: str, changed: asyncio.Event, shown_on: Component) -> None:
    """Until cancelled. What is undone then is found again in the store."""
    with closing(_Lookout(folder)) as lookout:
        await _follow(lookout, author, changed, shown_on)


class _Lookout:
    """One connection to the store, on a thread of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._thread = folder, ThreadPoolExecutor(1, "hazards")
        self._store: Store | None = None

    async def look(self, reader: Callable[[Store], object]) -> object:
        def read() -> object:
            self._store = self._store or Store(self.folder)
            # The store's own `reading` would load every tick's rows as well.
            with self._store.database.reading():
                return reader(self._store)

        return await asyncio.wrap_future(self._thread.submit(read))

    def close(self) -> None:
        self._thread.shutdown()
        if self._store:
            self._store.close()


async def _follow(
    lookout: _Lookout, author: str, changed: asyncio.Event, shown_on: Component
) -> None:
    seen: object = None
    scanned, pause = 0.0, _FIRST_PAUSE
    while True:
        changed.clear()
        try:
            now = await lookout.look(stamp)
            if now and (now != seen or time.monotonic() - scanned >= _RESCAN_SECONDS):
                if await lookout.look(work.waiting):
                    await _work_in_a_process(lookout.folder, author)
                seen, scanned = now, time.monotonic()
        except (UpriverError, OSError) as error:
            shown_on.warning = f"hazard files are waiting: {error}"
            await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
        else:
            shown_on.warning = None
            await asyncio.sleep(pause := _FIRST_PAUSE)
            await within(_RESCAN_SECONDS, changed)


async def _work_in_a_process(folder: Path, author: str) -> None:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, str(folder), author),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the service, which then ends this.
    )
    try:
        said, _ = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _STOP_SECONDS)
            process.kill()
        await process.wait()
    if process.returncode:
        cause = said.decode(errors="replace").strip()
        raise UpriverError(cause or f"their process ended with status {process.returncode}")


def work_off(store: Store, author: str) -> None:
    """Each try is counted before it starts, since a crash leaves no other trace."""
    for job in work.each_waiting(store):
        tries = store.bookmarks.get(_BOOKMARK, job.key) or 0
        store.bookmarks.put(_BOOKMARK, job.key, tries + 1)
        try:
            if tries < _MOST_TRIES:
                made = job.make(store)
            else:
                cause = f"the work on it was cut short {tries} times, perhaps for lack of memory"
                made = job.refuse(store, cause)
            done = work.keep(store, author, job, made)
        except (UpriverError, SystemExit):  # Neither is the file's fault.
            store.bookmarks.put(_BOOKMARK, job.key, tries)
            raise
        store.bookmarks.put(_BOOKMARK, job.key, 0)
        for cause in work.causes([done]):
            log.warning("hazards: %s", cause)


def main(folder: str, author: str) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rasterio").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("hazards: stopped; the rest will wait"))
    try:
        with closing(Store(Path(folder))) as store:
            work_off(store, author)
    except UpriverError as error:
        with suppress(BrokenPipeError):  # The service may have been killed meanwhile.
            os.write(sys.stdout.fileno(), f"{error}\n".encode(errors="replace"))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
