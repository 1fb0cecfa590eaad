"""Who is signed in at EDI: the holder of an API key, or a user with a password."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, quote_plus

from upriver.clients.connections import Secret
from upriver.model.errors import InputError

KEY, USER, PASSWORD = "EDI_API_KEY", "EDI_USER", "EDI_PASSWORD"


@dataclass(frozen=True)
class Credentials:
    """An API key, or with a `user` that user's password."""

    secret: str = field(repr=False)
    user: str | None = None  # as a distinguished name

    @classmethod
    def from_environment(cls) -> "Credentials":
        """Reads the API key, or if there is none, the user and the password."""
        if key := os.environ.get(KEY, "").strip():
            return cls(key)
        if not (user := os.environ.get(USER, "").strip()):
            raise InputError(f"{KEY} is empty or not set; set it, or else {USER} and {PASSWORD}")
        name = user if "=" in user else f"uid={user},o=EDI,dc=edirepository,dc=org"
        return cls(Secret(env=PASSWORD).reveal(Path()), name)

    @property
    def query(self) -> dict[str, str]:
        """What every request's URL carries. A user's requests carry cookies instead."""
        return {} if self.user else {"key": self.secret}

    @property
    def basic(self) -> str:
        """The user and the password, as Basic authentication sends them."""
        return b64encode(f"{self.user}:{self.secret}".encode()).decode()

    @property
    def advice(self) -> str:
        """What to do if a server refuses them."""
        if self.user:
            return f"check {USER} and {PASSWORD}"
        return f"check {KEY}, and that it is a key for this server"

    def hidden_in(self, text: str) -> str:
        secret = self.secret
        for spelling in (self.basic, secret, quote(secret, safe=""), quote_plus(secret)):
            text = text.replace(spelling, "(hidden)")
        return text
