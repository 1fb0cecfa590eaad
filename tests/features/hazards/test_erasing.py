"""An erased grid takes its products along."""

from engine.removal.searching import places_with
from features.hazards.made import grid_xml
from features.hazards.test_events import WEAK


def test_its_layer_and_its_impact_go_and_others_stay(workspace, people, write):
    workspace.ingest(write(grid_xml(WEAK, id="Xq7vZp2Kw9"), "wrong.xml"), "bmkg")
    workspace.ingest(write(grid_xml(WEAK, id="kept"), "right.xml"), "bmkg")
    assert workspace.erase("wrong.xml", reason="an exercise").products == 2
    assert places_with("Xq7vZp2Kw9", workspace.path) == []
    assert [(event.event, event.analysed) for event in workspace.hazard_events()] == [
        ("kept", True)
    ]
    assert workspace.run().commit is None
    result = workspace.verify(rebuild=True)
    assert (result.problems, result.rebuilt_products) == ([], 2)
