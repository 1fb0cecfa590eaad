"""Ratings and shifts as rules: their ranges, their dates, their units and their doubt."""

import pytest
from helpers import at, column
from rivers import WEIR, ingest_stages, weir

from upriver import InputError

EQUATION = {"kind": "rating", "device": "d", "stage": "stage", "c": 2, "e": 0.5, "beta": 2}


@pytest.fixture
def rated(workspace, tmp_path):
    def discharges(stages, *rules, unit="m"):
        ingest_stages(workspace, tmp_path, stages, unit)
        workspace.add_rules(rules)
        return column(workspace, "d", "discharge")

    return discharges


def shift(minute, amount, **keys):
    return {"kind": "shift", "device": "d", "from": at(minute), "shift": amount, **keys}


def test_stage_beyond_the_table_is_null_with_its_reason(rated, workspace):
    assert rated([0.9, 1, 2.5, 3, None], WEIR) == pytest.approx([None, 0.5, 8, None, None])
    assert column(workspace, "d", "discharge", "reason") == [
        "stage is below the rating, which starts at 1 m", None, None,
        "stage is above the rating, which ends at 2.5 m", "no value of stage",
    ]  # fmt: skip


def test_an_extension_is_qualified_also_in_a_mean(rated, workspace):
    assert rated([0.2, 0.9, 2, 3], WEIR | {"extend": True}) == pytest.approx([0, 0.32, 4.5, 12.5])
    qualifiers = column(workspace, "d", "discharge", "qualifiers")
    assert qualifiers == ["extended", "extended", None, "extended"]
    assert column(workspace, "d", "discharge", "qualifiers", every="1h") == ["extended"]


def test_a_period_without_its_peak_is_suspect_however_well_it_is_covered(rated, workspace):
    rated([1.5] * 30 + [3] + [1.5] * 59 + [None] + [1.5] * 29, WEIR)
    found = workspace.query("d", "discharge", every="1h", agg=["mean", "max"])
    assert found.select("max", "flag", "reason").rows() == [
        (2, 3, "stage is above the rating, which ends at 2.5 m"), (2, 2, None),
    ]  # fmt: skip


def test_there_is_no_flow_below_the_stage_of_zero_flow(rated, workspace):
    table = WEIR | {"points": [[0.5, 0], *WEIR["points"]]}
    assert rated([-1, 0.5, 0.75, 2], table) == pytest.approx([0, 0, 0.25, 4.5])
    workspace.add_rules(EQUATION | {"stages": [0.5, 2]})
    assert column(workspace, "d", "discharge") == pytest.approx([0, 0, 0.125, 4.5])


def test_a_linear_table(rated):
    linear = WEIR | {"expansion": "linear", "offset": [], "points": [[-1, 2], [0, 2], [2, 10]]}
    assert rated([-0.5, 0.5, 2], linear) == pytest.approx([2, 4, 10])


def test_a_shift_that_reaches_the_tables_end_is_inside_it(rated):
    table = WEIR | {"points": [[3.6, 1], [4, 2]]}
    assert rated([3.57], table, shift(0, 0.03)) == pytest.approx([1])


def test_shifts_in_time(rated):
    rules = shift(1, 0.1), shift(3, 0.3, until=at(5)), shift(6, -0.1), shift(8, -0.2)
    amounts = [0, 0.1, 0.2, 0.3, 0.3, 0, -0.1, -0.15, -0.2, -0.2]
    assert rated([1.5] * 10, WEIR, *rules) == pytest.approx([weir(1.5 + s) for s in amounts])


def test_a_shift_is_read_at_the_unshifted_stage_and_holds_beyond_its_points(rated):
    diagram = shift(0, None, points=[[1.2, 0.2], [2.2, 0.1]])
    assert rated([1, 1.7, 2.3], WEIR, diagram) == pytest.approx([*map(weir, (1.2, 1.85, 2.4))])


def test_a_new_rating_takes_over_and_ends_the_old_ones_shifts(rated, workspace):
    before = rated([1.5] * 6, WEIR, shift(0, 0.1), shift(4, 0.5))
    litres = WEIR | {"from": at(2), "points": [[1, 1000], [2.5, 16000]], "unit": "L/s"}
    preview = workspace.add_rules(litres, dry_run=True)
    assert column(workspace, "d", "discharge") == before
    assert workspace.add_rules(litres).effects == preview.effects
    expected = [weir(1.6)] * 2 + [2 * weir(1.5)] * 2 + [2 * weir(2)] * 2
    assert column(workspace, "d", "discharge") == pytest.approx(expected)
    workspace.undo(3)
    assert column(workspace, "d", "discharge") == before
    assert column(workspace, "d", "discharge", as_of=3) == pytest.approx(expected)


def test_a_later_shift_does_not_reach_back_into_approved_values(rated, workspace):
    before = rated([1.5] * 6, WEIR, shift(0, 0))
    workspace.approve("d", start=at(0), until=at(3), reason="checked")
    workspace.add_rules(shift(4, 0.4))
    later = [*map(weir, (1.8, 1.9, 1.9))]
    assert column(workspace, "d", "discharge") == pytest.approx(before[:3] + later)


def test_units_of_stage_and_shift(rated, workspace):
    in_feet = shift(0, 1, stage_unit="ft")
    assert rated([150], WEIR, in_feet, unit="cm") == pytest.approx([weir(1.8048)])
    workspace.add_rules({"kind": "channel", "device": "d", "channel": "stage", "convert_to": "ft"})
    assert column(workspace, "d", "discharge") == pytest.approx([weir(1.8048)])


def test_a_unit_that_is_given_later_reaches_the_discharge(rated, workspace):
    assert rated([150], WEIR, unit=None) == [None]
    workspace.add_rules({"kind": "channel", "device": "d", "channel": "stage", "unit": "cm"})
    assert column(workspace, "d", "discharge") == pytest.approx([2])


def test_a_name_may_give_the_unit_and_may_be_value(workspace, write):
    workspace.ingest(write(f"time,level_cm,value\n{at(0)},150,2\n"), device="d")
    workspace.add_rules([WEIR | {"stage": "level_cm"}, WEIR | {"stage": "value", "channel": "q"}])
    assert column(workspace, "d", "discharge") + column(workspace, "d", "q") == [2, 4.5]


def test_a_stage_that_is_no_length_is_refused(rated):
    with pytest.raises(InputError, match=r"takes stage in m, but .* is in psi"):
        rated([1.5], WEIR, unit="psi")


def test_the_stages_corrections_and_doubt_reach_the_discharge(rated, workspace):
    stage = {"device": "d", "channel": "stage"}
    rated([1.5, 1.5, "<1.5", 1.5], WEIR)
    workspace.add_rules([
        stage | {"kind": "flag", "flag": "suspect", "through": at(0), "reason": "intake silted"},
        stage | {"kind": "qualifier", "code": "ICE", "from": at(1), "until": at(2)},
        stage | {"kind": "offset", "offset": 0.5, "from": at(3)},
    ])  # fmt: skip
    assert workspace.query("d", "discharge").select("value", "flag", "qualifiers").rows() == [
        (2, 3, None), (2, 2, "ICE"), (2, 2, "<"), (4.5, 2, None),
    ]  # fmt: skip
    assert "intake silted" in column(workspace, "d", "discharge", "reason")[0]


def test_an_older_formula_adjusts_a_newer_rating(rated):
    doubled = {"kind": "formula", "device": "d", "channel": "discharge", "expression": "2 * value"}
    assert rated([1.5], doubled, WEIR) == [4]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ([WEIR, WEIR | {"offset": 0.4}], "replaces rating 1"),
        ([shift(0, 0.1)], "has no effect, since discharge has no rating"),
        ([WEIR | {"from": at(1)}], "stage before then has no rating"),
        ([WEIR, shift(0, 0.1), WEIR | {"from": at(1)}], "shift 2 belongs to the rating before"),
    ],
)
def test_warnings(rules, words, workspace, tmp_path):
    ingest_stages(workspace, tmp_path, [1.5, 1.5])
    assert words in workspace.add_rules(rules).warnings[-1]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (EQUATION, "needs `stages`"),
        (WEIR | {"points": [[1, 2], [2, 1]]}, "falls to 1 at the stage 2"),
        (WEIR | {"points": [[1, -1], [2, 1]]}, "falls to -1"),
        (WEIR | {"offset": 1}, "must lie above the offset"),
        (WEIR | {"offset": [0.5, 0.6]}, "needs a rising stage for each"),
        (WEIR | {"c": 2}, "either `points`"),
        (WEIR | {"device": None}, "one `device`"),
        (WEIR | {"channel": "stage"}, "cannot be its `stage`"),
        (WEIR | {"stage_unit": "kg"}, "not a unit of length"),
        ({"kind": "shift", "device": "d", "shift": 1}, "needs `from`"),
    ],
)
def test_refusals(rule, words, workspace):
    with pytest.raises(InputError, match=words):
        workspace.add_rules(rule)


def test_a_rating_curve_is_suspect_without_its_stages_and_null_beyond_them(workspace, tmp_path):
    ingest_stages(workspace, tmp_path, [0.2, 1.5, 3, None])
    keys = EQUATION | {"kind": "calibration", "equation": "rating_curve", "channel": "stage"}
    del keys["stage"]
    [rule] = workspace.add_rules(keys).added
    rows = workspace.query("d").select("value", "flag").rows()
    assert rows == [(0, 2), (2, 3), (12.5, 3), (None, 9)]
    assert workspace.add_rules(keys | {"id": rule, "stages": [0.5, 2]}).warnings == []
    assert workspace.query("d").select("value", "flag", "reason").rows()[:3] == [
        (0, 2, None), (2, 2, None), (None, 9, "stage is beyond the rating curve"),
    ]  # fmt: skip
    assert "beyond the rating curve" in column(workspace, "d", "stage", "reason", every="4m")[0]


def test_a_stage_without_a_unit_gives_suspect_discharges_until_it_has_one(rated, workspace):
    later = WEIR | {"from": at(1), "name": "2"}
    check = {"kind": "check", "channel": "discharge", "test": "gross_range", "fail_span": [0, 9]}
    assert rated([1.5, 1.5], WEIR, later, check, unit=None) == [2, 2]
    doubt = (3, "stage has no unit, and is taken to be in m")
    assert workspace.query("d", "discharge").select("flag", "reason").rows() == [doubt] * 2
    assert workspace.query("d", "discharge", every="2m").select("flag", "reason").rows() == [doubt]
    assert workspace.trace("d", "discharge", at(0))[0].values[0].reason == doubt[1]
    said = workspace.add_rules({"kind": "channel", "device": "d", "channel": "stage", "unit": "m"})
    assert column(workspace, "d", "discharge", "flag") == [1, 1]
    workspace.undo(said.commit)
    assert column(workspace, "d", "discharge", "flag") == [3, 3]
    assert workspace.verify(rebuild=True).problems == []


def test_a_later_file_can_give_the_stage_its_unit(rated, workspace, tmp_path):
    rated([1.5], WEIR, unit=None)
    ingest_stages(workspace, tmp_path, {1: 1.5})
    assert column(workspace, "d", "discharge", "flag") == [2, 2]


def test_a_fit_leaves_out_ice_and_converts_units(workspace, tmp_path):
    ingest_stages(workspace, tmp_path, [1.5])
    keys = {"kind": "gauging", "device": "d", "stage_unit": "m", "discharge_unit": "m^3/s"}
    gaugings = [
        keys | {"at": at(n), "stage": h, "discharge": weir(h)} for n, h in enumerate((1, 1.4, 2))
    ]
    gaugings.append(keys | {"at": at(5), "stage": 1.7, "discharge": 0.3, "control": "ICE_COVER"})
    workspace.add_rules(gaugings)
    with pytest.raises(InputError, match="at 4 stages or more, and there are 3"):
        workspace.fit_rating("d", "stage")
    assert workspace.fit_rating("d", "stage", offset=0.5).beta == pytest.approx(2)
    for offset in (1, -1e17):
        with pytest.raises(InputError, match="the offset"):
            workspace.fit_rating("d", "stage", offset=offset)
    other_units = {"stage_unit": "cm", "discharge_unit": "L/s", "control": "ice-free"}
    workspace.add_rules(keys | other_units | {"at": at(6), "stage": 250, "discharge": 8000})
    fit = workspace.fit_rating("d", "stage", valid_from=at(0))
    assert (fit.c, fit.e, fit.beta, *fit.stages) == pytest.approx((2, 0.5, 2, 1, 2.5))
    assert [gauging.left_out for gauging in fit.gaugings] == [None, None, None, "ice", None]
    assert (fit.rule["from"], fit.rule["unit"]) == (at(0), "m^3/s")
