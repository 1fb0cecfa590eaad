"""Finds the rows to send again because a rule changed what they mean. Only rows carry that."""

from itertools import takewhile

from upriver.engine.feed import Feed, Selects
from upriver.engine.snapshot import Snapshot
from upriver.features.relay.protocol import ValueMeaning
from upriver.model.meaning import Meaning
from upriver.model.spans import ALWAYS, Span


def on_the_wire(meaning: Meaning) -> ValueMeaning:
    return ValueMeaning(meaning.kind.value, meaning.stamp, meaning.is_direction, meaning.is_signed)


def restated_spans(feed: Feed, selects: Selects, after: int, through: int) -> dict[int, Span]:
    """Returns a range for each track whose unit or kind differs between two commits.

    The shore gives a whole channel the unit that came last, so one row is enough for that. A kind
    holds for the rows that it came with.
    """
    if not (after and feed.snapshot.revisions_between(after, through)):
        return {}
    old, new = feed.snapshot.at(after), feed.snapshot.at(through)
    found = {}
    for number in feed.changed_spans(0, through, selects):
        was, now = (each.meaning(each.channel_of(number)) for each in (old, new))
        # Release 0.1.0 had no kinds, and an upgrade must not send the whole history again.
        if old.format > 1 and on_the_wire(was) != on_the_wire(now):
            found[number] = _of_latest_kind(new, number)
        elif was.unit != now.unit and (last := _last_time(feed, number, through)):
            found[number] = last
    return found


def _of_latest_kind(snapshot: Snapshot, track: int) -> Span:
    periods = snapshot.meanings(snapshot.channel_of(track), "corrected")[::-1]
    latest = on_the_wire(periods[0][1])
    *_, (first, _) = takewhile(lambda period: on_the_wire(period[1]) == latest, periods)
    return Span(first.start)


def _last_time(feed: Feed, track: int, commit: int) -> Span | None:
    for window in reversed(feed.windows([track], ALWAYS, 0, commit)):
        if len(rows := feed.values(track, window, commit)):
            return rows[-1:].span
    return None
