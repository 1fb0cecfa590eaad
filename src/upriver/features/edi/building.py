"""Writes the files of a package, from a range of values at one commit."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from upriver.api.export.legend import QUALIFIERS, qualifier_meanings
from upriver.api.export.provenance import rules_behind
from upriver.api.query import units
from upriver.api.query.options import Query
from upriver.api.rules.toml_files import write_rules
from upriver.engine.planning.rulebook import Rulebook
from upriver.features.edi import eml, package
from upriver.features.edi.changes import describe_changes
from upriver.features.edi.description import Description, PackageId
from upriver.features.edi.package import CHANGES, RULES, Package
from upriver.features.edi.pasta import SERVERS
from upriver.features.edi.table import PackageTable, write_table
from upriver.model.descriptions import DeviceRule
from upriver.model.errors import InputError
from upriver.model.files import make_folder, sync_folder, write_durably
from upriver.model.readings import Track
from upriver.model.spans import Span
from upriver.model.times import format_time
from upriver.model.version import __version__
from upriver.model.wording import first_few

_NAMED = 8  # columns in a warning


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
    provisional: list[str] = field(default_factory=list)  # the series that are not wholly approved


def build(
    about: Description, queries: list[Query], releases: Path, *, replace: bool
) -> BuiltPackage:
    """Builds a package from a wide query for each device, all as of one commit.

    The same commit, range and description give the same bytes.
    """
    snapshot = queries[0].snapshot
    commit, devices = snapshot.commit(snapshot.number), [q.channels[0].device for q in queries]
    for channel in (channel for query in queries for channel in query.channels):
        units.refuse_mixed(channel, "corrected")
    with _replacing(releases / about.id, replace=replace) as folder:
        tables = [
            write_table(folder / name, query, with_codes=about.codes is not None)
            for name, query in zip(package.table_names(devices), queries, strict=True)
        ]
        series = ((Track(t.device, c.channel.name), t.span) for t in tables for c in t.columns)
        rules = rules_behind(snapshot, series)
        write_durably(folder / RULES, write_rules(rules).encode())
        warnings = about.warnings() + _undescribed(tables)
        changes = _changes(PackageId.parse(about.id), folder, tables, snapshot.rules, warnings)
        write_durably(folder / CHANGES, f"{changes}\n".encode())

        places = {table.device: _places(snapshot.rules, table) for table in tables}
        for device in (device for device in devices if not eml.has_position(places[device])):
            whose = f" of {device}" * (len(devices) > 1)
            warnings.append(
                f"there is no position{whose}; a `device` rule gives latitude and longitude"
            )
        first = format_time(min(table.first for table in tables))
        last = format_time(max(table.last for table in tables))
        processing = (
            f"Upriver {__version__} derived the values of {', '.join(devices)} from the raw files, "
            f"by the rules in {RULES}. The values run from {first} through {last}, as of commit "
            f"{commit.id} of its workspace, made at {format_time(commit.time)}."
        )
        columns = [(f"{t.device} {c.name}", c.is_approved) for t in tables for c in t.columns]
        provisional = [name for name, is_approved in columns if not is_approved]
        if not provisional:
            processing += " They are all approved."
        elif len(provisional) < len(columns):
            processing += f" They are approved, except some or all of {', '.join(provisional)}."
        else:
            processing += " They are provisional, or not approved for the whole period."
        used = {word for table in tables for c in table.columns for word in c.qualifiers}
        contents = eml.EmlContents(
            description=about,
            date=format_time(commit.time)[:10],
            tables=tables,
            codes=_code_meanings(about, tables),
            qualifiers=qualifier_meanings(used, lambda: rules) | (about.codes or {}),
            places=places,
            processing=processing,
            changes=changes,
            files=_files(folder, tables),
        )
        write_durably(folder / package.EML, eml.write_eml(contents))
        package.write_checksums(folder, [*contents.files, package.EML])
    rows = sum(table.rows for table in tables)
    place = str(releases / about.id)
    return BuiltPackage(
        about.id, place, commit.id, rows, first, last, changes, warnings, provisional
    )


def _changes(
    identity: PackageId,
    folder: Path,
    tables: list[PackageTable],
    rulebook: Rulebook,
    warnings: list[str],
) -> str:
    """Compares a new package with the revision before it, or adds a warning that there is none."""
    if before := package.release_before(identity, folder.parent):
        return describe_changes(Package(before), folder, tables, rulebook.stored.values())
    if identity.revision == 1:
        return "This is the first release."
    warnings.append(f"no earlier revision is in {folder.parent}, so no changes are listed")
    return "This release was not compared with the one before it."


def _files(folder: Path, tables: list[PackageTable]) -> dict[str, eml.PackageFile]:
    purposes = {table.file: table.purpose for table in tables} | {
        RULES: "The dated rules that turned raw readings into these values",
        CHANGES: "What changed since the previous release",
    }
    return {
        name: eml.PackageFile(
            name, text, (folder / name).stat().st_size, package.digest(folder / name, "md5")
        )
        for name, text in purposes.items()
    }


@contextmanager
def _replacing(target: Path, *, replace: bool) -> Iterator[Path]:
    """Yields a folder to fill, which takes the target's place only once it is whole."""
    if set(package.uploads_of(target)) - {SERVERS["staging"]}:
        raise InputError(f"{target} has been uploaded; raise the revision in `id`")
    if target.exists() and not replace:
        raise InputError(f"{target} exists", advice="raise the revision in `id`, or give {replace}")
    own = {*package.listed_files(target), package.CHECKSUMS, package.UPLOADS}
    if foreign := [path for path in target.glob("[!.]*") if path.name not in own]:
        raise InputError(
            f"{foreign[0]} is no part of a package, and replacing it would remove that"
        )
    folder = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    former = folder.with_name(f"{folder.name}.former")
    make_folder(folder)
    try:
        yield folder
        if target.exists():  # In one step, so that no half of it is left under its name.
            target.rename(former)
        folder.rename(target)
        sync_folder(target.parent)
    finally:
        for each in (folder, former):
            shutil.rmtree(each, ignore_errors=True)


def _code_meanings(about: Description, tables: list[PackageTable]) -> dict[str, str]:
    used = {code for table in tables for code in table.codes}
    known = {word: meaning for word, meaning in QUALIFIERS.items() if word in used}
    meanings = {"0": "No rule with a code applies"} | known | (about.codes or {})
    if unknown := used - meanings.keys():
        raise InputError(f"[codes] does not say what {', '.join(sorted(unknown))} means")
    return meanings


def _places(rulebook: Rulebook, table: PackageTable) -> list[DeviceRule]:
    """Merges the `device` rules of a table's range into one for each period.

    A later rule for the same period corrects an earlier one. A rule for another period means that
    the device moved.
    """
    merged: dict[Span, DeviceRule] = {}
    entries = rulebook.of_kind(DeviceRule, table.device)
    rules = [entry.rule for entry in entries if entry.rule.span.overlaps(table.span)]
    for rule in sorted(rules, key=lambda rule: rule.device is not None):
        given = {key: value for key, value in rule if value is not None}
        merged[rule.span] = merged.get(rule.span, rule).model_copy(update=given)
    return list(merged.values())


def _undescribed(tables: list[PackageTable]) -> list[str]:
    """Returns warnings about columns that lack a unit, a description or values."""
    columns = {
        f"{table.device} " * (len(tables) > 1) + column.name: column
        for table in tables
        for column in table.columns
    }.items()
    lacking = {
        "no unit (a `channel` rule gives one)": [
            name for name, c in columns if not (c.channel.unit or c.is_text)
        ],
        "no description (a `channel` rule gives one)": [
            name for name, c in columns if not (c.channel.description or c.channel.label)
        ],
        "no values in the range": [name for name, c in columns if not c.count],
    }
    return [f"{lack}: {first_few(names, _NAMED)}" for lack, names in lacking.items() if names]
