"""Visit sheets: what they do to values, and how people keep and edit them."""

import io
from datetime import datetime, time

import openpyxl
import pytest
from visiting import CLEANED, HALFWAY, HEADER, PUT_IN, SHEET, give_sonde, row_at, value_at

from upriver.model.errors import InputError

EXPECTED = pytest.approx(620.0647, abs=5e-5)
LATER = "cond,2025-06-21 11:00,2025-06-21 12:00,590,600,,,,,,,,\n"


def test_the_worked_example(sonde, import_sheet):
    result = import_sheet(SHEET)
    assert (result.kind, result.imported, result.warnings) == ("visit sheet", 2, [])
    row = row_at(sonde, "cond", HALFWAY)
    assert (row["value"], row["grade"]) == (EXPECTED, "good")
    for masked in ("2025-06-11 10:00", "2025-06-11 11:00"):
        assert row_at(sonde, "cond", masked)["reason"] == "visit: algae"
    for untouched in ("2025-06-01 08:00", "2025-06-11 12:00"):
        assert value_at(sonde, "cond", untouched) == 600
    assert row_at(sonde, "cond", "2025-06-01 11:00")["grade"] == "excellent"

    _, visit = sonde.visits("sonde")
    assert (visit.fouling, visit.fouling_percent, visit.grade) == (18, 3.75, "good")
    assert [check.correction for check in visit.standards] == [5, 30]
    assert (visit.corrects_from, visit.line) == ("2025-06-01T15:00:00Z", 3)
    assert sonde.raw(visit.record) == SHEET.encode()


def test_a_trace_shows_both_corrections_and_the_line(visited):
    [trace] = visited.trace("sonde", "cond", HALFWAY)
    [step] = trace.steps
    assert step.inputs == {
        "fouling correction": 11.25,
        "drift correction": pytest.approx(8.8147, abs=5e-5),
    }
    assert (step.rule["origin"]["file"], step.rule["origin"]["line"]) == ("visits.csv", 3)
    assert (trace.values[0].grade, trace.reproduced) == ("good", True)


def test_preview_undo_and_the_past(sonde, import_sheet):
    before = sonde.commit_number()
    preview = import_sheet(SHEET, dry_run=True)
    assert sonde.commit_number() == before
    with sonde.as_previewed(preview.preview):
        result = import_sheet(SHEET)
    assert result.effects == preview.effects
    sonde.undo(result.commit)
    assert value_at(sonde, "cond", HALFWAY) == 600
    assert sonde.visits("sonde") == []
    assert row_at(sonde, "cond", HALFWAY, as_of=result.commit)["grade"] == "good"
    assert len(sonde.visits("sonde", as_of=result.commit)) == 2


def test_editing_inserting_and_deleting(visited, import_sheet):
    assert import_sheet(SHEET).commit is None
    assert import_sheet(HEADER + CLEANED + PUT_IN).commit is None
    between = "cond,2025-06-06 08:00,2025-06-06 09:00,,,,,,,,,,wiped\n"
    inserted = import_sheet(HEADER + between + PUT_IN + CLEANED)
    assert (len(inserted.added), inserted.revised, inserted.revoked) == (1, [], [])
    assert value_at(visited, "cond", "2025-06-05 10:00") == 600
    assert 600 < value_at(visited, "cond", HALFWAY) < 600.4
    import_sheet(SHEET)
    assert value_at(visited, "cond", HALFWAY) == EXPECTED
    edited = import_sheet(SHEET.replace("percent", "offset"))
    assert (edited.added, len(edited.revised)) == ([], 1)
    assert value_at(visited, "cond", HALFWAY) == pytest.approx(609 + (5 + 25 * 364 / 725) / 2)


def test_a_shortened_copy_is_not_taken_for_another_sheet(visited, import_sheet):
    with pytest.raises(InputError, match="if it is a new version"):
        import_sheet(HEADER + PUT_IN, "elsewhere/visits.csv")
    assert (
        len(import_sheet(HEADER + PUT_IN, "elsewhere/visits.csv", replaces="visits.csv").revoked)
        == 1
    )


def test_a_drift_rule_in_the_same_period_is_refused_whichever_comes_first(sonde, import_sheet):
    drift = {"kind": "drift", "device": "sonde", "from": "2025-06-02", "until": "2025-06-09"}
    [rule] = sonde.add_rules(drift | {"offset": 1}).added
    with pytest.raises(InputError, match=f"would both correct .* revoke rule {rule}"):
        import_sheet(SHEET)
    import_sheet(SHEET, stack=True)
    assert import_sheet(SHEET.replace("algae", "weed")).revised
    with pytest.raises(InputError, match="a drift and a visit would both correct"):
        sonde.add_rules(drift | {"offset": 2})
    assert sonde.add_rules(drift | {"offset": 2, "channel": "temp (degC)"}).added


def test_a_visit_follows_one_from_another_sheet_or_the_form(sonde, import_sheet):
    first = import_sheet(HEADER + CLEANED, "summer.csv")
    assert "line 2): this is the first visit" in first.warnings[0]
    assert value_at(sonde, "cond", HALFWAY) == 600
    entered = sonde.add_visit("sonde", "2025-06-01 09:00", "2025-06-01 10:00", {"cond": {}})
    assert value_at(sonde, "cond", HALFWAY) == EXPECTED
    sonde.revoke(*entered.added)
    assert value_at(sonde, "cond", HALFWAY) == 600


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("480", "48o", "dirty is '48o', which is not a number"),
        ("percent", "ratio", "neither offset nor percent"),
        (",970,", ",,", "no reading_2"),
        ("245,1000,970", "970,1000,245", "swapped"),
        ("480", "0", "no percentage of a reading of 0"),
        ("480", "480 m", "not a number"),
        ("502", "502,5", "more cells|form is"),
    ],
)
def test_a_bad_row_costs_only_its_own_corrections(sonde, import_sheet, old, new, problem):
    result = import_sheet(HEADER + PUT_IN + CLEANED.replace(old, new) + LATER)
    [entry] = result.untranslated
    assert entry.line == 3
    assert any(part in entry.problem for part in problem.split("|"))
    assert value_at(sonde, "cond", HALFWAY) == 600
    # The next visit's correction still starts where the sensor was cleaned.
    assert value_at(sonde, "cond", "2025-06-16 11:00") == pytest.approx(605)


def test_a_slip_in_an_edited_row_leaves_its_visit_as_it_was(visited, import_sheet):
    result = import_sheet(HEADER + LATER + PUT_IN + CLEANED.replace("480", "48o"))
    assert [entry.line for entry in result.untranslated] == [4]
    assert value_at(visited, "cond", HALFWAY) == EXPECTED


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (CLEANED, "overlaps the visit on line 3"),
        (LATER.replace("cond", "cnod"), "no channel 'cnod'"),
        (LATER.replace("06-21 11", "06-31 11"), "not a time"),
        (LATER.replace("12:00", "10:00"), "before it starts"),
        ("cond,,,590,600\n", "no start"),
    ],
)
def test_a_row_that_cannot_be_placed_is_left_out(sonde, import_sheet, row, problem):
    result = import_sheet(SHEET + row)
    [entry] = result.untranslated
    assert (entry.line, problem in entry.problem, len(result.added)) == (4, True, 2)
    assert value_at(sonde, "cond", HALFWAY) == EXPECTED


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Mill Creek sonde"])
    book.active.append(["Channel", "Date", "Start", "End", "Notes"])
    book.active.append(["cond", datetime(2025, 6, 1), time(9), time(10), "put\nin"])
    second = book.create_sheet()
    second.append(HEADER.strip().split(","))
    times = [datetime(2025, 6, 11, 10), datetime(2025, 6, 11, 11)]
    second.append(["cond", *times, 480, 500, 502, 504, 250, 245, 1000, 970, "Percent"])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


KEPT = {
    "german": (
        "Feldbuch\n\nChannel;Start;End;Dirty;Clean;Reference before;Reference after;"
        "Standard 1;Reading 1;Standard 2;Reading 2;Form\n"
        "cond;01.06.2025 09:00;01.06.2025 10:00\n"
        "COND;11.06.2025 10:00;11:00;480,0;500;502;504;1.000;970;250;245;%\n"
    ).encode("cp1252"),
    "units in headings": (
        "channel,start (UTC),end,dirty (mS/cm),clean (mS/cm),reference_before [µS/cm],"
        "reference_after [µS/cm],standard1 (mS/cm),reading1 (mS/cm),standard2 (mS/cm),"
        "reading2 (mS/cm),form\n"
        "cond,2025-06-01 14:00,2025-06-01 15:00,NA,-,,,,,,,\n"
        "cond,2025-06-11 15:00,2025-06-11 16:00,.48,.5,502,504,.25,.245,1,.97,percent\n"
    ),
    "offsets": SHEET.replace("11 10:00,2025-06-11 11:00", "11T17:00+02:00,18:00"),
    "semicolons": SHEET.replace(",", ";").replace("480", "480.0").replace("970", "970.000"),
    "thousands": SHEET.replace("1000", '"1,000"'),
    "workbook": workbook(),
}


@pytest.mark.parametrize("name", KEPT)
def test_sheets_as_people_keep_them(sonde, import_sheet, name):
    order = "dmy" if name == "german" else None
    result = import_sheet(KEPT[name], date_order=order)
    assert (result.untranslated, result.warnings) == ([], [])
    assert value_at(sonde, "cond", HALFWAY) == EXPECTED
    assert import_sheet(KEPT[name], date_order=order).commit is None


def test_a_mark_that_may_group_thousands_is_not_guessed(import_sheet):
    sheet = SHEET.replace(",", ";").replace("1000;970", "1.413;1.390")
    assert "write 1413 or 1.4130" in import_sheet(sheet).untranslated[0].problem


def test_an_unknown_column_and_a_lone_reading_are_named(import_sheet):
    warnings = import_sheet(SHEET.replace("dirty", "volume")).warnings
    assert "'volume' has numbers" in warnings[0]
    assert "line 3): there is no dirty reading" in warnings[1]


def test_several_devices_and_channels(sonde, import_sheet, tmp_path):
    give_sonde(sonde, tmp_path, "other", "UTC+01:00")
    sheet = (
        "device,channel,start,end,dirty,clean\n"
        "sonde,all,2025-06-01 09:00,2025-06-01 10:00,,\n"
        "other,temp,2025-06-01 09:00,2025-06-01 10:00,,\n"
        "sonde,temp,2025-06-11 10:00,2025-06-11 11:00,20,20.2\n"
        ",DO,,,8,9\n"
        "other,temp,2025-06-11 10:00,2025-06-11 11:00,20,19\n"
    )
    result = import_sheet(sheet, device=None)
    assert result.warnings == ["line 5 has no times, and takes those of line 4"]
    assert value_at(sonde, "temp", HALFWAY) == pytest.approx(20.1)
    assert value_at(sonde, "DO", HALFWAY) == pytest.approx(8.5)
    assert value_at(sonde, "temp", HALFWAY, device="other") == pytest.approx(19.5)
    assert value_at(sonde, "stage", "2025-06-01 10:00") is None


def test_one_standard_as_an_offset_or_a_percentage(sonde, import_sheet):
    rows = "channel,start,end,standard,reading,form\ncond,2025-06-01 09:00,10:00\n"
    for form, expected in (("", 610), ("percent", 615)):
        import_sheet(f"{rows}cond,2025-06-11 10:00,11:00,420,400,{form}\n")
        assert value_at(sonde, "cond", HALFWAY) == pytest.approx(expected)


def test_readings_are_in_the_published_unit(visited):
    line = {"equation": "linear", "m": 0.001, "b": 0, "unit": "mS/cm"}
    visited.revoke(*visited.rules()["id"][-2:])
    visited.add_rules({"kind": "calibration", "device": "sonde", "channel": "cond (uS/cm)"} | line)
    visited.add_visit("sonde", "2025-06-01 09:00", "2025-06-01 10:00", {"cond": {}})
    readings = {"dirty": 480, "clean": 500, "unit": "uS/cm"}
    visited.add_visit("sonde", "2025-06-11 10:00", "2025-06-11 11:00", {"cond": readings})
    assert value_at(visited, "cond", HALFWAY) == pytest.approx(0.61)


def test_the_form_is_a_record_and_entering_it_again_revises(sonde, import_sheet):
    import_sheet(HEADER + PUT_IN)
    when = ("sonde", "2025-06-11 10:00", "2025-06-11 11:00")
    sonde.add_visit(*when, {"cond": {"dirty": 480, "clean": 490}}, notes="algae")
    again = sonde.add_visit(*when, {"cond": {"dirty": 480, "clean": 500}})
    assert (again.added, len(again.revised)) == ([], 1)
    assert sonde.add_visit(*when, {"cond": {"dirty": 480, "clean": 500}}).commit is None
    assert b'"clean": 500' in sonde.raw(sonde.visits("sonde")[1].record)

    [refused] = import_sheet(SHEET).untranslated
    assert "from the visit form, has other readings" in refused.problem
    with pytest.raises(InputError, match="already has readings"):
        sonde.add_visit(
            "sonde", "2025-06-11 10:30", when[2], {"cond": {"dirty": 601, "clean": 602}}
        )
    with pytest.raises(InputError, match="names several"):
        sonde.add_visit(*when, {"*": {"dirty": 1}})
    with pytest.raises(InputError, match="no 'drity'"):
        sonde.add_visit(*when, {"cond": {"drity": 1}})
    assert value_at(sonde, "cond", HALFWAY) == pytest.approx(610)


def test_erasing_the_sheet_takes_its_corrections_from_the_past_too(visited):
    commit = visited.commit_number()
    visited.erase(visited.visits("sonde")[0].record, reason="another site's")
    assert value_at(visited, "cond", HALFWAY) == 600
    with pytest.raises(Exception, match="erased"):
        value_at(visited, "cond", HALFWAY, as_of=commit)
    assert visited.verify().problems == []


@pytest.mark.parametrize(
    ("columns", "cells", "is_read"),
    [
        ("start,end", "45819.41667,45819.45833", True),
        ("date,start,end", "45819,10:00,11:00", True),
        ("date,start,end", "45819,0.416666667,0.458333333", True),
        ("start,end", "45819.42,45819.46", False),  # It may be seven minutes off.
    ],
)
def test_a_spreadsheets_count_of_days(sonde, import_sheet, columns, cells, is_read):
    written = "," * columns.count("date") + "2025-06-01 09:00,10:00"
    import_sheet(f"channel,{columns}\ntemp,{written}\ncond,{cells}\n")
    found = [(visit.start, visit.end) for visit in sonde.visits("sonde", "cond")]
    assert found == [("2025-06-11T15:00:00Z", "2025-06-11T16:00:00Z")] * is_read
