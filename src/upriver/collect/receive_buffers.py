"""The system's buffer for a socket that cannot make its sender wait."""

import socket
import struct
import sys
from contextlib import suppress

RECEIVE_BUFFER = 4 * 2**20
_SO_MEMINFO, _MEMINFO = 55, struct.Struct("9I")  # Python lacks the name. The ninth is the drops.


class ReceiveBuffer:
    """Makes room for a burst, and counts the messages that found none. Only Linux reports those."""

    def __init__(self, receiver: socket.socket) -> None:
        self._receiver, self._dropped = receiver, 0
        with suppress(OSError):  # Linux grants what it can; other systems may refuse.
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)

    def new_drops(self) -> int:
        """Counts the messages that the system has dropped since the last call."""
        before = self._dropped
        if sys.platform == "linux":
            with suppress(OSError, struct.error):
                figures = self._receiver.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size)
                self._dropped = _MEMINFO.unpack(figures)[-1]
        return (self._dropped - before) % 2**32
