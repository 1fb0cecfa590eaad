"""Turns a stream's records into stored readings, carrying on from where it last stopped."""

import logging
import re
from copy import deepcopy
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from upriver.decode import formats
from upriver.decode.decoder import HEAD_BYTES, Block, Json, Output, Readings, Rejects
from upriver.decode.messages import MessageDecoder
from upriver.decode.placing import NoZoneError, Placer
from upriver.decode.table.header import NoHeaderError
from upriver.model.bundles import Bundle
from upriver.model.errors import InputError, NotFoundError, UpriverError
from upriver.model.extras import MissingExtraError
from upriver.model.progress import Progress
from upriver.model.spans import Span
from upriver.model.text import GZIP
from upriver.pipeline.contents import as_lines, content_of, record_at, survey_start, together
from upriver.pipeline.intake import Decoded, Intake, RecordOf
from upriver.pipeline.rulebook import Rulebook
from upriver.pipeline.stream_state import StreamState, Tally, count_rejects
from upriver.store import Store
from upriver.store.catalog import Decoding
from upriver.store.journal import Stream

log = logging.getLogger(__name__)

_UNATTENDED = re.compile(r"(ftps?|folder)://|.*#[0-9a-f]{40,}:")  # The last is a file in Git.

# What a fault in a decoder raises, as against a failure of the store.
_FAULTS = (
    ArithmeticError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    pl.exceptions.PolarsError,
)


def is_current(decoder: str) -> bool:
    """Whether a `format/version` is the installed one. No other format is loaded."""
    name = decoder.partition("/")[0]
    return name in formats.FORMATS and decoder == f"{name}/{formats.FORMATS[name].version}"


class StreamDecoding:
    def __init__(
        self, store: Store, rulebook: Rulebook, stream: Stream, commit: int, done: Decoded
    ) -> None:
        self._store, self._stream, self._done = store, stream, done
        self._intake = Intake(store, rulebook, stream, commit, done)
        self._rules = self._intake.rules
        self._state, self._zones, self._through = StreamState(), set[str](), 0
        self._last = stream.last_record

    def run(self, progress: Progress, *, restart: bool) -> None:
        """A stream that cannot be read gives no readings at all, and keeps the reason."""
        stream, catalog = self._stream, self._store.catalog
        before = catalog.decoding(stream.id)
        if (
            before
            and before.decoder
            and (used := before.decoder.split("/")[0]) not in formats.FORMATS
        ):
            # Another format would misread it, so its readings stay and its new bytes wait.
            problem = f"{stream.name} needs the package that adds the format {used!r}"
            if restart:
                raise NotFoundError(problem)
            log.warning("%s", problem)
            return
        if before and not restart and is_current(before.decoder):
            if before.error and stream.format and stream.size > HEAD_BYTES:
                # More messages will not mend it, and each tick would read them all again.
                catalog.save_decoding(before._replace(through_record=stream.last_record))
                return
            if not before.error:
                self._state, self._zones = StreamState(**before.progress), set(before.zones)
                self._through = before.through_record
                self._intake.written = self._state.written and Span(*self._state.written)
        error: UpriverError | None = None
        try:
            self._decode(progress)
        except (InputError, MissingExtraError) as refusal:
            error = refusal
        except _FAULTS as fault:
            log.debug("decoding %s failed", stream.name, exc_info=True)
            error = InputError(f"Upriver failed on this file ({fault!r}); please report it")
        if error:
            self._start_again(self._state.format)
            self._state.error_line = error.line
            self._state.needs_zone = isinstance(error, NoZoneError)
            self._state.columns_wanted = error.width if isinstance(error, NoHeaderError) else None

        state, known = self._state, formats.FORMATS.get(self._state.format or "")
        state.written = self._intake.written
        name = f"{state.format}/{known.version}" if known else ""
        message = error.message if error else None
        catalog.save_decoding(
            Decoding(stream.id, stream.last_record, name, message, sorted(self._zones), vars(state))
        )

    def _decode(self, progress: Progress) -> None:
        stream, rules = self._stream, self._rules
        if rules.excluded and not stream.format:
            numbers = (record.number for record in self._store.journal.records_of(stream.id))
            # The file reads as it did before the excluded records at its end arrived.
            self._last = max((n for n in numbers if n not in rules.excluded), default=0)
            self._start_again(None)
            if not self._last:
                return
        if not (self._state.settled and self._state.decoder):
            self._survey()
        state = self._state
        if state.layout is None or state.format is None:
            return
        for track, start, stop in state.end_spans:
            self._intake.withdraw(track, Span(start, stop), state.end_position or 0)
        state.end_position, state.end_spans, state.end_rejects = None, [], {}

        self._decoder = formats.decoder_for(state.format)(
            state.layout, rules.settings, state.decoder
        )
        self._placer = Placer(
            rules.zones,
            rules.default_zone,
            rules.clocks,
            rules.settings.start_date,
            state.folds,
            state.days,
            self._zones,
            # A file is refused whole and mended. A live stream must outlast one bad line.
            [] if stream.format else None,
        )
        first = self._feed_messages(progress) if stream.format else self._feed_file(progress)
        if first:
            self._done.records[stream.id] = (first, stream.last_record)
        self._finish()
        state.needs_zone |= self._placer.needs_zone
        if self._last < stream.last_record:
            state.decoder = None
        if state.rejects and not (self._intake.written or stream.format):
            cause, (count, positions) = max(state.rejects.items(), key=lambda found: found[1])
            raise InputError(f"nothing could be read; {count} skipped: {cause}", line=positions[0])

    def _feed_file(self, progress: Progress) -> int | None:
        records = self._store.journal.records_of(self._stream.id, after=self._through)
        records = [record for record in records if record.number <= self._last]
        done, total = 0, sum(record.size for record in records)
        for record in records:
            self._decoder.arrival = record.arrival
            self._state.may_continue = bool(_UNATTENDED.match(record.url))
            for data in self._store.journal.read(record.number):
                progress(f"Decoding {self._stream.name}", done, total)
                for output in self._decoder.feed(data):
                    self._keep(output, record.number, self._state.rejects)
                done += len(data)
        return records[0].number if records else None

    def _feed_messages(self, progress: Progress) -> int | None:
        first, done, state = None, 0, self._state
        for batch in together(self._store.journal.messages.of(self._stream.id, self._through)):
            progress(f"Decoding {self._stream.name}", done, self._stream.size)
            first, done = first or int(batch.numbers[0]), done + len(batch.data)
            if isinstance(self._decoder, MessageDecoder):
                ends = np.arange(1, len(batch.numbers) + 1)
                outputs = self._receive(batch.messages(), batch.arrivals.tolist())
            else:
                ends = np.cumsum([len((m + b"\n").splitlines()) for m in batch.messages()])
                outputs = self._decoder.feed(as_lines(batch))
            ends += state.positions
            for output in outputs:
                self._keep(output, partial(record_at, batch.numbers, ends), state.rejects)
            state.positions = int(ends[-1])
        return first

    def _receive(self, messages: list[bytes], arrivals: list[int]) -> Output:
        """If the decoder has a fault, only the message that provokes it is lost."""
        decoder = self._decoder
        assert isinstance(decoder, MessageDecoder)
        before = deepcopy(decoder.state())
        try:
            yield from list(decoder.receive(messages, arrivals))
        except InputError:
            raise
        except (*_FAULTS, MissingExtraError) as fault:
            alone = len(messages) == 1
            after = before | {"position": before["position"] + alone}
            self._decoder = type(decoder)(decoder.layout, decoder.settings, after)
            if alone:
                bug = f"Upriver failed on it ({type(fault).__name__}); please report it"
                yield Rejects(
                    str(fault) if isinstance(fault, UpriverError) else bug, [before["position"]]
                )
            else:
                half = len(messages) // 2
                yield from self._receive(messages[:half], arrivals[:half])
                yield from self._receive(messages[half:], arrivals[half:])

    def _survey(self) -> None:
        """Looks at the stream afresh. If it now reads differently, all of it is read again."""
        stream, settings = self._stream, self._rules.settings
        name = settings.format or stream.format
        layout: Json | None = {}
        settled = True
        before = (self._state.format, self._state.layout)
        # Live messages have their times of arrival, so there is nothing to look ahead for.
        if not (stream.format and name and issubclass(formats.decoder_for(name), MessageDecoder)):
            if not stream.size:
                raise InputError("the file is empty")
            content = content_of(self._store, stream, self._last)
            if content.head.startswith(GZIP):
                raise InputError("the gzip file is damaged or cut short")
            name = self._state.format = name or formats.detect(content.head, stream.name)
            survey = partial(formats.decoder_for(name).survey, settings=settings)
            layout, settled = survey_start(survey, content) if stream.format else survey(content)
        if before != (name, layout) or self._state.decoder is None:
            self._start_again(name)
        self._state.layout, self._state.settled = layout, settled

    def _finish(self) -> None:
        state, placer = self._state, self._placer
        state.decoder = deepcopy(self._decoder.state())
        state.folds, state.days = dict(placer.folds), dict(placer.days)
        self._decoder.may_continue = state.may_continue
        for output in self._decoder.finish():
            for track, rows in chain(*self._keep(output, self._last, state.end_rejects)):
                position = int(rows.position.min())
                state.end_position = min(position, state.end_position or position)
                state.end_spans.append((track, *rows.span))

    def _start_again(self, format_name: str | None) -> None:
        self._intake.withdraw_all()
        self._state, self._zones, self._through = StreamState(format_name), set(), 0

    def _keep(
        self, output: Block | Readings | Rejects, record: int | RecordOf, rejects: Tally
    ) -> list[Bundle]:
        # An excluded record is still decoded, for the header that later ones depend on.
        if record in self._rules.excluded:
            return []
        if isinstance(output, Rejects):
            count_rejects(rejects, output.cause, len(output.positions), output.positions)
            return []
        record_of: RecordOf = (lambda _: record) if isinstance(record, int) else record
        added = self._intake.add(output, record_of, self._decoder, self._placer)
        while self._placer.unplaced:
            self._keep(self._placer.unplaced.pop(), record, rejects)
        return added
