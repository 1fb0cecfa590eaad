"""One pass of a decoder over a stream's records, carrying on from where another stopped."""

import logging
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.decode import checking, formats
from upriver.decode.decoder import Block, OutgrownLayout, Output, Readings, Rejects
from upriver.decode.messages import MessageDecoder
from upriver.decode.placing import Placer, Times
from upriver.engine.planning.rulebook import StreamRules
from upriver.engine.streams.contents import (
    as_lines,
    content_of,
    in_large_batches,
    messages_between,
    record_at,
    survey_start,
)
from upriver.engine.streams.intake import Intake, RecordOf
from upriver.engine.streams.stream_state import StreamState, Tally
from upriver.model.bundles import Bundle
from upriver.model.commits import Json
from upriver.model.decodings import Decoding
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError, UpriverError
from upriver.model.extras import MissingExtraError
from upriver.model.progress import Progress
from upriver.model.records import IN_ZIP, PLAIN_FORMATS, TEXT, Stream, under_topic
from upriver.model.spans import BEGINNING, Span
from upriver.model.text import GZIP
from upriver.store import Store

log = logging.getLogger(__name__)

_UNATTENDED = re.compile(r"(ftps?|folder)://|.*#[0-9a-f]{40,}:")  # The last is a file in Git.

# What a fault in a decoder raises, as against a failure of the store.
FAULTS = (
    ArithmeticError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    pl.exceptions.PolarsError,
)


class BadRecord(NamedTuple):
    """A file's record at which decoding stops whenever the file has this format and layout."""

    number: int
    format: str | None
    layout: Json | None


def format_of(stream: Stream, settings: FormatSettings) -> str | None:
    """Returns a stream's format, unless that has to be detected."""
    implied = "json" if settings.rows_path else TEXT if settings.pattern else None
    return settings.format or stream.format or implied


def placer_for(rules: StreamRules) -> Placer:
    """Returns a placer for the start of a file."""
    return Placer(
        rules.zones,
        rules.default_zone,
        rules.clocks,
        rules.settings.start_date,
        zone_choices=rules.zone_choices,
        forced_zone=rules.settings.force_timezone,
    )


class StreamReader:
    """Reads a stream as it was when the record `last` had arrived."""

    def __init__(
        self, store: Store, stream: Stream, intake: Intake, last: int, resume: Decoding | None
    ) -> None:
        self._store, self._stream, self._rules = store, stream, intake.rules
        self.intake, self.last = intake, last
        self.state, self.zones, self._through = StreamState(), set[str](), 0
        if resume:
            self.state, self.zones = StreamState(**resume.progress), set(resume.zones)
            self._through = resume.through_record
            intake.written = self.state.written and Span(*self.state.written)
        self.first: int | None = None  # the first record that it fed to the decoder
        self.error: UpriverError | None = None
        self.bad_record: BadRecord | None = None
        self._findings: checking.Findings | None = None  # of a file whose result is checked

    def read(self, progress: Progress, known_bad: Sequence[BadRecord] = ()) -> bool:
        """Decodes the stream, and returns whether it came to the end. If not, see `error`."""
        try:
            try:
                self._decode(progress, known_bad)
            except OutgrownLayout:
                self._require_beginning()
                self._start_again(None)
                self.state.is_doubted, self.bad_record = True, None
                self._decode(progress, known_bad)
        except (InputError, MissingExtraError) as refusal:
            self.error = refusal
        except FAULTS as fault:
            log.debug("decoding %s failed", self._stream.name, exc_info=True)
            self.error = InputError(f"Upriver failed on this file ({fault!r}); please report it")
        self.state.written = self.intake.written
        return not self.error

    def _decode(self, progress: Progress, known_bad: Sequence[BadRecord]) -> None:
        stream, rules = self._stream, self._rules
        if rules.excluded and not stream.format:
            numbers = (record.number for record in self._store.journal.records_of(stream.id))
            # The file reads as it did before the excluded records at its end arrived.
            included = (n for n in numbers if n <= self.last and n not in rules.excluded)
            self.last = max(included, default=0)
            self._start_again(None)
            if not self.last:
                return
        if rules.other_station:
            raise _other_station(stream.device, *rules.other_station)
        if rules.doubted_units:
            raise _overruled_unit(stream.device, rules)
        is_surveyed = not (self.state.settled and self.state.decoder)
        if is_surveyed:
            self._survey()
        state = self.state
        if state.layout is None or state.format is None:
            return
        for bad in known_bad:
            if bad.number <= self.last and (bad.format, bad.layout) == (state.format, state.layout):
                raise InputError(f"record {bad.number} cannot be read")
        for track, start, stop in state.end_spans:
            self.intake.withdraw(track, Span(start, stop), state.end_position or 0)
        state.end_position, state.end_spans, state.end_rejects = None, [], {}

        settings = rules.settings
        if self.last == rules.open_record:  # Release 0.1.0 read this last line, so it stays read.
            settings = settings.accepting("unfinished_line")
        self._decoder = formats.decoder_for(state.format)(state.layout, settings, state.decoder)
        self._decoder.may_outgrow = not stream.format and not (is_surveyed and state.is_doubted)
        is_checked = self._decoder.is_checked and not stream.format
        self._findings = checking.Findings(**state.findings) if is_checked else None
        self._placer = replace(
            placer_for(rules),
            folds=state.folds,
            days=state.days,
            zones_used=self.zones,
            # A file's question is asked and answered. A live stream must outlast one bad line.
            unplaced=[] if stream.format else None,
        )
        self.first = self._feed_messages(progress) if stream.format else self._feed_file(progress)
        self._finish()
        state.needs_zone |= self._placer.needs_zone
        state.has_stated_zone |= self._placer.has_stated_zone
        if self.last < stream.last_record:
            state.decoder = None
        if not stream.format:
            self._check()

    def _check(self) -> None:
        """Raises if a file's result is one to ask about."""
        state, settings, findings = self.state, self._rules.settings, self._findings
        rejects = state.rejects if self._decoder.state() else state.all_rejects()
        if self.intake.written:
            if findings:
                settings = settings.accepting(*self._decoder.ruled_out)
                checking.check(findings, settings, self._rules.is_known_code, self._read_again)
        elif "nothing_read" in (settings.accept or ()):
            return
        elif rejects and (findings or state.rejects):
            cause, (count, positions) = max(rejects.items(), key=lambda found: found[1])
            reject = state.reject(cause)
            message = f"nothing could be read; {count} skipped: {reject.cause}"
            if findings and not reject.setting:
                raise checking.nothing_read(message, positions[0])
            raise InputError(message, line=positions[0]).caused_by(reject)

    def _read_again(self) -> Iterator[tuple[Block, Times]]:
        """Yields the file's blocks once more from its start, with their times, and stores none."""
        self._require_beginning()
        excluded = self._rules.excluded
        decoder = type(self._decoder)(self._decoder.layout, self._decoder.settings, None)
        decoder.may_continue, placer = self.state.may_continue, placer_for(self._rules)

        def outputs() -> Output:
            for record in self._store.journal.records_of(self._stream.id):
                for data in (
                    self._store.journal.read(record.number) if record.number <= self.last else ()
                ):
                    yield from (
                        each for each in decoder.feed(data) if record.number not in excluded
                    )
            yield from decoder.finish()

        for block in outputs():
            if isinstance(block, Block) and len(block.written):
                yield block, placer.place(block, placer.written(block))

    def _require_beginning(self) -> None:
        """Makes a cluster's worker that was sent only the stream's new records ask for all."""
        self._store.catalog.extents_from(self._stream.id)

    def _feed_file(self, progress: Progress) -> int | None:
        records = self._store.journal.records_of(self._stream.id, after=self._through)
        records = [record for record in records if record.number <= self.last]
        done, total = 0, sum(record.size for record in records)
        for record in records:
            self.bad_record = BadRecord(record.number, self.state.format, self.state.layout)
            self._decoder.arrival = self.intake.true_arrival(record)
            self.state.may_continue = IN_ZIP not in record.url and bool(
                _UNATTENDED.match(record.url)
            )
            for data in self._store.journal.read(record.number):
                progress(f"Decoding {self._stream.name}", done, total)
                for output in self._decoder.feed(data):
                    self._keep(output, record.number, self.state.rejects)
                done += len(data)
        self.bad_record = None
        return records[0].number if records else None

    def _feed_messages(self, progress: Progress) -> int | None:
        first, done, state = None, 0, self.state
        for batch in in_large_batches(
            messages_between(self._store, self._stream, self._through, self.last)
        ):
            progress(f"Decoding {self._stream.name}", done, self._stream.size)
            first, done = first or int(batch.numbers[0]), done + len(batch.data)
            if isinstance(self._decoder, MessageDecoder):
                ends = np.arange(1, len(batch.numbers) + 1)
                arrivals = self._rules.true_arrivals(batch.arrivals)
                outputs = self._receive(batch.messages(), arrivals.tolist())
                state.last_arrival = max(int(batch.arrivals.max()), state.last_arrival or BEGINNING)
            else:
                ends = np.cumsum([len((m + b"\n").splitlines()) for m in batch.messages()])
                outputs = self._decoder.feed(as_lines(batch))
            ends += state.positions
            for output in outputs:
                self._keep(output, partial(record_at, batch.numbers, ends), state.rejects)
            state.positions = int(ends[-1])
        return first

    def _receive(self, messages: list[bytes], arrivals: list[int]) -> Output:
        """Decodes live messages. A fault in the decoder loses only the one that provokes it."""
        decoder = self._decoder
        assert isinstance(decoder, MessageDecoder)
        before = deepcopy(decoder.state())
        try:
            yield from list(decoder.receive(messages, arrivals))
        except InputError:
            raise
        except (*FAULTS, MissingExtraError) as fault:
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
        name = format_of(stream, settings)
        layout: Json | None = {}
        settled = True
        before = self.state.format, self.state.layout
        last, is_final = self.last, False
        if stream.format and name in PLAIN_FORMATS and _may_lack_times(stream, settings):
            from upriver.engine.streams.live_formats import live_format

            name, own, settled_by = live_format(self._store, stream, name or "", last, settings)
            layout, settled = own or {}, settled_by is not None
            if settled_by and name == "jsonl" and stream.context.topic:
                # A broker may have hundreds of topics, too many to survey again at each message.
                last, is_final = settled_by, True
        # Live messages have their times of arrival, so there is nothing to look ahead for.
        if not (stream.format and name and issubclass(formats.decoder_for(name), MessageDecoder)):
            from upriver.decode.table import alike  # A live feed needs no reader of tables.

            if not stream.size:
                raise InputError("the file is empty")
            content = content_of(self._store, stream, last)
            content = content._replace(is_doubted=self.state.is_doubted)
            if content.head.startswith(GZIP):
                raise InputError("the gzip file is damaged or cut short")
            name = name or formats.detect(content.head, stream.name, is_older=settings.is_unchecked)
            self.state.format = name
            survey = partial(alike.survey, name, settings=settings)
            layout, settled = survey_start(survey, content) if stream.format else survey(content)
        if self.state.decoder is None or not _reads_alike(*before, name, layout):
            self._start_again(name)
        self.state.layout, self.state.settled = layout, settled or is_final

    def _finish(self) -> None:
        state, placer = self.state, self._placer
        state.decoder = deepcopy(self._decoder.state())
        state.folds, state.days = dict(placer.folds), dict(placer.days)
        if self._findings:  # The unterminated end counts only for this check.
            state.findings = vars(self._findings)
            self._findings = checking.Findings(**state.findings)
        self._decoder.may_continue = state.may_continue
        for output in self._decoder.finish():
            for track, rows in chain(*self._keep(output, self.last, state.end_rejects)):
                position = int(rows.position.min())
                state.end_position = min(position, state.end_position or position)
                state.end_spans.append((track, *rows.span))

    def _start_again(self, format_name: str | None) -> None:
        self.intake.withdraw_all()
        self.state = StreamState(format_name, is_doubted=self.state.is_doubted)
        self.zones, self._through = set(), 0

    def _keep(
        self, output: Block | Readings | Rejects, record: int | RecordOf, rejects: Tally
    ) -> list[Bundle]:
        # An excluded record is still decoded, for the header that later ones depend on.
        if record in self._rules.excluded:
            return []
        is_whole_row = not self._stream.format and rejects is self.state.rejects
        if isinstance(output, Rejects):
            if is_whole_row and output.are_lost_rows:
                self.state.last_lost_row = max([self.state.last_lost_row, *output.positions])
            self.state.add_rejects(rejects, output.cause, output.positions)
            if self._findings:
                self._findings.add_rejects(output)
            if self._stream.format:
                self._note_reject(output, record)
            return []
        if isinstance(output, Block):
            self._name_columns(output)
        record_of: RecordOf = (lambda _: record) if isinstance(record, int) else record
        added = self.intake.add(output, record_of, self._decoder, self._placer)
        for bundle in added if is_whole_row else ():
            self.state.last_read_row = int(
                bundle.rows.position.max(initial=self.state.last_read_row)
            )
        for bundle in added if self._stream.format else ():
            last = int(bundle.rows.record.max())
            self.state.last_reading = max(last, self.state.last_reading or 0)
        if self._findings and isinstance(output, Block) and len(output.written):
            self._findings.add_block(output, self._placer.placed, self._decoder.arrival)
        while self._placer.unplaced:
            self._keep(self._placer.unplaced.pop(), record, rejects)
        return added

    def _note_reject(self, rejects: Rejects, record: int | RecordOf) -> None:
        last = np.array([max(rejects.positions, default=0)])
        number = record if isinstance(record, int) else int(np.max(record(last)))
        if number >= self.state.last_refused:
            self.state.last_refused, self.state.last_reject = number, rejects.cause

    def _name_columns(self, block: Block) -> None:
        """Puts the name of their table or topic before the channels that must be kept apart."""
        shared = (self._rules.settings.tables or {}).get(block.table or "", ())
        of_topic = None if self.state.format == TEXT else self._stream.context.channel
        for column in block.columns if shared or of_topic else ():
            if column.channel in shared:
                column.channel = f"{block.table}.{column.channel}"
            column.channel = under_topic(of_topic, column.channel)


def _may_lack_times(stream: Stream, settings: FormatSettings) -> bool:
    """Tells whether messages may be dated by arrival. Release 0.1.0 mixed its topics' messages."""
    is_asked_for = settings.format == TEXT or "arrival_time" in (settings.accept or ())
    return not stream.context.is_format_1 or is_asked_for or bool(settings.pattern)


def _other_station(device: str, own: str, usual: str) -> InputError:
    return InputError(
        f"this file is from the station {own}, but the files of {device} are from {usual}",
        code="other_station",
        advice="if it is the same place, give {choices}; if not, it needs a device of its own",
        setting="station",
        choices=[own],
    )


def _overruled_unit(device: str, rules: StreamRules) -> InputError:
    doubted, others = rules.doubted_units, rules.settings.units or {}
    column, (stated, given) = next(iter(doubted.items()))
    return InputError(
        f"this file gives {column} in {stated}, but an earlier file of {device} that said so was "
        f"read in {given}",
        code="overruled_unit",
        advice="give {choices}, and later files follow that answer",
        setting="units",
        choices=[others | {name: units[n] for name, units in doubted.items()} for n in (1, 0)],
    )


def _reads_alike(
    stored_format: str | None, stored: Json | None, format: str | None, layout: Json | None
) -> bool:
    """Tells whether a new survey reads a stream as the stored one did."""
    if stored_format != format:
        return False
    if _decisions(stored) == (decisions := _decisions(layout)):
        return True
    # An earlier release may have stored it. Reading it again would publish every row again.
    completed = format and stored and formats.decoder_for(format).with_defaults(stored)
    return bool(completed) and _decisions(completed) == decisions


def _decisions(layout: object) -> object:
    """Returns a layout without its notes of what is still open, which change no reading."""
    if not isinstance(layout, dict):
        return layout
    return {
        key: _decisions(part)
        for key, part in layout.items()
        if not (key.endswith("is_open") and isinstance(part, bool))
    }
