"""Decoders advise options of `ingest`, which a file that a collector brought never went through."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator

from upriver.engine.snapshot import Snapshot
from upriver.model.descriptions import DecodeRule
from upriver.model.records import Stream

_BY_HAND = ("ingest", "upload")  # in place of a collector, where options can be given
_OPTION = re.compile(r"(?<![\w-])--[a-z]")
# True of one file alone. Later files without a header borrow the names from it.
_OF_ONE_FILE = re.compile(r"--(start|columns)\b")


def followable(cause: str, snapshot: Snapshot, stream: Stream, record: str) -> str:
    """With its options as `rules add decode` takes them, if a collector brought the record."""
    if stream.collector in _BY_HAND or not _OPTION.search(cause):
        return cause
    files = f"--record {record}" if _OF_ONE_FILE.search(cause) else _collected(snapshot, stream)
    cause = re.sub(r"--start$", "--start-date DATE", cause)
    cause = re.sub(r"--columns$", """--columns '["time", "a", "b"]'""", cause)
    cause = re.sub(r"--array (\d+)=(\S+)$", _as_arrays, cause)
    return f"{cause}; for collected files, that is an option of `upriver rules add decode {files}`"


def refusals(snapshot: Snapshot, streams: Iterable[int]) -> Iterator[str]:
    """Why any of these could not be decoded."""
    for number in streams:
        if (decoding := snapshot.decoding(number)) and decoding.error:
            stream = snapshot.stream(number)
            record = snapshot.record(stream.last_record).id
            yield f"{stream.name}: {followable(decoding.error, snapshot, stream, record)}"


def _collected(snapshot: Snapshot, stream: Stream) -> str:
    """Selects a collector's files. Only a rule that names the device overrides one that does."""
    files = f"--collector {shlex.quote(stream.collector)}"
    for rule in (entry.rule for entry in snapshot.rules.about_stream(stream)):
        is_specific = rule.device or rule.record
        if is_specific and isinstance(rule, DecodeRule) and (rule.timezone or rule.settings()):
            return f"{files} --device {shlex.quote(stream.device)}"
    return files


def _as_arrays(option: re.Match[str]) -> str:
    return f"--arrays '{{{option[1]} = {json.dumps(option[2].split(','))}}}'"
