"""Senders that try each thing until it is acknowledged, and keep count of what was."""

import ftplib
import io
import threading
from random import Random

import httpx
from helpers import at, toa5_rows

HEADER = '"TOA5","s","CR6","1","os","p","1","t"\r\n"TIMESTAMP","RECORD","x","y"\r\n"TS","RN","",""\r\n"","","Smp","Smp"\r\n'
FIRST_SECOND = 1_704_067_200


class Sender(threading.Thread):
    pause = 0.05

    def __init__(self, port, seed):
        super().__init__(daemon=True)
        self.port, self.random, self.acknowledged = port, Random(seed), 0
        self.finishing, self.failure = threading.Event(), None
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120)

    def run(self):
        while not self.finishing.wait(self.pause):
            thing, count = self.next()
            while not self._attempt(thing):
                if self.failure:
                    return
                threading.Event().wait(0.1)
            self.acknowledged += count

    def _attempt(self, thing):
        try:
            return self.send(thing)
        except (httpx.TransportError, *ftplib.all_errors):
            return False

    def post(self, path, **body):
        """Anything but success or "try again" is a fault."""
        reply = self.http.post(path, **body)
        if not reply.is_success and reply.status_code != 503:
            self.failure = f"{path}: {reply.status_code} {reply.text}"
        return reply.is_success


class Station(Sender):
    """Line protocol: the reading of minute n is n."""

    def next(self):
        numbers = range(self.acknowledged, self.acknowledged + self.random.choice([1, 20, 300]))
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
        start = self.random.randrange(2000)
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
