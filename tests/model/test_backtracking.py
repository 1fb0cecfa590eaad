"""The search for slow patterns reads what the private `re._parser` gives, which may change."""

import pytest

from upriver.model.backtracking import repeats_a_choice

CHANGED = "model/backtracking.py misreads this Python's re._parser"


@pytest.mark.parametrize(
    "pattern",
    [r"(a+)*", r"(a+?)+?", r"(a|ab)+", r"(?:x(\d{1,2}))+", r"x|(?=(a*)+)", r"(b)?(?(1)(a+)+)"],
)
def test_a_repeated_choice_is_found_at_any_depth(pattern):
    assert repeats_a_choice(pattern), CHANGED


@pytest.mark.parametrize(
    "pattern", [r"(?P<t>[-\d.]+),\s*\w+", r"(\d{2}:)+", r"(a+)?", r"(a|b)*", r"[(+]*\(a+\)*"]
)
def test_other_patterns_pass(pattern):
    assert not repeats_a_choice(pattern), CHANGED
