"""Sheets in technicians' own words, and the slips that the record shows up."""

import pytest
from helpers import at, table
from visiting import CLEANED, HALFWAY, HEADER, PUT_IN, give_sonde, row_at, value_at

from upriver.model.errors import InputError

EXPECTED = pytest.approx(620.0647, abs=5e-5)
WHEN = ("2025-06-11 10:00", "2025-06-11 11:00")
READINGS = "480,500,502,504,250,245,1000,970,percent"


@pytest.fixture
def creek(sonde):
    """A site that publishes in mS/cm and °C, while its sonde shows uS/cm and °F."""
    channels = {"cond (uS/cm)": "sp_cond", "warmth (degF)": "water_temp", "stage (m)": "stage"}
    sonde.add_rules([
        {"kind": "device", "device": "creek", "name": "Mill Creek"},
        {"kind": "deployment", "site": "creek", "device": "sonde", "channels": channels},
        {"kind": "channel", "device": "creek", "channel": "sp_cond", "convert_to": "mS/cm"},
        {"kind": "channel", "device": "creek", "channel": "water_temp", "convert_to": "degC"},
    ])  # fmt: skip
    sonde.add_visit("creek", "2025-06-01 09:00", "2025-06-01 10:00", {"*": {}})
    return sonde


@pytest.mark.parametrize(
    ("times", "put_in", "cleaned"),
    [
        ("Date,Time in,Time out", "2025-06-01,900,1000", "2025-06-11,1000,1100 hrs"),
        ("Date,Arrived,Departed", "2025-06-01,09.00,10.00", "2025-06-11,10.00,11h00"),
        (
            "Start date,Start time,End date,End time",
            "2025-05-31,23:00,2025-06-01,10:00",
            "2025-06-11,10:00,,11:00",
        ),
    ],
)
def test_usual_headings_and_times(sonde, import_sheet, times, put_in, cleaned):
    header = (
        f"Parameter,{times},Pre-clean,After cleaning,Field meter before,Ref after,"
        "Std 1,Std 1 reading,Standard 2 value,Reading in standard 2,Form\n"
    )
    result = import_sheet(f"{header}cond,{put_in}\ncond,{cleaned},{READINGS}\n")
    assert (result.imported, result.warnings) == (2, [])
    assert value_at(sonde, "cond", HALFWAY) == EXPECTED


def test_a_sheet_that_lacks_a_column_is_told_which(import_sheet):
    with pytest.raises(InputError, match="no column is headed 'end'; a visit sheet needs"):
        import_sheet("channel,start,stopped\ncond,2025-06-01 09:00,10:00\n")


def test_sites_and_channels_as_people_write_them(creek, import_sheet):
    rows = ["Mill Creek,Water Temp", "CREEK,cond (uS/cm)"]
    sheet = "site,channel,start,end\n" + "".join(f"{row},{','.join(WHEN)}\n" for row in rows)
    assert import_sheet(sheet, device=None).imported == 2
    assert {it.channel for it in creek.visits("creek", start=HALFWAY)} == {"water_temp", "sp_cond"}


@pytest.mark.parametrize("others", [["Mill Cr.", "Bridge"], ["pond"]])
def test_other_sites_rows_are_not_taken(creek, import_sheet, tmp_path, others):
    give_sonde(creek, tmp_path, "spare", days=1)
    creek.add_rules({"kind": "deployment", "site": "pond", "device": "spare"})
    sheet = "site,channel,start,end\n" + "".join(f"{n},stage,{','.join(WHEN)}\n" for n in others)
    with pytest.raises(InputError, match=f"it is for {others[0]}"):
        import_sheet(sheet, device="creek")


def test_a_table_of_two_sites_ratings_gives_each_its_own(creek, import_sheet):
    sheet = "site,stage (m),flow (m3/s)\nMill Creek,1,10\n,2,20\nbridge,3,300\n,4,400\n"
    result = import_sheet(sheet, "ratings.csv", "creek", channel="stage")
    assert [(it.line, it.problem) for it in result.untranslated] == [
        (4, "this table is for bridge")
    ]
    assert creek.rating("creek").ratings[0].stages == (1, 2)


def test_a_gaugings_rating_is_its_quality(creek, import_sheet):
    sheet = "Date,Time,Stage,Q,Rating\n2025-06-02,0930,1,10,Good\n2025-06-03,1330,2,20,6.2\n"
    import_sheet(sheet, "gaugings.csv", "creek")
    assert [(it.time, it.quality) for it in creek.rating("creek").gaugings] == [
        ("2025-06-02T14:30:00Z", "good"),
        ("2025-06-03T18:30:00Z", None),
    ]


@pytest.mark.parametrize(
    ("channel", "shown", "unit", "published", "halfway"),
    [
        ("sp_cond", (590, 600), "uS/cm", (0.59, 0.6), 0.605),
        ("water_temp", (68, 68.9), "degF", (20, 20.5), 20.25),
    ],
)
def test_readings_in_the_instruments_unit_need_it_said(
    creek, import_sheet, channel, shown, unit, published, halfway
):
    def sheet(readings, unit=""):
        row = ",".join(map(str, (channel, *WHEN, *readings, unit)))
        return f"channel,start,end,dirty,clean,unit\n{row}\n"

    with pytest.raises(InputError, match=f"line 2: {shown[0]} looks like {unit}"):
        import_sheet(sheet(shown), device="creek")
    # In the field, the logger's file does not yet reach the visit.
    with pytest.raises(InputError, match="give the unit"):
        creek.add_visit(
            "creek", "2025-07-20 10:00", "2025-07-20 11:00", {channel: {"dirty": shown[0]}}
        )
    for content in (sheet(shown, unit), sheet(published)):
        assert import_sheet(content, device="creek").warnings == []
        assert value_at(creek, channel, HALFWAY, device="creek") == pytest.approx(halfway)


@pytest.mark.parametrize(
    ("channel", "readings"),
    [
        ("cond", {"dirty": 5.9, "clean": 6, "unit": "uS/cm"}),
        ("cond", {"dirty": 590, "clean": 60_000}),
        ("cond", {"standards": [1.413], "readings": [1.4]}),
        ("cond", {"standards": [1.413], "readings": [1400]}),
        ("warmth", {"dirty": 20, "clean": 20.5}),
    ],
)
def test_readings_that_are_far_off_are_refused_by_the_form_and_as_a_rule(sonde, channel, readings):
    with pytest.raises(InputError, match=r"correct the|give the unit"):
        sonde.add_visit("sonde", *WHEN, {channel: readings})
    [name] = sonde.query("sonde", channel)["channel"].unique()
    rule = {
        "kind": "visit",
        "device": "sonde",
        "channel": name,
        "from": WHEN[0],
        "through": WHEN[1],
    }
    with pytest.raises(InputError, match=r"correct the|give the unit"):
        sonde.add_rules(rule | readings)


def test_true_readings_that_look_like_a_slip_can_be_confirmed(sonde, import_sheet):
    sheet = f"{HEADER}{PUT_IN}cond,{','.join(WHEN)},2,12\n"  # It was checked in rain water.
    [left_out] = import_sheet(sheet).untranslated
    assert "if it is right, give `stack=True`" in left_out.problem
    [warning] = import_sheet(sheet, stack=True).warnings
    assert warning.startswith("line 3: taken as given: the monitor read 2")
    assert value_at(sonde, "cond", HALFWAY) == 605
    assert import_sheet(sheet).untranslated == []
    later = ("sonde", "2025-06-15 10:00", "2025-06-15 11:00", {"cond": {"dirty": 2, "clean": 3}})
    with pytest.raises(InputError, match="if it is right"):
        sonde.add_visit(*later)
    assert sonde.add_visit(*later, stack=True).added


@pytest.mark.parametrize(
    ("heading", "logged", "dirty", "clean"),
    [
        ("DO (mg/L)", 0.03, 8.1, 8.4),
        ("DO (%)", 1.9, 94, 96),
        ("temp (degC)", 0.05, 3, 3.1),
        ("temp (degC)", 4, 20, 20.1),
    ],
)
def test_a_sonde_from_the_bottom_is_checked_in_a_bucket(
    workspace, write, heading, logged, dirty, clean
):
    workspace.ingest(write(table([logged] * 5, heading)), "deep")
    workspace.add_visit("deep", at(0), at(0), {heading: {}})
    with pytest.raises(InputError, match="correct"):
        workspace.add_visit("deep", at(4), at(4), {heading: {"dirty": dirty, "clean": clean * 100}})
    workspace.add_visit("deep", at(4), at(4), {heading: {"dirty": dirty, "clean": clean}})
    halfway = value_at(workspace, heading, at(2), device="deep")
    assert halfway == pytest.approx(logged + (clean - dirty) / 2)


def test_a_visit_can_come_with_the_calibration_that_gives_its_numbers(sonde):
    """So it does when exported rules are added to another workspace."""
    of_cond = {"device": "sonde", "channel": "cond (uS/cm)"}
    visit = {"kind": "visit", "from": WHEN[0], "through": WHEN[1], "dirty": 0.59, "clean": 0.6}
    calibration = {"kind": "calibration", "equation": "linear", "m": 0.001, "b": 0, "unit": "mS/cm"}
    assert len(sonde.add_rules([of_cond | calibration, of_cond | visit]).added) == 2


def test_a_misspelt_half_of_a_pair_is_refused(import_sheet):
    sheet = f"channel,start,end,dirty,{{}}\ncond,{','.join(WHEN)},590,600\n"
    with pytest.raises(InputError, match="if it is 'clean'"):
        import_sheet(sheet.format("claen"))
    assert import_sheet(sheet.format("battery")).imported == 1


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (CLEANED.replace("2025", "2052"), "is still to come"),
        (f"cond,{','.join(WHEN)},0.59,0.6\n", "read 0.59, but cond (uS/cm) was at 600"),
        (f"cond,{','.join(WHEN)},,,,,0,0.1,,,percent\n", "would make every value 0"),
    ],
)
def test_a_row_that_cannot_be_meant_corrects_nothing(sonde, import_sheet, row, problem):
    [left_out] = import_sheet(HEADER + PUT_IN + row).untranslated
    assert left_out.line == 3 and problem in left_out.problem
    assert value_at(sonde, "cond", HALFWAY) == 600


def test_a_stage_whose_shift_has_no_column_is_not_passed_over(import_sheet):
    with pytest.raises(InputError, match="each stage needs its shift"):
        import_sheet("from,stage 1,shift 1,stage 2,shft 2\n2025-06-02,0.3,-0.04,1.5,0\n")


def test_a_visit_to_all_channels_leaves_discharge_to_its_stage(creek, import_sheet):
    import_sheet(f"channel,start,end\nall,{','.join(WHEN)}\n", device="creek")
    curve = {"stage": "stage", "points": [[1, 10], [2, 20]], "expansion": "linear"}
    creek.add_rules({"kind": "rating", "device": "creek"} | curve)
    assert value_at(creek, "discharge", WHEN[0], device="creek") is None
    creek.add_rules({"kind": "fill", "device": "creek", "channel": "stage", "max_gap": "3h"})
    row = row_at(creek, "discharge", WHEN[0], device="creek")
    assert (row["value"], row["qualifiers"]) == (15, "estimated")
    assert creek.visits("creek", "discharge") == []


def test_a_year_with_an_unrated_flood_does_not_claim_its_peak(creek, cli):
    creek.add_rules([
        {"kind": "rating", "device": "creek", "stage": "stage", "points": [[1, 10], [2, 20]]},
        {"kind": "edit", "device": "creek", "channel": "stage", "at": HALFWAY, "value": 3},
    ])  # fmt: skip
    assert creek.water_year("creek", "discharge").series[0].counts.beyond_rating == 1
    assert "highest within the rating 15" in cli("water-year", "creek", "discharge").out


def test_a_formula_of_discharge_does_not_bridge_an_unrated_flood(creek):
    creek.add_rules([
        {"kind": "rating", "device": "creek", "stage": "stage", "points": [[1, 10], [2, 20]]},
        {"kind": "edit", "device": "creek", "channel": "stage", "at": HALFWAY, "value": 3},
        {"kind": "formula", "device": "creek", "channel": "load", "expression": "2 * discharge"},
        {"kind": "formula", "device": "creek", "channel": "yield", "expression": "load / 5"},
        {"kind": "fill", "device": "creek", "channel": ["load", "yield"], "max_gap": "3h"},
    ])  # fmt: skip
    for channel in ("load", "yield"):
        assert value_at(creek, channel, HALFWAY, device="creek") is None
        assert value_at(creek, channel, WHEN[0], device="creek") is not None


def test_a_deployment_is_ended_by_its_id(creek, cli):
    def deployment():
        return next(
            row for row in cli("rules", "list", "--json").json if row["kind"] == "deployment"
        )

    before = deployment()
    cli("rules", "end", before["id"], "--through", "2025-06-09T00:00:00Z")
    cli("rules", "end", before["id"], "--until", "2025-06-08T00:00:00Z")
    cli("rules", "end", before["id"], "--until", "2025-06-07T00:00:00Z", "--dry-run")
    assert deployment()["rule"] == before["rule"] | {"until": "2025-06-08T00:00:00Z"}
    with pytest.raises(InputError, match="either"):
        creek.end_rule(before["id"])
