"""Finds the AIS targets that relaying vessels have heard."""

from contextlib import suppress

from upriver.engine.snapshot import Snapshot
from upriver.features.relay import protocol as relay


def relayed_targets(snapshot: Snapshot) -> list[str]:
    """Lists the relayed devices that are named by an MMSI and are no vessel's own."""
    if not (named := [device for device in snapshot.devices() if relay.MMSI_MARK in device]):
        return []
    streams = snapshot.streams()
    vessels = {s.label for s in streams if s.format == relay.FORMAT and s.label}
    own, prefixes = {stream.device for stream in streams}, []
    for vessel in vessels:
        its_own = _own_devices(snapshot, vessel)
        if its_own is not None:
            own.update(its_own)
            prefixes.append(f"{vessel}.")
    if not prefixes:
        return []

    def is_relayed(device: str) -> bool:
        sources = (track.source for track in snapshot.tracks(device))
        return any(f"{source}.".startswith(tuple(prefixes)) for source in sources)

    return [device for device in named if device not in own and is_relayed(device)]


def _own_devices(snapshot: Snapshot, vessel: str) -> list[str] | None:
    """Returns the devices that a vessel's latest parcel calls its own, if the parcel says."""
    if record := snapshot.last_message(None, relay.FORMAT, vessel):
        with suppress(relay.BadParcel):
            return relay.unpack(b"".join(snapshot.raw(record)))[0].own
    return None
