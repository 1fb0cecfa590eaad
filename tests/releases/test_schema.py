"""An upgraded store has the same tables as a new one."""

import re

from helpers import store_of


def definitions(workspace):
    rows = store_of(workspace).database.rows(
        "SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL"
    )
    return {name: re.sub(r'--.*|[\s"]', "", sql) for name, sql in rows}


def test_an_upgraded_store_has_the_tables_of_a_new_one(release, workspace):
    assert definitions(release("corrections").open()) == definitions(workspace)
