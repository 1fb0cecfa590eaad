"""A package on disk."""

import hashlib
import json
import re
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from defusedxml.ElementTree import fromstring

from upriver.features.edi.description import PackageId
from upriver.model.errors import InputError, NotFoundError
from upriver.model.files import write_durably

TABLE, RULES, CHANGES, EML = "data.csv", "rules.toml", "changes.txt", "eml.xml"
CHECKSUMS, UPLOADS = "SHA256SUMS", "uploads.json"

_LONGEST_NAME = 60  # of a device, in a file's name


def table_names(devices: list[str]) -> list[str]:
    """Returns the name of each device's table, safe for any disk and in any URL."""
    if len(devices) == 1:
        return [TABLE]
    names: list[str] = []
    for device in devices:
        plain = re.sub(r"[^a-z0-9]+", "_", device.lower())[:_LONGEST_NAME].strip("_")
        stems = chain([f"data_{plain}"], (f"data_{plain}_{number}" for number in count(2)))
        names.append(next(f"{stem}.csv" for stem in stems if f"{stem}.csv" not in names))
    return names


def digest(path: Path, method: str) -> str:
    with path.open("rb") as file:
        hasher = hashlib.new(method, usedforsecurity=False)
        return hashlib.file_digest(file, lambda: hasher).hexdigest()


def write_checksums(folder: Path, names: list[str]) -> None:
    lines = (f"{digest(folder / name, 'sha256')}  {name}\n" for name in names)
    write_durably(folder / CHECKSUMS, "".join(lines).encode())


def listed_files(folder: Path) -> dict[str, str]:
    """Returns the files that were built in a folder, each with its SHA-256."""
    path = folder / CHECKSUMS
    text = path.read_text(encoding="utf_8", errors="replace") if path.is_file() else ""
    return {name: sha256 for sha256, name in re.findall(r"^(\w+)  (\w+\.\w+)$", text, re.M)}


class ReleasedTable(NamedTuple):
    """A table of a built package, as its metadata describes it."""

    file: str
    purpose: str
    units: dict[str, str]  # EML's, of each numeric column


class Package:
    """A built package's folder. Opening it checks that its files are as they were built."""

    def __init__(self, folder: Path) -> None:
        if not (folder / CHECKSUMS).is_file():
            raise NotFoundError(f"{folder} is not a package that `upriver archive build` made")
        self.folder, self._sums = folder, listed_files(folder)
        self.eml = self._checked(EML).read_bytes()
        self._root = fromstring(self.eml)
        for name in self._root.iter("objectName"):
            self._checked(name.text or "")
        self.id = PackageId.parse(self._root.get("packageId", ""))
        self.is_hosted = self._root.find(".//dataTable/physical/distribution") is not None

    def tables(self) -> list[ReleasedTable]:
        return [
            ReleasedTable(
                table.findtext("physical/objectName", ""),
                table.findtext("entityDescription", ""),
                {
                    attribute.findtext("attributeName", ""): unit
                    for attribute in table.iter("attribute")
                    if (unit := attribute.findtext("measurementScale/*/unit/*"))
                },
            )
            for table in self._root.iter("dataTable")
        ]

    def _checked(self, name: str) -> Path:
        if not (path := self.folder / name).is_file():
            raise InputError("this file of the package is missing", file=str(path))
        if name not in self._sums or digest(path, "sha256") != self._sums[name]:
            raise InputError("it has changed since the package was built", file=str(path))
        return path


def uploads_of(folder: Path) -> dict[str, Any]:
    """Returns, by server, each upload's transaction, and its DOI once there is one."""
    path = folder / UPLOADS
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def note_upload(folder: Path, server: str, state: dict[str, Any] | None) -> None:
    """Saves the state of the upload to a server. None forgets it."""
    uploads = {key: kept for key, kept in (uploads_of(folder) | {server: state}).items() if kept}
    write_durably(folder / UPLOADS, json.dumps(uploads, indent=2).encode())


def release_before(wanted: PackageId, releases: Path) -> Path | None:
    """Finds the folder of the latest revision before this one."""
    found = {}
    for folder in releases.glob(f"{wanted.scope}.{wanted.number}.*"):
        with suppress(InputError):
            found[PackageId.parse(folder.name).revision] = folder
    return found.get(max((revision for revision in found if revision < wanted.revision), default=0))
