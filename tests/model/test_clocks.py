import random

import polars as pl
import pytest

from upriver.model.clocks import rfc3339
from upriver.model.times import EARLIEST, LATEST, SECOND


@pytest.mark.parametrize("zone", ["UTC", "America/St_Johns", "UTC+05:30"])
def test_whole_seconds_are_written_as_they_are_beside_a_fraction(zone):
    chance = random.Random(zone)
    seconds = [chance.randrange(EARLIEST // SECOND, LATEST // SECOND) for _ in range(500)]
    times = [second * SECOND for second in (0, -1, 86_399, *seconds)]
    whole, mixed = (rfc3339(pl.Series("t", each), zone) for each in (times, [*times, 1]))
    assert (whole.name, whole.to_list()) == ("t", mixed.to_list()[:-1])


def test_times_of_a_few_days_are_written_in_any_order():
    seconds = [86_399, 86_400, 86_461, 3_599, 86_400, 86_400]
    assert rfc3339(pl.Series(seconds) * SECOND, "UTC").to_list() == [
        "1970-01-01T23:59:59Z",
        "1970-01-02T00:00:00Z",
        "1970-01-02T00:01:01Z",
        "1970-01-01T00:59:59Z",
        *["1970-01-02T00:00:00Z"] * 2,
    ]
