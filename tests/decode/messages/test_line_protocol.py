from unittest.mock import patch

import pytest
from decode.messages.support import ARRIVAL, from_file, live
from hypothesis import given, settings
from hypothesis import strategies as st

from upriver.decode.formats import detect
from upriver.decode.lineprotocol import decoder, plain
from upriver.decode.lineprotocol.decoder import bad_lines, with_precision
from upriver.decode.lineprotocol.plain import PlainPoints
from upriver.model.errors import InputError


@pytest.mark.parametrize(
    ("line", "device", "values"),
    [
        ("m,b=2,a=1 x=1,y=-3i,z=3u,e=1e3 5", "m,a=1,b=2", {"x": 1, "y": -3, "z": 3, "e": 1000}),
        ("m on=T,off=false 5\r", "m", {"on": True, "off": False}),
        (r"my\ m,t\=k=a\,b\ c f\ 1=.5 5", r"my m,t\=k=a\,b c", {"f 1": 0.5}),
        (r"m,path=C:\\x\y f=1 5", r"m,path=C:\\x\y", {"f": 1}),
        (r'm s="a \"b\", c=\\ \n",t="" 5', "m", {"s": 'a "b", c=\\ \\n', "t": ""}),
        ('m s="one\n# two\n\nm x=1",u="\n" 5', "m", {"s": "one\n# two\n\nm x=1", "u": "\n"}),
        ('m s="\x1e1" 5', "m", {"s": "\x1e1"}),
    ],
)
def test_points(line, device, values):
    for decoded in (
        live("lineprotocol", [line]),
        from_file("lineprotocol", line, range(len(line))),
    ):
        assert (decoded.values, decoded.rejects) == (values, {})
        assert {(row.device, row.time) for row in decoded.rows} == {(device, 5)}
    assert bad_lines(line.encode()) == []


@pytest.mark.parametrize(
    "line",
    ["m", "m x=", "m x=NaN", "m x=+1", "m x=1e999", "m x=1,", "m,a= x=1", "m,a=1,a=2 x=1", ",a=1 x=1", "m x=-1u", "m x=9223372036854775808i", "m x=1 9223372036854775808", "m x=1 1.5", 'm x="open', 'm x="a"b'],
)  # fmt: skip
def test_a_bad_line_costs_that_line(line):
    body = f'# note\nm a=1\n{line}\nm b="2"\n'
    assert [bad.line for bad in bad_lines(body.encode())] == [3]
    for decoded in (live("lineprotocol", [body]), from_file("lineprotocol", body)):
        assert decoded.values == {"a": 1, "b": "2"}
        assert list(decoded.rejects) == [bad_lines(body.encode())[0].error]


def test_precision_belongs_to_one_body():
    bodies = [
        with_precision(b"m x=1 -2\nm x=1", "ms"),
        with_precision(b"m x=1 2", "ns"),
        with_precision(b"# precision=s\nm x=1 3", "ns"),
    ]
    assert [row.time for row in live("lineprotocol", bodies).rows] == [-2_000_000, ARRIVAL, 2, 3]
    assert from_file("lineprotocol", bodies[0]).rows[0].time == -2_000_000
    assert "outside the years" in bad_lines(b"m x=1 1700000000000", "s")[0].error
    with pytest.raises(InputError, match="precision"):
        with_precision(b"", "weeks")


@pytest.mark.parametrize(
    ("text", "is_ours"),
    [
        ("weather,site=a t=1 1700000000\n", True),
        ("2024-01-01T00:00:00Z t=1\n", False),
        ("time,a b=c\n2024-01-01,1\n", False),
    ],
)
def test_detection(text, is_ours):
    assert (detect(text.encode()) == "lineprotocol") == is_ours


KEYS = ["m", "m,a=1,b=2", "m,b=2,a=1", "m,a=1,a=2", "m,a", ",a=1", 'q"', "é", r"m\ n", "#m", "\tm"]
NAMES = ["x", "y", "\r", r"a\=b", ""]
NUMBERS = ["1", "-0", "0.1", "1.", ".5", "1e-7", "4.35E+22", "1e999", "9" * 31, "+1", "NaN", "t"]
NUMBERS += [
    "-3i",
    "3u",
    "-3u",
    "9007199254740993i",
    "9223372036854775808i",
    '"a b"',
    '"open',
    'shut"',
]
STAMPS = ["5", "6", "-5", "5\r", "", "5 ", "1700000000000", "9" * 19, "-" + "9" * 18]
FIELDS = st.builds("{}={}".format, st.sampled_from(NAMES), st.sampled_from(NUMBERS) | st.floats(allow_nan=False).map(repr))  # fmt: skip
ODD = st.builds("{} {} {}".format, st.sampled_from(KEYS), st.lists(FIELDS, min_size=1, max_size=3).map(",".join), st.sampled_from(STAMPS))  # fmt: skip
USUAL = st.builds("m,b=2,a=1 x={},y={}i 5".format, st.floats(-1e9, 1e9), st.integers(-99, 99))
LINES = st.lists(
    USUAL | ODD | st.sampled_from(["", "# precision=s", "# precision=ms"]), max_size=40
)


@given(st.lists(LINES.map("\n".join), max_size=3), st.lists(st.integers(0, 5000), max_size=2))
@settings(max_examples=150)
def test_reading_many_lines_at_once_gives_what_one_by_one_gives(bodies, cuts):
    def read(fewest):
        with patch.object(plain, "_FEWEST_LINES", fewest):
            whole = from_file("lineprotocol", "\n".join(bodies), cuts)
            return whole, live("lineprotocol", bodies), [bad_lines(b.encode()) for b in bodies]

    assert read(0) == read(10**9)


@given(LINES, st.integers(1, 40), st.integers(0, 4))
@settings(max_examples=100)
def test_live_lines_that_are_read_together_give_what_each_gives_alone(lines, at_once, fewest):
    alone = live("lineprotocol", lines, range(len(lines)))
    with (
        patch.object(decoder, "_LINES_AT_ONCE", at_once),
        patch.object(plain, "_FEWEST_LINES", fewest),
    ):
        assert live("lineprotocol", lines) == alone


@given(st.lists(LINES.map("\n".join), max_size=2), st.integers(0, 200), st.integers(0, 4))
@settings(max_examples=100)
def test_a_body_in_slices_gives_what_it_gives_whole(bodies, size, fewest):
    def read():
        return live("lineprotocol", bodies), [bad_lines(body.encode()) for body in bodies]

    whole = read()
    with (
        patch.multiple(decoder, _LARGEST_WHOLE=0, _SLICE=size),
        patch.object(plain, "_FEWEST_LINES", fewest),
    ):
        assert read() == whole


@pytest.mark.parametrize("last", ["a=1,bb=2", "bb=1,a=2", "a=1,b=2", "aa=1,bb=2", "a=1,a=2", "a=1"])
@pytest.mark.parametrize("usual", ["a=1,bb=2", "a=1,a=2", "é=1,a_name_longer_than_the_last_line=2"])
def test_lines_share_their_fields_only_if_all_do(usual, last):
    lines = [f"m{n % 3} {usual} {n + 1}" for n in range(120)] + [f"m1 {last} 9"]
    found = PlainPoints(lines, 1, str).columns()
    read = [(*found.tracks[n][:2], v) for n, v in zip(found.track, found.value, strict=True)]
    assert len(set(found.tracks)) == len(found.tracks)
    assert read == [
        (line[:2], field[:-2], int(field[-1]))
        for line in lines
        for field in line.split()[1].split(",")
    ]
