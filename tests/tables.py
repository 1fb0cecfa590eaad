"""Tables for collectors to follow."""

import asyncio
import sqlite3
from contextlib import closing

from upriver.service.once import collect_once


class SqliteFile:
    """As the `postgres` and `mariadb` fixtures are."""

    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"
        self.settings = f'url = "{self.url}"\n'

    def execute(self, statement, *rows):
        with closing(sqlite3.connect(self.path, timeout=60)) as connection, connection:
            if rows:
                return connection.executemany(statement.replace("%s", "?"), rows).fetchall()
            return connection.execute(statement).fetchall()


def follow(workspace, database, keys, zone="UTC"):
    """Writes the entry `[collect.db]`, and the rule that gives its zone."""
    (workspace.path / "upriver.toml").write_text(f"[collect.db]\n{database.settings}{keys}\n")
    if zone:
        workspace.add_rules({"kind": "decode", "collector": "db", "timezone": zone})


def collect(workspace, problems=0):
    collected = asyncio.run(collect_once(workspace.path, "db", "tester"))
    assert len(collected.problems) == problems, collected.problems
    return collected
