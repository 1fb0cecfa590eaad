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
    collector: str
    time: int
    uuid: str
    value: bytes
    type: str | None = None  # only GOSK's later dialect has it, and it is never written

    def as_json(self) -> str:
        return _as_json(
            {
                "collector": self.collector,
                "timestamp": format_time(self.time),
                "uuid": self.uuid,
                "value": base64.b64encode(self.value).decode(),
            }
        )


def parsed(message: bytes) -> Any:
    """None for what is not JSON."""
    try:
        return json.loads(message)
    except (ValueError, RecursionError):
        return None


def raw_message(keys: Any) -> RawMessage | None:
    """Of either dialect. None for anything else."""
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


class Page(NamedTuple):
    """An answer to `{"after": CURSOR}`: a JSON array of a heading and then messages."""

    kind: Kind
    cursor: str | None
    more: bool
    starts_over: bool  # The cursor was unknown, as after a backup has been restored.

    def holding(self, messages: Sequence[str]) -> bytes:
        # With `updates`, a page of mapped messages is a plain array of Signal K deltas.
        return f"[{','.join([_as_json(self._asdict() | {'updates': []}), *messages])}]".encode()


def read_page(message: bytes) -> tuple[Page, list[Any]] | None:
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
            return Page(kind, cursor, more, starts_over), messages
    return None


def over_tcp(url: str, scheme: str = "tcp") -> str:
    if not url.lower().startswith(f"{scheme}://"):
        raise InputError(f"it must start with {scheme}://")
    return url


@contextmanager
def nng_errors(action: str) -> Iterator[None]:
    import pynng

    try:
        yield
    except pynng.NNGException as error:
        raise UpriverError(f"cannot {action}: {error}") from error


async def receive(socket: "pynng.Socket") -> bytes | None:
    """None once the socket's `recv_timeout` has passed."""
    import pynng

    try:
        message: bytes | None = await socket.arecv()
    except pynng.Timeout:
        message = None
    # pynng swallows a cancellation that comes as the operation ends.
    honour_cancellation()
    return message


def waiting(socket: "pynng.Socket", most: int) -> list[bytes]:
    """Messages that have already arrived."""
    import pynng

    messages: list[bytes] = []
    try:
        while len(messages) < most:
            messages.append(socket.recv(block=False))
    except pynng.TryAgain:
        pass
    return messages
