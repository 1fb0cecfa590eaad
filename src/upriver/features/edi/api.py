"""Builds data packages from a workspace."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from upriver.api import approving
from upriver.api.query.options import Query, QueryOptions, prepare
from upriver.engine.engine import Engine
from upriver.engine.folder import PathName
from upriver.engine.snapshot import Snapshot
from upriver.features.edi.building import BuiltPackage, build
from upriver.features.edi.citations import DESCRIPTION
from upriver.features.edi.description import Description, read_description, template
from upriver.model.errors import InputError, NotFoundError
from upriver.model.files import local_path, write_durably
from upriver.model.spans import BEGINNING, END
from upriver.model.times import format_time, parse_time
from upriver.model.wording import plural

RELEASES = "packages"


def write_description(
    snapshot: Snapshot, devices: Sequence[str], description: PathName | None
) -> Path:
    """Writes a description to fill in: by default, `archive.toml` in the workspace."""
    if not devices:
        raise InputError("name the device to archive, or several")
    path = local_path(description or snapshot.path / DESCRIPTION)
    text = template(_known_devices(snapshot, devices))
    if path.exists():
        raise InputError(f"{path} exists already")
    write_durably(path, text.encode())
    return path


def build_package(
    engine: Engine,
    description: PathName | None,
    output: PathName | None,
    options: QueryOptions,
    *,
    replace: bool,
    approve: bool = False,
) -> BuiltPackage:
    """Builds a package in `output`/ID, and compares it with the revision before it there.

    The workspace then records the commit that the package cites, so that `prune` keeps it.
    """
    about = read_description(Path(description or engine.path / DESCRIPTION))
    releases = local_path(output or engine.path / RELEASES)
    engine.prepare_to_write()
    with engine.snapshot() as snapshot:
        queries = _queries(snapshot, about, options | {"wide": True})
        built = build(about, queries, releases, replace=replace)
        failed = [snapshot.stream(each.stream).device for each in snapshot.failed_decodings()]
    if approve and built.provisional:
        notes = [*_approve(engine, built, queries)]
        if options.get("as_of") is None:  # Again, so that its metadata says that it is approved.
            built = build_package(engine, description, output, options, replace=True)
            built.warnings += notes
            return built
        built.provisional, built.warnings = [], built.warnings + notes
    for device in (query.channels[0].device for query in queries):
        if count := failed.count(device):
            built.warnings.append(
                f"{plural(count, 'file')} of {device} could not be decoded, so the "
                "table may lack rows; see `upriver status`"
            )
    # Packages in other folders may share an id, such as the template's, and cite other commits.
    is_own = releases.resolve() == (engine.path / RELEASES).resolve()
    name = about.id if is_own else f"{about.id} in {releases.resolve()}"
    engine.citations.add("archive", name, built.commit)
    return built


def _approve(engine: Engine, built: BuiltPackage, queries: list[Query]) -> Iterator[str]:
    """Approves the values of a package, as of its commit. Yields any warnings."""
    for query in queries:
        start, stop = query.span
        chosen = approving.ChosenRange(
            query.device,
            [channel.name for channel in query.channels],
            built.first if start == BEGINNING else format_time(start),
            format_time(parse_time(built.last) + 1 if stop == END else stop),
        )
        reason = f"archived as {built.package}"
        yield from approving.approve(engine, chosen, reason, built.commit, dry_run=False).warnings


def _known_devices(snapshot: Snapshot, names: Sequence[str]) -> list[str]:
    devices = [*dict.fromkeys(map(snapshot.device_name, names))]
    for device in devices:
        snapshot.find_channels(device)  # It refuses an unknown device.
    return devices


def _queries(snapshot: Snapshot, about: Description, options: QueryOptions) -> list[Query]:
    """Prepares a query for each device, all as of one commit."""
    devices = _known_devices(snapshot, about.device)
    # A time without a zone is read in the first device's.
    as_of = prepare(snapshot, devices[0], [], options).snapshot.as_of
    names: dict[str, list[str]] = {device: [] for device in devices}
    for name in about.channels:
        lacking: list[NotFoundError] = []
        for device in devices:
            try:
                snapshot.at(as_of).find_channels(device, [name])
                names[device].append(name)
            except NotFoundError as error:
                lacking.append(error)
        if len(lacking) == len(devices):
            raise lacking[0]
    queries = []
    for device in devices:
        if about.channels and not names[device]:
            raise InputError(f"`channels` names no channel of {device}")
        queries.append(
            query := prepare(snapshot, device, names[device], options | {"as_of": as_of})
        )
        if not query.channels:
            raise InputError(f"{device} has no values to archive")
    return queries
