"""Lists and lengths of time, as messages and pages word them."""

import pytest

from upriver.model.times import DAY, SECOND, rough_duration
from upriver.model.wording import first_few, numbered


def test_a_long_list_names_its_first_few():
    assert first_few(["a", "b", "c"]) == "a, b, c"
    assert first_few(["a"] * 1003) == "a, a, a and 1,000 more"


def test_many_ids_are_only_counted():
    worded = [numbered("rule", ids) for ids in ([7], [7, 8], [1, 2, 3, 4])]
    assert worded == ["rule 7", "rules 7, 8", "4 rules"]


@pytest.mark.parametrize(
    ("length", "words"),
    [
        (SECOND // 4, "0.25 seconds"),
        (SECOND, "1 second"),
        (90 * SECOND, "90 seconds"),
        (DAY, "24 hours"),
        (1100 * DAY, "3 years"),
    ],
)
def test_a_length_is_in_the_largest_unit_of_which_it_has_two(length, words):
    assert rough_duration(length) == words
