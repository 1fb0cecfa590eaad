"""Exactly the messages that a person would want, through real servers on loopback."""

import email
import logging
import time
import tomllib
from contextlib import closing
from email.policy import default
from unittest.mock import patch

import httpx
import pytest
from aiosmtpd.controller import Controller
from alerting import TOKEN, Receiver
from helpers import table
from servers import free_port, wait_for

import upriver
from upriver.api.alerts.ledger import AlertLedger
from upriver.api.status.components import Component
from upriver.model.times import DAY, HOUR, MINUTE, SECOND, format_time

BOTH, ONE = {"a": {"x": 1}, "b": {"x": 1}}, {"a": {"x": 1}}


def test_one_message_at_onset_and_one_at_recovery_across_restarts(gateway, hook):
    gateway.play(4, BOTH)
    last = format_time(gateway.now)
    assert "stale:b" in gateway.play(5, ONE) and hook.take() == []
    gateway.restart()
    gateway.play(1, ONE)
    assert hook.take() == [f"Nothing from b since {last}"]
    gateway.restart()
    assert "gap:b" in (gateway.play(10, ONE) and gateway.play(2, BOTH)) and hook.take() == []
    gateway.play(10, BOTH)
    assert hook.take() == [f"Resolved: Nothing from b since {last}"]


def test_the_end_is_told_though_the_service_died_as_it_told_the_beginning(gateway, hook):
    gateway.play(4, BOTH)
    dying = patch.object(AlertLedger, "mark_sent", side_effect=SystemExit)
    with dying, pytest.raises(SystemExit):
        gateway.play(10, ONE)
    [onset] = hook.take()
    gateway.restart()
    gateway.play(10, BOTH)
    [recovery] = hook.take()
    assert recovery.startswith("Resolved") and recovery.endswith(onset)


def test_a_sensor_that_reports_on_change_may_keep_quiet_as_it_usually_does(gateway, hook):
    for pause in [1, 1, 3, 55, 1, 8, 55, 1, 2] * 2:
        gateway.now += pause * MINUTE
        gateway.receive(ONE)
    assert "stale:a" not in gateway.play(11, every=10 * MINUTE)
    gateway.play(2, every=10 * MINUTE)
    assert [message[:14] for message in hook.take()] == ["Nothing from a"]


def test_devices_that_fail_minutes_apart_are_one_message(gateway, hook):
    fleet = {f"d{n}": {"x": 1} for n in range(104)}
    gateway.play(2, fleet, MINUTE)
    gateway.play(3, dict([*fleet.items()][:5]), MINUTE)
    gateway.play(30, every=MINUTE)
    [message] = hook.take()
    assert message.count("Nothing from") == 100 and message.endswith("And 4 more: Stale")


def test_a_failing_collector_speaks_for_its_devices_and_flapping_is_one_problem(gateway, hook):
    gateway.components = [part := Component("from_b", "collector", "running")]
    gateway.play(4, BOTH)
    for error, steps in (("refused", 12), (None, 1), ("refused", 12), (None, 1)):
        part.report("running", error)
        gateway.play(steps, ONE)
    gateway.play(6, BOTH)
    onset, recovery = hook.take()
    assert onset.startswith("Collector from_b: refused") and recovery == f"Resolved: {onset}"


def test_messages_wait_for_the_link(gateway, hook):
    gateway.configure(gateway.entry + f'heartbeat = "{hook.heartbeat}"')
    gateway.play(4, BOTH)
    assert hook.pings == 4
    hook.is_down = True
    found = gateway.play(8)
    assert "error=500" in found["alert:ops"].summary
    gateway.restart()
    gateway.play(4, ONE)
    hook.is_down = False
    assert "alert:ops" not in gateway.play(3, ONE)
    missed, standing = hook.take()
    assert missed.startswith("Resolved before it could be sent: Nothing from a")
    assert standing.startswith("Nothing from b") and hook.pings == 7


def test_old_data_being_loaded_is_silent_but_the_first_look_is_not(gateway, hook, write):
    gateway.configure(gateway.entry + '[threshold.high]\nchannel = "x"\nabove = 1')
    gateway.workspace.ingest(write(table([1, 2, 3])), "before")
    gateway.play(4)
    assert [message[:19] for message in hook.take()] == ["Nothing from before"]
    gateway.workspace.ingest(write(table([4, 5, 6]), "archive.csv"), "after")
    assert {"stale:after", "threshold:after/x/high"} <= gateway.play(6).keys()
    assert hook.take() == []


def test_a_start_in_1970_ends_no_problem_and_makes_none(gateway, hook):
    gateway.play(4, BOTH)
    gateway.play(8, ONE)
    assert len(hook.take()) == 1
    true_time, gateway.now = gateway.now, 0
    gateway.restart()
    assert [*gateway.play(3, every=MINUTE)] == ["system_clock:behind", "stale:b"]
    gateway.now = true_time
    gateway.play(4, ONE)
    assert hook.take() == []


def test_routing_by_device_and_kind(gateway, hook):
    with closing(Receiver()) as other:
        second = f'[alert.limits]\nurl = "{other.url}"\nkinds = "threshold"\nafter = "0s"\n'
        limit = '[threshold.high]\nchannel = "x"\nabove = 5'
        gateway.configure(gateway.entry + 'devices = ["b*"]\n' + second + limit)
        gateway.play(4, BOTH | {"c": {"x": 1}})
        gateway.play(8, {"a": {"x": 6}})
        assert [m.partition(" (")[0] for m in other.take()] == ["a x is above 5, at 6"]
    assert [message[:14] for message in hook.take()] == ["Nothing from b"]


def test_an_acknowledged_problem_is_not_sent_but_its_return_is(gateway, hook):
    gateway.play(4, BOTH)
    gateway.play(4, ONE)
    gateway.workspace.acknowledge("stale:b")
    gateway.play(6, ONE)
    gateway.play(14, BOTH)
    assert hook.take() == []
    gateway.play(7, ONE)
    assert len(hook.take()) == 1


def test_a_gateway_that_wakes_collects_and_sleeps(gateway, hook, cli, write, tmp_path):
    keys = '[collect.drop]\nurl = "folder://../drop"\ndevice = "d"\nsettle = "0s"\n'
    limit = '[threshold.low]\nchannel = "batt"\nbelow = 11.5\n'
    gateway.configure(gateway.entry + f'heartbeat = "{hook.heartbeat}"\n' + keys + limit)

    def wake(volts, code=0):
        gateway.now += 6 * HOUR
        times = (format_time(gateway.now - n * HOUR) for n in range(5, -1, -1))
        if volts:
            write(
                "time,batt\n" + "".join(f"{t},{volts}\n" for t in times), f"drop/{gateway.now}.csv"
            )
        cli("collect", "drop", code=code)
        return hook.take()

    write("time,batt\n2020-01-01T00:00:00Z,9\n", "drop/old.csv")
    assert wake(None) == wake(12) == []
    assert wake(11)[0].startswith("d batt is below 11.5, at 11")
    assert wake(11) == [] and wake(12)[0].startswith("Resolved: d batt")
    (tmp_path / "drop").rename(tmp_path / "away")
    assert wake(None, 1) == [] and wake(None, 1)[0].startswith(
        "Collector drop: the last poll failed"
    )
    cli("status", code=1)
    (tmp_path / "away").rename(tmp_path / "drop")
    assert wake(12)[0].startswith("Resolved: Collector drop") and hook.pings == 8


def test_mail_is_plain_text_whatever_a_name_holds(gateway):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=default))
            return "250 OK"

    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=free_port())
    url = f"mailto://127.0.0.1:{server.port}?from=gateway@example.org&to=ops@example.org"
    gateway.configure(f'[alert.mail]\nurl = "{url}"')
    name = "Rivière <b>{0}</b>\r\nBcc: x@example.org"
    gateway.workspace.add_rules({"kind": "device", "device": "a", "name": name})
    gateway.play(3, ONE)
    assert "alert:mail" in gateway.play(8)
    server.start()
    try:
        gateway.play(3)
    finally:
        server.stop()
    [mail] = inbox
    assert (mail.get_content_type(), mail["Bcc"]) == ("text/plain", None)
    for text in (mail["Subject"], mail.get_content()):
        assert "Nothing from Rivière <b>{0}</b> Bcc" in text


@pytest.mark.parametrize(
    "settings",
    ['[alert.ops]\nurl = "{url}" # the pager\nheartbeat = \'{beat}\'', 'alert.ops = {{ url = "{url}" }}',
     '[alert.ops]\nurl = """{url}"""', '[alert.ops]\nurl = ["{url}"]', '[alert.ops]\nurl = "{url}"\nafter =',
     '[alert.ops]\nurl = "nosuch://{token}"', '[alert.ops]\nurl = "{token}"', '[alert]\nurl = "{url}"',
     '[alert.ops]\nurl = {{ env = "{url}" }}', '[alert.ops]\nheartbeat = "ftp://{token}"',
     '# [alert.old]\n# url = "{url}"', '[alert.ops]\nuri = "{url}"'],
)  # fmt: skip
def test_a_url_is_in_no_output_log_or_backup(gateway, hook, cli, caplog, tmp_path, settings):
    caplog.set_level(logging.INFO)
    gateway.configure(settings.format(url=hook.url, beat=hook.heartbeat, token=TOKEN))
    hook.is_down = True
    said = [cli("alerts", "test", code=1), cli("alerts", "list"), cli("backup", tmp_path / "copy")]
    assert TOKEN not in caplog.text + "".join(each.out + each.err for each in said)
    files = (path for path in (tmp_path / "copy").rglob("*") if path.is_file())
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []


def test_a_restored_gateway_takes_its_url_from_a_variable(gateway, hook, tmp_path, monkeypatch):
    gateway.configure("# Ask Ada.\n" + gateway.entry + 'after = "1h"\n# It was ntfy://hunter2')
    gateway.workspace.backup(tmp_path / "copy")
    text = (tmp_path / "copy/upriver.toml").read_text()
    assert "hunter2" not in text
    assert tomllib.loads(text)["alert"]["ops"] == {"url": {"env": "ALERT_OPS_URL"}, "after": "1h"}
    with upriver.open(tmp_path / "copy") as restored:
        assert "ALERT_OPS_URL" in restored.send_alerts().failures[0] and "Ask Ada" in text
        assert [problem.id for problem in restored.problems()] == ["alert:ops"]
        monkeypatch.setenv("ALERT_OPS_URL", hook.url)
        assert restored.send_test_alert().sent == ["ops: test message"]
    assert hook.take() == ["This is a test. Alerts to ops arrive here."]


def test_the_service_tells_everyone_from_one_list(workspace, serve, hook, write, cli):
    def get(path):
        return httpx.get(served.url + path, timeout=30)

    def ingest(ago):
        workspace.ingest(
            write(f"time,x\n{format_time(time.time_ns() - ago)},1\n", f"{ago}.csv"), "d"
        )

    ingest(900 * DAY)
    keys = f'url = "{hook.url}"\nafter = "1s"\nheartbeat = "{hook.heartbeat}"'
    served = serve(workspace, f"[alert.ops]\n{keys}")
    wait_for(lambda: hook.messages and hook.pings, "the alert")
    assert (get("/health").status_code, get("/health").json()) == (200, {"status": "degraded"})
    assert [problem["id"] for problem in get("/health?verbose").json()["problems"]] == ["stale:d"]
    assert [problem["id"] for problem in get("/api/v1/problems").json()] == ["stale:d"]
    metrics = get("/metrics").text
    assert 'upriver_problems{kind="stale"} 1\n' in metrics
    assert 'upriver_device_age_seconds{device="d"} 7776' in metrics
    assert "[stale:d]" in cli("status", code=1).out
    assert 'data-acknowledge="stale:d"' in get("/").text and TOKEN not in get("/").text

    url = f"{served.url}/api/v1/problems/acknowledgements"
    assert httpx.post(url, params={"id": "stale:d", "reason": "flooded"}, timeout=30).is_success
    wait_for(lambda: get("/health").json() == {"status": "ok"}, "the acknowledgement")
    assert ": flooded." in get("/").text
    ingest(SECOND)
    wait_for(lambda: len(hook.messages) == 2, "the recovery")
    served.stop()
    assert [message["type"] for message in hook.messages] == ["warning", "success"]
    assert TOKEN not in served.messages
