"""The methods that build data packages, and publish them at EDI."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from upriver.engine.folder import PathName
from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike
from upriver.workspace.arguments import range_options
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.features.edi.building import BuiltPackage
    from upriver.features.edi.pasta import PackageEvaluation


class PackageMethods(BaseWorkspace):
    def archive_init(
        self, device: str | Sequence[str], description: PathName | None = None
    ) -> Path:
        """Writes the description of a package of some devices, by default to `archive.toml`."""
        from upriver.features.edi.api import write_description

        devices = [device] if isinstance(device, str) else device
        with self._engine.snapshot() as snapshot:
            return write_description(snapshot, devices, description)

    def archive(
        self,
        description: PathName | None = None,
        *,
        output: PathName | None = None,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
        replace: bool = False,
        approve: bool = False,
    ) -> BuiltPackage:
        """Builds a package in `output`/ID, and compares it with the revision before it there.

        With `approve`, it approves the values that it packs.
        """
        from upriver.features.edi.api import build_package

        options = range_options(start, until, through, as_of)
        return build_package(
            self._engine, description, output, options, replace=replace, approve=approve
        )

    def archive_reserve(self, scope: str = "edi", *, server: str = "staging") -> str:
        """Reserves a new package's id. `server` is staging, production or a PASTA address."""
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return str(pasta.reserve(scope))

    def archive_evaluate(self, package: PathName, *, server: str = "staging") -> PackageEvaluation:
        """Has EDI check a built package, and publishes nothing."""
        from upriver.features.edi.package import Package
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return pasta.evaluate(Package(Path(package)))

    def archive_upload(self, package: PathName, *, server: str = "staging") -> PackageEvaluation:
        """Publishes a built package or its new revision, and waits for the DOI."""
        from upriver.features.edi.package import Package
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return pasta.upload(Package(Path(package)))
