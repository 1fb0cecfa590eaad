"""Browser sessions. A cookie holds a random key, and never the token.

Browsers send a cookie to every port of a host, so other services there may learn it. A request
therefore also needs the page key, which a browser keeps in storage that only this port can read.
A link cannot send that, so a script first trades it for a pass, which opens one path once.
"""

import secrets
import time
from collections import deque
from typing import NamedTuple
from urllib.parse import unquote

from starlette.requests import HTTPConnection

PAGE_KEY_HEADER = "x-page-key"
SIGN_IN, SIGN_OUT, STATIC = "/sign-in", "/sign-out", "/static/"
ASK_FOR_PASS = f"{SIGN_IN}/pass"
LIFETIME_SECONDS, PASS_SECONDS = 30 * 24 * 3600, 30
NAME_COOKIE, LONGEST_NAME = "upriver_name", 60
NO_SCRIPTS = "none"  # in place of the page key, from a browser that cannot keep one

_MOST_FOR_A_TOKEN = 100
_MOST_PASSES = 20


class _Pass(NamedTuple):
    key: str
    path: str
    ends: float


class _BrowserSession(NamedTuple):
    token: str
    ends: float
    page_key: str  # empty for a program that signed in without the form
    passes: deque[_Pass]


class Sessions:
    """The browsers that are signed in. They are only in memory, so a restart signs all out."""

    def __init__(self) -> None:
        self._sessions: dict[str, _BrowserSession] = {}

    def open(self, token: str, page_key: str) -> str:
        """Starts a session for a token, and returns its key."""
        own = [key for key, session in self._sessions.items() if session.token == token]
        if len(own) >= _MOST_FOR_A_TOKEN:
            del self._sessions[own[0]]
        key, ends = secrets.token_urlsafe(32), time.time() + LIFETIME_SECONDS
        self._sessions[key] = _BrowserSession(token, ends, page_key, deque(maxlen=_MOST_PASSES))
        return key

    def close(self, request: HTTPConnection) -> None:
        self._sessions.pop(session_key(request), None)

    def token_of(self, request: HTTPConnection) -> str | None:
        """Returns the token of a request that proves its session. That uses its pass up."""
        if not (session := self._of(session_key(request))):
            return None
        if not session.page_key or self.has_page_key(request):
            return session.token
        if request.scope.get("method", "GET") not in ("GET", "HEAD"):
            return None
        return session.token if session.page_key == NO_SCRIPTS or _spend(session, request) else None

    def has_page_key(self, request: HTTPConnection) -> bool:
        """Tells whether a request has the page key of its session."""
        if not self.needs_passes(key := session_key(request)):
            return False
        given = request.headers.get(PAGE_KEY_HEADER, "")
        return secrets.compare_digest(given.encode(), self._sessions[key].page_key.encode())

    def needs_passes(self, key: str) -> bool:
        """Tells whether there is a session of this key, with a page key."""
        session = self._of(key)
        return session is not None and session.page_key not in ("", NO_SCRIPTS)

    def new_pass(self, key: str, path: str) -> str:
        """Returns a pass with which a session can open a path, as it is written in an address."""
        made = _Pass(secrets.token_urlsafe(32), unquote(path), time.monotonic() + PASS_SECONDS)
        self._sessions[key].passes.append(made)
        return made.key

    def _of(self, key: str) -> _BrowserSession | None:
        session = self._sessions.get(key)
        return session if session and time.time() < session.ends else None


def _spend(session: _BrowserSession, request: HTTPConnection) -> bool:
    given = request.cookies.get(pass_cookie(request), "").encode()
    for each in session.passes:
        if each.path == request.scope["path"] and secrets.compare_digest(given, each.key.encode()):
            session.passes.remove(each)
            return time.monotonic() < each.ends
    return False


def session_cookie(request: HTTPConnection) -> str:
    """Returns the cookie's name. It holds the port, since browsers share cookies between ports."""
    return f"upriver_session_{(request.scope.get('server') or ('', 0))[1]}"


def pass_cookie(request: HTTPConnection) -> str:
    return f"{session_cookie(request)}_pass"


def session_key(request: HTTPConnection) -> str:
    return request.cookies.get(session_cookie(request), "")


def is_name(name: str) -> bool:
    return 0 < len(name) <= LONGEST_NAME and name.isprintable()


def stated_name(request: HTTPConnection) -> str | None:
    """Returns the name that a person gave on the sign-in page, where no token is needed."""
    name = unquote(request.cookies.get(NAME_COOKIE, ""))
    return name if is_name(name) else None
