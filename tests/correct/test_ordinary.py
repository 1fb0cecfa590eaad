"""The shortcut for ordinary readings gives what the whole baseline gives."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from upriver.correct.ordinary import ordinary_values
from upriver.correct.runner import NO_RULES, correct
from upriver.model.rows import COLUMNS, Rows

NUMBERS = st.sampled_from([np.nan, -0.0, 1.5, -998.0]) | st.sampled_from([1.0, 2.0, -9999.0])


@given(st.lists(st.tuples(st.integers(0, 9), NUMBERS), min_size=1, max_size=5))
def test_the_shortcut_changes_nothing(pairs):
    steps, numbers = map(np.array, zip(*pairs, strict=True))
    readings = Rows.of(steps.cumsum(), value=numbers)
    quick, whole = ordinary_values(readings), correct(readings, NO_RULES)
    assert (quick is None) == (-9999 in numbers or 0 in steps[1:])
    if quick is not None:
        assert not quick.differs_from(whole, list(COLUMNS)).any()
        assert not np.signbit(quick.value[quick.value == 0]).any()
