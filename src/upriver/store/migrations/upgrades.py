"""Notes which commits an older format wrote, since they are read as that format read them."""

import apsw


def end_format_1(connection: apsw.Connection) -> None:
    connection.execute("""
        CREATE TABLE upgrades (format INTEGER PRIMARY KEY, last_commit INTEGER NOT NULL) STRICT;
        INSERT INTO upgrades SELECT 1, coalesce(max(id), 0) FROM commits
    """)
