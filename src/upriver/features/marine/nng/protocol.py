"""GOSK's raw message, the pages by which a subscriber catches up, and NNG's sockets."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from uuid import UUID

from upriver.clients.cancellation import honour_cancellation
from upriver.model.errors import InputError, UpriverError
from upriver.model.times import format_time, parse_time

if TYPE_CHECKING:
    import pynng

Kind = Literal["raw", "mapped"]

LARGEST_QUEUE = 8192  # messages; NNG allows no more

_as_json = json.JSONEncoder(separators=(",", ":")).encode


class RawMessage(NamedTuple):
    """A raw record as GOSK sends it."""

    collector: str
    time: int
    uuid: str
    value: bytes
    type: str | None = None  # GOSK's design document has none.

    def as_json(self) -> str:
        """Returns the message with the keys of both dialects. Each ignores the other's."""
        return _as_json(
            {
                "collector": self.collector,
                "connector": self.collector,
                "type": self.type or "unknown",
                "timestamp": format_time(self.time),
                "uuid": self.uuid,
                "value": base64.b64encode(self.value).decode(),
            }
        )


def parsed(message: bytes) -> Any:
    """Parses JSON, or returns None if the message is not JSON."""
    try:
        return json.loads(message)
    except (ValueError, RecursionError):
        return None


def raw_message(keys: Any) -> RawMessage | None:
    """Reads a raw message in either of GOSK's dialects. Returns None for anything else."""
    if not isinstance(keys, dict):
        return None
    kind = keys.get("type")
    name: Any = keys.get("collector", keys.get("connector"))
    texts: list[Any] = [name, *map(keys.get, ("timestamp", "uuid", "value"))]
    name, stamp, uuid, value = texts
    if not (all(isinstance(text, str) for text in texts) and name.isprintable()):
        return None
    try:
        return RawMessage(
            name,
            parse_time(stamp, "UTC"),
            str(UUID(uuid)),
            base64.b64decode(value, validate=True),
            kind if isinstance(kind, str) else None,
        )
    except ValueError:
        return None


class CatchUpPage(NamedTuple):
    """The heading of an answer to `{"after": CURSOR}`."""

    kind: Kind
    cursor: str | None
    more: bool
    starts_over: bool  # The cursor was unknown, as after a backup has been restored.

    def encode(self, messages: Sequence[str]) -> bytes:
        """Returns the answer: a JSON array of this heading and then the messages."""
        # With `updates`, a page of mapped messages is a plain array of Signal K deltas.
        return f"[{','.join([_as_json(self._asdict() | {'updates': []}), *messages])}]".encode()


def read_page(message: bytes) -> tuple[CatchUpPage, list[Any]] | None:
    """Returns a page's heading and messages, or None if the message is not a page."""
    match parsed(message):
        case [
            {
                "kind": "raw" | "mapped" as kind,
                "cursor": str() | None as cursor,
                "more": bool(more),
                "starts_over": bool(starts_over),
            },
            *messages,
        ]:
            return CatchUpPage(kind, cursor, more, starts_over), messages
    return None


def over_tcp(url: str, scheme: str = "tcp") -> str:
    """Returns the URL, after checking its scheme."""
    if not url.lower().startswith(f"{scheme}://"):
        raise InputError(f"it must start with {scheme}://")
    return url


@contextmanager
def nng_errors(action: str) -> Iterator[None]:
    """Turns NNG's exceptions into errors that name the action."""
    import pynng

    try:
        yield
    except pynng.NNGException as error:
        raise UpriverError(f"cannot {action}: {error}") from error


async def receive(socket: "pynng.Socket") -> bytes | None:
    """Returns the next message, or None once the socket's `recv_timeout` has passed."""
    import pynng

    try:
        message: bytes | None = await socket.arecv()
    except pynng.Timeout:
        message = None
    # pynng swallows a cancellation that comes as the operation ends.
    honour_cancellation()
    return message


def waiting(socket: "pynng.Socket", most: int) -> list[bytes]:
    """Returns the messages that have already arrived, without blocking."""
    import pynng

    messages: list[bytes] = []
    try:
        while len(messages) < most:
            messages.append(socket.recv(block=False))
    except pynng.TryAgain:
        pass
    return messages
