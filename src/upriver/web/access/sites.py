"""Keeps other sites' pages out: a browser sends their requests to any address, loopback too."""

import re
import socket
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import Scope

from upriver.clients.endpoints import is_loopback
from upriver.service.settings import ANY_ORIGIN, ServeSettings
from upriver.web.refusals import Refusal

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+?)\.?)(?::[0-9]{1,5})?")


def is_from_own_page(headers: Headers) -> bool:
    host = headers.get("host", "").lower()
    return headers.get("origin", "").lower() in (f"http://{host}", f"https://{host}")


def _is_from_a_program(headers: Headers) -> bool:
    """Tells whether the origin is this server's WebSocket, as OpenCPN's is. No page's can be."""
    host = headers.get("host", "").lower()
    return headers.get("origin", "").lower() in (f"ws://{host}", f"wss://{host}")


def announced_host() -> str:
    """Returns the server's name for DNS-SD. The machine's own name has its own responder."""
    machine = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().partition(".")[0].lower())
    return f"upriver-{machine[:40]}".rstrip("-") + ".local"


class OriginPolicy:
    """The host names and origins that the server accepts."""

    def __init__(self, settings: ServeSettings) -> None:
        self._names = {"localhost", settings.host.lower(), *settings.allowed_hosts}
        if not is_loopback(settings.host):
            self._names.add(announced_host())
        self._origins = settings.allowed_origins
        self.any_may_read = ANY_ORIGIN in self._origins

    def check(self, headers: Headers) -> None:
        """Refuses a request for an unknown host, or from an origin that is not allowed."""
        if not self.is_our_host(headers.get("host", "").lower()):
            raise Refusal(403, "this server is not known by that name; see `allowed_hosts`")
        is_link = "origin" not in headers and headers.get("sec-fetch-dest") == "document"
        if self.is_from_other_site(headers) and not (is_link or self.any_may_read):
            raise Refusal(403, "pages of that origin may not use it; see `allowed_origins`")

    def is_from_other_site(self, headers: Headers) -> bool:
        """Returns whether a page sent this that is neither ours nor of a listed origin."""
        if (origin := headers.get("origin")) is not None:
            is_listed = origin != ANY_ORIGIN and origin.lower() in self._origins
            return not (is_listed or is_from_own_page(headers) or _is_from_a_program(headers))
        # Links, scripts, images and frames are fetched without an Origin.
        return headers.get("sec-fetch-site") in ("cross-site", "same-site")

    def trusts_cookies(self, request: Scope) -> bool:
        """Returns whether our own page or a link sent this. Browsers add cookies for any page."""
        headers = Headers(scope=request)
        if "origin" in headers or request.get("method") not in ("GET", "HEAD"):
            return is_from_own_page(headers)
        return not self.is_from_other_site(headers) or headers.get("sec-fetch-dest") == "document"

    def is_our_host(self, host: str) -> bool:
        if not (parts := _HOST.fullmatch(host)):
            return False
        name = parts[1] or parts[2]
        try:
            ip_address(name)
        except ValueError:
            return name in self._names
        return True  # Only a name can be rebound to this machine.
