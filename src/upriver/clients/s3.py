"""The keys that say where an S3 server is, and as whom to use it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import StrictBool, model_validator

from upriver.clients.connections import Secret
from upriver.clients.endpoints import is_loopback, location
from upriver.model.errors import InputError
from upriver.model.keys import Keys

S3 = "s3://"


@dataclass(frozen=True)
class S3Access:
    """What a client needs to reach S3. Without keys, it uses the machine's or container's role."""

    endpoint: str | None
    region: str
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)


class S3Keys(Keys):
    """The settings for reaching S3. What is left out comes from the usual AWS variables."""

    endpoint: str | None = None
    region: str | None = None
    access_key: Secret | None = None
    secret_key: Secret | None = None
    instance_role: StrictBool = False
    allow_http: StrictBool = False

    @model_validator(mode="after")
    def _has_one_identity(self) -> Self:
        if (self.access_key is None) != (self.secret_key is None):
            raise InputError("`access_key` and `secret_key` go together")
        if self.access_key and self.instance_role:
            raise InputError("give either keys or `instance_role`, not both")
        if self.endpoint is not None:
            self._check_endpoint(self.endpoint)
        return self

    def _check_endpoint(self, endpoint: str) -> None:
        location(endpoint)
        parts = urlsplit(endpoint)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("the S3 endpoint needs the form https://HOST or https://HOST:PORT")
        if parts.scheme == "http" and not (self.allow_http or is_loopback(parts.hostname)):
            raise InputError("the S3 endpoint is not encrypted; use https, or set `allow_http`")

    def access(self, folder: Path) -> S3Access:
        """Reads the secrets and variables. Relative paths of secrets start from `folder`."""
        endpoint = self.endpoint or _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        if endpoint:
            self._check_endpoint(endpoint)
            endpoint = endpoint.rstrip("/")
        region = self.region or _variable("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
        if self.instance_role:
            return S3Access(endpoint, region)
        if self.access_key and self.secret_key:
            keys = self.access_key.reveal(folder), self.secret_key.reveal(folder)
            return S3Access(endpoint, region, *keys)
        key, secret = _variable("AWS_ACCESS_KEY_ID"), _variable("AWS_SECRET_ACCESS_KEY")
        if not (key and secret):
            raise InputError(
                "S3 needs `access_key` and `secret_key`, or the variables AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or `instance_role = true`"
            )
        return S3Access(endpoint, region, key, secret, _variable("AWS_SESSION_TOKEN"))


def _variable(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)
