"""The connection to an MQTT broker, for subscribers and publishers alike."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, field_validator, model_validator

from upriver.clients.cancellation import honour_cancellation
from upriver.clients.connections import Secret
from upriver.clients.endpoints import Endpoint, is_loopback, remote_endpoint
from upriver.model.errors import InputError, UpriverError
from upriver.model.keys import Keys
from upriver.model.rules import Duration, Name
from upriver.model.times import HOUR, SECOND

if TYPE_CHECKING:
    import aiomqtt

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_UNSPECIFIED_ERROR = 128


def _scheme(url: str) -> str:
    return url.partition("://")[0].lower().rpartition("+")[2]


def _fits_the_protocol(keepalive: int) -> int:
    if not SECOND <= keepalive <= 18 * HOUR:
        raise InputError("it must be from 1s to 18h")
    return keepalive


class _TlsSocket(ssl.SSLSocket):
    """A socket that closes after a failed handshake; paho leaves that to the garbage collector."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError:
            self.close()
            raise


class BrokerSettings(Keys):
    """The settings for reaching a broker. Relative paths start from the workspace's folder."""

    url: str
    username: Name | None = None
    password: Secret | None = None
    allow_plain_password: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    client_id: Name | None = None
    keepalive: Annotated[Duration, AfterValidator(_fits_the_protocol)] = 30 * SECOND

    @field_validator("url")
    @classmethod
    def _names_a_broker(cls, url: str) -> str:
        if _scheme(url) not in _PORTS:
            raise InputError("a broker's URL starts with mqtt:// or mqtts://")
        remote_endpoint(url, _PORTS[_scheme(url)])
        return url

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.password and not self.username:
            raise InputError("`password` needs a `username`")
        if self.key_file and not self.cert_file:
            raise InputError("`key_file` needs a `cert_file`")
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise InputError("`ca_file` and `cert_file` need a `url` that starts with mqtts://")
        is_private = self.uses_tls or is_loopback(self.broker.host)
        if self.password and not (is_private or self.allow_plain_password):
            raise InputError(
                "`password` would cross the network unencrypted; "
                "use mqtts://, or set `allow_plain_password = true`"
            )
        return self

    @property
    def uses_tls(self) -> bool:
        return _scheme(self.url) == "mqtts"

    @property
    def broker(self) -> Endpoint:
        return remote_endpoint(self.url, _PORTS[_scheme(self.url)])

    def tls_context(self, folder: Path) -> ssl.SSLContext | None:
        if not self.uses_tls:
            return None
        key = "ca_file"
        try:
            context = ssl.create_default_context(cafile=self.ca_file and folder / self.ca_file)
            if self.cert_file:
                key = "cert_file` or `key_file"
                # Without a password, OpenSSL would ask on the terminal for an encrypted key's.
                context.load_cert_chain(
                    folder / self.cert_file, self.key_file and folder / self.key_file, password=""
                )
        except OSError as error:
            raise InputError(f"`{key}` cannot be loaded: {error}") from error
        context.sslsocket_class = _TlsSocket
        return context


async def _enter(client: "aiomqtt.Client") -> None:
    """Connects. Unlike aiomqtt alone, it closes the socket if that is cancelled or unanswered."""

    def hang_up(attempt: asyncio.Task[Any]) -> None:
        if not attempt.cancelled():
            attempt.exception()  # Marks it as seen.
            client._client.disconnect()  # noqa: SLF001

    entering = asyncio.create_task(client.__aenter__())
    try:
        await asyncio.shield(entering)
    except BaseException:
        entering.add_done_callback(hang_up)
        raise


def _write_while_open(client: "aiomqtt.Client") -> None:
    """Makes the client watch its socket for writing only if that is still open.

    aiomqtt starts watching by the socket's number a moment later, when that may be another's.
    """
    loop, paho = asyncio.get_running_loop(), client._client  # noqa: SLF001

    def watch(socket: Any) -> None:
        if socket.fileno() >= 0:
            loop.add_writer(socket.fileno(), paho.loop_write)

    paho.on_socket_register_write = lambda *given: loop.call_soon_threadsafe(watch, given[-1])  # type: ignore[assignment]


@asynccontextmanager
async def connect(
    settings: BrokerSettings, folder: Path, *, manual_ack: bool = False, **options: Any
) -> AsyncIterator["aiomqtt.Client"]:
    """Yields a connected client, whose failures become UpriverError.

    `options` go to aiomqtt.Client. With `manual_ack`, the broker counts a message as delivered only
    after `acknowledge`.
    """
    import aiomqtt

    client = aiomqtt.Client(
        *settings.broker,
        username=settings.username,
        password=settings.password.reveal(folder) if settings.password else None,
        tls_context=await asyncio.to_thread(settings.tls_context, folder),
        keepalive=settings.keepalive // SECOND,
        **{"identifier": settings.client_id, **options},
    )
    # aiomqtt has no manual acknowledgement of its own, but the paho client inside it has.
    client._client.manual_ack_set(manual_ack)  # noqa: SLF001
    _write_while_open(client)
    try:
        async with AsyncExitStack() as stack:
            await _enter(client)
            stack.push_async_exit(client)
            yield client
    except aiomqtt.MqttError as error:
        raise UpriverError(f"the broker at {settings.broker}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    cause = error.__cause__ or error
    # MQTT 3.1.1 gives no reason for a disconnection, and paho then makes this one up.
    if getattr(cause, "rc", None) == _UNSPECIFIED_ERROR:
        return "the connection was lost"
    return str(cause)


async def subscribe(client: "aiomqtt.Client", *topics: str) -> None:
    """Subscribes at QoS 1. Raises UpriverError if the broker refuses a topic."""
    answers = await client.subscribe([(topic, 1) for topic in topics])
    honour_cancellation()
    for topic, answer in zip(topics, answers, strict=True):
        if getattr(answer, "is_failure", False):
            raise UpriverError(f"the broker refuses a subscription to {topic!r}")


def send(client: "aiomqtt.Client", topic: str, payload: bytes) -> None:
    """Publishes at QoS 1 without waiting; aiomqtt's `publish` would wait on for a lost broker."""
    client._client.publish(topic, payload, qos=1)  # noqa: SLF001


def acknowledge(client: "aiomqtt.Client", message: "aiomqtt.Message") -> None:
    client._client.ack(message.mid, message.qos)  # noqa: SLF001
