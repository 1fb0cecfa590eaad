"""Each kind of rule, on numbers that can be checked by hand."""

import pytest
from helpers import at, column, table

import upriver

N = None


@pytest.fixture
def corrected(workspace, write):
    def apply(values, *rules, name="value"):
        workspace.ingest(write(table(values)), "d")
        workspace.add_rules([{"device": "d", **rule} for rule in rules])
        return column(workspace, "d", "x", name)

    return apply


@pytest.mark.parametrize(
    ("keys", "values", "flags"),
    [
        ({"test": "gross_range", "fail_span": [5, 0], "suspect_span": [1, 4]}, [0, 1, 4, 5, 5.1, N], [3, 1, 1, 3, 4, 9]),
        ({"test": "spike", "suspect_threshold": 2, "fail_threshold": 6}, [1, 1, 9, 1, 1, N, 1, 1], [2, 3, 4, 3, 2, 9, 2, 2]),
        ({"test": "spike", "suspect_threshold": 2, "fail_threshold": 6, "method": "differential"}, [1, 1, 9, 1, 1, N, 1, 1], [2, 1, 4, 1, 2, 9, 2, 2]),
        ({"test": "rate_of_change", "threshold": 0.1, "fail_threshold": 1}, [0, 6, 13, N, 99, 0], [1, 1, 3, 9, 1, 4]),
        ({"test": "flat_line", "suspect_threshold": 120, "fail_threshold": 240, "tolerance": 0.01}, [5, 5, 5, 5, 5, 6], [1, 1, 3, 3, 4, 1]),
        ({"test": "flat_line", "suspect_threshold": 120, "fail_threshold": 240, "tolerance": 0.01, "interval": 60}, [1, N, N, 7, 8], [1, 9, 9, 1, 1]),
        ({"test": "attenuated_signal", "suspect_threshold": 3, "fail_threshold": 1, "check_type": "range"}, [1, 3, N], [3, 3, 9]),
        ({"test": "attenuated_signal", "suspect_threshold": 3, "fail_threshold": 1, "check_type": "range", "test_period": "2m"}, [1, 3, 9, N, 1], [4, 3, 1, 9, 2]),
        ({"test": "climatology", "config": [{"tspan": ["2024-01-01 00:01", "2024-01-02"], "vspan": [0, 1], "fspan": [0, 2]}]}, [9, 1, 2, 3, N], [2, 1, 3, 4, 9]),
        ({"test": "climatology", "depth": 5, "config": [{"period": "month", "tspan": [1, 2], "vspan": [0, 1]}, {"period": "week", "tspan": [1, 1], "vspan": [0, 9], "zspan": [0, 2]}]}, [5], [3]),
    ],
)  # fmt: skip
def test_qartod_vectors(keys, values, flags, corrected, workspace):
    assert corrected(values, {"kind": "check", **keys}, name="flag") == flags
    assert column(workspace, "d", "x") == values


def test_location(workspace, write):
    fixes = ["50,0", "50.001,0", "51,0", "91,0", ",0", ",", "50,0"]
    workspace.ingest(
        write("time,lat,lon,x\n" + "".join(f"{at(n)},{f},1\n" for n, f in enumerate(fixes))), "d"
    )
    keys = {"test": "location", "latitude": "lat", "longitude": "lon", "range_max": 112}
    workspace.add_rules({"kind": "check", "channel": "x", **keys})
    assert column(workspace, "d", "x", "test_location", tests=True) == [1, 1, 3, 4, 4, 9, 1]


KNOTS = [[0, 0], [10, 100], [20, 150]]
THERMISTOR = {"a": 1.129241e-3, "b": 2.341077e-4, "c": 8.775468e-8}


@pytest.mark.parametrize(
    ("equation", "keys", "values", "expected"),
    [
        ("linear", {"m": 2, "b": 1}, [3, N], [7, N]),
        ("parabolic", {"a": 3, "b": 2, "c": 1}, [2], [17]),
        ("polynomial", {"coefficients": [1, 2, 3]}, [2], [17]),
        ("piecewise_linear", {"points": KNOTS}, [-1, 2.5, 10, 22], [-10, 25, 100, 160]),
        ("lookup", {"points": KNOTS}, [-1, 2.5, 20, 22], [N, 25, 150, N]),
        ("lookup", {"points": KNOTS, "outside": "clamp"}, [-1, 22], [0, 150]),
        ("steinhart_hart", THERMISTOR, [10_000, 32_650, 0], [24.99997, 0, N]),
        ("rating_curve", {"c": 2, "e": 0.5, "beta": 1.5, "stages": [0, 5]}, [4.5, 0.2], [16, 0]),
    ],
)
def test_calibration_equations(equation, keys, values, expected, corrected, workspace):
    found = corrected(values, {"kind": "calibration", "equation": equation, **keys})
    assert found == pytest.approx(expected, abs=5e-5)
    reasons = [
        r for r, x in zip(column(workspace, "d", "x", "reason"), values, strict=True) if x is not N
    ]
    assert reasons == ["out of domain" if y is N else N for y in expected[: len(reasons)]]


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("specific_conductance(x, 20)", 1278, 1412.94),
        ("barometric_depth(x, 100000)", 110_000, 1.021555),
        ("ph(x, 25)", -59.159, 8),
        ("oxygen_solubility(x)", 0, 14.6208),
        ("oxygen_solubility(x)", 25, 8.2635),
        ("oxygen_solubility(x, 35)", 20, 7.3961),
        ("oxygen_solubility(x, 0, 0.85)", 20, 7.6972),
        ("oxygen_solubility(x)", 41, N),
        ("oxygen_saturation(x, 20)", 9.0924, 100),
        ("-`x`^2 + 2 * (value - 1) / 4", 3, -8),
        ("1 if 0 < x <= 3 and not is_missing(x) else 2", 3, 1),
        ("1 if sqrt(x) > 5 else 2", -1, N),
        ("max(x, 0)", N, N),
        ("round(x)", 2.5, 2),
        ("round(x, 2)", -3.14659, -3.15),
        ("round(x, 1)", N, N),
        ("1 if round(x, 1) == 0.3 else 2", 0.31, 1),
        ("1 / x", 0, N),
    ],
)
def test_expressions(expression, value, expected, corrected):
    rule = {"kind": "formula", "channel": "x", "expression": expression}
    assert corrected([value, 1], rule)[0] == (expected and pytest.approx(expected, rel=1e-5))


@pytest.mark.parametrize(
    "expression",
    ["__import__('os').getcwd()", "x.real.imag", "[x]", "lambda: 1", "x +", "open(x)", "'a'", "x and 1", "(" * 500 + "x" + ")" * 500, "x+" * 500 + "x", "EXOTemp_C_1.5"],
    ids=range(11),
)  # fmt: skip
def test_expressions_that_are_refused(expression, workspace):
    with pytest.raises(upriver.InputError, match="`expression`"):
        workspace.add_rules({"kind": "formula", "channel": "x", "expression": expression})


def test_one_row_divides_as_many_do(workspace, write):
    values = [n / 7 for n in range(1, 30)]
    workspace.add_rules(
        {"kind": "formula", "channel": "x", "expression": "value / 49 + exp(value)"}
    )
    for count in range(1, len(values) + 1):
        workspace.ingest(write(table(values[:count])), "d")
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"offset": 4}, [10, 10, 12, 14, 10]),
        ({"percent": -20}, [10, 10, 9, 8, 10]),
        ({"points": [[0, 1], [20, 25]]}, [10, 10, 11.5, 13, 10]),
    ],
)
def test_drift_forms(keys, expected, corrected):
    assert (
        corrected([10] * 5, {"kind": "drift", "from": at(1), "through": at(3), **keys}) == expected
    )


def test_a_masked_reading_is_not_silence_for_warmup(corrected):
    mask = {"kind": "mask", "from": at(2), "until": at(8)}
    values = corrected(
        dict.fromkeys([*range(10), 15, 16, 17], 1),
        mask,
        {"kind": "warmup", "gap": "5m", "duration": "2m"},
        name="reason",
    )
    assert values == ["warmup"] * 2 + ["mask"] * 6 + [N, N, "warmup", "warmup", N]


def test_an_edit_settles_a_conflict_and_fills_a_gap(workspace, write):
    workspace.ingest([write(table([1, 2]), "a.csv"), write(table([1, 3]), "b.csv")], "d")
    assert workspace.query("d").select("value", "flag").rows() == [(1, 2), (2, 3), (3, 3)]
    edit = {"kind": "edit", "device": "d", "channel": "x"}
    workspace.add_rules([edit | {"at": at(1), "value": 2.5}, edit | {"at": at(5), "value": 9}])
    assert workspace.query("d").select("value", "flag").rows() == [(1, 2), (2.5, 2), (9, 2)]
    assert workspace.series()["count"].item() == 3


def test_one_edit_sets_blanks_or_deletes_many_times(workspace, write):
    workspace.ingest(write(table([1, 2, 3, 4, 5])), "d")
    edit = {"kind": "edit", "device": "d", "channel": "x"}
    workspace.add_rules(edit | {"at": [at(7), at(0), at(2)], "value": [8, 1.5, ""]})
    workspace.add_rules(edit | {"at": [at(3), at(6)], "delete": True})
    assert workspace.query("d").select("value", "reason").rows() == [
        (1.5, "edit"), (2, None), (None, "edit"), (None, "deleted"), (5, None), (8, "edit"),
    ]  # fmt: skip
    assert workspace.trace("d", "x", at(1))[0].steps == []
    [step] = workspace.trace("d", "x", at(0))[0].steps
    assert step.rule["rule"] == edit | {"at": at(0), "value": 1.5}
    for wrong in ({"value": [1, 2, 3]}, {}, {"value": 1, "delete": True}):
        with pytest.raises(upriver.InputError, match="`value`"):
            workspace.add_rules(edit | {"at": [at(0), at(1)]} | wrong)


class TestFormulasAcrossDevices:
    @pytest.fixture(autouse=True)
    def depth(self, workspace, write):
        workspace.ingest(write(table({0: 12, 10: 13, 20: 14}, "pressure"), "a.csv"), "well")
        workspace.ingest(write(table({1: 10, 9: 11}, "air"), "b.csv"), "baro 1")
        rule = {"kind": "formula", "device": "well", "channel": "depth", "unit": "m"}
        workspace.add_rules(rule | {"expression": "pressure - `baro 1`.air", "tolerance": "2m"})

    def test_inputs_line_up_within_the_tolerance(self, workspace):
        found = workspace.query("well", "depth").select("value", "reason").rows()
        assert found == [(2, N), (2, N), (N, "no value of air")]
        assert workspace.trace("well", "depth", at(10))[0].steps[0].inputs == {
            "pressure": 13,
            "air": 11,
        }

    def test_it_follows_its_inputs_and_inherits_their_flags(self, workspace, write):
        workspace.ingest(write(table({21: 9}, "air"), "late.csv"), "baro 1")
        workspace.add_rules({"kind": "flag", "device": "baro 1", "flag": "fail", "until": at(5)})
        assert workspace.query("well", "depth").select("value", "flag").rows() == [
            (2, 4),
            (2, 2),
            (5, 2),
        ]
        workspace.revoke(1)
        assert workspace.series("well")["channel"].to_list() == ["pressure"]

    def test_a_cycle_is_refused(self, workspace):
        rule = {"kind": "formula", "device": "baro 1", "channel": "air"}
        with pytest.raises(upriver.InputError, match="air needs depth needs air"):
            workspace.add_rules(rule | {"expression": "value + well.depth"})
