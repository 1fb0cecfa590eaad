"""Which devices are AIS targets, whether they were heard here or by a vessel that relays."""

from contextlib import suppress

from upriver.engine.snapshot import Snapshot
from upriver.features.relay import protocol as relay


def ais_targets(snapshot: Snapshot) -> list[str]:
    streams = snapshot.streams()
    vessels = {s.label for s in streams if s.format == relay.FORMAT and s.label}
    own, prefixes = {stream.device for stream in streams}, []
    for vessel in vessels:
        if (its_own := _own_devices(snapshot, vessel)) is not None:
            own.update(its_own)
            prefixes.append(f"{vessel}.")
    guests = snapshot.guest_devices("*.urn:mrn:imo:mmsi:*")
    targets = {d for d, formats in guests.items() if all(f.startswith("nmea") for f in formats)}
    for device in snapshot.devices() if prefixes else ():
        if relay.MMSI_MARK in device and any(
            f"{track.source}.".startswith(tuple(prefixes)) for track in snapshot.tracks(device)
        ):
            targets.add(device)
    return sorted(targets - own)


def _own_devices(snapshot: Snapshot, vessel: str) -> list[str] | None:
    """As the vessel's latest parcel has them."""
    if record := snapshot.last_message(None, relay.FORMAT, vessel):
        with suppress(relay.BadParcel):
            return relay.unpack(b"".join(snapshot.raw(record)))[0].own
    return None
