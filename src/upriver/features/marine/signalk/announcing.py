"""Announces the server by DNS-SD, so that plotters and sensors find it without an address."""

import asyncio
import logging
from importlib.util import find_spec
from ipaddress import ip_address

from upriver.api.status.components import Component
from upriver.clients.endpoints import Endpoint
from upriver.features.marine.signalk.identity import SERVER, Identity
from upriver.features.marine.vessels import named_vessel
from upriver.model.version import __version__
from upriver.service.service import Service
from upriver.web.access.sites import announced_host

log = logging.getLogger(__name__)

SERVICES = ("_signalk-http._tcp.local.", "_signalk-ws._tcp.local.")
_RECHECK_SECONDS = 10  # A boat's network often comes up after its computer.


def add_task(service: Service, identity: Identity, address: Endpoint) -> None:
    if not find_spec("zeroconf"):
        if named_vessel(service.settings.folder):
            log.warning("warning: announcing the server by DNS-SD needs the marine extra")
        return

    async def announce() -> None:
        own = await identity.own()
        while True:
            await _announce_until_changed(address, own)

    service.add_output(Component("DNS-SD", "publisher"), announce)


async def _announce_until_changed(address: Endpoint, own: str) -> None:
    """Announces the addresses that the server has now, and withdraws them once they change."""
    addresses = _addresses(address.host)

    async def until_changed() -> None:
        while _addresses(address.host) == addresses:
            await asyncio.sleep(_RECHECK_SECONDS)

    if not addresses:
        await until_changed()
        return

    from zeroconf import ServiceInfo
    from zeroconf.asyncio import AsyncZeroconf

    host, vessel = announced_host(), own.removeprefix("vessels.")
    about = {"txtvers": "1", "roles": "master,main", "self": vessel}
    about |= {"swname": SERVER, "swvers": __version__}
    async with AsyncZeroconf(interfaces=addresses) as responder:
        services = [
            ServiceInfo(
                kind,
                f"{host.removesuffix('.local')}.{kind}",
                address.port,
                properties=about,
                server=f"{host}.",
                parsed_addresses=addresses,
            )
            for kind in SERVICES
        ]
        await asyncio.gather(
            *(responder.async_register_service(s, allow_name_change=True) for s in services)
        )
        await until_changed()


def _addresses(host: str) -> list[str]:
    """Returns the addresses at which other machines reach a listener."""
    import ifaddr

    listening = ip_address(host)
    if not listening.is_unspecified:
        return [host]
    found = (ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips)
    own = (ip_address(ip if isinstance(ip, str) else ip[0]) for ip in found)
    return sorted(str(ip) for ip in own if ip.version == listening.version and not ip.is_loopback)
