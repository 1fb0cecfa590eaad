"""How far each collector and publisher has come. A backup holds them with the data they fit."""

import json
from typing import Any

from upriver.store.database import Database


class Bookmarks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str, purpose: str) -> Any:
        """None if nothing was put, or if it was put for another purpose, such as another URL."""
        sql = "SELECT value FROM bookmarks WHERE name = ? AND purpose = ?"
        with self._database.reading():
            return json.loads(self._database.one(sql, name, purpose) or "null")

    def put(self, name: str, purpose: str, value: Any) -> None:
        """Durably, and in no commit."""
        with self._database.writing():
            self._database.insert("bookmarks", (name, purpose, json.dumps(value)), replace=True)
