"""A service beside a writer that keeps the store's one lock."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from helpers import store_of
from scaling import noise
from servers import free_port, wait_for
from serving import connect, values

import upriver
from upriver.engine.ticks import spool
from upriver.engine.ticks.live import Arrived, Source
from upriver.model.times import SECOND
from upriver.service import ingest_queue
from upriver.store import Store

pytestmark = pytest.mark.server


def metric(served, name):
    lines = httpx.get(f"{served.url}/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"upriver_{name}"))


def test_udp_loses_nothing_and_keeps_its_times(serve, workspace):
    port, count = free_port(), 60_000
    keys = f'url = "udp://127.0.0.1:{port}"\nformat = "lineprotocol"\ndevice = "d"'
    served = serve(workspace, f"[collect.d]\n{keys}")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:

        def send(lines):
            sender.sendto("\n".join(lines).encode(), ("127.0.0.1", port))

        wait_for(lambda: send(["# hello"]) or metric(served, "messages_stored"), "the listener")
        with closing(Store(workspace.path / "store")) as other, other.database.writing():
            for first in range(0, count, 2000):
                send(f"m x={n} {n * SECOND}" for n in range(first, first + 2000))
                time.sleep(0.02)
            wait_for(lambda: metric(served, "messages_waiting") >= count - 4000, "the messages")
            time.sleep(0.5)
            freed = time.time_ns()
    served.stop()
    assert "lost" not in served.messages
    [device] = workspace.series()["device"]
    assert values(workspace, device, "*") == [*range(count)]
    journal = store_of(workspace).journal
    assert journal.record(journal.messages.next_record() - 1).arrival < freed


def test_what_was_spooled_outlasts_a_kill_and_is_stored_once(serve, workspace):
    def spooled():
        paths = sorted(workspace.path.glob("store/waiting/*/" + "[0-9]" * 12))
        return {path: [*spool.read(path, {})] for path in paths}

    keys = (
        f'url = "tcp://127.0.0.1:{(port := free_port())}"\nlisten = true\nformat = "lineprotocol"'
    )
    served = serve(workspace, f'[collect.d]\n{keys}\ndevice = "d"')
    other = Store(workspace.path / "store")
    with connect(port) as feed, closing(other), other.database.writing():
        feed.sendall(b"# for the tick that is held up\n")
        wait_for(lambda: "waiting for another process" in served.messages, "the tick")
        assert (
            httpx.post(f"{served.url}/write?db=d", content="d y=3", timeout=60).status_code == 204
        )
        feed.sendall(b"d w=1\nd x=2\n")
        wait_for(lambda: all(map(str(spooled()).count, ("x=2", "y=3"))), "the files")
        served.kill()
    killed, kept = time.time_ns(), {path: path.read_bytes() for path in spooled()}
    last = max(path for path, parts in spooled().items() if "x=2" in str(parts))
    for _ in ("a restart", "one after a kill just before the file was removed"):
        serve(workspace).stop()
        assert sorted(values(workspace, "d", "*")) == [1, 2, 3] and not spooled()
        last.parent.mkdir()
        last.write_bytes(kept[last])
    assert workspace.query("d")["time"].dt.epoch("ns").max() < killed


@pytest.mark.parametrize("is_upriver", [True, False])
def test_a_blockage_is_named_and_a_backup_has_what_waits(is_upriver, serve, workspace, cli):
    def health():
        return httpx.get(f"{served.url}/health").json()

    keys = f'url = "tcp://127.0.0.1:{(port := free_port())}"\nlisten = true'
    served = serve(workspace, f'[collect.d]\n{keys}\nformat = "lineprotocol"\ndevice = "d"')
    with connect(port) as feed, closing(Store(workspace.path / "store")) as other:
        feed.sendall(b"d x=0 0\n")
        wait_for(lambda: metric(served, "messages_stored"), "the first message")
        with ExitStack() as blocking:
            if is_upriver:
                blocking.enter_context(other.committing("rules add", "ana"))
            else:
                other.database.run("BEGIN IMMEDIATE")
                blocking.callback(other.database.run, "ROLLBACK")
            for number in (1, 2):  # The first is in the tick that is held up.
                feed.sendall(b"d x=%d %d\n" % (number, number))
                wait_for(lambda n=number: health().get("blocked", {}).get("waiting") == n, "health")
            answer = health()
            who = [answer["blocked"][key] for key in ("process", "author", "action")]
            assert who == [os.getpid(), *(["ana", "rules add"] if is_upriver else [None, None])]
            assert answer["status"] == "degraded"
            wait_for(lambda: workspace.status().blocked.waiting == 2, "the status")
            assert answer["blocked"]["problem"] in cli("status", code=1).out
            workspace.backup(workspace.path.with_name("copy"))
        wait_for(lambda: health() == {"status": "ok"}, "the end of it")
    served.stop()
    assert workspace.status().blocked is None
    with upriver.open(workspace.path.with_name("copy")) as copy:
        assert values(copy, "d", "x") == values(workspace, "d", "x") == [0, 1, 2]
        assert copy.verify(rebuild=True).problems == []


def test_who_blocks_is_told_only_to_those_who_may_read(serve, workspace):
    def blocked(**headers):
        return httpx.get(f"{served.url}/health", headers=headers).json().get("blocked")

    token = workspace.add_token("monitor", "read")
    served = serve(workspace, "[serve]\nrequire_tokens = true")
    with closing(Store(workspace.path / "store")) as other, other.committing("rules add", "ana"):
        wait_for(blocked, "health")
        assert blocked()["action"] == "rules add"
        assert "ana" not in str(blocked()) and "process " not in blocked()["problem"]
        assert blocked()["process"] is None
        assert blocked(authorization=f"Bearer {token}")["author"] == "ana"


def test_a_large_file_that_was_left_is_decoded_beside_the_ticks(serve, workspace, write):
    served = serve(workspace)
    workspace.ingest(write(noise(0, 40_000)), "large", run=False)
    wait_for(lambda: len(values(workspace, "large", "x")) == 40_000, "the readings")
    served.stop()
    assert [entry["action"] for entry in workspace.log()] == ["run", "ingest"]


def test_changes_that_wait_hold_up_neither_reads_nor_health(serve, workspace):
    served = serve(workspace)
    masks = [[{"kind": "mask", "device": f"d{n}"}] for n in range(40)]
    with httpx.Client(base_url=served.url, timeout=60) as http, ThreadPoolExecutor(40) as pool:
        with closing(Store(workspace.path / "store")) as other, other.database.writing():
            replies = [pool.submit(http.post, "/api/v1/rules", json=mask) for mask in masks]
            wait_for(lambda: "waiting for another process" in served.messages, "the changes")
            for path in ("/api/v1/head", "/health", "/"):
                assert http.get(path, timeout=15).status_code == 200
        assert {reply.result().status_code for reply in replies} == {200}


def test_what_is_spooled_is_bounded_and_comes_back_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(ingest_queue, "MOST_SPOOLED_BYTES", 2500)
    queue, source = ingest_queue.IngestQueue(tmp_path), Source("c", "udp://:1", "jsonl", "d", None)
    answers = []
    for n in range(5):
        queue.add(Arrived(source, [bytes([n]) * 1000], [n]))
        answers.append(queue.spool_newest())
    assert answers == [True, True, True, False, False]
    back = []
    while queue.count:
        parts = queue.take()
        assert queue.take() == parts  # as after a failed commit
        back += [(part.source is source, part.arrivals, part.messages[0][0]) for part in parts]
        queue.forget_taken()
    assert back == [(True, [0], 0), (True, [1], 1), (True, [2], 2), (True, [3, 4], 3)]
    assert queue.take() == []
    queue.add(Arrived(source, [b"again"], [5]))
    assert queue.spool_newest() and queue.take()[0].messages == [b"again"]
    queue.close()
