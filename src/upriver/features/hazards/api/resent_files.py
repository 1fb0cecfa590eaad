"""Undo, for a hazard file that was sent more than once.

Its bytes are stored only the first time. Each later sending adds a rule, with another form or
other options, or the rest of a file that was cut short. The file counts while any sending stands.
"""

from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.events.inputs import HAZARD_OF_FORMAT, came_with_file
from upriver.features.hazards.rules import EruptionRule
from upriver.model.commits import StoredRule
from upriver.model.ids import record_number
from upriver.model.records import Record
from upriver.store import Store


def records_named(rule: StoredRule) -> list[str]:
    named = (rule.body or {}).get("record", [])
    return [named] if isinstance(named, str) else named


def is_ash_format(rule: StoredRule) -> bool:
    """Whether a rule says that a file is an ash fall, which all of that file's forms rely on."""
    return (rule.body or {}).get("format") == "ash"


def hazard_files_of(store: Store, rules: list[int]) -> list[Record]:
    """The hazard files that these rules name, or named before they were revoked."""
    firsts = (store.history.revisions(rule)[0] for rule in rules)
    names = dict.fromkeys(name for rule in firsts for name in records_named(rule))
    return [record for record in map(store.journal.record, names) if _is_hazard_file(store, record)]


def sendings(store: Store, rulebook: Rulebook, record: Record) -> set[int]:
    """The commits whose forms or options for this file are in force."""
    about = rulebook.about_stream(store.journal.stream(record.stream))
    own = (entry for entry in about if not is_ash_format(rulebook.stored[entry.id]))
    options = [entry for entry in own if came_with_file(store, entry.id)]
    return {
        store.history.revisions(entry.id)[0].commit
        for entry in (*rulebook.of_kind(EruptionRule), *options)
        if record.number in map(record_number, entry.rule.records)
    }


def later_sendings(store: Store, rulebook: Rulebook, record: Record) -> list[int]:
    """The commits that sent this hazard file again and still stand, oldest first."""
    if not _is_hazard_file(store, record):
        return []
    stream = store.journal.stream(record.stream)
    excluded = rulebook.for_stream(stream).excluded
    parts = {r.commit for r in store.journal.records_of(stream.id) if r.number not in excluded}
    return sorted(n for n in parts | sendings(store, rulebook, record) if n > record.commit)


def is_abandoned(store: Store, rulebook: Rulebook, record: Record) -> bool:
    """Whether every sending of this hazard file has been undone, the first included."""
    written = store.history.rules_between(record.commit - 1, record.commit)
    new = (rule for rule in written if rule.revision == 1 and not is_ash_format(rule))
    first = {rule.id for rule in new if record.id in records_named(rule)}
    is_first_undone = bool(first) and not rulebook.numbered(first)
    return is_first_undone and not later_sendings(store, rulebook, record)


def _is_hazard_file(store: Store, record: Record) -> bool:
    """One that is left out has no format any more, but its products still tell."""
    is_read = bool(store.catalog.files_read_as(HAZARD_OF_FORMAT, [record.stream]))
    return is_read or bool(store.products.all(record.stream))
