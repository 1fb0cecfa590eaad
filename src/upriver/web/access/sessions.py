"""Browser sessions. A cookie holds a random key, and never the token."""

import secrets
import time
from typing import NamedTuple
from urllib.parse import unquote

from starlette.requests import HTTPConnection

SIGN_IN, SIGN_OUT, STATIC = "/sign-in", "/sign-out", "/static/"
LIFETIME_SECONDS = 30 * 24 * 3600
NAME_COOKIE, LONGEST_NAME = "upriver_name", 60

_MOST_FOR_A_TOKEN = 100


class _BrowserSession(NamedTuple):
    token: str
    ends: float


class Sessions:
    """The browsers that are signed in. They are only in memory, so a restart signs all out."""

    def __init__(self) -> None:
        self._sessions: dict[str, _BrowserSession] = {}

    def open(self, token: str) -> str:
        """Starts a session for a token, and returns its key."""
        own = [key for key, session in self._sessions.items() if session.token == token]
        if len(own) >= _MOST_FOR_A_TOKEN:
            del self._sessions[own[0]]
        key = secrets.token_urlsafe(32)
        self._sessions[key] = _BrowserSession(token, time.time() + LIFETIME_SECONDS)
        return key

    def close(self, request: HTTPConnection) -> None:
        self._sessions.pop(request.cookies.get(session_cookie(request), ""), None)

    def token_of(self, request: HTTPConnection) -> str | None:
        session = self._sessions.get(request.cookies.get(session_cookie(request), ""))
        return session.token if session and time.time() < session.ends else None


def session_cookie(request: HTTPConnection) -> str:
    """Returns the cookie's name. It holds the port, since browsers share cookies between ports."""
    return f"upriver_session_{(request.scope.get('server') or ('', 0))[1]}"


def is_name(name: str) -> bool:
    return 0 < len(name) <= LONGEST_NAME and name.isprintable()


def stated_name(request: HTTPConnection) -> str | None:
    """Returns the name that a person gave on the sign-in page, where no token is needed."""
    name = unquote(request.cookies.get(NAME_COOKIE, ""))
    return name if is_name(name) else None
