import pytest

import upriver


@pytest.fixture
def another(tmp_path):
    """`another(name)` opens a workspace, and makes it first if need be."""
    opened = []

    def open_workspace(name):
        path = tmp_path / name
        opened.append(upriver.open(path) if path.exists() else upriver.init(path))
        return opened[-1]

    yield open_workspace
    for workspace in opened:
        workspace.close()
