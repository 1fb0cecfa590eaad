"""A vessel's track as GeoJSON, at the address that signalk-server's tracks plugin gives it."""

import re
from functools import partial

from fastapi import APIRouter, Request

from upriver.api.query.priorities import POSITION, Ranking
from upriver.engine.feed import Feed
from upriver.features.marine.deltas import as_json
from upriver.features.marine.signalk.columns import PathExpression, column
from upriver.features.marine.signalk.history import refuse_long_read
from upriver.features.marine.signalk.identity import Identity, real_context
from upriver.features.marine.signalk.parameters import duration, now
from upriver.features.marine.signalk.reader import BoundedReader, answering
from upriver.features.marine.signalk.statistics import AnswerPeriods
from upriver.model.errors import InputError, NotFoundError
from upriver.model.spans import Span
from upriver.model.times import DAY, MINUTE, SECOND, parse_duration

MOST_POINTS = 20_000
_USUAL_RESOLUTION = 10 * SECOND
_SHORTEST_BREAK, _PERIODS_IN_A_BREAK = 10 * MINUTE, 3


def routes(identity: Identity, past: BoundedReader) -> APIRouter:
    async def track(request: Request) -> str:
        vessel = request.path_params.get("vessel", "self")
        context = real_context(f"vessels.{vessel}", await identity.own())
        length, stop = duration(request, "timespan") or DAY, now() - _offset(request) + 1
        resolution = duration(request, "resolution") or _USUAL_RESOLUTION
        step = max(resolution, -(-length // MOST_POINTS))
        periods = AnswerPeriods(stop - length, step, -(-length // step))
        return await past.read(partial(_track, context, Span(stop - length, stop), periods))

    router = APIRouter(prefix="/signalk/v1/api")
    for path in ("/self/track", "/vessels/{vessel}/track"):
        router.add_api_route(path, answering(track), response_model=None)
    return router


def _offset(request: Request) -> int:
    """Reads how long ago the track ends. A bare number is in the unit of `timespan`."""
    text = request.query_params.get("timespanOffset") or "0"
    if not re.fullmatch(r"\d{1,9}(\.\d{1,9})?", text, re.A):
        raise InputError("`timespanOffset` must be a number, in the unit of `timespan`")
    unit = re.fullmatch(r"[\d.]+([smhdw]?)", request.query_params.get("timespan") or "24h")
    if not unit and float(text):
        raise InputError("`timespanOffset` needs a `timespan` with one unit, such as 23h")
    return parse_duration(text + (unit[1] if unit else ""))


def _track(context: str, span: Span, periods: AnswerPeriods, feed: Feed) -> str:
    snapshot = feed.snapshot
    if not (channel := next((c for c in snapshot.channels(context) if c.name == POSITION), None)):
        raise NotFoundError(f"{context[:100]} has no positions")
    refuse_long_read(snapshot, channel.tracks.values(), span)
    ranking = Ranking.of(snapshot, context, POSITION)
    _, points = column(snapshot, PathExpression.parse(POSITION), channel, ranking, span, periods)
    longest_gap = max(_SHORTEST_BREAK // periods.length, _PERIODS_IN_A_BREAK)
    lines: list[list[list[float]]] = []
    last = -longest_gap - 1
    for period, point in enumerate(points):
        if isinstance(point, list) and None not in point:
            if period - last > longest_gap:
                lines.append([])
            lines[-1].append(point)
            last = period
    # A line needs two points.
    lines = [line if len(line) > 1 else line * 2 for line in lines]
    return as_json({"type": "MultiLineString", "coordinates": lines})
