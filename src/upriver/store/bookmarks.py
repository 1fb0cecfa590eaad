"""How far each collector and publisher has come. A backup holds them with the data they fit."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from upriver.store.database import StoreDatabase

_PAGES = "FROM bookmark_pages WHERE name = ? AND purpose = ?"


class Bookmarks:
    """Named JSON values, each with optional pages of bytes."""

    def __init__(self, database: StoreDatabase) -> None:
        self._database = database

    def get(self, name: str, purpose: str) -> Any:
        """Returns a bookmark's value.

        It is None if nothing was put, or if it was put for another purpose, such as another URL.
        """
        sql = "SELECT value FROM bookmarks WHERE name = ? AND purpose = ?"
        with self._database.reading():
            return json.loads(self._database.one(sql, name, purpose) or "null")

    def put(
        self, name: str, purpose: str, value: Any, pages: Mapping[str, bytes | None] = {}
    ) -> None:
        """Saves a bookmark durably, outside any commit. A page of None is removed."""
        with self._database.writing():
            if self._database.one("SELECT purpose FROM bookmarks WHERE name = ?", name) != purpose:
                self._database.run("DELETE FROM bookmark_pages WHERE name = ?", name)
            for page, data in pages.items():
                self._database.run(f"DELETE {_PAGES} AND page = ?", name, purpose, page)
                if data is not None:
                    self._database.insert(
                        "bookmark_pages", "name, purpose, page, data", (name, purpose, page, data)
                    )
            self._database.insert(
                "bookmarks",
                "name, purpose, value",
                (name, purpose, json.dumps(value)),
                replace=True,
            )

    def page_names(self, name: str, purpose: str) -> list[str]:
        with self._database.reading():
            return [page for (page,) in self._database.rows(f"SELECT page {_PAGES}", name, purpose)]

    def pages(self, name: str, purpose: str, pages: Sequence[str]) -> dict[str, bytes]:
        sql = f"SELECT page, data {_PAGES} AND page IN (SELECT value FROM json_each(?))"
        with self._database.reading():
            return dict(self._database.rows(sql, name, purpose, json.dumps(pages)))
