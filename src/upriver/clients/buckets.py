"""A place for whole files under names: a folder, or a prefix in an S3 bucket."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ByteSize, field_validator

from upriver.clients.endpoints import location
from upriver.clients.s3 import S3, S3Access, S3Keys
from upriver.model.errors import InputError, NotFoundError, UpriverError
from upriver.model.extras import require_extra
from upriver.model.files import UNFINISHED, local_path, make_folder, remove_durably, write_durably


class BucketError(UpriverError):
    """The bucket cannot be reached, or refuses. Trying later may work."""


class BucketFile(NamedTuple):
    """A file in a bucket."""

    name: str
    size: int
    modified: int  # in nanoseconds, by the bucket's clock


class BucketKeys(S3Keys):
    """The settings that name a folder or an S3 bucket."""

    url: str

    @field_validator("url")
    @classmethod
    def _is_folder_or_s3(cls, url: str) -> str:
        if not url.strip() or ("://" in url and not url.startswith(S3)):
            raise InputError("give a folder, or s3://BUCKET/PREFIX")
        if not url.startswith(S3):
            local_path(url)
            return url
        name, *prefix = location(url).rstrip("/").split("/")
        if not re.fullmatch(r"[A-Za-z0-9._-]+", name) or {"", ".", ".."} & set(prefix):
            raise InputError("an S3 address needs the form s3://BUCKET or s3://BUCKET/PREFIX")
        return url.rstrip("/")

    def open(self, folder: Path) -> "Bucket":
        """Returns the bucket. It reads the secrets, but makes no request.

        Relative paths start from `folder`.
        """
        if self.url.startswith(S3):
            return _S3Bucket(self.url, self.access(folder))
        return FolderBucket(folder_from(folder, self.url))


def folder_from(workspace: Path, url: str) -> Path:
    """Returns a folder's absolute path.

    It must be outside the store, which clears unknown files.
    """
    path = (workspace / local_path(url)).absolute()
    if path.resolve().is_relative_to((workspace / "store").resolve()):
        raise InputError(f"{url} must not be inside the workspace's own store")
    return path


class Bucket(ABC):
    """Whole files under names. Any thread may use it.

    Names are relative, with `/` between their parts. If the bucket fails, every method raises
    `BucketError` after a bounded wait.
    """

    url: str

    @abstractmethod
    def put(self, name: str, data: bytes) -> None:
        """Writes a file durably. A reader sees the whole file or none of it."""

    @abstractmethod
    def create(self, name: str, data: bytes) -> bool:
        """Writes a file as `put` does, unless it exists. Returns whether it wrote."""

    @abstractmethod
    def get(self, name: str) -> bytes:
        """Reads a file. Raises `NotFoundError` if there is none."""

    @abstractmethod
    def exists(self, name: str) -> bool: ...

    @abstractmethod
    def listing(self, under: str = "") -> Iterator[BucketFile]:
        """Yields the files at any depth in a folder, in no order."""

    def names(self, under: str = "") -> Iterator[str]:
        return (entry.name for entry in self.listing(under))

    @abstractmethod
    def delete(self, name: str) -> None:
        """Deletes a file durably, if it exists."""


class FolderBucket(Bucket):
    def __init__(self, root: Path) -> None:
        self._root, self.url = root, str(root)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BucketError(f"cannot use {self.url}: {error.strerror}") from error

    def put(self, name: str, data: bytes) -> None:
        with self._explained():
            make_folder((self._root / name).parent)
            write_durably(self._root / name, data)

    def create(self, name: str, data: bytes) -> bool:
        if is_new := not self.exists(name):
            self.put(name, data)
        return is_new

    def get(self, name: str) -> bytes:
        with self._explained():
            try:
                return (self._root / name).read_bytes()
            except FileNotFoundError:
                raise NotFoundError(f"there is no {name} in {self.url}") from None

    def exists(self, name: str) -> bool:
        with self._explained():
            return (self._root / name).is_file()

    def listing(self, under: str = "") -> Iterator[BucketFile]:
        with self._explained():
            for path in (self._root / under).rglob("*"):
                if path.suffix != UNFINISHED and path.is_file():
                    with suppress(FileNotFoundError):
                        name, about = path.relative_to(self._root).as_posix(), path.stat()
                        yield BucketFile(name, about.st_size, about.st_mtime_ns)

    def delete(self, name: str) -> None:
        with self._explained():
            remove_durably(self._root / name)


class _S3Bucket(Bucket):
    def __init__(self, url: str, access: S3Access) -> None:
        require_extra("cloud", "obstore")
        from obstore.store import S3Store

        self.url, self._endpoint = url, access.endpoint
        name, _, prefix = url.removeprefix(S3).partition("/")
        options: dict[str, Any] = {"region": access.region}
        if access.endpoint:  # Under both names, or a variable would outrank the settings.
            options |= {"endpoint": access.endpoint, "aws_endpoint_url_s3": access.endpoint}
        if access.access_key:  # With a provider, the client looks nowhere else for keys.
            options["credential_provider"] = lambda: {
                "access_key_id": access.access_key,
                "secret_access_key": access.secret_key,
                "token": access.session_token,
                "expires_at": None,
            }
        self._store = S3Store(
            name,
            prefix=prefix or None,
            client_options={
                "allow_http": (access.endpoint or "").startswith("http:"),
                "connect_timeout": "5s",
                "read_timeout": "30s",
                "timeout": "10m",  # a large file on a slow link
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=15)},
            **options,
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError) as error:
            # The client's own text can quote a reply that names the key, so it is not passed on.
            raise BucketError(f"cannot use {self.url}: {self._cause(str(error))}") from None

    def _cause(self, text: str) -> str:
        server = self._endpoint or "S3"
        if code := re.search(r"<Code>(\w+)</Code>", text):
            return _CAUSES.get(code[1], f"{server} answered {code[1]}")
        if status := re.search(r"status code: (\d{3}[\w ]*)", text):
            return f"{server} answered {status[1].strip()}"
        if "redirect" in text.lower():
            return _WRONG_REGION
        if "certificate" in text.lower():
            return f"the certificate of {server} is not trusted"
        return f"{server} does not answer"

    def put(self, name: str, data: bytes) -> None:
        with self._explained():  # In one request, since an interrupted multipart upload lingers.
            self._store.put(name, data, use_multipart=False)

    def create(self, name: str, data: bytes) -> bool:
        from obstore.exceptions import AlreadyExistsError

        with self._explained():
            try:
                self._store.put(name, data, mode="create", use_multipart=False)
            except AlreadyExistsError:
                return False
            return True

    def get(self, name: str) -> bytes:
        with self._explained():
            try:
                return bytes(self._store.get(name).bytes())
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                raise NotFoundError(f"there is no {name} in {self.url}") from None

    def exists(self, name: str) -> bool:
        with self._explained():
            try:
                self._store.head(name)
            except FileNotFoundError:
                return False
            return True

    def listing(self, under: str = "") -> Iterator[BucketFile]:
        with self._explained():
            for page in self._store.list(under or None, chunk_size=1000):
                for found in page:
                    modified = int(found["last_modified"].timestamp()) * 10**9
                    yield BucketFile(found["path"], found["size"], modified)

    def delete(self, name: str) -> None:
        with self._explained():
            self._store.delete(name)


_WRONG_REGION = "the bucket is in another region; set `region`"
_CAUSES = {
    "NoSuchBucket": "there is no such bucket",
    "AccessDenied": "these keys are denied access",
    "InvalidAccessKeyId": "the access key is not known",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "ExpiredToken": "the session token has expired",
    "RequestTimeTooSkewed": "this machine's clock is wrong",
    "PermanentRedirect": _WRONG_REGION,
    "AuthorizationHeaderMalformed": _WRONG_REGION,
}


class StorageSettings(BucketKeys):
    """The table `[storage]`."""

    cache: ByteSize = ByteSize(2 * 10**9)
