import sqlite3
from contextlib import closing

import pytest
from databases import PASSWORD_VARIABLE

from upriver.clients.connections import Secret
from upriver.clients.databases import Database, DatabaseError
from upriver.model.errors import InputError


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


def ask(database, statement):
    with database.connect() as connection:
        return connection.exec_driver_sql(statement).scalar()


def test_a_server_is_read_only_and_is_found_again_after_an_outage(server):
    server.execute("CREATE TABLE t (x int)")
    server.execute("INSERT INTO t VALUES (%s)", [1], [2])
    with closing(Database(server.url, Secret(env=PASSWORD_VARIABLE))) as database:
        with pytest.raises(DatabaseError, match=r"(?i)read.only"):
            ask(database, "DELETE FROM t")
        server.stop()
        with pytest.raises(DatabaseError, match=f"{server.name} at 127.0.0.1.*refused"):
            ask(database, "SELECT 1")
        server.start()
        assert ask(database, "SELECT count(*) FROM t") == 2
        assert server.password not in repr(database.engine.url.render_as_string(False))


def test_a_wrong_password_is_reported_and_not_shown(server):
    with pytest.raises(DatabaseError, match=r"authentication failed|Access denied") as refused:
        ask(Database(server.url, "swordfish"), "SELECT 1")
    assert "swordfish" not in str(refused.value)


def test_a_slow_statement_is_given_up(server):
    sleep = "SELECT pg_sleep(30)" if "postgres" in server.url else "SELECT sleep(30)"
    with (
        closing(Database(server.url, server.password, time_limit=2)) as database,
        pytest.raises(DatabaseError, match=r"timeout|timed out"),
    ):
        ask(database, sleep)


def test_a_sqlite_file_is_not_created_or_changed(tmp_path):
    database = Database("sqlite:///odd name #1.db", folder=tmp_path, time_limit=0.2)
    with pytest.raises(DatabaseError, match="there is no database file"):
        ask(database, "SELECT 1")
    assert not list(tmp_path.iterdir())
    with closing(sqlite3.connect(tmp_path / "odd name #1.db")) as connection:
        connection.execute("CREATE TABLE t (x)")
    with pytest.raises(DatabaseError, match="readonly"):
        ask(database, "DROP TABLE t")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    with pytest.raises(DatabaseError, match=r"no answer within 0\.2 s"):
        ask(database, endless)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://me:swordfish@127.0.0.1/db", "must not hold a password"),
        ("mysql://me@127.0.0.1/db?passwd=swordfish", "must not hold a password"),
        ("mysql://me:swordfish/db", "has the form"),
        ("postgresql://me@127.0.0.1", "needs the database's name"),
        ("sqlite://weewx.sdb", "sqlite:///relative/path"),
        ("postgress://127.0.0.1/db", "the nearest is 'postgres'"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url, message):
    with pytest.raises(InputError, match=message) as refused:
        Database(url)
    assert "swordfish" not in str(refused.value)
