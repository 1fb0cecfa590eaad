"""Qualifiers pass through every step and into formulas, and the later decision wins."""

import pytest
from helpers import Cli, at, column, table

import upriver
from upriver.model.notes import CENSORED, Note, Reason, ReasonKind, combined, note_of, number_of
from upriver.store.rows.notes import decode_note, encode_note
from upriver.web.rule_words import word_rule

X = {"device": "d", "channel": "x"}
EDIT = X | {"kind": "edit", "at": [at(1), at(5)], "value": 7}  # The second fills a gap.
MASK = X | {"kind": "mask", "from": at(1), "through": at(5)}
FAIL = MASK | {"kind": "flag", "flag": "fail"}


def shown(workspace, channel, *names, device="d", **options):
    return workspace.query(device, channel, **options).select(names).rows()


def test_ice_reaches_the_discharge_and_outlasts_a_drift(workspace, data):
    workspace.ingest(data / "faults/values/stage.csv", "d", timezone="UTC")
    stage = {"device": "d", "channel": "stage", "from": "2024-06-02"}
    workspace.add_rules(stage | {"kind": "flag", "flag": 3, "code": "ICE", "through": "2024-06-03"})
    rating = {"kind": "formula", "device": "d", "channel": "Q", "expression": "2.391*stage^2.5"}
    workspace.add_rules(rating)
    assert column(workspace, "d", "Q", "code", flags="site")[:4] == ["0", "ICE", "ICE", "0"]
    workspace.add_rules(
        stage | {"kind": "drift", "offset": 0.1, "code": "5", "until": "2024-06-05"}
    )
    for channel in ("stage", "Q"):
        assert shown(workspace, channel, "flag", "code", "qualifiers", flags="site")[:4] == [
            (2, "0", None),
            (3, "5", "5; ICE"),
            (3, "5", "5; ICE"),
            (2, "5", "5"),
        ]
    assert column(workspace, "d", "Q", "reason")[1] == "stage is flagged; flag"
    assert workspace.trace("d", "Q", "2024-06-02")[0].values[0].qualifiers == "5; ICE"
    assert workspace.verify(rebuild=True).problems == []


def test_a_qualifier_leaves_the_flag_and_passes_through_a_chain(workspace, write):
    workspace.ingest(write(table([1, 2, 3, None])), "d")
    workspace.add_rules(
        [
            X | {"kind": "check", "test": "gross_range", "fail_span": [0, 9]},
            X | {"kind": "qualifier", "code": "ICE", "from": at(1), "reason": "frozen"},
            X | {"kind": "qualifier", "code": "estimated", "where": "value > 2"},
            {"kind": "formula", "device": "d", "channel": "y", "expression": "x * 2"},
            {"kind": "formula", "device": "d", "channel": "z", "expression": "y + x"},
            {"kind": "edit", "device": "d", "channel": "z", "at": at(1), "value": 5},
        ]
    )
    assert shown(workspace, "x", "flag", "qualifiers", "reason") == [
        (1, None, None),
        (1, "ICE", "ICE: frozen"),
        (1, "ICE; estimated", "ICE: frozen"),
        (9, "ICE", "ICE: frozen"),
    ]
    assert shown(workspace, "z", "value", "qualifiers") == [
        (3, None),
        (5, "ICE"),
        (9, "ICE; estimated"),
        (None, "ICE"),
    ]
    with pytest.raises(upriver.InputError, match="code"):
        workspace.add_rules(X | {"kind": "qualifier"})


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([EDIT, MASK], [(None, 9), (None, 9)]),
        ([MASK, EDIT], [(7, 2), (7, 2)]),
        ([EDIT, FAIL], [(7, 4), (7, 4)]),
        ([FAIL, EDIT], [(7, 2), (7, 2)]),
        ([EDIT, MASK, EDIT | {"at": at(5), "value": 8}], [(None, 9), (8, 2)]),
        ([EDIT, X | {"kind": "mask", "where": "value > 40"}], [(7, 2), (7, 2)]),
        ([EDIT, X | {"kind": "mask", "where": "value == 7"}], [(None, 9), (None, 9)]),
        ([EDIT, X | {"kind": "mask", "record": "1", "line": 3}], [(None, 9), (7, 2)]),
        ([EDIT, MASK | {"from": at(4)}], [(7, 2), (None, 9)]),
        ([MASK, EDIT, {"kind": "order", "steps": ["edit", "mask"]}], [(7, 2), (7, 2)]),
        ([EDIT, FAIL, {"kind": "order", "steps": ["flag", "edit"]}], [(7, 4), (7, 4)]),
    ],
)
def test_the_later_decision_wins(rules, expected, workspace, write):
    workspace.ingest(write(table([1, 85, 3])), "d")
    for rule in rules:
        workspace.add_rules(rule)
    assert shown(workspace, "x", "value", "flag")[1::2] == expected
    for minute in (1, 5):
        assert workspace.trace("d", "x", at(minute))[0].reproduced
    assert workspace.verify(rebuild=True).problems == []


def test_an_edit_is_back_once_the_mask_over_it_is_revoked(workspace, data):
    workspace.ingest(data / "faults/values/bad.csv", "d", timezone="UTC")
    temp = {"device": "d", "channel": "temp"}
    workspace.add_rules(temp | {"kind": "edit", "at": "2024-06-01 02:00", "value": 10.15})
    change = workspace.add_rules(temp | {"kind": "mask", "reason": "in air", "code": "1"})
    assert shown(workspace, "temp", "value", "reason", "code", flags="site")[2] == (
        None,
        "edit; mask: in air",
        "1",
    )
    [trace] = workspace.trace("d", "temp", "2024-06-01 02:00")
    assert [step.kind for step in trace.steps] == ["mask", "edit", "mask"]
    workspace.revoke(change.added[0])
    assert column(workspace, "d", "temp")[2] == 10.15


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"kind": "calibration", "equation": "linear", "m": 2, "b": 1}, ["<", ">"]),
        ({"kind": "calibration", "equation": "linear", "m": -2, "b": 1}, [">", "<"]),
        ({"kind": "calibration", "equation": "steinhart_hart", "a": 3e-3, "b": 2e-4, "c": 0}, [">", "<"]),
        ({"kind": "calibration", "equation": "parabolic", "a": 1, "b": -3, "c": 0}, [CENSORED, ">"]),
        ({"kind": "drift", "percent": -400, "from": at(-9), "until": at(9)}, [">", "<"]),
        ({"kind": "low_cutoff", "cutoff": 3}, [None, ">"]),
        ({"kind": "formula", "expression": "1 / value"}, [">", "<"]),
        ({"kind": "formula", "channel": "y", "expression": "-log10(x)"}, [">", "<"]),
        ({"kind": "formula", "channel": "y", "expression": "x ^ 2"}, ["<", ">"]),
        ({"kind": "formula", "channel": "y", "expression": "max(x, 4)"}, [None, ">"]),
        ({"kind": "formula", "channel": "y", "expression": "x + w"}, ["<", CENSORED]),
        ({"kind": "formula", "channel": "y", "expression": "x - w"}, [CENSORED, ">"]),
        ({"kind": "edit", "at": at(0), "value": 1}, [None, ">"]),
    ],
)  # fmt: skip
def test_a_limit_stays_true(rule, expected, workspace, write):
    workspace.ingest(write(f"time,x,w\n{at(0)},<2,<1\n{at(1)},>50,<1\n{at(2)},5,1\n"), "d")
    workspace.add_rules(rule := X | rule)
    assert column(workspace, "d", rule["channel"], "qualifiers") == [*expected, None]


def test_a_missing_input_qualifies_only_a_missing_result(workspace, write):
    workspace.ingest(write(f"time,a,b\n{at(0)},1,2\n{at(1)},Eqp,3\n"), "d")
    formula = {"kind": "formula", "device": "d", "channel": "sum", "expression": "a + b"}
    workspace.add_rules([formula, formula | {"channel": "any", "expression": "coalesce(a, b)"}])
    assert shown(workspace, "sum", "value", "qualifiers")[1] == (None, "Eqp")
    assert column(workspace, "d", "any") == [1, 3] and "qualifiers" not in workspace.query(
        "d", "any"
    )


@pytest.mark.parametrize(
    ("expression", "flags", "qualifiers"),
    [
        ("coalesce(a, b)", [1, 3, 1, 3], [None, None, "B", "B"]),
        ("2 * coalesce(a + 1, coalesce(b, 0))", [1, 3, 1, 3], [None, None, "B", "B"]),
        ("b if is_missing(a) else a", [1, 3, 1, 3], [None, None, "B", "B"]),
        ("a if a < 50 else b", [1, 3, 9, 9], [None, "B", None, None]),
        ("coalesce(a, 0) + b", [3, 3, 1, 3], ["B"] * 4),
        ("coalesce(a * b, 0)", [3, 3, 2, 2], ["B", "B", None, None]),
    ],
)
def test_an_input_that_is_passed_over_passes_on_nothing(
    expression, flags, qualifiers, workspace, write
):
    rows = f"{at(0)},10,85\n{at(1)},85,11\n{at(2)},,11\n{at(3)},,85\n"
    workspace.ingest(write(f"time,a,b\n{rows}"), "d")
    check = {"kind": "check", "channel": ["a", "b"], "test": "gross_range"}
    check |= {"suspect_span": [0, 40], "fail_span": [0, 100]}
    formula = {"kind": "formula", "device": "d", "channel": "c", "expression": expression}
    workspace.add_rules([check, formula, {"kind": "qualifier", "channel": "b", "code": "B"}])
    assert column(workspace, "d", "c", "flag") == flags
    assert column(workspace, "d", "c", "qualifiers") == qualifiers


def test_an_offset_is_in_the_published_unit_and_is_not_made_twice(workspace, write):
    workspace.ingest(write(table([0.001, 2, None, 4])), "d")
    offset = X | {"kind": "offset", "offset": 0.5, "until": at(3)}
    calibration = X | {"kind": "calibration", "equation": "linear", "m": 10, "b": 0}
    workspace.add_rules([offset, calibration, X | {"kind": "low_cutoff", "cutoff": 0.01}])
    assert column(workspace, "d", "x") == [0, 20.5, None, 40]
    with pytest.raises(upriver.InputError, match="already makes this correction"):
        workspace.add_rules(offset | {"reason": "again", "from": at(1)})
    workspace.add_rules({"kind": "offset", "offset": 0.5, "from": at(3)} | X)
    workspace.add_rules({"kind": "order", "steps": ["offset", "calibration"]})
    assert column(workspace, "d", "x") == [0, 25, None, 45]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"start_offset": 2, "offset": 6}, [102, 104, 106]),
        ({"start_offset": 2, "offset": 0}, [102, 101, 100]),
        ({"start_percent": -10, "percent": 10}, [90, 100, 110]),
        ({"start_points": [[0, 0], [200, 204]], "points": [[0, 4], [100, 110]]}, [102, 106, 110]),
    ],
)
def test_a_drift_starts_where_it_is_told(keys, expected, workspace, write):
    workspace.ingest(write(table([100] * 3)), "d")
    drift = X | {"kind": "drift", "from": at(0), "through": at(2)} | keys
    workspace.add_rules(drift)
    assert column(workspace, "d", "x") == pytest.approx(expected)
    with pytest.raises(upriver.InputError, match="already makes this correction"):
        workspace.add_rules(drift | {"reason": "again"})


def test_a_drift_starts_and_ends_in_one_form(workspace):
    drift = {"kind": "drift", "from": at(0), "until": at(2), "start_percent": 1, "offset": 1}
    with pytest.raises(upriver.InputError, match="`start_percent` goes with `percent`"):
        workspace.add_rules(drift)


def test_the_new_rules_on_the_command_line(workspace, write, monkeypatch, capfdbinary):
    workspace.ingest(write(table([1, 1, 1])), "d")
    cli, span = Cli(workspace.path, monkeypatch, capfdbinary), ("--from", at(0), "--through", at(2))
    cli("rules", "add", "qualifier", "--device", "d", "--code", "ICE")
    cli("rules", "add", "qualifier", "--device", "d", "--code", "7")
    cli("rules", "add", "offset", "--device", "d", "--offset", "-0.5")
    cli("rules", "add", "drift", "--device", "d", *span, "--start-offset", "1", "--offset", "3")
    assert shown(workspace, "x", "value", "qualifiers") == [(n, "7; ICE") for n in (1.5, 2.5, 3.5)]
    assert "7; ICE" in cli("trace", "d", "x", at(1)).out
    assert workspace.add_rules(write(cli("rules", "export").out, "rules.toml")).commit is None
    assert word_rule({"kind": "qualifier", "code": "ICE"}).settings == "code ICE"


def test_notes_combine():
    def note(*qualifiers, code=None):
        return Note((Reason(ReasonKind.CONFLICT, "conflict"),), code, None, frozenset(qualifiers))

    both = combined([note("<", "ICE", code="ICE"), note("<", "5", code="5"), note()])
    assert both == Note((), "5", None, frozenset({"<", "5", "ICE"}))
    assert combined([note("<"), note(">")]).qualifiers == {CENSORED}
    doubted = combined([], doubted=[note(), note()])
    assert (doubted.reason, doubted.is_conflict) == ("conflict", False)


def test_a_stored_note_may_hold_keys_of_a_later_release():
    note = Note((), "5", None, frozenset({"5", "ICE"}))
    *start, extras = encode_note(number_of(note))
    assert note_of(decode_note([*start, extras | {"colour": "red"}])) == note


def test_an_offset_and_a_limit_follow_a_change_of_unit(workspace, write):
    for minute, (unit, cell) in enumerate([("m", "0.5"), ("cm", "<50")]):
        workspace.ingest(write(f"time,x\n,{unit}\n{at(minute)},{cell}\n", f"{unit}.csv"), "d")
    workspace.add_rules(
        [X | {"kind": "channel", "convert_to": "mm"}, X | {"kind": "offset", "offset": 1}]
    )
    assert shown(workspace, "x", "value", "qualifiers") == [(501, None), (501, "<")]
