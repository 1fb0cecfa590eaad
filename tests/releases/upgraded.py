"""What the upgrade makes of the fixture `faults`."""

from helpers import column


def upgrades(workspace):
    return [entry for entry in workspace.log() if entry["action"] == "upgrade"]


def assert_fixed(workspace):
    assert len(upgrades(workspace)) == 1
    assert column(workspace, "lab", "nitrate") == [0.4, 0.02, 0.3]
    assert column(workspace, "lab", "nitrate", "qualifiers") == [None, "<", None]
    assert column(workspace, "probe", "oxygen", "flag") == [1, 4, 1]
    assert column(workspace, "meter", "power") == [-998, -999, -1000, 5, None, 6]
    assert column(workspace, "weir", "flow", "qualifiers") == ["5", "5; ICE", "5; ICE"]
    assert column(workspace, "tank", "level") == [1, None, 3]
