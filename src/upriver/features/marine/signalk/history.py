"""Signal K's history API, also at the older address that signalk-grafana uses."""

from collections.abc import Iterable
from functools import partial

from fastapi import APIRouter, Request

from upriver.api.query.priorities import Ranking
from upriver.engine.feed import Feed
from upriver.engine.snapshot import Snapshot
from upriver.features.marine.deltas import as_json, is_context
from upriver.features.marine.signalk import state
from upriver.features.marine.signalk.columns import PathExpression, column
from upriver.features.marine.signalk.identity import Identity, real_context
from upriver.features.marine.signalk.parameters import duration, time_range
from upriver.features.marine.signalk.reader import BoundedReader, answering
from upriver.features.marine.signalk.statistics import AnswerPeriods
from upriver.model.errors import InputError
from upriver.model.spans import Span
from upriver.model.times import SECOND, format_time

MOST_PATHS, MOST_VALUES, MOST_READINGS = 50, 200_000, 50_000_000
_USUAL_PERIODS = 1000
_FILTERS = ("bbox", "radius", "distance", "position", "sourcePolicy")


def routes(identity: Identity, past: BoundedReader) -> APIRouter:
    async def values(request: Request) -> str:
        for name in _FILTERS:
            if name in request.query_params:
                raise InputError(f"`{name}` is not supported")
        span, expressions = time_range(request), _expressions(request)
        periods = _periods(span, duration(request, "resolution"), len(expressions))
        given = request.query_params.get("context") or "self"
        context = real_context(given, await identity.own())
        return await past.read(partial(_values, context, expressions, span, periods))

    async def paths(request: Request) -> str:
        context = real_context(request.query_params.get("context", ""), await identity.own())
        return await past.read(partial(_paths, context, time_range(request)))

    async def contexts(request: Request) -> str:
        return await past.read(partial(_contexts, time_range(request)))

    router = APIRouter()
    for prefix in ("/signalk/v2/api/history", "/signalk/v1/history"):
        for handler in (values, paths, contexts):
            path = f"{prefix}/{handler.__name__}"
            router.add_api_route(path, answering(handler), response_model=None)
    return router


def refuse_long_read(snapshot: Snapshot, tracks: Iterable[int], span: Span) -> None:
    readings = sum(extent.rows for track in tracks for extent in snapshot.extents(track, span=span))
    if readings > MOST_READINGS:
        raise InputError(
            f"that reads about {readings:,} values, and the limit is {MOST_READINGS:,}; "
            "ask for fewer paths or a shorter range"
        )


def _expressions(request: Request) -> list[PathExpression]:
    if not (texts := request.query_params.get("paths", "")):
        raise InputError("`paths` is needed, such as paths=navigation.speedOverGround:max")
    if texts.count(",") >= MOST_PATHS:
        raise InputError(f"the limit is {MOST_PATHS} paths")
    return [*map(PathExpression.parse, texts.split(","))]


def _periods(span: Span, resolution: int | None, paths: int) -> AnswerPeriods:
    whole = span.stop - 1 - span.start
    length = resolution or max(1, -(-whole // (_USUAL_PERIODS * SECOND))) * SECOND
    periods = AnswerPeriods(span.start, length, whole // length + 1)
    if periods.number * paths > MOST_VALUES:
        raise InputError(
            f"that is {periods.number * paths:,} values, and the limit is {MOST_VALUES:,}; "
            "use a longer `resolution` or a shorter range"
        )
    return periods


def _values(
    context: str,
    expressions: list[PathExpression],
    span: Span,
    periods: AnswerPeriods,
    feed: Feed,
) -> str:
    if not is_context(context):
        raise InputError("`context` must be a Signal K context, such as vessels.self")
    snapshot = feed.snapshot
    channels = {channel.name: channel for channel in snapshot.channels(context)}
    tracks = [
        t for e in expressions if e.path in channels for t in channels[e.path].tracks.values()
    ]
    refuse_long_read(snapshot, tracks, span)
    rankings = {e.path: Ranking.of(snapshot, context, e.path) for e in expressions}
    found = [
        column(snapshot, e, channels.get(e.path), rankings[e.path], span, periods)
        for e in expressions
    ]
    rows = [*zip(*(values for _, values in found), strict=True)]
    filled = [n for n, row in enumerate(rows) if any(value is not None for value in row)]
    shown = range(filled[0], filled[-1] + 1) if filled else ()
    return as_json(
        {
            "context": context,
            "range": {"from": format_time(span.start), "to": format_time(span.stop - 1)},
            "values": [
                {"path": expression.path, "method": method}
                for expression, (method, _) in zip(expressions, found, strict=True)
            ],
            "data": [[format_time(periods.start + n * periods.length), *rows[n]] for n in shown],
        }
    )


def _paths(only: str, span: Span, feed: Feed) -> str:
    snapshot, found = feed.snapshot, set[str]()
    for context in state.all_contexts(snapshot):
        if only and context != only:
            continue
        for track, number in snapshot.tracks(context).items():
            if track.channel not in found and state.has_values(snapshot, span, number):
                found.add(track.channel)
    return as_json(sorted(found))


def _contexts(span: Span, feed: Feed) -> str:
    snapshot = feed.snapshot

    def has_values(context: str) -> bool:
        tracks = snapshot.tracks(context).values()
        return any(state.has_values(snapshot, span, track) for track in tracks)

    return as_json([*filter(has_values, state.all_contexts(snapshot))])
