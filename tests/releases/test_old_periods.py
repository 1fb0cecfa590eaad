"""As of its own commits, aggregates stay as release 0.1.0 gave them."""

from releases.answers import last_old_commit
from releases.make_periods import QUERIES, rows_of


def test_old_aggregates_stay_to_the_last_digit_and_new_ones_are_weighted(release):
    old = release("periods")
    workspace = old.open()
    before = last_old_commit(workspace)
    for options, expected in zip(QUERIES, old.expected["workspace"], strict=True):
        assert rows_of(workspace.query("d", as_of=before, **options)) == expected, options

    then, now = (workspace.query("d", "temp", every="1mo", as_of=n) for n in (before, None))
    assert then["value"][0] != now["value"][0]
    assert then["reason"][0] is None and now["reason"][0].startswith("incomplete")
