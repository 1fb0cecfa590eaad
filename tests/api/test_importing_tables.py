"""Several tables of corrections, each for its own meters."""

import pytest

import upriver

CONTROL = "serial_number,warmup_prelude_seconds,low_cutoff\nDEFAULT,600,0.009\n"
CALIBRATION = "serial_number,calibration_type,parameters,start_date,end_date\n"
LINEAR = ',linear,"{""m"":2,""b"":0}",2026-01-01T00:00:00Z,\n'


@pytest.mark.parametrize(("head", "row"), [(CONTROL, ",,0.003\n"), (CALIBRATION, LINEAR)])
def test_a_table_for_other_meters_revokes_nothing(head, row, workspace, write):
    assert workspace.import_rules(write(f"{head}a{row}", "north.csv")).added
    second = workspace.import_rules(write(f"{head}b{row}", "south.csv"))
    assert (len(second.added), second.revised, second.revoked) == (1, [], [])


def test_a_renamed_table_is_still_the_same_one(workspace, write):
    workspace.import_rules(write(f"{CONTROL}a,,1\nb,,1\nc,,1\n", "control.csv"))
    second = workspace.import_rules(write(f"{CONTROL}a,,2\nb,,1\n", "control (1).csv"))
    assert (second.added, len(second.revised), len(second.revoked)) == ([], 1, 1)


def test_rules_in_toml_are_led_to_the_right_verb(workspace, write):
    with pytest.raises(upriver.InputError, match="rules add"):
        workspace.import_rules(write("[[rule]]\n", "rules.toml"))
