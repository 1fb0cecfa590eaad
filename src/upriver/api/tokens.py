"""Adding, listing and revoking the tokens of the HTTP server."""

import polars as pl

from upriver.api.base import Verbs
from upriver.model.errors import InputError
from upriver.model.tokens import SCOPES
from upriver.store.tokens import Tokens

_COLUMNS = pl.Schema(
    {"name": pl.String(), "scopes": pl.List(pl.String), "created": pl.Datetime("ns", "UTC")}
)


class TokenVerbs(Verbs):
    def add_token(self, name: str, *scopes: str) -> str:
        """Returns the secret. Only its hash is stored, so it cannot be shown again."""
        if not (name.strip() and name.isprintable()):
            raise InputError("a token needs a printable name, such as that of who will use it")
        if not scopes or not set(scopes) <= set(SCOPES):
            given = f", not {', '.join(map(repr, scopes))}" if scopes else ""
            raise InputError(f"a token needs some of the scopes {', '.join(SCOPES)}{given}")
        return Tokens(self._store.database).add(name, [s for s in SCOPES if s in scopes])

    def tokens(self) -> pl.DataFrame:
        return pl.DataFrame(Tokens(self._store.database).all(), _COLUMNS, orient="row")

    def revoke_token(self, name: str) -> None:
        """A running service refuses it from its next request."""
        Tokens(self._store.database).revoke(name)
