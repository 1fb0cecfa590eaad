"""Access tokens and their scopes."""

from typing import NamedTuple

READ, INGEST, ADMIN = SCOPES = ("read", "ingest", "admin")


class Token(NamedTuple):
    name: str
    scopes: list[str]
    created: int


class Holder(NamedTuple):
    name: str
    scopes: frozenset[str]  # all that the token allows
