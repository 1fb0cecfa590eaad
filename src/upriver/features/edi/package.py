"""A package on disk."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from defusedxml.ElementTree import fromstring

from upriver.features.edi.description import PackageId
from upriver.model.errors import InputError, NotFoundError
from upriver.model.files import write_durably

TABLE, RULES, CHANGES, EML = "data.csv", "rules.toml", "changes.txt", "eml.xml"
CHECKSUMS, UPLOADS = "SHA256SUMS", "uploads.json"

CONTENTS = (TABLE, RULES, CHANGES, EML)


def digest(path: Path, method: str) -> str:
    with path.open("rb") as file:
        hasher = hashlib.new(method, usedforsecurity=False)
        return hashlib.file_digest(file, lambda: hasher).hexdigest()


def write_checksums(folder: Path) -> None:
    lines = (f"{digest(folder / name, 'sha256')}  {name}\n" for name in CONTENTS)
    write_durably(folder / CHECKSUMS, "".join(lines).encode())


class Package:
    """A built package's folder. Opening it checks that its files are as they were built."""

    def __init__(self, folder: Path) -> None:
        if not (folder / CHECKSUMS).is_file():
            raise NotFoundError(f"{folder} is not a package that `upriver archive build` made")
        sums = (folder / CHECKSUMS).read_text(encoding="utf_8", errors="replace").splitlines()
        for name in CONTENTS:
            if not (path := folder / name).is_file():
                raise InputError("this file of the package is missing", file=str(path))
            if f"{digest(path, 'sha256')}  {name}" not in sums:
                raise InputError("it has changed since the package was built", file=str(path))
        self.folder, self.eml = folder, (folder / EML).read_bytes()
        self._root = fromstring(self.eml)
        self.id = PackageId.parse(self._root.get("packageId", ""))
        self.is_hosted = self._root.find(".//dataTable/physical/distribution") is not None

    def units(self) -> dict[str, str]:
        """Returns the EML unit of each numeric column."""
        return {
            attribute.findtext("attributeName", ""): unit
            for attribute in self._root.iter("attribute")
            if (unit := attribute.findtext("measurementScale/*/unit/*"))
        }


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
