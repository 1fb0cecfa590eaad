"""Which publisher serves which `type`. A new destination is one module and one line here."""

from typing import Any

from upriver.model.errors import InputError, nearest_or_all
from upriver.model.registry import Registry
from upriver.publish.publisher import Publisher

_OWN = {
    "git": "git.publisher:GitPublisher",
    "iceberg": "iceberg.publisher:IcebergPublisher",
    "ird": "ird.publisher:IrdPublisher",
    "nng": "nng.publisher:NngPublisher",
    "parquet": "parquet.publisher:ParquetPublisher",
    "postgresql": "postgres.publisher:PostgresPublisher",
    "relay": "relay.publisher:RelayPublisher",
    "winddb": "winddb.publisher:WinddbPublisher",
}
DESTINATIONS = Registry[type[Publisher[Any]]](None, _OWN, "upriver.publish")


def publisher_for(kind: str) -> type[Publisher[Any]]:
    if kind not in DESTINATIONS:
        hint = nearest_or_all(kind, DESTINATIONS)
        raise InputError(f"there is no `type` {kind!r}{hint}")
    return DESTINATIONS[kind]
