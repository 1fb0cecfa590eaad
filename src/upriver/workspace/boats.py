"""The methods that list vessels, and answer their apps' requests for access."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.features.marine.target_list import AisTarget


class BoatMethods(BaseWorkspace):
    def device_name(self, name: str) -> str:
        """Returns the own vessel's name for `self` or `vessels.self`, or else the name itself."""
        with self._engine.snapshot() as snapshot:
            return snapshot.device_name(name)

    def ais_targets(self) -> list[str]:
        """Lists the devices that are known only because a receiver heard them."""
        with self._engine.snapshot() as snapshot:
            return snapshot.passing_devices()

    def targets(self, search: str = "") -> list[AisTarget]:
        """Describes AIS targets, the last heard first. `search` is a name, call sign or MMSI."""
        from upriver.features.marine.target_list import list_targets

        with self._engine.snapshot() as snapshot:
            return list_targets(snapshot, search)

    def access_requests(self) -> pl.DataFrame:
        """Lists the devices and apps that have asked for access, and wait for an answer."""
        from upriver.features.marine.signalk.access_requests import waiting

        return waiting(self._engine)

    def approve_access(self, client: str) -> str:
        """Gives a client that has asked a token that may read. Returns the token's name."""
        from upriver.features.marine.signalk.access_requests import approve

        return approve(self._engine, client)

    def deny_access(self, client: str) -> None:
        """Refuses a client's request for access."""
        from upriver.features.marine.signalk.access_requests import deny

        deny(self._engine, client)
