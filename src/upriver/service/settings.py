"""`upriver.toml`, checked whole before anything starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from upriver.collect.collector import Collector
from upriver.collect.transports import collector_for
from upriver.decode import formats
from upriver.model.errors import InputError, UpriverError
from upriver.model.keys import Keys, KeysT, parse_keys
from upriver.model.rules import Duration, Name
from upriver.model.times import MINUTE, SECOND
from upriver.publish.destinations import publisher_for
from upriver.publish.publisher import Publisher
from upriver.workspace.folder import SETTINGS, read_settings

STORE, HTTP = "store", "http"  # the parts that every service has


class ServeSettings(Keys):
    host: Name = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 3000
    tick: Annotated[Duration, Field(ge=SECOND // 100, le=MINUTE)] = SECOND // 10


class Settings:
    def __init__(self, folder: Path, **overrides: Any) -> None:
        """`overrides` replace keys of `[serve]`, unless they are None."""
        self.folder, self._tables = folder, read_settings(folder)
        given = {key: value for key, value in overrides.items() if value is not None}
        self._tables["serve"] = self._tables.get("serve", {}) | given
        self.serve = self.table("serve", ServeSettings)
        self.collectors: dict[str, Collector[Any]] = {}
        self.publishers: dict[str, Publisher[Any]] = {}
        for name, keys in self._tables.get("collect", {}).items():
            with self._entry("collect", name, keys):
                collector = collector_for(str(keys.get("url", "")))
                settings = parse_keys(collector.Settings, keys, "it")
                formats.decoder_for(settings.format)
                self.collectors[name] = collector(settings, folder)
        for name, keys in self._tables.get("publish", {}).items():
            with self._entry("publish", name, keys):
                publisher = publisher_for(str(keys.get("type", "")))
                self.publishers[name] = publisher(
                    parse_keys(publisher.Settings, keys, "it"), folder
                )

    def table(self, name: str, kind: type[KeysT]) -> KeysT:
        with self._about(name):
            return parse_keys(kind, self._tables.get(name, {}), "it")

    @contextmanager
    def _entry(self, table: str, name: str, keys: object) -> Iterator[None]:
        with self._about(f"{table}.{name}"):
            if not isinstance(keys, dict):
                raise InputError(f"each entry is a table of its own, such as [{table}.NAME]")
            if name in (STORE, HTTP, *self.collectors) or not name.strip():
                raise InputError("that name is taken")
            yield

    @contextmanager
    def _about(self, table: str) -> Iterator[None]:
        try:
            yield
        except UpriverError as error:
            raise InputError(f"[{table}]: {error}", file=str(self.folder / SETTINGS)) from None
