"""Finds the device or the channel that a name in a hand-kept sheet stands for."""

from collections.abc import Iterable

from upriver.api.rules.importers.entries import heading
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.descriptions import DeviceRule
from upriver.model.errors import InputError, NotFoundError


def find_device(snapshot: Snapshot, typed: str) -> str:
    """Returns the one device with this name or title, in any case. Any other name stays."""
    devices = {*snapshot.devices(), *snapshot.rules.sites()}
    if typed in devices:
        return typed
    rules = (entry.rule for entry in snapshot.rules.of_kind(DeviceRule))
    titles = [(rule.name, rule.device) for rule in rules if rule.name and rule.device in devices]
    return _only_match(typed, [*((name, name) for name in devices), *titles]) or typed


def find_channel(snapshot: Snapshot, device: str, typed: str) -> Channel:
    """Returns a channel by any name that a query takes, by its title, or by its logger's column."""
    try:
        found = snapshot.find_channels(device, [typed])
    except NotFoundError as error:
        channels = {channel.name: channel for channel in snapshot.channels(device)}
        names = [(it, c.name) for c in channels.values() for it in (c.name, c.label) if it]
        deployed = (entry.rule for entry in snapshot.rules.deployments_at(device))
        columns = [
            pair for it in deployed if not it.compare for pair in (it.channels or {}).items()
        ]
        name = _only_match(typed, names) or _only_match(typed, columns)
        if name not in channels:
            raise InputError(str(error)) from None
        return channels[name]
    if len(found) > 1:
        raise InputError(f"{typed!r} names several channels of {device}")
    return found[0]


def _only_match(typed: str, spellings: Iterable[tuple[str, str | None]]) -> str | None:
    """Returns the name that is spelt like this, apart from case and punctuation, if just one is."""
    wanted = heading(typed)
    names = {name for spelling, name in spellings if wanted and heading(spelling) == wanted}
    return names.pop() if len(names) == 1 else None
