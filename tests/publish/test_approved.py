from helpers import at, table
from publishing import queried


def test_a_destination_follows_approving_and_reopening(destination, workspace, write):
    def published():
        destination.sync(workspace, approved=True)
        return [row[5] for row in destination.rows()]

    workspace.ingest(write(table([1, 2, 3, 4])), "d")
    assert published() == []
    workspace.approve("d", start=at(0), until=at(3), reason="reviewed")
    workspace.add_rules({"kind": "offset", "offset": 10})
    assert published() == [1, 2, 3]
    workspace.reopen("d", start=at(1), until=at(2), reason="an offset")
    assert published() == [1, 3]
    workspace.approve("d", start=at(1), until=at(2), reason="again")
    assert published() == [1, 12, 3]

    destination.sync(workspace)
    assert destination.rows() == queried(workspace)
    workspace.reopen("d", start=at(0), until=at(9), reason="an offset")
    destination.sync(workspace)
    assert destination.rows() == queried(workspace)


def test_each_row_says_whether_it_is_approved(destination, workspace, write):
    def approved_values():
        destination.sync(workspace)
        assert destination.rows() == queried(workspace)
        rows = destination.select("value, approval")
        assert {status for *_, status in rows} <= {"approved", "provisional"}
        return sorted(value for *_, value, status in rows if status == "approved")

    workspace.ingest(write(table([1, 2, 3, 4])), "d")
    assert approved_values() == []
    workspace.approve("d", start=at(0), until=at(3), reason="reviewed")
    assert approved_values() == [1, 2, 3]
    reopening = workspace.reopen("d", start=at(1), until=at(2), reason="a doubt")
    assert approved_values() == [1, 3]
    workspace.undo(reopening.commit)
    assert approved_values() == [1, 2, 3]
