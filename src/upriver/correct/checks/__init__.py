"""QARTOD tests, with the names and thresholds of ioos_qc. They flag, and leave values alone."""

from upriver.correct.checks.check import Check
from upriver.correct.checks.location import Location
from upriver.correct.checks.neighbours import RateOfChange, Spike
from upriver.correct.checks.ranges import Climatology, GrossRange
from upriver.correct.checks.variation import AttenuatedSignal, FlatLine

TESTS: dict[str, type[Check]] = {
    "gross_range": GrossRange,
    "climatology": Climatology,
    "spike": Spike,
    "rate_of_change": RateOfChange,
    "flat_line": FlatLine,
    "attenuated_signal": AttenuatedSignal,
    "location": Location,
}
