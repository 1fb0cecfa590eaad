"""Products: versioned files that are derived from records, such as a map layer."""

from typing import NamedTuple


class Product(NamedTuple):
    """One attempt to make something. One that failed has an `error`, so it is not tried again."""

    kind: str
    event: str | None
    stream: int
    record: int  # the last that it was made from
    recipe: str  # a digest of all that went into it
    facts: Json
    error: str | None = None
    parent: int | None = None  # the product that it was made from
    id: int = 0
    commit: int = 0
    withdrawn: int | None = None  # by this commit


class ProductFile(NamedTuple):
    name: str
    size: int
    sha256: str
    blob: int
