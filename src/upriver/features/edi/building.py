"""Writes the files of a package, from a range of values at one commit."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from upriver.api.query import units
from upriver.api.rules.toml_files import write_rules
from upriver.engine.channels import Channel
from upriver.engine.rulebook import Rulebook
from upriver.features.edi import eml, package
from upriver.features.edi.changes import describe_changes
from upriver.features.edi.description import Description, PackageId
from upriver.features.edi.eml_units import eml_unit
from upriver.features.edi.package import CHANGES, RULES, TABLE, Package
from upriver.features.edi.pasta import SERVERS
from upriver.features.edi.table import Batches, PackageTable, write_table
from upriver.model.commits import Commit
from upriver.model.descriptions import DeviceRule, FileRule
from upriver.model.errors import InputError
from upriver.model.files import make_folder, sync_folder, write_durably
from upriver.model.spans import Span
from upriver.model.times import format_time
from upriver.model.version import __version__

_NAMED = 8  # columns in a warning


@dataclass
class PackageValues:
    """The values that go into a package, and the commit and rules that gave them."""

    commit: Commit
    rulebook: Rulebook
    channels: list[Channel]
    flags: Batches
    codes: Batches | None


@dataclass
class BuiltPackage:
    """A package that has been built: where it is, what it holds, and what changed."""

    package: str
    folder: str
    commit: int
    rows: int
    first: str
    last: str
    changes: str
    warnings: list[str]


def build(
    about: Description, release: PackageValues, releases: Path, *, replace: bool
) -> BuiltPackage:
    """Builds a package. The same commit, range and description give the same bytes."""
    identity, commit = PackageId.parse(about.id), release.commit
    for channel in release.channels:
        units.refuse_mixed(channel, "corrected")
    before = package.release_before(identity, releases)
    previous = Package(before) if before else None
    with _replacing(releases / about.id, replace=replace) as folder:
        table = write_table(folder / TABLE, release.channels, release.flags, release.codes)
        span, codes = Span(table.first, table.last + 1), _code_meanings(about, table)
        write_durably(folder / RULES, _rules_applied(about, release.rulebook, span).encode())
        warnings = about.warnings() + _undescribed(table)
        if previous:
            numbers = (column for column in table.columns if not column.is_text)
            named = {column.name: eml_unit(column.channel.unit).name for column in numbers}
            changes = describe_changes(previous, folder, named)
        elif identity.revision == 1:
            changes = "This is the first release."
        else:
            changes = "This release was not compared with the one before it."
            warnings.append(f"no earlier revision is in {releases}, so no changes are listed")
        write_durably(folder / CHANGES, f"{changes}\n".encode())

        devices = (entry.rule for entry in release.rulebook.of_kind(DeviceRule, about.device))
        places = _places([rule for rule in devices if rule.span.overlaps(span)])
        if any(all(getattr(p, key) is None for p in places) for key in ("latitude", "longitude")):
            warnings.append("there is no position; a `device` rule gives latitude and longitude")
        first, last = format_time(table.first), format_time(table.last)
        processing = (
            f"Upriver {__version__} derived the values of {about.device} from the raw files, by "
            f"the rules in {RULES}. The table runs from {first} through {last}, as of commit "
            f"{commit.id} of its workspace, made at {format_time(commit.time)}."
        )
        purposes = {
            TABLE: f"Corrected values of {about.device}, each with its quality flag",
            RULES: "The dated rules that turned raw readings into these values",
            CHANGES: "What changed since the previous release",
        }
        files = [
            eml.PackageFile(
                name, text, (folder / name).stat().st_size, package.digest(folder / name, "md5")
            )
            for name, text in purposes.items()
        ]
        date = format_time(commit.time)[:10]
        contents = eml.EmlContents(about, date, table, codes, places, processing, changes, files)
        write_durably(folder / package.EML, eml.write_eml(contents))
        package.write_checksums(folder)
    return BuiltPackage(
        about.id, str(releases / about.id), commit.id, table.rows, first, last, changes, warnings
    )


@contextmanager
def _replacing(target: Path, *, replace: bool) -> Iterator[Path]:
    """Yields a folder to fill, which takes the target's place only once it is whole."""
    if set(package.uploads_of(target)) - {SERVERS["staging"]}:
        raise InputError(f"{target} has been uploaded; raise the revision in `id`")
    if target.exists() and not replace:
        raise InputError(f"{target} exists", advice="raise the revision in `id`, or give {replace}")
    own = {*package.CONTENTS, package.CHECKSUMS, package.UPLOADS}
    if foreign := [path for path in target.glob("[!.]*") if path.name not in own]:
        raise InputError(
            f"{foreign[0]} is no part of a package, and replacing it would remove that"
        )
    folder = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    make_folder(folder)
    try:
        yield folder
        if target.exists():
            shutil.rmtree(target)
        folder.rename(target)
        sync_folder(target.parent)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _code_meanings(about: Description, table: PackageTable) -> dict[str, str]:
    meanings = {"0": "No rule with a code applies"} | (about.codes or {})
    if unknown := table.codes - meanings.keys():
        raise InputError(f"[codes] does not say what {', '.join(sorted(unknown))} means")
    return meanings


def _rules_applied(about: Description, rulebook: Rulebook, span: Span) -> str:
    """Returns, as TOML, the rules that bear on a device in a span.

    All calibrations are included, since one ends where the next starts. So are all file rules,
    whose times are on the logger's clock.
    """
    return write_rules(
        rulebook.stored[entry.id]
        for entry in rulebook.rules
        if (rule := entry.rule).selects_device(about.device)
        if rule.span.overlaps(span) or rule.kind == "calibration" or isinstance(rule, FileRule)
    )


def _places(rules: list[DeviceRule]) -> list[DeviceRule]:
    """Merges `device` rules into one for each period.

    A later rule for the same period corrects an earlier one. A rule for another period means that
    the device moved.
    """
    merged: dict[Span, DeviceRule] = {}
    for rule in sorted(rules, key=lambda rule: rule.device is not None):
        given = {key: value for key, value in rule if value is not None}
        merged[rule.span] = merged.get(rule.span, rule).model_copy(update=given)
    return list(merged.values())


def _undescribed(table: PackageTable) -> list[str]:
    """Returns warnings about columns that lack a unit, a description or values."""
    columns = table.columns
    lacking = {
        "no unit (a `channel` rule gives one)": [
            c.name for c in columns if not (c.channel.unit or c.is_text)
        ],
        "no description (a `channel` rule gives one)": [
            c.name for c in columns if not (c.channel.description or c.channel.label)
        ],
        "no values in the range": [c.name for c in columns if not c.count],
    }
    return [
        f"{lack}: {', '.join(names[:_NAMED])}"
        + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
        for lack, names in lacking.items()
        if names
    ]
