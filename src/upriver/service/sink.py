"""Takes what collectors bring to the recorder, and shows their problems in the status."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any
from uuid import UUID

from upriver.api.ingest.delivery import Via
from upriver.api.ingest.reports import FileReport, describe_file
from upriver.api.status.components import Component, this_second
from upriver.collect.collector import DETECTED, Branch, FoundFile, Relayed, Stored
from upriver.collect.polling import in_brief
from upriver.decode import formats
from upriver.decode.messages import MessageDecoder
from upriver.decode.placing import NO_ZONE
from upriver.decode.secrets import Cleaner
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.stream_state import StreamState
from upriver.engine.ticks.clock_watch import FixRun
from upriver.engine.ticks.live import Arrived, Source
from upriver.model import computer_clock
from upriver.model.records import Origin
from upriver.model.times import SECOND
from upriver.service.recorder import Recorder

_SEARCHED_A_SECOND = 1000  # messages of one stream, for the time of a GPS receiver
_SECRET_KEPT = (
    "a message was stored with what may be a station password, since removing it could have "
    "damaged the message; change that password, and stop the sender from including it"
)


class _FileProblem(str):
    """The message about a file that gave no readings. It remembers the file."""

    report: FileReport

    @classmethod
    def of(cls, report: FileReport) -> str | None:
        if not report.error:
            return None
        problem = cls(report.error)
        problem.report = report
        return problem

    def now(self, snapshot: Snapshot) -> str | None:
        """Returns what is wrong with the file now, if anything is."""
        record = snapshot.record(self.report.record)
        return self.of(describe_file(snapshot, self.report.file, record))


class RecorderStreamWriter:
    """Hands one stream's messages to the recorder, without their credentials."""

    def __init__(self, recorder: Recorder, source: Source, component: Component) -> None:
        self._recorder, self._source, self._component = recorder, source, component
        decoder = formats.decoder_for(source.format)  # It refuses an unknown format at once.
        self._gps_times = None
        if source.context.boot and issubclass(decoder, MessageDecoder):
            self._gps_times = decoder.gps_times
        self._fixes, self._second, self._looked_at = FixRun(), 0, 0
        self._cleaner = Cleaner(source.format, is_live=True)

    async def put(self, messages: Sequence[bytes]) -> None:
        await self.forward(messages, [computer_clock.wall()] * len(messages), None)

    async def forward(
        self, messages: Sequence[bytes], arrivals: Sequence[int], identifiers: Sequence[str] | None
    ) -> None:
        if not messages:
            return
        given = None if identifiers is None else [str(UUID(text)) for text in identifiers]
        kept = self._cleaner.clean_messages(messages)
        if self._cleaner.may_have_left_secrets:
            self._component.warning = _SECRET_KEPT
        self._look_for_fixes(messages, arrivals)
        await self._recorder.accept(Arrived(self._source, kept, list(arrivals), given))
        self._component.count(len(messages))

    def _look_for_fixes(self, messages: Sequence[bytes], arrivals: Sequence[int]) -> None:
        if not self._gps_times:
            return
        if (second := arrivals[-1] // SECOND) != self._second:
            self._second, self._looked_at = second, 0
        for place, fix in self._gps_times(messages[: _SEARCHED_A_SECOND - self._looked_at]):
            if self._fixes.add(fix, arrivals[place]):
                self._recorder.clock.take_fixes(self._fixes)
        self._looked_at = min(self._looked_at + len(messages), _SEARCHED_A_SECOND)

    async def settled(self) -> None:
        await self._recorder.settled(self._source)

    async def saved(self) -> None:
        await self._recorder.saved()


class RecorderSink:
    """What one collector, or one HTTP endpoint, puts its messages into."""

    def __init__(
        self, recorder: Recorder, source: Source, component: Component, purpose: str = ""
    ) -> None:
        self._recorder, self._source, self._component = recorder, source, component
        self._mark, self._open = (source.collector, purpose), 0
        self._synced: dict[str, tuple[bytes, int, list[str]]] = {}  # by table of rules
        self._problems: Sequence[str] = ()  # those that the component's warning tells of

    async def deliver(
        self, path: Path, *, name: str, url: str, device: str | None = None
    ) -> str | None:
        via = self._via(FoundFile(path, name, url, device))
        return self._problem(await self._recorder.deliver(path, *self._read_as(), via))

    async def deliver_together(self, files: Sequence[FoundFile]) -> dict[str, str | None]:
        via = {file.path: self._via(file) for file in files}
        reports = await self._recorder.deliver_together(via, *self._read_as())
        names = {file.name for file in files}  # A zip file's reports are on its members instead.
        return {report.file: self._problem(report) for report in reports if report.file in names}

    def _via(self, file: FoundFile) -> Via:
        return Via(
            self._source.collector, file.name, file.url, is_automatic=True, device=file.device
        )

    def _read_as(self) -> tuple[str, str | None]:
        """Returns the device of its files, and their format unless that is to be detected."""
        source = self._source
        return source.device, None if source.format == DETECTED else source.format

    def _problem(self, report: FileReport) -> str | None:
        """Counts a file that was stored, and returns why it could not be decoded, if so."""
        if report.new_bytes:
            self._component.count(1)
        return _FileProblem.of(report)

    async def recall(self) -> Any:
        return await self._recorder.call(lambda e: e.bookmarks.get(*self._mark))

    async def remember(self, bookmark: Any, pages: Mapping[str, bytes | None] = {}) -> None:
        await self._recorder.settled()
        await self._recorder.call(lambda e: e.bookmarks.put(*self._mark, bookmark, pages))

    async def page_names(self) -> list[str]:
        return await self._recorder.call(lambda e: e.bookmarks.page_names(*self._mark))

    async def pages(self, names: Sequence[str]) -> dict[str, bytes]:
        return await self._recorder.call(lambda e: e.bookmarks.pages(*self._mark, names))

    async def sync_rules(self, table: str, rows: bytes) -> list[str]:
        """Makes rules follow a table, and returns its problems.

        It does so again after any change of rules, which may mend a row or undo what the table
        says.
        """
        version = await self._recorder.read(Snapshot.rules_version)
        if self._synced.get(table, ())[:2] != (rows, version):
            source = self._source
            origin = Origin(source.device, source.collector, False, table, source.url)
            self._synced[table] = rows, version, await self._recorder.sync_rules(rows, origin)
            if await self._recorder.read(Snapshot.rules_version) != version:
                self._component.count(1)
        return self._synced[table][2]

    async def missing_zone(self) -> str | None:
        source = self._source

        def is_missing(snapshot: Snapshot) -> bool:
            stream = snapshot.latest_stream(source.device, source.collector)
            decoding = snapshot.decoding(stream) if stream else None
            state = StreamState(**decoding.progress) if decoding else StreamState()
            return any(state.reject(cause).code == NO_ZONE for cause in state.rejects)

        if not await self._recorder.read(is_missing):
            return None
        return (
            "the rows are stored, but their times have no zone; give it with a `decode` rule that "
            f'has collector = "{source.collector}" and a `timezone`, such as "UTC"'
        )

    def connected(self) -> None:
        self._component.report("running")

    async def last(
        self, *, url: str | None = None, format: str | None = None, label: str | None = None
    ) -> Stored | None:
        return await self._recorder.last(url, format, label)

    async def last_on(self, topic: str) -> bytes | None:
        def find(snapshot: Snapshot) -> bytes | None:
            stream = snapshot.latest_of_feed(self._source.collector, topic)
            record = snapshot.stream(stream).last_record if stream else 0
            has_bytes = record and not snapshot.is_erased(record)
            return b"".join(snapshot.raw(record)) if has_bytes else None

        await self._recorder.settled()
        return await self._recorder.read(find)

    def is_message(self, reply: bytes) -> bool:
        from upriver.decode.text_messages.choosing import is_timeless_reply

        return is_timeless_reply(reply, self._read_as()[1])

    @property
    def name(self) -> str:
        return self._source.collector

    def stored(self, records: int) -> None:
        if records:
            self._component.count(records)

    def lost(self, messages: int) -> None:
        if messages:
            self._component.lost += messages
            self._component.last_loss = this_second()

    def warn(self, problem: str | Sequence[str] | None) -> None:
        self._problems = [problem] if isinstance(problem, str) else problem or ()
        self._component.warning = in_brief(self._problems)
        if any(isinstance(each, _FileProblem) for each in self._problems):
            self._recorder.after_change.add(self._warn_afresh)

    async def _warn_afresh(self) -> None:
        """Brings the warning up to date: a rule can mend a file long before the next one comes."""
        problems = self._problems

        def remaining(snapshot: Snapshot) -> list[str]:
            now = (p.now(snapshot) if isinstance(p, _FileProblem) else p for p in problems)
            return [*filter(None, now)]

        if any(isinstance(each, _FileProblem) for each in problems):
            left = await self._recorder.read(remaining)
            if problems is self._problems:
                self._problems, self._component.warning = left, in_brief(left)

    @contextmanager
    def open(self, origin: Relayed | Branch | None = None) -> Iterator[RecorderStreamWriter]:
        source = self._source_of(Branch() if origin is None else origin)
        if isinstance(origin, Relayed) and origin.is_failure:
            # It counts on a copy, so that the collector's own state and counts stay as they are.
            yield RecorderStreamWriter(self._recorder, source, copy(self._component))
            return
        self._open += 1
        self._component.report("running")
        try:
            yield RecorderStreamWriter(self._recorder, source, self._component)
        finally:
            self._open -= 1
            if not self._open:
                self._component.report("waiting")

    def _source_of(self, origin: Relayed | Branch) -> Source:
        own, context = self._source, origin.context._replace(boot=computer_clock.boot())
        if isinstance(origin, Relayed):
            context = origin.context if origin.keeps_arrivals else context
            about = origin.collector, origin.url, origin.format, origin.device, origin.label
            return Source(*about, context)
        label = ".".join(filter(None, (own.label, origin.source))) or None
        format, device = origin.format or own.format, origin.device or own.device or own.collector
        return Source(own.collector, own.url, format, device, label, context)
