"""Connections to other programs' databases: SQLite, MySQL or MariaDB, and PostgreSQL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upriver.clients.connections import Secret
from upriver.model.errors import InputError, UpriverError, nearest
from upriver.model.extras import require_extra

if TYPE_CHECKING:
    import sqlite3

    from sqlalchemy import URL, Connection, Engine

CONNECT_SECONDS = 10
STATEMENT_SECONDS = 300

# Each scheme that a URL may have, and the dialect and driver that serve it.
SCHEMES = {
    "sqlite": "sqlite+pysqlite",
    "mysql": "mysql+pymysql",
    "mysql+pymysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "postgresql": "postgresql+psycopg",
    "postgresql+psycopg": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
}
_FORMS = "sqlite:///FILE, mysql://USER@HOST/DATABASE or postgresql://USER@HOST/DATABASE"


class DatabaseError(UpriverError):
    """Another program's database cannot be reached, or refused a statement."""


class Database:
    """Another program's database. Creating one checks the URL and opens nothing.

    Sessions are in UTC. A relative path, of a SQLite file or a secret, starts from `folder`. A
    statement that takes more than `time_limit` seconds fails.
    """

    def __init__(
        self,
        url: str,
        password: Secret | str | None = None,
        folder: Path = Path(),
        *,
        writable: bool = False,
        time_limit: float = STATEMENT_SECONDS,
    ) -> None:
        require_extra("sql", "sqlalchemy")
        # PyIceberg needs the ORM. While that loads, SQLAlchemy fails on every other thread, so it
        # is loaded before there is any statement to fail.
        import sqlalchemy.orm  # noqa: F401
        from sqlalchemy import QueuePool, create_engine, event

        self.url = _parsed(url)
        self.kind = self.url.get_backend_name()  # "sqlite", "mysql" or "postgresql"
        self.file = folder / (self.url.database or "") if self.kind == "sqlite" else None
        if not self.file:
            require_extra("sql", self.url.get_driver_name())
        self._password, self._folder = password, folder
        self._writable, self._time_limit = writable, time_limit
        self._deadline = 0.0
        self.engine: Engine = create_engine(
            self.url, poolclass=QueuePool, pool_pre_ping=True, hide_parameters=True
        )
        event.listen(self.engine, "do_connect", self._open)
        if self.file:
            event.listen(self.engine, "before_cursor_execute", self._start_clock)

    def __str__(self) -> str:
        if self.file:
            return str(self.file)
        port = f":{self.url.port}" if self.url.port else ""
        return f"the database {self.url.database} at {self.url.host or 'localhost'}{port}"

    @contextmanager
    def connect(self) -> Iterator["Connection"]:
        """Opens a connection. What is not committed on it is rolled back.

        The driver's errors become DatabaseError.
        """
        from sqlalchemy.exc import DBAPIError

        try:
            with self.engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._explained(error.orig or error) from None
        except self.engine.dialect.loaded_dbapi.Error as error:
            raise self._explained(error) from None
        finally:
            if self.file:
                self.close()  # An open file would outlive its replacement by a newer copy.

    def close(self) -> None:
        """Ends idle connections. The next `connect` makes a new one."""
        self.engine.dispose()

    def _open(self, dialect: Any, _record: Any, _arguments: Any, options: dict[str, Any]) -> Any:
        if self.file:
            return self._open_file(self.file)
        options = {"connect_timeout": CONNECT_SECONDS, **options}
        # Read at each connection, so that it is in no URL and may change while serving.
        if isinstance(self._password, Secret):
            options["password"] = self._password.reveal(self._folder)
        elif self._password:
            options["password"] = self._password
        if self.kind == "mysql":
            options |= {"read_timeout": self._time_limit, "write_timeout": self._time_limit}
            if "password" in options:
                options["password"] = options["password"].encode()  # PyMySQL assumes Latin-1.
            setup = ["SET time_zone = '+00:00'"]
            setup += [] if self._writable else ["SET SESSION TRANSACTION READ ONLY"]
        else:
            # Keepalives notice a server that vanished without closing the connection.
            options = {"keepalives_idle": 30, "application_name": "upriver", **options}
            options["client_encoding"] = "UTF8"  # whatever the database is in
            setup = [
                "SET TIME ZONE 'UTC'",
                "SET datestyle = ISO",
                "SET extra_float_digits = 1",
                f"SET statement_timeout = {round(self._time_limit * 1000)}",
            ]
        connection = dialect.loaded_dbapi.connect(**options)
        with connection.cursor() as cursor:
            for statement in setup:
                cursor.execute(statement)
        connection.commit()
        if self.kind == "postgresql" and not self._writable:
            # For each transaction: a pooler would pass a session's setting on to writers.
            connection.read_only = True
        return connection

    def _open_file(self, file: Path) -> "sqlite3.Connection":
        import sqlite3

        if not self._writable and not file.is_file():
            raise DatabaseError(f"there is no database file {file}")
        connection = sqlite3.connect(
            f"{file.resolve().as_uri()}?mode={'rwc' if self._writable else 'ro'}",
            uri=True,
            timeout=min(CONNECT_SECONDS, self._time_limit),
            check_same_thread=False,
        )
        self._start_clock()
        connection.set_progress_handler(lambda: time.monotonic() > self._deadline, 1_000_000)
        return connection

    def _start_clock(self, *_: Any) -> None:
        self._deadline = time.monotonic() + self._time_limit

    def _explained(self, error: BaseException) -> DatabaseError:
        # MySQL's errors are a number and a text. PostgreSQL's go on to quote the statement.
        message = str(error.args[-1] if error.args else "").strip().partition("\n")[0]
        if message == "interrupted":
            message = f"no answer within {self._time_limit:g} s"
        return DatabaseError(f"{self}: {' '.join(message.split()) or 'the connection was lost'}")


def _parsed(text: str) -> "URL":
    """Parses and checks a URL. No error repeats it, since it may hold a secret."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise InputError(f"a database's URL has the form {_FORMS}") from None
    scheme = url.drivername.lower()
    if scheme not in SCHEMES:
        raise InputError(f"unknown kind of database {scheme!r}{nearest(scheme, SCHEMES)}")
    if url.password is not None or any("passw" in option.lower() for option in url.query):
        raise InputError(
            "a URL is stored and shown, so it must not hold a password; "
            'give `password = { env = "NAME" }` or `{ file = "path" }` beside it'
        )
    if scheme == "sqlite" and (url.host or url.query or not url.database):
        raise InputError(
            "a SQLite URL is sqlite:///relative/path or sqlite:////absolute/path, with no options"
        )
    if not url.database:
        raise InputError(f"the URL needs the database's name, as in {_FORMS}")
    return url.set(drivername=SCHEMES[scheme])
