"""Real MariaDB and PostgreSQL servers on free loopback ports, with a fresh database for each test."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from servers import Daemon, program

USER, PASSWORD, PASSWORD_VARIABLE = "station", "p@ss:wörd/1", "TEST_DATABASE_PASSWORD"


class Server(Daemon):
    def __init__(self, folder):
        super().__init__(folder)
        self.numbers = itertools.count()
        # PostgreSQL refuses to run as root.
        self.account = {"user": "nobody", "cwd": folder} if os.getuid() == 0 else {}
        if self.account:
            shutil.chown(folder, "nobody")

    def set_up(self, *command):
        done = subprocess.run(command, capture_output=True, text=True, **self.account)
        assert done.returncode == 0, done.stdout + done.stderr


class Postgres(Server):
    scheme, ready, stop_signal = "postgresql", "ready to accept connections", signal.SIGINT
    first_database = "postgres"

    def install(self):
        # Debian keeps the server's programs off the PATH.
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.programs = Path(debian[-1] if debian else program("initdb")).parent
        (self.folder / "password").write_text(PASSWORD)
        options = f"-U {USER} -A scram-sha-256 -E UTF8 --locale=C --no-sync".split()
        places = ["-D", self.folder / "data", "--pwfile", self.folder / "password"]
        self.set_up(self.programs / "initdb", *options, *places)

    def command(self):
        # A zone other than UTC shows up code that depends on the server's.
        settings = f"port={self.port} listen_addresses=127.0.0.1 unix_socket_directories= fsync=off timezone=America/Los_Angeles"
        options = [f"--{setting}" for setting in settings.split()]
        return [self.programs / "postgres", "-D", self.folder / "data", *options]

    def connect(self, name):
        import psycopg

        address = {"host": "127.0.0.1", "port": self.port, "user": USER, "password": PASSWORD}
        return psycopg.connect(**address, dbname=name, autocommit=True, options="-c timezone=UTC")


class MariaDB(Server):
    scheme, ready = "mysql", "ready for connections"
    first_database = None

    def _options(self):
        small = "--innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0"
        return ["--no-defaults", f"--datadir={self.folder}/data", *small.split()]

    def install(self):
        self.set_up(program("mariadb-install-db"), *self._options(), "--skip-test-db")
        (self.folder / "account.sql").write_text(
            f"SET NAMES utf8mb4;\nGRANT ALL ON *.* TO {USER}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )

    def command(self):
        options = f"--port={self.port} --bind-address=127.0.0.1 --skip-name-resolve --default-time-zone=-07:00"
        places = [f"--socket={self.folder}/socket", f"--init-file={self.folder}/account.sql"]
        return [program("mariadbd"), *self._options(), *options.split(), *places]

    def connect(self, name):
        import pymysql

        address = {"host": "127.0.0.1", "port": self.port, "user": USER, "database": name}
        utc = "SET time_zone = '+00:00'"
        return pymysql.connect(
            **address, password=PASSWORD.encode(), autocommit=True, init_command=utc
        )


class FreshDatabase:
    """`url` holds no password. `settings` is the `url` and `password` lines for `upriver.toml`."""

    user, password, host = USER, PASSWORD, "127.0.0.1"

    def __init__(self, server):
        self.server, self.port, self.name = server, server.port, f"test_{next(server.numbers)}"
        self.url = f"{server.scheme}://{USER}@{self.host}:{self.port}/{self.name}"
        self.settings = f'url = "{self.url}"\npassword = {{ env = "{PASSWORD_VARIABLE}" }}\n'
        self.stop, self.start = server.stop, server.start
        server.start()
        with closing(server.connect(server.first_database)) as connection:
            connection.cursor().execute(f"CREATE DATABASE {self.name}")

    def connect(self):
        """The driver's own connection, in UTC, which commits each statement."""
        return closing(self.server.connect(self.name))

    def execute(self, statement, *rows):
        """Runs one statement, or once for each row of `%s` parameters. Returns a query's rows."""
        with self.connect() as connection, connection.cursor() as cursor:
            if len(rows) > 1:
                cursor.executemany(statement, rows)
            else:
                cursor.execute(statement, *rows)
            return list(cursor.fetchall()) if cursor.description else None


@contextmanager
def running(kind):
    # Not under pytest's own folder, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="upriver-database-") as folder:
        server = kind(Path(folder))
        try:
            server.install()
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    with running(Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with running(MariaDB) as server:
        yield server


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    return FreshDatabase(postgres_server)


@pytest.fixture
def mariadb(mariadb_server, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    return FreshDatabase(mariadb_server)
