from contextlib import ExitStack

import pytest


@pytest.fixture
def installation(tmp_path, small_disk, postgres, s3, broker, serve, monkeypatch):
    from soak.faults import ROOM
    from soak.installation import Installation

    small_disk.resize(ROOM)
    with ExitStack() as stack:
        yield Installation(stack, tmp_path, small_disk, postgres, s3, broker, serve, monkeypatch)
