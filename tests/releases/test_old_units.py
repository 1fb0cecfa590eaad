"""The upgrade converts what release 0.1.0 left in several units, and nothing twice."""

from helpers import column
from releases.answers import last_old_commit, wrong_answers
from releases.make_units import DEVICES


def test_every_flow_is_right_after_the_upgrade_and_the_past_stays(release):
    old = release("units")
    workspace = old.open()
    for device in DEVICES:
        assert set(column(workspace, device, "Flow")) == {1}, device
        assert column(workspace, device, "Rain", every="1d", agg="sum")[0] == 1
    assert wrong_answers(workspace, old.expected["workspace"], last_old_commit(workspace)) == []

    units = workspace.series().filter(channel="Stage").select("device", "unit").rows()
    assert {device: unit for device, unit in units if unit != "m"} == {
        "millivolts": "m or mV",
        "two_formulas": "cm or m",
    }
    assert "keep the units that earlier rules expect" in workspace.log()[0]["summary"]
    assert workspace.verify(rebuild=True).problems == []
