"""Finds the AIS targets that this workspace's own receivers have heard."""

from upriver.engine.snapshot import Snapshot

WITH_MMSI = "*.urn:mrn:imo:mmsi:*"  # a pattern for devices


def ais_targets(snapshot: Snapshot) -> list[str]:
    """Lists the devices named by an MMSI that have only been heard of in others' NMEA messages."""
    guests = snapshot.guest_devices(WITH_MMSI)
    return [
        device
        for device, formats in guests.items()
        if all(name.startswith("nmea") for name in formats)
    ]
