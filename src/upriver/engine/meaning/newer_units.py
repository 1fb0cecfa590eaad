"""Lets a file's unit stand against an undated `channel` rule that could not know of it."""

from collections.abc import Sequence

from upriver.correct.result_units import TrackEvidence
from upriver.decode.table.unit_endings import units_in_endings
from upriver.model.descriptions import ChannelRule
from upriver.model.headings import ColumnHeading
from upriver.model.rules import Revision, SeriesRule
from upriver.model.spans import ALWAYS
from upriver.model.units import converts, is_same_unit
from upriver.store import Store


def with_newer_units(
    store: Store, channel: str, track: TrackEvidence, entries: Sequence[Revision[SeriesRule]]
) -> TrackEvidence:
    """Narrows an undated `unit` to the files that state what its author saw.

    The rule's unit moves into those files' headings. `entries` are the track's rules.
    """
    for place, entry in reversed([*enumerate(entries)]):
        rule = entry.rule
        if not (isinstance(rule, ChannelRule) and rule.unit and rule.span == ALWAYS):
            continue
        if not (newer := _newer_units(store, channel, track.headings, entry.id, rule.unit)):
            return track
        headings = [h if h.unit in newer else h._replace(unit=rule.unit) for h in track.headings]
        rules = [
            each.model_copy(update={"unit": None})
            if n <= place and isinstance(each, ChannelRule)
            else each
            for n, each in enumerate(track.rules)
        ]
        return track._replace(headings=headings, rules=rules)
    return track


def _newer_units(
    store: Store, channel: str, headings: Sequence[ColumnHeading], rule: int, unit: str
) -> set[str]:
    """Returns the units that convert to a rule's, and were first stated after it was given.

    A rule that came before all the files is about the first of them.
    """
    firsts: dict[str, ColumnHeading] = {}
    for heading in sorted(headings, key=lambda heading: heading.record):
        firsts.setdefault(heading.unit, heading)
    others = {u for u in firsts if u and converts(u, unit) and not is_same_unit(u, unit)}
    if not others:
        return others
    arrived = {u: store.journal.record(heading.record).commit for u, heading in firsts.items()}
    revisions = store.rules.revisions(rule)
    given = min(each.commit for each in revisions if each.body and each.body.get("unit") == unit)
    seen = [u for u in firsts if arrived[u] <= given]
    seen = seen or [min(firsts, key=lambda u: (arrived[u], firsts[u].time))]
    if "" in seen:  # Its author saw the channel's name, from which only later files take a unit.
        seen += units_in_endings((channel,)).values()
    return {u for u in others if not any(old and is_same_unit(u, old) for old in seen)}
