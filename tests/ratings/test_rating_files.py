"""Importing ratings, shifts and gaugings from the files that people keep."""

import json

import pytest
from helpers import at, column
from rivers import WEIR, ingest_stages, weir

from upriver import InputError

DAY = 1440


def usgs_file(name="4.0", begin="20231201", shifts=(), shifted=None, shift=0.0, factor=1):
    """An expanded table of the weir in feet. Each of `shifts` is a day and an amount."""
    lines = [f'RATING SHIFTED="{shifted}000000 UTC"'] if shifted else []
    lines += [f'RATING ID="{name}" TYPE="STGQ"', 'RATING EXPANSION="logarithmic"']
    lines += ['RATING REMARKS="was OFFSET1=9"', "RATING OFFSET1=5.0E-01 OFFSET2=5.0E-01"]
    lines += [f"RATING_DATETIME BEGIN={begin}000000 BZONE=+00:00 END=-------------- EZONE=---"]
    for section, (day, amount) in zip(("SHIFT_PREV", "SHIFT_NEXT"), shifts, strict=False):
        lines += [f'{section} BEGIN="{day}000000" BZONE="+00:00" END="--------------"']
        lines += [f'{section} STAGE1="1.00" SHIFT1="{amount}" STAGE2="---" SHIFT2="---"']
    rows = [
        f"{n / 100:.2f}\t{shift:.2f}\t{factor * weir(n / 100 + shift):.4f}\t{'*' * (n % 50 == 0)}"
        for n in range(100, 251)
    ]
    head = [f"# //{line}" for line in lines] + ["INDEP\tSHIFT\tDEP\tSTOR", "16N\t16N\t16N\t1S"]
    return "\n".join(head + rows) + "\n"


@pytest.fixture
def imported(workspace, write, tmp_path):
    """Imports a file for a stage of 1.5 ft on each of the first five days of 2024."""
    ingest_stages(workspace, tmp_path, {day * DAY: 1.5 for day in range(5)}, "ft")
    return lambda text, **keys: workspace.import_rules(
        write(text, "sheet.txt"), "d", **{"channel": "stage", "timezone": "UTC"} | keys
    )


def flows(workspace):
    return pytest.approx(column(workspace, "d", "discharge"), abs=2e-4)


def test_an_expanded_tables_shift_is_applied_once_and_by_its_dates(imported, workspace):
    shifts = [("20240102", 0.1), ("20240104", 0.3)]
    done = imported(usgs_file(shifts=shifts, shifted="20240103", shift=0.2))
    assert flows(workspace) == [weir(1.5 + s) for s in (0, 0.1, 0.2, 0.3, 0.3)]
    assert done.warnings == [f"the file does not tell which shifts applied before {at(DAY)}"]


def test_a_later_download_keeps_the_shifts_and_ratings_that_it_does_not_know(imported, workspace):
    imported(usgs_file(shifts=[("20240101", 0.1)], shifted="20240101", shift=0.1))
    later = usgs_file(shifts=[("20240103", 0.3)], shifted="20240103", shift=0.3)
    imported(later)
    assert flows(workspace) == [weir(1.5 + s) for s in (0.1, 0.2, 0.3, 0.3, 0.3)]
    assert not imported(later).writes_rules
    with pytest.raises(InputError, match="shift 3 is in force then"):
        imported(usgs_file(shifted="20240104"))
    imported(usgs_file(shifted="20240104"), stack=True)
    imported(usgs_file("5.0", "20240105", shifted="20240105", factor=2))
    assert flows(workspace) == [*(weir(1.5 + s) for s in (0.1, 0.2, 0.3, 0.3)), 2 * weir(1.5)]
    imported(usgs_file("5.0", "20240104", shifted="20240105", factor=2))
    assert [rating.name for rating in workspace.rating("d").ratings] == ["4.0", "5.0"]


def test_a_shift_that_the_header_does_not_explain_stays_in_the_table(imported, workspace):
    [warning] = imported(usgs_file(shifted="20240103", shift=0.2)).warnings
    assert "used as it stands" in warning
    assert flows(workspace) == [weir(1.7)] * 5
    assert set(workspace.query("d", "discharge")["qualifiers"]) == {"fixed shift"}


def test_a_bad_row_of_a_usgs_file_costs_only_itself(imported, workspace):
    done = imported(usgs_file().replace("1.20\t0.00\t0.9800", "1.20\t0.00\t0.98OO"))
    assert [entry.line for entry in done.untranslated] == [28]
    assert flows(workspace) == [2] * 5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("INDEP\tCORR\tCORRINDEP\n1\t0\t1\n", "import the `base` or the `exsa` file"),
        ("INDEP\tDEP\n1\t1\n2\t4\n", "lines are missing"),
        (usgs_file().replace("STGQ", "STAR"), "not a stage-discharge rating"),
        (usgs_file().replace("OFFSET2=5", "OFFSET2=6"), "needs a rising stage for each"),
        ("stage,discharge\n1,1\n2,5\n3,4\n4,9\n", "line 4: .* rise with stage.* on line 3"),
        ("stage,level,discharge\n1,1,1\n", "2 columns are headed 'stage'"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, words, imported):
    with pytest.raises(InputError, match=words):
        imported(text)


def test_a_rating_asks_for_its_stage(imported):
    with pytest.raises(InputError) as refusal:
        imported(usgs_file(), channel=None)
    assert (refusal.value.details.setting, refusal.value.details.choices) == ("channel", ["stage"])


@pytest.mark.parametrize(
    "text",
    [
        "stage,discharge,offset\n1,0.5,0.5\n2.5,8,\n",
        "Weir at the mill\n\nGage height (ft);Q (cfs);Offset\n2,5;8;\n1;0,5;0,5\n;;\n",
        "stage_cm\tflow_m3s\toffset\n30.48\t0.5\t15.24\n76.2\t8\t15.24\n",
        "STAGE (FT),FLOW (CFS),OFFSET\n0.9,?,0.5\n1,0.5\n2.5,8\n",
        "stage,q,offset\n1 ft,0.5 cfs,0.5 ft\n76.2 cm,8 cfs\n2 ft,4.5 cfs\n",
        "H,Q,offset\nm,m3/s,m\n0.3048,0.5,0.1524\n0.762,8\n",
    ],
)
def test_a_typed_table(text, imported, workspace):
    assert imported(text).kind == "rating table"
    assert flows(workspace) == [2] * 5


def test_a_typed_tables_slips_are_named_and_an_edit_revises_it(imported, workspace):
    rows = "stage,discharge,offset\n1,0.5,0.5\n1.2,98\n1.4,?\n1.6,2.42\n2.5,8\n"
    assert [entry.line for entry in imported(rows).untranslated] == [3, 4]
    assert flows(workspace) == [2] * 5
    assert imported(rows.replace("98", "0.98").replace("?", "1.62")).revised == [1]


def test_a_sheet_of_several_ratings(imported, workspace):
    imported("from,stage,q,offset\n2024-01-01,1,0.5,0.5\n,2.5,8\n2024-01-04,1,1,0.5\n,2.5,16\n")
    assert flows(workspace) == [2, 2, 2, 4, 4]


def test_a_shift_sheet(imported, workspace):
    workspace.add_rules(WEIR | {"stage_unit": "ft"})
    sheet = "start,end,stage 1,shift 1,stage 2,shift 2,notes\n2024-01-01,,1,0.2,2,0,scour\n"
    sheet += "2024-01-02,,1,0.2,2,,\n2024-01-03,2024-01-04,1,0.3,,,\n"
    assert [entry.line for entry in imported(sheet).untranslated] == [3]
    assert flows(workspace) == [weir(1.5 + s) for s in (0.1, 0.2, 0.3, 0.3, 0)]
    imported(sheet.replace("0.2,2,,", "0.2,2,0,"))
    assert flows(workspace) == [weir(1.5 + s) for s in (0.1, 0.1, 0.3, 0.3, 0)]


def test_a_gauging_sheet_is_revised_row_by_row(imported, workspace):
    sheet = "No.,Date,Time,Stage (m),Discharge (L/s),Quality\n1,2024-01-02,10:30,1.5,2100,G\n"
    sheet += "2,2024-01-03,9:00,1.6,lost,Fair\n3,2024-01-04,11:00,3,9000,\n"
    assert [entry.line for entry in imported(sheet).untranslated] == [3]
    workspace.add_rules(WEIR)
    first, high = workspace.rating("d").gaugings
    assert (first.time, first.discharge, first.error_percent) == ("2024-01-02T10:30:00Z", 2.1, 5)
    assert first.residual_percent == pytest.approx(5)
    assert first.implied_shift == pytest.approx(1.05**0.5 - 1)
    assert (high.rated, high.implied_shift) == (None, None)
    done = imported(sheet.replace("lost", "2400").replace("9000", "9100"))
    assert (done.added, done.revised, done.revoked) == ([4], [2], [])


def test_usgs_field_measurements(imported, workspace):
    head = "measurement_nu measurement_dt tz_cd gage_height_va discharge_va measured_rating_diff"
    rows = [head.split(), ["6s", "19d", "12s", "12s", "12s", "12s"]]
    rows.append(["108", "2016-11-16 08:57:55", "EST", "6.42", "376", "Unspecified"])
    assert not imported("# USGS\n" + "\n".join(map("\t".join, rows))).untranslated
    assert json.loads(workspace.rules()["rule"][0])["at"] == "2016-11-16T13:57:55Z"


def test_exported_rules_give_the_same_discharge(imported, workspace, write, another, tmp_path):
    imported(usgs_file(shifts=[("20240102", 0.1)], shifted="20240103", shift=0.1), derives="q")
    other = another("other")
    ingest_stages(other, tmp_path, {day * DAY: 1.5 for day in range(5)}, "ft")
    other.add_rules(write(workspace.export_rules(), "rules.toml"))
    assert column(other, "d", "q") == column(workspace, "d", "q")
