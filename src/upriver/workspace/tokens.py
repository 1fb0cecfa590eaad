"""The methods that manage the HTTP server's tokens."""

from __future__ import annotations

import polars as pl

from upriver.workspace.base import BaseWorkspace


class TokenMethods(BaseWorkspace):
    def add_token(self, name: str, *scopes: str) -> str:
        """Makes a token for the HTTP server. Only its hash is stored, so it is shown just once."""
        from upriver.api.tokens import add_token

        return add_token(self._engine, name, scopes)

    def tokens(self) -> pl.DataFrame:
        """Lists the tokens' names and scopes, and when each was made."""
        from upriver.api.tokens import list_tokens

        return list_tokens(self._engine)

    def revoke_token(self, name: str) -> None:
        """Removes a token. A running service refuses it from its next request."""
        self._engine.require_writable()
        self._engine.tokens.revoke(name)
