"""Which publisher serves which `type`. A new destination is one module and one line here."""

from pkgutil import resolve_name
from typing import Any

from upriver.model.errors import InputError, nearest
from upriver.publish.publisher import Publisher

DESTINATIONS: dict[str, str] = {
    "git": "git.publisher:GitPublisher",
    "iceberg": "iceberg.publisher:IcebergPublisher",
    "ird": "ird.publisher:IrdPublisher",
    "nng": "nng.publisher:NngPublisher",
    "parquet": "parquet.publisher:ParquetPublisher",
    "postgresql": "postgres.publisher:PostgresPublisher",
    "relay": "relay.publisher:RelayPublisher",
    "winddb": "winddb.publisher:WinddbPublisher",
}


def publisher_for(kind: str) -> type[Publisher[Any]]:
    if kind not in DESTINATIONS:
        hint = nearest(kind, DESTINATIONS) or f"; the types are {', '.join(DESTINATIONS)}"
        raise InputError(f"there is no `type` {kind!r}{hint}")
    publisher: type[Publisher[Any]] = resolve_name(f"upriver.publish.{DESTINATIONS[kind]}")
    return publisher
