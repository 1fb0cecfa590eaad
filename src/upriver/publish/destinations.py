"""Finds the publisher for a `type`."""

from typing import Any

from upriver import registries
from upriver.model.errors import InputError, nearest_or_all
from upriver.model.registry import Registry
from upriver.publish.publisher import Publisher

DESTINATIONS = Registry[type[Publisher[Any]]](registries.PUBLISHERS)


def publisher_for(kind: str) -> type[Publisher[Any]]:
    if kind not in DESTINATIONS:
        hint = nearest_or_all(kind, DESTINATIONS)
        raise InputError(f"there is no `type` {kind!r}{hint}")
    return DESTINATIONS[kind]
