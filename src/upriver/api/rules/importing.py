"""Importing logs and tables of corrections, and keeping their rules in step as they are edited."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import cast

from upriver.api.ingest.delivery import opener, origin_of
from upriver.api.ratings.report import shift_at
from upriver.api.review import proposing
from upriver.api.rules import importers
from upriver.api.rules.importers import ioos_qc, typed_names
from upriver.api.rules.importers.entries import Context, Entry
from upriver.api.rules.importers.names import read_names
from upriver.api.rules.importers.visit_sheet import refuse_known_visits
from upriver.api.rules.importers.workbooks import log_text, read_log
from upriver.api.rules.in_force import InForce, summarise
from upriver.api.rules.log_versions import EarlierFiles, ImportedFile, entry_key, superseded
from upriver.api.visits.misreadings import VisitChecker
from upriver.correct.kinds import parse_rule
from upriver.correct.ratings.shift import DISCHARGE
from upriver.decode.table.dates import DateOrder
from upriver.decode.table.labels import clean_name
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.folder import PathName
from upriver.engine.meaning.channels import merged_order
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.engine.validation.rule_checks import RuleConflict
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.errors import ErrorDetails, InputError, NotFoundError, details_of, nearest_or_all
from upriver.model.rules import Rule
from upriver.model.spans import ALWAYS

_IN_ANY_ORDER = ("visit", "sample", "gauging")
_LARGEST_RECOGNISED = 2**20  # bytes


@dataclass
class Untranslated:
    """An entry that gave no rule, and why."""

    line: int | None
    problem: str


@dataclass
class Imported(Change):
    """What an import did, and which entries it could not translate."""

    kind: str = ""
    entries: int = 0
    imported: int = 0
    untranslated: list[Untranslated] = field(default_factory=list)


@repeatable
def import_rules(
    engine: Engine,
    path: PathName,
    device: str | None = None,
    *,
    names: PathName | None = None,
    settle: str | Mapping[str, str] | None = None,
    channel: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    replaces: PathName | None = None,
    derives: str = DISCHARGE,
    extend: bool = False,
    stack: bool = False,
    propose: bool = False,
    dry_run: bool = False,
) -> Imported:
    """Turns a log or a table of corrections into rules. See `Workspace.import_rules`."""
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise InputError(f"the date order is dmy, mdy or ymd, not {date_order!r}")
    path, result = Path(path), Imported(dry_run=dry_run or propose)
    if path.suffix.lower() == ".toml":
        raise InputError("rules in TOML are read by `upriver rules add`", file=str(path))
    text = read_log(path)
    published = read_names(Path(names)) if names else {}
    with engine.changing("rules import", result) as transaction:
        if replaces:
            _require_imported(transaction, Path(replaces).name)
        context = _context(transaction, device, published, timezone)
        context.channel, context.date_order = channel, cast(DateOrder | None, date_order)
        context.derives, context.extend = derives, extend
        context.check_visit = VisitChecker(transaction, stack=stack).check
        if not stack:
            context.shift_at = partial(shift_at, transaction, device or "", derives)
        lengths = {"*": settle} if isinstance(settle, str) else settle or {}
        context.settle = {glob: abs(times.parse_duration(d)) for glob, d in lengths.items()}
        try:
            result.kind, entries = importers.translate(text, context)
            if not settle and (earlier := _earlier_settling(transaction, context, path, entries)):
                context.settle = earlier
                result.kind, entries = importers.translate(text, context)
        except InputError as error:
            raise error.at(str(path)) from None
        result.warnings += [warning for entry in entries for warning in entry.warnings]
        _count(result, entries, path)

        sync = partial(_sync, transaction, InForce(transaction.rules_before), context)
        if names:
            renames = _renames(context.the_device(), published)
            # A column has one published name, so a table for the same columns is a version.
            sync(Path(names), renames, EarlierFiles.alike)
        entries_of = cache(partial(_stored_entries, transaction, context))

        def versions(earlier: EarlierFiles) -> list[ImportedFile]:
            if any(entry.supersedes for entry in entries):
                return superseded(transaction.rules_before, context.the_device(), entries)
            found = earlier.versions(entries_of, str(replaces) if replaces else None, stack)
            if not found and not stack:
                result.warnings += [
                    ErrorDetails(
                        f"{file.name} has entries like these, and its rules stay in force too",
                        advice="if this file supersedes it, import it again with {replaces}",
                    ).message()
                    for file in earlier.alike()
                ]
            return found

        lines = sync(path, entries, versions)
        _count(result, entries, path)  # Some may contradict rules from elsewhere.
        if summary := summarise(result):
            try:
                # With a device, importers have checked names, against more than the data.
                transaction.apply_rules(stack=stack, check_names=not device)
            except RuleConflict as conflict:
                raise conflict.at(str(path), lines.get(max(conflict.rules))) from None
            transaction.summary = f"{path.name}: {summary}"
        wanted = proposing.as_proposed(transaction, stack=stack) if propose else None
    if wanted:
        files, of = [path, *([Path(names)] if names else [])], context.device or ""
        proposing.propose(engine, result, wanted, dry_run=dry_run, files=files, device=of)
    return result


def kind_of_log(snapshot: Snapshot, path: Path, device: str) -> str | None:
    """Tells which kind of file for `import_rules` this is, if any."""
    if path.stat().st_size > _LARGEST_RECOGNISED:
        return None
    try:
        text = read_log(path)
    except InputError:
        return None
    context = _context(snapshot, device, {}, None)
    for kind, importer in importers.IMPORTERS.items():
        # Nearly any text is YAML, and that is slow to parse.
        if importer is ioos_qc.translate and "qartod" not in text:
            continue
        try:
            if importer(text, context) is not None:
                return kind
        except InputError:  # It took the file for its own, and has a question.
            return kind
    return None


def _count(result: Imported, entries: list[Entry], path: Path) -> None:
    """Notes which entries have a problem, and raises if all do."""
    result.untranslated = [Untranslated(e.line, e.problem) for e in entries if e.problem]
    result.entries, result.imported = len(entries), len(entries) - len(result.untranslated)
    if result.untranslated and not result.imported:
        first = result.untranslated[0]
        details = details_of(first.problem)
        refusal = InputError(details.cause, file=str(path), line=first.line)
        raise refusal.caused_by(details, note="no entry could be imported")


def _context(
    snapshot: Snapshot,
    device: str | None,
    published: dict[str, str],
    timezone: str | None,
) -> Context:
    rulebook, zone = snapshot.rules, timezone and times.zone_name(timezone)

    def current_name(name: str) -> str:
        name = clean_name(name)
        return published.get(name) or rulebook.current_name(device or "", name)

    def names_of(device: str) -> list[str]:
        return [channel.name for channel in snapshot.channels(device)]

    def interval_of(name: str) -> int | None:
        for channel in snapshot.channels(device or ""):
            if current_name(channel.name) == name:
                return snapshot.usual_interval(next(iter(channel.tracks.values())))
        return None

    @cache
    def find_channel(device: str, name: str) -> tuple[str, str | None]:
        name = next((old for old in published if published[old] == name), name)
        found = typed_names.find_channel(snapshot, device, clean_name(name))
        return published.get(found.name, found.name), found.unit

    # Names from an earlier import count too: the log may cover columns that no file has yet.
    renamed = [new for span, _, new in rulebook.renames(device or "") if span == ALWAYS]
    listed = [*published.values()] or [*map(current_name, renamed)]
    in_files = [*map(current_name, names_of(device or ""))]
    known = merged_order([listed, in_files] if published else [in_files, listed])

    return Context(
        device,
        known,
        current_name,
        lambda device: zone or rulebook.zone_of(device),
        names_of,
        interval_of,
        find_channel=find_channel,
        sites=rulebook.sites(),
        find_device=cache(partial(typed_names.find_device, snapshot)),
    )


def _require_imported(snapshot: Snapshot, name: str) -> None:
    """Raises unless a file of this name was ever imported.

    Its rules may all have been replaced since, as when one command is run twice.
    """
    origins = (rule.origin or {} for rule in snapshot.revisions_between(0, snapshot.number))
    known = {origin["file"]: None for origin in origins if "line" in origin}
    if name not in known:
        raise NotFoundError(f"no rules came from {name!r}{nearest_or_all(name, known)}")


def _earlier_settling(
    transaction: Transaction, context: Context, path: Path, entries: list[Entry]
) -> dict[str, int]:
    """Returns the settling times with which a log was last imported, so that its masks stay."""
    bodies = [rule.body() for entry in entries for rule in entry.rules]
    if not any(body["kind"] == "mask" for body in bodies):
        return {}
    alike = EarlierFiles(transaction.rules_before, _origin(path, context), bodies).alike()
    return dict(alike[-1].origin.get("settle", ())) if alike else {}


def _origin(path: Path, context: Context) -> Json:
    """Returns what a file's rules keep of how it was imported."""
    source = origin_of(path, context.device or "", holds_readings=False)
    origin: Json = {"file": source.name, "url": source.url}
    origin |= {"device": context.device or "", "channel": context.channel or ""}
    return origin | ({"settle": [*map(list, context.settle.items())]} if context.settle else {})


def _stored_entries(snapshot: Snapshot, context: Context, record: str) -> list[Entry]:
    """Translates a file as it was once imported. Empty if these options cannot read it."""
    data = snapshot.file_through(snapshot.record(record))
    try:
        return importers.translate(log_text(data), context)[1]
    except InputError:
        return []


def _sync(
    transaction: Transaction,
    in_force: InForce,
    context: Context,
    path: Path,
    entries: list[Entry],
    versions: Callable[[EarlierFiles], list[ImportedFile]],
) -> dict[int, int | None]:
    """Makes the rules from a file match its entries, and returns each rule's line."""
    before, change = transaction.rules_before, transaction.change
    source = origin_of(path, context.device or "", holds_readings=False)
    record = transaction.add_file(opener(path), source)
    origin = _origin(path, context) | {"record": record.id}
    bodies = [rule.body() for entry in entries for rule in entry.rules]
    files = versions(EarlierFiles(before, origin, bodies))
    earlier = sorted((rule for file in files for rule in file.rules), key=lambda rule: rule.id)
    owned = {rule.id for rule in earlier}
    refuse_known_visits(before, entries, owned)
    entries = sorted(entries, key=lambda entry: bool(entry.problem))
    wanted = [(entry.line, rule, in_force.take(rule)) for entry in entries for rule in entry.rules]
    kept = {same for *_, same in wanted}
    edited = {rule.id: rule for rule in earlier if rule.id not in kept}
    with_stand_ins = {entry.line for entry in entries if entry.problem and entry.rules}

    placed: list[tuple[int, Rule]] = []
    lines, reissued = {}, set[int]()
    for line, rule, same in wanted:
        body = rule.body()
        number = same or next(
            (n for n, old in edited.items() if entry_key(old.body) == entry_key(body)), None
        )
        if line in with_stand_ins and number in edited:
            # The rest of the row, such as its sample, stays too.
            was = edited[number].origin
            for old in [old for old in edited.values() if old.origin == was]:
                change.warnings.append(f"rule {old.id}, from line {line}, stays as it was")
                del edited[old.id]
            continue
        # Rules apply in the order of their ids, so one that now follows a newer rule is
        # issued again.
        if number in owned and any(n > number and r.span.overlaps(rule.span) for n, r in placed):
            reissued.add(number)
            edited[number], number = before.stored[number], None
        if number is None or number != same:
            about = origin | {"line": line}
            number = transaction.write_rule(body, rule=number, origin=about)
            edited.pop(number, None)
        else:
            change.unchanged.append(number)
        if rule.kind not in _IN_ANY_ORDER:
            placed.append((number, rule))
        lines[number] = line
    # A slip of the keyboard in an entry must not take its correction away.
    unreadable = {entry.line for entry in entries if entry.problem} - with_stand_ins
    for number, old in edited.items():
        if (line := (old.origin or {}).get("line")) in unreadable and number not in reissued:
            change.warnings.append(f"rule {number}, from line {line}, stays as it was")
            continue
        note = f"no longer in {source.name}"
        transaction.write_rule(None, rule=number, note=note)
    return lines


def _renames(device: str, published: dict[str, str]) -> list[Entry]:
    keys = {"kind": "channel", "device": device}
    rules = [parse_rule(keys | {"channel": a, "rename": b}) for a, b in published.items() if a != b]
    return [Entry(None, rules)]
