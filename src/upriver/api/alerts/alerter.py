"""Sends the alerts and heartbeats that are due, and remembers them across restarts."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from upriver.api.alerts import wording
from upriver.api.alerts.failures import FAILURES, FOLDER, read_failures
from upriver.api.alerts.ledger import SERVICE, AlertLedger
from upriver.api.alerts.settings import AlertSettings, heartbeat_url, reveal
from upriver.api.problems.listing import ProblemList
from upriver.clients import notifications
from upriver.clients.redaction import redacted
from upriver.engine.snapshot import Snapshot
from upriver.model import computer_clock
from upriver.model.backoff import Backoff
from upriver.model.errors import UpriverError
from upriver.model.files import make_folder, write_durably
from upriver.model.times import HOUR, MINUTE, SECOND, format_time

Clock = Callable[[], int]

_STATE = FOLDER / "state.json"
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 300  # seconds before a message is tried again


@dataclass
class AlertsSent:
    """What one round of alerts did."""

    sent: list[str] = field(default_factory=list)  # a line for each message and ping
    failures: list[str] = field(default_factory=list)


class Alerter:
    """A workspace's alerts. Its state is a file, so it works while the store is full or locked.

    One at a time may be in use. A crash between sending and saving repeats that one message.
    """

    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        self._folder, self._clock = folder, clock or computer_clock.now
        self._ledgers: dict[str, AlertLedger] = {}
        self._time = self._reading = 0  # the last time, and what the clock said then
        with suppress(OSError, ValueError, TypeError, KeyError):  # Then all is told once more.
            state = json.loads((folder / _STATE).read_bytes())
            self._ledgers = {n: AlertLedger.from_json(each) for n, each in state["entries"].items()}
            self._time, self._reading = state["time"], state["reading"]
        self._failures = read_failures(folder)
        self._saved: dict[Path, object] = {FAILURES: json.dumps(self._failures)}
        self._retries: dict[str, tuple[Backoff, int]] = {}
        self._pinged: dict[str, int] = {}

    def has_looked(self, entry: str) -> bool:
        return entry in self._ledgers

    def now(self, snapshot: Snapshot) -> int:
        """Reads the clock. While that is behind the store, time runs on from the last look."""
        reading, stored = self._clock(), snapshot.number and snapshot.commit_time(snapshot.number)
        if reading < min(stored, self._time) - MINUTE:
            self._time += max(reading - self._reading, 0)
        else:
            self._time = reading
        self._reading = reading
        return self._time

    def take_in(
        self, entries: Mapping[str, AlertSettings], found: ProblemList, caller: str
    ) -> bool:
        """Notes the present problems. Tells whether the notes could be saved."""
        self._ledgers = {name: self._ledgers.get(name) or AlertLedger() for name in entries}
        self._failures = {name: self._failures.get(name, {}) for name in entries}
        for name, entry in entries.items():
            if entry.url:
                self._ledgers[name].update(name, entry, found, caller)
        return self._save(caller)

    def send(
        self, entries: Mapping[str, AlertSettings], found: ProblemList, caller: str = SERVICE
    ) -> AlertsSent:
        """Sends what the present problems make due. `caller` is the part that a command ran."""
        report, is_saved = AlertsSent(), self.take_in(entries, found, caller)
        for name, entry in entries.items():
            if entry.url and self._may_try(name, found.now):
                # A command that cannot save would never see a problem last, so it does not wait.
                until = found.now if is_saved or caller == SERVICE else found.now + entry.after
                with self._trying(name, "url", found.now, report):
                    self._tell(name, entry, until, caller, report)
                self._plan_retry(name, found.now)
            # It is left out while nobody can be told, so that its watcher tells them.
            is_well = found.is_whole and "url" not in self._failures[name]
            if entry.heartbeat and is_well and self._is_ping_due(name, entry, found.now):
                with self._trying(name, "heartbeat", found.now, report):
                    notifications.ping(heartbeat_url(reveal(entry.heartbeat, self._folder)))
                    report.sent.append(f"{name}: heartbeat")
                self._pinged[name] = found.now
            used = {"url": entry.url, "heartbeat": entry.heartbeat}
            self._failures[name] = {k: why for k, why in self._failures[name].items() if used[k]}
            self._save(caller)
        return report

    def _tell(
        self, name: str, entry: AlertSettings, now: int, caller: str, report: AlertsSent
    ) -> None:
        assert entry.url
        url, ledger = reveal(entry.url, self._folder), self._ledgers[name]
        for ended in (True, False):
            if not (due := ledger.due(now, entry.after if caller == SERVICE else 0, ended=ended)):
                continue
            text = wording.of_problems(self._folder, due.values(), ended=ended)
            title, body = (redacted(part, entry, self._folder) for part in text[:2])
            if not ended:  # After a crash from here on, the problem's end must still be told.
                for tracked in due.values():
                    tracked.stage = "owed"
                self._save(caller)
            try:
                notifications.notify(url, title, body, text.tone)
            except UpriverError:
                for tracked in ledger.due(now, 0, ended=False).values():
                    tracked.stage = "owed"
                raise
            ledger.mark_sent(due)
            report.sent.append(f"{name}: {title}")

    @contextmanager
    def _trying(self, name: str, key: str, now: int, report: AlertsSent) -> Iterator[None]:
        failures = self._failures[name]
        try:
            yield
        except UpriverError as error:
            what = f"alert {name}" if key == "url" else f"the heartbeat of {name}"
            report.failures.append(f"{what} cannot be sent: {error}")
            since, *_ = failures.get(key, [format_time(now - now % SECOND)])
            failures[key] = [since, str(error)]
        else:
            failures.pop(key, None)

    def _may_try(self, name: str, now: int) -> bool:
        _, at = self._retries.get(name, (None, now))
        return not now < at <= now + _LONGEST_PAUSE * SECOND

    def _plan_retry(self, name: str, now: int) -> None:
        backoff, _ = self._retries.pop(name, (Backoff(_FIRST_PAUSE, _LONGEST_PAUSE), now))
        if "url" in self._failures[name]:
            self._retries[name] = backoff, now + int(backoff.next_pause() * SECOND)

    def _is_ping_due(self, name: str, entry: AlertSettings, now: int) -> bool:
        every = entry.heartbeat_every
        every = min(every, MINUTE) if "heartbeat" in self._failures[name] else every
        return name not in self._pinged or not 0 <= now - self._pinged[name] < every

    def _save(self, caller: str) -> bool:
        """Writes what has changed. To spare an SD card, a service saves its time only hourly."""
        problems = {
            n: {k: vars(p).copy() for k, p in e.problems.items()} for n, e in self._ledgers.items()
        }
        version = problems, self._time // HOUR if caller == SERVICE else self._time
        failures = json.dumps({name: own for name, own in self._failures.items() if own})
        try:
            if version != self._saved.get(_STATE):
                entries = {
                    n: {"problems": problems[n], "looked": e.looked}
                    for n, e in self._ledgers.items()
                }
                state = {"entries": entries, "time": self._time, "reading": self._reading}
                self._write(_STATE, json.dumps(state), version)
            if failures != self._saved[FAILURES]:
                self._write(FAILURES, failures, failures)
        except OSError:
            return False
        return True

    def _write(self, path: Path, text: str, version: object) -> None:
        make_folder(self._folder / FOLDER)
        write_durably(self._folder / path, text.encode())
        self._saved[path] = version
