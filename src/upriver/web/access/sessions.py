"""Browser sessions. A cookie holds a random key, and never the token.

Browsers send a cookie to every port of a host, so other services there may learn it. A change
therefore also needs the page key, which a browser keeps in storage that only this port can read.
"""

import secrets
import time
from typing import NamedTuple
from urllib.parse import unquote

from starlette.requests import HTTPConnection

PAGE_KEY_HEADER = "x-page-key"
SIGN_IN, SIGN_OUT, STATIC = "/sign-in", "/sign-out", "/static/"
LIFETIME_SECONDS = 30 * 24 * 3600
NAME_COOKIE, LONGEST_NAME = "upriver_name", 60

_MOST_FOR_A_TOKEN = 100


class _BrowserSession(NamedTuple):
    token: str
    ends: float
    page_key: str  # empty for a program that signed in without the form


class Sessions:
    """The browsers that are signed in. They are only in memory, so a restart signs all out."""

    def __init__(self) -> None:
        self._sessions: dict[str, _BrowserSession] = {}

    def open(self, token: str, page_key: str) -> str:
        """Starts a session for a token, and returns its key."""
        own = [key for key, session in self._sessions.items() if session.token == token]
        if len(own) >= _MOST_FOR_A_TOKEN:
            del self._sessions[own[0]]
        key = secrets.token_urlsafe(32)
        self._sessions[key] = _BrowserSession(token, time.time() + LIFETIME_SECONDS, page_key)
        return key

    def close(self, request: HTTPConnection) -> None:
        self._sessions.pop(request.cookies.get(session_cookie(request), ""), None)

    def token_of(self, request: HTTPConnection) -> str | None:
        session = self._sessions.get(request.cookies.get(session_cookie(request), ""))
        if not session or time.time() >= session.ends:
            return None
        if session.page_key and request.scope.get("method", "GET") not in ("GET", "HEAD"):
            given = request.headers.get(PAGE_KEY_HEADER, "")
            if not secrets.compare_digest(given.encode(), session.page_key.encode()):
                return None
        return session.token


def session_cookie(request: HTTPConnection) -> str:
    """Returns the cookie's name. It holds the port, since browsers share cookies between ports."""
    return f"upriver_session_{(request.scope.get('server') or ('', 0))[1]}"


def is_name(name: str) -> bool:
    return 0 < len(name) <= LONGEST_NAME and name.isprintable()


def stated_name(request: HTTPConnection) -> str | None:
    """Returns the name that a person gave on the sign-in page, where no token is needed."""
    name = unquote(request.cookies.get(NAME_COOKIE, ""))
    return name if is_name(name) else None
