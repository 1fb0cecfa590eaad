"""Devices and apps that ask for a token, and an admin's answers.

No secret is stored. A request's id is known only to whoever asked, and the token is derived from
that id and a salt, which is forgotten with the request.
"""

import hashlib
import hmac
import json
import secrets
import time
from dataclasses import asdict, dataclass, replace
from itertools import count
from uuid import uuid4

import polars as pl

from upriver.engine.engine import Engine
from upriver.model.errors import InputError, NotFoundError, UpriverError, nearest
from upriver.model.times import DAY, HOUR
from upriver.model.tokens import PREFIX, READ, hashed

PENDING, APPROVED, DENIED = "PENDING", "APPROVED", "DENIED"
MOST_PENDING, MOST_FROM_ONE_ADDRESS, LONGEST_TEXT = 100, 10, 100
_PENDING_LIFE, _ANSWER_LIFE = DAY, HOUR
_BOOKMARK = ("signalk access requests", "")
_COLUMNS = pl.Schema(
    {
        "client": pl.String(),
        "description": pl.String(),
        "address": pl.String(),
        "time": pl.Datetime("ns", "UTC"),
    }
)


@dataclass(frozen=True)
class AccessRequest:
    """One request, until it expires."""

    client: str
    description: str
    address: str
    time: int  # of the request, or of its answer
    salt: str
    token_hash: str
    state: str = PENDING

    @property
    def is_expired(self) -> bool:
        life = _PENDING_LIFE if self.state == PENDING else _ANSWER_LIFE
        return time.time_ns() > self.time + life


def ask(engine: Engine, client: object, description: object, address: str) -> str:
    """Stores a request, and returns the id with which to fetch its answer."""
    client, description = _text(client, "clientId"), _text(description, "description")
    pending = _pending(engine).values()
    if any(request.client == client for request in pending):
        raise InputError(f"{client!r} has already asked for access")
    if len(pending) >= MOST_PENDING:
        raise UpriverError(f"{MOST_PENDING} requests are waiting, which is the limit")
    if sum(request.address == address for request in pending) >= MOST_FROM_ONE_ADDRESS:
        raise UpriverError(
            f"{MOST_FROM_ONE_ADDRESS} requests from {address} are waiting, which is the limit"
        )
    request_id, salt = str(uuid4()), secrets.token_hex(32)
    token_hash = hashed(_token(request_id, salt)).hex()
    request = AccessRequest(client, description, address, time.time_ns(), salt, token_hash)
    _save(engine, _key(request_id), request)
    return request_id


def outcome(engine: Engine, request_id: str) -> tuple[AccessRequest, str | None]:
    """Returns a request, and its token if it is approved."""
    request = _stored(engine, [_key(request_id)]).get(_key(request_id))
    if not request or request.is_expired:
        raise NotFoundError("there is no such request; it may have expired")
    return request, _token(request_id, request.salt) if request.state == APPROVED else None


def waiting(engine: Engine) -> pl.DataFrame:
    """Lists the requests that have no answer yet, oldest first."""
    rows = [(r.client, r.description, r.address, r.time) for r in _pending(engine).values()]
    return pl.DataFrame(rows, _COLUMNS, orient="row").sort("time")


def approve(engine: Engine, client: str) -> str:
    """Gives a client a token that may read, whatever it asked for. Returns the token's name."""
    key, request = _find(engine, client)
    taken = {token.name for token in engine.tokens.all()}
    names = (request.description + (f" {n}" if n > 1 else "") for n in count(1))
    # Whoever asks chooses the name, and must not inherit what a revoked token saved under it.
    name = next(
        name
        for name in names
        if name not in taken and not engine.bookmarks.page_names(settings_bookmark(name), "")
    )
    engine.tokens.add_hash(name, [READ], bytes.fromhex(request.token_hash))
    _save(engine, key, replace(request, state=APPROVED, time=time.time_ns()))
    return name


def deny(engine: Engine, client: str) -> None:
    key, request = _find(engine, client)
    _save(engine, key, replace(request, state=DENIED, time=time.time_ns()))


def settings_bookmark(user: str) -> str:
    """Returns the bookmark that holds the apps' settings of a token's name."""
    return f"signalk settings of {user}"


def _text(given: object, name: str) -> str:
    text = given.strip() if isinstance(given, str) else ""
    if not (0 < len(text) <= LONGEST_TEXT and text.isprintable()):
        raise InputError(f"`{name}` must be printable text of up to {LONGEST_TEXT} characters")
    return text


def _find(engine: Engine, client: str) -> tuple[str, AccessRequest]:
    by_client = {request.client: (key, request) for key, request in _pending(engine).items()}
    if client not in by_client:
        raise NotFoundError(f"{client!r} is not waiting for access{nearest(client, [*by_client])}")
    return by_client[client]


def _pending(engine: Engine) -> dict[str, AccessRequest]:
    return {k: r for k, r in _all(engine).items() if r.state == PENDING and not r.is_expired}


def _all(engine: Engine) -> dict[str, AccessRequest]:
    return _stored(engine, engine.bookmarks.page_names(*_BOOKMARK))


def _stored(engine: Engine, keys: list[str]) -> dict[str, AccessRequest]:
    pages = engine.bookmarks.pages(*_BOOKMARK, keys)
    return {key: AccessRequest(**json.loads(page)) for key, page in pages.items()}


def _save(engine: Engine, key: str, request: AccessRequest) -> None:
    """Writes one request, and removes those that have expired."""
    pages: dict[str, bytes | None] = {k: None for k, r in _all(engine).items() if r.is_expired}
    engine.bookmarks.put(*_BOOKMARK, None, pages | {key: json.dumps(asdict(request)).encode()})


def _key(request_id: str) -> str:
    return hashlib.sha256(request_id.encode()).hexdigest()


def _token(request_id: str, salt: str) -> str:
    return PREFIX + hmac.new(salt.encode(), request_id.encode(), "sha256").hexdigest()
