"""Lists a device's runs of conflicts with the ways to settle each, and settles one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from itertools import islice
from typing import Literal

import numpy as np

from upriver.api.conflicts.remedies import RuleKeys, masks_for, shift_for
from upriver.api.conflicts.runs import Dispute, Side, disputes_of, rivals_at
from upriver.api.conflicts.shifts import find_shift, second_start, spoken
from upriver.api.rules.adding import add_drafts
from upriver.api.rules.toml_files import drafts_of
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import NotFoundError
from upriver.model.spans import ALWAYS
from upriver.model.times import format_time
from upriver.model.wording import plural

MOST_RUNS = 50
_EXAMPLES = 5


@dataclass
class ConflictSide:
    """A file or a feed that gives one of the values."""

    name: str
    record: str
    zones: list[str]


@dataclass
class ConflictExample:
    """What each side says of one channel at one time."""

    time: str
    channel: str
    values: list[float | str | None]


@dataclass
class Remedy:
    """One way to settle a run. Its `id` holds while the run stays as it is."""

    id: str
    kind: Literal["keep", "zone", "clock"]
    side: int  # the index of the one that is kept or moved
    summary: str


@dataclass
class ConflictRun:
    """All the conflicts between the same files."""

    device: str
    first: str
    last: str
    times: int
    conflicts: int  # over all its channels
    channels: list[str]
    sides: list[ConflictSide]
    examples: list[ConflictExample]
    evidence: str | None = None  # that a shift in time explains it
    remedies: list[Remedy] = field(default_factory=list)


@dataclass
class Settled(Change):
    """What settling a run did."""

    conflicts_before: int = 0  # of the whole device
    conflicts_after: int = 0
    moved: int = 0  # readings, to another time


def list_conflicts(snapshot: Snapshot, device: str | None) -> list[ConflictRun]:
    """Lists the latest runs of a device, of a site's instruments, or of every device."""
    devices = [device] if device else sorted({*snapshot.devices()} - {*snapshot.rules.sites()})
    return [run for name in devices for run, _ in _runs(snapshot, name)]


@repeatable
def settle(
    engine: Engine, device: str, remedy: str, reason: str | None, *, dry_run: bool
) -> Settled:
    """Applies one of the remedies that `list_conflicts` gives."""
    result = Settled(dry_run=dry_run)
    with engine.changing("conflicts", result) as transaction:
        offers = (
            (run, each, makers)
            for run, makers in _runs(transaction, device)
            for each in run.remedies
        )
        if not (found := next((offer for offer in offers if offer[1].id == remedy), None)):
            raise NotFoundError(f"{device} has no conflicts now with the remedy {remedy!r:.40}")
        run, chosen, makers = found
        rules = [keys | {"reason": reason or chosen.summary} for keys in makers[remedy]()]
        result.conflicts_before = _count(transaction, run.device)
        add_drafts(transaction, drafts_of(rules), stack=chosen.kind == "clock")
        result.conflicts_after = _count(transaction, run.device)
        result.moved = sum(move.readings for move in transaction.moves)
        if result.writes_rules:
            about = f"{plural(run.conflicts, 'conflict')} of {run.device}"
            transaction.summary = f"settled {about}: {chosen.summary}"
    return result


def _count(snapshot: Snapshot, device: str) -> int:
    return sum(len(snapshot.conflict_times(n, ALWAYS)) for n in snapshot.tracks(device).values())


_Makers = dict[str, Callable[[], list[RuleKeys]]]  # of each remedy's rules, by its id


def _runs(snapshot: Snapshot, device: str) -> Iterator[tuple[ConflictRun, _Makers]]:
    device = snapshot.device_name(device)
    if not (snapshot.tracks(device) or snapshot.streams(device)):
        raise snapshot.unknown_device(device)
    instruments = (entry.rule.instrument for entry in snapshot.rules.deployments_at(device))
    devices = dict.fromkeys([device, *instruments])
    disputes = (dispute for name in devices for dispute in disputes_of(snapshot, name))
    for dispute in islice(disputes, MOST_RUNS):
        run = _describe(snapshot, dispute)
        yield run, _add_remedies(snapshot, dispute, run)


def _describe(snapshot: Snapshot, dispute: Dispute) -> ConflictRun:
    examples = []
    for track, times in islice(dispute.by_track.items(), _EXAMPLES):
        rows, _ = rivals_at(snapshot, track, times[:1])
        channel = snapshot.track(track).channel
        examples.append(ConflictExample(format_time(int(times[0])), channel, rows.cells()))
    return ConflictRun(
        dispute.device,
        first=format_time(dispute.span.start),
        last=format_time(dispute.span.stop - 1),
        times=len(dispute.times),
        conflicts=sum(map(np.size, dispute.by_track.values())),
        channels=[*dict.fromkeys(snapshot.track(track).channel for track in dispute.by_track)],
        sides=[_side(snapshot, dispute, side) for side in dispute.sides],
        examples=examples,
    )


def _side(snapshot: Snapshot, dispute: Dispute, side: Side) -> ConflictSide:
    stream, decoding = snapshot.stream(side.stream), snapshot.decoding(side.stream)
    record = snapshot.record(stream.last_record)
    name = stream.collector if stream.format else stream.name
    others = [snapshot.stream(other.stream) for other in dispute.sides if other != side]
    if any(other.id == stream.id for other in others):
        line = second_start(snapshot, dispute) if len(dispute.sides) == 2 else None
        turn = ("before", "from")[side.turn] + f" line {line}" if line else f"value {side.turn + 1}"
        name += f" ({turn})"
    elif any(name in (other.name, other.collector) for other in others):
        name += f" (record {record.number})"
    return ConflictSide(name, record.id, decoding.zones if decoding else [])


def _add_remedies(snapshot: Snapshot, dispute: Dispute, run: ConflictRun) -> _Makers:
    makers: _Makers = {}

    def offer(kind: Literal["keep", "zone", "clock"], side: int, summary: str) -> str:
        about = (dispute.device, dispute.sides, run.first, run.last, side, summary)
        run.remedies.append(
            Remedy(sha256(repr(about).encode()).hexdigest()[:8], kind, side, summary)
        )
        return run.remedies[-1].id

    if found := find_shift(snapshot, dispute):
        run.evidence = found.evidence
        for index, shift in enumerate((-found.shift, found.shift)):
            if not (rule := shift_for(snapshot, dispute, dispute.sides[index], shift)):
                continue
            name, way = (
                run.sides[index].name,
                f"{spoken(shift)} {'later' if shift > 0 else 'earlier'}",
            )
            if zone := rule.get("timezone") or rule.get("force_timezone"):
                remedy = offer("zone", index, f"read {name} in {zone}, which is {way}")
            else:
                remedy = offer("clock", index, f"move {name} {way}, as a clock error")
            makers[remedy] = partial(list, [rule])
    for index, side in enumerate(dispute.sides):
        remedy = offer("keep", index, f"keep the values of {run.sides[index].name}")
        makers[remedy] = partial(masks_for, snapshot, dispute, side)
    return makers
