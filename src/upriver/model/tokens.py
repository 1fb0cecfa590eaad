"""Access tokens and their scopes."""

from typing import NamedTuple

READ, INGEST, ADMIN = SCOPES = ("read", "ingest", "admin")


class Token(NamedTuple):
    """An access token, without its secret."""

    name: str
    scopes: list[str]
    created: int


class Holder(NamedTuple):
    """Whoever presented a valid token."""

    name: str
    scopes: frozenset[str]  # all that the token allows
