"""Adding, listing and revoking the tokens of the HTTP server."""

from collections.abc import Sequence

import polars as pl

from upriver.engine.engine import Engine
from upriver.model.errors import InputError
from upriver.model.tokens import SCOPES

_COLUMNS = pl.Schema(
    {"name": pl.String(), "scopes": pl.List(pl.String), "created": pl.Datetime("ns", "UTC")}
)


def add_token(engine: Engine, name: str, scopes: Sequence[str]) -> str:
    """Stores a new token's hash, and returns its secret."""
    if not (name.strip() and name.isprintable()):
        raise InputError("a token needs a printable name, such as that of who will use it")
    if not scopes or not set(scopes) <= set(SCOPES):
        given = f", not {', '.join(map(repr, scopes))}" if scopes else ""
        raise InputError(f"a token needs some of the scopes {', '.join(SCOPES)}{given}")
    engine.require_writable()
    return engine.tokens.add(name, [scope for scope in SCOPES if scope in scopes])


def list_tokens(engine: Engine) -> pl.DataFrame:
    return pl.DataFrame(engine.tokens.all(), _COLUMNS, orient="row")
