"""Whatever is under way during an erasure neither keeps its records nor brings them back."""

import pytest
from engine.removal.test_erasing import MARKER, NUMBER, assert_gone, lines, log
from helpers import column, table

import upriver
from upriver.engine.removal import purging
from upriver.engine.ticks.live import Arrived, Source
from upriver.engine.ticks.spool import Spool
from upriver.store.removal import shrinking


@pytest.fixture
def undecoded(workspace, write):
    workspace.ingest(write(log(lines(range(3), MARKER, NUMBER)), "wrong.csv"), "a", run=False)
    return workspace


def test_a_run_that_decoded_the_file_before_it_was_erased(
    undecoded, meanwhile, another, monkeypatch
):
    def erase():
        with pytest.raises(upriver.StoreError, match="not finished"):
            another("workspace").erase(1, reason="not ours")

    monkeypatch.setattr(shrinking, "READERS_SECONDS", 0)
    meanwhile.append(erase)
    undecoded.run()
    undecoded.erase(1, reason="not ours")
    assert undecoded.series().is_empty()
    assert_gone(undecoded)


@pytest.mark.parametrize("was_decoded", [False, True])
def test_a_run_that_overtakes_the_erasure(was_decoded, undecoded, meanwhile, another):
    if was_decoded:
        undecoded.run()
    meanwhile.append(lambda: another("workspace").run(decode=True))
    undecoded.erase(1, reason="not ours")
    assert undecoded.series().is_empty()
    assert_gone(undecoded)


def test_new_readings_do_not_go_to_a_channel_that_loses_its_name_meanwhile(
    workspace, write, meanwhile, another, monkeypatch
):
    def finish_erasing():
        with pytest.raises(upriver.StoreError, match="not finished"):
            another("workspace").erase(1, reason="not ours")

    monkeypatch.setattr(shrinking, "READERS_SECONDS", 0)
    workspace.ingest(write(table([1]), "wrong.csv"), "a")
    with monkeypatch.context() as patch:
        patch.setattr(purging, "purge", lambda *_, **__: purging.Purged())
        workspace.erase(1, reason="not ours")
    meanwhile.append(finish_erasing)
    workspace.ingest(write(table([2]), "right.csv"), "a")
    assert column(workspace, "a", "x") == [2]


def test_a_message_that_a_killed_service_left_waiting(workspace):
    said = [b"d x=1 1", f'd x={NUMBER},note="{MARKER}" 2'.encode()]
    left = Spool(workspace.path / "store")
    left.write([Arrived(Source("in", "udp://", "lineprotocol", "d", None), said, [1, 2])], ())
    left.close()
    assert len(workspace.erase(containing=MARKER, reason="a password").records) == 1
    workspace.run()
    assert column(workspace, "d", "x") == [1]
    assert_gone(workspace)
