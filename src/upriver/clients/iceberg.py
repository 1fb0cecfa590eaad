"""The keys that name an Iceberg table, and the catalog that holds it."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from upriver.clients.buckets import folder_from
from upriver.clients.connections import Secret
from upriver.clients.databases import CONNECT_SECONDS, Database
from upriver.clients.endpoints import is_loopback, location
from upriver.clients.s3 import S3, S3Keys
from upriver.model.errors import InputError, UpriverError
from upriver.model.extras import require_extra
from upriver.model.files import make_folder

if TYPE_CHECKING:
    from pyiceberg.catalog import Catalog

_ANSWER_SECONDS = 60


class IcebergError(UpriverError):
    """The catalog or the table's files cannot be reached, or refuse."""


class IcebergKeys(S3Keys):
    """The settings that name an Iceberg table and its catalog."""

    url: str  # of a REST catalog, or of the database of an SQL catalog
    table: str
    warehouse: str | None = None
    catalog: str = "default"  # One database can hold several.
    password: Secret | None = None
    token: Secret | None = None
    credential: Secret | None = None  # OAuth's `id:secret`
    sign_for: Literal["s3tables", "glue"] | None = None

    @field_validator("table")
    @classmethod
    def _has_namespace(cls, table: str) -> str:
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)+", table):
            raise InputError("give NAMESPACE.TABLE, in letters, digits, `_` and `-`")
        return table

    @model_validator(mode="after")
    def _fits_its_catalog(self) -> Self:
        foreign = ("password",) if self.is_rest else ("token", "credential", "sign_for")
        if given := [key for key in foreign if getattr(self, key)]:
            raise InputError(f"`{given[0]}` is not for this kind of catalog")
        if self.is_rest:
            location(self.url)
            parts = urlsplit(self.url)
            if parts.scheme == "http" and not (
                self.allow_http or is_loopback(parts.hostname or "")
            ):
                raise InputError("the catalog is not encrypted; use https, or set `allow_http`")
        elif "://" in (self.warehouse or "").removeprefix(S3):
            raise InputError("`warehouse` is a folder, or s3://BUCKET/PREFIX")
        return self

    @property
    def is_rest(self) -> bool:
        return self.url.startswith(("http://", "https://"))

    def check(self, folder: Path) -> None:
        """Refuses what can never work. Reads the secrets, but makes no request."""
        require_extra("cloud", "pyiceberg")
        if self.sign_for:
            require_extra("cloud", "boto3")
        self._properties(folder)

    @contextmanager
    def connect(self, folder: Path, *, create: bool = False) -> Iterator["Catalog"]:
        """Opens the catalog. Failures inside the `with` become IcebergError.

        Relative paths start from `folder`. With `create`, an SQL catalog is made if there is none.
        """
        from pyiceberg import exceptions
        from sqlalchemy.exc import DBAPIError

        # pyiceberg's errors share no base.
        own = [kind for kind in vars(exceptions).values() if isinstance(kind, type)]
        failures: tuple[type[Exception], ...] = (DBAPIError, OSError, *own)
        try:
            with closing(self._open(folder, create)) as catalog:
                yield catalog
        except failures as error:
            message = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise IcebergError(
                f"the Iceberg table {self.table}: {message or repr(error)}"
            ) from None

    def _open(self, folder: Path, create: bool) -> "Catalog":
        properties = self._properties(folder)
        if self.is_rest:
            from pyiceberg.catalog.rest import RestCatalog

            class CatalogWithTimeout(RestCatalog):
                """A catalog whose requests give up in time."""

                def _create_session(self) -> Any:
                    session: Any = super()._create_session()
                    session.request = partial(session.request, timeout=_ANSWER_SECONDS)
                    return session

            return CatalogWithTimeout(self.catalog, **properties)

        from pyiceberg.catalog.sql import SqlCatalog
        from sqlalchemy.event import listen

        if (file := Database(self.url, folder=folder).file) and not file.is_file():
            if not create:
                raise IcebergError(f"there is no catalog {file}")
            make_folder(file.parent)
        catalog = SqlCatalog(self.catalog, init_catalog_tables=str(create), **properties)
        if file:  # At SQLite's usual setting, a power cut can undo a commit that has ended.
            listen(
                catalog.engine, "checkout", lambda c, *_: c.execute("PRAGMA synchronous = extra")
            )
        return catalog

    def _properties(self, folder: Path) -> dict[str, str]:
        warehouse = self.warehouse
        if warehouse and not (self.is_rest or warehouse.startswith(S3)):
            warehouse = str(folder_from(folder, warehouse))
        properties = {
            "uri": self.url if self.is_rest else self._database_url(folder),
            "warehouse": warehouse,
            "token": self.token.reveal(folder) if self.token else None,
            "credential": self.credential.reveal(folder) if self.credential else None,
            "py-io-impl": "upriver.clients.iceberg_files.Files",
            **self._s3_properties(folder),
        }
        if self.sign_for:
            properties |= {"rest.sigv4-enabled": "true", "rest.signing-name": self.sign_for}
        return {key: value for key, value in properties.items() if value}

    def _database_url(self, folder: Path) -> str:
        database = Database(self.url, folder=folder)
        if database.file:
            url = database.url.set(database=str(database.file.absolute()))
        else:
            url = database.url.set(password=self.password.reveal(folder) if self.password else None)
            url = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
        return url.render_as_string(hide_password=False)

    def _s3_properties(self, folder: Path) -> dict[str, str | None]:
        try:
            access = self.access(folder)
        except InputError:
            if self.access_key or self.sign_for or (self.warehouse or "").startswith(S3):
                raise
            # The files may be local, or the catalog may lend keys.
            return {"s3.endpoint": self.endpoint, "client.region": self.region}
        return {
            "s3.endpoint": access.endpoint,
            "s3.request-timeout": str(_ANSWER_SECONDS),
            "client.region": access.region,
            "client.access-key-id": access.access_key,
            "client.secret-access-key": access.secret_key,
            "client.session-token": access.session_token,
            "upriver.instance-role": "true" if self.instance_role else None,
        }
