"""Builds data packages from a workspace."""

from functools import partial
from pathlib import Path

from upriver.api.query.options import QueryOptions, prepare
from upriver.api.query.values import answer
from upriver.engine.folder import PathName
from upriver.engine.snapshot import Snapshot
from upriver.features.edi.building import BuiltPackage, PackageValues, build
from upriver.features.edi.description import read_description, template
from upriver.model.errors import InputError
from upriver.model.files import local_path
from upriver.model.text import plural

DESCRIPTION, RELEASES = "archive.toml", "packages"


def write_description(snapshot: Snapshot, device: str, description: PathName | None) -> Path:
    """Writes a description to fill in: by default, `archive.toml` in the workspace."""
    device = snapshot.device_name(device)
    snapshot.find_channels(device)  # It refuses an unknown device.
    path = local_path(description or snapshot.path / DESCRIPTION)
    if path.exists():
        raise InputError(f"{path} exists already")
    path.write_text(template(device), encoding="utf_8")
    return path


def build_package(
    snapshot: Snapshot,
    description: PathName | None,
    output: PathName | None,
    options: QueryOptions,
    *,
    replace: bool,
) -> BuiltPackage:
    """Builds a package in `output`/ID, and compares it with the revision before it there."""
    about = read_description(Path(description or snapshot.path / DESCRIPTION))
    names, options = list(about.channels), options | {"wide": True}
    # An unknown device would otherwise show only as a date without a zone.
    snapshot.find_channels(snapshot.device_name(about.device))
    query = prepare(snapshot, about.device, names, options)
    if not query.channels:
        raise InputError(f"{about.device} has no values to archive")
    coded = prepare(snapshot, about.device, names, options | {"flags": "site"})
    codes = None if about.codes is None else partial(answer, coded)
    commit = snapshot.commit(query.snapshot.number)
    values = partial(answer, query)
    release = PackageValues(commit, query.snapshot.rules, query.channels, values, codes)
    about = about.model_copy(update={"device": query.channels[0].device})
    built = build(about, release, local_path(output or snapshot.path / RELEASES), replace=replace)
    failed = (snapshot.stream(decoding.stream) for decoding in snapshot.failed_decodings())
    if count := sum(stream.device == about.device for stream in failed):
        built.warnings.append(
            f"{plural(count, 'file')} of {about.device} could not be decoded, so the "
            "table may lack rows; see `upriver status`"
        )
    return built
