"""Turns a stream's records into stored readings.

A stream that cannot be read to its end reads as it did at the last record at which it could be.
That depends only on the journal and the rules, so a run from scratch finds the same record.
"""

import logging
from bisect import bisect_left
from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np

from upriver.decode import formats
from upriver.decode.decoder import HEAD_BYTES
from upriver.decode.placing import SkippedHourError
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.streams.intake import Decoded, Intake, TrialIntake
from upriver.engine.streams.stream_reader import BadRecord, StreamReader
from upriver.engine.streams.stream_state import StreamState, read_through
from upriver.model.decodings import Decoding
from upriver.model.errors import NotFoundError, UpriverError
from upriver.model.progress import Progress, silent
from upriver.model.records import Stream
from upriver.model.spans import ALWAYS
from upriver.store import Store

log = logging.getLogger(__name__)

_OPENING_MESSAGES = 64


def is_current(decoder: str) -> bool:
    """Tells whether a `format/version` is the installed one. No other format is loaded."""
    name = decoder.partition("/")[0]
    return name in formats.FORMATS and decoder == f"{name}/{formats.FORMATS[name].version}"


def retry(store: Store, stream: int) -> None:
    """Makes the records that a stream failed on wait for the next run again."""
    if (decoding := store.catalog.decoding(stream)) and decoding.error:
        store.catalog.save_decoding(decoding._replace(through_record=read_through(decoding)))


def trial_error(store: Store, rulebook: Rulebook, stream: Stream) -> UpriverError | None:
    """Decodes a stream without storing anything, and returns why that fails, if it does."""
    intake = TrialIntake(store, rulebook, stream)
    reader = StreamReader(store, stream, intake, stream.last_record, None)
    reader.read(silent)
    return reader.error


class StreamDecoding:
    """The decoding of one stream in one commit."""

    def __init__(
        self, store: Store, rulebook: Rulebook, stream: Stream, commit: int, done: Decoded
    ) -> None:
        self._store, self._rulebook, self._stream = store, rulebook, stream
        self._commit, self._done = commit, done
        self._resume: Decoding | None = None

    def run(self, progress: Progress, *, restart: bool) -> None:
        """Reads what is new, or with `restart` everything. A failure is kept with the stream."""
        stream, catalog = self._stream, self._store.catalog
        before = catalog.decoding(stream.id)
        used = before.decoder.partition("/")[0] if before else ""
        if used and used not in formats.FORMATS:
            # Another format would misread it, so its readings stay and its new bytes wait.
            problem = f"{stream.name} needs the package that adds the format {used!r}"
            if restart:
                raise NotFoundError(problem)
            log.warning("%s", problem)
            return
        if restart:
            before = None
        if before and is_current(before.decoder):
            if not before.error:
                self._resume = before
            elif stream.format and stream.size > HEAD_BYTES and _was_searched(before):
                # More messages will not fix it, and each tick would read them all again.
                catalog.save_decoding(before._replace(through_record=stream.last_record))
                return
            elif catalog.extents_from(stream.id):
                # A failure's state lacks the times written, which trials only need to exist.
                kept = before.progress | {"written": ALWAYS}
                self._resume = before._replace(through_record=read_through(before), progress=kept)

        # A trial leaves stored readings untouched by a failure. A live tick has no time for one.
        is_tick = stream.format and self._resume and not self._resume.error
        if before and read_through(before) and not is_tick:
            trial = self._trial(stream.last_record)
            if not trial.read(progress):
                self._fall_back(trial, before, progress)
                return
        whole = self._reader(stream.last_record)
        if whole.read(progress):
            self._save(whole.state, whole.zones, whole.first)
        else:
            before = before and catalog.decoding(stream.id)  # The reader has changed our copy.
            self._resume = before if self._resume and not self._resume.error else None
            self._fall_back(whole, before, progress)

    def read_afresh(self, intake: Intake, progress: Progress) -> bool:
        """Reads the whole stream into an intake. Only if that succeeds is its state saved."""
        reader = StreamReader(self._store, self._stream, intake, self._stream.last_record, None)
        if is_read := reader.read(progress):
            self._save(reader.state, reader.zones, reader.first)
        return is_read

    def _fall_back(self, failed: StreamReader, before: Decoding | None, progress: Progress) -> None:
        """Leaves the stream with the readings of its longest start that can be read."""
        kept = searched = read_through(before) if before else 0
        is_stale = failed.intake.has_stored
        if before and _was_searched(before) and (is_current(before.decoder) or not before.decoder):
            searched = before.through_record
        else:
            is_stale = True

        search = self._last_readable_message if self._stream.format else self._last_readable_record
        last = search(searched, failed)
        if before and not is_current(before.decoder) and (last or 0) < kept:
            last = None  # A newer decoder's question takes away nothing that the older one read.
        if is_stale:
            self._resume = None
            if not last and kept and self._trial(kept).read(silent):
                last = kept

        if last and (reader := self._reader(last)).read(progress):
            self._save(reader.state, reader.zones, reader.first, failed.error, last)
        elif before and kept and not last:
            state = StreamState(**before.progress)
            if is_stale:  # Another version of the decoder may have left it.
                state.decoder = None
            self._save(state, {*before.zones}, None, failed.error, kept)
        else:
            self._reader(0).intake.withdraw_all()
            self._save(StreamState(failed.state.format), set(), None, failed.error)

    def _last_readable_record(self, after: int, failed: StreamReader) -> int | None:
        """Returns the last record at which a file can be read, if there is one.

        It tries each from the end, since a later row can settle a question as well as raise one.
        """
        records = self._store.journal.records_of(self._stream.id, after)
        size, known_bad = self._stream.size, list[BadRecord]()
        for record in reversed(records):
            bad = failed.bad_record
            has_same_layout = failed.state.settled and size > HEAD_BYTES
            size -= record.size
            if record.number >= failed.last or (
                bad and has_same_layout and bad.number <= record.number
            ):
                continue
            known_bad += [bad] if bad else []
            trial = self._trial(record.number)
            if trial.read(silent, known_bad):
                return record.number
            failed = trial
        return None

    def _last_readable_message(self, after: int, _: StreamReader) -> int | None:
        """Returns the last message at which a stream can be read. It bisects among millions."""
        batches = self._store.journal.messages.of(self._stream.id)
        numbers = np.concatenate([batch.numbers for batch in batches])[:-1]

        def fails(number: int) -> bool:
            return not self._trial(int(number)).read(silent)

        new = numbers[numbers > after]
        if readable := bisect_left(new, True, key=fails):
            return int(new[readable - 1])
        # A table's header alone fails too, which can mislead the bisection.
        opening = numbers[:_OPENING_MESSAGES][::-1]
        return next((int(n) for n in opening if n > after and not fails(n)), None)

    def _reader(self, last: int) -> StreamReader:
        intake = Intake(self._store, self._rulebook, self._stream, self._commit, self._done)
        resume = None if self._resume and self._resume.error else self._resume
        return StreamReader(self._store, self._stream, intake, last, resume)

    def _trial(self, last: int) -> StreamReader:
        intake = TrialIntake(self._store, self._rulebook, self._stream)
        return StreamReader(self._store, self._stream, intake, last, deepcopy(self._resume))

    def _save(
        self,
        state: StreamState,
        zones: set[str],
        first: int | None,
        error: UpriverError | None = None,
        last_read: int = 0,
    ) -> None:
        stream, known = self._stream, formats.FORMATS.get(state.format or "")
        if first:
            self._done.records[stream.id] = (first, last_read or stream.last_record)
        if isinstance(error, SkippedHourError) and zones == {error.zone}:
            extents = self._store.catalog.extents_from(stream.id)
            error = error.beside([extent.span for extent in extents])
        message = None
        if error:
            from upriver.decode.table.header import NoHeaderError

            details = replace(error.details, file=None)
            message, state.error_details = replace(details, line=None).message(), asdict(details)
            self._done.readings.setdefault(stream.id, 0)
            state.read_through, state.error_line = last_read, error.line
            state.written = None  # A rule for any period may be the answer.
            state.needs_zone = details.setting == "timezone"
            state.typical_cells = error.typical if isinstance(error, NoHeaderError) else []
            state.columns_wanted = len(state.typical_cells) or None
        name = f"{state.format}/{known.version}" if known else ""
        self._store.catalog.save_decoding(
            Decoding(stream.id, stream.last_record, name, message, sorted(zones), vars(state))
        )
        before = self._resume
        if not (stream.format and before and (before.decoder, {*before.zones}) == (name, zones)):
            self._store.headings.note_reading(stream.id, self._commit)


def _was_searched(decoding: Decoding) -> bool:
    """Tells whether the readable part of a stream is known. Early stores did not look for it."""
    return not decoding.error or decoding.progress.get("read_through") is not None
