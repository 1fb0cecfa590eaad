"""A path expression of the history API, and the values that it stands for."""

from collections.abc import Iterator
from math import nan, tau
from typing import Any, NamedTuple

from upriver.api.query.priorities import POSITION, Ranking
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.reader import TrackReader
from upriver.features.marine.signalk import statistics
from upriver.features.marine.signalk.priorities import RankedReader
from upriver.features.marine.signalk.statistics import PICKS, SMOOTHINGS, SUMMARIES, AnswerPeriods
from upriver.model.errors import InputError
from upriver.model.meaning import Meaning
from upriver.model.rows import Rows
from upriver.model.spans import Span

_MOST_SAMPLES = 100_000


class PathExpression(NamedTuple):
    """A path with a method: `path`, `path:max`, `path:sma:5` or `path:max:sma:5`."""

    path: str
    method: str | None
    smoothing: tuple[str, float] | None

    @classmethod
    def parse(cls, text: str) -> "PathExpression":
        path, *rest = text.strip().split(":")
        if rest[:1] == ["avg"]:  # as KIP spells it
            rest[0] = "average"
        method = rest.pop(0) if rest and rest[0] in (*SUMMARIES, *PICKS) else None
        if "|" in path:
            raise InputError("choosing a source with `|` is not supported")
        if not path or len(rest) > 2 or (rest and rest[0] not in SMOOTHINGS):
            methods = ", ".join([*SUMMARIES, *PICKS, "sma:5", "ema:0.2"])
            raise InputError(f"{text[:100]!r} is not PATH or PATH:METHOD; methods are {methods}")
        return cls(path, method, (rest[0], _parameter(*rest)) if rest else None)


def column(
    snapshot: Snapshot,
    expression: PathExpression,
    channel: Channel | None,
    ranking: Ranking | None,
    span: Span,
    periods: AnswerPeriods,
) -> tuple[str, list[Any]]:
    """Returns the method that was used, and a value for each period.

    Without a ranking, all sources count together.
    """
    path, given, smoothing = expression
    tracks = [*channel.tracks.values()] if channel else []
    is_text = path == POSITION or any(map(snapshot.has_text, tracks))
    method = given or ("first" if is_text else "average")
    if is_text and (smoothing or method not in PICKS):
        raise InputError(f"{path} is not a number, so its methods are {', '.join(PICKS)}")

    def scan() -> Iterator[Rows]:
        for window in snapshot.windows(tracks, span):
            if ranking:
                yield ranking.rows(window)
            else:
                parts = [snapshot.rows(track, "corrected", window) for track in tracks]
                yield Rows.concat(parts).in_time_order()

    turn = _full_circle(snapshot.meaning(channel)) if channel else None
    if method in PICKS:
        values = statistics.pick(scan, periods, method)
    else:
        readers = [TrackReader(snapshot, track, "corrected") for track in tracks]
        if ranking:
            readers = [RankedReader(snapshot, ranking)]
        values = statistics.summarise(readers, span, periods, method, turn)
    if smoothing:
        return given or smoothing[0], statistics.smooth(values, *smoothing, turn)
    return method, [*map(_as_pair, values)] if path == POSITION else values


def _parameter(smoothing: str, text: str = "") -> float:
    try:
        number = float(text or {"sma": 5, "ema": 0.2}[smoothing])
    except ValueError:
        number = nan
    if smoothing == "sma" and not (1 <= number <= _MOST_SAMPLES and number.is_integer()):
        raise InputError(f"`sma` takes a whole number of samples, from 1 to {_MOST_SAMPLES:,}")
    if smoothing == "ema" and not 0 < number <= 1:
        raise InputError("`ema` takes a weight above 0 and up to 1")
    return number


def _full_circle(meaning: Meaning) -> float | None:
    """Returns a full circle in a channel's unit, or None if it is not an angle."""
    if meaning.unit == "rad" or meaning.is_direction:
        return meaning.full_circle if meaning.unit else meaning.input_circle or tau
    return None


def _as_pair(position: Any) -> Any:
    """Returns a position as longitude and latitude, which is the history API's order."""
    if isinstance(position, dict):
        return [position.get("longitude"), position.get("latitude")]
    return position
