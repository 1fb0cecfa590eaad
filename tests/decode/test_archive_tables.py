"""Tables as river and climate archives give them out, and odd cells among plain numbers."""

from datetime import date, timedelta

import pytest
from helpers import column, table

from upriver import InputError


def days(row, count=30):
    first = date(2020, 1, 1)
    return "".join(row.format(d=first + timedelta(n), n=n) + "\n" for n in range(count))


def asked(workspace, path, **options):
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", timezone="UTC", **options)
    return raised.value.result.files[0].details.code


def units(workspace):
    return dict(workspace.series().select("channel", "unit").rows())


def test_the_last_of_a_list_of_settings_is_no_header(workspace, write):
    above = "station,id,7\ndata,first,2020-01-01\ndata,last,2020-01-31\n"
    path = write(above + days("{d},{n}.5") + "2020-01-31,,M\n")
    assert asked(workspace, path) == "no_header"
    workspace.ingest(path, "d", timezone="UTC", columns=["time", "flow"])
    assert column(workspace, "d", "flow")[:30] == [n + 0.5 for n in range(30)]


def test_the_dated_heights_of_a_gauge_are_not_readings(workspace, write):
    above = "Pegel:;Au\nseit:;Höhe:\n01.01.1952;140,48\n22.01.2004;139,48\nEinheit:;cm\nWerte:\n"
    path = write(above + days("{d:%d.%m.%Y} 00:00:00;{n},5"))
    assert asked(workspace, path) == "no_header"
    workspace.ingest(path, "d", timezone="UTC", columns=["time", "level"])
    assert column(workspace, "d", "level") == [n + 0.5 for n in range(30)]


def test_words_under_a_measurements_name_show_a_name_too_many(workspace, write):
    text = "Datum;Mittel;Abfluss [m³/s];Prüfstatus\n" + days("{d};{n},5;Geprueft")
    assert asked(workspace, write(text)) == "names_do_not_fit"


def test_a_wide_code_that_the_title_declares(workspace, write):
    text = "RAIN  0211 missing_value=99999.9 THE PARK\n" + days("{d:%Y%m%d}     1.5")
    path = write(text + "20200131 99999.9\n20200201     2.5\n")
    workspace.ingest(path, "d", timezone="UTC", columns=["time", "rain"])
    assert column(workspace, "d", "rain") == [1.5] * 30 + [None, 2.5]


def test_a_slash_between_date_and_time(workspace, write):
    workspace.ingest(write("time,x\n" + days("{d:%Y%m%d}/1230,{n}")), "d", timezone="UTC")
    assert f"{column(workspace, 'd', 'x', 'time')[1]:%F %R}" == "2020-01-02 12:30"


def test_units_with_negative_powers(workspace, write):
    text = "time,H,NEE,wind\n,W*m-2,umol m-2 s-1,m s-1\n" + days("{d},1.5,2.5,{n}")
    workspace.ingest(write(text), "d", timezone="UTC")
    assert units(workspace) == {"H": "W*m-2", "NEE": "umol m-2 s-1", "wind": "m s-1"}


@pytest.mark.parametrize("odd", ["12k", "3 x", "118,118,118,118,118"])
def test_an_odd_cell_is_no_number_and_gives_no_unit(odd, workspace, write):
    workspace.ingest(write(table([900, f'"{odd}"', 950, 975])), "d", timezone="UTC")
    [(name, unit)] = units(workspace).items()
    assert unit is None
    assert [value for value in column(workspace, "d", name) if value] == [900, 950, 975]


def test_a_zero_needs_no_unit(workspace, write):
    workspace.ingest(write(table([0, "1.5 mm", 0])), "d", timezone="UTC")
    assert [*units(workspace).values()] == ["mm"]


def test_minus_one_is_asked_about_only_among_positive_fractions(workspace, write):
    workspace.ingest(write(table([-1, 1] * 60), "way.csv"), "a", timezone="UTC")
    workspace.ingest(write(table([-1, -0.5, 2.5] * 60), "cold.csv"), "b", timezone="UTC")
    assert asked(workspace, write(table([-1, 3.2, 41.7] * 60))) == "outlying_constant"


def test_a_tagged_line_is_no_header(workspace, write):
    text = "#SYS river\n#USER ab\n" + days("{d:%Y%m%d}/1200 {n}.5")
    assert asked(workspace, write(text)) == "no_header"
