"""Logs whose lines name their own values."""

import random
from collections import defaultdict
from functools import partial

import pytest
from helpers import at, column

from upriver import InputError
from upriver.decode.named_columns import JsonLines
from upriver.decode.pairs import NameValueLog
from upriver.model.descriptions import FormatSettings


def log(form, count=3):
    return "".join(form.format(t=at(n), n=n) + "\n" for n in range(count))


@pytest.mark.parametrize(
    ("form", "channel", "unit"),
    [
        ("{t},temp=2{n}.5,hum=40", "temp", None),
        ("{t} temp=2{n}.5 hum=40", "temp", None),
        ("{t} wet=2{n}.5 dry=40", "wet", None),
        ("[{t}] INFO temp=2{n}.5", "temp", None),
        ("2024-03-14,10:0{n}:00,temp=2{n}.5,hum=40", "temp", None),
        ("171041040{n}\ttemp=2{n}.5\thum=40", "temp", None),
        ("{t} - Air temp: 2{n}.5 *C Air pressure: 1001 hPa", "Air temp (°C)", "°C"),
        ("{t}; Temp: 2{n},5 °C; Feuchte: 40 %", "Temp (°C)", "°C"),
        ("Data/Hora: {t} | Cidade: São Paulo | Temp: 2{n}.5°C", "Temp (°C)", "°C"),
        ("time={t} temp_C=2{n}.5 hum=40", "temp_C", "°C"),
        ("{t} buoy,O1,ok=1,temp=2{n}.5", "buoy.O1.temp", None),
    ],
)
def test_forms_of_lines(form, channel, unit, workspace, write):
    [file] = workspace.ingest(write(log(form)), "d", timezone="UTC").files
    assert (file.format, file.skipped) == ("pairs", [])
    assert column(workspace, "d", channel) == [20.5, 21.5, 22.5]
    assert (workspace.series().filter(channel=channel)["unit"].item() or None) == unit


def test_lines_of_several_kinds_stay_apart(workspace, write):
    workspace.ingest(write(log("{t} a,x={n}\n{t} b,x=1{n}\n{t} c,tilt=0.{n}, 1.{n}")), "d")
    assert column(workspace, "d", "a.x") == [0, 1, 2]
    assert column(workspace, "d", "b.x") == [10, 11, 12]
    assert column(workspace, "d", "c.tilt (2)") == [1, 1.1, 1.2]


def test_a_comma_in_a_number_is_a_question(workspace, write):
    path = write(log("{t},temp=2{n},5,hum=40"))
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d")
    assert raised.value.details.code == "ambiguous_decimal"
    workspace.ingest(path, "d", decimal=",")
    assert column(workspace, "d", "temp") == [20.5, 21.5, 22.5]


@pytest.mark.parametrize("cut", [1, 2, 4, 6, 9, 11])
def test_a_cut_last_line_waits(cut, workspace, write):
    whole = log("{t} a=1.5 p=100{n}.25", 5)
    workspace.ingest(write(whole[:-cut]), "d")
    assert len(column(workspace, "d", "a")) == (5 if cut == 1 else 4)
    workspace.ingest(write(whole), "d")
    assert column(workspace, "d", "p") == [1000.25 + n for n in range(5)]


def test_values_without_names_are_not_named_after_their_neighbour(workspace, write):
    with pytest.raises(InputError) as raised:
        workspace.ingest(write(log("{t},Temp: 2{n}.5,55,66")), "d")
    assert raised.value.details.code == "no_header"


@pytest.mark.parametrize(
    "form",
    [
        "2024-03-14 10:{m:02}:{s:02} node{k},t1={a},t11={b}",
        "[14/03/2024 10:{m:02}:{s:02}] INFO Temp: {a} °C | Hum 2: {b}% | door: open",
        "17104{m:02}{s:03}.{k}5 CPU={a} F FREQ={b} MHz and V={k}",
        "Time: 2024-03-14 10:{m:02}:{s:02}; temp {k}={a}; id=A{k}7",
        "2024-03-14,10:{m:02}:{s:02} temp {a} - PM 2.5 {b}",
        "2024-03-14T10:{m:02}:{s:02}Z tilt={a}, {b}, n={k}",
    ],
)
def test_lines_read_in_bulk_give_what_they_give_one_at_a_time(form):
    chance, settings = random.Random(1), FormatSettings(decimal=".")
    numbers = ["1", "11", "-1", "21.5", "-0.25", "1012.25"] * 9 + ["nan", "1e3", "", "?!"]
    lines = [
        form.format(
            m=n // 60, s=n % 60, k=n % 3, a=chance.choice(numbers), b=chance.choice(numbers)
        )
        for n in range(900)
    ]
    lines[300:300] = ["", "# a note", "rebooted"]

    def read(reader):
        faults = defaultdict(list)
        [(cells, numbers)] = reader(5, "\n".join([*lines, ""]), settings, faults)
        return cells.columns, cells.rows(), numbers.to_list(), faults

    one_at_a_time = partial(JsonLines.tables.__func__, NameValueLog)
    assert read(NameValueLog.tables) == read(one_at_a_time)


def test_a_unit_or_an_and_is_no_part_of_the_next_name(workspace, write):
    lines = (f"171040000{n} FREQ=1.2 MHz Temp=17.1 C and Humidity=60.3\n" for n in range(3))
    workspace.ingest(write("".join(lines)), "d")
    assert {*workspace.series()["channel"]} == {"FREQ (MHz)", "Temp (°C)", "Humidity"}
