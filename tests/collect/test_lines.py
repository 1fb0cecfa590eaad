import re
from itertools import pairwise
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from upriver.collect import lines


@given(
    st.lists(st.sampled_from([b"a", b"\xff\x0c\x85", b"0123456789", b"\r", b"\n", b"\r\n"])).map(
        b"".join
    ),
    st.sets(st.integers(0, 100)),
)
def test_messages_do_not_depend_on_where_reads_end(data, cuts):
    with patch.object(lines, "LONGEST_MESSAGE", 8):
        splitter = lines.MessageSplitter()
        reads = [data[start:stop] for start, stop in pairwise([0, *sorted(cuts), None])]
        messages = [line for read in reads for line in splitter.feed(read)] + splitter.finish()
    assert messages == re.findall(rb"[^\r\n]{1,8}", data)
