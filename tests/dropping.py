"""A gateway that takes files, and a logger that sends them."""

import ftplib
import io
import socket
import struct
from contextlib import closing, contextmanager

from helpers import store_of
from serving import connect

PASSWORD = "thermocline"


def set_zone(workspace, zone="UTC", device="lake"):
    workspace.add_rules({"kind": "device", "device": device, "timezone": zone})


def streams(workspace, device="lake"):
    """The bytes of each generation of a file, oldest first."""
    store = store_of(workspace)
    with store.reading():
        journal = store.journal
        return [
            b"".join(block for r in journal.records_of(s.id) for block in journal.read(r.number))
            for s in journal.streams(device)
        ]


class Logger:
    def __init__(self, client):
        self.client = client

    def send(self, command, data):
        data = data.encode() if isinstance(data, str) else data
        return self.client.storbinary(command, io.BytesIO(data))

    def start(self, command, data):
        """An upload that has not ended."""
        line = self.client.transfercmd(command)
        line.sendall(data.encode() if isinstance(data, str) else data)
        return line

    def reset(self, line):
        line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        line.close()
        return self.client.getline()


@contextmanager
def logged_in(port, context=None, password=PASSWORD, username="cr6"):
    connect(port).close()
    with closing(ftplib.FTP_TLS(context=context) if context else ftplib.FTP()) as client:
        client.connect("127.0.0.1", port, timeout=30)
        client.login(username, password)
        if context:
            client.prot_p()
        yield Logger(client)
