"""Rijkswaterstaat's DIA and IDEAM's printed tables."""

import pytest
from helpers import column

from upriver import InputError

DIA = """\
[IDT;*DIF*;A;CENT;20240701]
[W3H]
PAR;WATHTE;Waterhoogte;J
EHD;I;cm
HDH;NAP;T.o.v. Normaal Amsterdams Peil
LOC;NOORD;Noord;P;RD;1;2
TYP;TE
[RKS]
TYD;20240630;2340;20240701;0010;10;min
[WRD]
-12/0:3/25:
999999999/99:,145E+02/0:
"""
EXTREMES = """\
[W3H]
LOC;ZUID;Zuid;P;RD;1;2
TYP;TN
[MUX]
MXP;1;GETETCDE;Getijextreem code;J
MXE;1;T;DIMSLS
MXH;1;NVT
MXP;2;WATHTE;Waterhoogte;J
MXE;2;I;cm
MXH;2;MSL
[RKS]
TYD;20240101;0405;20240101;1020
[WRD]
20240101;0405;2/0;-139:
20240101;1020;1/0;187:
"""


def written(workspace, device, channel):
    return [f"{time:%Y-%m-%d %H:%M}" for time in column(workspace, device, channel, "time")]


def test_a_regular_dia_series_is_in_winter_time_all_year(workspace, write):
    assert workspace.ingest(write(DIA), "d").files[0].format == "dia"
    assert column(workspace, "d", "WATHTE_NAP") == [-12, 3, None, 14.5]
    assert written(workspace, "d", "WATHTE_NAP")[::3] == ["2024-06-30 22:40", "2024-06-30 23:10"]
    assert [*map(bool, column(workspace, "d", "WATHTE_NAP", "qualifiers"))] == [0, 1, 0, 0]
    assert workspace.series().select("channel", "unit").rows() == [("WATHTE_NAP", "cm")]


def test_the_stations_of_a_dia_file_are_kept_apart(workspace, write):
    path = write(DIA + EXTREMES)
    with pytest.raises(InputError, match="several devices"):
        workspace.ingest(path, "d")
    workspace.ingest(path, device_column="station")
    assert column(workspace, "ZUID", "WATHTE_MSL") == [-139, 187]
    assert column(workspace, "ZUID", "GETETCDE") == [2, 1]
    assert written(workspace, "ZUID", "GETETCDE") == ["2024-01-01 03:05", "2024-01-01 09:20"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("3/25:", "", "do not end at"), ("EHD", "X", "amiss"), ("3/25", "1;2;3/25", "3 values")],
)
def test_a_damaged_dia_series_is_refused(old, new, cause, workspace, write):
    with pytest.raises(InputError, match=cause):
        workspace.ingest(write(DIA.replace(old, new)), "d")


def page(title, year, station="01020304"):
    months = [
        "ENERO",
        "FEBRE",
        "MARZO",
        "ABRIL",
        "MAYO",
        "JUNIO",
        "JULIO",
        "AGOST",
        "SEPTI",
        "OCTUB",
        "NOVIE",
        "DICIE",
    ]
    return f"""
                VALORES {title}                 NACIONAL AMBIENTAL
    FECHA DE PROCESO :  2020/01/02     ANO  {year}     ESTACION : {station}  LA LOMA
          DIA     {"".join(f"  {month:5} *" for month in months)}
           01          .0              12.5 8
           29        33.0      4.0

TOTAL                33.0 3    4.0
                     ** ORIGENES DE DATO **
                      3 : INCOMPLETOS
                      8 : EST.  OTROS METODOS
"""


def test_an_ideam_page_is_read_by_the_places_of_its_months(workspace, write):
    rain = "TOTALES DIARIOS DE PRECIPITACION (mms)"
    text = page(rain, 2016) + page("MEDIOS  DIARIOS DE CAUDALES (M3/Seg)", 2012)
    workspace.ingest(write(text), "d", timezone="UTC")
    channel = "PRECIPITACION TOTALES"
    assert column(workspace, "d", channel) == [0, 33, 4, 12.5]
    days = [time[:10] for time in written(workspace, "d", channel)]
    assert days == ["2016-01-01", "2016-01-29", "2016-02-29", "2016-03-01"]
    assert "estimated" in column(workspace, "d", channel, "qualifiers")[-1]
    units = dict(workspace.series().select("channel", "unit").rows())
    assert units == {channel: "mm", "CAUDALES MEDIOS": "m³/s"}


def test_other_ideam_pages_are_not_left_out_in_silence(workspace, write):
    text = page("MEDIOS DIARIOS DE NIVELES (Cms)", 2016) + page("MEDIOS MENSUALES DE X (%)", 2016)
    with pytest.raises(InputError, match="only daily tables"):
        workspace.ingest(write(text), "d", timezone="UTC")
