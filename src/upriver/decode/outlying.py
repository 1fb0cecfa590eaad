"""Notices missing-value codes that nobody has declared: odd numbers beyond a channel's others."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from upriver.model.errors import InputError

# Numbers that loggers write for no measurement, and that nature has no liking for: repeated
# digits, the ends of 16 and 32 bits with any decimals, floats' fill values, and absolute zero.
_MADE_UP = re.compile(
    r"-?(99+(\.9+)?|999+[08]|888+(\.8+)?|777+(\.7+)?|10{6,})"
    r"|-?(9\.96921\d*e\+36|3\.402\d*e\+38|(1|9\.9+)e\+\d\d)"
    r"|-?1\.79\d*e\+308|-?\d(\.\d{1,3})?e\+([3-9]\d|\d{3})|-(99\d\d|999\.\d\d?|819[01])"
    r"|-?(327\.?6\.?[78]|655\.?3\.?5|2147483647|4294967295)"
    r"|-(99+[08]|9\.9+|1111+|2222+|3333+|4444+|5555+|6666+|88\.8+|77\.7+|127|273(\.[12]\d?)?|459\.\d+)"
)
_ROUND = re.compile(r"-[1-9]0{2,4}")  # These are also settings, and readings of a coarse sensor.
_SMALL = re.compile(r"-([1-9]|0\.99+)")
_NINES = re.compile(r"-?9+(\.9+)?")
_ABSOLUTE_ZERO = re.compile(r"-(273\.1[56]|459\.67)")
_CODE = re.compile("|".join(each.pattern for each in (_MADE_UP, _ROUND, _SMALL)))
_AIR = re.compile(r"pres|baro|druck|(?<![a-z])(bp|bar|hpa|mb|mbar|qnh)(?![a-z])", re.I)

_FEWEST, _STEADY_ROWS = 3, 60
_ENOUGH_OTHERS = 10  # to show a range


class Spread(NamedTuple):
    """A channel's numbers: those at its extremes that look like codes, and the others' range."""

    readings: int = 0
    least: float | None = None
    most: float | None = None
    codes: dict[str, int] = {}  # noqa: RUF012  It is never changed in place.
    suspected: dict[str, int] = {}  # noqa: RUF012  codes that the file itself seems to name

    def with_values(self, values: pl.Series, suspected: Sequence[float] = ()) -> "Spread":
        codes, readings = dict(self.codes), self.readings + values.count()
        named = dict(self.suspected)
        for number in suspected:
            if count := int((values == number).sum()):
                named[f"{number:.15g}"] = named.get(f"{number:.15g}", 0) + count
                values = values.filter(values != number)
        ends = [end for end in (self.least, self.most) if end is not None]
        for extreme in (pl.Series.min, pl.Series.max):
            while isinstance(end := extreme(values), float):
                if not _CODE.fullmatch(code := _spelt(end)):
                    ends.append(end)
                    break
                others = values.filter(values != end)
                codes[code] = codes.get(code, 0) + values.count() - len(others)
                values = others
        return Spread(readings, min(ends, default=None), max(ends, default=None), codes, named)

    def outlying_codes(self) -> Iterator[tuple[str, int]]:
        """Yields the suspected codes, and those that lie too far out to be measurements."""
        yield from sorted(self.suspected.items())
        for code, count in sorted(self.codes.items()):
            fewest = self._fewest_suspicious(code)
            if fewest is not None and count >= fewest:
                yield code, count

    def _fewest_suspicious(self, code: str) -> float | None:
        """Returns from how many readings on a number is taken for a code. None is never."""
        number, least, most = float(code), self.least, self.most
        is_nines = _NINES.fullmatch(code) and code.count("9") >= 3
        if least is None or most is None:
            is_alone = number <= -99 or number >= 999.9 or (is_nines and number < 0)
            return _FEWEST if is_alone and _MADE_UP.fullmatch(code) else None
        if _SMALL.fullmatch(code):  # Whole numbers that come down to 0 may well go on below it.
            stands_out = least >= 2 or (least >= 0 and (least % 1 or most % 1))
            return max(_ENOUGH_OTHERS, self.readings / 100) if stands_out else None

        gap, width = max(least - number, number - most), most - least
        if gap <= abs(number) / 2:
            return None
        if _ROUND.fullmatch(code):
            return max(_FEWEST, self.readings / 100) if gap > width or least >= 0 else None
        has_range = self.readings - sum(self.codes.values()) >= _ENOUGH_OTHERS
        if has_range and _ABSOLUTE_ZERO.fullmatch(code):
            return 1
        if has_range and gap > 5 * width and (is_nines or number < -99 or number > 3000):
            return 1
        if has_range and gap > width and is_nines and number < -99:
            return 1
        is_impossible = number < 0 and (least >= 0 or (_NINES.fullmatch(code) and number <= -99))
        if is_impossible or (gap > width and abs(number) > 99):
            return _FEWEST
        return max(_FEWEST, self.readings / 100) if gap > width else None


def _spelt(number: float) -> str:
    """Returns a number as a code. The largest floats need every digit to be matched again."""
    return repr(number) if abs(number) >= 1e16 else f"{number:.15g}"


def refuse_codes(
    channels: Mapping[str, Spread], is_known_code: Callable[[str, float], bool]
) -> None:
    """Raises if any channel has a code that nobody has named."""
    found = [
        (channel, code, count, spread.readings)
        for channel, spread in sorted(channels.items())
        for code, count in spread.outlying_codes()
        if not is_known_code(channel, float(code)) and not _is_steady_air(channel, code, spread)
    ]
    if not found:
        return
    (channel, code, count, readings), *others = found
    more = f", and there {'is 1' if len(others) == 1 else f'are {len(others)}'} more" * bool(others)
    raise InputError(
        f"{count:,} of the {readings:,} numbers in {channel!r} are {code}, which looks like a "
        f"missing-value code{more}",
        code="outlying_constant",
        advice="if so, give {choices}; if not, {accept:outlying_constant}",
        setting="missing",
        choices=[
            [f"{channel}={code}" for channel, code, *_ in found] if others else f"{channel}={code}"
        ],
    )


def _is_steady_air(channel: str, code: str, spread: Spread) -> bool:
    """Tells whether a few nines are an air pressure, as in a logger's file of one calm hour."""
    is_steady = spread.least is None and spread.readings <= _STEADY_ROWS
    return is_steady and 999 <= float(code) < 1000 and bool(_AIR.search(channel))
