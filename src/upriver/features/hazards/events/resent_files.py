"""Undo, for a hazard file that was sent more than once.

Its bytes are stored only the first time. Each later sending adds a rule, with another form or
other options, or the rest of a file that was cut short. The file counts while any sending stands.
"""

from upriver.engine.snapshot import Snapshot
from upriver.features.hazards.events.inputs import HAZARD_OF_FORMAT, came_with_file
from upriver.features.hazards.rules import EruptionRule
from upriver.model.commits import StoredRule
from upriver.model.ids import record_number
from upriver.model.records import Record


def is_ash_format(rule: StoredRule) -> bool:
    """Tells whether a rule marks a file as an ash fall. All of the file's forms rely on it."""
    return (rule.body or {}).get("format") == "ash"


def hazard_files_of(snapshot: Snapshot, rules: list[int]) -> list[Record]:
    """Lists the hazard files that these rules name, or named before they were revoked."""
    firsts = (snapshot.revisions(rule)[0] for rule in rules)
    names = dict.fromkeys(name for rule in firsts for name in rule.records)
    return [record for record in map(snapshot.record, names) if _is_hazard_file(snapshot, record)]


def sendings(snapshot: Snapshot, record: Record) -> set[int]:
    """Returns the commits whose forms or options for this file are in force."""
    about = snapshot.rules.about_stream(snapshot.stream(record.stream))
    own = (entry for entry in about if not is_ash_format(snapshot.rules.stored[entry.id]))
    options = [entry for entry in own if came_with_file(snapshot, entry.id)]
    return {
        snapshot.revisions(entry.id)[0].commit
        for entry in (*snapshot.rules.of_kind(EruptionRule), *options)
        if record.number in map(record_number, entry.rule.records)
    }


def later_sendings(snapshot: Snapshot, record: Record) -> list[int]:
    """Lists the commits that sent this hazard file again and still stand, oldest first."""
    if not _is_hazard_file(snapshot, record):
        return []
    stream = snapshot.stream(record.stream)
    excluded = snapshot.rules.for_stream(stream).excluded
    parts = {r.commit for r in snapshot.records_of(stream.id) if r.number not in excluded}
    return sorted(n for n in parts | sendings(snapshot, record) if n > record.commit)


def is_abandoned(snapshot: Snapshot, record: Record) -> bool:
    """Tells whether every sending of this hazard file has been undone, the first included."""
    written = snapshot.revisions_between(record.commit - 1, record.commit)
    new = (rule for rule in written if rule.revision == 1 and not is_ash_format(rule))
    first = {rule.id for rule in new if record.id in rule.records}
    is_first_undone = bool(first) and not snapshot.rules.numbered(first)
    return is_first_undone and not later_sendings(snapshot, record)


def _is_hazard_file(snapshot: Snapshot, record: Record) -> bool:
    """Tells whether a record is a hazard file. An excluded one is known by its products."""
    is_read = bool(snapshot.files_read_as(HAZARD_OF_FORMAT, [record.stream]))
    return is_read or bool(snapshot.products(record.stream))
