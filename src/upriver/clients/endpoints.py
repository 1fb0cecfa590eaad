"""What the URL of a connection points at. No message repeats a URL, which may hold a secret."""

import re
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from upriver.model.errors import InputError

_SECRET_PARAMETER = re.compile(
    r"(?:^|&)[^=&]*(?:key|token|secret|pass|password|auth|appid|signature)=", re.I
)


class Endpoint(NamedTuple):
    """A host and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def location(url: str) -> str:
    """Returns all that follows `scheme://`: a host and port, a device's path or a channel."""
    rest = url.partition("://")[2]
    if "@" in rest and not rest.startswith("/"):
        raise InputError("a URL is stored and shown, so it must not hold a user name or password")
    if "?" in rest or "#" in rest:
        raise InputError("the URL takes no options; give them as keys beside it")
    return rest


def endpoint(url: str, default_port: int | None = None) -> Endpoint:
    """Returns a URL's host and port. The host is empty if the URL gives none."""
    address = location(url)
    try:
        parts = urlsplit(f"//{address}")
        port = default_port if parts.port is None else parts.port
    except ValueError:
        raise InputError("the URL needs the form HOST:PORT, with a port from 1 to 65535") from None
    if parts.path.strip("/"):
        raise InputError("the URL takes a host and a port, but no path")
    # The system would take a bare number for an IP address.
    if parts.port is None and (parts.hostname or "").isdecimal():
        raise InputError("the URL needs the form HOST:PORT, and has only a number")
    if not port:
        raise InputError("the URL needs a port from 1 to 65535")
    return Endpoint(parts.hostname or "", port)


def remote_endpoint(url: str, default_port: int | None = None) -> Endpoint:
    """Returns the host and port to connect to."""
    found = endpoint(url, default_port)
    if not found.host:
        raise InputError("the URL needs the host to connect to")
    return found


def cluster_address(url: str) -> str:
    """Checks a Dask scheduler's address, and returns it with its scheme and port."""
    scheme = url.partition("://")[0] if "://" in url else "tcp"
    if scheme not in ("tcp", "tls"):
        raise InputError("a cluster's address needs the form tls://HOST:PORT or tcp://HOST:PORT")
    found = remote_endpoint(url if "://" in url else f"tcp://{url}", 8786)
    if "://" not in url and not is_loopback(found.host):
        raise InputError(
            f"a cluster on another machine needs tls://{found}, or tcp://{found} to send "
            "data and code unencrypted"
        )
    return f"{scheme}://{found}"


def listening_endpoint(url: str) -> Endpoint:
    """Returns the host and port to listen on. Without a host, that is loopback."""
    host, port = endpoint(url)
    return Endpoint(host or "127.0.0.1", port)


def web_url(url: str) -> str:
    """Checks an http or https URL, which may have a path and a query but no secret."""
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in ("http", "https") or not url.isprintable():
        raise InputError("the URL must start with http:// or https://, and be one line")
    address, _, query = rest.partition("?")
    if _SECRET_PARAMETER.search(query):
        raise InputError("a URL is stored and shown, so its query must not hold a key or password")
    host = location(f"{scheme}://{address}").partition("/")[0]
    remote_endpoint(f"{scheme}://{host}", 80)
    return url


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
