"""QARTOD tests, with the names and thresholds of ioos_qc. They flag, and leave values alone."""

from upriver.correct.checks.check import Check
from upriver.model.registry import Registry

TESTS = Registry[type[Check]](
    {
        "gross_range": "correct.checks.ranges:GrossRange",
        "climatology": "correct.checks.ranges:Climatology",
        "spike": "correct.checks.neighbours:Spike",
        "rate_of_change": "correct.checks.neighbours:RateOfChange",
        "flat_line": "correct.checks.variation:FlatLine",
        "attenuated_signal": "correct.checks.variation:AttenuatedSignal",
        "location": "correct.checks.location:Location",
    }
)
