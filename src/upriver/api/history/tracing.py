"""From a value back to its raw bytes."""

from collections.abc import Generator
from itertools import islice

from upriver.api.base import CommitLike, Verbs
from upriver.engine import levels, tracing
from upriver.engine.channels import Channel, find_channels
from upriver.engine.rulebook import Rulebook
from upriver.engine.tracing import Trace
from upriver.model import times
from upriver.model.errors import InputError, NotFoundError
from upriver.model.readings import Track
from upriver.model.spans import Span


class TraceVerbs(Verbs):
    def trace(
        self,
        device: str | int,
        channel: str | None = None,
        time: times.TimeLike | None = None,
        *,
        as_of: CommitLike | None = None,
        limit: int | None = None,
    ) -> list[Trace]:
        """The story of the value at one time: one for each source that has a value there.

        Given only a record's id or number, one for each value that came from that record.
        """
        if channel is None and time is None:
            with self._store.reading():
                commit = self._commit_number(as_of)
                return [*islice(tracing.trace_record(self._store, device, commit), limit)]
        if channel is None or time is None:
            raise InputError("give a device, a channel and a time, or only a record's id")
        return self._trace_at(self.device_name(str(device)), channel, time, as_of)[:limit]

    def _trace_at(
        self, device: str, channel: str, time: times.TimeLike, as_of: CommitLike | None
    ) -> list[Trace]:
        store = self._store
        with store.reading():
            zone = Rulebook(store).zone_of(device)
            number, moment = self._commit_number(as_of, zone), times.parse_time(time, zone)
            channels = find_channels(store, Rulebook(store, number), device, [channel], number)
            traces = [
                found
                for series in channels
                for source in series.tracks
                if (
                    found := tracing.trace(
                        store, Track(device, series.name, source), moment, number
                    )
                )
            ]
            if not traces:
                closest = self._closest(channels, moment, number)
                hint = (
                    "" if closest is None else f"; the nearest is at {times.format_time(closest)}"
                )
                raise NotFoundError(f"{channel} has no value at {times.format_time(moment)}{hint}")
            return traces

    def raw(self, record: int | str) -> bytes:
        """A record's bytes, by its id or its number."""
        return b"".join(self.raw_blocks(record))

    def raw_blocks(self, record: int | str) -> Generator[bytes, None, None]:
        """The same, a few megabytes at a time."""
        with self._store.reading():
            yield from self._store.journal.read(self._store.journal.record(record).number)

    def _closest(self, channels: list[Channel], time: int, as_of: int | None) -> int | None:
        for width in (times.HOUR, 30 * times.DAY, 2**64):
            span = Span(time, time).widen(width, width)
            candidates = [
                int(rows.time[abs(rows.time - time).argmin()])
                for channel in channels
                for track in channel.tracks.values()
                for rows in levels.scan(self._store, track, "corrected", span, as_of)
            ]
            if candidates:
                return min(candidates, key=lambda candidate: abs(candidate - time))
        return None
