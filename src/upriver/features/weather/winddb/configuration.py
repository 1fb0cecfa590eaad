"""`winddb.conf`: where each handler's database is."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from upriver.clients.connections import Secret
from upriver.clients.databases import Database
from upriver.features.weather.stations import STATION_TABLES
from upriver.model.documents import parse_json
from upriver.model.errors import InputError, nearest
from upriver.model.files import expand_home
from upriver.model.keys import Keys, keys_of, parse_keys
from upriver.model.text import read_text

_STATEMENT_SECONDS = 60
_BY_STATION = "stations"


class FileKeys(Keys):
    """A handler's keys for a SQLite file."""

    db: str | None = None


class ServerKeys(FileKeys):
    """A handler's keys for a MySQL server."""

    host: str = "localhost"
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    socket: str | None = None
    user: str = ""
    password: Secret | str = Field("", alias="pass", repr=False)

    @field_validator("password", mode="plain")
    @classmethod
    def _is_never_shown(cls, given: object) -> Secret | str:
        if isinstance(given, dict):
            return parse_keys(Secret, given, "it")
        if not isinstance(given, str):
            raise InputError('write it in quotes, or as {"env": "NAME"} or {"file": "path"}')
        return given


class Configuration:
    """The content of `winddb.conf`. A fault in a handler's keys stops only its own stations."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._sections = parse_json(read_text(path))
        except FileNotFoundError:
            raise InputError(
                f"there is no configuration file {path}; name it with -x, or create it with {{}} "
                "in it to use the defaults"
            ) from None
        except InputError as error:
            raise error.at(str(path)) from None
        if not isinstance(self._sections, dict):
            raise InputError(
                "this is not a JSON object with a key for each handler", file=str(path)
            )

    def warnings(self) -> list[str]:
        """Lists the unknown keys. winddb ignores them, so they are not errors."""
        found = _unknown(self._sections, list(STATION_TABLES))
        for handler in STATION_TABLES:
            known = keys_of(ServerKeys if handler in ("awsxd", "weewx") else FileKeys)
            section = self._sections.get(handler)
            found += _unknown(section, [*known, _BY_STATION] if handler == "weewx" else known)
            own = section.get(_BY_STATION) if isinstance(section, dict) else None
            for keys in own.values() if isinstance(own, dict) else ():
                found += _unknown(keys, known)
        return [f"{self._path}: {warning}" for warning in found]

    def database(self, handler: str, station: str) -> Database:
        """Returns a station's database. Each WeeWX station may have keys of its own."""
        try:
            keys = _object(self._sections, handler)
            if handler == "weewx":
                keys = keys | _object(_object(keys, _BY_STATION), station)
            if handler == "awsxd" or (handler == "weewx" and keys.keys() & {"host", "socket"}):
                return _server(parse_keys(ServerKeys, _known(keys, ServerKeys), "it"), handler)
            file = parse_keys(FileKeys, _known(keys, FileKeys), "it").db
            path = expand_home(file or ("weewx.sdb" if handler == "weewx" else f"{handler}.db"))
        except InputError as error:
            raise InputError(f"{handler}: {error}", file=str(self._path)) from None
        return Database(_url("sqlite", database=str(path)), time_limit=_STATEMENT_SECONDS)


def _server(keys: ServerKeys, handler: str) -> Database:
    query = {"unix_socket": keys.socket} if keys.socket else {}
    address = {"host": keys.host, "port": keys.port, "database": keys.db or handler}
    url = _url("mysql", username=keys.user or None, query=query, **address)
    return Database(url, keys.password, time_limit=_STATEMENT_SECONDS)


def _url(scheme: str, **parts: Any) -> str:
    from sqlalchemy import URL

    return URL.create(scheme, **parts).render_as_string()


def _object(keys: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(found := keys.get(name, {}), dict):
        raise InputError(f'{name!r} is not an object such as {{"db": "..."}}')
    return found


def _known(keys: dict[str, Any], kind: type[Keys]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key in keys_of(kind)}


def _unknown(keys: object, known: list[str]) -> list[str]:
    names = keys if isinstance(keys, dict) else ()
    return [f"{key!r} is ignored{nearest(key, known)}" for key in names if key not in known]
