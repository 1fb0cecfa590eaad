"""Missing-value codes as users type them: `-99` for every channel, or `WSPD=99` for one."""

import math
from typing import NamedTuple


class MissingCode(NamedTuple):
    """A number that stands for no measurement, in one channel or in all."""

    channel: str | None
    number: float


def parse_code(text: str) -> MissingCode | None:
    """Returns the code that a text gives, or None if it is a word such as `n.d.`."""
    channel, _, digits = text.rpartition("=")
    try:
        number = float(digits.replace("−", "-"))
    except ValueError:
        return None
    return MissingCode(channel.strip() or None, number) if math.isfinite(number) else None
