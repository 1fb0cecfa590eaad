"""Tells a new version of an imported log from another log."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from upriver.api.rules.importers.entries import Entry
from upriver.correct.step import Step
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.commits import Json, StoredRule
from upriver.model.errors import InputError

# What browsers, file managers and people add to the name of a copy.
_COPY_MARK = re.compile(r"^copy of |([ _-]+(copy( \d+)?|v\d+)| ?\(\d+\))+$")
_NO_COINCIDENCE = 3  # Two logs may have fewer equal entries than this by chance.
# A channel has one of each at a time, so a second table cannot simply add to the first.
_EXCLUSIVE = ("calibration", "warmup", "low_cutoff", "visit", "sample")


class DoubtfulLog(InputError):
    """A file may be a new version of `earlier`, or another log. `replaces` or `stack` says."""

    def __init__(self, name: str, earlier: str) -> None:
        super().__init__(
            f"it has entries like those of {earlier}, with other numbers",
            code="doubtful_log",
            advice="give {choices} if it is a new version of that log, or {stack} if it is another",
            setting="replaces",
            choices=[earlier],
            file=name,
        )
        self.earlier = earlier


@dataclass
class ImportedFile:
    """The rules in force that came from one path."""

    origin: Json  # of its latest import
    commit: int
    rules: list[StoredRule]

    @property
    def name(self) -> str:
        return str(self.origin["file"])

    @property
    def is_unnamed(self) -> bool:
        """Whether its rules came from another workspace without the file's real name."""
        return bool(self.origin.get("is_unnamed"))

    @property
    def path(self) -> Path:
        return Path(url2pathname(urlsplit(self.origin["url"]).path))


class EarlierFiles:
    """The files that were imported for the same device and channel as a new one."""

    def __init__(self, rulebook: Rulebook, origin: Json, bodies: list[Json]) -> None:
        self._origin, self._bodies = origin, bodies
        by_url: dict[str, ImportedFile] = {}
        for rule in sorted(rulebook.stored.values(), key=lambda rule: rule.commit):
            if rule.origin and all(rule.origin.get(k) == origin[k] for k in ("device", "channel")):
                file = by_url.setdefault(rule.origin["url"], ImportedFile({}, 0, []))
                file.origin, file.commit = rule.origin, rule.commit
                file.rules.append(rule)
        self._files = sorted(by_url.values(), key=lambda file: file.commit)

    def alike(self) -> list[ImportedFile]:
        """Lists the files at the same path, or with mostly the same dates and channels."""
        return [file for file in self._files if self._is_here(file) or self._pairs(file)]

    def versions(
        self, entries_of: Callable[[str], list[Entry]], replaces: str | None, stack: bool
    ) -> list[ImportedFile]:
        """Lists the earlier versions of the new file. `entries_of` reads a stored record."""
        found = [file for file in self._files if self._is_here(file)]
        if replaces is not None:
            found += self._named(replaces)
        verdicts = [] if found else [(file, self._is_version(file)) for file in self._files]
        found += [file for file, verdict in verdicts if verdict]
        if not found:
            doubtful = [file for file, verdict in verdicts if verdict is None]
            if doubtful and not stack:
                raise DoubtfulLog(self._origin["file"], doubtful[-1].name)
            return []
        # A rule keeps the path that it last changed under, so one log's rules have several paths.
        latest = max(found, key=lambda file: file.commit)
        return [f for f in self._files if f in found or _are_one_log(f, latest, entries_of)]

    def _is_here(self, file: ImportedFile) -> bool:
        return bool(file.origin["url"] == self._origin["url"])

    def _named(self, name: str) -> list[ImportedFile]:
        at_path = [file for file in self._files if file.path == Path(name).resolve()]
        found = at_path or [file for file in self._files if file.name == name]
        return ([file for file in found if self._pairs(file)] or found)[-1:]

    def _pairs(self, file: ImportedFile) -> list[tuple[Json, Json]]:
        return _paired([rule.body or {} for rule in file.rules], self._bodies)

    def _may_be_shortened(self, file: ImportedFile) -> bool:
        """Tells whether the new file is named like a sheet of visits, and has some of those."""
        visits = (rule.body for rule in file.rules if rule.body and rule.body["kind"] == "visit")
        shared = {*map(entry_key, visits)} & {*map(entry_key, self._bodies)}
        return bool(shared) and (file.is_unnamed or _are_related(self._origin["file"], file.name))

    def _is_version(self, file: ImportedFile) -> bool | None:
        """Tells whether the new file is a version of this one. None if that is in doubt."""
        if not (pairs := self._pairs(file)):
            return None if self._may_be_shortened(file) else False
        # Rules that came from Git may lack their reasons.
        unchanged = sum(old in (new, _without_reason(new)) for old, new in pairs)
        if unchanged == len(pairs) or unchanged >= max(_NO_COINCIDENCE, len(pairs) / 2):
            return True
        if file.is_unnamed:  # Neither its name nor its reasons are there to tell.
            return None
        reworded = sum(old.get("reason") != new.get("reason") for old, new in pairs)
        if 2 * reworded > len(pairs) and not unchanged:
            return False
        name = self._origin["file"]
        if name == file.name:
            # Two folders may each have a log of that name. An upload's path is gone at once.
            with suppress(PermissionError):
                if not file.path.exists():
                    return True
        is_related = _are_related(name, file.name)
        is_exclusive = any(old["kind"] in _EXCLUSIVE for old, _ in pairs)
        if is_related and is_exclusive and name != file.name:
            return True
        if unchanged or is_related or is_exclusive or any(old.get("reason") for old, _ in pairs):
            return None
        return False


def superseded(rulebook: Rulebook, device: str, entries: list[Entry]) -> list[ImportedFile]:
    """Finds the imported rules, from whatever file, that some entries say they replace."""
    tests = [entry.supersedes for entry in entries if entry.supersedes]
    rules = (each for each in rulebook.of_kind(Step, device) if each.rule.device == device)
    stored = (rulebook.stored[each.id] for each in rules if any(t(each.rule) for t in tests))
    return [ImportedFile(rule.origin, rule.commit, [rule]) for rule in stored if rule.origin]


def entry_key(body: Json | None) -> str:
    """Returns what stays the same when an entry's numbers or notes are edited."""
    keys = ("kind", "device", "channel", "from", "at", "test", "name")
    return repr([(body or {}).get(key) for key in keys])


def _without_reason(body: Json) -> Json:
    return {key: value for key, value in body.items() if key != "reason"}


def _paired(older: list[Json], newer: list[Json]) -> list[tuple[Json, Json]]:
    """Pairs each older rule with what it has become. Returns nothing unless most have a pair."""
    # Any two logs may have these in common: a row of defaults, or a visit that found no drift.
    telling = [body for body in older if body.get("device") and body.get("offset") != 0] or older
    keys = (_whole, entry_key, _without_start)
    indexes = [{key(body): body for body in newer} for key in keys]
    pairs = []
    for old in telling:
        matches = [
            index[key(old)] for key, index in zip(keys, indexes, strict=True) if key(old) in index
        ]
        if matches:
            pairs.append((old, matches[0]))
    return pairs if 2 * len(pairs) > len(telling) else []


def _whole(body: Json) -> str:
    return json.dumps(body, sort_keys=True)


def _without_start(body: Json) -> str:
    """Returns what stays the same when the start of an entry that has an end is put right."""
    has_end = "through" in body or "until" in body
    return _whole(body | {"from": None} if has_end else body)


def _are_one_log(
    a: ImportedFile, b: ImportedFile, entries_of: Callable[[str], list[Entry]]
) -> bool:
    """Tells whether the file that was imported later held most of the rules from the other."""
    older, newer = sorted((a, b), key=lambda file: file.commit)
    if any("record" not in (rule.origin or {}) for rule in (*older.rules, *newer.rules)):
        return False  # Rules from Git come without their file.
    # Both are read again, so that it does not matter which options each was imported with.
    lines = {(rule.origin["record"], rule.origin["line"]) for rule in older.rules if rule.origin}
    kept = _bodies(
        entry
        for record in {record for record, _ in lines}
        for entry in entries_of(record)
        if (record, entry.line) in lines
    )
    pairs = _paired(kept, _bodies(entries_of(newer.origin["record"])))
    return bool(pairs) and 2 * sum(old == new for old, new in pairs) >= len(pairs)


def _bodies(entries: Iterable[Entry]) -> list[Json]:
    return [rule.body() for entry in entries for rule in entry.rules]


def _are_related(*names: str) -> bool:
    """Tells whether one name looks made from the other, as `drift_corrected` is from `drift`."""
    stems = (_COPY_MARK.sub("", Path(name).stem.casefold()) for name in names)
    shorter, longer = sorted(stems, key=len)
    return shorter in longer
