"""Statistics over calendar periods. Failed values are left out."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import tau
from string import digits

import polars as pl

from upriver.model.clocks import NANOSECONDS
from upriver.model.errors import InputError, nearest_or_all
from upriver.model.readings import VALUES, Flag
from upriver.model.spans import BEGINNING, Span
from upriver.model.times import DAY, HOUR, MINUTE, SECOND, fixed_offset
from upriver.model.units import DIGITS

METHODS = ("mean", "min", "max", "sum", "count", "circular", "weighted")

# Opposite directions cancel, up to rounding, and then have no mean.
_NO_DIRECTION = 1e-9
BATCH_ROWS = 2**15  # the periods that are gathered before they are yielded
_SHORTEST = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_SHORTEST |= {"mo": 28 * DAY, "y": 365 * DAY}
_USABLE = pl.col("flag") != Flag.FAIL


def parse_period(every: str) -> str:
    match = re.fullmatch(r"([1-9]\d{0,4}) ?(s|m|min|h|d|w|mo|y)", every.strip(), re.A)
    if not match or (match[2] in ("w", "mo", "y") and int(match[1]) > 100):
        raise InputError(f"{every!r} is not a period such as 15m, 1h, 1d, 1w, 1mo or 1y")
    return match[1] + match[2].replace("min", "m")


def length_of(period: str) -> int:
    unit = period.lstrip(digits)
    return int(period.removesuffix(unit)) * _SHORTEST[unit]


def clock_change(zone: str) -> int:
    """Tells how far from its period a reading can lie, once the clocks have been changed."""
    return 3 * HOUR if fixed_offset(zone) is None else 0


def check_method(method: str) -> None:
    if method not in METHODS:
        hint = nearest_or_all(method, METHODS)
        raise InputError(f"there is no aggregate {method!r}{hint}")


def aggregate(
    frames: Iterable[pl.DataFrame], period: str, zone: str, method: str, turn: float
) -> Iterator[pl.DataFrame]:
    """Yields a row for each period that has readings, at its start. `turn` is a full circle.

    The frames have an `in_conflict` column, and for the method `weighted` a `weight` column.
    """
    used = pl.when(_USABLE).then(pl.col("value"))
    weight = pl.col("weight") if method == "weighted" else pl.lit(1.0)
    used = pl.when(weight.is_not_null()).then(used)
    angle, flags = used * (tau / turn), pl.col("flag").filter(used.is_not_null())
    sums = {"count": used.count(), "sum": used.sum()}
    sums |= {"suspect": (flags == Flag.SUSPECT).sum(), "good": (flags == Flag.GOOD).sum()}
    if method in ("circular", "weighted"):
        sums |= {"east": (weight * angle.sin()).sum(), "north": (weight * angle.cos()).sum()}

    def summed(frame: pl.DataFrame) -> pl.DataFrame:
        periods = _one_per_conflict(frame).group_by(period_start(period, zone))
        return periods.agg(min=used.min(), max=used.max(), **sums)

    def joined(parts: pl.DataFrame) -> pl.DataFrame:
        return parts.group_by("time").agg(pl.min("min"), pl.max("max"), pl.col(*sums).sum())

    count, east, north = pl.col("count"), pl.col("east"), pl.col("north")
    direction = pl.when(east.abs() + north.abs() > _NO_DIRECTION * count).then(
        (pl.arctan2(east, north) * (turn / tau)).round(10) % turn
    )
    results = {"mean": pl.col("sum") / count, "circular": direction, "weighted": direction}
    value = pl.when((count > 0) | (method == "count")).then(results.get(method, pl.col(method)))
    flag = (
        pl.when(value.is_null()).then(Flag.MISSING.value)
        .when(pl.col("suspect") > 0).then(Flag.SUSPECT.value)
        .when((pl.col("good") == count) & (count > 0)).then(Flag.GOOD.value)
        .otherwise(Flag.NOT_EVALUATED.value)
    )  # fmt: skip
    reason = pl.when(value.is_null()).then(
        pl.when(count > 0).then(pl.lit("no mean direction")).otherwise(pl.lit("no usable values"))
    )
    columns = {
        "value": value.cast(pl.Float64).round_sig_figs(DIGITS),
        "flag": flag.cast(pl.Int8),
        "reason": reason.cast(pl.Categorical),
    }
    return _finished(map(summed, frames), joined, columns, period, zone)


def first_readings(
    frames: Iterable[pl.DataFrame], period: str, zone: str
) -> Iterator[pl.DataFrame]:
    """Yields each period's first usable reading, at its start.

    It is for what has no mean, such as positions.
    """
    usable = _USABLE & pl.col("text").is_not_null()

    def firsts(rows: pl.DataFrame) -> pl.DataFrame:
        ranked = rows.sort(~usable, maintain_order=True)
        return ranked.unique("time", keep="first", maintain_order=True)

    def by_period(frame: pl.DataFrame) -> pl.DataFrame:
        return firsts(frame.with_columns(period_start(period, zone)))

    reason = pl.when(usable).then(pl.col("reason").cast(pl.String))
    columns = {
        "text": pl.when(usable).then("text"),
        "flag": pl.when(usable).then("flag").otherwise(Flag.MISSING.value).cast(pl.Int8),
        "reason": reason.otherwise(pl.lit("no usable values")).cast(pl.Categorical),
        "code": pl.when(usable).then("code"),
    }
    return _finished(map(by_period, frames), firsts, columns, period, zone)


def is_all_text(frames: Iterable[pl.DataFrame], *, may_have_numbers: bool) -> bool:
    """Tells whether there is text to give, and no number."""
    has_text = False
    for frame in frames:
        usable = frame.filter(_USABLE)
        if usable["value"].count():
            return False
        has_text |= bool(usable["text"].count())
        if has_text and not may_have_numbers:
            break
    return has_text


def joined_windows(windows: Iterable[Span], longest: int, most: int) -> Iterator[Span]:
    """Joins up to `most` windows into one, where that stays short enough to give few periods."""
    held: list[Span] = []
    for window in windows:
        if held and (len(held) >= most or window.stop - held[0].start > longest):
            yield held[0].hull(held[-1])
            held = []
        held.append(window)
    yield held[0].hull(held[-1])


def side_by_side(tracks: Sequence[Iterator[pl.DataFrame]]) -> Iterator[list[pl.DataFrame]]:
    """Yields the periods of several tracks, in batches that end at one time.

    There is at least one.
    """
    held, unsent = [VALUES.to_frame() for _ in tracks], 0
    reached = dict.fromkeys(range(len(tracks)), BEGINNING)
    while reached:
        behind = min(reached, key=reached.__getitem__)
        if unsent >= BATCH_ROWS and reached[behind] > BEGINNING:
            ready = [rows["time"].search_sorted(reached[behind], "right") for rows in held]
            yield [rows[:count] for rows, count in zip(held, ready, strict=True)]
            held, unsent = [rows[count:] for rows, count in zip(held, ready, strict=True)], 0
        if (rows := next(tracks[behind], None)) is None:
            del reached[behind]
        else:
            held[behind], unsent = pl.concat([held[behind], rows]), unsent + len(rows)
            reached[behind] = rows["time"][-1]
    yield held


def _finished(
    parts: Iterator[pl.DataFrame],
    join: Callable[[pl.DataFrame], pl.DataFrame],
    columns: dict[str, pl.Expr],
    period: str,
    zone: str,
) -> Iterator[pl.DataFrame]:
    """Yields periods in order, each once no later part can add to it. No frame is empty."""

    def as_values(totals: pl.DataFrame) -> pl.DataFrame:
        rows = totals.sort("time").select("time", **columns)
        return pl.concat([VALUES.to_frame(), rows], how="diagonal")

    held = None
    for part in filter(len, parts):
        if held is not None:
            earliest = part.select(pl.min("time") - clock_change(zone))
            is_over = pl.col("time") < earliest.select(period_start(period, zone)).item()
            if len(over := held.filter(is_over)):
                yield as_values(over)
            part = join(pl.concat([held.filter(~is_over), part]))
        held = part
    if held is not None:
        yield as_values(held)


def _one_per_conflict(frame: pl.DataFrame) -> pl.DataFrame:
    """Averages readings that disagree.

    They are one measurement, and must not be summed or counted twice.
    """
    if not frame["in_conflict"].any():
        return frame
    disputed = pl.col("in_conflict") & (pl.col("flag") == Flag.SUSPECT)
    merged = frame.filter(disputed).with_columns(pl.mean("value").over("time")).unique("time")
    return pl.concat([frame.filter(~disputed), merged])


def period_start(period: str, zone: str) -> pl.Expr:
    time = pl.col("time")
    if (offset := fixed_offset(zone)) is not None:
        return (time + offset).cast(NANOSECONDS).dt.truncate(period).to_physical() - offset
    local = time.cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(zone)
    if period[-1] in "smh":
        start, length = local.dt.truncate(period), length_of(period)
        if HOUR % length and length % HOUR:
            # Polars puts a start that the clocks skip an hour later, after its first readings.
            as_written = local.dt.replace_time_zone(None).dt.truncate(period)
            is_skipped = start.dt.replace_time_zone(None) != as_written
            start = pl.when(is_skipped).then(start.dt.truncate("1h")).otherwise(start)
        return start.to_physical()
    # Where daylight saving skips midnight, the day starts at one o'clock.
    midnight = local.dt.replace_time_zone(None).dt.truncate(period)
    starts = (
        midnight.dt.offset_by(shift).dt.replace_time_zone(
            zone, ambiguous="earliest", non_existent="null"
        )
        for shift in ("0h", "1h")
    )
    return pl.coalesce(starts).to_physical()
