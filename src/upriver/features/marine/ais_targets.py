"""Finds the AIS targets that this workspace's own receivers have heard."""

from upriver.engine.snapshot import Snapshot


def ais_targets(snapshot: Snapshot) -> list[str]:
    """Lists the devices named by an MMSI that have only been heard of in others' NMEA messages."""
    guests = snapshot.guest_devices("*.urn:mrn:imo:mmsi:*")
    return [
        device
        for device, formats in guests.items()
        if all(name.startswith("nmea") for name in formats)
    ]
