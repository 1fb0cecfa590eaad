"""Which devices are AIS targets, whether they were heard here or by a vessel that relays."""

from contextlib import suppress

from upriver.features.relay import protocol as relay
from upriver.store import Store


def ais_targets(store: Store) -> list[str]:
    streams = store.journal.streams()
    vessels = {s.label for s in streams if s.format == relay.FORMAT and s.label}
    own, prefixes = {stream.device for stream in streams}, []
    for vessel in vessels:
        if (its_own := _own_devices(store, vessel)) is not None:
            own.update(its_own)
            prefixes.append(f"{vessel}.")
    targets = set(store.catalog.overheard_devices())
    for device in store.catalog.devices() if prefixes else ():
        if relay.MMSI_MARK in device and any(
            f"{track.source}.".startswith(tuple(prefixes)) for track in store.catalog.tracks(device)
        ):
            targets.add(device)
    return sorted(targets - own)


def _own_devices(store: Store, vessel: str) -> list[str] | None:
    """As the vessel's latest parcel has them."""
    if record := store.journal.messages.last(None, relay.FORMAT, vessel):
        with suppress(relay.BadParcel):
            return relay.unpack(b"".join(store.journal.read(record)))[0].own
    return None
