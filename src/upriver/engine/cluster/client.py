"""A Dask cluster that does a run's units of work."""

import asyncio
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upriver.clients.endpoints import cluster_address
from upriver.model.errors import UpriverError
from upriver.model.extras import require_extra
from upriver.model.version import __version__

if TYPE_CHECKING:
    from upriver.engine.cluster.units import Result, SharedStorage, Unit

CONNECT_SECONDS = 15
PATIENCE_SECONDS = 60  # with a cluster that has no workers
_POLL_SECONDS, _COUNT_SECONDS, _FETCH_SECONDS = 1, 5, 30
_QUEUED = 4  # units for each of the workers' threads

# What can change a reading or a value.
_PACKAGES = ("model", "decode", "correct", "store", "engine", "features")
_EXTENSIONS = ("upriver.formats", "upriver.rules")
_LIBRARIES = (
    *("numpy", "polars", "pyarrow", "tzdata", "charset-normalizer", "openpyxl"),
    *("cantools", "nmea2000", "pyais"),
)


class ClusterError(UpriverError):
    """The cluster cannot be reached, or could not do the work. Nothing was changed."""


class Cluster:
    """A connection to a Dask scheduler."""

    def __init__(self, address: str) -> None:
        self._address = cluster_address(address)
        require_extra("cloud", "distributed")
        from distributed import Client, Security

        with self._translating_errors():
            is_encrypted, security = self._address.startswith("tls:"), Security()
            if is_encrypted and not security.tls_client_cert:
                raise ClusterError(
                    "it needs a certificate in Dask's settings; see docs/guides/scaling.md"
                )
            if security.require_encryption and not is_encrypted:
                raise ClusterError("Dask's settings require encryption, so give tls://HOST:PORT")
            with ThreadPoolExecutor(1) as thread:  # A notebook's own thread has a loop already.
                thread.submit(asyncio.run, _greet(self._address, security)).result()
            self._client: Any = Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()

    def require_workers(self) -> None:
        with self._translating_errors():
            if not self._client.nthreads():
                raise ClusterError("it has no workers")

    def perform(
        self, shared: "SharedStorage", units: Sequence["Unit"], waiting: Callable[[int], None]
    ) -> list["Result | None"]:
        """Has the workers do the units, and returns the results in order.

        Dask gives the units of a worker that dies to another.
        """
        from distributed import wait

        results: dict[int, Result | None] = {}
        running: dict[Any, int] = {}
        threads, counted, last_had_workers = 0, 0.0, time.monotonic()
        try:
            while len(results) < len(units):
                waiting(len(results))
                with self._translating_errors():
                    if (now := time.monotonic()) > counted + _COUNT_SECONDS or not threads:
                        threads, counted = sum(self._client.nthreads().values()), now
                        last_had_workers = now if threads else last_had_workers
                    if not threads and now > last_had_workers + PATIENCE_SECONDS:
                        raise ClusterError("it has no workers")
                    last = min(len(results) + _QUEUED * max(threads, 1), len(units))
                    for number in range(len(results) + len(running), last):
                        running[self._submit(shared, units[number])] = number
                    with suppress(TimeoutError), self._client.as_current():
                        wait([*running], _POLL_SECONDS, return_when="FIRST_COMPLETED")
                    for future in [future for future in running if future.done()]:
                        # A result is lost if its worker dies just now, and is then made again.
                        with suppress(TimeoutError):
                            results[running[future]] = pickle.loads(future.result(_FETCH_SECONDS))
                            del running[future]
        finally:
            for future in running:
                future.release()
        return [results[number] for number in range(len(units))]

    def _submit(self, shared: "SharedStorage", unit: "Unit") -> Any:
        task = pickle.dumps((shared, unit))
        return self._client.submit(upriver_unit, program(), task, pure=False)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except Exception as error:
            if isinstance(error, UpriverError):
                cause = str(error)
            elif isinstance(error, KilledWorker):
                cause = "one unit of work killed several workers; do they have enough memory?"
            elif isinstance(error, CancelledError) or _is_unreachable(error):
                cause = "its scheduler does not answer"
            else:
                cause = f"{error!r}; is this Upriver installed on the scheduler and every worker?"
            raise ClusterError(f"cannot run on {self._address}: {cause}") from error


async def _greet(address: str, security: Any) -> None:
    """Checks that a scheduler answers.

    Dask's client would wait for ever at a port that accepts and is silent, as its dashboard's is.
    """
    from distributed.comm import connect

    async with asyncio.timeout(CONNECT_SECONDS):
        connection = await connect(address, **security.get_connection_args("client"))
        await connection.close()


def _is_unreachable(error: Exception) -> bool:
    from distributed.client import ClosedClientError

    return isinstance(error, ClosedClientError) or (isinstance(error, OSError) and not error.errno)


def upriver_unit(wanted: dict[str, str], task: bytes) -> bytes:
    """Runs on a worker. Every version must keep this name and these arguments, to be refused."""
    from distributed import get_worker

    worker = get_worker()
    try:
        for name, version in wanted.items():
            if (own := program().get(name)) != version:
                raise ClusterError(f"it has {name} {own}, where this machine has {version}")
        shared, unit = pickle.loads(task)
        return pickle.dumps(shared.perform(unit, Path(worker.local_directory, "upriver")))
    except (UpriverError, OSError) as error:
        raise ClusterError(f"worker {worker.address}: {error}") from None


@cache
def program() -> dict[str, str]:
    """Returns the versions that a worker must match.

    Two checkouts can differ under one version number, so the source counts too.
    """
    root, source = Path(__file__).parents[2], sha256()
    for path in sorted(path for name in _PACKAGES for path in (root / name).rglob("*.py")):
        source.update(path.read_text("utf-8").encode())
    versions = {"Upriver": f"{__version__} ({source.hexdigest()[:8]})"}
    for name in _LIBRARIES:
        versions[name] = next((d.version for d in metadata.distributions(name=name)), "(none)")
    points = metadata.entry_points()
    added = (point.dist for group in _EXTENSIONS for point in points.select(group=group))
    packages = sorted({f"{package.name} {package.version}" for package in added if package})
    return versions | {"the extensions": ", ".join(packages) or "(none)"}
