"""Who a browser is. Its cookie holds a random key, and never the token."""

import secrets
import time
from typing import NamedTuple
from urllib.parse import unquote

from starlette.requests import HTTPConnection

SIGN_IN, SIGN_OUT, STATIC = "/sign-in", "/sign-out", "/static/"
LIFETIME_SECONDS = 30 * 24 * 3600
NAME_COOKIE, LONGEST_NAME = "upriver_name", 60

_MOST_FOR_A_TOKEN = 100


class _Session(NamedTuple):
    token: str
    ends: float


class Sessions:
    """In memory only, so a restart signs everyone out."""

    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}

    def open(self, token: str) -> str:
        own = [key for key, session in self._sessions.items() if session.token == token]
        if len(own) >= _MOST_FOR_A_TOKEN:
            del self._sessions[own[0]]
        key = secrets.token_urlsafe(32)
        self._sessions[key] = _Session(token, time.time() + LIFETIME_SECONDS)
        return key

    def close(self, request: HTTPConnection) -> None:
        self._sessions.pop(request.cookies.get(session_cookie(request), ""), None)

    def token_of(self, request: HTTPConnection) -> str | None:
        session = self._sessions.get(request.cookies.get(session_cookie(request), ""))
        return session.token if session and time.time() < session.ends else None


def session_cookie(request: HTTPConnection) -> str:
    """Cookies know no ports, so two servers on one machine need two names."""
    return f"upriver_session_{(request.scope.get('server') or ('', 0))[1]}"


def is_name(name: str) -> bool:
    return 0 < len(name) <= LONGEST_NAME and name.isprintable()


def stated_name(request: HTTPConnection) -> str | None:
    """What a person who needs no token has said that they are called."""
    name = unquote(request.cookies.get(NAME_COOKIE, ""))
    return name if is_name(name) else None
