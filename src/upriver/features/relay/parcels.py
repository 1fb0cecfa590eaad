"""Packs what the shore does not have yet into parcels."""

import hashlib
import logging
import secrets
from collections import defaultdict
from functools import partial
from math import isnan
from typing import NamedTuple

import numpy as np

from upriver.engine.feed import Feed, LiveMessage
from upriver.engine.snapshot import Snapshot
from upriver.features.relay import mirroring
from upriver.features.relay import protocol as relay
from upriver.features.relay.protocol import (
    Extras,
    Parcel,
    ParcelRecords,
    ParcelSeries,
    ShorePosition,
    Words,
)
from upriver.features.relay.restating import on_the_wire, restated_spans
from upriver.model.errors import UpriverError
from upriver.model.meaning import Meaning
from upriver.model.notes import note_of
from upriver.model.rows import Rows
from upriver.model.rules import matches
from upriver.model.spans import Span
from upriver.publish.copies.differences import head_of, is_in_history, next_changes
from upriver.publish.copies.walk import Cursor
from upriver.publish.publisher import PublisherSettings

log = logging.getLogger(__name__)

# A parcel's target size: bytes of values before compression, and as many again of raw records.
_SMALLEST_SIZE, _LARGEST_SIZE = 2**13, 2**20
_RECORDS_AT_ONCE = 8000
_RECORD_OVERHEAD = 64  # bytes: its id, time and length
_LARGEST_RECORD = relay.LARGEST_PARCEL - relay.LARGEST_JSON - 2 * _LARGEST_SIZE


class Packed(NamedTuple):
    """A parcel that is ready to send, and whether it brings the shore up to date."""

    position: ShorePosition  # of the shore, once it has this
    message: bytes | None  # None if nothing that was selected has changed
    rows: int
    is_last: bool


def new_id() -> str:
    return secrets.token_urlsafe(12)


class Parcels:
    """Makes one publisher's parcels, in a size that suits the link."""

    def __init__(self, settings: PublisherSettings, every: int, *, raw: bool) -> None:
        self._settings, self._every, self._raw = settings, every, raw
        self._selection = _digest(settings.device, settings.channel, every)
        self._raw_selection = _digest(settings.device)
        self._meanings: dict[tuple[str, str], Meaning] = {}
        self._meanings_version = -1, -1
        self._restated: dict[tuple[int, int], dict[int, Span]] = {}  # of the commits in hand
        self._devices: list[str] = []
        self._own: list[str] = []
        self.target_size = _SMALLEST_SIZE

    def fit_to_link(self, took: int, time_limit: int) -> None:
        """Adjusts the size of parcels to how long the last one took.

        A parcel that takes longer than the time limit would never arrive.
        """
        if took < time_limit / 8:
            self.target_size = min(2 * self.target_size, _LARGEST_SIZE)
        elif took > time_limit / 3:
            self.target_size = max(self.target_size // 2, _SMALLEST_SIZE)

    def after(self, shore: ShorePosition | None, feed: Feed) -> Packed | None:
        """Packs the parcel that follows the shore's position, or None in an empty workspace."""
        head = head_of(feed)
        if not head[0]:
            return None
        snapshot, start = feed.snapshot, self._start(shore, feed)
        restated = partial(self._restated_spans, feed)

        def difference(track: int, span: Span, place: Cursor) -> Rows:
            if start.is_repair:
                return mirroring.all_rows(feed, self._every, start.intervals, track, span, place)
            if track in restated(place.after, place.through):
                return mirroring.all_rows(feed, self._every, [self._every], track, span, place)
            return mirroring.changed_rows(feed, self._every, track, span, place)

        changes, place = next_changes(
            feed, start.place, self._settings.selects, difference, self.target_size, restated
        )
        messages, record = self._records(start.record, feed)
        is_last = place.after == head[0] and not (self._raw and record < snapshot.last_record())
        is_repair = start.is_repair and not place.after
        position = start.model_copy(
            update={"head": head, "place": place, "record": record, "is_repair": is_repair}
        )
        if start is shore and not (changes or messages):
            return Packed(position, None, 0, is_last)

        by_stream = defaultdict[int, list[LiveMessage]](list)
        for message in messages:
            by_stream[message.stream.id].append(message)
        position = position.model_copy(update={"parcel": new_id()})
        parcel = Parcel(
            id=position.parcel,
            follows=shore.parcel if shore else None,
            position=position,
            series=[self._series(feed, snapshot, track, rows) for track, rows in changes],
            records=[_describe_records(snapshot, part) for part in by_stream.values()],
            own=self._own_devices(snapshot),
        )
        raw = b"".join(message.data for part in by_stream.values() for message in part)
        count = sum(len(rows) for _, rows in changes) + len(messages)
        return Packed(position, relay.pack(parcel, raw), count, is_last)

    def _restated_spans(self, feed: Feed, after: int, through: int) -> dict[int, Span]:
        if (commits := (after, through)) not in self._restated:
            self._restated = {commits: restated_spans(feed, self._settings.selects, *commits)}
        return self._restated[commits]

    def _start(self, shore: ShorePosition | None, feed: Feed) -> ShorePosition:
        """Returns the shore's position, or a new one if the history or selection differs."""
        workspace = feed.snapshot.commit(1).time
        if shore and shore.workspace != workspace:
            raise UpriverError(relay.NAME_TAKEN)
        is_ours = shore is not None and is_in_history(feed, shore.head)
        if shore and is_ours and shore.selection == self._selection:
            return shore
        keeps_raw = is_ours and shore is not None and shore.raw_selection == self._raw_selection
        return ShorePosition(
            parcel="",
            workspace=workspace,
            head=(0, 0),
            selection=self._selection,
            intervals=tuple(sorted({self._every, *(shore.intervals if shore else ())})),
            place=Cursor(),
            is_repair=shore is not None,
            raw_selection=self._raw_selection,
            record=shore.record if shore and keeps_raw else 0,
        )

    def _own_devices(self, snapshot: Snapshot) -> list[str]:
        """Lists the selected devices that have an MMSI and are not AIS targets."""
        devices = snapshot.devices()
        if devices != self._devices:
            self._devices, targets = devices, set(snapshot.passing_devices())
            self._own = [
                device
                for device in devices
                if relay.MMSI_MARK in device
                and device not in targets
                and matches(self._settings.device, device)
            ]
        return self._own

    def _records(self, after: int, feed: Feed) -> tuple[list[LiveMessage], int]:
        """Returns the next raw records to send, and the number of the last one looked at."""
        if not self._raw:
            return [], after
        if not (waiting := feed.messages(after, _RECORDS_AT_ONCE)):
            return [], feed.snapshot.last_record()
        chosen, bytes_left = [], self.target_size
        for message in waiting:
            after = message.number
            if len(message.data) > _LARGEST_RECORD:
                log.warning("record %s is too large to relay, and stays on board", message.id)
            elif matches(self._settings.device, message.stream.device):
                chosen.append(message)
                bytes_left -= len(message.data) + _RECORD_OVERHEAD
                if bytes_left <= 0:
                    break
        return chosen, after

    def _series(self, feed: Feed, snapshot: Snapshot, number: int, rows: Rows) -> ParcelSeries:
        track = snapshot.track(number)
        used, places = np.unique(rows.note, return_inverse=True)
        notes = [*map(note_of, used.tolist())]
        extras = [note.extras() for note in notes]
        times, cells = rows.time.tolist(), zip(rows.value.tolist(), rows.text.tolist(), strict=True)
        meaning = self._meaning(snapshot, track.device, track.channel)
        return ParcelSeries(
            **track._asdict(),
            unit=meaning.unit if meaning else None,
            meaning=on_the_wire(meaning) if meaning else None,
            steps=[time - before for before, time in zip([0, *times], times, strict=False)],
            values=[text if isnan(value) else value for value, text in cells],
            flags=rows.flag.tolist(),
            notes=places.tolist(),
            words=[Words(note.reason, note.code, note.tests) for note in notes],
            kinds=[[reason.kind.value for reason in note.reasons] for note in notes],
            extras=[Extras(**each) for each in extras] if any(extras) else [],
            records=feed.record_ids(rows) if self._raw else [],
        )

    def _meaning(self, snapshot: Snapshot, device: str, channel: str) -> Meaning | None:
        version = snapshot.meanings_version()
        if version != self._meanings_version:
            self._meanings, self._meanings_version = {}, version
        if (device, channel) not in self._meanings:
            known = snapshot.channels(device)
            self._meanings |= {(device, found.name): snapshot.meaning(found) for found in known}
        return self._meanings.get((device, channel))


def _describe_records(snapshot: Snapshot, messages: list[LiveMessage]) -> ParcelRecords:
    stream = messages[0].stream
    # The shore gets no rules, so it is told the times by the corrected clock.
    arrivals = np.array([message.arrival for message in messages])
    return ParcelRecords(
        collector=stream.collector,
        url=stream.name,
        format=stream.format or relay.UNDECODED,
        device=stream.device,
        label=stream.label,
        ids=[message.id for message in messages],
        arrivals=snapshot.rules.for_stream(stream).true_arrivals(arrivals).tolist(),
        lengths=[len(message.data) for message in messages],
        topic=stream.context.topic,
        channel=stream.context.channel,
        is_late=stream.context.is_late,
    )


def _digest(*keys: object) -> str:
    return hashlib.sha256(repr(keys).encode()).hexdigest()[:12]
