"""Erases records that should never have been stored, with all that came from them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath

from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.folder import read_settings
from upriver.engine.removal import erasing, purging
from upriver.engine.removal.approved import approved_losses
from upriver.engine.removal.erasing import RecordsToErase
from upriver.engine.removal.text_search import records_containing
from upriver.engine.snapshot import Snapshot
from upriver.engine.ticks import spool
from upriver.model.approvals import APPROVAL
from upriver.model.errors import InputError, NotFoundError, StoreError
from upriver.model.records import IN_ZIP, Record, Stream
from upriver.model.times import format_time
from upriver.model.wording import first_few, plural

_listed = partial(first_few, most=5)


@dataclass
class ErasedRecord:
    """A message, or a part of a file, that is erased."""

    record: str
    number: int
    name: str  # of the file, or the collector's URL
    device: str
    bytes: int


@dataclass
class ApprovedLoss:
    """An approved range of a channel, which an erasure would take values from."""

    device: str
    channel: str
    approval: int
    start: str
    through: str

    def __str__(self) -> str:
        return f"{self.device} {self.channel} from {self.start} through {self.through}"


@dataclass
class Erased(Change):
    """What an erasure did, or on a dry run what it would do."""

    records: list[ErasedRecord] = field(default_factory=list)
    products: int = 0
    copies: list[str] = field(default_factory=list)  # that it cannot reach
    approved: list[ApprovedLoss] = field(default_factory=list)  # which must be reopened first
    finishes: list[int] = field(default_factory=list)  # commits of erasures that were interrupted


def erase(
    engine: Engine,
    names: Sequence[int | str],
    *,
    reason: str,
    containing: str | None = None,
    dry_run: bool = False,
) -> Erased:
    """Erases records by their ids or numbers, files by their names, or all that hold a text."""
    engine.require_writable()
    if not reason.strip():
        raise InputError("an erasure is recorded with why", advice="give {reason}")
    if containing == "":
        raise InputError("every record contains an empty text")
    if containing and containing in reason:
        raise InputError("the reason is kept for good, so it must not hold the text to erase")
    if containing:
        spool.drain(engine)
    used_before = purging.objects_in_use(engine)
    if not dry_run:
        engine.flush()  # Or a service may pack the messages meanwhile.
    result = _commit(engine, names, reason.strip(), containing, dry_run)
    if dry_run:
        return result
    try:
        has_publishers = bool(read_settings(engine.path).get("publish"))
        left = purging.purge(engine, used_before, keeps_names=has_publishers)
    except StoreError as error:
        raise StoreError(_unfinished(error.message), code="unfinished") from error
    if not left.is_finished:
        cause = "another program is still reading the old files"
        raise StoreError(_unfinished(cause), code="unfinished")
    if left.names:
        result.copies.append(f"the names {_listed(left.names)}, by which publishers withdraw rows")
    if left.objects:
        result.copies.append(
            f"{plural(len(left.objects), 'object')} in storage, which a thin backup or another "
            f"workspace may need: {', '.join(left.objects)}"
        )
    return result


def _unfinished(cause: str) -> str:
    return f"the erasure is not finished: {cause}. Repeat the command to finish it"


@repeatable
def _commit(
    engine: Engine, names: Sequence[int | str], reason: str, containing: str | None, dry_run: bool
) -> Erased:
    result = Erased(dry_run=dry_run)
    with engine.changing("erase", result) as transaction:
        result.finishes = purging.unfinished(transaction)
        selections = _select(transaction, names, containing)
        if not (selections or result.finishes or names):
            raise NotFoundError(
                "no record contains that text" if containing else "name a record or a file to erase"
            )
        # An interrupted command has not said which copies remain.
        if records := [*purging.unfinished_records(transaction), *_records_in(selections)]:
            result.copies = [*_copies(engine, transaction, records)]
        if containing:
            result.copies += _written_by_people(transaction, containing)
        if not selections:
            return result
        result.records = [
            ErasedRecord(record.id, record.number, stream.name, stream.device, record.size)
            for stream, records, *_ in selections
            for record in records
        ]
        result.warnings += _later_parts(selections)
        result.products = erasing.erase(transaction, selections)
        result.approved = [
            ApprovedLoss(*track[:2], pin.approval.id, *map(format_time, span.widen(0, -1)))
            for track, pin, span in approved_losses(transaction, _records_in(selections))
        ]
        _refuse_approved(result)
        of = _listed([*dict.fromkeys(each.stream.name for each in selections)])
        transaction.summary = f"erased {plural(len(result.records), 'record')} of {of}: {reason}"
    return result


def _refuse_approved(result: Erased) -> None:
    """Raises if approved values would go. A dry run only says so."""
    if result.approved:
        ranges = _listed([*dict.fromkeys(map(str, result.approved))])
        cause = f"approved values rest on this, so they must be reopened first: {ranges}"
        if not result.dry_run:
            raise InputError(f"nothing was erased: {cause}", code="approved")
        result.warnings.append(cause)


def _select(
    snapshot: Snapshot, names: Sequence[int | str], containing: str | None
) -> list[RecordsToErase]:
    records = [*records_containing(snapshot, containing)] if containing else []
    files = []
    for name in names:
        try:
            records.append(snapshot.record(name))
        except NotFoundError:
            files += _file_named(snapshot, str(name))
    return erasing.select(snapshot, [r for r in records if not snapshot.is_erased(r.number)], files)


def _file_named(snapshot: Snapshot, name: str) -> list[int]:
    """Returns the stream of the one file with a name, or those of a zip file's members.

    It returns none for a file that has been erased.
    """
    stored = [stream for stream in snapshot.streams() if not stream.format]
    found = [s for s in stored if s.name == name] or [
        s for s in stored if s.name == PurePath(name).name
    ]
    if not found:
        return _members_of(snapshot, stored, name)
    parts = [records[0] for stream in found if (records := snapshot.records_of(stream.id))]
    if len(parts) > 1:
        choices = _listed([_described(snapshot, record) for record in parts])
        raise InputError(f"{len(parts)} files are called {name}; name the record: {choices}")
    return [record.stream for record in parts]


def _members_of(snapshot: Snapshot, stored: list[Stream], name: str) -> list[int]:
    """Returns the streams of the files that came in the one zip file with a name."""
    prefixes = (f"{name}/", f"{PurePath(name).name}/")
    found = [s for s in stored if s.name.startswith(prefixes) and name.lower().endswith(".zip")]
    if not found:
        raise NotFoundError(f"there is no record or file {name!r}; `upriver log` lists them")
    parts = [records[0] for stream in found if (records := snapshot.records_of(stream.id))]
    if len({(record.commit, record.url.partition(IN_ZIP)[0]) for record in parts}) > 1:
        choices = _listed([_described(snapshot, record) for record in parts])
        raise InputError(f"several zip files are called {name}; name the records: {choices}")
    return [record.stream for record in parts]


def _later_parts(selections: list[RecordsToErase]) -> Iterator[str]:
    for stream, records, named, _ in selections:
        if not stream.format and (later := sum(record.number > named for record in records)):
            yield (
                f"{stream.name} grew after record {named}, and {plural(later, 'later part')} "
                "cannot be read without it; to have those rows back, ingest the file without "
                "the erased lines"
            )


def _records_in(selections: list[RecordsToErase]) -> list[Record]:
    return [record for each in selections for record in each.records]


def _copies(engine: Engine, snapshot: Snapshot, records: list[Record]) -> Iterator[str]:
    """Yields the copies that an erasure cannot reach."""
    first, numbers = min(records, key=lambda r: r.commit), {record.number for record in records}
    files = [s for s in map(snapshot.stream, {record.stream for record in records}) if not s.format]
    streams, names = {file.id for file in files}, {file.name for file in files}
    parts = [record for record in records if record.stream in streams]
    if urls := [*dict.fromkeys(part.url for part in parts)]:
        yield f"the file where it came from: {_listed(urls)}"
    twins = {t for p in parts if not snapshot.is_erased(p.number) for t in snapshot.twins_of(p)}
    namesakes = (s.id for s in snapshot.streams() if s.name in names and s.id not in streams)
    twins |= {record for stream in namesakes for record in snapshot.records_of(stream)[:1]}
    if others := [_described(snapshot, r) for r in sorted(twins) if r.number not in numbers]:
        yield f"other records with the same bytes or name, unless erased too: {_listed(others)}"
    yield f"backups, copies and exports made since {format_time(first.arrival)[:19]}Z"
    for kind, name, commit in engine.citations.all():
        if commit >= first.commit and kind != APPROVAL:
            yield f"{kind} {name}; commit {commit}, which it cites, loses whatever is erased"
    for name, keys in read_settings(snapshot.path).get("publish", {}).items():
        type_name = keys.get("type") if isinstance(keys, dict) else None
        yield (
            f"what the {type_name} publisher {name} has sent: its next sync withdraws the values, "
            "but any history and raw bytes stay there"
        )
    if url := snapshot.storage_url():
        yield f"objects in {url} that 0.1.0 wrote, or that a thin backup or another copy needs"
    yield "freed blocks of the disk, until the system writes over them"


def _written_by_people(snapshot: Snapshot, text: str) -> Iterator[str]:
    """Yields the rules and the log's entries that hold a text, since those stay."""
    quoted = json.dumps(text)[1:-1]
    revisions = snapshot.revisions_between(0, snapshot.number)
    if rules := {r.id for r in revisions if quoted in json.dumps([r.body, r.note])}:
        yield f"the same text in the history of rule {_listed([*map(str, sorted(rules))])}"
    commits = snapshot.commits_between(0, snapshot.number)
    if entries := [str(commit.id) for commit in commits if text in commit.summary]:
        yield f"the same text in the log, at commit {_listed(entries)}"


def _described(snapshot: Snapshot, record: Record) -> str:
    device = snapshot.stream(record.stream).device
    return f"{record.number} ({device}, {format_time(record.arrival)[:19]}Z)"
