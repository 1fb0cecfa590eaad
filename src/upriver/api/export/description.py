"""The one description of an answer, which Parquet, CSV, JSON and NetCDF files carry."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from upriver.api.export.columns import AnswerColumn, AnswerColumns
from upriver.api.export.legend import FLAGS, qualifier_meanings
from upriver.api.export.places import places_of
from upriver.api.export.provenance import rules_behind
from upriver.api.query.options import Query
from upriver.api.sites import deployments
from upriver.engine.summaries.qualifiers import qualified_notes
from upriver.model.approvals import APPROVED, PARTLY_APPROVED, PROVISIONAL
from upriver.model.readings import Track
from upriver.model.spans import BEGINNING, END, Span, without
from upriver.model.times import format_time
from upriver.model.version import __version__

Json = dict[str, Any]

_DEFAULTS: Json = {"level": "corrected", "flags": "qartod"}
_DEFAULTS |= dict.fromkeys(("wide", "tests", "drop_failed", "approved", "keep_empty"), False)


@dataclass
class AnswerDescription:
    """All that a reader needs beside an answer's rows. The manual lists the fields."""

    upriver: str
    commit: int
    commit_time: str | None
    timezone: str
    query: Json  # the arguments of `Workspace.query` that give the same answer again
    places: list[Json]
    deployments: list[Json]  # left out unless it is a site's
    series: list[Json]
    flags: dict[str, str]
    qualifiers: dict[str, str]

    def as_json(self) -> Json:
        return {key: it for key, it in asdict(self).items() if it or key != "deployments"}


def describe(query: Query, answer: AnswerColumns) -> AnswerDescription:
    """Describes the answer to a query. The same query and commit give the same description."""
    snapshot = query.snapshot
    places = places_of(snapshot, query.device, query.span)
    return AnswerDescription(
        upriver=__version__,
        commit=snapshot.number,
        commit_time=format_time(snapshot.commit(snapshot.number).time) if snapshot.number else None,
        timezone=query.zone,
        query=_arguments(query),
        places=[_range(span) | said for span, place in places if (said := _given(asdict(place)))],
        deployments=_deployments(query),
        series=[_series(query, column) for column in answer.columns],
        flags={str(flag.value): meaning for flag, meaning in FLAGS.items()},
        qualifiers=_qualifiers(query, answer),
    )


def _arguments(query: Query) -> Json:
    """Returns a query's arguments, with nothing left that depends on the time or on a rule."""
    span = _range(query.span)
    given = {key: value for key, value in query.options.items() if value != _DEFAULTS.get(key)}
    given |= {"start": span.get("from"), "until": span.get("until"), "through": None}
    given |= {"as_of": query.snapshot.number, "timezone": query.zone, "after": None}
    named = {"device": query.device, "channels": [channel.name for channel in query.channels]}
    return named | {key: _plain(value) for key, value in sorted(_given(given).items())}


def _deployments(query: Query) -> list[Json]:
    """Lists the instruments that gave a site the answer's channels."""
    wanted, found = {channel.name for channel in query.channels}, []
    is_site = query.snapshot.rules.deployments_at(query.device)
    for each in deployments(query.snapshot, query.device, query.span) if is_site else ():
        if channels := {own: name for own, name in each.channels.items() if name in wanted}:
            about = {"device": each.device, "serial": each.serial, "depth": each.depth}
            period = {"from": each.start, "until": each.until}
            found.append(_given(period | about | {"channels": channels}))
    return found


def _series(query: Query, column: AnswerColumn) -> Json:
    """Describes one series. What changes within the range is listed by `periods`."""
    track, channel = column.track, column.channel
    periods: list[tuple[Span, Json]] = []
    for span, meaning in query.snapshot.meanings(channel, query.level, query.span, track.source):
        said = {
            "unit": meaning.unit if column.is_mixed else column.unit,
            "kind": meaning.kind.value,
            "stamp": meaning.stamp,
            "is_direction": meaning.is_direction,
            "instrument": meaning.instrument,
        }
        if periods and periods[-1][1] == said:
            span = span.hull(periods.pop()[0])
        periods.append((span, said))
    first = periods[0][1] if periods else {}
    steady = {key: it for key, it in first.items() if all(own[key] == it for _, own in periods)}
    changes = [_range(span) | _given(said) for span, said in periods]
    about = {
        "channel": track.channel,
        "source": track.source or None,
        "statistics": column.statistics or None,
        "columns": column.wide_names or None,
        "name": channel.label,
        "description": channel.description,
    } | _approval(query, track)
    return _given(about | steady | {"periods": changes if len(changes) > 1 else None})


def _approval(query: Query, track: Track) -> Json:
    """Says whether a series is approved, and by whom in which ranges."""
    number = query.tracks[track][0]
    if query.level == "decoded":
        return {}
    pins = query.snapshot.pins(number, query.span)
    others = [] if query.options.get("approved") else without([query.span], (p.span for p in pins))
    is_whole = bool(pins) and not any(
        any(query.snapshot.scan(number, "corrected", s)) for s in others
    )
    ranges = [
        _range(span) | {"id": by.id, "author": by.author, "reason": by.keys.reason}
        for span, by, _ in pins
    ]
    status = APPROVED if is_whole else PARTLY_APPROVED if pins else PROVISIONAL
    return {"approval": status, "approved": ranges or None}


def _qualifiers(query: Query, answer: AnswerColumns) -> dict[str, str]:
    snapshot, words, series = query.snapshot, set[str](), []
    for column in answer.columns:
        track = column.track
        notes = qualified_notes(snapshot, query.tracks[track][0], query.level, column.span)
        if own := {word for note, _ in notes for word in note.qualifiers}:
            words |= own
            series.append((Track(track.device, track.channel), column.span))
    return qualifier_meanings(words, lambda: rules_behind(snapshot, series))


def _range(span: Span) -> Json:
    ends = {"from": span.start, "until": span.stop}
    return {key: format_time(time) for key, time in ends.items() if time not in (BEGINNING, END)}


def _given(keys: Mapping[str, Any]) -> Json:
    return {key: value for key, value in keys.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str | int | float):
        return value
    return list(value) if isinstance(value, list | tuple | set) else str(value)
