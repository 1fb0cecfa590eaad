"""Alerts without a service: one round after a command, and a test message."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from upriver.api.alerts import wording
from upriver.api.alerts.alerter import Alerter, AlertsSent
from upriver.api.alerts.settings import AlertSettings, heartbeat_url, parse_alerts, reveal
from upriver.api.problems.acknowledging import forget_acknowledgements, read_acknowledgements
from upriver.api.problems.listing import ProblemFinder, ProblemList
from upriver.api.status.components import exclusively, is_served
from upriver.clients import notifications
from upriver.engine.engine import Engine
from upriver.engine.folder import SETTINGS, STORE, read_settings
from upriver.model.errors import InputError, NotFoundError, StoreError, UpriverError, nearest_or_all

COMMAND = "alerts"  # as the caller, where no collector or publisher has run


def send_due(engine: Engine, caller: str = COMMAND) -> AlertsSent:
    """Looks for problems once, and sends what is due. A running service does that itself."""
    entries = parse_alerts(read_settings(engine.path), engine.path)
    with engine.snapshot() as snapshot:
        if not (entries or read_acknowledgements(snapshot)) or is_served(
            engine.path / STORE, "store"
        ):
            return AlertsSent()
    with _looking(engine) as (alerter, found):
        report = alerter.send(entries, found, caller)
    forget_ended(engine, found)
    return report


def start_watching(engine: Engine, caller: str) -> None:
    """Takes the first look for new entries, so that old data which comes next is known as such."""
    entries = parse_alerts(read_settings(engine.path), engine.path)
    if (
        entries
        and not all(map(Alerter(engine.path).has_looked, entries))
        and not is_served(engine.path / STORE, "store")
    ):
        with _looking(engine) as (alerter, found):
            alerter.take_in(entries, found, caller)


def forget_ended(engine: Engine, found: ProblemList) -> None:
    """Drops the acknowledgements of problems that are over, so that their return is told."""
    ended = found.acknowledged - {problem.id for problem in found.problems}
    if (ended := set(filter(found.rules_out, ended))) and not engine.writer():
        with suppress(StoreError):  # The next look tries again.
            forget_acknowledgements(engine, ended)


def send_test(folder: Path, name: str | None) -> AlertsSent:
    """Sends a test message to one entry or to all, and pings their heartbeats."""
    entries, report = parse_alerts(read_settings(folder), folder), AlertsSent()
    if not entries:
        raise NotFoundError(f"{SETTINGS} has no entry such as [alert.ops]")
    if name is not None and name not in entries:
        raise NotFoundError(f"there is no alert {name!r:.200}{nearest_or_all(name, entries)}")
    for each in entries if name is None else [name]:
        entry = entries[each]
        if entry.url:
            with _reported(report, each, "test message"):
                notifications.notify(reveal(entry.url, folder), *wording.of_test(folder, each))
        if entry.heartbeat:
            with _reported(report, each, "heartbeat"):
                notifications.ping(heartbeat_url(reveal(entry.heartbeat, folder)))
    return report


def check_urls(entries: Mapping[str, AlertSettings], folder: Path) -> None:
    """Refuses a URL that can never work.

    A secret that is not there becomes a problem instead, so that a restored gateway collects.
    """
    for name, entry in entries.items():
        url = None
        with suppress(InputError):
            url = reveal(entry.url, folder) if entry.url else None
        try:
            if url:
                notifications.check_url(url)
        except InputError as error:
            raise InputError(f"[alert.{name}]: {error}", file=str(folder / SETTINGS)) from None


@contextmanager
def _looking(engine: Engine) -> Iterator[tuple[Alerter, ProblemList]]:
    with exclusively(engine.path / STORE, "the alerts"):
        alerter = Alerter(engine.path)
        with engine.snapshot() as snapshot:
            found = ProblemFinder().find(snapshot, now=alerter.now(snapshot))
        yield alerter, found


@contextmanager
def _reported(report: AlertsSent, name: str, what: str) -> Iterator[None]:
    try:
        yield
    except UpriverError as error:
        report.failures.append(f"the {what} of {name} cannot be sent: {error}")
    else:
        report.sent.append(f"{name}: {what}")
