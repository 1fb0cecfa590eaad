"""Values that one channel shows to be wrong by itself: impossible, stuck, or lost in noise."""

from collections.abc import Iterator
from math import inf

import numpy as np

from upriver.model.times import HOUR, rough_duration
from upriver.suggest.findings import Cause, Finding
from upriver.suggest.quantities import CONDUCTANCE, TEMPERATURE
from upriver.suggest.series import Floats, Series, rolling_mean, runs

_ERROR_CODES = (6999, 7999, 9999, 99999)
_SUDDEN = 10  # times the channel's larger ordinary changes
_IN_AIR = 0.15  # of its level, below which a conductance cell holds no water
_SHORTEST_STUCK, _FEWEST_STUCK = 2 * HOUR, 8
_LONG, _LONG_IF_ABRUPT = 10, 4  # times the channel's longer repeats
_HABIT = 4  # A channel that stops this often at one value rests there, as wind does at zero.
_NOISY = 12  # times the channel's usual zigzag
_NOISE_ROWS = 24
_PLUME = 15  # times its zigzag


def limits(series: Series) -> tuple[float, float]:
    """Returns the lowest and highest value that the channel's quantity can have."""
    quantity = series.quantity
    if quantity is TEMPERATURE and not series.unit:
        return -130, 425  # in any of the three scales
    low, high = series.in_own_unit((quantity.lowest, quantity.highest))
    # If the usual value is out of bounds, the name has misled.
    return (low, high) if low <= np.nanmedian(series.value) <= high else (-inf, inf)


def impossible(series: Series) -> Iterator[Finding]:
    """Finds values that the quantity cannot have, and loggers' error codes."""
    value, (low, high) = series.value, limits(series)
    # A failing sensor also passes through values that are possible, but nothing like its own.
    lower, upper = np.quantile(value, [0.1, 0.9])
    is_far = np.abs(value - (lower + upper) / 2) > 4 * (upper - lower) + series.resolution
    is_outside = (value < low) | (value > high)
    is_code = is_far & np.isin(np.abs(value), _ERROR_CODES)
    for rows in runs(is_outside | is_far) if (is_outside | is_code).any() else ():
        if len(wrong := value[rows][is_outside[rows] | is_code[rows]]):
            worst = wrong[np.abs(wrong).argmax()]
            is_coded = abs(worst) in _ERROR_CODES
            what = "a logger's error code" if is_coded else f"no possible {series.quantity.name}"
            words = f"reads {series.amount(worst, 5)}, which is {what}"
            yield _mask(series, rows, Cause.IMPOSSIBLE, words, 4)


def sudden_zeros(series: Series) -> Iterator[Finding]:
    """Finds exact zeros that the channel jumps to or from, as when a sensor does not answer."""
    value = series.value
    zeros = [*runs(value == 0)]
    if not zeros or series.quantity.is_restless:
        return
    others = value[value != 0]
    if len(others) < 2:
        return
    ordinary = max(np.quantile(np.abs(np.diff(others)), 0.9), series.resolution)
    jumps = [np.abs(_beside(value, rows)).min(initial=inf) for rows in zeros]
    sudden = [
        (rows, jump) for rows, jump in zip(zeros, jumps, strict=True) if jump > _SUDDEN * ordinary
    ]
    for rows, jump in sudden:
        words = f"drops from {series.amount(jump)} to exactly 0"
        yield _mask(series, rows, Cause.IMPOSSIBLE, words, 4)


def out_of_water(series: Series) -> Iterator[Finding]:
    """Finds where conductance falls at once to almost nothing, as it does in air."""
    if series.quantity is not CONDUCTANCE:
        return
    value, level = series.value, float(np.quantile(series.value, 0.75))
    for rows in runs(value < _IN_AIR * level):
        # Fresh water reaches an estuary gradually, and air at once.
        near = value[max(rows.start - 2, 0) : rows.stop + 2]
        if near.max() > level / 2:
            words = (
                f"falls to {series.amount(np.median(value[rows]))} from about "
                f"{series.amount(near.max())}, as it does out of the water"
            )
            yield _mask(series, rows, Cause.OUT_OF_WATER, words, 4)


def stuck(series: Series) -> Iterator[Finding]:
    """Finds one value repeated for far longer than the channel otherwise stays still."""
    value = series.value
    starts = np.flatnonzero(np.diff(value, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(value))
    fewest = max(_FEWEST_STUCK, _SHORTEST_STUCK / series.interval)
    long = np.flatnonzero(lengths > fewest)
    levels, stops = np.unique(value[starts[long]], return_counts=True)
    habits = set(levels[stops >= _HABIT].tolist())
    for run in long.tolist():
        rows = slice(int(starts[run]), int(starts[run] + lengths[run]))
        if value[rows.start] in habits or rests(series, rows):
            continue
        around = np.r_[lengths[max(run - 200, 0) : run], lengths[run + 1 : run + 201]]
        usual = np.quantile(around, 0.97) if len(around) > 20 else inf
        # At the turn of a quiet night a channel glides to a halt, and glides on.
        jump = np.abs(_beside(value, rows) - value[rows.start]).max(initial=0)
        times = _LONG_IF_ABRUPT if jump > 2 * series.large_change(rows.stop) else _LONG
        if (strength := lengths[run] / (times * usual)) > 1:
            words = (
                f"stays at {series.amount(value[rows.start], 7)} for "
                f"{rough_duration(int(lengths[run]) * series.interval)}, though it seldom "
                f"repeats for more than {rough_duration(int(usual) * series.interval)}"
            )
            # The first of them was still a measurement.
            yield _mask(series, slice(rows.start + 1, rows.stop), Cause.STUCK, words, strength)


def rests(series: Series, rows: slice) -> bool:
    """Tells whether a value is one at which nature holds the quantity, as ice holds water."""
    level, quantity = series.value[rows.start], series.quantity
    if quantity.is_restless:
        return bool(level <= np.nanquantile(series.value, 0.25))
    if quantity.rests_at is None:
        return False
    low, high = series.in_own_unit(quantity.rests_at)
    return bool(low <= level <= high)


def noise(series: Series) -> Iterator[Finding]:
    """Finds hours or days of zigzag, far beyond the channel's own. Nature's changes are smooth."""
    if series.quantity.is_restless or len(series.value) < 20 * _NOISE_ROWS:
        return
    change = np.diff(series.value)
    turns = change[1:] * change[:-1] < 0
    zigzag = np.pad(np.where(turns, np.minimum(np.abs(change[1:]), np.abs(change[:-1])), 0), 1)
    usual = max(np.quantile(zigzag, 0.8), series.resolution)
    # Noise turns at two readings in three. Even a flashy storm turns far less often.
    share = rolling_mean(zigzag > _NOISY * usual, _NOISE_ROWS)
    # Some of its turns are small by chance.
    turning = rolling_mean(zigzag > _NOISY / 2 * usual, _NOISE_ROWS)
    stretches = [*runs(share > 0.15)]
    if sum(rows.stop - rows.start for rows in stretches) > len(share) / 8:
        return  # The channel is simply like that at times.
    for rows in stretches:
        wild = rows.start + np.flatnonzero(zigzag[rows] > _NOISY * usual)
        if turning[rows].max() > 0.5 and len(wild) >= _NOISE_ROWS:
            size = float(np.median(zigzag[wild]))
            whole = slice(int(wild[0]), int(wild[-1]) + 1)
            if _is_plume(series, whole, size):
                continue
            words = (
                f"zigzags by about {series.amount(size, 2)} between readings, where "
                f"{series.amount(usual, 2)} is usual"
            )
            yield _mask(series, whole, Cause.NOISE, words, size / (_NOISY * usual))


def _is_plume(series: Series, rows: slice, zigzag: float) -> bool:
    """Tells whether a zigzag rides on far larger peaks, all to one side of the level before.

    Road salt or runoff flickers while it mixes into a stream. A bad contact errs both ways.
    """
    level = np.median(series.value[max(rows.start - _NOISE_ROWS, 0) : rows.start + 1])
    low, lower, upper, high = np.quantile(series.value[rows] - level, [0.02, 0.25, 0.75, 0.98])
    is_one_sided = min(-low, high) < max(-low, high) / 10
    return bool(is_one_sided and upper - lower > _PLUME * zigzag)


def _beside(value: Floats, rows: slice) -> Floats:
    """Returns the values just before and after some rows."""
    return np.append(value[max(rows.start - 1, 0) : rows.start], value[rows.stop : rows.stop + 1])


def _mask(series: Series, rows: slice, cause: Cause, words: str, strength: float) -> Finding:
    evidence = f"{series.name} {words}"
    return Finding(cause, "mask", (series.name,), series.span_of(rows), evidence, float(strength))
