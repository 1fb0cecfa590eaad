"""Makes the rules that settle a dispute: masks on the other sides, or a zone or a clock's error."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

import numpy as np

from upriver.api.conflicts.runs import Dispute, Side, rivals_at
from upriver.api.conflicts.shifts import second_start
from upriver.correct.rivals import are_among
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.stream_state import StreamState
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.rows import Column
from upriver.model.rules import only_named
from upriver.model.spans import ALWAYS, Span

MOST_MASKS = 1000

RuleKeys = dict[str, Any]

_ZONE_STEP = 30 * times.MINUTE
_OFFSETS = Span(-12 * times.HOUR, 14 * times.HOUR + 1)


def masks_for(snapshot: Snapshot, dispute: Dispute, kept: Side) -> list[RuleKeys]:
    """Masks what the other sides say in a dispute, and no reading that nobody disputes."""
    others = [side.stream for side in dispute.sides if side.stream != kept.stream]
    channels = defaultdict[tuple[str, Span, int | None, tuple[int, ...]], list[str]](list)
    for track, disputed in dispute.by_track.items():
        _, channel, source = snapshot.track(track)
        rows, turns = rivals_at(snapshot, track, disputed)
        # A record cannot tell a stream's own readings apart, so those are masked line by line.
        own = rows[(rows.stream == kept.stream) & (turns != kept.turn)]
        for time, line, record in np.column_stack([own.time, own.position, own.record]).tolist():
            channels[source, Span(time, time + 1), line, (record,)].append(channel)
        if others:
            spans, records = _stretches(snapshot, dispute, track, others)
            for span in spans:
                channels[source, span, None, records].append(channel)
        if max([len(channels), *(len(key[-1]) for key in channels)]) > MOST_MASKS:
            raise InputError(
                f"that would take more than the limit of {MOST_MASKS:,} masks or records; "
                "leave the wrong file out, or correct its clock"
            )
    return [
        {
            "kind": "mask",
            "device": only_named(dispute.device),
            "channel": [*map(only_named, names)],
            "from": times.format_time(span.start),
            "through": times.format_time(span.stop - 1),
            "record": [*records],
        }
        | ({"source": source} if source else {})
        | ({} if line is None else {"line": line})
        for (source, span, line, records), names in channels.items()
    ]


def _stretches(
    snapshot: Snapshot, dispute: Dispute, track: int, streams: list[int]
) -> tuple[list[Span], tuple[int, ...]]:
    """Finds the ranges in which all that only some streams say is disputed, and their records."""
    disputed, records, undisputed = dispute.by_track[track], set[int](), list[Column]()
    for window in snapshot.windows([track], dispute.span):
        rows = snapshot.deliveries(track, window)
        is_theirs = np.isin(rows.stream, streams)
        theirs = rows[is_theirs]
        records.update(np.unique(theirs.record).tolist())
        alone = theirs.time[~are_among(theirs, rows[~is_theirs])]
        undisputed.append(np.setdiff1d(alone, disputed))
    spared = np.concatenate(undisputed)
    # The ends are the whole dispute's where they can be, so that channels share their masks.
    every = np.setdiff1d(dispute.times, spared)
    stretch = spared.searchsorted(every)
    wanted = np.unique(spared.searchsorted(disputed))
    firsts, lasts = (
        every[stretch.searchsorted(wanted)],
        every[stretch.searchsorted(wanted, "right") - 1],
    )
    return [*map(Span, firsts.tolist(), (lasts + 1).tolist())], tuple(sorted(records))


def shift_for(snapshot: Snapshot, dispute: Dispute, side: Side, shift: int) -> RuleKeys | None:
    """Returns the rule that moves a side in time: another zone if it can be, or a clock's error."""
    stream = snapshot.stream(side.stream)
    if stream.format:
        return None
    keys: RuleKeys = {"device": only_named(stream.device), "record": stream.last_record}
    if dispute.is_within_a_stream:
        line = second_start(snapshot, dispute)
        keys |= {"from_line": line} if side.turn else {"through_line": line - 1}
    elif zone := _other_zone(snapshot, side, shift, dispute.span.start):
        return {"kind": "decode"} | keys | zone
    offset = "-" * (shift < 0) + times.format_duration(abs(shift))
    return {"kind": "clock", "offset": offset} | keys


def _other_zone(snapshot: Snapshot, side: Side, shift: int, time: int) -> RuleKeys | None:
    decoding = snapshot.decoding(side.stream)
    rules = snapshot.rules.for_stream(snapshot.stream(side.stream))
    has_periods = any(span != ALWAYS for span, _ in rules.zones)
    if shift % _ZONE_STEP or not decoding or len(decoding.zones) != 1 or has_periods:
        return None
    local = times.to_datetime(time).astimezone(times.zone_info(decoding.zones[0]))
    offset = times.nanoseconds(local.utcoffset() or timedelta())
    state = StreamState(**decoding.progress)
    if not _OFFSETS.holds(offset - shift):
        return None
    if rules.settings.force_timezone or state.has_stated_zone:
        return {"force_timezone": times.offset_name(offset - shift)}
    return {"timezone": times.offset_name(offset - shift)} if state.needs_zone else None
