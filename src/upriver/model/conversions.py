"""Expression functions that turn 16-bit registers and transmitter signals into quantities."""

import math
from itertools import pairwise

import polars as pl

_GRAVITY = 9.8  # GOSK's figure, so that a register map gives the same levels in both


def _whole(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.Int64, strict=False)


def _word(number: pl.Expr) -> pl.Expr:
    return _whole(number) & 0xFFFF


def to_uint16(high_byte: pl.Expr, low_byte: pl.Expr) -> pl.Expr:
    return (_whole(high_byte) & 0xFF) * 256 + (_whole(low_byte) & 0xFF)


def to_int16(word: pl.Expr) -> pl.Expr:
    return (_word(word) ^ 0x8000) - 0x8000


def to_uint32(high: pl.Expr, low: pl.Expr) -> pl.Expr:
    return _word(high) * 2**16 + _word(low)


def to_int32(high: pl.Expr, low: pl.Expr) -> pl.Expr:
    return to_int16(high) * 2**16 + _word(low)


def to_float32(high: pl.Expr, low: pl.Expr) -> pl.Expr:
    return to_uint32(high, low).cast(pl.UInt32).reinterpret(dtype=pl.Float32)


def bit_and(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return _whole(a) & _whole(b)


def bit_or(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return _whole(a) | _whole(b)


def bit_xor(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return _whole(a) ^ _whole(b)


def bit_not(word: pl.Expr) -> pl.Expr:
    return _word(word) ^ 0xFFFF


def has_bits(number: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    return bit_and(number, pattern) == _whole(pattern)


def is_bit_set(number: pl.Expr, position: pl.Expr) -> pl.Expr:
    return has_bits(number, pl.lit(2.0).pow(position.floor()))


def between(x: pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Expr:
    return (x >= low) & (x <= high)


def copy_sign(size: pl.Expr, sign: pl.Expr) -> pl.Expr:
    return size.abs() * (1 - 2 * (sign < 0).cast(pl.Float64))


def current_to_ratio(microamperes: pl.Expr) -> pl.Expr:
    return (microamperes - 4000) / 16000


def pressure_to_height(pascals: pl.Expr, density: pl.Expr) -> pl.Expr:
    return pascals / (density * _GRAVITY)


def shaft_power(hertz: pl.Expr, torque: pl.Expr) -> pl.Expr:
    return (math.tau * hertz * torque).abs()


def height_to_volume(
    height: pl.Expr, sensor_offset: pl.Expr, heights: list[float], volumes: list[float]
) -> pl.Expr:
    """Interpolates a tank table. Below it the tank is empty, and above it full."""
    level = height + sensor_offset
    slices = [
        (level.clip(bottom, top) - bottom) * ((more - less) / (top - bottom))
        for (bottom, less), (top, more) in pairwise(zip(heights, volumes, strict=True))
    ]
    volume = pl.sum_horizontal(slices, ignore_nulls=False) + volumes[0]
    return pl.when(level < heights[0]).then(0.0).otherwise(volume)
