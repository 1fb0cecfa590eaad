"""Senders that try each thing until it is acknowledged, and keep count of what was."""

import ftplib
import io
import re
import threading
import time
from random import Random

import httpx
from helpers import at, toa5_rows

import upriver

HEADER = '"TOA5","s","CR6","1","os","p","1","t"\r\n"TIMESTAMP","RECORD","x","y"\r\n"TS","RN","",""\r\n"","","Smp","Smp"\r\n'
FIRST_SECOND = 1_704_067_200


class Sender(threading.Thread):
    pause, retry_pause = 0.05, 0.1
    may_give_up = _is_abandoned = False

    def __init__(self, port, seed):
        super().__init__(daemon=True)
        self.port, self.random, self.acknowledged = port, Random(seed), 0
        self.finishing, self.failure = threading.Event(), None
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120)

    def run(self):
        try:
            while not self.finishing.wait(self.pause):
                thing, count = self.next()
                while not self._attempt(thing):
                    if self._is_abandoned or (self.finishing.is_set() and self.may_give_up):
                        return
                    time.sleep(self.retry_pause)
                self.acknowledged += count
        except Exception as error:
            self.failure = f"{type(self).__name__}: {error!r}"

    def close(self):
        self._is_abandoned = True
        self.finishing.set()
        self.http.close()

    def _attempt(self, thing):
        try:
            return self.send(thing)
        except (httpx.TransportError, *ftplib.all_errors):
            return False

    def post(self, path, **body):
        """Anything but success or "try again" is a fault."""
        reply = self.http.post(path, **body)
        assert reply.is_success or reply.status_code == 503, (path, reply.status_code, reply.text)
        return reply.is_success


class Station(Sender):
    """Line protocol: the reading of minute n is n."""

    sizes = (1, 20, 300)

    def next(self):
        numbers = range(self.acknowledged, self.acknowledged + self.random.choice(self.sizes))
        lines = (f"mast windSpeed={n} {FIRST_SECOND + 60 * n}\n" for n in numbers)
        return "".join(lines), len(numbers)

    def send(self, body):
        return self.post("/write?db=d&precision=s", content=body)


class Logger(Sender):
    """Appends over FTP, and starts a new file now and then."""

    pause = 0.3

    def next(self):
        first, count = self.acknowledged, self.random.randint(1, 60)
        return (f"table{first // 1500}.dat", toa5_rows(first, first + count)), count

    def send(self, thing):
        name, rows = thing
        with ftplib.FTP(timeout=120) as ftp:
            ftp.connect("127.0.0.1", self.port)
            ftp.login("logger", "soak")
            header = "" if name in ftp.nlst() else HEADER
            ftp.storbinary(f"APPE {name}", io.BytesIO((header + rows).encode()))
        return True


class Technician(Sender):
    """Rule n has the reason `n`. A drift that was added twice would show."""

    pause = 0.5

    def next(self):
        start = self.random.randrange(20, 2000)
        device, channel = self.random.choice([("mast", "windSpeed"), ("buoy", "x")])
        kind = self.random.choice(
            [
                {"kind": "mask"},
                {"kind": "drift", "offset": 0.5 + self.acknowledged / 1000},
                {"kind": "check", "test": "spike", "suspect_threshold": 0.2},
            ]
        )
        where = {"device": device, "channel": channel, "from": at(start), "until": at(start + 90)}
        return [kind | where | {"reason": str(self.acknowledged)}], 1

    def send(self, rules):
        return self.post("/api/v1/rules?stack=true", json=rules)


class Reviewer(Sender):
    """Approves the site's next ten minutes, whose instrument the technician goes on correcting."""

    pause, retry_pause = 2, 1

    def __init__(self, port, seed, folder):
        super().__init__(port, seed)
        self._folder, self._approved = folder, []

    def next(self):
        self.may_give_up = True  # The logger may end before it has sent those minutes.
        return self.acknowledged, 1

    def send(self, number):
        start, until = at(10 * number), at(10 * number + 10)
        try:
            with upriver.open(self._folder) as workspace:
                if len(self._values(workspace, number)) < 10:
                    return False
                self.may_give_up = False
                self.assert_unchanged(workspace, self.random.sample(range(number), min(number, 2)))
                keys = {"device": "lake", "from": start, "until": until, "reason": "checked"}
                if not self.post("/api/v1/approve", params=keys):
                    return False
                commit = workspace.approvals("lake")[number].commit
                self._approved[number:] = [self._values(workspace, number, as_of=commit)]
        except (upriver.NotFoundError, upriver.StoreError):  # too early, or damaged just now
            return False
        # However few rules the technician gets to write, some approval must hold one back.
        mask = {"kind": "mask", "device": "buoy", "channel": "x", "from": start, "until": until}
        return number % 10 > 0 or self.post("/api/v1/rules?stack=true", json=[mask])

    def assert_unchanged(self, workspace, numbers):
        for number in numbers:
            found = self._values(workspace, number, approved=True)
            assert found == self._approved[number], (found, self._approved[number])

    def _values(self, workspace, number, **options):
        found = workspace.query("lake", start=at(10 * number), until=at(10 * number + 10), **options)  # fmt: skip
        return found.select("time", "value", "flag", "reason").rows()


class Tank(Sender):
    """Each level overflows once, and falls again. Only the alert counts as an acknowledgement."""

    def __init__(self, port, seed, hook):
        super().__init__(port, seed)
        self._hook = hook

    def next(self):
        level, has_fallen = divmod(self.acknowledged, 2)
        self._is_stored = False
        return (level, bool(has_fallen), time.time_ns()), 1

    def send(self, thing):
        level, has_fallen, now = thing
        line = f"tank level{level}={0 if has_fallen else 99} {now}"
        self._is_stored = self._is_stored or self.post("/write?db=d", content=line)
        return self._is_stored and (level, has_fallen) in self._told()

    @property
    def repeats(self):
        return len(told := self._told()) - len(set(told))

    def _told(self):
        text = "\n".join(message["message"] for message in self._hook.messages)
        found = re.findall(r"^(Resolved)?.*tank level(\d+) is above", text, re.M)
        return [(int(level), bool(resolved)) for resolved, level in found]
