"""Explains why a stream was not decoded, with advice that fits how its files arrive."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.stream_state import TEXT_ONLY, error_of
from upriver.model.descriptions import DecodeRule
from upriver.model.errors import ErrorDetails
from upriver.model.ids import record_number
from upriver.model.records import BY_HAND, Stream

_URLS_BY_HAND = ("file:", "upload:")
# These are true of one file alone. Later files without a header borrow the names from it.
_OF_ONE_FILE = ("start", "columns", "later_columns")


def explain(details: ErrorDetails, snapshot: Snapshot, stream: Stream, record: str) -> str:
    """Returns the message about a record. For a collected one, it advises a `decode` rule."""
    # Release 0.1.0 stored only text, which may advise an option of `ingest`.
    may_have_setting = details.setting or details.code == TEXT_ONLY
    if not may_have_setting:
        return details.message()
    began_by_hand = stream.collector in BY_HAND
    if began_by_hand and snapshot.record(record).url.startswith(_URLS_BY_HAND):
        return details.message()
    from upriver.collect.wording import as_rule_command

    if details.code == "overruled_unit":
        return as_rule_command(details, {"record": _asked_alike(snapshot, stream) or record})
    is_zone_in_doubt = snapshot.rules.for_stream(stream).zone_choices
    is_of_one = details.setting in _OF_ONE_FILE and not stream.format  # A feed connects again.
    if is_of_one or began_by_hand or is_zone_in_doubt:
        return as_rule_command(details, {"record": record})
    return as_rule_command(details, _collected_files(snapshot, stream))


def refusals(snapshot: Snapshot, streams: Iterable[int]) -> Iterator[str]:
    """Yields a message for each of these streams that could not be decoded."""
    for number in streams:
        decoding = snapshot.decoding(number)
        if decoding and decoding.error:
            stream = snapshot.stream(number)
            details = replace(error_of(decoding), file=stream.name)
            yield explain(details, snapshot, stream, snapshot.record(stream.last_record).id)


def _asked_alike(snapshot: Snapshot, stream: Stream) -> list[str]:
    """Lists the files that wait with the same question about units as this one.

    A rule for their collector would also be about its other tables, which lack those columns.
    """
    questions = [rule.ask_units for rule in snapshot.rules.unit_questions(stream)]
    waiting: set[str] = set()
    for rule in (entry.rule for entry in snapshot.rules.of_kind(DecodeRule, stream.device)):
        if rule.units:
            waiting -= {*rule.records}
        elif rule.ask_units in questions:
            waiting |= {*rule.records}
    return sorted(waiting, key=record_number)


def _collected_files(snapshot: Snapshot, stream: Stream) -> dict[str, str]:
    """Returns the keys that select a collector's files in a rule that overrides the others."""
    if stream.context.topic:  # Its collector's other topics may be of another kind.
        return {"collector": stream.collector, "device": stream.device}
    for rule in (entry.rule for entry in snapshot.rules.about_stream(stream)):
        is_specific = rule.device or rule.record
        # Only a rule that names the device overrides one that does.
        if is_specific and isinstance(rule, DecodeRule) and (rule.timezone or rule.settings()):
            return {"collector": stream.collector, "device": stream.device}
    return {"collector": stream.collector}
