"""Backups, restores, exports and data packages."""

import shutil

import polars as pl
from features.edi.conftest import DESCRIPTION
from power.scenarios.changes import DOUBLE, DOUBLED, X, add_rule, ingest, noise, with_a_file
from power.site import SMALL_BLOBS, Scenario, Step, contents, has

import upriver
from upriver.api.backups.schedule import BackupRecord
from upriver.api.backups.settings import chosen_backups
from upriver.features.edi import package

SERIES = {"usb": {"url": "../usb", "keep": 1}}


def is_workspace(site, name):
    return (site.disk / name / "upriver.toml").exists()


def into_new_folder(name, fill):
    """A folder that was cut short is no workspace, and its user removes it."""

    def do(site):
        shutil.rmtree(site.disk / name, ignore_errors=True)
        fill(site, site.disk / name)

    return Step(name, do, has("d", "x", X, name), may_repeat=False)


def observe_folders(*names):
    return lambda site: {n: contents(site.open(n)) for n in names if is_workspace(site, n)}


def with_backups_outside(site):
    with_a_file(site, backup={"usb": {"url": str(site.outside / "series")}})
    site.workspace.backup(site.outside / "copy")
    make_backups(site)
    site.close()
    shutil.rmtree(site.path)


def restore_from(source):
    return lambda site, target: upriver.restore(site.outside / source, target)


def make_backups(site):
    assert site.workspace.make_backups().problems == []


def observe_series(site):
    listed = site.workspace.backups()["usb"]
    if listed:
        problems = site.workspace.verify_backups().problems
        assert not problems, problems
    record = BackupRecord.read(site.path, "usb", chosen_backups(site.path, "usb")["usb"])
    return {
        "workspace": contents(site.workspace),
        "newest": listed[-1].commit if listed else None,
        "is on record": record.made is not None,
    }


def with_a_description(site):
    with_a_file(site)
    site.file("archive.toml", DESCRIPTION.replace('device = "lake"', 'device = "d"'))
    (site.disk / "exports").mkdir()


def export(name):
    return Step(name, lambda site: site.workspace.export("d", output=site.disk / "exports" / name))


def build_package(site):
    site.workspace.archive(site.outside / "archive.toml", output=site.disk / "edi", replace=True)


def observe_exports(site):
    found = {"workspace": contents(site.workspace)}
    for name, read in (("d.csv", pl.read_csv), ("d.parquet", pl.read_parquet)):
        if (path := site.disk / "exports" / name).exists():
            found[name] = read(path)["value"].to_list()
    # For a moment, a package that is being replaced has only a hidden name.
    for folder in [*site.disk.glob("edi/edi.7.1"), *site.disk.glob("edi/.*.former")][:1]:
        listed = package.listed_files(folder)
        assert listed and listed == {
            name: package.digest(folder / name, "sha256") for name in listed
        }
        found["package"] = (folder / package.TABLE).read_text()
    return found


SCENARIOS = [
    Scenario(
        "backup",
        with_a_file,
        [into_new_folder("usb/copy", lambda site, target: site.workspace.backup(target))],
        observe_folders("workspace", "usb/copy"),
        SMALL_BLOBS,
    ),
    Scenario(
        "backup-series",
        lambda site: with_a_file(site, backup=SERIES),
        [
            Step("the first backup", make_backups),
            ingest("another file", "e", noise(60, seed=1)),
            Step("the second, which drops the first", make_backups),
        ],
        observe_series,
        SMALL_BLOBS,
    ),
    Scenario(
        "restore",
        with_backups_outside,
        [
            into_new_folder("from-series", restore_from("series")),
            into_new_folder("from-copy", restore_from("copy")),
        ],
        observe_folders("from-series", "from-copy"),
        SMALL_BLOBS,
    ),
    Scenario(
        "exports",
        with_a_description,
        [
            export("d.csv"),
            export("d.parquet"),
            Step("a package", build_package),
            add_rule(DOUBLE, has("d", "x", DOUBLED)),
            export("d.csv"),
            Step("the package again", build_package),
        ],
        observe_exports,
    ),
]
