"""The upgrade takes failures back out of a doubted period, unless the flag was aimed at them."""

from helpers import column
from releases.answers import last_old_commit, wrong_answers


def test_only_a_flag_that_is_aimed_at_a_failure_goes_on_overruling_it(release):
    old = release("flags")
    workspace = old.open()
    assert column(workspace, "d", "x", "flag") == [1, 3, 1, 3, 3, 4, 3, 3]
    assert "rules [3] go on making failed values suspect" in workspace.log()[0]["summary"]
    assert wrong_answers(workspace, old.expected["workspace"], last_old_commit(workspace)) == []
    assert workspace.verify(rebuild=True).problems == []
