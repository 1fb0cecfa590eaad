"""Calls of the documented Python API with what they returned, so that a later version can be asked."""

import dataclasses
import hashlib
import json
import tarfile
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

import upriver

FIXTURES = Path(__file__).with_name("0.1.0")
LONGEST_KEPT = 1000  # rows; of a longer answer only a digest is kept


def unpack(name, folder):
    """Returns what the release said about the fixture."""
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


def plain(found):
    """As JSON. A frame becomes a list for each column, with times in nanoseconds."""
    if isinstance(found, pl.DataFrame):
        columns = found.cast({pl.selectors.datetime(): pl.Int64}).to_dict(as_series=False)
        is_long = found.height > LONGEST_KEPT
        return {k: plain(repr(v).encode() if is_long else v) for k, v in columns.items()}
    if isinstance(found, bytes):
        return hashlib.sha256(found).hexdigest()
    if dataclasses.is_dataclass(found):
        return {f.name: plain(getattr(found, f.name)) for f in dataclasses.fields(found)}
    if hasattr(found, "_asdict"):
        return plain(found._asdict())
    if hasattr(found, "model_dump"):
        return plain(found.model_dump())
    if isinstance(found, dict):
        return {str(key): plain(value) for key, value in found.items()}
    if isinstance(found, list | tuple):
        return [plain(each) for each in found]
    return str(found) if isinstance(found, datetime | Path) else found


def ask(workspace, method, *arguments, **options):
    try:
        answer = plain(getattr(workspace, method)(*arguments, **options))
    except upriver.UpriverError:
        answer = "refused"
    return {"method": method, "arguments": arguments, "options": options, "answer": answer}


def differences(old, new, place=""):
    """Where `new` does not hold `old`. A later version may add fields and columns."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            yield from differences(old[key], new.get(key, "<absent>"), f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif new != (pytest.approx(old, rel=1e-12) if isinstance(old, float) else old):
        yield f"{place}: was {old!r:.300}, is {new!r:.300}"


def wrong_answers(workspace, calls, before_upgrade=None):
    """With the release's last commit, what it said of its present is asked as of that one."""
    found = []
    for call in calls:
        method, arguments, options = call["method"], call["arguments"], call["options"]
        if before_upgrade and method == "commit_number":
            found += differences(call["answer"], before_upgrade, method)
            continue
        if before_upgrade and method in ("query", "trace"):
            options = {"as_of": before_upgrade} | options
        if before_upgrade and method in ("diff", "diff_rows"):
            arguments = [*arguments, before_upgrade][:2]
        answer = ask(workspace, method, *arguments, **options)["answer"]
        found += differences(call["answer"], answer, f"{method}({arguments}, {options})")
    return found


def last_old_commit(workspace):
    [upgrade] = (entry["commit"] for entry in workspace.log() if entry["action"] == "upgrade")
    return upgrade - 1


def devices(workspace):
    return workspace.series()["device"].unique().sort().to_list()


def present_values(workspace):
    return [ask(workspace, "query", device, tests=True) for device in devices(workspace)]


def values_computed(workspace, commit):
    """How many values the commit's run worked out, by its lineage."""
    run = workspace.commit(commit)["run"]
    return sum(device["values"] for device in run["devices"])
