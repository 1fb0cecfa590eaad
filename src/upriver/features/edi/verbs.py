"""Building data packages, and handing them to the Environmental Data Initiative."""

from pathlib import Path
from typing import TYPE_CHECKING

from upriver.api.base import CommitLike
from upriver.api.query.verbs import QueryOptions, QueryVerbs
from upriver.engine.channels import find_channels
from upriver.engine.folder import PathName
from upriver.engine.rulebook import Rulebook
from upriver.model.errors import InputError
from upriver.model.files import local_path
from upriver.model.text import plural
from upriver.model.times import TimeLike

if TYPE_CHECKING:
    from upriver.features.edi.building import Built
    from upriver.features.edi.pasta import Evaluated

DESCRIPTION, SHELF = "archive.toml", "packages"


class ArchiveVerbs(QueryVerbs):
    def archive_init(self, device: str, description: PathName | None = None) -> Path:
        """Writes a description to fill in: by default, `archive.toml` in the workspace."""
        from upriver.features.edi.description import template

        self.series(device := self.device_name(device))  # It refuses an unknown device.
        if (path := local_path(description or self.path / DESCRIPTION)).exists():
            raise InputError(f"{path} exists already")
        path.write_text(template(device), encoding="utf_8")
        return path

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
    ) -> "Built":
        """Builds a package in `output`/ID, and compares it with the revision before it there."""
        from upriver.features.edi.building import Snapshot, build
        from upriver.features.edi.description import read_description

        about = read_description(Path(description or self.path / DESCRIPTION))
        options = QueryOptions(start=start, until=until, through=through, as_of=as_of, wide=True)
        store, names = self._store, list(about.channels)
        with store.reading():
            # An unknown device would otherwise show only as a date without a zone.
            find_channels(store, Rulebook(store), self.device_name(about.device), [])
            query = self._prepare(about.device, names, options)
            if not query.channels:
                raise InputError(f"{about.device} has no values to archive")
            coded = self._prepare(about.device, names, options | {"flags": "site"})
            codes = None if about.codes is None else coded.batches
            commit = store.history.commit(query.as_of or store.history.head())
            snapshot = Snapshot(commit, query.rulebook, query.channels, query.batches, codes)
            about = about.model_copy(update={"device": query.channels[0].device})
            built = build(about, snapshot, local_path(output or self.path / SHELF), replace=replace)
            failed = (store.journal.stream(d.stream) for d in store.catalog.failed_decodings())
            if count := sum(stream.device == about.device for stream in failed):
                built.warnings.append(
                    f"{plural(count, 'file')} of {about.device} could not be decoded, so the "
                    "table may lack rows; see `upriver status`"
                )
        return built

    def archive_reserve(self, scope: str = "edi", *, server: str = "staging") -> str:
        """A new package's id. `server` is staging, production or a PASTA service's address."""
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return str(pasta.reserve(scope))

    def archive_evaluate(self, package: PathName, *, server: str = "staging") -> "Evaluated":
        """Has EDI check a built package, and publishes nothing."""
        from upriver.features.edi.package import Package
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return pasta.evaluate(Package(Path(package)))

    def archive_upload(self, package: PathName, *, server: str = "staging") -> "Evaluated":
        """Publishes a built package or its new revision, and waits for the DOI."""
        from upriver.features.edi.package import Package
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return pasta.upload(Package(Path(package)))
