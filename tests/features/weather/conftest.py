from collect.tables.conftest import sqlite, tiny_pages  # noqa: F401
