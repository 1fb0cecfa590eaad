"""The shortcut for ordinary readings gives what the whole baseline gives."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from upriver.correct.ordinary import ordinary_values
from upriver.correct.runner import NO_RULES, correct
from upriver.engine.levels import _AS_DECODED
from upriver.model.readings import Repeats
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


ROW = st.tuples(st.integers(0, 1), st.sampled_from([1, 1, 0, -1]), st.sampled_from([1, None, "a"]))


@given(st.lists(ROW, min_size=1, max_size=4), st.sampled_from(Repeats), st.booleans())
def test_nor_does_it_with_text_or_several_at_one_time(rows, repeats, is_one_stream):
    steps, record_steps, cells = zip(*rows, strict=True)
    readings = Rows.of(
        np.cumsum(steps),
        value=np.array([1.0 if cell == 1 else np.nan for cell in cells]),
        text=np.array([cell if cell == "a" else None for cell in cells], object),
        record=np.cumsum(record_steps) + 9,
        stream=1 if is_one_stream else np.arange(len(rows)),
        repeats=repeats.value,
    )
    quick = ordinary_values(readings)
    if repeats == Repeats.SEVERAL and is_one_stream and -1 not in record_steps:
        assert quick is not None
    for plan in (NO_RULES, _AS_DECODED) if quick else ():
        whole = correct(readings, plan)
        assert len(quick) == len(whole) and not quick.differs_from(whole, list(COLUMNS)).any()
