"""Codes that are no measurements, and lines above a table that are not its names or units."""

import pytest
from helpers import at, column

from upriver import InputError

UTC = {"timezone": "UTC"}


def question(workspace, path, **options):
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", **options)
    return raised.value.result.files[0].details


def units(workspace):
    return dict(workspace.series().select("channel", "unit").rows())


def table(cells, heading="time,x"):
    return f"{heading}\n" + "".join(f"{at(n)},{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("code", "count", "others"),
    [
        ("1.79E+308", 1, range(20)),
        ("1.7976931348623157E+308", 1, range(20)),
        ("-3.4028234663852886e38", 1, range(20)),
        ("-99.9", 1, range(-15, 15)),
        ("-0.99", 12, [n / 8 for n in range(20)]),
        ("-1", 12, range(5, 31)),
    ],
)
def test_a_code_is_asked_about_and_the_answer_removes_it(code, count, others, workspace, write):
    path = write(table([*[code] * count, *others]))
    asked = question(workspace, path)
    assert asked.code == "outlying_constant"
    workspace.ingest(path, "d", missing=asked.choices)
    assert column(workspace, "d", "x") == [*[None] * count, *others]


@pytest.mark.parametrize("cells", [[-1] * 12 + [*range(9)], [-99.9, *range(-45, 45, 3)]])
def test_a_number_that_the_others_come_near_is_a_measurement(cells, workspace, write):
    workspace.ingest(write(table(cells)), "d")
    assert column(workspace, "d", "x") == cells


def test_names_above_their_units_may_have_another_separator(workspace, write):
    text = "# UTC Date & Time, Warmth, Pulses\n# YYYY-MM-DDTHH:mm:ss;Celsius;Hz\n# END\n"
    text += "".join(f"2024-03-14T10:0{n}:00;4.{n};7{n}\n" for n in range(6))
    workspace.ingest(write(text), "d")
    assert units(workspace) == {"Warmth": "Celsius", "Pulses": "Hz"}


@pytest.mark.parametrize(
    ("setting", "cells"), [("Zero level: LAT (chart datum)", "1.5 2.5"), ("Datum: WGS84", "1.5")]
)
def test_a_setting_with_a_word_for_each_column_is_no_header(setting, cells, workspace, write):
    text = f"#Gauge: 4 at the old north pier\n#{setting}\n#Offset: 1.2 cm\n"
    text += "".join(f"2024-03-14T10:0{n}:00+01:00 {cells}\n" for n in range(6))
    assert question(workspace, write(text)).code == "no_header"


def test_the_heading_of_a_table_in_the_preamble_gives_no_unit(workspace, write):
    above = "# PT    LON(east)   ALT(m)  NAME\n# RR = Daily rain (in 0.1 mm)\n#\ntime,PT,RR"
    workspace.ingest(write(table([f"7,{n}" for n in range(6)], above)), "d")
    assert units(workspace) == {"PT": None, "RR": "0.1 mm"}


def test_a_numbered_line_gives_an_unnamed_column_no_unit(workspace, write):
    above = "# 2 - flashes (Hz)\n#\ntime,x,-,-"
    workspace.ingest(write(table([f"{n},0,0" for n in range(6)], above)), "d")
    assert set(units(workspace).values()) == {None}


def test_species_with_a_value_and_units_are_channels(workspace, write):
    rows = (f"{k},{at(n)},{n}.5,ppb\n" for k in ("NO", "O3") for n in range(3))
    workspace.ingest(write("Species,time,Value,Units\n" + "".join(rows)), "d")
    assert units(workspace) == {"NO": "ppb", "O3": "ppb"}


def test_stations_in_turn_are_noticed_though_a_clock_was_set_back(workspace, write):
    north = [n - 3 * (n // 200) for n in range(1000)]
    rows = [f"{at(n)},north,1.5\n" for n in north] + [f"{at(n)},south,2.5\n" for n in range(3, 8)]
    assert question(workspace, write("time,beek,level\n" + "".join(rows))).choices == ["beek"]


def test_a_statistic_has_the_unit_of_its_heading(workspace, write):
    heading = ",Cell [mV],Wetness [%]\ntime,avg,avg"
    workspace.ingest(write(table([f"{n},1" for n in range(6)], heading)), "d")
    assert units(workspace) == {"Cell [mV] avg": "mV", "Wetness [%] avg": "%"}
